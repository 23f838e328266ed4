"""Static checks of the text in a source file. Each yields a line number and a description."""

import ast
import re
from html.parser import HTMLParser
from string import Formatter

from jinja2 import Environment

from prompting.formatting.scanner import find_marked_text

TEXT_ATTRIBUTES = {"alt", "aria-label", "label", "placeholder", "title"}
VERBATIM_TAGS = {"code", "pre", "script", "style"}
PROPER_NAMES = re.compile(r"Prompting|Home Assistant|MQTT|ntfy|Zigbee2MQTT|\S+://\S*")
TAG_PATTERN = re.compile(r"</?[a-z][^>]*>")
FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSION_NODES = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def get_placeholders(template):
    """Return the name and format specification of each placeholder in `template`."""
    fields = Formatter().parse(template)
    return {(name, spec, conversion) for _, name, spec, conversion in fields if name is not None}


def find_invalid_calls(path):
    source_lines = path.read_text(encoding="utf-8").splitlines()
    for call in find_marked_text(path):
        if not call.is_literal:
            yield call.line, f"the text of {call.function}() is not a string literal"
            continue
        if (
            call.function != "ngettext"
            and call.argument_names == frozenset()
            and path.suffix == ".py"
        ):
            continue  # a constant, or a template for a later `format`
        try:
            placeholders = set().union(*map(get_placeholders, call.templates))
        except ValueError as error:
            yield call.line, f"invalid template: {error}"
            continue
        names = {name for name, _, _ in placeholders}
        if any(not name.isidentifier() or conversion for name, _, conversion in placeholders):
            yield call.line, "a placeholder must be a plain name, without . [ or !"
        if call.function == "ngettext":
            names.discard("count")
        if path.suffix == ".js":
            text = "\n".join(source_lines[max(call.line - 5, 0) : call.line + 10])
            for name in names:
                if not re.search(rf"[{{,]\s+{name}\s*[:,}}]", text):
                    yield call.line, f"no argument for {{{name}}}"
            if any(spec not in ("", ",") for _, spec, _ in placeholders):
                yield call.line, "JavaScript supports only {name} and {name:,}"
        elif call.argument_names is not None and names != call.argument_names:
            yield (
                call.line,
                f"placeholders {sorted(names)}, arguments {sorted(call.argument_names)}",
            )


def find_shadowed_calls(path):
    """Find each call of `_` in a scope that also binds `_` as a variable."""
    source = path.read_text(encoding="utf-8")
    if path.suffix == ".py" and re.search(r"(?<!\w)_\(", source):
        yield from _find_shadowed_calls(ast.parse(source), False)


def _find_shadowed_calls(scope, is_shadowed):
    nodes = list(_walk_scope(scope))
    is_shadowed |= any(
        (isinstance(node, ast.Name) and node.id == "_" and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.arg) and node.arg == "_")
        for node in nodes
    )
    for node in nodes:
        if isinstance(node, FUNCTION_NODES + COMPREHENSION_NODES):
            yield from _find_shadowed_calls(node, is_shadowed)
        elif is_shadowed and isinstance(node, ast.Call) and getattr(node.func, "id", "") == "_":
            yield node.lineno, "_ is also a variable in this scope, so this call fails"


def _walk_scope(scope):
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, FUNCTION_NODES + COMPREHENSION_NODES):
            yield from _walk_scope(node)


class TextCollector(HTMLParser):
    """Collects the line number and words of each text node and text attribute."""

    def __init__(self, html):
        super().__init__()
        self.texts, self._verbatim_tag = [], None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if tag in VERBATIM_TAGS or ("translate", "no") in attrs:
            self._verbatim_tag = self._verbatim_tag or (None if tag == "input" else tag)
            return
        for name, value in attrs:
            if name in TEXT_ATTRIBUTES:
                self.handle_data(value or "")

    def handle_endtag(self, tag):
        if tag == self._verbatim_tag:
            self._verbatim_tag = None

    def handle_data(self, data):
        if not self._verbatim_tag and re.search(r"[A-Za-z]{2}", PROPER_NAMES.sub("", data)):
            self.texts.append((self.getpos()[0], " ".join(data.split())))


def find_unmarked_html(path):
    """Find the literal text of a template. An element with `translate="no"` is exempt."""
    tokens = Environment().lex(path.read_text(encoding="utf-8"))
    html = "".join(
        value if kind == "data" else "\n" * value.count("\n") or " " for _, kind, value in tokens
    )
    for line, text in TextCollector(html).texts:
        yield line, f"unmarked: {text[:70]}"


def find_translation_error(message_id, translation):
    """Return why `translation` is invalid, or "". A plural has a tuple for both arguments."""
    is_plural = not isinstance(message_id, str)
    templates, forms = (message_id, translation) if is_plural else ([message_id], [translation])
    if not forms or len(forms) != len(templates) or not all(forms):
        return f"expected {len(templates)} non-empty forms"
    for template, form in zip(templates, forms, strict=True):
        try:
            # A singular may add the count, since French also uses that form for zero.
            required = get_placeholders(template)
            allowed = required | get_placeholders(templates[-1])
            if not required <= get_placeholders(form) <= allowed:
                return "the placeholders differ"
        except ValueError as error:
            return str(error)
        if sorted(TAG_PATTERN.findall(template)) != sorted(TAG_PATTERN.findall(form)):
            return "the HTML tags differ"
    return ""
