"""Translation in Jinja templates, with the same functions and placeholders as in Python."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment
from markupsafe import Markup, escape

from prompting.formatting import message, values
from prompting.formatting.catalog import load_catalog, resolve_language

_TEXT_FUNCTIONS: tuple[Callable[..., str], ...] = (
    message._,
    message.ngettext,
    message.pgettext,
    message.capitalize_first,
    values.format_date,
    values.format_duration,
    values.format_weekday,
    values.join_with_and,
    values.join_with_or,
)


def install_translation(environment: Environment, get_language: Callable[[], str]) -> None:
    """Make `environment` render every message in the language that `get_language` returns."""

    def translate_value(value: Any) -> Any:
        is_message = isinstance(value, message.Message)
        return message.translate(value, get_language()) if is_message else value

    def bind_language(function: Callable[..., str]) -> Callable[..., str]:
        return lambda *args, **kwargs: translate_value(function(*args, **kwargs))

    def render_html(message_id: str, /, **arguments: object) -> Markup:
        """Like `_`, for a message that contains HTML tags. Only `arguments` are escaped."""
        escaped = {name: escape(translate_value(value)) for name, value in arguments.items()}
        return Markup(translate_value(message._(message_id, **escaped)))

    def get_script_catalog() -> dict[str, object]:
        language = resolve_language(get_language())
        catalog = load_catalog(language)
        translations = {key: catalog.translations[key] for key in catalog.script_keys}
        return {"language": language, "translations": translations}

    functions = {function.__name__: bind_language(function) for function in _TEXT_FUNCTIONS}
    environment.finalize = translate_value
    environment.filters.update(
        translate=translate_value, capitalize_first=functions.pop("capitalize_first")
    )
    environment.globals.update(
        functions,
        _html=render_html,
        get_language=get_language,
        get_script_catalog=get_script_catalog,
    )
