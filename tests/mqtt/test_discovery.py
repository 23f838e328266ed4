"""The discovered entities that acknowledge alerts, with their templates rendered by Jinja."""

import json
from types import SimpleNamespace

from jinja2.sandbox import SandboxedEnvironment

from prompting.daemon.dashboard import Dashboard
from prompting.engine.engine import Engine
from prompting.home import parse_home
from prompting.mqtt.topics import Topics
from tests.daemon.support import make_home_yaml

NOW = 1_800_000_000.0


class FakeHomeAssistant:
    def __init__(self, engine):
        self.engine, self.retained = engine, {}
        self.dashboard = Dashboard(self, Topics("flat"), discovery=True)

    def publish_retained(self, topic, payload, if_changed=False):
        self.retained[topic] = json.loads(payload)

    def get_entity(self, key):
        self.dashboard.publish_changes(self.engine)
        return self.retained["homeassistant/device/prompting_flat/config"]["components"][key]

    def press_button(self):
        button, state = self.get_entity("acknowledge"), self.retained["prompting/flat/state"]
        attributes = json.loads(
            render_template(button["json_attributes_template"], value_json=state)
        )
        return render_template(
            button["command_template"], this=SimpleNamespace(attributes=attributes)
        )


def render_template(template, **variables):
    templates = SandboxedEnvironment()
    templates.filters["to_json"] = json.dumps
    return templates.from_string(template).render(variables)


def test_button_acknowledges_only_an_unambiguous_alert():
    engine = Engine(parse_home(make_home_yaml()))
    assistant = FakeHomeAssistant(engine)
    assert not assistant.press_button()
    medicine = engine.raise_alert(NOW, "medicine", "Check the box.")[0]
    assert json.loads(assistant.press_button()) == {"id": medicine.id}
    engine.raise_alert(NOW, "hazard", "The hob is on.")
    assert not assistant.press_button()
    engine.acknowledge_message(NOW, medicine.id)  # another carer acknowledged it first
    assert not assistant.press_button()


def test_select_acknowledges_the_chosen_alert():
    engine = Engine(parse_home(make_home_yaml()))
    ids = {
        text: engine.raise_alert(NOW, "hazard", text)[0].id
        for text in ("The [left] hob {{ 1 / 0 }}", "The box" * 100)
    }
    select = FakeHomeAssistant(engine).get_entity("acknowledge_alert")
    placeholder, *options = select["options"]
    assert not render_template(select["command_template"], value=placeholder)
    for option, (text, alert_id) in zip(options, ids.items(), strict=True):
        assert option.startswith(text[:100]) and len(option) <= 255
        assert json.loads(render_template(select["command_template"], value=option)) == {
            "id": alert_id
        }


def test_concern_stays_on_after_an_acknowledgement_until_the_condition_clears():
    engine = Engine(parse_home(make_home_yaml()))
    assistant = FakeHomeAssistant(engine)

    def get_concern_state():
        template = assistant.get_entity("concern")["value_template"]
        return render_template(template, value_json=assistant.retained["prompting/flat/state"])

    engine.sense(NOW, "hob", "ON")
    engine.advance(NOW + 30)
    for alert in engine.get_status().alerts:
        engine.acknowledge_message(NOW + 30, alert.id)
    assert get_concern_state() == "ON"
    engine.sense(NOW + 31, "hob", "OFF")
    assert get_concern_state() == "OFF"
