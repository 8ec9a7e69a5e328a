"""Dialogs for a follow-up time between dates, and for a horizon that is not a round time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import PreparedData, prepare_data
from cardiorules.progress import Progress
from cardiorules_app.gui.dialogs.base import (
    AsyncValidatedDialog,
    CommitCallback,
    ValidationTask,
    require_prepared_data,
)
from cardiorules_app.gui.dialogs.fields import create_form_layout
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.inputs import NumberEdit, ValueComboBox


def list_date_names(prepared: PreparedData) -> list[str]:
    return [column.name for column in prepared.table.columns if column.type is ColumnType.DATE]


class DateRangeDialog(AsyncValidatedDialog):
    """Requires at least two date columns."""

    def __init__(self, parent: QWidget, dataset_model: DatasetModel) -> None:
        prepared, form = require_prepared_data(dataset_model), create_form_layout()
        names, columns = list_date_names(prepared), prepared.follow_up_columns
        is_dated = columns is not None and len(columns.event.time_names) > 1
        selected = (*(columns.event.time_names if columns and is_dated else names[:2]), None)
        items = [(name, name, "") for name in names]
        self._combos = [ValueComboBox(title) for title in ("Start", "End", "If the end is empty")]
        for combo, value in zip(self._combos, selected, strict=False):
            is_optional = combo is self._combos[-1]
            combo.set_items([*[(None, "Leave the patient out", "")] * is_optional, *items], value)
            form.addRow(combo.accessibleName(), combo)
        super().__init__(
            parent,
            dataset_model,
            "Time between dates",
            "The follow-up is the days from the start to the end. If only patients with the event "
            "have an end date, choose the date of last contact for the others.",
            form,
            self._create_task,
            "Use these dates",
        )

    def _create_task(self) -> ValidationTask:
        names = [str(combo.value) for combo in self._combos if combo.value is not None]
        if len(set(names)) < len(names):
            raise UserError("Choose a different column for each date.")
        return _create_validation_task(self._dataset_model, lambda c: c.with_time(",".join(names)))


class HorizonDialog(AsyncValidatedDialog):
    def __init__(self, parent: QWidget, dataset_model: DatasetModel, horizon: object) -> None:
        columns, form = require_prepared_data(dataset_model).follow_up_columns, create_form_layout()
        assert columns is not None, "follow_up_columns is None: a class study has no horizon"
        self._edit = NumberEdit("Horizon")
        self._edit.set_value(horizon)
        self._edit.selectAll()
        form.addRow(f"Horizon, in {columns.unit or 'the unit of the time'}", self._edit)
        super().__init__(
            parent,
            dataset_model,
            "Horizon",
            "Every risk is the risk of the event by this time.",
            form,
            self._create_task,
            "Set the horizon",
        )

    def _create_task(self) -> ValidationTask:
        horizon = self._edit.value
        if not isinstance(horizon, int | float) or not 0 < horizon < math.inf:
            raise UserError("The horizon must be a number above 0.")
        return _create_validation_task(self._dataset_model, lambda c: replace(c, horizon=horizon))


def _create_validation_task(
    dataset_model: DatasetModel, change: Callable[[DataConfig], DataConfig]
) -> ValidationTask:
    """Return a task that raises `UserError` unless the data has a cohort after `change`."""
    data, config = require_prepared_data(dataset_model).data, change(dataset_model.data_config)

    def validate_config(progress: Progress) -> CommitCallback:
        _ = prepare_data(data, config).cohort
        return lambda: dataset_model.update_config(lambda _: config)

    return validate_config
