"""The prompting policy for a model's needs, with a fake tracker in place of the model."""

import math

import pytest

from prompting.engine.need import Need
from tests.engine.driver import Driver, build_home

HOME = """
sensors: {hall: {kind: motion}}
activities:
  1: {steps: [1]}
  2: {name: watering plants, steps: [{id: 1, name: fill the can}]}
  3: {steps: [{id: 1, name: take a pill, medicine: true}]}
  4: {prompt: false}
  5:
"""


class FakeTracker:
    """Runs every 7 seconds, and reports a need after 20 seconds without an event."""

    def __init__(self):
        self.run_times = []
        self.reset_tracking()

    def reset_tracking(self):
        self.activity = self.step = self.need = None
        self.due = math.inf

    def mark_activity(self, time, activity, starts):
        self.reset_tracking()
        if starts:
            self.activity, self.step, self.moved_at, self.due = activity, "1", time, time + 7

    def handle_change(self, time, sensor, active):
        self.moved_at, self.need = time, None

    def run_due_actions(self, now):
        self.run_times.append(now)
        self.due = now + 7
        if now >= self.moved_at + 20 and not self.need:
            self.need = Need(now, self.activity, self.step, "learned", "no movement")


@pytest.fixture
def tracker():
    return FakeTracker()


@pytest.fixture
def home(tracker):
    return Driver(build_home(HOME), tracker=tracker)


def test_tracker_runs_at_its_due_times_and_its_need_escalates(home, tracker):
    start = home.now
    home.mark_activity("2", True).wait_seconds(400)
    assert tracker.run_times == [start + 7 * n for n in range(1, 58)]
    assert home.format_times(home.prompts) == ["12:00:21", "12:01:21", "12:02:21"]
    assert home.prompts[0].text == "When you are ready, the next step is: fill the can."
    assert (home.alert_kinds, home.progress) == (["stall"], [("2", "1")])


def test_escalation_stops_when_need_clears(home):
    home.mark_activity("2", True).wait_seconds(30).turn_on("hall").wait_seconds(10)
    home.mark_activity("2", False).wait_seconds(999)
    assert (len(home.prompts), home.alerts, home.progress[-1]) == (1, [], (None, None))


@pytest.mark.parametrize("activity", ["1", "5"])
def test_numeric_id_is_not_used_in_prompt_text(home, activity):
    prompts = home.mark_activity(activity, True).wait_seconds(30).prompts
    assert [prompt.text for prompt in prompts] == ["There is no hurry. What comes next?"]


@pytest.mark.parametrize("activity", ["4", "unlisted"])
def test_disabled_or_unlisted_activity_is_not_prompted(home, activity):
    home.mark_activity(activity, True).wait_seconds(999)
    assert (home.prompts, home.alerts) == ([], [])


def test_repeated_need_for_medicine_step_is_prompted_once(home):
    home.mark_activity("3", True)
    for _ in range(5):
        home.wait_seconds(60).pulse_sensors("hall")
    assert len(home.prompts) == 1 and "pill" not in home.prompts[0].text


def test_unavailable_sensor_suppresses_stall_prompt(home):
    home.mark_activity("2", True).set_sensor_state("hall", None).wait_seconds(999)
    assert home.prompts == []
    assert home.suppression_causes == ["sensor fault"]
    assert home.alert_kinds == ["sensor"]


class TransientNeedTracker(FakeTracker):
    """Like a trained model, clears a need at its next run, and may then report it again."""

    def run_due_actions(self, now):
        super().run_due_actions(now)
        if self.need and now > self.need.since:
            self.need = None


@pytest.fixture
def prompted_home():
    home = Driver(build_home(HOME), tracker=TransientNeedTracker()).mark_activity("2", True)
    return home.wait_seconds(30)


def test_continued_inactivity_gets_graded_prompts_and_one_alert(prompted_home):
    prompted_home.turn_off("hall").wait_seconds(3000)
    assert [prompt.level for prompt in prompted_home.prompts] == [1, 2, 3]
    assert prompted_home.alert_kinds == ["stall"]
    assert prompted_home.format_times(prompted_home.alerts) == ["12:05:21"]


@pytest.mark.parametrize(
    "command",
    [(Driver.turn_on, "hall"), (Driver.mark_activity, "2", False), (Driver.start_outage,)],
)
def test_transient_need_ends_with_movement_mark_or_outage(prompted_home, command):
    assert prompted_home.status.needs
    method, *arguments = command
    assert method(prompted_home, *arguments).status.needs == []
