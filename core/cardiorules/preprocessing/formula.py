"""Arithmetic formulas over columns. They are parsed by `ast` and interpreted, never executed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_quoted_list
from cardiorules.data.schema import SECONDS_PER_DAY, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.numbers import parse_number
from cardiorules.preprocessing.labels import match_levels, parse_yes_no

MAX_FORMULA_LENGTH = 2000
_MAX_DEPTH = 100
_KEYWORDS = ("and", "or", "not", "if", "else")
# Column names become placeholders before parsing, so that they need not be Python identifiers.
_TOKEN = re.compile(
    r"""(?P<string>"[^"]*"|'[^']*')|`(?P<quoted>[^`]+)`"""
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[^\W\d]\w*)(?P<call>\s*\()?"
    r"|(?P<symbol>[<>=!]=|<>|[=^≤≥≠×−])"
)
_SYMBOLS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "^": "**", "×": "*", "−": "-"}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_ALLOWED_NODES = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Call, ast.IfExp, ast.Compare),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, *_OPERATORS),
)


def _count_years(start_days: FloatArray, end_days: FloatArray) -> FloatArray:
    """Return the completed calendar years between two dates, as for an age."""

    def encode_date(days: FloatArray) -> FloatArray:
        dates = np.floor(np.nan_to_num(days)).clip(-1e7, 1e7).astype("datetime64[D]")
        months = dates.astype("datetime64[M]")
        return np.asarray(31.0 * months.astype(np.int64) + (dates - months).astype(np.int64))

    return np.asarray((encode_date(end_days) - encode_date(start_days)) // (12 * 31))


def _compute_egfr(creatinine: FloatArray, age: FloatArray, is_female: FloatArray) -> FloatArray:
    """Return the CKD-EPI 2021 eGFR (Inker and others, NEJM 2021). `creatinine` is in mg/dL."""
    ratio = creatinine / np.where(is_female, 0.7, 0.9)
    exponent = np.where(ratio < 1, np.where(is_female, -0.241, -0.302), -1.2)
    egfr = 142 * ratio**exponent * 0.9938**age * np.where(is_female, 1.012, 1)
    return np.where((age >= 18) & np.isin(is_female, (0, 1)), egfr, np.nan)


_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "ln": (1, np.log),
    "log10": (1, np.log10),
    "exp": (1, np.exp),
    "sqrt": (1, np.sqrt),
    "abs": (1, np.abs),
    "floor": (1, np.floor),
    "round": (1, lambda values: np.copysign(np.floor(np.abs(values) + 0.5), values)),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "days": (2, lambda start, end: end - start),
    "years": (2, _count_years),
    "egfr": (3, _compute_egfr),
}
"""The number of arguments and the implementation of each function."""


@dataclass(frozen=True, eq=False)
class Formula:
    """A validated formula. Create one with `parse_formula`."""

    expression: ast.expr
    column_by_placeholder: Mapping[str, str]

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(self.column_by_placeholder.values())

    def evaluate(self, table: Dataset, *, strict: bool = True) -> FloatArray:
        """Return the value for each row of `table`; NaN if an input is missing or it is undefined.

        With `strict`, a label that the formula names but the column lacks raises `UserError`.
        """
        columns = {key: table[name] for key, name in self.column_by_placeholder.items()}
        with np.errstate(all="ignore"):
            values = _Interpreter(columns, strict).evaluate(self.expression)
        return np.broadcast_to(values, len(table)).astype(np.float64)


@lru_cache(256)
def parse_formula(text: str) -> Formula:
    """Parse `text`, raising `UserError` if it holds anything but arithmetic on columns."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise UserError(f"A formula may have at most {MAX_FORMULA_LENGTH:,} characters.")
    placeholders: dict[str, str] = {}

    def replace_token(match: re.Match[str]) -> str:
        name = match["quoted"] or match["name"]
        if match["number"]:
            return repr(min(float(match["number"]), np.finfo(float).max.item()))
        if match["string"]:
            return repr(match["string"][1:-1])
        if match["symbol"]:
            return _SYMBOLS.get(match["symbol"], match["symbol"])
        if match["call"] or (match["name"] or "").lower() in _KEYWORDS:
            return match[0].lower()
        return placeholders.setdefault(name, f"_{len(placeholders)}")

    source = _TOKEN.sub(replace_token, " ".join(text.split()))
    try:
        # A comment would drop the rest of the formula silently.
        tree = ast.parse(
            re.sub(r"""("[^"]*"|'[^']*')|#""", lambda m: m[1] or "?", source), mode="eval"
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UserError(
            f"The formula “{text}” is incomplete or has a stray sign. Put a column name that has "
            "spaces between backticks, as in `body weight` / height ** 2."
        ) from None
    _validate_node(tree, text, depth=0)
    return Formula(tree.body, {key: name for name, key in placeholders.items()})


def quote_column_name(name: str) -> str:
    """Return `name` as it is written in a formula."""
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _KEYWORDS
    return name if is_plain else f"`{name}`"


def _validate_node(node: ast.AST, text: str, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise UserError("The formula is nested too deeply. Compute it in several columns.")
    is_odd_constant = isinstance(node, ast.Constant) and not isinstance(node.value, float | str)
    if not isinstance(node, _ALLOWED_NODES) or is_odd_constant:
        raise UserError(
            f"The formula “{text}” may hold only columns, numbers, + - * / **, comparisons, "
            "and, or, not, if, else and functions."
        )
    if isinstance(node, ast.Call):
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name not in _FUNCTIONS:
            raise UserError(
                f"The formula “{text}” calls an unknown function. "
                f"The functions are {', '.join(_FUNCTIONS)}."
            )
        if len(node.args) != _FUNCTIONS[name][0]:
            raise UserError(f"The function {name} takes {_FUNCTIONS[name][0]} value(s).")
    for child in ast.iter_child_nodes(node):
        _validate_node(child, text, depth + 1)


@dataclass(frozen=True)
class _Interpreter:
    """Evaluates to floats. True is 1, false is 0, a date is its days, and NaN is missing."""

    columns: Mapping[str, Column]
    strict: bool

    def evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=float(number)):
                return np.float64(number)
            case ast.Name(id=placeholder) if placeholder in self.columns:
                return _convert_to_numbers(self.columns[placeholder])
            case ast.BinOp(left, operator, right):
                return self._apply(_OPERATORS[type(operator)], left, right)
            case ast.UnaryOp(operator, operand):
                return self._apply(_OPERATORS[type(operator)], operand)
            case ast.Call(ast.Name(id=name), arguments):
                return self._apply(_FUNCTIONS[name][1], *arguments)
            case ast.Compare(left, operators, rights):
                parts = map(self._compare, [left, *rights], operators, rights)
                return _combine_conditions(list(parts), deciding_value=False)
            case ast.BoolOp(operator, operands):
                parts = map(self.evaluate, operands)
                return _combine_conditions(list(parts), deciding_value=isinstance(operator, ast.Or))
            case ast.IfExp(test, body, otherwise):
                condition = self.evaluate(test)
                values = np.where(condition, self.evaluate(body), self.evaluate(otherwise))
                return np.where(np.isnan(condition), np.nan, values)
        raise UserError('Text in quotes can only be compared with a column, as in sex == "F".')

    def _apply(self, function: Callable[..., Any], *operands: ast.expr) -> Any:
        arguments = [self.evaluate(operand) for operand in operands]
        values = np.asarray(function(*arguments), np.float64)
        is_undefined = reduce(np.logical_or, map(np.isnan, arguments), np.isinf(values))
        return np.where(is_undefined, np.nan, values)

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Any:
        match (right, left) if isinstance(left, ast.Constant) else (left, right):
            case ast.Name(id=key), ast.Constant(value=str(label)) if key in self.columns:
                if not isinstance(operator, ast.Eq | ast.NotEq):
                    raise UserError(f"“{label}” is text, so it can only be compared by == or !=.")
                column = self.columns[key]
                is_met = match_levels(column, [label], self.strict) == isinstance(operator, ast.Eq)
                return column.map_levels(is_met.astype(np.float64), np.nan)
        return self._apply(_OPERATORS[type(operator)], left, right)


def _combine_conditions(conditions: list[Any], *, deciding_value: bool) -> Any:
    """Apply three-valued "or" (if `deciding_value`) or "and": one deciding operand is enough."""
    is_decided = reduce(
        np.logical_or, (~np.isnan(c) & ((c != 0) == deciding_value) for c in conditions)
    )
    is_unknown = reduce(np.logical_or, map(np.isnan, conditions))
    return np.where(is_decided, deciding_value, np.where(is_unknown, np.nan, not deciding_value))


def _convert_to_numbers(column: Column) -> FloatArray:
    if column.type.is_ordered:
        return column.to_numbers() / (SECONDS_PER_DAY if column.type is ColumnType.DATE else 1)
    numbers = [
        parse_yes_no(label) if (number := parse_number(label, ".")) is None else number
        for label in column.levels
    ]
    if any(
        number is None and count for number, count in zip(numbers, column.level_counts, strict=True)
    ):
        raise UserError(
            f"{format_quoted_list([column.name])} holds labels, not numbers. Compare it with one, "
            f'as in {quote_column_name(column.name)} == "label".'
        )
    return column.map_levels(np.array(numbers, np.float64), np.nan)
