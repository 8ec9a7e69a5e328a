"""The controls of a time-to-event question: time, unit, horizon and competing event."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum

import numpy as np

from cardiorules.data.follow_up import UNITS_PER_YEAR, FollowUp
from cardiorules.data.schema import ColumnType
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.preprocessing.follow_up import FollowUpColumns
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.study.answers import is_reproduction
from cardiorules_app.gui.dialogs.follow_up import DateRangeDialog, HorizonDialog, list_date_names
from cardiorules_app.gui.state.settings import SettingsModel
from cardiorules_app.gui.widgets.form import Form
from cardiorules_app.gui.widgets.inputs import ComboItem, ValueComboBox
from cardiorules_app.gui.widgets.text import create_label


class _Command(Enum):
    """The value of a combo item that is not a setting."""

    OPEN_DIALOG = "open dialog"


class FollowUpForm(Form):
    """Shows only the time selector in a class study, and nothing if no column can be a time."""

    def __init__(self, settings_model: SettingsModel) -> None:
        super().__init__()
        self._settings_model, self._dataset_model = settings_model, settings_model.dataset_model
        self.time_combo = self._add_combo(
            "Follow-up time",
            "How long each patient was followed: until the event, or until last seen without it.",
        )
        self.unit_combo = self._add_combo("Time unit", "The unit of the follow-up time’s values.")
        self.horizon_combo = self._add_combo("Horizon", "Every risk is the risk by this time.")
        self.competing_combo = self._add_combo(
            "Competing event", "An event, such as death, after which the event cannot happen."
        )
        self.unit_combo.setPlaceholderText("Unknown")
        self.horizon_combo.setPlaceholderText("Choose…")
        self.error_label = create_label("", "caution", wrap=True)
        self.add_spanning_row(self.error_label)
        update_config = self._dataset_model.update_config
        self.time_combo.value_selected.connect(self._set_time)
        self.horizon_combo.value_selected.connect(self._set_horizon)
        self.unit_combo.value_selected.connect(
            lambda unit: update_config(lambda config: config.with_time_unit(unit))
        )
        self.competing_combo.value_selected.connect(
            lambda name: update_config(lambda config: replace(config, competing=name))
        )
        settings_model.changed.connect(self._refresh_view)

    def _add_combo(self, title: str, tooltip: str) -> ValueComboBox:
        combo = ValueComboBox(title)
        self.add_row(title, combo, tooltip)
        return combo

    def _set_time(self, time: str | _Command) -> None:
        is_unchanged = time == self._get_current_time()
        self._refresh_view()
        if isinstance(time, _Command):
            DateRangeDialog(self, self._dataset_model).open()
        elif not is_unchanged:
            self._dataset_model.update_config(lambda config: config.with_time(time))

    def _set_horizon(self, horizon: float | _Command | None) -> None:
        if isinstance(horizon, _Command):
            self._refresh_view()
            HorizonDialog(self, self._dataset_model, self.horizon_combo.value).open()
        else:
            self._dataset_model.update_config(lambda config: replace(config, horizon=horizon))

    def _get_current_time(self) -> str:
        """Return the `time` option that the study will use; "" for a class study."""
        prepared = self._dataset_model.prepared
        if prepared is None or prepared.follow_up_columns is None:
            return ""
        config = prepared.requested_config
        is_requested = bool(config.time or config.horizon or config.competing)
        if not is_requested and is_reproduction(prepared.data, [self._settings_model.method.name]):
            return ""
        return prepared.data_config.time or ""

    def _refresh_view(self) -> None:
        if (prepared := self._dataset_model.prepared) is None:
            return
        time = self._get_current_time()
        columns = prepared.follow_up_columns if time else None
        time_items = _list_time_items(prepared, columns)
        self.time_combo.set_items(time_items, time)
        self.setVisible(prepared.event is not None and len(time_items) > 1)
        for combo in (self.horizon_combo, self.competing_combo):
            self.set_row_visible(combo, columns is not None)
        self.set_row_visible(self.unit_combo, bool(columns and len(columns.event.time_names) == 1))
        self.error_label.setText((columns and prepared.cohort_error) or "")
        self.set_row_visible(self.error_label, bool(self.error_label.text()))
        if columns is None:
            return
        self.unit_combo.set_items(((unit, unit, "") for unit in UNITS_PER_YEAR), columns.unit)
        self.horizon_combo.set_items(*_list_horizon_items(prepared, columns))
        competing_items, competing = _list_competing_items(prepared, columns)
        self.competing_combo.set_items(competing_items, competing)
        self.set_row_visible(self.competing_combo, len(competing_items) > 1)


def _list_time_items(prepared: PreparedData, columns: FollowUpColumns | None) -> list[ComboItem]:
    """Return the detected times, the dates, and then every other measurement."""
    table, items = prepared.table, {"": "None"}
    if columns is not None:
        start, *ends = columns.event.time_names
        items[",".join((start, *ends))] = f"{start} to {' or '.join(ends)}" if ends else start
    names = [
        name
        for name in (*prepared.get_column_names(Role.FOLLOW_UP), *table.column_names)
        if table[name].type is ColumnType.NUMERIC
        and len(table[name].levels) > 2
        and name not in (prepared.data_config.class_, prepared.patient_id)
    ]
    items |= {name: name for name in names}
    none_item, *column_items = ((value, label, "") for value, label in items.items())
    has_dates = len(list_date_names(prepared)) > 1
    return [none_item, *[(_Command.OPEN_DIALOG, "Between dates…", "")] * has_dates, *column_items]


def _list_horizon_items(
    prepared: PreparedData, columns: FollowUpColumns
) -> tuple[list[ComboItem], float | None]:
    """Return the round times within the follow-up, and the current horizon."""
    horizon = prepared.requested_config.horizon
    items: list[ComboItem] = [] if horizon is None else [(None, "Default", "")]
    if prepared.cohort_error is None and isinstance(prepared.cohort.outcome, SurvivalOutcome):
        horizon = prepared.cohort.outcome.horizon
    follow_up = FollowUp(columns.time_name, columns.unit, horizon or 0.0)
    max_time = columns.event.read_times(prepared.table).max(initial=0.0)
    times = [time for time in follow_up.list_round_times() if time <= max_time]
    times += [] if horizon is None else [horizon]
    times_by_label = {follow_up.format_time(time): time for time in times}
    items += [
        (times_by_label[x], x, "") for x in sorted(times_by_label, key=times_by_label.__getitem__)
    ]
    return [*items, (_Command.OPEN_DIALOG, "Other…", "")], horizon


def _list_competing_items(
    prepared: PreparedData, columns: FollowUpColumns
) -> tuple[list[ComboItem], str | None]:
    """Return the other values of the status and the other outcomes, and the current choice."""
    status, competing = prepared.outcome, columns.competing
    assert status is not None, "outcome is None: follow_up_columns requires a status"
    items: dict[str | None, str] = {"": "None"}
    labels = [x for x in status.levels[status.level_counts > 0] if x not in columns.event.labels]
    if len(labels) > 1:
        items |= {label: status.attribute.format_equality(label) for label in labels}
    for name in prepared.get_column_names(Role.OUTCOME):
        if np.count_nonzero(prepared.table[name].level_counts) == 2:
            items[name] = name
    current: str | None = ""
    if competing is not None:
        current = competing.status
        if competing.status == status.name:
            # Only the default can name several values.
            current = competing.labels[0] if len(competing.labels) == 1 else None
        items.setdefault(current, columns.competing_name or "")
    return [(value, label, "") for value, label in items.items()], current
