"""Edits on a form, together with manual edits of the file and with another user's edits."""

import pytest

from prompting.home import load_home
from prompting.web.keys import Grant, Role
from prompting.web.settings import session
from tests.web.settings.support import fetch_page, serve_settings
from tests.web.settings.test_settings import BOIL, DOSE, HOME, PREVIEW

BAG_STEP = "      # She keeps the bags in the blue tin.\n"


class IdleJob:
    """Replaces a preview's replay, which these tests never read, and which starts a process."""

    is_done, result, started_at = False, None, 0

    def __init__(self, call):
        self.is_cancelled = False

    def cancel_job(self):
        self.is_cancelled = True


@pytest.fixture
def home_path(home_directory):
    (home_directory / "flat.yaml").write_text(HOME)
    return home_directory / "flat.yaml"


@pytest.fixture
def server(broker, home_path, state, monkeypatch):
    monkeypatch.setattr(session, "Job", IdleJob)
    with serve_settings(broker, home_path.parent, state) as running:
        yield running


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_edits_to_different_values_merge_at_each_stage(server, home_path):
    form = server.get_page(BOIL)
    replace_in_file(home_path, "after: bag,", "after: bag, hazard: true,")
    replace_in_file(home_path, BAG_STEP, f"      - {{id: milk, evidence: fridge}}\n{BAG_STEP}")
    preview = form.submit_form(PREVIEW, {"name": "boil it", "evidence": ["kettle", "hob"]})
    replace_in_file(home_path, "zone:", "# A comment.\nzone:")
    replace_in_file(home_path, "evidence: kettle", "evidence: [kettle, caddy]")
    preview = preview.submit_form("Save")
    assert "caddy</b>, kettle, hob" in preview.text  # the merged list differs, so it is shown again
    replace_in_file(home_path, "zone:", "support: high\nzone:")
    assert "Saved: Change boil" in preview.submit_form("Save").text

    home = load_home(home_path)
    milk, _, boil = home.activities["tea"].steps
    assert (milk.name, boil.name, boil.evidence) == ("milk", "boil it", ["caddy", "kettle", "hob"])
    assert "hazard: true" in home_path.read_text() and "# A comment." in home_path.read_text()
    assert home.support == "high"

    replace_in_file(home_path, "boil it", "heat it")
    preview.submit_form("Save")  # as after Back
    assert "heat it" in home_path.read_text()


@pytest.mark.parametrize("is_previewed", [False, True])
def test_conflict_returns_the_form_with_its_input(server, home_path, is_previewed):
    page, submission = server.get_page(DOSE), (PREVIEW, {"name": "pills", "days": "monday"})
    if is_previewed:
        page, submission = page.submit_form(*submission), ("Save",)
    manual_edit = "    name: tablets\n    sensor: caddy"
    replace_in_file(home_path, "    sensor: box", manual_edit)
    form = page.submit_form(*submission)
    assert form.status == 409
    assert '"Name" was changed meanwhile, to: “tablets”' in form.text
    fields = form.get_fields(PREVIEW)
    assert (fields["name"], fields["days"], fields["sensor"]) == (["pills"], ["monday"], ["caddy"])
    assert manual_edit in home_path.read_text()

    form.submit_form(PREVIEW).submit_form("Save")
    dose = load_home(home_path).medicine["morning"]
    assert (dose.name, dose.days, dose.sensor) == ("pills", ("monday",), "caddy")


def test_two_users_previews_are_independent_and_survive_a_restart(server, home_path, monkeypatch):
    carer = server.create_client(Grant("flat", Role.CARER))
    first = server.get_page(DOSE).submit_form(PREVIEW, {"name": "pills"})
    second = fetch_page(carer, DOSE).submit_form(PREVIEW, {"window": ["08:00", "09:30"]})
    third = fetch_page(carer, BOIL).submit_form(PREVIEW, {"name": "boil it"})
    installation = server.app.extensions["installation"]
    proposal = installation.get_session("flat").get_proposal(first.url.partition("=")[2])
    assert not proposal.replay.is_cancelled
    second.submit_form("Save")
    first.submit_form("Save")
    monkeypatch.setattr(installation, "_sessions", {})
    third.submit_form("Save")
    home = server.daemon.homes["flat"].home
    dose, boil = home.medicine["morning"], home.activities["tea"].steps[1]
    assert (dose.name, str(dose.window), boil.name) == ("pills", "08:00-09:30", "boil it")


def test_removal_conflicts_with_an_edit_in_either_order(server, home_path):
    form = server.get_page(DOSE)
    replace_in_file(home_path, "08:00-09:00", "08:00-09:15")
    rejection = form.submit_form("Remove")
    assert (rejection.status, [*load_home(home_path).medicine]) == (409, ["morning"])
    preview = rejection.submit_form("Remove")
    assert "Nobody will be told if “morning” is missed" in preview.text
    preview.submit_form("Save")
    assert "copy it: my words" in form.submit_form(PREVIEW, {"name": "my words"}).text


def test_repeated_submission_adds_one_entry(server):
    form = server.get_page("/flat/settings/household").follow_link("A visit")
    for _ in range(2):
        page = form.submit_form(PREVIEW, {"name": "nurse", "days": "monday"})
        if "/change" in page.url:
            page.submit_form("Save")
    assert [*server.daemon.homes["flat"].home.visits] == ["nurse"]


def test_sensor_form_merges_and_retains_a_conflicting_name(server, home_path):
    form = server.get_page("/flat/settings/sensors")
    kettle, fridge = form.get_fields(PREVIEW)["shown"][1:3]
    replace_in_file(home_path, "fridge: {kind: door, room: kitchen", "fridge: {kind: door, name: x")
    replace_in_file(home_path, "  hob: {kind: burner}\n", "")
    form = form.submit_form(PREVIEW, {f"{kettle}.name": "urn", f"{fridge}.name": "larder"})
    assert (form.status, form.get_fields(PREVIEW)[f"{kettle}.name"]) == (409, ["urn"])
    form.submit_form(PREVIEW).submit_form("Save")
    sensors = load_home(home_path).sensors
    assert [(sensor.name, sensor.room) for sensor in sensors.values()][1:] == [
        ("urn", "kitchen"),
        ("larder", ""),
        ("box", ""),
    ]


def test_save_resubmits_only_to_a_settings_form(server):
    for form_url in ("/flat/?", "../?", "", "edit?entry=a b"):
        response = server.client.post("/flat/settings/change?id=x", data={"form_url": form_url})
        assert response.status_code == 409, form_url
