"""Observable model of the study options that the controls edit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QObject, Signal

from cardiorules.data.column import Column
from cardiorules.errors import UserError
from cardiorules.feature_selection.registry import find_runtime_check
from cardiorules.models.base import Method, MethodOptions
from cardiorules.models.registry import METHODS
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.roles import Role
from cardiorules.study.config import (
    Options,
    get_field_names,
    get_field_values,
)
from cardiorules.study.options import EVENT_OPTIONS, OPTIONS, get_method
from cardiorules.study.term_options import TERM_OPTIONS, drop_stale_terms
from cardiorules.study.validation import drop_inapplicable
from cardiorules_app.gui.state.dataset import DatasetModel

_DATA_CONFIG_FIELDS = get_field_names(DataConfig)
_METHOD_OPTIONS = tuple(name for name in get_field_names(MethodOptions) if name in OPTIONS)
_CLASS_DEPENDENT_OPTIONS = ("only_class", "costs", "threshold", "prevalence")


class SettingsModel(QObject):
    """Retains requested options that are currently inapplicable; `options` omits them."""

    changed = Signal()

    def __init__(self, dataset_model: DatasetModel) -> None:
        super().__init__(dataset_model)
        self.dataset_model = dataset_model
        self._requested_options: dict[str, Any] = {}
        self._outcome_key: tuple[object, ...] = ()
        self._options_by_outcome: dict[tuple[object, ...], dict[str, Any]] = {}
        """The class-dependent options of earlier outcomes, which return on Undo."""
        dataset_model.changed.connect(self._on_dataset_changed)
        self.changed.connect(lambda: dataset_model.set_method_name(self.method.name))

    @property
    def classes(self) -> tuple[str, ...]:
        outcome = self.dataset_model.prepared.outcome if self.dataset_model.prepared else None
        return () if outcome is None else outcome.attribute.values

    @property
    def has_event(self) -> bool:
        return (
            self.dataset_model.prepared is not None
            and self.dataset_model.prepared.event is not None
        )

    @property
    def predictors(self) -> list[Column]:
        if (prepared := self.dataset_model.prepared) is None:
            return []
        return [prepared.table[name] for name in prepared.get_column_names(Role.PREDICTOR)]

    @property
    def has_rules(self) -> bool:
        return self.method.has_rules

    @property
    def options(self) -> dict[str, Any]:
        """The options that are set and applicable, as input for `build_config`."""
        options = (
            self._requested_options
            if self.has_event
            else _drop_options(self._requested_options, EVENT_OPTIONS)
        )
        if any(options.get(name) for name in TERM_OPTIONS):
            options = drop_stale_terms(options, self.predictors)
        return drop_inapplicable(get_field_values(self.dataset_model.data_config) | options)

    @property
    def requested_options(self) -> dict[str, Any]:
        """The options that the user has set, whether or not they apply."""
        return dict(self._requested_options)

    @property
    def method(self) -> Method:
        return get_method(self._requested_options)

    def set_options(self, **changes: Any) -> None:
        """Apply `changes`; a value of None resets that option to its default."""
        if changes.get("method", self.method.name) != self.method.name:
            self._options_by_outcome = {}
            self._requested_options = _drop_options(
                self._requested_options, (*_METHOD_OPTIONS, "threshold")
            )
        merged = self._requested_options | changes
        self._requested_options = {
            name: value for name, value in merged.items() if value is not None
        }
        self.changed.emit()

    def replace_options(self, options: Options) -> None:
        """Replace all options except `runs` and the `DataConfig` fields, as for a recipe or log."""
        self._requested_options, self._options_by_outcome = {}, {}
        self.set_options(**_drop_options(options, (*_DATA_CONFIG_FIELDS, "runs")))

    def reset_options(self) -> None:
        self.replace_options({})

    def clear_options(self) -> None:
        """Reset the options and the tracked outcome, for another project."""
        self._outcome_key = ()
        self.reset_options()

    def get_method_warning(self, method: str, select: str | None = None) -> str | None:
        """Return the runtime warning of `method` or the selector `select` for the cohort."""
        get_warning = find_runtime_check(METHODS[method], select)
        if get_warning is None or self.dataset_model.prepared is None:
            return None
        try:
            return get_warning(self.dataset_model.prepared.cohort)
        except UserError:
            return None

    def get_disabled_reason(self, name: str) -> str | None:
        reason = OPTIONS[name].get_disabled_reason(self.options)
        if reason is None and name in EVENT_OPTIONS and not self.has_event:
            return "Choose the event first."
        return reason

    def _on_dataset_changed(self) -> None:
        data_config = (
            self.dataset_model.prepared.data_config if self.dataset_model.prepared else DataConfig()
        )
        outcome = (data_config.class_, data_config.event, self.classes)
        if outcome != self._outcome_key:
            options = self._requested_options
            self._options_by_outcome[self._outcome_key] = {
                name: options[name] for name in _CLASS_DEPENDENT_OPTIONS if name in options
            }
            independent_options = _drop_options(options, _CLASS_DEPENDENT_OPTIONS)
            self._requested_options = independent_options | self._options_by_outcome.get(
                outcome, {}
            )
            self._outcome_key = outcome
        self.changed.emit()


def _drop_options(options: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}
