"""Marking, correcting marks and manual prompts, in a real browser."""

import time

from playwright.sync_api import expect

from prompting.daemon.commands import MarkActivity, MarkHelpNeeded, MarkStep, SetMode
from prompting.engine.decisions import Alert, Prompt
from prompting.journal.records import (
    ActivityRecord,
    AttemptAnnotation,
    CorrectionRecord,
    HelpNeededRecord,
    StepRecord,
)
from tests.brokers import wait_until
from tests.browser import is_visible_without_scrolling, is_within_phone_width
from tests.web.daemon_support import DAY, HOUR, KETTLE_PROMPT, NOON, find_button


def press_twice(tab, name):
    """Press Enter twice, with a delay that lets the page re-render."""
    control = tab.get_by_role("button", name=name).first
    expect(control).to_be_enabled()
    with tab.expect_response("**/command/*"):
        control.press("Enter")
    tab.wait_for_timeout(100)
    tab.keyboard.press("Enter")


def test_double_press_marks_once_and_controls_fit_a_phone(live, tab):
    assert is_within_phone_width(tab)
    live.open_view(tab, "study")
    press_twice(tab, "Start")
    live.advance_clock(NOON + 10)
    press_twice(tab, "boil water")
    press_twice(tab, "Help was needed just now")
    assert is_visible_without_scrolling(tab.locator("#marking"))
    live.advance_clock(NOON + 20)
    press_twice(tab, "End")
    expect(find_button(tab, "Start")).to_be_enabled()
    record_types = ActivityRecord, StepRecord, HelpNeededRecord
    assert [len(live.read_records(record_type)) for record_type in record_types] == [2, 1, 1]
    assert list(live.read_marks().attempts.values()) == [
        AttemptAnnotation(activity="tea", start=NOON, end=NOON + 20, steps=((NOON + 10, "boil"),))
    ]
    assert is_within_phone_width(tab)


def test_cancel_emits_no_prompt_and_can_be_undone(live, tab):
    live.open_view(tab, "study")
    tab.get_by_label("Activity", exact=True).select_option("wash")
    find_button(tab, "Start").click()
    find_button(tab, "Cancel").click()
    expect(find_button(tab, "Start")).to_be_enabled()
    find_button(tab, "Undo").click()
    expect(find_button(tab, "End")).to_be_enabled()
    assert live.get_engine_status().activity == "wash"
    find_button(tab, "Cancel").click()
    expect(find_button(tab, "Start")).to_be_enabled()
    wait_until(lambda: live.get_engine_status().activity is None)  # the buttons change first
    live.advance_clock(NOON + HOUR)
    assert (live.read_marks().attempts, live.read_records(Prompt), live.read_records(Alert)) == (
        {},
        [],
        [],
    )


def test_past_marks_can_be_changed_moved_withdrawn_and_restored(live, tab):
    live.advance_clock(NOON + 0.25)
    live.handle.execute_command(MarkActivity("tea", True))
    live.advance_clock(NOON + 30)
    live.handle.execute_command(MarkStep("tea", "boil"))
    live.handle.execute_command(MarkHelpNeeded())
    live.advance_clock(NOON + 3 * HOUR)
    live.handle.execute_command(MarkActivity("tea", False))
    live.advance_clock(NOON + DAY)
    live.open_view(tab, "study")
    tab.get_by_role("link", name="Day before").click()
    expect(tab.get_by_role("heading", name="Wednesday 4 March 2026")).to_be_visible()

    editor, marks = tab.locator("#editor"), tab.locator("#marks li")
    find_button(marks.filter(has_text="Making tea"), "Change").click()
    tab.get_by_label("Activity marked").select_option("wash")
    editor.get_by_label("Step", exact=True).select_option("soap")
    editor.get_by_label("End time", exact=True).fill("2026-03-04T12:00:10")
    find_button(editor, "Save").click()
    expect(tab.locator("#notice")).to_contain_text("between the start and the end")
    assert is_within_phone_width(tab)
    editor.get_by_label("End time", exact=True).fill("2026-03-04T12:01:05")
    find_button(editor, "Save").click()
    expect(editor).to_be_hidden()
    steps = ((NOON + 30, "soap"),)
    expected = AttemptAnnotation(activity="wash", start=NOON + 0.25, end=NOON + 65, steps=steps)
    assert list(live.read_marks().attempts.values()) == [expected]

    tab.locator(".chart [data-key=help]").click(force=True)
    selected_mark = tab.locator("#selected-marks li").filter(has_text="Help was needed")
    find_button(selected_mark, "Change").click()
    tab.get_by_role("slider").press("Home")
    editor.get_by_role("button", name="use the chosen moment").click()
    find_button(editor, "Save").click()
    expect(marks.last).to_contain_text("Help was needed at 00:00:00")
    find_button(marks.last, "Change").click()
    find_button(editor, "Withdraw").click()
    expect(marks).to_have_count(1)

    tab.get_by_text("History of changes").click()
    expect(tab.locator("#corrections li")).to_have_count(3)
    find_button(tab.locator("#corrections li").last, "Put back").click()
    expect(marks).to_contain_text("from 12:00:00 to 15:00:00")
    assert [record.time for record in live.read_records(CorrectionRecord)] == [NOON + DAY] * 4


def test_new_past_attempt_is_not_prefilled_with_inferred_activity(live, tab):
    live.handle.execute_command(SetMode("shadow"))
    live.start_stalled_activity()
    live.open_view(tab, "days/2026-03-04")
    tab.locator(".chart [data-key=shadow]").click()
    expect(tab.locator("#why")).to_contain_text(f"Would have said: “{KETTLE_PROMPT}”")
    expect(tab.locator("#why")).to_contain_text("Guessedmaking tea")
    expect(tab.locator("#marks")).to_have_text("None.")

    editor = tab.locator("#editor")
    find_button(tab, "Mark an attempt from here").click()
    expect(tab.get_by_label("Activity marked")).to_have_value("")
    tab.get_by_label("Activity marked").select_option("tea")
    editor.get_by_label("Start time", exact=True).fill("2026-03-04T12:00:01")
    find_button(editor, "Add a step").click()
    editor.get_by_label("Step", exact=True).select_option("boil")
    find_button(editor, "Save").click()
    expect(tab.locator("#notice")).to_contain_text("Give a time for the end")
    editor.get_by_label("End time", exact=True).fill("2026-03-04T12:02:04")
    find_button(editor, "Save").dblclick()
    expect(tab.locator("#marks li")).to_contain_text("from 12:00:01 to 12:02:04")
    assert list(live.read_marks().attempts.values()) == [
        AttemptAnnotation(
            activity="tea", start=NOON + 1, end=NOON + 124, steps=((NOON + 121, "boil"),)
        )
    ]


def test_second_manual_prompt_is_sent_but_double_click_is_not(live, tab):
    live.open_view(tab, "study")
    text_input = tab.get_by_label("Your own words")
    tab.get_by_label("For the step").select_option("boil")
    for text in ("One.", "Two."):
        text_input.fill(text)
        with tab.expect_response("**/command/say"):
            find_button(tab, "Say it now").dblclick()
    expect(tab.locator("#notice")).to_contain_text("The second press was not sent")

    text_input.fill("Turn the hob on.")
    tab.get_by_label("For the step").select_option("warm")
    expect(text_input).to_be_disabled()
    find_button(tab, "Say it now").click()
    assert wait_until(lambda: live.get_published_texts()[2:]) == ["Please check the hob."]
    assert live.get_published_texts()[:2] == ["One.", "Two."]


def test_manual_prompt_is_rejected_after_its_deadline(live, tab, monkeypatch):
    aborted_requests = []
    tab.route(
        "**/command/say", lambda route: (aborted_requests.append(route.request), route.abort())
    )
    with tab.expect_response("**/now"):
        live.open_view(tab, "study")
    find_button(tab, "Say it now").click()
    expect(tab.locator("#notice")).to_contain_text("it will not be")

    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 10)
    response = tab.request.post(aborted_requests[0].url, data=aborted_requests[0].post_data_json)
    assert "too late" in response.json()["error"]
    assert live.read_records(Prompt) == []


def test_presses_keep_their_order_and_step_despite_latency(live, tab):
    with tab.expect_response("**/now"):
        live.open_view(tab, "study")
    session = tab.context.new_cdp_session(tab)
    session.send("Network.enable")
    throughput = {"downloadThroughput": -1, "uploadThroughput": -1}
    session.send(
        "Network.emulateNetworkConditions", {"offline": False, "latency": 300, **throughput}
    )

    def press_at_once(*selectors):
        tab.evaluate("list => list.forEach(s => document.querySelector(s).click())", selectors)

    press_at_once("#start", "#step-bag", "#step-boil", "#manual-prompt button")
    assert wait_until(live.get_published_texts) == [KETTLE_PROMPT]
    wait_until(lambda: [record.step for record in live.read_records(StepRecord)] == ["bag", "boil"])
    assert tab.request.get(f"{live.url}prompt").json()["prompt"]["text"] == KETTLE_PROMPT

    press_at_once("#step-warm", "#cancel")
    expect(tab.locator("#notice")).to_contain_text("Cancelled")
    assert live.read_marks().attempts == {}
    assert tab.request.get(f"{live.url}prompt").json()["prompt"] is None
    find_button(tab, "Undo").click()
    (attempt,) = wait_until(lambda: live.read_marks().attempts).values()
    assert [step for _, step in attempt.steps] == ["bag", "boil", "warm"]


def test_correction_to_a_running_attempt_retains_later_steps(live, tab):
    live.advance_clock(NOON + 0.25)
    live.handle.execute_command(MarkActivity("tea", True))
    live.advance_clock(NOON + 10)
    live.handle.execute_command(MarkStep("tea", "bag"))
    live.advance_clock(NOON + 20)
    live.open_view(tab, "study")
    editor = tab.locator("#editor")
    find_button(tab.locator("#marks"), "Change").click()
    editor.get_by_label("Step time", exact=True).fill("2026-03-04T12:00")  # the Start's second
    tab.locator("#step-boil").click()
    expect(editor.get_by_label("Step", exact=True)).to_have_count(2)
    live.advance_clock(NOON + 30)
    live.handle.execute_command(MarkStep("tea", "warm"))  # from another device, and not yet polled
    find_button(editor, "Save").click()
    expect(editor).to_be_hidden()
    later_steps = ((NOON + 20, "boil"), (NOON + 30, "warm"))
    (attempt,) = live.read_marks().attempts.values()
    assert (attempt.steps, attempt.end) == (((NOON + 0.25, "bag"), *later_steps), None)

    live.advance_clock(NOON + 40)
    live.handle.execute_command(MarkActivity("tea", False))
    find_button(tab, "Undo").click()
    expect(tab.locator("#notice")).to_contain_text("Put back")
    (attempt,) = live.read_marks().attempts.values()
    assert (attempt.steps, attempt.end) == (((NOON + 10, "bag"), *later_steps), NOON + 40)
