import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from prompting.engine.decisions import (
    Alert,
    Assignment,
    DailyMeasures,
    Outcome,
    Presence,
    Progress,
    Prompt,
    Reason,
    Silence,
    Suppressed,
    VisitOutcome,
)
from prompting.journal import records
from prompting.journal.database import Journal, JournalReader
from prompting.journal.records import decode_record, encode_record, is_manual_prompt

# Keyword arguments, so that a reordered field no longer matches its stored key.
RECORDS_AND_STORED_ROWS = [
    (
        Prompt(
            id="p", time=1.0, expires=2.0, activity="a", step="s", level=3, text="t", reason="r",
            media="m", shadow=True, room="hall", kind="by hand", is_marked=False,
        ),
        'prompt {"id": "p", "expires": 2.0, "activity": "a", "step": "s", "level": 3, "text": "t",'
        '"reason": "r", "media": "m", "shadow": true, "room": "hall", "kind": "by hand",'
        '"told": false, "by_hand": true}',
    ),
    (
        Alert(id="a.2", time=1.0, kind="hazard", text="t", urgent=True, repeat=2, rule="hob"),
        'alert {"id": "a.2", "kind": "hazard", "text": "t", "urgent": true, "repeat": 2,'
        '"over": false, "rule": "hob"}',
    ),
    (
        Suppressed(time=1.0, activity="a", step="s", reason="r", cause="pause", text="t", id="h"),
        'suppressed {"activity": "a", "step": "s", "reason": "r", "held_by": "pause",'
        '"kind": "stall", "level": 1, "text": "t", "id": "h", "told": false}',
    ),
    (
        Assignment(
            time=1.0, activity="a", step="s", kind="stall", since=0.5, seed=7,
            withhold_probability=0.25, is_withheld=True,
        ),
        'assignment {"activity": "a", "step": "s", "kind": "stall", "since": 0.5, "seed": 7,'
        '"probability": 0.25, "withheld": true}',
    ),
    (Progress(time=1.0, activity="a", step=None), 'progress {"activity": "a", "step": null}'),
    (
        Presence(time=1.0, state="up", since=0.5, room="hall", got_up=0.25),
        'presence {"state": "up", "since": 0.5, "room": "hall", "got_up": 0.25}',
    ),
    (
        Outcome(
            time=1.0, activity="a", started=0.5, result="done", helped=True, openings=((0.5, 0.75),)
        ),
        'outcome {"activity": "a", "started": 0.5, "result": "done", "helped": true,'
        '"alerted": false, "openings": [[0.5, 0.75]]}',
    ),
    (
        DailyMeasures(time=1.0, date="2026-03-04", values={"outings": 2}),
        'daily_measures {"date": "2026-03-04", "values": {"outings": 2}}',
    ),
    (
        VisitOutcome(time=1.0, visit="v", opens=0.5, result="came", arrived_at=0.5, left_at=0.75),
        'visit {"visit": "v", "opens": 0.5, "result": "came", "arrived_at": 0.5, "left_at": 0.75}',
    ),
    (
        Silence(time=1.0, reasons=(Reason(activity="a", step="s", cause="c", text="t"),)),
        'silence {"reasons": [{"activity": "a", "step": "s", "cause": "c", "text": "t"}]}',
    ),
    (records.UnsentRecord(1.0, prompt_id="p", reason="r"), 'unsent {"id": "p", "why": "r"}'),
    (records.MessageRecord(1.0, prompt_id="p"), 'message {"id": "p"}'),
    (records.OutageStartRecord(1.0), "gap {}"),
    (records.OutageEndRecord(1.0), "resume {}"),
    (records.BacklogRecord(1.0, ("box",)), 'backlog {"sensors": ["box"]}'),
    (
        records.LateEventRecord(1.0, sensor="box", value="OPEN", earliest=0.25, latest=0.5),
        'late_event {"sensor": "box", "value": "OPEN", "earliest": 0.25, "latest": 0.5}',
    ),
    (records.AckRecord(1.0, id="a", checked=True), 'ack {"id": "a", "checked": true}'),
    (records.ReopenRecord(1.0, alert_id="a"), 'reopen {"id": "a"}'),
    (
        records.DeliveryRecord(1.0, alert_id="a", contact="c", succeeded=False, error_message="e"),
        'delivery {"alert": "a", "contact": "c", "ok": false, "why": "e"}',
    ),
    (records.AnswerRecord(1.0, alert_id="a", contact="c"), 'answer {"alert": "a", "contact": "c"}'),
    (records.SnoozeRecord(1.0, minutes=5), 'snooze {"minutes": 5}'),
    (records.ModeRecord(1.0, mode="away"), 'mode {"mode": "away"}'),
    (records.PauseRecord(1.0, is_paused=True), 'pause {"paused": true}'),
    (
        records.ActivityRecord(1.0, activity="a", starts=True, live=False),
        'activity {"activity": "a", "starts": true, "live": false}',
    ),
    (records.StepRecord(1.0, activity="a", step="s"), 'step {"activity": "a", "step": "s"}'),
    (records.HelpNeededRecord(1.0), "help_needed {}"),
    (records.FeedbackRecord(1.0, "p", helpful=None), 'feedback {"id": "p", "helpful": null}'),
    (records.AlertRatingRecord(1.0, "a", True), 'alert_rating {"id": "a", "normal": true}'),
    (
        records.CorrectionRecord(1.0, id="h", before=None, after=records.HelpAnnotation(time=0.5)),
        'correction {"id": "h", "before": null, "after": {"kind": "help", "time": 0.5}}',
    ),
]  # fmt: skip


@pytest.mark.parametrize(("record", "stored_row"), RECORDS_AND_STORED_ROWS)
def test_record_has_fixed_stored_form(record, stored_row):
    kind, _, stored_json = stored_row.partition(" ")
    assert json.loads(json.dumps(encode_record(record))) == [kind, json.loads(stored_json)]
    assert decode_record(1.0, kind, json.loads(stored_json)) == record


def test_every_record_type_has_stored_form_case():
    tested_types = {type(record) for record, _ in RECORDS_AND_STORED_ROWS}
    assert tested_types == set(get_args(records.JournalRecord.__value__))


def test_every_row_of_release_0_1_0_decodes(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "format-1" / "sample.sqlite", tmp_path))
    reader = JournalReader(path)
    assert len(reader.read_records()) == 19
    assert {alert.urgent for alert in reader.read_records(Alert) if alert.kind == "medicine"} == {
        True
    }
    for record in reader.read_records(Suppressed):
        assert record.id == f"held@{record.time}@{record.activity}"


def test_manual_prompt_of_release_0_1_0_is_recognized():
    data = {
        "id": "p",
        "expires": 2,
        "activity": "",
        "step": "",
        "level": 1,
        "text": "t",
        "reason": "",
    }
    assert is_manual_prompt(decode_record(1.0, "prompt", data | {"by_hand": True}))
    assert not is_manual_prompt(decode_record(1.0, "prompt", data | {"by_hand": False}))


def test_corrupt_and_unknown_rows_are_skipped(tmp_path):
    with closing(Journal(tmp_path / "flat.sqlite")) as journal:
        journal.append_record(records.ModeRecord(1.0, "away"))
        journal.commit({})
    rows = [("mode", "{"), ("mode", "{}"), ("mode", "[]"), ("alert", '{"id": 1}'), ("new", "{}")]
    with closing(sqlite3.connect(journal.path)) as database, database:
        database.executemany("INSERT INTO records VALUES (2, ?, ?)", rows)
    assert JournalReader(journal.path).read_records() == [records.ModeRecord(1.0, "away")]


def test_late_events_are_selected_by_occurrence_time(tmp_path):
    late_event = records.LateEventRecord(900.0, "box", "OPEN", 100.0, 200.0)
    with closing(Journal(tmp_path / "flat.sqlite")) as journal:
        journal.append_record(late_event)
        journal.commit({})
    reader = JournalReader(journal.path)
    assert reader.read_late_events(150, 160) == [late_event]
    assert reader.read_late_events(0, 100) == reader.read_late_events(201, 1000) == []
