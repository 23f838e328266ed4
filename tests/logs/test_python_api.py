import pandas as pd
import pytest

from prompting.demo import sample
from prompting.errors import PromptingError
from prompting.home import parse_home
from prompting.logs import read_logs

HOME = """\
name: flat
zone: Europe/Berlin
sensors:
  kettle: {}
  Küche: {}
  hall: {preset: statestream, device: binary_sensor.hall_motion}
"""
CASAS = """\
15:25:38.18857 M009 ON 9-start,9.5
15:25:45.43804 M016 ON 9.2,9.3
15:26:14.44465 LivingRoom <do>/AudioCues/L1111.wav</do>
15:26:15.5 LivingRoom <do>/AudioCues/L1112.wav</do> 9-end
15:26:20 M016 OFF
"""


def test_string_path_and_list_sources_are_equivalent():
    path = sample.LOG_DIRECTORY / "p01.txt"
    logs = read_logs(str(path))
    assert list(logs) == read_logs(path).logs == read_logs([path]).logs
    assert len(repr(logs)) < 100 and len(repr(logs[0])) < 100


def test_frame_has_row_per_event_and_round_trips(parse_content):
    for logs in (read_logs(sample.LOG_DIRECTORY, parse_home(HOME))[:3], parse_content(CASAS)):
        frame = logs.to_frame()
        assert len(frame) == sum(len(log.times) for log in logs)
        assert read_logs(frame).logs == logs.logs


def test_frame_with_log_columns_is_parsed():
    times = pd.to_datetime(["2026-03-03 07:00:00", "2026-03-03 07:00:01.5"], format="ISO8601")
    frame = pd.DataFrame({"time": times, "sensor": "KETTLE", "value": ["on", "off"]})
    for source in (frame, frame.set_index("time"), frame.astype(str)):
        [log] = read_logs(source, parse_home(HOME))
        assert (log.sensors, log.values) == (["kettle"] * 2, ["ON", "OFF"])
        assert log.times == [1772517600, 1772517601.5]
    assert [log.name for log in read_logs(frame.assign(log=["a", "b"]))] == ["a", "b"]
    with pytest.raises(PromptingError, match="value"):
        read_logs(frame.drop(columns="value"))


def test_names_resolve_to_home_and_misspelling_gets_suggestion(parse_content):
    names = ["Kettle", "Ku\u0308che", "binary_sensor.hall_motion", "kettel", "clock"]
    logs = parse_content("".join(f"07:00:00 {name} ON\n" for name in names), parse_home(HOME))
    assert logs[0].sensors == ["kettle", "Küche", "hall", "kettel", "clock"]
    assert "'kettel' (1 event; did you mean kettle?), 'clock' (1 event)" in logs.summary()


@pytest.mark.parametrize("arguments", [(7,), ([],), (sample.LOG_DIRECTORY, "home.yaml")])
def test_invalid_argument_raises_prompting_error(arguments):
    with pytest.raises(PromptingError):
        read_logs(*arguments)


def test_numbered_sibling_sensor_gets_no_suggestion(parse_content):
    home = parse_home("name: a\nzone: UTC\nsensors: {M002: , M003: }")
    summary = parse_content(
        "07:00:00 M002 ON\n07:00:01 T002 21\n07:00:02 N003 ON\n", home
    ).summary()
    assert "did you mean M002" not in summary and "did you mean M003" in summary
