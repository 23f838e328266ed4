"""The route that encodes a link or a topic as a QR code, for `templates/copy-field.html`.

The text is a secret, so it is sent in a POST body, which no log or browser history retains.
"""

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue
lazy import segno

MAX_TEXT_BYTES = 1000

blueprint = Blueprint("qr", __name__)


@blueprint.post("/qr.code", endpoint="for_operator")
@blueprint.post("/<name>/qr", endpoint="for_home")
def encode_qr_code() -> ResponseReturnValue:
    """Return the QR code of the form field `text`, as the data URI of an SVG image."""
    text = request.form.get("text", "")
    if not 0 < len(text.encode()) <= MAX_TEXT_BYTES:
        abort(400, f"text must have 1 to {MAX_TEXT_BYTES} bytes")
    return {"image": segno.make_qr(text).svg_data_uri(scale=5, light="white")}
