"""The carer's ratings enable and disable a learned activity's prompts."""

from playwright.sync_api import expect

from prompting.classifier.model import Model
from prompting.classifier.precision import PrecisionCounts, is_proven
from prompting.engine.decisions import Suppressed
from tests.browser import is_within_phone_width
from tests.web.daemon_support import find_button, run_daemon


def test_rating_an_unproven_prompt_enables_its_activity(
    broker, tab, tmp_path, monkeypatch, home, logs, training_result
):
    almost_proven = next(
        PrecisionCounts(n, 1) for n in range(20) if is_proven(PrecisionCounts(n + 1, 1))
    )
    monkeypatch.setattr(Model, "get_precision_counts", lambda *_: almost_proven)
    everyday_home = home.model_copy(update={"study": False})
    with run_daemon(broker, tmp_path, everyday_home, model=training_result.model) as live:
        for log in logs[:4]:
            for event in zip(log.times, log.sensors, log.values, strict=True):
                live.publish_event(*event)
            live.advance_clock(log.times[-1])
        suppressed = live.read_records(Suppressed)[-1]
        live.open_view(tab)
        activity_item = tab.locator("#learned-activities li").filter(
            has_text=everyday_home.activities[suppressed.activity].name
        )
        first_entry = tab.locator("#unproven li").first
        expect(first_entry).to_contain_text(f"Held back as unproven: “{suppressed.text}”")
        expect(activity_item).to_contain_text("stays silent")
        assert is_within_phone_width(tab)

        find_button(first_entry, "Helpful").click()
        expect(activity_item).to_contain_text("may speak")
        assert live.get_engine_status().level > 0
        find_button(first_entry, "Clear").click()
        expect(activity_item).to_contain_text("stays silent")
        assert (live.get_engine_status().level, live.get_published_texts()) == (0, [])
