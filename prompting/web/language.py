"""The language of a response: the browser's choice, else the home's, else `Accept-Language`."""

from typing import Any, override
from urllib.parse import urlencode

from flask import Flask, g, has_request_context, request
from flask.json.provider import DefaultJSONProvider
from werkzeug.wrappers import Response

from prompting.formatting import DAY, LANGUAGES, resolve_language, translate_data
from prompting.formatting.catalog import SOURCE_LANGUAGE
from prompting.formatting.jinja import install_translation

QUERY_PARAMETER, COOKIE_NAME = "lang", "prompting_language"
COOKIE_MAX_AGE = int(400 * DAY)


class _TranslatingJSONProvider(DefaultJSONProvider):
    @override
    def dumps(self, obj: Any, **kwargs: Any) -> str:
        return super().dumps(translate_data(obj, get_language()), **kwargs)


def register_translation(app: Flask) -> None:
    """Translate the messages in the templates and JSON responses of `app`."""
    app.json = _TranslatingJSONProvider(app)
    install_translation(app.jinja_env, get_language)
    app.jinja_env.policies["json.dumps_function"] = app.json.dumps
    app.jinja_env.globals["list_language_links"] = _list_language_links
    app.after_request(_store_choice)


def get_language() -> str:
    """Return the key of `LANGUAGES` for this request. A view may force one with `g.language`."""
    if not has_request_context():
        return SOURCE_LANGUAGE
    if "language" in g:
        return resolve_language(g.language)
    for choice in (request.args.get(QUERY_PARAMETER), request.cookies.get(COOKIE_NAME)):
        if choice in LANGUAGES:
            return choice
    if handle := g.get("handle"):
        return resolve_language(handle.home.language)
    accepted = (tag.partition("-")[0].lower() for tag in request.accept_languages.values())
    return next((code for code in accepted if code in LANGUAGES), SOURCE_LANGUAGE)


def _list_language_links() -> list[tuple[str, str, str]]:
    """Return the code, name and URL of each language. A URL never repeats a sign-in key."""
    query = {name: value for name, value in request.args.items() if name != "key"}
    return [
        (code, name, f"?{urlencode(query | {QUERY_PARAMETER: code})}")
        for code, name in LANGUAGES.items()
    ]


def _store_choice(response: Response) -> Response:
    if (choice := request.args.get(QUERY_PARAMETER)) in LANGUAGES:
        path = request.script_root or "/"
        response.set_cookie(
            COOKIE_NAME, choice, COOKIE_MAX_AGE, path=path, httponly=True, samesite="Lax"
        )
    return response
