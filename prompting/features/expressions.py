"""User-defined features: arithmetic expressions over the step features.

An expression is stored in the model file as text. It is parsed to a syntax tree, and only the
operators and functions listed here are interpreted, so loading a model still runs no code.
"""

import ast
import keyword
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from prompting.errors import PromptingError
from prompting.home.values import suggest_spelling

MAX_EXPRESSION_COUNT, MAX_EXPRESSION_LENGTH, MAX_EXPRESSION_DEPTH = 100, 500, 50
MAX_NAME_LENGTH = 60
LABEL_COLUMNS = ("log", "time", "person", "fold", "prompt")
"""The columns that precede the features in the step table, so no feature may have these names."""

type Evaluator = Callable[[Sequence[float]], float]
"""Computes one feature from the values of the features before it."""

_OPERATORS: frozendict[type[ast.AST], Callable[[float, float], float]] = frozendict(
    {
        ast.Add: operator.add,
        ast.Sub: operator.sub,
        ast.Mult: operator.mul,
        ast.Div: lambda dividend, divisor: dividend / divisor if divisor else 0.0,
        ast.Lt: operator.lt,
        ast.LtE: operator.le,
        ast.Gt: operator.gt,
        ast.GtE: operator.ge,
        ast.Eq: operator.eq,
        ast.NotEq: operator.ne,
    }
)
_UNARY_FUNCTIONS: frozendict[str, Callable[[float], float]] = frozendict(
    abs=abs,
    sqrt=lambda value: math.sqrt(max(value, 0.0)),
    log1p=lambda value: math.log1p(max(value, 0.0)),
)
_REDUCERS = frozendict(min=min, max=max)
_SYNTAX_HINT = (
    "use numbers, feature names (in backticks if they hold other characters), + - * /, "
    "one comparison, and, or, not, abs(), sqrt(), log1p(), min() and max()"
)


def compile_expressions(
    expressions: Mapping[str, str], feature_names: Sequence[str]
) -> tuple[Evaluator, ...]:
    """Return an evaluator for each of `expressions`, or raise `PromptingError`.

    An expression may use `feature_names`, and the names of the expressions before it.
    """
    if not isinstance(expressions, Mapping) or not all(
        isinstance(text, str) for item in expressions.items() for text in item
    ):
        raise PromptingError(
            'extra_features must map names to expressions, such as {"rate": "step_events / '
            'time_in_step"}; a model file cannot hold a function'
        )
    if len(expressions) > MAX_EXPRESSION_COUNT:
        raise PromptingError(f"extra_features may have at most {MAX_EXPRESSION_COUNT} entries")
    return _compile_items(tuple(expressions.items()), tuple(feature_names))


@lru_cache(maxsize=8)
def _compile_items(
    items: tuple[tuple[str, str], ...], feature_names: tuple[str, ...]
) -> tuple[Evaluator, ...]:
    indices = {name: index for index, name in enumerate(feature_names)}
    evaluators = []
    for index, (name, text) in enumerate(items, len(feature_names)):
        try:
            _validate_name(name, indices)
            evaluators.append(_compile_text(text, indices))
        except PromptingError as error:
            raise PromptingError(f"extra_features[{name!r:.60}]: {error}") from None
        indices[name] = index
    return tuple(evaluators)


def _validate_name(name: str, indices: Mapping[str, int]) -> None:
    is_reserved = name in indices or name in LABEL_COLUMNS or keyword.iskeyword(name)
    if is_reserved or not name.isidentifier() or len(name) > MAX_NAME_LENGTH:
        raise PromptingError(
            f"its name must be a new identifier of at most {MAX_NAME_LENGTH} characters, and none "
            f"of {', '.join(LABEL_COLUMNS)}"
        )


def _compile_text(text: str, indices: Mapping[str, int]) -> Evaluator:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise PromptingError(f"it may have at most {MAX_EXPRESSION_LENGTH} characters")
    source = re.sub(r"`([^`]*)`", lambda match: repr(match[1]), text.strip())
    try:
        return _compile_node(ast.parse(source, mode="eval").body, indices)
    except SyntaxError, ValueError, OverflowError, RecursionError:
        raise PromptingError(f"{text!r:.60} is not an expression; {_SYNTAX_HINT}") from None


def _compile_node(node: ast.expr, indices: Mapping[str, int], depth: int = 0) -> Evaluator:
    if depth > MAX_EXPRESSION_DEPTH:
        raise PromptingError(f"it may nest at most {MAX_EXPRESSION_DEPTH} levels of operations")

    def compile_children(*nodes: ast.expr) -> list[Evaluator]:
        return [_compile_node(child, indices, depth + 1) for child in nodes]

    match node:
        case ast.Name(id=name) | ast.Constant(value=str() as name):
            if name not in indices:
                raise PromptingError(f"no feature {name!r:.60}; {suggest_spelling(name, indices)}")
            return operator.itemgetter(indices[name])
        case ast.Constant(value=int() | float() as literal):
            number = float(literal)
            return lambda values: number
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            apply, (first, second) = _OPERATORS[type(op)], compile_children(left, right)
            return lambda values: float(apply(first(values), second(values)))
        case ast.UnaryOp(ast.USub() | ast.Not() as op, operand):
            (first,) = compile_children(operand)
            if isinstance(op, ast.Not):
                return lambda values: float(not first(values))
            return lambda values: -first(values)
        case ast.BoolOp(op, operands):
            combine, children = all if isinstance(op, ast.And) else any, compile_children(*operands)
            return lambda values: float(combine(child(values) for child in children))
        case ast.Call(ast.Name(id=name), [argument], []) if name in _UNARY_FUNCTIONS:
            function, (first,) = _UNARY_FUNCTIONS[name], compile_children(argument)
            return lambda values: function(first(values))
        case ast.Call(ast.Name(id=name), [_, _, *_] as arguments, []) if name in _REDUCERS:
            reduce, children = _REDUCERS[name], compile_children(*arguments)
            return lambda values: reduce(child(values) for child in children)
    raise PromptingError(f"{ast.unparse(node)!r:.60} is not supported; {_SYNTAX_HINT}")
