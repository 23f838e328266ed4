"""Load a home file into a `Home`, or report every error with its line and a suggested fix."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from prompting.errors import PromptingError
from prompting.formatting import _, format_count
from prompting.home.schema import Home
from prompting.home.secret_access import restrict_secrets
from prompting.home.values import (
    KeyPath,
    Section,
    SectionErrors,
    UnknownSensorError,
    suggest_spelling,
    suggestion_budget,
)
from prompting.home.yaml_document import (
    MAX_BYTES,
    DocumentError,
    Problem,
    decode_text,
    find_nonstandard_spaces,
    read_document,
    redact_secrets,
)

MAX_LISTED_ERRORS = 100
_MAX_MESSAGE_LENGTH, _MAX_NAME_LENGTH = 400, 60
_SUGGESTION_BUDGET = 4_000_000

_EXPECTED = {
    "bool": _("true or false"),
    "dict": _("indented lines of key: value"),
    "finite": _("a number"),
    "float": _("a number, such as 2.5"),
    "int": _("a whole number"),
    "list": _("a list, each item on a line that starts with a dash"),
    "model": _("indented lines of key: value"),
    "path": _("a file's path"),
    "string": _("text (in quotes, if it holds a colon)"),
}

_LIMIT_ERRORS = {
    "greater_than": _("it should be greater than {limit}"),
    "greater_than_equal": _("it should be greater than or equal to {limit}"),
    "less_than": _("it should be less than {limit}"),
    "less_than_equal": _("it should be less than or equal to {limit}"),
    "string_too_long": _("it should have at most {limit} characters"),
}
"""By pydantic's error type. These are the limits that a form on the settings page can exceed."""


class HomeError(PromptingError):
    """All errors in a home file, sorted by line."""

    def __init__(self, source: str, problems: list[Problem]) -> None:
        self.problems = sorted(problems, key=lambda problem: problem.line)
        lines = [f"{source}: {format_count(len(problems), 'problem')}"]
        for line, key_path, message in self.problems[:MAX_LISTED_ERRORS]:
            path = "".join(
                f"[{key}]" if isinstance(key, int) else f".{key[:60]}" for key in key_path
            )
            path = f"{redact_secrets(path[1:])}: " if path else ""
            message = re.sub(r'("[^" ]*://)[^"]*', r"\1...", message[:_MAX_MESSAGE_LENGTH])
            lines.append(f"  line {line}: {path}{message}")
        if len(problems) > MAX_LISTED_ERRORS:
            lines.append(f"  and {len(problems) - MAX_LISTED_ERRORS} more")
        super().__init__("\n".join(lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return PromptingError, self.args  # picklable, to cross a process boundary


def list_home_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, or the home files in the directory `path`."""
    if not path.is_dir():
        return [path]
    files = [file for file in path.glob("[!.]*") if file.suffix.lower() in (".yaml", ".yml")]
    if not files:
        raise PromptingError(f"{path}: this directory holds no .yaml file")
    return sorted(files)


def load_home(path: str | Path) -> Home:
    """Read and validate a home file. Paths in it are relative to the file."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PromptingError(f"{path}: cannot read the home file: {error.strerror}") from error
    home = parse_home(text, str(path))
    if home.model:
        home.model = path.parent / home.model
    restrict_secrets(home, path)
    return home


def parse_home(text: str | bytes, source: str = "home file") -> Home:
    """Validate the text of a home file. `source` is its name in a `HomeError`."""
    decoded_text, budget_token = "", suggestion_budget.set(_SUGGESTION_BUDGET)
    try:
        result = _validate_text(decoded_text := decode_text(text))
    except DocumentError as error:
        result = [error.problem]
    finally:
        suggestion_budget.reset(budget_token)
    if isinstance(result, Home):
        return result
    raise HomeError(source, [*find_nonstandard_spaces(decoded_text), *result])


def _validate_text(text: str) -> Home | list[Problem]:
    document = read_document(text)
    if not isinstance(document.data, dict):
        message = "expected settings such as name: and sensors:; `prompting init` writes a start"
        return [Problem(1, (), message)]
    problems = document.problems
    data = _drop_null_values(document.data, Home)
    sensors = data["sensors"] if isinstance(data.get("sensors"), dict) else {}
    try:
        home = Home.model_validate(data, context={"sensors": sensors})
    except ValidationError as validation_error:
        errors = sorted(
            validation_error.errors(), key=lambda error: document.get_line(error["loc"])
        )
        for count, details in enumerate(errors):
            if count >= MAX_LISTED_ERRORS:  # these are only counted
                problems.append(Problem(document.get_line(details["loc"]), (), details["msg"]))
                continue
            for key_path, message in _format_error(details, list(sensors)):
                problems.append(Problem(document.get_line(key_path), key_path, message))
        for key_path, message in _find_masked_errors(errors[:MAX_LISTED_ERRORS], data):
            problems.append(Problem(document.get_line(key_path), key_path, message))
    return problems or home


def _find_masked_errors(errors: list[ErrorDetails], data: Any) -> Iterator[tuple[KeyPath, str]]:
    """Yield section-level errors that invalid values masked, by validating without those values."""
    affected_paths = []
    for error in errors:
        key_path = error["loc"]
        while key_path and not isinstance(key_path[-1], str):
            key_path = key_path[:-1]
        affected_paths.append(key_path if len(key_path) == 1 else key_path[:-1])
        with suppress(LookupError, TypeError):
            del reduce(getitem, key_path[:-1], data)[key_path[-1]]
    try:
        Home.model_validate(data)
    except ValidationError as validation_error:
        for error in validation_error.errors():
            if isinstance(error.get("ctx", {}).get("error"), SectionErrors):
                for key_path, message in _format_error(error, []):
                    # An error in or above a section that lost a value may result from that loss.
                    if not any(
                        key_path[: len(affected_path)] == affected_path[: len(key_path)]
                        for affected_path in affected_paths
                    ):
                        yield key_path, message


def _drop_null_values(data: Any, annotation: Any) -> Any:
    """Remove null values so that defaults apply. A null sensor or activity becomes an empty one."""
    if isinstance(data, list):
        return [_drop_null_values(item, _get_child_type(annotation, 0)) for item in data]
    if not isinstance(data, dict):
        return data
    is_named = get_origin(annotation) is dict and _is_section(_get_child_type(annotation, ""))
    return {
        key: {} if value is None else _drop_null_values(value, _get_child_type(annotation, key))
        for key, value in data.items()
        if value is not None or is_named
    }


def _is_section(annotation: Any) -> bool:
    return (
        isinstance(annotation, type)
        and get_origin(annotation) is None
        and issubclass(annotation, Section)
    )


def _get_child_type(annotation: Any, key: str | int) -> Any:
    """Return the section, dict or list type that the schema expects at `key`; None for a scalar."""
    if _is_section(annotation):
        return _find_container_type(getattr(annotation.model_fields.get(key), "annotation", None))
    return _find_container_type(get_args(annotation)[-1]) if annotation else None


def _find_container_type(annotation: Any) -> Any:
    if _is_section(annotation) or get_origin(annotation) in (dict, list):
        return annotation
    return next(filter(None, map(_find_container_type, get_args(annotation))), None)


def _format_error(error: ErrorDetails, sensors: list[str]) -> Iterator[tuple[KeyPath, str]]:
    key_path = tuple(key for key in error["loc"] if key != "[key]")
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, SectionErrors):
        yield from (
            ((*key_path, *relative_path), message) for relative_path, message in cause.errors
        )
    elif isinstance(cause, UnknownSensorError):
        hint = suggest_spelling(value, sensors) if sensors else _("list it under sensors")
        yield key_path, _("no sensor {value}; {hint}", value=_format_value(value), hint=hint)
    elif kind == "value_error":
        yield key_path, str(cause)
    elif kind == "extra_forbidden":
        fields = getattr(reduce(_get_child_type, key_path[:-1], Home), "model_fields", {})
        settings = [field.alias or name for name, field in fields.items()]
        yield (
            key_path,
            _("no such setting; {hint}", hint=suggest_spelling(str(key_path[-1]), settings)),
        )
    elif kind == "missing":
        yield key_path, _("this is required; add {key}:", key=str(key_path[-1]))
    elif kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        hint = suggest_spelling(str(value), choices)
        yield key_path, _("cannot be {value}; {hint}", value=_format_value(value), hint=hint)
    elif kind.endswith(("_type", "_parsing", "_number")) and kind.split("_")[0] in _EXPECTED:
        expected = _EXPECTED[kind.split("_")[0]]
        yield (
            key_path,
            _("expected {expected}, got {value}", expected=expected, value=_format_value(value)),
        )
    elif kind in _LIMIT_ERRORS:
        yield key_path, _LIMIT_ERRORS[kind].format(limit=next(iter(context.values())))
    else:
        message = error["msg"].replace(" after validation", "")
        yield key_path, f"it {message.partition(' ')[2]}"


def _format_value(value: object) -> str:
    if isinstance(value, str):
        return f'"{redact_secrets(value)[:_MAX_NAME_LENGTH]}"'
    return (
        _("nothing")
        if value is None
        else _("a list")
        if isinstance(value, list)
        else _("a section")
    )
