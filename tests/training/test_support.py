"""Support levels and their odds factors, as training estimates them from a study."""

from prompting.events import ActivityMark, Log
from prompting.training.dataset import Dataset
from prompting.training.support import estimate_support_factors, infer_support_levels


def build_dataset(home, need_counts_by_person):
    """Build one log per person, with the given numbers of needs in tea, soup and plants."""
    logs = []
    for person, need_counts in enumerate(need_counts_by_person):
        log = Log(f"p{person:02}", [], [], [])
        for index, (activity, count) in enumerate(zip(home.activities, need_counts, strict=True)):
            start = 1000 * index
            log.times += [start, start + 900]
            log.marks += [ActivityMark(2 * index, start, activity, True)]
            log.marks += [ActivityMark(2 * index + 1, start + 900, activity, False)]
            log.cues += [start + 100 * (need_index + 1) for need_index in range(count)]
        log.sensors, log.values = ["M001"] * 6, ["ON", "OFF"] * 3
        logs.append(log)
    return Dataset.from_logs(logs, home, by_person=True)


def test_level_comes_from_other_activities_except_the_most_cued(home):
    levels = infer_support_levels(build_dataset(home, [(8, 0, 0), (0, 1, 0), (0, 3, 2)]))
    assert [[levels[person, activity] for activity in home.activities] for person in range(3)] == [
        ["low", "low", "low"],
        ["usual", "low", "usual"],
        ["high", "high", "high"],
    ]


def test_factors_follow_the_data_with_low_below_one_and_high_above(home):
    dataset = build_dataset(home, [(1, 0, 0)] * 30 + [(1, 2, 2)] * 5)
    tea, soup, plants = estimate_support_factors(dataset).values()
    assert soup == plants
    assert soup[0] < 0.2 and soup[1] > 4
    assert 0.7 < tea[0] < 1 < tea[1] < 1.5
