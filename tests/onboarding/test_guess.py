"""Names in each built-in language get the safety defaults."""

import pytest

from prompting.onboarding.guess import guess_settings, is_medicine_name, split_name


@pytest.mark.parametrize(
    ("name", "expected_kind"),
    [
        ("Herd Leistung", "burner"),
        ("Induktionsherd", "burner"),
        ("Shepherd", "power"),
        ("Cuisinière", "burner"),
        ("Vitrocerámica", "burner"),
        ("Wasserkocher", "power"),
    ],
)
def test_meter_of_a_cooker_is_a_burner(name, expected_kind):
    assert guess_settings(name, "power", "W")["kind"] == expected_kind


def test_medicine_box_is_recognized():
    assert all(map(is_medicine_name, ["Tablettenbox", "Pillendose", "Médicaments", "Pastillero"]))


@pytest.mark.parametrize(
    ("name", "expected_tokens"),
    [
        ("Haustür", {"front"}),
        ("kuehlschrank_tuer", {"fridge", "door"}),
        ("Puerta entrada", {"door", "front"}),
        ("Temperatur", {"temperature"}),
    ],
)
def test_foreign_tokens_are_translated(name, expected_tokens):
    assert split_name(name) == expected_tokens
