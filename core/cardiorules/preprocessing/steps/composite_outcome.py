"""The step that combines several binary outcomes into one class."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.cache import cache_weakly
from cardiorules.data.column import MISSING, Column
from cardiorules.data.notice import Notice, format_count, format_list, format_quoted_list
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.type_inference import format_levels
from cardiorules.preprocessing.labels import list_present_labels, parse_yes_no, split_words
from cardiorules.preprocessing.steps.base import PipelineState, Step
from cardiorules.records.steps import CombineStepRecord

THESIS_OUTCOMES = {
    "MI": "a?mi|infarction",
    "PCI": "pci|ptca|angioplasty|stent",
    "CABG": "cabg|bypass",
}
"""The pattern of column name keywords for each outcome."""
_PATTERNS = ("YNN", "NYN", "NNY", "YYN", "YNY", "NYY", "YYY", "NNN")
THESIS_SCHEMES = {
    "3": ("A", "B", "B", "C", "C", "B", "C", None),
    "4": ("A", "B", "B", "C", "C", "B", "C", "D"),
    "5": ("A", "B", "C", "D", "E", None, None, None),
    "6": ("A", "B", "C", "D", "E", "FGH", "FGH", "FGH"),
    "8": ("A", "B", "C", "D", "E", "F", "G", "H"),
}
"""The class of each MI, PCI and CABG pattern, after Hadjipanayi (2009). None is excluded."""
SCHEMES = {
    "any": "Any of them: yes or no",
    "each": "One class for each combination",
    **{name: f"The thesis’s {name} classes" for name in THESIS_SCHEMES},
}
_MAX_COMBINED_OUTCOMES = 5
_MAX_YES_NO_LABELS = 6


@dataclass(frozen=True)
class CombineOutcomes(Step):
    record_type = CombineStepRecord
    columns: tuple[str, ...]
    scheme: str = "any"
    into: str = "EVENTS"

    def __post_init__(self) -> None:
        if self.scheme not in SCHEMES:
            raise UserError(
                f"The scheme is {format_quoted_list(list(SCHEMES), 'or')}, not “{self.scheme}”."
            )
        if len(set(self.columns)) < max(2, len(self.columns)):
            raise UserError("Choose at least two different outcomes to combine.")
        if self.scheme in THESIS_SCHEMES and len(self.columns) != 3:
            raise UserError("The thesis’s schemes take three outcomes: MI, PCI, CABG, in order.")
        if self.scheme == "each" and len(self.columns) > _MAX_COMBINED_OUTCOMES:
            raise UserError(
                f"More than {_MAX_COMBINED_OUTCOMES} outcomes have too many combinations."
            )
        if not self.into.strip():
            raise UserError("Give the combined outcome a name.")

    def describe(self) -> str:
        scheme = SCHEMES[self.scheme]
        return (
            f"Combine {format_list(self.columns)} into {self.into} "
            f"({scheme[0].lower()}{scheme[1:]})"
        )

    @property
    def inputs_by_output(self) -> Mapping[str, tuple[str, ...]]:
        return {self.into: self.columns}

    @property
    def created_class(self) -> str:
        return self.into

    @property
    def attribute(self) -> Attribute:
        if self.scheme == "any":
            return Attribute(self.into, ColumnType.NOMINAL, ("no", "yes"))
        return self._build_classes()[0]

    def apply(self, state: PipelineState) -> PipelineState:
        if self.into in state.table:
            raise UserError(f"There is already a column named “{self.into}”. Choose another name.")
        indicators = np.array([_encode_yes_no(state.table[name]) for name in self.columns])
        is_missing = (indicators == MISSING).any(axis=0)
        notices = state.notices
        if self.scheme == "any":
            codes = np.where((indicators == 1).any(axis=0), 1, np.where(is_missing, MISSING, 0))
        else:
            codes = self._build_classes()[1][
                (1 << np.arange(len(self.columns))) @ (indicators == 1)
            ]
            if unclassified_count := int(np.count_nonzero((codes == MISSING) & ~is_missing)):
                text = (
                    f"{self.into}: the scheme has no class for "
                    f"{format_count(unclassified_count, 'row')}."
                )
                notices = (*notices, Notice(text, self.into))
            codes[is_missing] = MISSING
        return replace(
            state.with_column(Column.from_codes(self.attribute, codes)),
            notices=notices,
            outcomes=(*state.outcomes, *self.columns, self.into),
        )

    def _build_classes(self) -> tuple[Attribute, IntArray]:
        """Return the class attribute, and its codes indexed by the bit mask of the outcomes."""
        indices = range(len(self.columns))
        if self.scheme == "each":
            subsets = [s for size in range(len(indices) + 1) for s in combinations(indices, size)]
            classes: dict[tuple[int, ...], str | None] = {
                s: self._format_combination(s) for s in subsets
            }
        else:
            subsets = [
                tuple(index for index in indices if pattern[index] == "Y") for pattern in _PATTERNS
            ]
            classes = dict(zip(subsets, THESIS_SCHEMES[self.scheme], strict=True))
        values = tuple(label for label in dict.fromkeys(classes.values()) if label)
        codes = np.full(len(subsets), MISSING)
        for subset, label in classes.items():
            codes[sum(1 << index for index in subset)] = values.index(label) if label else MISSING
        descriptions = (
            () if self.scheme == "each" else tuple(self._describe_class(v, classes) for v in values)
        )
        return Attribute(self.into, ColumnType.NOMINAL, values, descriptions), codes

    def _format_combination(self, subset: tuple[int, ...]) -> str:
        names = " + ".join(self.columns[index] for index in subset)
        return f"{names} only" if len(subset) == 1 else names or "none"

    def _describe_class(self, value: str, classes: Mapping[tuple[int, ...], str | None]) -> str:
        first, second, third = self.columns
        if self.scheme in ("3", "4") and value in ("B", "C"):
            return f"{second} or {third}, {'without' if value == 'B' else 'with'} {first}"
        if value == "FGH":
            return f"both {second} and {third}, or none"
        return next(
            self._format_combination(subset) for subset, label in classes.items() if label == value
        )


def suggest_thesis_outcomes(names: Sequence[str]) -> list[str | None]:
    return [
        next(
            (
                name
                for name in names
                if any(re.fullmatch(pattern, word) for word in split_words(name))
            ),
            None,
        )
        for pattern in THESIS_OUTCOMES.values()
    ]


@cache_weakly
def is_yes_no(column: Column) -> bool:
    return (
        column.type is not ColumnType.DATE
        and 0 < int(np.count_nonzero(column.level_counts)) <= _MAX_YES_NO_LABELS
        and all(parse_yes_no(label) is not None for label in list_present_labels(column))
    )


def _encode_yes_no(column: Column) -> IntArray:
    if column.missing_count < len(column) and not is_yes_no(column):
        raise UserError(
            f"“{column.name}” has values other than yes and no, or 1 and 0, so it cannot be "
            "combined. Merge its values into “yes” and “no” first."
        )
    code_by_level = [bool(parse_yes_no(label)) for label in format_levels(column)]
    return column.map_levels(np.array(code_by_level, np.int8), MISSING)
