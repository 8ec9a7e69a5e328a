"""Published risk equations, read from editable TOML files and interpreted as formulas."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_list
from cardiorules.errors import UserError
from cardiorules.preprocessing.formula import parse_formula
from cardiorules.records.base import Payload, RecordError, decode_record
from cardiorules.records.comparator import EquationRecord
from cardiorules.resources import get_resource_path

EQUATION_SUFFIX = ".toml"
_CONDITION_KEY = "when"


@dataclass(frozen=True, eq=False)
class Equation:
    definition: EquationRecord
    region: str | None = None
    """Selects the constants that are given by region."""

    @classmethod
    def from_payload(cls, payload: Payload, region: str | None = None) -> Equation:
        """Validate `payload`, raising `UserError` if it or `region` is invalid."""
        try:
            definition = decode_record(payload, EquationRecord)
        except RecordError as error:
            raise UserError(f"The equation is not valid: {error}.") from None
        equation = cls(definition, region or definition.default_region)
        if equation.region not in (equation.regions or (None,)):
            choices = format_list(equation.regions, "or") if equation.regions else ""
            raise UserError(
                f"{definition.title} has no region “{equation.region or ''}”."
                + (choices and f" Choose {choices}.")
            )
        equation.compute_risks({name: np.zeros(1) for name in definition.inputs})
        return equation

    @property
    def title(self) -> str:
        title = self.definition.title
        return f"{title}, {self.region} risk region" if self.region else title

    @property
    def regions(self) -> tuple[str, ...]:
        """The regions that every regional constant has a value for."""
        constants = (value for group in self.definition.groups for value in group.values())
        tables = [value for value in constants if isinstance(value, dict)]
        return tuple(name for name in (tables or [{}])[0] if all(name in t for t in tables))

    def compute_risks(self, inputs: Mapping[str, FloatArray]) -> FloatArray:
        """Return each row's risk, whatever its range; NaN if an input that it needs is missing."""
        table = Dataset.from_columns(*(Column.from_numbers(n, v) for n, v in inputs.items()))
        risks, formula = np.full(len(table), np.nan), parse_formula(self.definition.risk)
        for group in self.definition.groups:
            condition = parse_formula(str(group.get(_CONDITION_KEY, "1")))
            is_member = condition.evaluate(table) == 1
            constants = (
                self._build_constant_column(name, value, int(is_member.sum()))
                for name, value in group.items()
                if name != _CONDITION_KEY
            )
            risks[is_member] = formula.evaluate(table.take(is_member).with_columns(*constants))
        return np.where((risks >= 0) & (risks <= 1), risks, np.nan)

    def find_out_of_range(self, inputs: Mapping[str, FloatArray]) -> dict[str, BoolArray]:
        """Return, for each input with a range, a mask of the rows outside it."""
        masks = {}
        for name, definition in self.definition.inputs.items():
            if definition.range is not None:
                # An age of 74.6 is 74 completed years.
                values = np.floor(inputs[name]) if definition.unit == "years" else inputs[name]
                masks[name] = (values < definition.range[0]) | (values > definition.range[1])
        return masks

    def _build_constant_column(
        self, name: str, value: str | float | dict[str, float], row_count: int
    ) -> Column:
        if isinstance(value, str):
            raise UserError(f"The equation’s constant “{name}” must be a number, not “{value}”.")
        number = value[self.region or ""] if isinstance(value, dict) else value
        return Column.from_numbers(name, [number]).take(np.zeros(row_count, np.intp))


def list_equation_paths() -> dict[str, Path]:
    """Return the file of each installed equation, by name."""
    paths = get_resource_path("equations").glob(f"*{EQUATION_SUFFIX}")
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}


def read_equation_payload(path: Path) -> Payload:
    try:
        payload = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, RecursionError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"The equation “{path.name}” could not be read: {reason}.") from None
    Equation.from_payload(payload)
    return payload


def load_equation(source: str | Payload, region: str | None = None) -> Equation:
    """Return the installed equation named `source`, or the one that `source` defines."""
    if isinstance(source, str):
        paths = list_equation_paths()
        if source not in paths:
            raise UserError(
                f"There is no equation named “{source}”. Choose {format_list(list(paths), 'or')}, "
                f"or a {EQUATION_SUFFIX} file."
            )
        source = read_equation_payload(paths[source])
    return Equation.from_payload(source, region)
