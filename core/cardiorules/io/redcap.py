"""REDCap's raw and label exports: missing codes, form status, events and repeating instruments."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cardiorules.arrays import BoolArray, IntArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.notice import Notice, format_count, format_quoted_list
from cardiorules.data.schema import DeclaredRole
from cardiorules.io.parsing.cells import RawColumn
from cardiorules.io.parsing.labels import (
    classify_binary_labels,
    format_raw_levels,
    normalize_label,
)
from cardiorules.io.parsing.missing import is_placeholder
from cardiorules.io.parsing.type_inference import is_number_or_date
from cardiorules.io.sniffer import ColumnMetadata

_EVENT_NAMES = ("redcap_event_name", "Event Name")
_INSTRUMENT_NAMES = ("redcap_repeat_instrument", "Repeat Instrument")
_INSTANCE_NAMES = ("redcap_repeat_instance", "Repeat Instance")
_MARKER = re.compile(r"record[_ ]id|redcap_\w+|complete\?", re.I)
_STATUS_NAME = re.compile(r"\w+_complete|Complete\?(?: \d+)?")
_STATUS_VALUES = {"0", "1", "2", "Incomplete", "Unverified", "Complete"}
_ARM = re.compile(r"_arm_(\d+)[a-z]?$| \(Arm (\d+):.*\)$")
_BASELINE_EVENT = re.compile(r"(?<!post.)(?<!after.)(?:screen|baseline|enrol|randomi)", re.I)

_DISTINCTIVE_CODES = frozenset({"NASK", "ASKU", "NAVU", "NINF", "PINF"})
# These are also clinical abbreviations: an inverted T wave, a QS complex, musculoskeletal pain.
_AMBIGUOUS_CODES = frozenset(
    {"NI", "INV", "MSK", "NAV", "NP", "QS", "QI", "TRC", "UNC", "DER", "OTH"}
)
_CODES = _DISTINCTIVE_CODES | _AMBIGUOUS_CODES | {"UNK"}
_LABELLED_CODE = re.compile(rf"[^()]+ \((?:NA|{'|'.join(sorted(_CODES))})\)")
_MISSING_LABELS = frozenset({"No information", "Not asked", "Asked but unknown", "Masked"})


@dataclass
class RedcapTable:
    columns: list[RawColumn]
    metadata: dict[str, ColumnMetadata] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


def is_redcap_export(table: Sequence[RawColumn]) -> bool:
    return (
        any(_MARKER.fullmatch(cells.name) for cells in table)
        or any(cells.name in (*_INSTRUMENT_NAMES, *_INSTANCE_NAMES) for cells in table)
        or any(not _DISTINCTIVE_CODES.isdisjoint(cells.string_sample) for cells in table)
        or (_is_form_status(table[-1]) and len(table[-1].numbers) > 0 and 2 in table[-1].numbers)
    )


def detect_redcap_missing_codes(table: Sequence[RawColumn]) -> tuple[str, ...]:
    """Return the missing codes in `table`, except ambiguous ones that occur among other labels."""
    codes, labels = set[str](), set[str]()
    for cells in table:
        found = {
            text
            for text in cells.strings
            if text in _CODES or text in _MISSING_LABELS or _LABELLED_CODE.fullmatch(text)
        }
        codes |= found
        if ambiguous := found & _AMBIGUOUS_CODES:
            words = {
                normalize_label(text)
                for text in cells.string_sample
                if text not in found and not is_placeholder(text) and not is_number_or_date(text)
            }
            if words and not classify_binary_labels(words):
                labels |= ambiguous
    return tuple(sorted(codes - labels))


def reshape_redcap_export(table: Sequence[RawColumn]) -> RedcapTable:
    """Return one row for each record, without the form status columns."""
    result = RedcapTable([cells for cells in table if not _is_form_status(cells)] or list(table))
    if len(result.columns) < len(table):
        names = format_quoted_list([cells.name for cells in table if _is_form_status(cells)])
        result.notices.append(Notice(f"Left out REDCap’s form status: {names}."))
    result.columns = _apply_missing_checkboxes(result.columns)
    record, *fields = result.columns
    event, instrument, instance = (
        next((cells for cells in fields if cells.name in names), None)
        for names in (_EVENT_NAMES, _INSTRUMENT_NAMES, _INSTANCE_NAMES)
    )
    fields = [cells for cells in fields if cells not in (event, instrument, instance)]
    if (event is None and instance is None) or not 0 < record.non_empty_count == len(record.codes):
        return result

    _, first_rows, record_codes = np.unique(record.codes, return_index=True, return_inverse=True)
    record_indices = first_rows.argsort().argsort()[record_codes]
    is_main_row = np.ones(len(record_indices), bool)
    if instrument is not None:
        is_main_row &= instrument.codes == MISSING
    if instance is not None:
        is_main_row &= ~np.isin(instance.codes, np.flatnonzero(instance.numbers > 1))
    rows_by_event, arms = _group_rows_by_event(event, is_main_row, record_indices)
    main_fields = [cells for cells in fields if (cells.codes[is_main_row] != MISSING).any()]
    has_duplicates = any(
        len(np.unique(record_indices[rows])) < len(rows) for rows in rows_by_event.values()
    )
    if not main_fields or has_duplicates:
        return result

    def gather_rows(cells: RawColumn, rows: IntArray, name: str) -> RawColumn:
        codes = np.full(len(first_rows), MISSING, cells.codes.dtype)
        codes[record_indices[rows]] = cells.codes[rows]
        gathered = replace(cells, name=name, codes=codes, line_numbers=line_numbers)
        return gathered.take(np.ones(len(codes), bool))

    line_numbers = None if record.line_numbers is None else record.line_numbers[np.sort(first_rows)]
    result.columns = [gather_rows(record, first_rows, record.name)]
    used_names = {cells.name for cells in table}
    if arms is not None:
        result.columns.append(gather_rows(arms, first_rows, _make_unused_name("arm", used_names)))
    if instrument is not None:
        for name, counts in _count_instances(instrument, record_indices):
            column = Column.from_numbers(_make_unused_name(f"{name} count", used_names), counts)
            result.columns.append(RawColumn(column.name, column.codes, column.levels, []))
            result.metadata[column.name] = ColumnMetadata(role=DeclaredRole.FOLLOW_UP)

    event_names = list(rows_by_event)
    baseline_count = 1 + max(
        (index for index, name in enumerate(event_names) if _BASELINE_EVENT.search(name)), default=0
    )
    later_events, later_columns = event_names[baseline_count:], []
    for cells in main_fields:
        events = [
            name for name, rows in rows_by_event.items() if (cells.codes[rows] != MISSING).any()
        ]
        last_baseline = next((name for name in reversed(events) if name not in later_events), None)
        for event_name in events:
            name = cells.name
            if len(events) > 1 and event_name != last_baseline:
                name = _make_unused_name(f"{name} {event_name}", used_names)
            column_cells = gather_rows(cells, rows_by_event[event_name], name)
            if event_name in later_events:
                later_columns.append((event_names.index(event_name), column_cells))
                result.metadata[name] = ColumnMetadata(role=DeclaredRole.FOLLOW_UP)
            else:
                result.columns.append(column_cells)
    result.columns += [cells for _, cells in sorted(later_columns, key=lambda item: item[0])]

    text = (
        f"REDCap’s {format_count(len(record_indices), 'row')} were joined into one for each of "
        f"{format_count(len(first_rows), 'record')}."
    )
    if later_events:
        text += f" Fields from {format_quoted_list(later_events)} count as follow-up."
    result.notices.append(Notice(text))
    if repeat_count := int(np.count_nonzero(~is_main_row)):
        omitted = [c.name for c in fields if (c.codes[~is_main_row] != MISSING).any()]
        text = (
            f"Left out {format_count(repeat_count, 'row')} of repeating instruments or events"
            f"{f', with {format_quoted_list(omitted)}' if omitted else ''}. "
            "To study those rows, read the cells as stored (--literal)."
        )
        result.notices.append(Notice(text))
    return result


def _is_form_status(cells: RawColumn) -> bool:
    """Return whether `cells` is a form's status. A 0/1 field such as "pci_complete" is not."""
    if not _STATUS_NAME.fullmatch(cells.name):
        return False
    values = set(format_raw_levels(cells))
    return values <= _STATUS_VALUES and values != {"0", "1"}


def _apply_missing_checkboxes(columns: list[RawColumn]) -> list[RawColumn]:
    """Drop checkbox columns such as "drug___unk", and mask the field's choices where one is 1."""
    masks: dict[str, BoolArray] = {}
    choices = []
    for cells in columns:
        field_name, separator, code = cells.name.rpartition("___")
        if separator and code.upper() in _CODES - _AMBIGUOUS_CODES | {"NI"}:
            is_checked = np.isin(cells.codes, np.flatnonzero(cells.numbers == 1))
            masks[field_name] = masks.get(field_name, False) | is_checked
        else:
            choices.append((field_name, cells))
    return [
        replace(cells, codes=np.where(masks[name], MISSING, cells.codes))
        if name in masks
        else cells
        for name, cells in choices
    ] or columns


def _group_rows_by_event(
    event: RawColumn | None, is_main_row: BoolArray, record_indices: IntArray
) -> tuple[dict[str, IntArray], RawColumn | None]:
    """Return each event's row indices in study order, and each row's arm if there are several."""
    if event is None or len(event.numbers) or event.non_empty_count < len(is_main_row):
        return {"": np.flatnonzero(is_main_row)}, None
    events = event.map_strings(lambda text: _ARM.sub("", text))
    arms = event.map_strings(
        lambda text: f"arm {match[1] or match[2]}" if (match := _ARM.search(text)) else None
    )
    # REDCap exports a record's events in study order, so the mean rank within records sorts them.
    ranks, row_counts = np.zeros(len(is_main_row)), defaultdict[int, int](int)
    for row in np.flatnonzero(is_main_row).tolist():
        ranks[row] = row_counts[record_indices[row]]
        row_counts[record_indices[row]] += 1
    rows_by_event = {
        name: rows
        for code, name in enumerate(events.strings)
        if len(rows := np.flatnonzero(is_main_row & (events.codes == code)))
    }
    ordered = sorted(rows_by_event.items(), key=lambda item: ranks[item[1]].mean())
    return dict(ordered), arms if len(arms.strings) > 1 else None


def _count_instances(
    instrument: RawColumn, record_indices: IntArray
) -> Iterator[tuple[str, IntArray]]:
    for code, name in enumerate(instrument.strings, len(instrument.numbers)):
        rows = instrument.codes == code
        yield name, np.bincount(record_indices[rows], minlength=record_indices.max() + 1)


def _make_unused_name(name: str, used_names: set[str]) -> str:
    while name in used_names:
        name += "_"
    used_names.add(name)
    return name
