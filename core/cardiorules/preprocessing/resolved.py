"""A dataset with its configuration resolved, and the cohort that results."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.outcome import ClassOutcome
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.preprocessing.class_detection import is_likely_class
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.follow_up import FollowUpColumns
from cardiorules.preprocessing.identifiers import count_repeated_rows
from cardiorules.preprocessing.labels import to_nominal
from cardiorules.preprocessing.leakage import LeakageScreen
from cardiorules.preprocessing.patient_groups import (
    Duplicates,
    assign_patient_groups,
    find_duplicates,
)
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.base import Exclusion, PipelineState


@dataclass(frozen=True, eq=False)
class ResolvedData:
    """A dataset after the fixed steps, with its class, event and column roles resolved."""

    data: Dataset
    """The dataset before any step."""
    state: PipelineState
    data_config: DataConfig
    """The configuration, with `class_` and `event` resolved where possible."""
    roles: dict[str, Role]
    outcome: Column | None
    """The class as a nominal column of `table`, including missing values."""
    event: int | None
    patient_id: str | None
    is_class_inferred: bool
    follow_up_columns: FollowUpColumns | None = field(default=None, kw_only=True)
    """Set for a time-to-event question. `table` then lacks the rows that it leaves out."""

    @property
    def table(self) -> Dataset:
        """The table after the fixed steps, including rows with a missing class."""
        return self.state.table

    def get_column_names(self, *roles: Role) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles.items() if role in roles)

    @cached_property
    def class_candidates(self) -> tuple[str, ...]:
        return tuple(
            column.name
            for column in self.table.columns
            if column.name == self.data_config.class_
            or (is_likely_class(column) and np.count_nonzero(column.level_counts) > 1)
        )

    @cached_property
    def screen(self) -> LeakageScreen:
        assert self.outcome is not None, "outcome is None: there is nothing to screen against"
        rows_per_patient = len(self.row_indices) / max(self.patient_count, 1)
        return LeakageScreen(self.outcome, self.event, len(self.roles), rows_per_patient)

    @property
    def duplicates(self) -> Duplicates:
        return find_duplicates(self.state.original)

    @property
    def is_grouping_duplicates(self) -> bool:
        copies_together = self.data_config.copies_together
        return (
            self.duplicates.exceeds_chance
            if copies_together is None
            else copies_together and self.duplicates.count > 0
        )

    @property
    def exclusions(self) -> tuple[Exclusion, ...]:
        """The reasons and counts of the rows excluded from the cohort, in order of exclusion."""
        if self.outcome is None or not self.outcome.missing_count:
            return self.state.exclusions
        missing_class = Exclusion(f"no value for {self.outcome.name}", self.outcome.missing_count)
        return (*self.state.exclusions, missing_class)

    @cached_property
    def row_indices(self) -> IntArray:
        """The index in `data` of each cohort row."""
        row_indices = (
            np.arange(len(self.data)) if self.state.row_indices is None else self.state.row_indices
        )
        if self.outcome is None or not self.outcome.missing_count:
            return row_indices
        return np.compress(self.outcome.codes != MISSING, row_indices)

    @cached_property
    def groups(self) -> IntArray | None:
        """The patient group ID of each cohort row, or None if no patient has several rows."""
        identifier = self.data[self.patient_id].take(self.row_indices) if self.patient_id else None
        duplicate_group_ids = (
            self.duplicates.group_ids[self.row_indices] if self.is_grouping_duplicates else None
        )
        return assign_patient_groups(identifier, duplicate_group_ids)

    @cached_property
    def first_row_indices(self) -> IntArray:
        """The cohort index of each patient group's first row."""
        if self.groups is None:
            return np.arange(len(self.row_indices))
        # Group IDs are in order of appearance, so each new group raises the running maximum.
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.groups), prepend=-1))

    @property
    def patient_count(self) -> int:
        return len(self.row_indices if self.groups is None else self.first_row_indices)

    @property
    def export_table(self) -> Dataset:
        """The cohort as a table for export, with the class last and the identifier if it repeats.

        Learned steps are not applied: fitting them on all rows would leak into any later test.
        """
        cohort = self.cohort
        columns = (*cohort.predictors.columns, cohort.outcome)
        weights = cohort.weights
        if self.follow_up_columns is not None and self.outcome is not None:
            table = self.table.with_columns(self.outcome).take(self.outcome.codes != MISSING)
            status, *others = table.select(self.follow_up_columns.column_names).columns
            columns, weights = (*cohort.predictors.columns, *others, status), table.weights
        if self.patient_id and self.patient_id not in cohort.predictors:
            identifier = self.data[self.patient_id].take(self.row_indices)
            columns = (identifier, *columns) if count_repeated_rows(identifier) else columns
        return replace(cohort.predictors, columns=columns, weights=weights)

    @cached_property
    def cohort_error(self) -> str | None:
        """The message of the error that accessing `cohort` raises, or None."""
        try:
            _ = self.cohort
        except UserError as error:
            return str(error)
        return None

    @cached_property
    def cohort(self) -> Cohort:
        outcome = self._validate_outcome()
        names = self.get_column_names(Role.PREDICTOR)
        if not names:
            raise UserError("No attribute is left to predict from. Restore at least one.")
        columns = (self.table[name] for name in names)
        predictors = replace(
            self.table,
            columns=tuple(to_nominal(c) if c.type is ColumnType.TEXT else c for c in columns),
            notices=(),
        )
        cohort = Cohort(predictors, ClassOutcome.from_column(outcome, self.event))
        cohort = cohort.take(outcome.codes != MISSING) if outcome.missing_count else cohort
        if self.follow_up_columns is not None:
            table = self.table.select(self.follow_up_columns.column_names)
            cohort = self.follow_up_columns.build_cohort(
                cohort, table.take(outcome.codes != MISSING), self.data_config.horizon
            )
        return replace(cohort, groups=self.groups, row_indices=self.row_indices)

    def _validate_outcome(self) -> Column:
        if not len(self.table):
            raise UserError(
                "No row is left after the preparation steps. Undo the one that chose the rows."
                if len(self.data)
                else "The file has no rows of data, so there is nothing to mine."
            )
        if self.outcome is None:
            candidates = self.class_candidates
            raise UserError(
                "The last column cannot be the outcome. Choose the outcome (class) from "
                f"{', '.join(candidates)}."
                if candidates
                else "No column can be the outcome: it needs labels or a few whole numbers. "
                "Cut a measurement into bands to make one."
            )
        present_labels = self.outcome.levels[self.outcome.level_counts > 0]
        # With times, a cohort in which everyone has the event is valid.
        if len(present_labels) < (2 if self.follow_up_columns is None else 1):
            description = (
                f"only one value, “{present_labels[0]}”"
                if len(present_labels)
                else "no value in any row"
            )
            raise UserError(
                f"The outcome “{self.outcome.name}” has {description}, and rules "
                "need two to tell apart. "
                "Choose another outcome."
            )
        return self.outcome
