"""The project's studies, newest first. Only the results used most recently stay in memory."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from cardiorules.errors import UserError
from cardiorules.persistence.project_file import DataRecordMapper, map_study_data_records
from cardiorules.projects.studies import (
    build_study_record,
    make_study_name,
    make_unique_name,
    render_study_text,
)
from cardiorules.records.project import StudyRecord
from cardiorules.study.any_result import AnyResult, get_study_results
from cardiorules.study.result import StudyResult
from cardiorules_app.gui.tasks import RecoveryAction

MAX_LOADED_RESULTS = 30
_MAX_BYTES = 1 << 30
_BYTES_PER_PREDICTION = 8
_BYTES_PER_RULE = 400
_logger = logging.getLogger(__name__)


@dataclass(eq=False)
class HistoryEntry:
    record: StudyRecord
    original_result: AnyResult | None = None
    """None until a saved study is restored. Making the entry current starts the restoration."""
    current_result: AnyResult | None = None
    """`original_result` with the user's current risk threshold applied."""
    run_index: int = 0
    """Index of the displayed run."""
    status: str = ""
    """Why `original_result` is None. Empty before the first attempt to restore it."""
    recovery_action: RecoveryAction | None = None

    @property
    def name(self) -> str:
        """Distinct within the project."""
        return self.record.name

    @property
    def notes(self) -> str:
        return self.record.notes

    @property
    def needs_log(self) -> bool:
        return self.original_result is not None and not self.record.log

    def complete_log(self) -> None:
        """Render a pending log. A failure is only logged, so that it cannot prevent saving."""
        if self.original_result is not None and self.needs_log:
            try:
                self.record = replace(self.record, **render_study_text(self.original_result))
            except Exception:
                _logger.exception("The log of a study could not be rendered")

    def build_record(self) -> StudyRecord:
        """Return `record` with the displayed run and the current risk threshold."""
        threshold, result = self.record.threshold, self.current_result
        if isinstance(result, StudyResult):
            threshold = None if result is self.original_result else result.config.decision.threshold
        return replace(self.record, run_index=self.run_index, threshold=threshold)


class ResultHistory(QObject):
    changed = Signal()
    """Emitted when `current_entry` or its result changes."""
    entries_changed = Signal()
    """Emitted when a name, a note, a status or the list changes without a new current result."""
    study_added = Signal()
    """Emitted before `changed`."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.entries: list[HistoryEntry] = []
        self.current_entry: HistoryEntry | None = None
        self._loaded_entries: list[HistoryEntry] = []
        """The entries that have a result, most recently used first."""
        self.wait_until_saved: Callable[[], object] = lambda: None
        """Blocks until the entries are on disk. A task calls it before a result is shown."""

    def add_result(self, result: AnyResult, record: StudyRecord | None = None) -> None:
        """Add and select a study. A worker thread can precompute `record`, which may be slow."""
        record = record or build_study_record(result)
        name = record.name or make_study_name(result, [entry.record for entry in self.entries])
        name = make_unique_name(name, [entry.name for entry in self.entries])
        entry = HistoryEntry(replace(record, name=name), result, result)
        self.entries, self.current_entry = [entry, *self.entries], entry
        self.study_added.emit()
        self.set_current_entry(entry)

    def load_studies(self, records: Sequence[StudyRecord]) -> None:
        """Replace all entries with `records`, which are oldest first, and select none."""
        self.entries = [HistoryEntry(each, run_index=each.run_index) for each in reversed(records)]
        self._loaded_entries = []
        self.set_current_entry(None)

    def set_current_entry(self, entry: HistoryEntry | None) -> None:
        self.current_entry = entry
        if entry is not None and entry.original_result is not None:
            self._release_old_results(entry)
        self.changed.emit()

    def edit_entry(self, entry: HistoryEntry, name: str, notes: str) -> None:
        """Set the name and notes of `entry`. Raise `UserError` for an empty or duplicate name."""
        if not (name := " ".join(name.split())):
            raise UserError("Give the study a name.")
        if any(other.name == name for other in self.entries if other is not entry):
            raise UserError(f"Another study is named “{name}”. Choose another name.")
        entry.record = replace(entry.record, name=name, notes=notes.strip())
        self.entries_changed.emit()

    def remove_entry(self, entry: HistoryEntry) -> None:
        self.entries = [other for other in self.entries if other is not entry]
        self._loaded_entries = [other for other in self._loaded_entries if other is not entry]
        is_current = entry is self.current_entry
        self.set_current_entry(next(iter(self.entries), None) if is_current else self.current_entry)

    def set_results(self, entry: HistoryEntry, original: AnyResult, current: AnyResult) -> None:
        """Attach the restored results to `entry`, unless it has been removed."""
        if entry in self.entries:
            entry.original_result, entry.current_result = original, current
            entry.status, entry.recovery_action = "", None
            self._release_old_results(entry)
            (self.changed if entry is self.current_entry else self.entries_changed).emit()

    def set_status(self, entry: HistoryEntry, status: str, action: RecoveryAction | None) -> None:
        entry.status, entry.recovery_action = status, action
        self.entries_changed.emit()

    def map_data_records(self, convert: DataRecordMapper) -> None:
        """Apply `convert` to every data reference, and allow failed restorations to be retried."""
        for entry in self.entries:
            entry.record, entry.status = map_study_data_records(entry.record, convert), ""

    def _release_old_results(self, used_entry: HistoryEntry) -> None:
        loaded = [used_entry, *(other for other in self._loaded_entries if other is not used_entry)]
        while len(loaded) > 2 and (
            len(loaded) > MAX_LOADED_RESULTS or _estimate_bytes(loaded) > _MAX_BYTES
        ):
            entry = loaded.pop(-2 if loaded[-1] is self.current_entry else -1)
            entry.complete_log()
            entry.record = entry.build_record()
            entry.original_result = entry.current_result = None
        self._loaded_entries = loaded


def _estimate_bytes(entries: list[HistoryEntry]) -> int:
    """Estimate the memory used by distinct columns and by each model's rules and predictions."""
    originals = (entry.original_result for entry in entries if entry.original_result is not None)
    results = [result for original in originals for result in get_study_results(original)]
    tables = {
        table for result in results for table in (result.prepared.data, result.cohort.predictors)
    }
    columns = {column for table in tables for column in table.columns}
    return sum(column.codes.nbytes + column.levels.nbytes for column in columns) + sum(
        split.test_row_count * _BYTES_PER_PREDICTION * (len(result.cohort.classes) + 2)
        + len(split.pipeline.model.rules) * _BYTES_PER_RULE
        for result in results
        for run in result.runs
        for split in run.scored_splits
    )
