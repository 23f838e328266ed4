import pytest

from prompting.home import load_home
from tests.browser import chromium, tab  # noqa: F401
from tests.sample_study import home, logs, training_result  # noqa: F401
from tests.web.daemon_support import NOON, run_daemon

HOME = """
name: NAME
zone: UTC
mode: live
sensors:
  caddy: {kind: door, room: "<b>kitchen</b>", name: "<script>alert(1)</script>"}
  kettle: {kind: power, room: "<b>kitchen</b>", name: "=1+1"}
  hob: {kind: burner, room: "<b>kitchen</b>"}
  hall: {kind: motion, room: hall}
  tap: {kind: door}
  soap: {kind: door}
  box: {kind: door}
medicine:
  evening: {name: evening pills, sensor: box, window: 18:00-19:00, early: 2h}
activities:
  tea:
    name: making tea</script>
    patience: 2m
    steps:
      - {id: bag, name: get a tea bag, evidence: caddy}
      - {id: boil, name: boil water, evidence: kettle, wording: Is the <i>kettle</i> on?}
      - {id: warm, name: warm the milk, evidence: hob, optional: true}
  wash:
    name: washing hands
    steps:
      - {id: tap, name: run the tap, evidence: tap}
      - {id: soap, name: use the soap, evidence: soap}
"""


@pytest.fixture
def live(broker, tmp_path):
    """Two homes, `one` and `two`. The test controls `one`. Both clocks are at noon."""
    homes = []
    for name in ("one", "two"):
        (path := tmp_path / f"{name}.yaml").write_text(HOME.replace("NAME", name))
        homes.append(load_home(path))
    with run_daemon(broker, tmp_path, *homes) as daemon:
        daemon.listener.publish("prompting/two/clock", {"time": NOON})
        daemon.advance_clock(NOON)
        yield daemon
