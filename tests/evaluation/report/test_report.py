"""The report in a real browser, opened from its file."""

import csv
import re
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from prompting.classifier.model import UNREACHABLE_THRESHOLD
from prompting.classifier.model_file import save_model
from tests.browser import (
    get_legend_shapes,
    is_visible_without_scrolling,
    is_within_phone_width,
    list_accessibility_violations,
    move_focus_to,
)
from tests.sample_study import DATA_DIRECTORY


@pytest.fixture(scope="module")
def sample_report(run_cli, sample_arguments, tmp_path_factory):
    """The `path` of the simulated study's report, and the `output` of `replay`."""
    path = tmp_path_factory.mktemp("report") / "study.html"
    output = run_cli("replay", *sample_arguments, "--report", path)
    return SimpleNamespace(path=path, output=output)


def download_csv(tab, name):
    tab.wait_for_timeout(120)  # Chromium drops any download after the tenth in a second
    with tab.expect_download() as download_info:
        tab.get_by_role("link", name=f"{name}, as CSV").first.click()
    with download_info.value.path().open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def choose_budget(tab, budget):
    button = tab.get_by_role("group", name="Prompt budget").get_by_role(
        "button", name=str(budget), exact=True
    )
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")


def get_view_state(tab):
    """Return the view state that the URL fragment must restore."""
    budget = tab.locator("[data-budget][aria-pressed=true]").inner_text()
    log = tab.get_by_role("combobox", name="Log").input_value()
    return log, budget, tab.locator("#why").inner_text(), tab.locator(".chart .span").count() > 0


def test_first_screen_shows_the_printed_metrics_and_a_reason(sample_report, open_file, tab):
    open_file(sample_report.path)
    summary = next(
        line for line in sample_report.output.splitlines() if line.startswith("The caregiver")
    )
    expect(tab.locator(".lead:visible")).to_have_text(summary)
    expect(tab.locator(".caution:visible")).to_contain_text("flatters")
    assert is_visible_without_scrolling(tab.locator("#why dd", has_text="In time"))
    assert is_visible_without_scrolling(tab.locator(".chart [data-key=met]").first)
    model_row, fixed, idle, overrun = download_csv(tab, "figures")
    assert "fixed time" in fixed["system"]
    assert "idle timer" in idle["system"]
    assert "overrun timer" in overrun["system"]
    assert (
        float(model_row["recall_low"])
        < float(model_row["recall"])
        < float(model_row["recall_high"])
    )
    assert len(set(shapes := get_legend_shapes(tab))) == len(shapes)
    hint = tab.get_by_text("Scroll sideways").locator("visible=true")
    expect(hint).to_have_count(0)
    assert is_within_phone_width(tab)
    expect(hint.first).to_be_visible()


def test_counts_agree_at_each_budget_and_grow_with_it(sample_report, open_file, tab):
    open_file(sample_report.path)
    counts = []
    for budget in (0.25, 6):
        choose_budget(tab, budget)
        total = download_csv(tab, "figures")[0]
        need_count, true_count, false_count = (
            float(total[name]) for name in ("needs", "met", "unwanted")
        )
        for table in ("by activity", "by step", "by person"):
            rows = download_csv(tab, table)
            sums = [sum(int(row[name]) for row in rows) for name in ("met", "missed", "unwanted")]
            assert sums == [true_count, need_count - true_count, false_count]
        prompts = download_csv(tab, "prompts")
        verdicts = Counter(row["verdict"] for row in prompts)
        assert (verdicts["met"], verdicts["unwanted"]) == (true_count, false_count)
        outcome = tab.locator(".outcome:visible")
        expect(outcome).to_contain_text(f"budget of {budget} an hour")
        expect(outcome).to_contain_text(f": {len(prompts)} prompts")
        markers = tab.evaluate("timeline.lanes.find(lane => lane.label == 'Prompts').marks.length")
        assert markers == sum(row["log"] == "p01.txt" for row in prompts)
        counts.append((true_count, false_count))
    (low_budget_true, low_budget_false), (high_budget_true, high_budget_false) = counts
    assert high_budget_true > low_budget_true + 20
    assert high_budget_false > low_budget_false + 5


def test_reasons_are_reachable_by_keyboard(sample_report, open_file, tab):
    open_file(sample_report.path)
    choose_budget(tab, 6)
    prompt = next(row for row in download_csv(tab, "prompts") if row["log"] == "p02.txt")
    move_focus_to(tab, tab.get_by_role("combobox", name="Log"))
    tab.keyboard.press("ArrowDown")
    expect(tab.locator("#timeline")).to_have_attribute("data-shown", "1")
    move_focus_to(tab, tab.get_by_role("slider"))
    tab.keyboard.press("Home")
    reasons = tab.locator("#why")
    expect(reasons).to_contain_text("Nothing is due or under way")
    for _ in range(20):
        tab.keyboard.press("PageDown")
        if "Said, at level 1" in reasons.inner_text():
            break
    for expected in (prompt["text"], prompt["reason"][1:]):
        expect(reasons).to_contain_text(expected)
    earlier_text = ""
    for _ in range(10):
        tab.keyboard.press("ArrowLeft")
        earlier_text += reasons.inner_text()
    assert "The need score is below the threshold" in earlier_text


def test_url_fragment_restores_log_time_and_budget(sample_report, open_file, tab):
    open_file(sample_report.path)
    timeline, first = tab.locator("#timeline"), get_view_state(tab)
    tab.get_by_role("button", name="p05.txt").click()
    expect(timeline).to_have_attribute("data-shown", "4")
    choose_budget(tab, 6)
    tab.get_by_role("button", name="Next mark").click()
    last = get_view_state(tab)
    for reload_page in (tab.reload, lambda: (tab.goto("about:blank"), tab.go_back())):
        reload_page()
        expect(timeline).to_have_attribute("data-shown", "4")
        assert get_view_state(tab) == last
    tab.go_back()
    tab.go_back()
    expect(timeline).to_have_attribute("data-shown", "0")
    assert get_view_state(tab) == first
    tab.goto(sample_report.path.as_uri() + "#log=nobody&at=x&budget=7&only=what")
    tab.wait_for_url(re.compile("log=p01"))
    assert get_view_state(tab) == first


def test_next_miss_and_table_counts_navigate_to_their_cases(sample_report, open_file, tab):
    open_file(sample_report.path)
    reasons, visited_logs = tab.locator("#why"), []
    for _ in range(8):
        previous_url = tab.url
        tab.get_by_role("button", name="Next miss").click()
        tab.wait_for_url(lambda url, previous_url=previous_url: url != previous_url)
        expect(reasons).to_contain_text("Missed.")
        visited_logs.append(tab.get_by_role("combobox", name="Log").input_value())
    assert visited_logs == sorted(visited_logs)
    assert len(set(visited_logs)) > 1

    choose_budget(tab, 6)
    row = tab.get_by_role("group", name="By activity").get_by_role("row", name="making soup")
    count = int((cell := row.get_by_role("button").last).inner_text())
    cell.click()
    for number in [*range(1, count + 1), 1]:
        expect(tab.locator("#selected")).to_have_text(f"making soup, unwanted: {number} of {count}")
        expect(reasons).to_contain_text("nwanted: ")
        expect(reasons).to_be_in_viewport()
        tab.keyboard.press("Enter")


def test_models_with_the_same_file_name_are_distinguished_and_compared(
    open_report, training_result, tab, tmp_path
):
    models = {budget: tmp_path / f"budget-{budget:g}" / "my.model" for budget in (0.25, 6.0)}
    for budget, path in models.items():
        path.parent.mkdir()
        save_model(replace(training_result.model, budget=budget), path)
    logs = sorted((DATA_DIRECTORY / "logs").iterdir())[:8]
    options = ["--model", models[0.25], "--compare-model", models[6.0]]
    output = open_report(*logs, "--home", DATA_DIRECTORY / "home.yaml", *options)
    for system, budget in (("A", 0.25), ("B", 6)):
        title = f"{system}: home.yaml, budget-{budget}/my.model, at a budget of {budget} an hour"
        expect(tab.get_by_role("heading", name=title)).to_be_visible()
        assert title in output
    first_person = download_csv(tab, "by person")[0]
    for system in "AB":
        marks = (
            "name => timeline.lanes.find(lane => lane.label == name).marks.map(mark => mark.key)"
        )
        markers = tab.evaluate(marks, f"{system}: Caregiver")
        assert markers.count("missed") == int(first_person[f"{system} missed"])
    assert first_person["A missed"] != first_person["B missed"]
    overall, *differences = download_csv(tab, "differences")
    assert 0 < float(overall["recall_low"]) < float(overall["recall_high"])
    for row, difference in zip(download_csv(tab, "by activity"), differences, strict=True):
        expected = (int(row["B met"]) - int(row["A met"])) / int(row["needs"])
        low, estimate, high = (
            float(difference[f"recall{suffix}"]) for suffix in ("_low", "", "_high")
        )
        assert estimate == pytest.approx(expected, abs=1e-4)
        assert low <= estimate <= high
    assert "B less A" in output


def test_home_files_are_compared_and_names_are_escaped(open_report, stall_arguments, tab, tmp_path):
    long_timeout_home = tmp_path / "patient.yaml"
    long_timeout_home.write_text(
        stall_arguments[2].read_text().replace("patience: 1m", "patience: 9m")
    )
    open_report(*stall_arguments, "--compare-home", long_timeout_home)
    expect(tab.get_by_role("heading", name="B: patient.yaml")).to_be_visible()
    [step] = download_csv(tab, "by step")
    assert (step["activity"], step["step"]) == ("'=2+2</script>", "'@boil <img src=x>")
    assert (step["A met"], step["B met"], step["B missed"]) == ("1", "0", "1")

    tab.locator(".chart [data-key=met]").click(force=True)
    reasons = tab.locator("#why")
    for expected in (
        "<script>alert(1)</script>",
        "A: Would have said, at level 1“=1+1”",
        "B: Kept silent",
    ):
        expect(reasons).to_contain_text(expected)
    expect(tab.get_by_role("button", name="<i>.txt")).to_be_visible()
    assert tab.locator("main img, main i, main script, .chart b").count() == 0
    assert is_within_phone_width(tab)


def test_comparison_of_days_labels_both_homes_and_lists_their_alerts(open_report, tab, tmp_path):
    text = "name: flat\nzone: UTC\nsensors: {hob: {kind: burner}}\n"
    text += "hazards: {hob: {sensor: hob, after: %s}}"
    (tmp_path / "a.yaml").write_text(text % "20m")
    (tmp_path / "b.yaml").write_text(text % "50m")
    times = ["01 12:00", "01 12:40", "04 12:00", "04 14:00"]
    lines = [f"2026-06-{time}:00 hob {('ON', 'OFF')[n % 2]}\n" for n, time in enumerate(times)]
    (tmp_path / "days.txt").write_text("".join(lines))
    homes = ["--home", tmp_path / "a.yaml", "--compare-home", tmp_path / "b.yaml"]
    open_report(tmp_path / "days.txt", *homes, "--alerts", tmp_path / "alerts.csv")
    expect(tab.locator("#days h3")).to_have_text(["A: a.yaml", "B: b.yaml"])
    expect(tab.locator("#days")).not_to_contain_text("Not known")
    for index, (system, alert_count) in enumerate([("A", 2), ("B", 1)]):
        chart = tab.locator("#days .days").nth(index)
        expect(chart.locator(".day .day-mark.alert")).to_have_count(alert_count)
        rows = tab.get_by_role("group", name=f"Alerts of {system}").locator("tbody tr")
        expect(rows).to_have_count(alert_count)
    with (tmp_path / "alerts.csv").open(newline="") as file:
        assert download_csv(tab, "Alerts of A") == list(csv.DictReader(file))

    assert is_within_phone_width(tab)
    rows.get_by_role("button").click()
    expect(tab.locator("#why")).to_contain_text("B: Alerted the carer")
    expect(tab.locator("#why")).to_be_in_viewport(ratio=1)
    assert list_accessibility_violations(tab) == []


def test_unreachable_budget_is_given_as_the_reason_for_a_miss(
    open_report, training_result, tab, tmp_path
):
    model = deepcopy(training_result.model)
    model.marked_classifier.thresholds[0.25] = UNREACHABLE_THRESHOLD
    save_model(model, tmp_path / "my.model")
    options = ["--home", DATA_DIRECTORY / "home.yaml", "--model", tmp_path / "my.model"]
    open_report(DATA_DIRECTORY / "logs" / "p01.txt", *options, "--told")
    choose_budget(tab, 0.25)
    assert is_within_phone_width(tab)
    tab.get_by_role("button", name="Next miss").click()
    reasons = tab.locator("#why")
    expect(reasons).to_contain_text("At this prompt budget")
    expect(reasons).not_to_contain_text("followed, but")
    tab.locator("#one-person").evaluate("element => element.scrollIntoView()")
    expect(reasons).to_be_in_viewport(ratio=1)

    menu = tab.get_by_role("combobox", name="Attempt")
    menu.select_option(index=1)
    chosen, last = (menu.locator("option").nth(index).inner_text() for index in (1, -1))
    expect(menu).to_have_value(chosen)
    tab.evaluate("timeline.selectTime(currentAttempts.at(-1)[0] + 1)")
    assert menu.input_value() == last != chosen


def test_unannotated_log_gets_a_timeline(open_report, stall_arguments, tab):
    stall_arguments[0].write_text("12:00:00 caddy OPEN\n12:01:30 kettle ON\n")
    open_report(*stall_arguments)
    expect(tab.locator(".caution")).to_contain_text("Nothing is scored")
    expect(tab.locator("#why")).to_contain_text("Would have said")
