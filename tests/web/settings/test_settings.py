"""Changing a running home from the page."""

import sqlite3
import time
from contextlib import closing

import pytest

from prompting.home import load_home
from prompting.journal.database import get_journal_path
from prompting.web.keys import Grant, Role
from tests.brokers import wait_until
from tests.web.settings.support import ROOT, fetch_page, iter_simulated_history, serve_settings

HOME = """\
# Mum's flat. Ask Ann before changing this.
name: flat
zone: Europe/London
sensors:
  caddy: {kind: door, room: kitchen, name: <b>caddy</b>}
  kettle: {kind: power, room: kitchen}
  fridge: {kind: door, room: kitchen}
  hob: {kind: burner}
  box: {kind: door}
medicine:
  morning:
    sensor: box
    window: 08:00-09:00   # the pharmacist's times
activities:
  tea:
    steps:
      # She keeps the bags in the blue tin.
      - id: bag
        evidence: caddy
      - {id: boil, evidence: kettle, after: bag, wording: Is the kettle on?}
"""
DOSE = "/flat/settings/edit?entry=medicine/morning"
BOIL = "/flat/settings/edit?entry=activities/tea/steps/boil"
PREVIEW = "Look at the change"


@pytest.fixture
def home_path(home_directory):
    (home_directory / "flat.yaml").write_text(HOME)
    return home_directory / "flat.yaml"


@pytest.fixture
def page(broker, home_path, state):
    with serve_settings(broker, home_path.parent, state) as running:
        yield running


def get_running_home(page):
    return page.daemon.homes["flat"].home


def add_to_journal(state, table, rows, name="flat"):
    with closing(sqlite3.connect(get_journal_path(state, name), timeout=30)) as journal, journal:
        journal.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def test_change_is_previewed_saved_idempotently_and_undone(page, home_path, broker, state):
    preview = page.get_page(DOSE).submit_form(PREVIEW, {"window": ["08:30", "09:45"]})
    assert "08:30 to 09:45 (it was 08:00 to 09:00)" in preview.text
    assert home_path.read_text() == HOME
    for _ in range(2):
        assert preview.submit_form("Save").status == 200
    assert home_path.read_text() == HOME.replace("08:00-09:00", "08:30-09:45")
    assert str(get_running_home(page).medicine["morning"].window) == "08:30-09:45"

    page.daemon.remove_homes("flat")
    with serve_settings(broker, home_path.parent, state) as restarted:
        settings = restarted.get_page("/flat/settings/")
        assert "Undone: Change morning" in settings.submit_form("Undo").text
        assert settings.submit_form("Undo").status == 409
        assert home_path.read_text() == HOME
        assert get_running_home(restarted) == load_home(home_path)


def test_dose_and_reminder_take_an_interval(page):
    assert "needs a date" in page.get_page(DOSE).submit_form(PREVIEW, {"every": "2d"}).text
    preview = page.get_page(DOSE).submit_form(PREVIEW, {"every": "2d", "from": "2026-06-01"})
    assert "every 2 days from 1 Jun 2026" in preview.submit_form("Save").text
    values = {"start.window": ["09:00", "19:00"], "start.every": "2h", "start.unless": ["kettle"]}
    form = page.get_page("/flat/settings/edit?entry=activities/tea")
    form.submit_form(PREVIEW, values).submit_form("Save")
    start = get_running_home(page).activities["tea"].start
    assert (start.every, start.unless) == (7200, ["kettle"])


def test_undo_never_reverts_a_manual_edit(page, home_path):
    page.get_page(DOSE).submit_form(PREVIEW, {"name": "pills"}).submit_form("Save")
    settings = page.get_page("/flat/settings/")
    home_path.write_text(edited_text := home_path.read_text() + "support: high\n")
    rejection = settings.submit_form("Undo")
    assert (rejection.status, home_path.read_text()) == (409, edited_text)
    assert "changed meanwhile" in rejection.text

    settings = page.get_page("/flat/settings/")
    assert "Undo" not in settings.text
    settings.submit_form("Use the file as it is now")
    assert get_running_home(page).support == "high"


def test_invalid_manual_edit_is_reported_and_preserved(page, home_path):
    form = page.get_page(DOSE)
    home_path.write_text(broken := HOME.replace("08:00-09:00", "eightish"))
    for response in (
        form.submit_form(PREVIEW, {"name": "pills"}),
        page.get_page("/flat/settings/"),
    ):
        assert response.status == 400
        assert "line 13: medicine.morning.window" in response.text
    assert home_path.read_text() == broken
    assert "copy it: pills" in form.submit_form(PREVIEW, {"name": "pills"}).text


def test_unedited_forms_change_nothing(broker, home_directory, state):
    from prompting.web.settings.entries import iter_entries, iter_steps

    for example in ("everyday", "tea", "morning-medicine"):
        (home_directory / f"{example}.yaml").write_text(
            (ROOT / f"configs/{example}.yaml").read_text()
        )
    with serve_settings(broker, home_directory, state) as page:
        for name, handle in page.daemon.homes.items():
            home = handle.home
            editable_entries = [
                *iter_entries(home),
                *(step for id in home.activities for step in iter_steps(home, id)),
            ]
            addresses = [
                f"edit?entry={e.key}" for e in editable_entries if e.fields and not e.template
            ]
            for address in addresses:
                after = page.get_page(f"/{name}/settings/{address}").submit_form(PREVIEW)
                assert (after.status, "/change" in after.url) == (200, False), after.text


def test_late_poll_of_a_preview_leaves_the_confirmation_for_the_next_page(page):
    preview = page.get_page(DOSE).submit_form(PREVIEW, {"window": ["08:30", "09:45"]})
    saved = page.client.post(preview.url)
    page.get_page(preview.url)
    assert "Saved: Change morning" in page.get_page(saved.location).text


def test_every_template_makes_a_valid_rule(broker, home_directory, state):
    from prompting.web.settings.entries import iter_templates

    text = (ROOT / "configs/everyday.yaml").read_text().partition("routines:")[0]
    more = "sensors:\n  oven: {kind: power}\n  iron: {kind: power}\n"
    (home_directory / "home.yaml").write_text(
        text.replace("sensors:\n", f"{more}  pills: {{kind: door}}\n")
    )
    with serve_settings(broker, home_directory, state) as page:
        offered = list(iter_templates(load_home(home_directory / "home.yaml")))
        assert len(offered) == 17
        for entry in offered:
            form = page.get_page(f"/everyday/settings/edit?entry={entry.key}")
            form_values = {"name": "supper", "rooms": "kitchen"} if "routine" in entry.key else {}
            if entry.key_path[0] in ("visits", "outings"):
                form_values = {"name": "club", "days": "monday"}
            assert "Saved: Add" in form.submit_form(PREVIEW, form_values).submit_form("Save").text
        home = page.daemon.homes["everyday"].home
    assert (len(home.medicine), len(home.hazards), [*home.routines]) == (4, 4, ["supper"])
    assert all(rule for _, rule in home.watch)
    assert [*home.visits] == [*home.outings] == ["club"]


@pytest.mark.parametrize(
    ("address", "form_values", "expected_text"),
    [
        (DOSE, {"window": ["08:00", ""]}, '"When it is due" needs both times.'),
        (DOSE, {"window": ["08:00", "08:00"]}, "needs two different times"),
        (DOSE, {"days": []}, '"Days" needs an answer.'),
        (DOSE, {"sensor": "nothing"}, "choose from the list"),
        (BOIL, {"patience": "nan"}, "needs a number above zero"),
        (BOIL, {"patience": "0"}, "needs a number above zero"),
        (BOIL, {"wording.hint": "a" * 1001}, "is too long"),
        (
            "/flat/settings/edit?entry=home",
            {"policy.per_day": "-1"},
            '"Most prompts in a day" cannot be -1.',
        ),
    ],
)
def test_invalid_input_is_reported_and_retained(
    page, home_path, address, form_values, expected_text
):
    response = page.get_page(address).submit_form(PREVIEW, form_values | {"name": "typed"})
    assert (response.status, home_path.read_text()) == (400, HOME)
    assert expected_text in response.text
    assert response.get_fields(PREVIEW).get("name", ["typed"]) == ["typed"]


def test_steps_are_reworded_added_moved_and_removed(page, home_path):
    def get_steps():
        return get_running_home(page).activities["tea"].steps

    expected_text = '<i>"Kettle": on?</i> # {x} ü'
    preview = page.get_page(BOIL).submit_form(PREVIEW, {"wording.hint": expected_text})
    activity = preview.submit_form("Save")
    assert "<i>" not in preview.html + activity.html
    assert "<b>" not in activity.html
    assert (get_steps()[1].wording.hint, get_steps()[1].wording.instruction) == (
        expected_text,
        "Is the kettle on?",
    )

    form = activity.follow_link("A new step")
    form.submit_form(PREVIEW, {"name": "get the milk", "evidence": "fridge"}).submit_form("Save")
    page.get_page(BOIL).submit_form("Move up").submit_form("Save")
    assert [(step.id, step.after) for step in get_steps()] == [
        ("boil", []),
        ("bag", []),
        ("get_the_milk", []),
    ]
    assert home_path.read_text().count("blue tin") == 1
    assert "blue tin.\n      - id: bag" in home_path.read_text()

    home_path.write_text(HOME)
    page.get_page(BOIL.replace("boil", "bag")).submit_form("Remove").submit_form("Save")
    assert [(step.id, step.after) for step in get_steps()] == [("boil", [])]


@pytest.mark.parametrize("comment", ["her own", "box"], ids=["unique", "also a value"])
def test_rewritten_list_retains_comments(page, home_path, comment):
    home_path.write_text(
        HOME.replace("    sensor: box", f"    days:\n      - mon # {comment}\n    sensor: box")
    )
    page.get_page(DOSE).submit_form(PREVIEW, {"days": ["monday", "friday"]}).submit_form("Save")
    assert f"days: [monday, friday] # {comment}\n" in home_path.read_text()


def test_hob_gets_default_rule_when_custom_rule_is_removed(page):
    form = page.get_page("/flat/settings/safety").follow_link("Hob left on")
    assert "Remove" not in form.text
    form = form.submit_form(PREVIEW, {"after": "50"}).submit_form("Save").follow_link("Hob left on")
    assert [rule.after for rule in get_running_home(page).hazards.values()] == [3000]
    form.submit_form("Remove").submit_form("Save")
    assert [rule.after for rule in get_running_home(page).hazards.values()] == [1800]


def test_sensor_referenced_by_rule_cannot_be_removed(page, home_path):
    form = page.get_page("/flat/settings/sensors")
    rejection = form.submit_form(PREVIEW, {"use": form.get_fields(PREVIEW)["use"][1:-1]})
    assert "needed for: morning, tea. Change or remove those first." in rejection.text
    assert home_path.read_text() == HOME


def test_activity_is_taught_by_demonstration(page, home_path, state, listener):
    page.daemon.wait_online()
    new = page.get_page("/flat/settings/activities").submit_form("Add it", {"name": "a snack"})
    start = time.time() - 5 * 3600
    for at in (start + 3600 * n for n in range(4)):
        marks = [(at, "true"), (at + 90, "false")]
        data = '{{"activity": "a_snack", "starts": {}, "live": true}}'
        add_to_journal(state, "records", [(t, "activity", data.format(s)) for t, s in marks])
        uses = [
            (10, "fridge", "on"),
            (20, "fridge", "off"),
            (50, "kettle", "on"),
            (80, "kettle", "off"),
        ]
        add_to_journal(state, "events", [(at + t, *use, True) for t, *use in uses])

    in_progress = new.submit_form("Start")
    assert "Under way since" in in_progress.text
    assert "Under way" not in in_progress.submit_form("Cancel this go").text
    in_progress = new.submit_form("Start")
    for sensor, value in [("fridge", "on"), ("fridge", "off"), ("kettle", "on"), ("kettle", "off")]:
        listener.publish(f"prompting/flat/sensor/{sensor}", value)
    wait_until(lambda: len(page.daemon.homes["flat"].journal.read_events()) == 20)
    preview = in_progress.submit_form("Finished")
    assert preview.text.count("Forget") == 5

    learned = preview.submit_form("Learn from these").wait_for_job()
    assert "From 5 attempts" in learned.text
    home_path.write_text(home_path.read_text().replace("name: a snack", "name: a snack # at four"))
    assert "out of date" in learned.submit_form("Use these steps").text
    learned = preview.submit_form("Learn from these").wait_for_job()
    preview = learned.submit_form("Use these steps")
    home_path.write_text(home_path.read_text() + "support: high\n")
    preview.submit_form("Save")
    assert get_running_home(page).support == "high"
    taught = get_running_home(page).activities["a_snack"]
    assert [step.evidence for step in taught.steps if step.state == "on"] == [
        ["fridge"],
        ["kettle"],
    ]
    assert home_path.read_text().startswith(HOME)
    assert "# Taught: Seen in 5 of 5 attempts." in home_path.read_text()
    assert "name: a snack # at four\n" in home_path.read_text()


def test_routines_are_suggested_from_journal_and_changes_are_replayed(
    broker, home_directory, state
):
    text = (ROOT / "configs/everyday.yaml").read_text().partition("presence:")[0]
    (home_directory / "home.yaml").write_text(text.replace("mode: live", "mode: shadow"))
    with serve_settings(broker, home_directory, state) as page:
        page.daemon.wait_online()
        routines = page.get_page("/everyday/settings/routines")
        assert (
            "no history of movement"
            in routines.submit_form("Look for routines").wait_for_job().text
        )
        assert "Ready to go live?" not in page.get_page("/everyday/settings/trial").text

        rows = [(*event, True) for event in iter_simulated_history()]
        add_to_journal(state, "events", rows, "everyday")
        suggestions = routines.submit_form("Look for routines").wait_for_job()
        assert "On such days, expect" in suggestions.text
        routines = suggestions.submit_form(
            "Keep the ticked ones", {"keep": "routines/breakfast"}
        ).submit_form("Save")
        home = page.daemon.homes["everyday"].home
        assert ([*home.routines], home.watch.not_up) == (["breakfast"], None)
        assert home.presence.outer_doors == ["front_door"]

        # The simulated resident never cooks in the afternoon, so this is missed most days.
        form_values = {
            "window": ["14:30", "15:00"],
            "adapt": [],
            "takes": "25",
            "wording": "Tea time?",
        }
        comparison = (
            routines.follow_link("Breakfast").submit_form(PREVIEW, form_values).wait_for_job()
        )
        assert "the last 7 days would have had" in comparison.text
        assert '"breakfast" would nag' in comparison.text
        assert comparison.text.count("Tea time? Prompt") >= 3

        offer = page.get_page("/everyday/").follow_link("and go live")
        assert "Ready to go live?" in offer.text
        offer.submit_form("Go live")
        assert not page.daemon.homes["everyday"].get_status().engine.shadow
        page.get_page("/everyday/settings/").submit_form("Undo")
        assert page.daemon.homes["everyday"].get_status().engine.shadow


def test_carer_can_edit_rules_but_not_connections(page):
    carer, resident = (
        page.create_client(Grant("flat", role)) for role in (Role.CARER, Role.RESIDENT)
    )
    assert (
        fetch_page(carer, DOSE).submit_form(PREVIEW, {"name": "pills"}).submit_form("Save").status
        == 200
    )
    for address in ("sensors", "sensors/uses", "contacts", "connect"):
        assert carer.get(f"/flat/settings/{address}").status_code == 401
    for rule in page.app.url_map.iter_rules():
        if rule.endpoint.startswith(("settings.", "draft.")):
            address = rule.rule.replace("<name>", "flat").replace("<path:filename>", "setup.css")
            method = "POST" if "POST" in rule.methods else "GET"
            denied_clients = [resident, page.app.test_client()]
            if "set.up" in address:
                denied_clients.append(carer)
            for client in denied_clients:
                assert client.open(address, method=method).status_code == 401


def test_wording_about_medicine_warns_before_saving(page):
    preview = page.get_page(BOIL).submit_form(PREVIEW, {"wording.hint": "Take your tablets now"})
    assert "will not be said as typed" in preview.text
    assert "add a dose" in preview.text
