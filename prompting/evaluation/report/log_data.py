"""Serialize one log's timeline for the report. The browser decodes it only when it is selected."""

import base64
import gzip
import json
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from prompting.classifier.model import UNREACHABLE_THRESHOLD
from prompting.engine.decisions import Progress, Silence, Suppressed
from prompting.engine.learned.trigger import NoNeedCause
from prompting.evaluation.metrics import Study
from prompting.evaluation.replay import LogRun, Replay
from prompting.evaluation.report.budgets import BudgetView
from prompting.evaluation.report.verdicts import explain_cues, explain_prompt
from prompting.events import Log
from prompting.home import Home
from prompting.scoring import Verdict
from prompting.summaries import lanes
from prompting.summaries.day_chart import build_day_chart, is_multi_day_log

_UNSCORED_CAUSES = (NoNeedCause.LOW_CONFIDENCE, NoNeedCause.NEVER_PROMPTED)


def build_log_data(log_index: int, views: Sequence[BudgetView]) -> dict[str, Any]:
    """Return the log at `log_index`, with each system's decisions on it in each of `views`."""
    replays, study = views[0].replays, views[0].study
    first_replay = next(iter(replays.values()))
    home, log = first_replay.home, first_replay.logs[log_index]
    start, end = min(log.times), max(log.times)
    return {
        "start": start,
        "end": max(end, start + 1),
        "dated": log.has_dates,
        "sensor_activations": lanes.encode_sensor_activations(
            home, zip(log.times, log.sensors, log.values, repeat(True))
        ),
        "annotated": _serialize_annotations(home, log),
        "systems": [
            {
                "name": name,
                "title": replay.source,
                **_serialize_tracking(replay.home, replay.runs[log_index], end),
                "views": [
                    _serialize_decisions(view.replays[name], log_index, study) for view in views
                ],
            }
            for name, replay in replays.items()
        ],
    }


def encode_data(data: object) -> str:
    """Encode `data` as base64 of gzipped JSON, which cannot close the enclosing script element."""
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _serialize_annotations(home: Home, log: Log) -> dict[str, list[lanes.Span]]:
    activities, steps = [], []
    for attempt in log.attempts():
        activities.append(
            (attempt.start, attempt.end, lanes.get_activity_name(home, attempt.activity))
        )
        step_starts = (
            (time, lanes.get_step_name(home, attempt.activity, step))
            for time, step in log.get_step_times(attempt)
        )
        steps += lanes.build_spans(step_starts, attempt.end)
    return {"activities": activities, "steps": steps}


def _serialize_tracking(home: Home, run: LogRun, end: float) -> dict[str, Any]:
    """Return the tracked spans and the scores, which do not depend on the budget."""
    samples = sorted(run.score_samples, key=lambda sample: sample.time)
    reasons = [
        (sample.time, "" if sample.no_need_cause in _UNSCORED_CAUSES else sample.reason)
        for sample in samples
    ]
    scores = [float(f"{sample.score:.3g}") for sample in samples]
    progress = (decision for decision in run.decisions if isinstance(decision, Progress))
    return {
        "tracked": lanes.build_progress_spans(home, progress, end),
        "score_samples": _encode_timed_texts(reasons) | {"scores": scores},
    }


def _serialize_decisions(replay: Replay, log_index: int, study: Study) -> dict[str, Any]:
    """Return the decisions of `replay` on one log, with their verdicts according to `study`."""
    run, log = replay.runs[log_index], replay.logs[log_index]
    threshold = UNREACHABLE_THRESHOLD if replay.budget is None else run.thresholds[replay.budget]
    scored_log, verdicts = None, {}
    if ground_truth := study.ground_truths.get(log_index):
        scored_log = ground_truth.score_prompts(run.prompts)
        for scored in scored_log.prompts:
            explanation = explain_prompt(study.home, log, scored_log, scored)
            verdicts[scored.prompt] = {"key": scored.verdict, "verdict": explanation}
    return {
        "threshold": threshold if threshold < UNREACHABLE_THRESHOLD else None,
        "days": (
            build_day_chart(replay.home, run.decisions, min(log.times), max(log.times))
            if is_multi_day_log(log)
            else None
        ),
        "silences": _serialize_silences(run),
        "cues": [
            {"time": cue.time, "key": cue.marker, "text": cue.text}
            for cue in explain_cues(study.home, log, scored_log)
        ],
        "prompts": [
            {
                "time": prompt.time,
                "text": prompt.text,
                "level": prompt.level,
                "reason": prompt.reason,
                "top_features": replay.get_top_features(log_index, prompt),
                "shadow": prompt.shadow,
                **verdicts.get(prompt, {"key": Verdict.UNSCORED, "verdict": ""}),
            }
            for prompt in run.prompts
        ],
        "suppressed": [
            {
                "time": decision.time,
                "text": decision.text,
                "level": decision.level,
                "reason": decision.reason,
                "cause": decision.cause,
            }
            for decision in run.decisions
            if isinstance(decision, Suppressed)
        ],
        "alerts": [{"time": alert.time, "text": alert.text} for alert in run.alerts],
    }


def _serialize_silences(run: LogRun) -> dict[str, Any]:
    """Return each change of the engine's reasons for not prompting, starting from no reason."""
    changes = [(0.0, lanes.format_silence(()))]
    silences = (decision for decision in run.decisions if isinstance(decision, Silence))
    for silence in sorted(silences, key=lambda silence: silence.time):
        text = lanes.format_silence(silence.reasons)
        if text != changes[-1][1]:
            changes.append((silence.time, text))
    return _encode_timed_texts(changes)


def _encode_timed_texts(entries: Sequence[tuple[float, str]]) -> dict[str, Any]:
    """Delta-encode the times of `entries`, and dictionary-encode their texts."""
    index_by_text: dict[str, int] = {}
    text_indices = [index_by_text.setdefault(text, len(index_by_text)) for _, text in entries]
    return {
        "time_deltas": lanes.encode_time_deltas(time for time, _ in entries),
        "text_indices": text_indices,
        "texts": list(index_by_text),
    }
