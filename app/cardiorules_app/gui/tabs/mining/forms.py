"""Forms for the outcome, the option groups and the rule filter."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QCheckBox, QGridLayout

from cardiorules.data.notice import format_count
from cardiorules.rules.measures import FORMULA_LEGEND, MEASURES
from cardiorules.study.config import Options
from cardiorules.study.options import OPTIONS, Option, OptionGroup, get_method
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.state.settings import SettingsModel
from cardiorules_app.gui.widgets.form import Form
from cardiorules_app.gui.widgets.inputs import (
    ComboItem,
    NumberEdit,
    ValueComboBox,
    format_number_input,
)
from cardiorules_app.gui.widgets.text import create_label, format_tooltip, with_accessible_name

OptionControl = ValueComboBox | NumberEdit | QCheckBox

MORE_OPTIONS = "More options"
"""The title of the folded form that holds the rarely changed method and testing options."""
_MAIN_OPTION_NAMES = frozenset(
    ("method", "criterion", "pruning", "min_support", "min_confidence", "test", "train_percent")
)


def get_form_title(option: Option) -> str:
    """Return the title of the form that has the control of `option`."""
    has_main_form = option.group in (OptionGroup.METHOD, OptionGroup.TESTING)
    return MORE_OPTIONS if has_main_form and option.name not in _MAIN_OPTION_NAMES else option.group


class OutcomeForm(Form):
    """Selectors for the outcome column and its event value."""

    def __init__(self, dataset_model: DatasetModel) -> None:
        super().__init__()
        self._dataset_model = dataset_model
        self.outcome_combo, self.event_combo = ValueComboBox("Outcome"), ValueComboBox("Event")
        self.outcome_combo.setPlaceholderText("Choose…")
        self.warning_label = create_label("", "caution", wrap=True)
        self.add_row(
            "Outcome (class)", self.outcome_combo, "The column that the rules should predict."
        )
        self.add_row(
            "Event", self.event_combo, "The value of the outcome whose risk is worked out."
        )
        self.add_spanning_row(self.warning_label)
        self.outcome_combo.value_selected.connect(
            lambda name: dataset_model.update_config(lambda config: config.with_class(name))
        )
        self.event_combo.value_selected.connect(
            lambda value: dataset_model.update_config(lambda config: config.with_event(value))
        )
        dataset_model.changed.connect(self._refresh_view)

    def _refresh_view(self) -> None:
        if (prepared := self._dataset_model.prepared) is None:
            return
        config, outcome = prepared.data_config, prepared.outcome
        self.outcome_combo.set_items(((n, n, "") for n in prepared.class_candidates), config.class_)
        events: list[ComboItem] = []
        if outcome is not None:
            if prepared.event is None or len(outcome.levels) > 2:
                events.append((None, "None: all classes alike", ""))
            events += (
                (
                    value,
                    f"{outcome.attribute.describe_value(value)}  "
                    f"({format_count(int(row_count), 'row')})",
                    "",
                )
                for value, row_count in zip(outcome.levels, outcome.level_counts, strict=True)
            )
        self.event_combo.set_items(events, config.event if prepared.event is not None else None)
        self.set_row_visible(self.event_combo, outcome is not None)
        self.warning_label.setText(
            "Which column holds the outcome? Choose it above."
            if outcome is None
            else f"“{outcome.name}” is a guess. Check that it is your outcome."
        )
        self.set_row_visible(self.warning_label, outcome is None or prepared.is_class_inferred)


class OptionForm(Form):
    """The controls of the `OPTIONS` whose `get_form_title` is `title`.

    A control that does not apply to the method or test is hidden. One that conflicts with another
    option is disabled, with the reason in its tooltip.
    """

    def __init__(self, settings_model: SettingsModel, title: str) -> None:
        super().__init__()
        self._settings_model = settings_model
        self.controls: dict[str, OptionControl] = {}
        self._summary_label = create_label("", "muted", wrap=True)
        # "runs" has no control: the Start and Run buttons set it.
        for option in (
            o for o in OPTIONS.values() if get_form_title(o) == title and o.name != "runs"
        ):
            self.controls[option.name] = self._create_control(option)
            self.add_row(option.title, self.controls[option.name], option.help)
            if option.name == "method":
                self.add_spanning_row(self._summary_label)
        settings_model.changed.connect(self._refresh_view)

    def format_summary(self) -> str:
        """Return the explicitly set options as comma-separated text."""
        options = self._settings_model.options
        parts = []
        for name in self.controls:
            option, value = OPTIONS[name], options.get(name)
            if isinstance(value, str) and value in option.choices:
                parts.append(option.choices[value].title)
            elif isinstance(value, bool):
                parts += [option.title.lower()] * value
            elif value is not None:
                parts.append(f"{option.title.lower()} {format_number_input(value)}")
        return ", ".join(parts)

    def _create_control(self, option: Option) -> OptionControl:
        set_value = partial(self._set_option, option.name)
        if option.choices:
            combo = ValueComboBox(option.title)
            combo.value_selected.connect(set_value)
            return combo
        if option.type is bool:
            checkbox = with_accessible_name(QCheckBox(), option.title)
            checkbox.clicked.connect(lambda: set_value(checkbox.isChecked()))
            return checkbox
        edit = NumberEdit(option.title)
        edit.value_edited.connect(set_value)
        return edit

    def _set_option(self, name: str, value: object) -> None:
        changes = {name: value}
        if name == "train_percent" and self._settings_model.method.default_test != "split":
            # Otherwise emptying the field would restore the default test, which hides the field.
            changes["test"] = "split"
        self._settings_model.set_options(**changes)

    def _refresh_view(self) -> None:
        options = self._settings_model.options
        method = get_method(options)
        self._summary_label.setText(method.summary)
        for name, control in self.controls.items():
            option, reason = OPTIONS[name], self._settings_model.get_disabled_reason(name)
            is_inapplicable = option.check_applicable is None or option.group is OptionGroup.TESTING
            is_inapplicable |= option.group is OptionGroup.METHOD and not method.predicts
            self.set_row_visible(control, not (reason and is_inapplicable))
            control.setEnabled(reason is None)
            explanation = option.help
            if isinstance(control, ValueComboBox):
                control.set_items(_build_combo_items(option, options), option.get_value(options))
                choice = option.choices.get(str(option.get_value(options)))
                explanation += f"\n\n{choice.title}: {choice.summary}" if choice else ""
            elif isinstance(control, NumberEdit):
                control.set_value(options.get(name))
                control.setPlaceholderText(reason or _format_default(option, options))
            else:
                control.setChecked(bool(option.get_value(options)))
            control.setToolTip(format_tooltip(reason or explanation))


def _build_combo_items(option: Option, options: Options) -> list[ComboItem]:
    items: list[ComboItem] = [
        (name, *choice) for name, choice in option.get_choices(options).items()
    ]
    return [(None, "None", ""), *items] if option.get_default(options) is None else items


def _format_default(option: Option, options: Options) -> str:
    if option.name == "threshold":
        uses_event_rate = get_method(options).uses_threshold
        return "The event rate" if uses_event_rate else "None: the likeliest class"
    is_automatic = option.check_applicable is None or option.group is OptionGroup.TESTING
    fallback = "Chosen from the data" if is_automatic else "Not used"
    return format_number_input(option.get_default(options)) or fallback


class RuleFilterForm(Form):
    """A checkbox and a minimum for each rule measure, and the single-class option."""

    def __init__(self, settings_model: SettingsModel) -> None:
        super().__init__()
        self._settings_model = settings_model
        self.checkboxes: dict[str, QCheckBox] = {}
        self.threshold_edits: dict[str, NumberEdit] = {}
        grid = QGridLayout()
        grid.setVerticalSpacing(3)
        grid.setHorizontalSpacing(6)
        grid_row_count = (len(MEASURES) + 1) // 2
        for index, (name, measure) in enumerate(MEASURES.items()):
            checkbox = self.checkboxes[name] = QCheckBox(measure.title)
            edit = self.threshold_edits[name] = NumberEdit(f"Least {measure.title}")
            edit.setFixedWidth(54)
            checkbox.setMinimumHeight(self.fontMetrics().height() + 6)
            edit.setPlaceholderText("any")
            edit.setProperty("role", "small")
            for widget in (checkbox, edit):
                widget.setToolTip(
                    format_tooltip(f"{measure.explanation}\n\n{measure.formula}\n{FORMULA_LEGEND}")
                )
            checkbox.clicked.connect(partial(self._on_checkbox_clicked, name))
            edit.value_edited.connect(partial(self._set_threshold, name))
            column_group, row_index = divmod(index, grid_row_count)
            grid.addWidget(checkbox, row_index, 3 * column_group)
            grid.addWidget(edit, row_index, 3 * column_group + 1)
        grid.setColumnStretch(2, 1)
        self.add_spanning_row(grid)
        self.only_class_combo = ValueComboBox("Rules for")
        self.only_class_combo.value_selected.connect(
            lambda value: settings_model.set_options(only_class=value)
        )
        self.add_row(
            "Rules for", self.only_class_combo, "Keep the rules of all classes, or of just one."
        )
        settings_model.changed.connect(self._refresh_view)

    def format_summary(self) -> str:
        options = self._settings_model.options
        parts = (
            [format_count(len(options.get("at_least", {})), "threshold")]
            if options.get("at_least", {})
            else []
        )
        return ", ".join([*parts, "one class"] if options.get("only_class") is not None else parts)

    def _on_checkbox_clicked(self, name: str, *_: object) -> None:
        is_checked = self.checkboxes[name].isChecked()
        self._set_threshold(name, 0 if is_checked else None)
        if is_checked:
            self.threshold_edits[name].setFocus()
            self.threshold_edits[name].selectAll()

    def _set_threshold(self, name: str, minimum: object) -> None:
        thresholds = {**self._settings_model.options.get("at_least", {}), name: minimum}
        self._settings_model.set_options(
            at_least={n: value for n, value in thresholds.items() if value is not None}
        )

    def _refresh_view(self) -> None:
        options = self._settings_model.options
        for name in MEASURES:
            self.checkboxes[name].setChecked(name in options.get("at_least", {}))
            self.threshold_edits[name].set_value(options.get("at_least", {}).get(name))
        classes = ((value, f"Only {value}", "") for value in self._settings_model.classes)
        self.only_class_combo.set_items(
            [(None, "All class values", ""), *classes], options.get("only_class")
        )
