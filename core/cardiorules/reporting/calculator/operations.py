"""Translation of a `Transform` into the four operations of the calculator's evaluator.

A slot holds one value. The inputs fill the first slots, and each operation appends one. A step that
maps values to values is tabulated by running it, so that its matching of labels is written once.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import SECONDS_PER_DAY, Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.preprocessing.formula import Formula, parse_formula
from cardiorules.preprocessing.labels import make_label_key, match_levels, parse_value
from cardiorules.preprocessing.matching import align_column
from cardiorules.preprocessing.steps.base import Step
from cardiorules.preprocessing.steps.coding import ClinicalCoding, FactorMapping
from cardiorules.preprocessing.steps.derive import DeriveColumn
from cardiorules.preprocessing.steps.discretize import Discretize
from cardiorules.preprocessing.steps.impute import ImputeMissing
from cardiorules.preprocessing.steps.label import LabelColumn
from cardiorules.preprocessing.steps.values import ChangeType, KeepValues, MakeMissing, MergeValues
from cardiorules.preprocessing.transform import Transform, run_steps
from cardiorules.records.base import Payload

Expression = tuple[Any, ...]
"""A function's name, followed by its operands."""

_FALLBACKS = {
    (ColumnType.NUMERIC, ColumnType.NOMINAL): "text",
    (ColumnType.NOMINAL, ColumnType.NUMERIC): "number",
}
"""How a lookup converts a value that it does not list, by source and target type."""


class _Slot(NamedTuple):
    number: int
    attribute: Attribute


class _UnsupportedStepError(Exception):
    """The evaluator has no operation that equals a step."""


def compile_transform(transform: Transform) -> Payload:
    """Return the evaluator's form of `transform`, or raise `UserError` if it has no exact one."""
    for attribute in transform.input_schema:
        if attribute.type is ColumnType.TEXT:
            raise UserError(
                f"A calculator cannot read “{attribute.display_name}”, which is free text in the "
                "study’s file. Remove the attribute, or correct it in the file."
            )
    compiler = _Compiler(transform)
    for step in (*transform.fixed_steps, *transform.learned_steps):
        try:
            compiler.add_step(step)
        except _UnsupportedStepError:
            raise UserError(
                f"A calculator cannot reproduce the step “{step.describe()}” exactly. Make that "
                "change in the data file instead, or use the saved model."
            ) from None
    outputs = list(map(compiler.add_output, transform.output_schema))
    return {"operations": compiler.operations, "outputs": outputs}


def _iter_named_values(transform: Transform) -> Iterator[str]:
    """Yield the values that a step or the model may treat differently from any other number."""
    yield from ("0", "1")
    for attribute in transform.output_schema:
        yield from attribute.values
    for step in (*transform.fixed_steps, *transform.learned_steps):
        if isinstance(step, MergeValues | MakeMissing):
            yield from step.values
        elif isinstance(step, ClinicalCoding):
            for mapping in step.mappings:
                yield from (label for label, _ in mapping.values)
                yield from step.table.factors[mapping.factor].code_by_label


def _list_cells(column: Column) -> list[Any]:
    levels = column.levels.tolist()
    return [None if code == MISSING else levels[code] for code in column.codes.tolist()]


class _Compiler:
    def __init__(self, transform: Transform) -> None:
        self.operations: list[Payload] = []
        self._slots = {a.name: _Slot(index, a) for index, a in enumerate(transform.input_schema)}
        self._input_count = len(transform.input_schema)
        self._named_values = set(_iter_named_values(transform))

    def add_step(self, step: Step) -> None:
        if step.requires_fit or isinstance(step, KeepValues):
            return
        if isinstance(step, ClinicalCoding):
            coded: dict[str, _Slot] = {}
            mappings = {mapping.factor: mapping for mapping in step.mappings}
            for name in filter(mappings.__contains__, step.table.factors):
                coded[name] = self._add_factor(step, mappings[name], coded)
            self._slots |= coded
        elif isinstance(step, DeriveColumn):
            formula = parse_formula(step.formula)
            self._slots[step.name] = self._add_operation(
                Attribute(step.name, ColumnType.NUMERIC),
                "formula",
                expression=self._compile_node(formula.expression, formula),
                isRounded=True,
            )
        elif isinstance(step, Discretize):
            self._slots[step.column] = self._add_operation(
                Attribute(step.column, ColumnType.NOMINAL, step.labels),
                "bins",
                source=self._slots[step.column].number,
                labels=step.labels,
                cutPoints=[(None, [(limit, not step.upward) for limit in step.limits or ()])],
            )
        elif isinstance(step, ChangeType | MergeValues | MakeMissing | ImputeMissing | LabelColumn):
            slot = self._add_step_lookup(step, step.column, step.column)
            if isinstance(step, MakeMissing) and (step.below, step.above) != (None, None):
                slot = self._add_limits(slot, step.below, step.above)
            self._slots[step.column] = slot
        else:
            raise _UnsupportedStepError

    def add_output(self, attribute: Attribute) -> int:
        """Return the number of the slot that holds the model's `attribute`."""
        slot = self._slots[attribute.name]
        try:
            return self._add_lookup(slot, lambda column: align_column(column, attribute)).number
        except _UnsupportedStepError:
            raise UserError(
                f"A calculator cannot convert “{attribute.display_name}” from "
                f"{slot.attribute.type} to {attribute.type}. Use the saved model instead."
            ) from None

    def _add_operation(self, attribute: Attribute, kind: str, **parameters: Any) -> _Slot:
        self.operations.append({"kind": kind, **parameters})
        return _Slot(self._input_count + len(self.operations) - 1, attribute)

    def _add_limits(self, slot: _Slot, low: float | None, high: float | None) -> _Slot:
        return self._add_operation(slot.attribute, "limits", source=slot.number, low=low, high=high)

    def _make_probe(self, attribute: Attribute) -> Column:
        """Return a column with each label or named number of `attribute`, and a missing value."""
        if not attribute.type.is_ordered:
            return Column.from_codes(attribute, [*range(len(attribute.values)), MISSING])
        numbers = (parse_value(value, attribute.type) for value in self._named_values)
        values = sorted({number for number in numbers if number is not None})
        return Column.from_numbers(attribute.name, np.array([*values, math.nan]), attribute.type)

    def _add_lookup(
        self, slot: _Slot, convert: Callable[[Column], Column], fallback: str | None = None
    ) -> _Slot:
        probe = self._make_probe(slot.attribute)
        result = convert(probe)
        if fallback is None:
            types = (probe.type, result.type)
            fallback = "keep" if probe.type is result.type else _FALLBACKS.get(types)
        if fallback is None:
            raise _UnsupportedStepError
        labels = () if result.type.is_ordered else tuple(result.levels.tolist())
        attribute = Attribute(result.name, result.type, labels)
        pairs = [
            (source, target)
            for source, target in zip(_list_cells(probe), _list_cells(result), strict=True)
            if fallback != "keep" or source != target
        ]
        if not pairs:
            return _Slot(slot.number, attribute)
        return self._add_operation(
            attribute, "lookup", source=slot.number, pairs=pairs, fallback=fallback
        )

    def _add_step_lookup(
        self, step: Step, source_name: str, target_name: str, fallback: str | None = None
    ) -> _Slot:
        return self._add_lookup(
            self._slots[source_name],
            lambda column: run_steps([step], Dataset.from_columns(column))[target_name],
            fallback,
        )

    def _add_factor(
        self, step: ClinicalCoding, mapping: FactorMapping, coded: Mapping[str, _Slot]
    ) -> _Slot:
        factor = step.table.factors[mapping.factor].convert_unit(mapping.unit)
        if not factor.bin_edges:
            single_step = replace(step, mappings=(mapping,))
            return self._add_step_lookup(single_step, mapping.column, factor.name, "missing")
        slot = self._slots[mapping.column]
        if factor.uses_whole_units:
            expression = ("floor", ("slot", slot.number))
            slot = self._add_operation(slot.attribute, "formula", expression=expression)
        slot = self._add_limits(slot, 0.0 if factor.uses_whole_units else math.ulp(0.0), None)
        group = coded.get(factor.depends_on or "")
        return self._add_operation(
            factor.attribute,
            "bins",
            source=slot.number,
            group=None if group is None else group.number,
            labels=factor.codes,
            cutPoints=[
                (name, [(edge.get_value(name), edge.is_inclusive) for edge in factor.bin_edges])
                for name in factor.groups
            ],
        )

    def _compile_node(self, node: ast.expr, formula: Formula) -> Expression:
        def compile_call(name: str, *operands: ast.expr) -> Expression:
            return (name, *(self._compile_node(operand, formula) for operand in operands))

        match node:
            case ast.Constant(value=float(number)):
                return ("constant", number)
            case ast.Name(id=key):
                return self._compile_column(key, formula.column_by_placeholder[key])
            case ast.BinOp(left, operator, right):
                return compile_call(type(operator).__name__, left, right)
            case ast.UnaryOp(operator, operand):
                return compile_call(type(operator).__name__, operand)
            case ast.BoolOp(operator, operands):
                return compile_call(type(operator).__name__, *operands)
            case ast.Call(ast.Name(id=name), operands):
                return compile_call(name, *operands)
            case ast.IfExp(test, body, otherwise):
                return compile_call("if", test, body, otherwise)
            case ast.Compare(left, operators, rights):
                parts = zip([left, *rights], operators, rights, strict=False)
                return ("And", *(self._compile_comparison(*part, formula) for part in parts))
        raise _UnsupportedStepError

    def _compile_column(self, placeholder: str, name: str) -> Expression:
        slot = self._slots[name]
        if slot.attribute.type is ColumnType.DATE:
            return ("Div", ("slot", slot.number), ("constant", SECONDS_PER_DAY))
        formula = Formula(ast.Name(placeholder), {placeholder: name})

        def convert_to_numbers(column: Column) -> Column:
            return Column.from_numbers(name, formula.evaluate(Dataset.from_columns(column)))

        return ("slot", self._add_lookup(slot, convert_to_numbers).number)

    def _compile_comparison(
        self, left: ast.expr, operator: ast.cmpop, right: ast.expr, formula: Formula
    ) -> Expression:
        match (right, left) if isinstance(left, ast.Constant) else (left, right):
            case ast.Name(id=key), ast.Constant(value=str(label)):
                number, attribute = self._slots[formula.column_by_placeholder[key]]
                if attribute.type.is_ordered:
                    values = [parse_value(label, attribute.type)]
                else:
                    probe = self._make_probe(attribute)
                    matches = probe.levels[match_levels(probe, [label], strict=False)]
                    values = matches.tolist() or [make_label_key(label)]
                membership = ("member", number, values)
                return membership if isinstance(operator, ast.Eq) else ("Not", membership)
        operands = (self._compile_node(operand, formula) for operand in (left, right))
        return (type(operator).__name__, *operands)
