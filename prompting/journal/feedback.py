"""Converts a journal's annotations to the feedback that adjusts a running model."""

from prompting.engine.decisions import Prompt, Suppressed
from prompting.engine.learned.feedback import Feedback, FeedbackMark
from prompting.journal.annotations import Annotations
from prompting.journal.database import JournalReader


def read_feedback(journal: JournalReader) -> list[Feedback]:
    """Return the ratings of learned prompts and the help annotations, oldest first."""
    marks = Annotations.read_from(journal)
    timed_feedback = [
        (help.time, Feedback("", False, FeedbackMark.NEEDED))
        for help in marks.help_annotations.values()
    ]
    for prompt in journal.read_records(Prompt, Suppressed):
        if isinstance(prompt, Prompt | Suppressed) and prompt.kind == "learned":
            is_helpful = marks.ratings.get(prompt.id)
            if is_helpful is not None:
                feedback = Feedback(
                    prompt.activity,
                    prompt.is_marked,
                    FeedbackMark.HELPFUL if is_helpful else FeedbackMark.UNWANTED,
                )
                timed_feedback.append((prompt.time, feedback))
    return [feedback for _, feedback in sorted(timed_feedback)]
