"""Error responses: HTML for a browser's navigation, and JSON for other clients."""

from flask import Flask, current_app, g, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, NotFound

from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.journal.database import JournalError
from prompting.web.keys import Role


def register_error_handlers(app: Flask) -> None:
    """Make `app` respond to HTTP and application errors with a user-facing message."""
    app.register_error_handler(HTTPException, _handle_http_error)
    app.register_error_handler(PromptingError, _handle_application_error)


def render_sign_in_page(is_wrong_secret: bool = False) -> ResponseReturnValue:
    """Render the sign-in form with status 401. On success it redirects to the requested path."""
    page = render_template(
        "sign-in.html",
        onward=request.form.get("onward", request.path),
        is_wrong_secret=is_wrong_secret,
        is_invalid_link="key" in request.args and g.get("role") is Role.ANYONE,
    )
    return page, 401


def _handle_http_error(error: HTTPException) -> ResponseReturnValue:
    if error.code == 401 and _is_html_request():
        return render_sign_in_page()
    is_default_not_found = error.description == NotFound.description
    message = (
        _("There is no such page.") if is_default_not_found else error.description or error.name
    )
    return _make_error_response(message, error.code or 500)


def _handle_application_error(error: PromptingError) -> ResponseReturnValue:
    if g.get("role", Role.ANYONE) < Role.CARER:  # the message may contain file paths
        current_app.logger.warning("%s", error)
        message = _("This is not possible just now. The system's log says why.")
        return _make_error_response(message, 503)
    return _make_error_response(str(error), 503 if isinstance(error, JournalError) else 400)


def _make_error_response(message: str, status_code: int) -> ResponseReturnValue:
    if _is_html_request():
        return render_template("error.html", text=message), status_code
    return jsonify(error=message), status_code


def _is_html_request() -> bool:
    """A navigation lists text/html in `Accept`, whereas `fetch` and most scripts send */*."""
    return "text/html" in request.accept_mimetypes.values()
