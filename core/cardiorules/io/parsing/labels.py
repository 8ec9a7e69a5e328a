"""Parsing of nominal and text columns, including synonyms such as Y, yes, TRUE and 1."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from cardiorules.data.column import MISSING, Column
from cardiorules.data.notice import Notice
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.io.parsing.cells import ParsingNotice, RawColumn
from cardiorules.io.parsing.missing import is_placeholder
from cardiorules.io.parsing.numbers import format_number_label, parse_number

YES_LABELS = frozenset({"yes", "y", "true", "t", "1", "ja", "oui", "si", "sim", "tak", "ναι", "да"})
NO_LABELS = frozenset(
    {"no", "n", "false", "f", "0", "nein", "non", "nao", "nee", "nie", "οχι", "нет"}
)
POSITIVE_LABELS = frozenset({"positive", "pos", "present", "presence"})
NEGATIVE_LABELS = frozenset({"negative", "neg", "absent", "absence"})

_DIGITS = re.compile(r"([0-9]+)")
_BINARY_LABEL_SETS = (
    (YES_LABELS | {"ν"}, NO_LABELS | {"ο"}),
    (POSITIVE_LABELS, NEGATIVE_LABELS),
    ({"male", "m", "man"}, {"female", "f", "woman"}),
    ({"ανδρας", "αντρας", "αρρεν", "α"}, {"γυναικα", "θηλυ", "γ", "θ"}),
)


def classify_binary_labels(normalized_labels: Collection[str]) -> dict[str, bool]:
    """Map each label to one of two opposite values, or return {} if any label is neither.

    The labels are classified together, since F is "false" beside T, and "female" beside M.
    """
    labels = {label for label in normalized_labels if not is_placeholder(label)}
    for first_set, second_set in _BINARY_LABEL_SETS:
        if labels & first_set and labels & second_set and labels <= first_set | second_set:
            return {label: label in first_set for label in labels}
    return {}


def find_binary_synonyms(normalized_labels: Collection[str]) -> dict[str, str]:
    """Map each known spelling of two opposite `normalized_labels` to the label that it means."""
    for first_set, second_set in _BINARY_LABEL_SETS:
        first_labels = [label for label in normalized_labels if label in first_set]
        second_labels = [label for label in normalized_labels if label in second_set]
        if len(first_labels) == len(second_labels) == 1:
            return dict.fromkeys(first_set, first_labels[0]) | dict.fromkeys(
                second_set, second_labels[0]
            )
    return {}


def normalize_label(label: str) -> str:
    """Fold case, collapse whitespace and remove acute accents, which capitals often omit."""
    unaccented = unicodedata.normalize("NFD", label).replace("\N{COMBINING ACUTE ACCENT}", "")
    return " ".join(unaccented.casefold().split())


def parse_text_column(cells: RawColumn) -> Column:
    labels = format_raw_levels(cells)
    levels = sorted(set(labels))
    code_by_label = {label: index for index, label in enumerate(levels)}
    codes = cells.remap_codes(np.array([code_by_label[label] for label in labels], np.int32))
    return Column(Attribute(cells.name, ColumnType.TEXT), codes, np.array(levels, object))


def parse_nominal_column(
    cells: RawColumn, declared_values: Sequence[str] = ()
) -> tuple[Column, list[Notice]]:
    """Build a nominal column with `declared_values` first, then other labels in natural order.

    An undeclared label is merged with one that differs only in case or whitespace. If
    `declared_values` is empty, synonyms such as Y and yes are merged too.
    """
    labels = format_raw_levels(cells)
    start, declared = len(cells.numbers), set(declared_values)
    # The canonical label of a group is the declared one, or else the most frequent.
    by_frequency = sorted(zip((-cells.string_counts).tolist(), cells.strings, strict=True))
    canonical: dict[str, str] = {}
    for label in [*declared_values, *labels[:start], *(string for _, string in by_frequency)]:
        canonical.setdefault(normalize_label(label), label)
    if not declared_values and len(polarities := classify_binary_labels(canonical)) > 2:
        level_counts = np.bincount(cells.codes[cells.codes != MISSING], None, len(labels))
        totals = Counter[str]()
        for label, count in zip(labels, level_counts.tolist(), strict=True):
            totals[normalize_label(label)] += count
        sorted_keys = sorted(totals, key=lambda key: (totals[key], key))
        label_by_polarity = {
            polarities[key]: canonical[key] for key in sorted_keys if key in polarities
        }
        canonical |= {key: label_by_polarity[polarity] for key, polarity in polarities.items()}
    by_number = {parse_number(value, "."): value for value in declared_values}
    by_number.pop(None, None)
    resolved = [
        label
        if label in declared
        else by_number.get(parse_number(label, "."), canonical[normalize_label(label)])
        for label in labels
    ]
    values = (*declared_values, *sorted(set(resolved) - declared, key=_make_natural_sort_key))
    code_by_label = {value: index for index, value in enumerate(values)}
    codes = cells.remap_codes(np.array([code_by_label[label] for label in resolved], np.int32))
    inferred_values = frozenset(values[len(declared_values) :])
    attribute = Attribute(cells.name, ColumnType.NOMINAL, values, inferred_values=inferred_values)
    column = Column.from_codes(attribute, codes)

    messages = []
    if added := [
        index for index, label in enumerate(resolved[start:]) if declared and label not in declared
    ]:
        messages.append(
            f"a value that was not declared was added for {cells.format_cell_locations(added)}"
        )
    if merged := [
        index - start
        for index, label in enumerate(labels)
        if label != resolved[index] and (index >= start or not declared_values)
    ]:
        messages.append(
            f"another spelling of a label was joined to it in {cells.format_cell_locations(merged)}"
        )
    return column, [
        ParsingNotice(f"{cells.name}: {'; '.join(messages)}.", cells.name)
    ] if messages else []


def format_raw_levels(cells: RawColumn) -> list[str]:
    """Return the text of every level: the numbers, then the strings."""
    return [*map(format_number_label, cells.numbers.tolist()), *cells.strings]


def _make_natural_sort_key(label: str) -> tuple[float, list[tuple[int, str]], str]:
    """Order numbers by value, then strings alphabetically with "class 2" before "class 10"."""
    number = parse_number(label, ".")
    parts = _DIGITS.split(label.casefold())
    runs = [(len(part) if index % 2 else 0, part) for index, part in enumerate(parts)]
    return np.inf if number is None else number, runs, label
