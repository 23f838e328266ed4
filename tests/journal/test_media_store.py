"""The retention of recordings and pictures."""

import os
import time

from prompting.engine.policy.recordable import list_recordable_utterances
from prompting.journal.media_store import UNUSED_RETENTION, MediaKind, MediaStore
from tests.engine.driver import build_home

HOME_TEXT = """
sensors: {kettle: {kind: power}, hall: {kind: motion, room: hall}}
activities: {tea: {prompt: ENABLED, steps: [{id: boil, evidence: kettle}]}}
routines: {lunch: {window: 12:00-14:00, sensors: [kettle], prompt: ENABLED}}
watch: {no_movement: {ask: ENABLED}}
"""


def test_recordings_are_retained_while_their_prompts_are_disabled(tmp_path):
    enabled, disabled = (build_home(HOME_TEXT.replace("ENABLED", x)) for x in ("true", "false"))
    store, utterances = MediaStore(tmp_path), list_recordable_utterances(enabled)
    assert {utterance.activity for utterance in utterances} >= {"tea", "lunch", "no_movement"}
    paths = {store.get_path(utterance.key, MediaKind.RECORDING) for utterance in utterances}
    for path in paths:
        path.touch()
        os.utime(path, (0, time.time() - UNUSED_RETENTION - 1))
    store.prune_files(disabled, [])
    assert set(tmp_path.iterdir()) == paths
