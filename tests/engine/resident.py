"""A driver for the example everyday home, which simulates a resident's movement between rooms."""

from itertools import groupby

from prompting.engine.decisions import Presence
from prompting.formatting import MINUTE
from prompting.home import parse_home
from prompting.home.yaml_editor import edit_home
from tests.engine.driver import CONFIGS, Driver

EVERYDAY_HOME_TEXT = (CONFIGS / "everyday.yaml").read_text()


def build_everyday_home(*rule_ids, **changes):
    """Return the example home with only the routines and watch rules in `rule_ids`.

    The keyword `a__b` in `changes` sets the key path `a.b`.
    """
    edits = {tuple(name.split("__")): value for name, value in changes.items()}
    home = parse_home(edit_home(EVERYDAY_HOME_TEXT, edits))
    home.routines = {id: routine for id, routine in home.routines.items() if id in rule_ids}
    disabled_rules = {
        key: {} if key == "too_long" else None for key, _ in home.watch if key not in rule_ids
    }
    home.watch = home.watch.model_copy(update=disabled_rules)
    return home


class Resident(Driver):
    def move_to(self, room):
        return self.pulse_sensors(f"{room}_motion")

    def stay_in(self, room, until, interval=300):
        """Move in `room` every `interval` seconds. `until` is a time, or a number of minutes."""
        end = self.parse_time(until) if isinstance(until, str) else self.now + until * MINUTE
        while self.now < end - 2:
            self.move_to(room).wait_seconds(min(interval - 2, end - self.now))
        return self.wait_seconds(max(0, end - self.now))

    def cook_for(self, minutes):
        return self.stay_in("kitchen", minutes, interval=20)

    def walk_through(self, *rooms):
        """Cross `rooms` in order. The default route is enough evidence to clear a condition."""
        for room in rooms or ("hall", "kitchen", "hall", "living_room"):
            self.move_to(room).wait_seconds(8)
        return self

    def leave_home(self):
        return self.move_to("hall").pulse_sensors("front_door").move_to("hall")

    def return_home(self):
        return self.pulse_sensors("front_door").stay_in("hall", 1, interval=15)

    @property
    def presence(self):
        return self.status.presence

    @property
    def presence_states(self):
        """The sequence of presence states, without consecutive duplicates."""
        states = (presence.state for presence in self.get_decisions(Presence))
        return [state for state, _ in groupby(states)]
