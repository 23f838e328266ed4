"""The guided set-up when it is interrupted or repeated, or a step fails."""

import pytest

from prompting.home import load_home
from tests.brokers import find_free_port, start_mosquitto, wait_until
from tests.integrations.notifications.servers import RecordingServer
from tests.web.settings.support import serve_settings

WELCOME_FORM = {"name": "Zoë", "zone": "Europe/Paris", "language": "fr"}


@pytest.fixture
def page(broker, home_directory, state):
    with serve_settings(broker, home_directory, state) as running:
        yield running


def connect_home_assistant(page, hass):
    connect = page.get_page("/").submit_form("Next", WELCOME_FORM)
    return connect.submit_form("Connect", {"address": hass.url, "token": hass.token})


def start_home(page, hass):
    connect_home_assistant(page, hass).submit_form("Next")
    return page.get_page("/set.up/review").submit_form("Start in shadow mode")


def test_setup_resumes_after_restart_and_starts_one_home(broker, home_directory, state, stand_in):
    with serve_settings(broker, home_directory, state) as page:
        assert "Welcome" in page.get_page("/set.up/contacts").text
        connect_home_assistant(page, stand_in).submit_form("Next")
        assert not page.daemon.homes
    with serve_settings(broker, home_directory, state) as page:
        assert page.get_page("/").get_fields("Next")["name"] == ["Zoë"]
        review = page.get_page("/set.up/review")
        for _ in range(2):
            assert review.submit_form("Start in shadow mode").status == 200
        assert [*page.daemon.homes] == ["Zoe"]
        assert (
            "Another home has that name"
            in page.get_page("/set.up/").submit_form("Next", WELCOME_FORM).text
        )
    home = load_home(home_directory / "Zoe.yaml")
    assert (home.mode, home.language, len(home.sensors)) == ("shadow", "fr", 6)
    assert (home.sensors["hob"].kind, home.sensors["hob"].above) == ("burner", 10)
    assert sorted(path.name for path in home_directory.iterdir()) == ["Zoe.yaml", "secrets"]


def test_home_cannot_start_with_no_sensor(page):
    page.get_page("/").submit_form("Next", WELCOME_FORM)
    assert (
        "at least one sensor"
        in page.get_page("/set.up/review").submit_form("Start in shadow mode").text
    )


@pytest.mark.parametrize(
    ("address", "expected_text"),
    [
        ("127.0.0.1:{closed}", "cannot be reached at http://127.0.0.1:{closed}. Check the address"),
        ("ftp://127.0.0.1:{closed}", "as your browser shows it"),
        ("http://[", "as your browser shows it"),
    ],
)
def test_wrong_address_is_explained(page, home_directory, address, expected_text):
    closed, connect = find_free_port(), page.get_page("/").submit_form("Next", WELCOME_FORM)
    response = connect.submit_form(
        "Connect", {"address": address.format(closed=closed), "token": "secret"}
    )
    assert expected_text.format(closed=closed) in response.text
    assert "secret" not in response.html
    assert not (home_directory / "secrets").exists()


def test_missing_broker_is_explained_before_and_after_the_start(page, broker, stand_in):
    connect_home_assistant(page, stand_in).submit_form("Next")
    broker.stop()
    review = page.get_page("/set.up/review")
    for response in (page.get_page("/"), review, review.submit_form("Start in shadow mode")):
        assert response.text.count("Start that program") == 1
    assert not page.daemon.homes
    broker.start()
    review.submit_form("Start in shadow mode")
    page.daemon.wait_online()
    broker.stop()
    wait_until(lambda: "Start that program" in page.get_page("/Zoe/settings/").text)


def test_broker_authentication_failure_is_explained(tmp_path, home_directory, state, mosquitto):
    with (
        start_mosquitto(tmp_path, "allow_anonymous false") as broker,
        serve_settings(broker, home_directory, state) as page,
    ):
        assert "refuses Prompting's user name or password" in page.get_page("/").text


def test_revoked_token_can_be_replaced(page, stand_in):
    start_home(page, stand_in)
    stand_in.stop()
    stand_in.token = "a-new-token"
    stand_in.start()
    settings = wait_until(
        lambda: "refuses the token" in (p := page.get_page("/Zoe/settings/")).text and p
    )
    for address in ("sensors", "speakers", "contacts"):
        assert "refuses the token" in page.get_page(f"/Zoe/settings/{address}").text
    settings.follow_link("Its address and token").submit_form("Connect", {"token": stand_in.token})
    stand_in.set("binary_sensor.hall_motion", "on")
    wait_until(lambda: page.daemon.homes["Zoe"].get_status().engine.sensors["hall_motion"].active)


def test_missing_entity_is_reported_and_replaceable(page, stand_in):
    start_home(page, stand_in)
    stand_in.remove("binary_sensor.pill_box")
    stand_in.add_entity("binary_sensor.new_box", "off", "Kitchen", device_class="opening")
    missing_entity_error = "Home Assistant has no binary_sensor.pill_box"
    wait_until(lambda: missing_entity_error in page.get_page("/Zoe/settings/").text)
    form = page.get_page("/Zoe/settings/sensors")
    uses = page.client.get("/Zoe/settings/sensors/uses").json["usage"]
    (key,) = [key for key, use in uses.items() if missing_entity_error in use["error"]]
    replacement = {f"{key}.replacement": form.get_option_value("binary_sensor.new_box")}
    form.submit_form("Look at the change", replacement).submit_form("Save")
    sensors = page.daemon.homes["Zoe"].home.sensors
    assert (len(sensors), sensors["pill_box"].entity) == (6, "binary_sensor.new_box")


def test_contacts_are_reordered_removed_and_restored(page, stand_in, home_directory):
    def get_home():
        return page.daemon.homes["Zoe"].home

    start_home(page, stand_in)
    with RecordingServer() as service:
        contacts = page.get_page("/Zoe/settings/contacts")
        rejection = contacts.submit_form("Add", {"name": "Ann", "url": "nonsense://SECRET"}, nth=2)
        assert "cannot be sent to that address" in rejection.text
        contacts = contacts.submit_form("Add", {"name": "Ann", "url": service.contact_url}, nth=2)
        contacts = contacts.submit_form("Add", {"name": "Bo: #1", "server": service.url}, nth=1)
        assert "is a contact already" in contacts.submit_form("Add", {"name": "Ann"}).text
        contacts = contacts.submit_form("Move up")
        assert [*get_home().contacts] == ["Bo: #1", "Ann"]

        service.status = 403
        failed = contacts.submit_form("Send a test", nth=1)
        assert failed.status == 400
        for text in (rejection.html, failed.html, (home_directory / "Zoe.yaml").read_text()):
            assert "SECRET" not in text

        service.status = 200
        contacts.submit_form("Remove")
        assert ([*get_home().contacts], get_home().alerts.heartbeat) == (["Ann"], None)
        page.get_page("/Zoe/settings/").submit_form("Undo")
        assert (
            "A test was sent to Bo" in page.get_page(contacts.url).submit_form("Send a test").text
        )


def test_threshold_follows_unit_of_replacement_meter(page, stand_in):
    start_home(page, stand_in)
    for entity, unit, expected in [("sensor.a", "kW", 0.01), ("sensor.b", "W", 10)]:
        stand_in.remove(page.daemon.homes["Zoe"].home.sensors["hob"].entity)
        stand_in.add_entity(entity, "0", "Kitchen", device_class="power", unit_of_measurement=unit)
        form = page.get_page("/Zoe/settings/sensors")
        usage = page.client.get("/Zoe/settings/sensors/uses").json["usage"]
        (key,) = [key for key in usage if "has no" in usage[key]["error"]]
        preview = form.submit_form(
            "Look at the change", {f"{key}.replacement": form.get_option_value(f"{entity})")}
        )
        assert f"is on above {expected} {unit}" in preview.text
        preview.submit_form("Save")
        assert page.daemon.homes["Zoe"].home.sensors["hob"].above == expected


def test_sos_button_is_preselected_with_its_limits_stated(page, stand_in):
    stand_in.add_entity("event.red", "unknown", "Bedroom", friendly_name="SOS pendant Action")
    assert "no emergency service" in connect_home_assistant(page, stand_in).text
    start_home(page, stand_in)
    sensors = page.daemon.homes["Zoe"].home.sensors.values()
    assert [sensor.entity for sensor in sensors if sensor.kind == "sos"] == ["event.red"]
