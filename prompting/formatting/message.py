"""Deferred translation: text is created once, and rendered later in each reader's language.

A `Message` is its English text, and also holds a node from which any language can be rendered.
A node is JSON data, which the journal and the engine's state store, so its layout is fixed:

- a string or a number, which is never translated
- `["text", key, arguments]`, where `arguments` maps placeholder names to nodes
- `["plural", singular, plural, arguments]`, where `arguments["count"]` selects the form
- `["join", separator, nodes]`
- `["capitalize", node]` and `["sentence", node]`
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from math import isfinite
from numbers import Integral, Real
from typing import Annotated, Any, Self, override

lazy from pydantic_core import core_schema

from prompting.formatting.catalog import (
    CONTEXT_SEPARATOR,
    SOURCE_LANGUAGE,
    Catalog,
    build_key,
    load_catalog,
    resolve_language,
)

type Node = str | float | list[Any]


class Message(str):
    """English text that `translate` can render in another language.

    `+`, `str` and `format` keep it translatable. An f-string, `str.join`, a slice or any other
    method of `str` returns plain English.
    """

    __slots__ = ("node",)
    node: Node

    def __new__(cls, english: str, node: Node) -> Self:
        message = str.__new__(cls, english)
        message.node = node
        return message

    @override
    def __str__(self) -> str:
        """Return `self`, so that `str(error)` keeps the message of an exception."""
        return self

    @override
    def __reduce__(self) -> tuple[type[Self], tuple[str, Node]]:
        return type(self), (str.__str__(self), self.node)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @override
    def __add__(self, other: str) -> str:
        return join_text("", (self, other)) if isinstance(other, str) else NotImplemented

    def __radd__(self, other: str) -> str:
        return join_text("", (other, self)) if isinstance(other, str) else NotImplemented

    @override
    def format(self, /, *positional: object, **arguments: object) -> str:
        """Fill the named placeholders of a message that was created without arguments."""
        match self.node, positional:
            case ["text", key, bound], () if not bound:
                return _create_text(key, self, arguments)
        raise TypeError(f"format needs an unformatted message and keyword arguments: {self!r}")


def _(message_id: str, /, **arguments: object) -> str:
    """Mark the literal `message_id` for translation, and fill its `{name}` placeholders."""
    return _create_text(message_id, message_id, arguments)


def pgettext(context: str, message_id: str, /, **arguments: object) -> str:
    """Like `_`, with a `context` that tells translators which meaning is intended."""
    return _create_text(build_key(context, message_id), message_id, arguments)


def ngettext(singular: str, plural: str, count: float, /, **arguments: object) -> str:
    """Like `_`, in the plural form for `count`, which is rounded and fills `{count}`."""
    arguments["count"] = count = round(count)
    english = (singular if count == 1 else plural).format_map(arguments)
    return Message(english, ["plural", singular, plural, _convert_arguments(arguments)])


def join_text(separator: str, texts: Iterable[str]) -> str:
    """Like `separator.join(texts)`, but the messages among `texts` stay translatable."""
    items = list(texts)
    if len(items) == 1:
        return items[0]
    english = separator.join(items)
    if not any(isinstance(text, Message) for text in (separator, *items)):
        return english
    return Message(english, ["join", _convert_value(separator), list(map(_convert_value, items))])


def capitalize_first(text: str) -> str:
    """Convert the first character of `text` to upper case, in every language."""
    english = text[:1].upper() + text[1:]
    return Message(english, ["capitalize", text.node]) if isinstance(text, Message) else english


def end_sentence(text: str) -> str:
    """Append a full stop unless `text` ends a sentence already, in every language."""
    english = text if text.endswith((".", "?", "!")) else f"{text}."
    return Message(english, ["sentence", text.node]) if isinstance(text, Message) else english


def translate(text: str, language: str) -> str:
    """Return `text` as a plain string in `language`. A plain `text` is returned unchanged."""
    if not isinstance(text, Message):
        return text
    if (language := resolve_language(language)) != SOURCE_LANGUAGE:
        try:
            return _render_node(text.node, load_catalog(language))
        except AttributeError, LookupError, TypeError, ValueError:
            pass  # A corrupt stored node or a wrong translation must not lose an alert.
    return str.__str__(text)


def translate_data(data: Any, language: str) -> Any:
    """Translate every message in `data` for a JSON encoder. A dataclass may become a dict."""
    if resolve_language(language) == SOURCE_LANGUAGE:
        return data

    def translate_value(value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, str):
            return translate(value, language)
        if isinstance(value, list | tuple):
            return [translate_value(item) for item in value]
        if isinstance(value, Mapping):
            return {translate_value(key): translate_value(item) for key, item in value.items()}
        if is_dataclass(value):
            return {f.name: translate_value(getattr(value, f.name)) for f in fields(value)}
        return value

    return translate_value(data)


class _StoredTextSchema:
    """Makes pydantic store a message as `{"english": …, "node": …}`, and a plain string as is."""

    def __get_pydantic_core_schema__(self, source: object, handler: object) -> Any:
        serialization = core_schema.plain_serializer_function_ser_schema(self._dump_text)
        return core_schema.no_info_plain_validator_function(
            self._load_text, serialization=serialization
        )

    def __get_pydantic_json_schema__(self, schema: object, handler: object) -> dict[str, Any]:
        return {"type": ["string", "object"]}

    @staticmethod
    def _dump_text(text: str) -> object:
        if isinstance(text, Message):
            return {"english": str.__str__(text), "node": text.node}
        return text

    @staticmethod
    def _load_text(stored: object) -> str:
        match stored:
            case str():
                return stored
            case {"english": str(english), "node": list(node)}:
                return Message(english, node)
        raise ValueError("expected a string or a stored message")


Translatable = Annotated[str, _StoredTextSchema()]
"""The type of a stored field whose message must still be translatable after it is loaded."""


class _LocalizedNumber:
    """A number that `str.format` renders with the separators of `catalog`."""

    def __init__(self, value: float, catalog: Catalog) -> None:
        self._value, self._catalog = value, catalog

    @override
    def __format__(self, specification: str) -> str:
        separators = {
            ord(text): _render_node(_convert_value(text), self._catalog)
            for text in (pgettext("thousands separator", ","), pgettext("decimal separator", "."))
        }
        return format(self._value, specification).translate(separators)


def _create_text(key: str, template: str, arguments: dict[str, object]) -> Message:
    if not arguments:
        return Message(template, ["text", key, arguments])
    return Message(template.format_map(arguments), ["text", key, _convert_arguments(arguments)])


def _convert_arguments(arguments: dict[str, object]) -> dict[str, Node]:
    return {name: _convert_value(value) for name, value in arguments.items()}


def _convert_value(value: Any) -> Node:
    if type(value) is Message:
        return value.node
    if type(value) in (str, int):  # much faster than the abstract classes, which include numpy's
        node: Node = value
        return node
    if isinstance(value, Real):
        if isinstance(value, Integral):
            return int(value)
        if isfinite(value):
            return float(value)
    text = str(value)
    return text.node if isinstance(text, Message) else text


def _render_node(node: Node, catalog: Catalog) -> str:
    match node:
        case str():
            return node
        case ["text", str(key), arguments]:
            forms = catalog.translations.get(key) or (key.rpartition(CONTEXT_SEPARATOR)[2],)
            return _fill_template(forms[0], arguments, catalog) if arguments else forms[0]
        case ["plural", str(singular), str(plural), arguments]:
            if translated_forms := catalog.translations.get(singular):
                template = translated_forms[catalog.get_plural_index(arguments["count"])]
            else:
                template = singular if arguments["count"] == 1 else plural
            return _fill_template(template, arguments, catalog)
        case ["join", separator, items]:
            return _render_node(separator, catalog).join(_render_node(i, catalog) for i in items)
        case ["capitalize", child]:
            return capitalize_first(_render_node(child, catalog))
        case ["sentence", child]:
            return end_sentence(_render_node(child, catalog))
    raise ValueError(f"unknown message node: {node!r}")


def _fill_template(template: str, arguments: dict[str, Node], catalog: Catalog) -> str:
    return template.format_map(
        {
            name: _LocalizedNumber(value, catalog)
            if isinstance(value, int | float)
            else _render_node(value, catalog)
            for name, value in arguments.items()
        }
    )
