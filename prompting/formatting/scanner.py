"""Finds the calls that mark text in Python, Jinja and JavaScript files.

Babel's Python and JavaScript extractors lose a call that is an argument of another.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, nodes

PACKAGE_DIRECTORY = Path(__file__).parents[1]
_LITERAL_COUNTS = {"_": 1, "_html": 1, "ngettext": 2, "pgettext": 2}
"""The number of leading arguments that must be string literals, by function name."""
_CALL_PATTERN = re.compile(rf"(?<!\w)({'|'.join(_LITERAL_COUNTS)})\(")
_SCRIPT_LITERAL_PATTERN = re.compile(r"""\s*("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')\s*[,)]""")
_COMMENT_PATTERN = re.compile(r"Translators: (.*?)(?: #\})?$")


class MarkedText(NamedTuple):
    """One call of a marking function."""

    line: int
    function: str
    literals: Sequence[str]
    """The leading string literals. There are too few if an argument is computed."""
    argument_names: frozenset[str] | None
    """The keyword arguments, or None if they are not known."""
    comment: str = ""

    @property
    def is_literal(self) -> bool:
        """Whether the call can be extracted."""
        return len(self.literals) == _LITERAL_COUNTS[self.function]

    @property
    def context(self) -> str | None:
        """The first argument of `pgettext`."""
        return self.literals[0] if self.function == "pgettext" else None

    @property
    def templates(self) -> tuple[str, ...]:
        """The English text, followed by its plural if it has one."""
        return tuple(self.literals[self.function == "pgettext" :])


def list_source_files(directory: Path = PACKAGE_DIRECTORY) -> list[Path]:
    """Return the Python, Jinja and JavaScript files in `directory`."""
    return sorted(path for path in directory.rglob("*") if path.suffix in _SCANNERS)


def find_marked_text(path: Path) -> Iterator[MarkedText]:
    """Yield the calls in `path`, each with any "Translators:" comment on the line above it."""
    source = path.read_text(encoding="utf-8")
    if _CALL_PATTERN.search(source):
        lines = ["", *source.splitlines()]
        for call in sorted(_SCANNERS[path.suffix](source), key=lambda call: call.line):
            comment = _COMMENT_PATTERN.search(lines[call.line - 1])
            yield call._replace(comment=comment[1]) if comment else call


def _create_call(
    line: int, function: str, values: Sequence[object], names: Sequence[str | None] | None
) -> MarkedText:
    literals = [value for value in values[: _LITERAL_COUNTS[function]] if isinstance(value, str)]
    known_names = None if names is None or None in names else frozenset(filter(None, names))
    return MarkedText(line, function, literals, known_names)


def _scan_python(source: str) -> Iterator[MarkedText]:
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name(id=function)) if function in _LITERAL_COUNTS:
                values = [item.value if isinstance(item, ast.Constant) else 0 for item in node.args]
                names = [keyword.arg for keyword in node.keywords]
                yield _create_call(node.lineno, function, values, names)


def _scan_template(source: str) -> Iterator[MarkedText]:
    for node in Environment().parse(source).find_all(nodes.Call):
        if isinstance(node.node, nodes.Name) and node.node.name in _LITERAL_COUNTS:
            values = [item.value if isinstance(item, nodes.Const) else 0 for item in node.args]
            names = None if node.dyn_kwargs else [keyword.key for keyword in node.kwargs]
            yield _create_call(node.lineno, node.node.name, values, names)


def _scan_script(source: str) -> Iterator[MarkedText]:
    for call in _CALL_PATTERN.finditer(source):
        if not source.endswith("function ", 0, call.start()):
            values, offset = [], call.end()
            while literal := _SCRIPT_LITERAL_PATTERN.match(source, offset):
                values.append(ast.literal_eval(literal[1]))
                offset = literal.end()
            yield _create_call(source.count("\n", 0, call.start()) + 1, call[1], values, None)


_SCANNERS = {".py": _scan_python, ".html": _scan_template, ".js": _scan_script}
