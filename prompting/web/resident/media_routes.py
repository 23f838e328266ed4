"""The carer's pages for recordings and pictures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

from flask import abort, current_app, g, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from prompting.daemon.commands import MAX_TEXT_LENGTH
from prompting.engine.policy.recordable import Utterance, is_neutral_check
from prompting.engine.policy.wording import check_free_text
from prompting.errors import PromptingError
from prompting.formatting import _, capitalize_first
from prompting.journal.media_store import MediaKind, MediaStore
from prompting.summaries.forecast import get_rule_names
from prompting.web.resident.conversion import MAX_RECORDING_SECONDS
from prompting.web.resident.uploads import CHUNK_BYTES, MAX_UPLOAD_MEGABYTES, Chunk, Uploads
from prompting.web.routes import blueprint

MAX_SAVED_MESSAGES = 100


@dataclass(frozen=True, slots=True)
class MediaItem:
    """An utterance, and the files that it has."""

    utterance: Utterance
    group: str
    label: str
    """The name of its step or rule, which distinguishes utterances with the same text."""
    has_recording: bool
    has_picture: bool


def convert_os_errors[**P](
    view: Callable[P, ResponseReturnValue],
) -> Callable[P, ResponseReturnValue]:
    """Decorate a view that writes files, so that a full disk is reported to the carer."""

    @wraps(view)
    def run_view(*args: P.args, **kwargs: P.kwargs) -> ResponseReturnValue:
        try:
            return view(*args, **kwargs)
        except OSError as error:
            message = _("The file could not be saved: {reason}.", reason=error.strerror)
            raise PromptingError(message) from error

    return run_view


@blueprint.get("/voice", endpoint="media_list")
def show_media_list(error: str = "") -> ResponseReturnValue:
    """Render everything that can have a recording or a picture, in groups."""
    groups: dict[str, list[MediaItem]] = {}
    for item in map(_build_item, _list_utterances()):
        groups.setdefault(item.group, []).append(item)
    return render_template("media-list.html", groups=groups, error=error), 400 if error else 200


@blueprint.post("/voice")
@convert_os_errors
def save_message() -> ResponseReturnValue:
    """Save the form's `text` as a message, and redirect to its page."""
    utterance = Utterance(request.form.get("text", "").strip())
    try:
        _validate_message(utterance)
    except PromptingError as error:
        return show_media_list(capitalize_first(str(error)))
    _get_store().save_message(utterance.text)
    return redirect(url_for("home.media_item", id=utterance.key), 303)


@blueprint.get("/voice/<id>", endpoint="media_item")
def show_media_item(id: str) -> ResponseReturnValue:
    """Render the controls for the utterance whose key is `id`."""
    utterance = _find_utterance(id)
    return render_template(
        "media-item.html",
        item=_build_item(utterance),
        is_saved_message=utterance in _get_store().list_messages(),
        kinds=MediaKind,
        chunk_bytes=CHUNK_BYTES,
        max_megabytes=MAX_UPLOAD_MEGABYTES,
        max_seconds=MAX_RECORDING_SECONDS,
    )


@blueprint.get("/voice/<id>/file", endpoint="media_file")
def send_media_file(id: str) -> ResponseReturnValue:
    """Send the file of `?kind=`."""
    path = _get_store().find_file(g.handle.home, _find_utterance(id), _get_kind()) or abort(404)
    return send_file(path.absolute()), {"Cache-Control": "no-store"}


@blueprint.post("/voice/<id>/upload", endpoint="media_upload")
@convert_os_errors
def receive_chunk(id: str) -> ResponseReturnValue:
    """Append the body at `?offset=` of the upload `?upload=`, a file of `?kind=` and `?size=`."""
    if request.mimetype != "application/octet-stream":  # a cross-site form cannot send this
        abort(415, "Send a chunk as application/octet-stream.")
    offset, size = (request.args.get(name, -1, type=int) for name in ("offset", "size"))
    chunk = Chunk(request.args.get("upload", ""), offset, size, request.get_data())
    _get_uploads().append_chunk(_get_store(), _find_utterance(id).key, _get_kind(), chunk)
    return {}


@blueprint.get("/voice/<id>/upload")
def get_upload_status(id: str) -> ResponseReturnValue:
    """Return whether the upload `?upload=` has been converted, or its error."""
    return {"is_finished": _get_uploads().is_finished(_get_store(), request.args.get("upload", ""))}


@blueprint.post("/voice/<id>/remove", endpoint="media_remove")
@convert_os_errors
def remove_media(id: str) -> ResponseReturnValue:
    """Delete the file of `?kind=`. Without `kind`, delete both files and the saved message."""
    key = _find_utterance(id).key
    if "kind" in request.args:
        _get_store().get_path(key, _get_kind()).unlink(missing_ok=True)
        return redirect(url_for("home.media_item", id=key), 303)
    _get_store().delete_utterance(key)
    return redirect(url_for("home.media_list"), 303)


def _validate_message(utterance: Utterance) -> None:
    if not 0 < len(utterance.text) <= MAX_TEXT_LENGTH:
        raise PromptingError(
            _("Write a message of up to {count} characters.", count=MAX_TEXT_LENGTH)
        )
    check_free_text(utterance.text)
    if is_neutral_check(g.handle.home, utterance):
        raise PromptingError(_("These are the words of a safety check. Choose other words."))
    if len(_get_store().list_messages()) >= MAX_SAVED_MESSAGES:
        raise PromptingError(_("This home has too many saved messages. Remove one."))


def _get_store() -> MediaStore:
    store: MediaStore = g.handle.media
    return store


def _get_uploads() -> Uploads:
    uploads: Uploads = current_app.extensions.setdefault("uploads", Uploads())
    return uploads


def _get_kind() -> MediaKind:
    return request.args.get("kind", type=MediaKind) or abort(400, "kind must be mp3 or jpg")


def _list_utterances() -> list[Utterance]:
    status = g.handle.get_status()
    reminder_texts = [reminder.text for reminder in status.engine.reminders]
    return _get_store().list_utterances(status.home, reminder_texts)


def _find_utterance(key: str) -> Utterance:
    matches = (utterance for utterance in _list_utterances() if utterance.key == key)
    return next(matches, None) or abort(404, _("These words are no longer used in this home."))


def _build_item(utterance: Utterance) -> MediaItem:
    home, store = g.handle.home, _get_store()
    label = get_rule_names(home).get(utterance.activity, "")
    if activity := home.activities.get(utterance.activity):
        step = activity.get_step(utterance.step)
        group, label = capitalize_first(activity.name), step.name if step else ""
    elif utterance.activity in home.routines:
        group = _("Routines")
    else:
        group = _("Questions and the night") if utterance.activity else _("Messages and reminders")
    has_recording, has_picture = (
        store.get_path(utterance.key, kind).exists() for kind in MediaKind
    )
    return MediaItem(utterance, group, label, has_recording, has_picture)
