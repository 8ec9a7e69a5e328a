"""Matching of another table's columns and labels to the schema of a study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice, format_count, format_quoted_list
from cardiorules.data.schema import Attribute, ColumnType, Schema
from cardiorules.errors import UserError
from cardiorules.io.parsing.labels import find_binary_synonyms
from cardiorules.io.parsing.type_inference import convert_column
from cardiorules.preprocessing.labels import make_label_key, recode_column, split_words, to_nominal
from cardiorules.preprocessing.units import split_header_unit

ManualPairs = Sequence[Sequence[str]]
"""Manual matches: (schema column, source column) or (schema column, label, source label).

A source column of "" declares the column absent from the source, so all its values are missing.
"""

UNIT_KEY = "unit"
"""The pair (schema column, `UNIT_KEY`, unit) states the unit of a numeric source column."""

_MAX_LISTED_LABELS = 5


@dataclass(frozen=True)
class ColumnMatch:
    attribute: Attribute
    source_name: str | None
    """The source column name; "" if it is declared absent, None if no match was found."""
    column: Column | None
    """The source values converted to `attribute`. Unmatched labels follow the attribute's own."""
    unparsed_count: int = 0
    """The number of values that failed to parse as numbers or dates and became missing."""

    @property
    def unmatched_labels(self) -> tuple[str, ...]:
        return (
            ()
            if self.column is None
            else self.column.attribute.values[len(self.attribute.values) :]
        )


def make_unit_pairs(units: Mapping[str, str | float]) -> tuple[tuple[str, ...], ...]:
    """Return the pairs that state `units`: for each schema column, a unit or a factor."""
    return tuple((name, UNIT_KEY, str(unit)) for name, unit in units.items())


def match_columns(
    schema: Schema, other: Dataset, pairs: ManualPairs = ()
) -> tuple[ColumnMatch, ...]:
    """Return the match in `other` for each attribute. Mismatches are reported, not raised."""
    source_by_target = match_column_names(schema, other, pairs)
    matches = []
    for attribute in schema:
        source_name = source_by_target.get(attribute.name)
        if not source_name:
            missing_column = (
                None if source_name is None else _make_missing_column(attribute, len(other))
            )
            matches.append(ColumnMatch(attribute, source_name, missing_column))
            continue
        label_mapping = {
            pair[2]: pair[1] for pair in pairs if len(pair) == 3 and pair[0] == attribute.name
        }
        column = align_column(other[source_name], attribute, label_mapping)
        matches.append(
            ColumnMatch(
                attribute,
                source_name,
                column,
                column.missing_count - other[source_name].missing_count,
            )
        )
    return tuple(matches)


def align_dataset(schema: Schema, other: Dataset, pairs: ManualPairs = ()) -> Dataset:
    """Return `other` with exactly the columns of `schema`, and notices on inexact matches."""
    matches = match_columns(schema, other, pairs)
    if absent_names := [match.attribute.name for match in matches if match.column is None]:
        unused_names = [
            name for name in other.column_names if name not in {m.source_name for m in matches}
        ]
        close_matches = get_close_matches(absent_names[0], unused_names, n=1)
        hint = f" Is “{absent_names[0]}” its “{close_matches[0]}”?" if close_matches else ""
        raise UserError(
            f"{_get_file_name(other)} has no column named "
            f"{format_quoted_list(absent_names, 'or')}.{hint} "
            "Rename its columns, or pair them by hand."
        )
    for match in matches:
        if match.unparsed_count and match.column and match.column.missing_count == len(other):
            raise UserError(
                f"“{match.attribute.name}” is {match.attribute.type} in the study, "
                f"but holds labels in {_get_file_name(other)}."
            )
        _check_numeric_labels(match, _get_file_name(other))
    columns = tuple(match.column for match in matches if match.column is not None)
    notices = tuple(
        notice for match in matches for notice in _build_match_notices(match, _get_file_name(other))
    )
    return replace(other, columns=columns, notices=notices)


def align_column(
    column: Column, attribute: Attribute, label_mapping: dict[str, str] | None = None
) -> Column:
    """Convert `column` to the name and type of `attribute`, with the attribute's labels first."""
    if column.attribute == attribute and not label_mapping:
        return column
    if attribute.type.is_ordered:
        return replace(convert_column(column, attribute.type)[0], attribute=attribute)
    column = to_nominal(column)
    if attribute.type is ColumnType.TEXT:
        return replace(column, attribute=attribute)
    values = list(attribute.values)
    code_by_key = {make_label_key(value): code for code, value in enumerate(values)}
    code_by_label = {value: code for code, value in enumerate(values)}
    for source_label, target_label in (label_mapping or {}).items():
        if make_label_key(target_label) not in code_by_key:
            raise UserError(
                f"“{attribute.name}” has no value “{target_label}” to pair “{source_label}” with."
            )
        code_by_label[source_label] = code_by_key[make_label_key(target_label)]
    # The reader labels a binary value by its most frequent spelling, which can differ between
    # files.
    code_by_synonym = {
        synonym: code_by_key[key] for synonym, key in find_binary_synonyms(code_by_key).items()
    }
    code_by_level = []
    for label, row_count in zip(column.levels, column.level_counts, strict=True):
        code = code_by_label.get(
            label,
            code_by_key.get(make_label_key(label), code_by_synonym.get(make_label_key(label), -1)),
        )
        if code < 0 and row_count:
            code = len(values)
            values.append(label)
        code_by_level.append(code)
    descriptions = attribute.value_descriptions and attribute.value_descriptions + ("",) * (
        len(values) - len(code_by_key)
    )
    extended_attribute = replace(
        attribute, values=tuple(values), value_descriptions=descriptions[: len(values)]
    )
    return recode_column(column, extended_attribute, code_by_level)


def match_column_names(schema: Schema, other: Dataset, pairs: ManualPairs) -> dict[str, str]:
    """Map schema names to source names: manually, by exact or normalized name, then by labels."""
    if any(len(pair) not in (2, 3) for pair in pairs):
        raise UserError("A pair names two columns, or a column and two of its labels.")
    manual_names = {pair[0]: pair[1] for pair in pairs if len(pair) == 2}
    source_by_target = {a.name: a.name for a in schema if a.name in other} | manual_names

    def make_name_key(attribute: Attribute) -> object:
        return "".join(split_words(attribute.name)) or attribute.name

    def make_unitless_key(attribute: Attribute) -> object:
        return "".join(split_words(split_header_unit(attribute.name)[0])) or attribute.name

    def make_label_set_key(attribute: Attribute) -> object:
        keys = frozenset(map(make_label_key, attribute.values))
        is_distinctive = len(keys) > 2 and all(
            len(key) > 2 and not key[0].isdigit() for key in keys
        )
        return keys if is_distinctive else None

    for make_key in (make_name_key, make_unitless_key, make_label_set_key):
        matched_names = set(source_by_target.values())
        targets_by_key: dict[object, list[str]] = {}
        sources_by_key: dict[object, list[str]] = {}
        for attribute in schema:
            if attribute.name not in source_by_target:
                targets_by_key.setdefault(make_key(attribute), []).append(attribute.name)
        for attribute in other.schema if targets_by_key else ():
            if attribute.name not in matched_names:
                sources_by_key.setdefault(make_key(attribute), []).append(attribute.name)
        for key, names in targets_by_key.items():
            if key is not None and len(names) == len(sources_by_key.get(key, ())) == 1:
                source_by_target[names[0]] = sources_by_key[key][0]
    return source_by_target


def _check_numeric_labels(match: ColumnMatch, file_name: str) -> None:
    """Refuse numeric codes for a column of words, since 1 may be either value of a 1/2 coding."""
    name, values = match.attribute.name, match.attribute.values
    codes = [label for label in match.unmatched_labels if label.isdigit()]
    if codes and codes == list(match.unmatched_labels) and not any(map(str.isdigit, values)):
        raise UserError(
            f"“{name}” is {format_quoted_list(values, 'or')} in the study, but holds numeric codes "
            f"in {file_name}. Pair the labels, such as with --pair-label "
            f'"{name}" "{values[0] if values else "LABEL"}" CODE.'
        )


def _make_missing_column(attribute: Attribute, row_count: int) -> Column:
    levels = np.array(attribute.values, np.float64 if attribute.type.is_ordered else object)
    return Column(attribute, np.full(row_count, -1, np.int8), levels)


def _build_match_notices(match: ColumnMatch, file_name: str) -> list[Notice]:
    name, texts = match.attribute.name, []
    if match.source_name == "":
        texts.append(f"“{name}” is taken as missing in every row of {file_name}.")
    elif match.source_name != name:
        texts.append(f"“{name}” is paired with “{match.source_name}” in {file_name}.")
    if match.unparsed_count:
        texts.append(
            f"“{name}”: {format_count(match.unparsed_count, 'value')} in "
            f"{file_name} could not be read as "
            f"{match.attribute.type}, and became missing."
        )
    if match.column is not None and match.unmatched_labels:
        row_count = int(match.column.level_counts[len(match.attribute.values) :].sum())
        # Many new labels may be names or free text, which must stay out of logs.
        should_list_labels = len(match.unmatched_labels) <= _MAX_LISTED_LABELS
        labels = (
            format_quoted_list(match.unmatched_labels)
            if should_list_labels
            else f"{len(match.unmatched_labels):,} labels"
        )
        texts.append(
            f"“{name}” has {labels} in {format_count(row_count, 'row')} of {file_name}, "
            "but never in the study’s data."
        )
    return [Notice(text, name) for text in texts]


def _get_file_name(other: Dataset) -> str:
    return other.source.path.name if other.source else "the other table"
