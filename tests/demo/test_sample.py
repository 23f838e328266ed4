import runpy

from prompting.demo import sample
from prompting.home import load_home


def test_generator_reproduces_the_bundled_logs():
    generate_log = runpy.run_path(str(sample.DATA_DIRECTORY / "simulate.py"))["generate_log"]
    files = sorted(sample.LOG_DIRECTORY.iterdir())
    assert len(files) == 24
    for number, file in enumerate(files, start=1):
        assert file.read_text() == generate_log(number)


def test_home_file_lists_every_sensor_and_step_of_the_logs():
    home = load_home(sample.HOME_PATH)
    rows = [
        line.split()
        for file in sample.LOG_DIRECTORY.iterdir()
        for line in file.read_text().splitlines()[1:]
    ]
    steps = {f"{name}-{step.id}" for name, task in home.activities.items() for step in task.steps}
    assert {row[2] for row in rows} == set(home.sensors)
    assert {row[4] for row in rows} == steps | {"none"}


def test_annotated_days_are_the_history_with_marks():
    history = sample.ANNOTATED_DAYS_PATH.with_name("history.txt").read_text().splitlines()
    rows = [line.split() for line in sample.ANNOTATED_DAYS_PATH.read_text().splitlines()]
    assert [" ".join(row[:4]) for row in rows] == history
    assert sum(row[4:] == ["breakfast", "begin"] for row in rows) == 10
