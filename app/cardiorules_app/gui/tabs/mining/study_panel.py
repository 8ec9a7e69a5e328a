"""The study panel of the Data Mining tab: study options and the actions that start a study."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame

from cardiorules.data.notice import format_count, format_list
from cardiorules.errors import UserError
from cardiorules.study.assessment import build_cohort_table, list_baseline_columns
from cardiorules.study.comparison import DEFAULT_RUN_COUNT
from cardiorules.study.options import OptionGroup
from cardiorules.study.recipes import RECIPES, Recipe
from cardiorules.study.validation import build_config
from cardiorules_app.gui.controllers.study import StudyController
from cardiorules_app.gui.dialogs.assessment import ASSESSMENT_TITLE, AssessmentDialog
from cardiorules_app.gui.dialogs.predictors import PredictorsRow
from cardiorules_app.gui.dialogs.study_options import (
    ClusterDialog,
    CompareMethodsDialog,
    CostMatrixDialog,
)
from cardiorules_app.gui.state.settings import SettingsModel
from cardiorules_app.gui.tabs.mining.external_validation import TestFileRow
from cardiorules_app.gui.tabs.mining.follow_up_form import FollowUpForm
from cardiorules_app.gui.tabs.mining.forms import (
    MORE_OPTIONS,
    OptionForm,
    OutcomeForm,
    RuleFilterForm,
)
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.layouts import (
    CollapsibleSection,
    create_hbox,
    create_panel,
    create_scroll_area,
    create_vbox,
)
from cardiorules_app.gui.widgets.text import (
    create_button,
    create_label,
    create_menu_button,
    escape_mnemonics,
    format_tooltip,
)

_WIDTH_IN_CHARACTERS = 33
_MARGIN = 10
_THESIS_METHOD = "thesis"


class StudyPanel(QFrame):
    def __init__(self, settings_model: SettingsModel, study_controller: StudyController) -> None:
        super().__init__()
        self._settings_model, self._study_controller = settings_model, study_controller
        self._recipe: tuple[Recipe, object] | None = None
        self._method_name = settings_model.method.name
        self.setProperty("role", "card")
        self._create_actions()
        self.outcome_form = OutcomeForm(settings_model.dataset_model)
        self.follow_up_form = FollowUpForm(settings_model)
        self.option_forms = {
            title: OptionForm(settings_model, title) for title in (*OptionGroup, MORE_OPTIONS)
        }
        self.test_file_row = TestFileRow(settings_model, self.option_forms[OptionGroup.TESTING])
        self._assessment_label = create_label("", "muted", wrap=True)
        self.rule_filter_form = RuleFilterForm(settings_model)
        self._clear_matrix_button = create_button(
            "Clear matrix", lambda: settings_model.set_options(costs=None), "link"
        )
        self.option_forms[OptionGroup.COSTS].add_spanning_row(
            create_hbox(
                self.cost_matrix_action.create_button("link"),
                self._clear_matrix_button,
                None,
                self.sweep_action.create_button("link"),
            )
        )
        self.rule_filter_section = CollapsibleSection(
            "Keep rules with at least", self.rule_filter_form
        )
        self.sections = {
            title: CollapsibleSection(str(title), self.option_forms[title])
            for title in (MORE_OPTIONS, OptionGroup.SELECTION, OptionGroup.COSTS)
        }

        recipes_button, self.recipe_menu = create_menu_button("Recipes")
        recipes_button.setToolTip(format_tooltip("Set the controls as a published study did"))
        self.recipe_menu.setTitle("Recipes")
        for recipe in RECIPES.values():
            action = self.recipe_menu.addAction(
                escape_mnemonics(recipe.title), partial(self._apply_recipe, recipe)
            )
            action.setToolTip(format_tooltip(f"{recipe.summary}\n\n{recipe.citation}"))
        self.recipe_menu.addSeparator()
        self.recipe_menu.addAction("Default settings", settings_model.reset_options)
        self._recipe_label = create_label("", "muted", wrap=True)
        controls = create_vbox(
            create_hbox(create_label("Question", "question"), None, recipes_button),
            self._recipe_label,
            self.outcome_form,
            self.follow_up_form,
            _create_separator(),
            self.option_forms[OptionGroup.METHOD],
            PredictorsRow(settings_model),
            self.option_forms[OptionGroup.TESTING],
            _create_separator(),
            self.rule_filter_section,
            *self.sections.values(),
            create_hbox(self.assessment_action.create_button("link"), None),
            self._assessment_label,
            None,
            margin=_MARGIN,
            spacing=5,
        )
        scroll_area = self._scroll_area = create_scroll_area(controls)
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)

        self.warning_label = create_label("", "caution", wrap=True)
        self.start_button = self.start_action.create_button("primary")
        buttons = create_vbox(
            self.warning_label,
            create_hbox(
                self.start_button,
                self.repeat_action.create_button(),
                stretch_item=self.start_button,
            ),
            create_hbox(
                self.compare_criteria_action.create_button(),
                self.compare_methods_action.create_button(),
            ),
            margin=10,
            spacing=6,
        )
        self.setLayout(
            create_vbox(
                scroll_area,
                _create_separator(),
                create_panel(buttons),
                stretch_item=scroll_area,
                spacing=0,
            )
        )
        self._fit_width()
        settings_model.changed.connect(self._refresh_view)
        settings_model.dataset_model.task_runner.changed.connect(self._update_actions)
        self._update_actions()

    def showEvent(self, event: QShowEvent) -> None:
        self._fit_width()

    def _fit_width(self) -> None:
        """Leave room for the widest form, folded or not, beside the scroll bar."""
        forms = (self.rule_filter_form, *self.option_forms.values())
        content_width = max(
            _WIDTH_IN_CHARACTERS * self.fontMetrics().horizontalAdvance("M") + _MARGIN,
            *(form.minimumSizeHint().width() for form in forms),
        )
        scroll_bar_width = self._scroll_area.verticalScrollBar().sizeHint().width()
        self.setFixedWidth(content_width + scroll_bar_width + 2 * (_MARGIN + self.frameWidth()))

    def _create_actions(self) -> None:
        settings_model, study_controller = self._settings_model, self._study_controller
        self.start_action = CommandAction(
            self,
            "Start",
            study_controller.start_study,
            "Run the study once",
            "Ctrl+R",
            study_controller.get_start_error,
        )
        self.repeat_action = CommandAction(
            self,
            f"Run {DEFAULT_RUN_COUNT} times",
            study_controller.start_repeated_runs,
            "Repeat the study on fresh splits (by default, percentage splits), "
            "and write a log of each beside the file",
            "Ctrl+Shift+R",
            study_controller.get_repeat_error,
        )
        self.compare_criteria_action = CommandAction(
            self,
            "Compare criteria",
            study_controller.start_comparison,
            f"Try every splitting criterion on the same {DEFAULT_RUN_COUNT} splits",
            "Ctrl+K",
            study_controller.get_compare_criteria_error,
        )
        self.compare_methods_action = CommandAction(
            self,
            "Compare methods…",
            lambda: CompareMethodsDialog(self, settings_model, study_controller).open(),
            f"Try several methods on the same {DEFAULT_RUN_COUNT} splits",
            "Ctrl+Shift+K",
            study_controller.get_compare_methods_error,
        )
        self.sweep_action = CommandAction(
            self,
            "Sweep costs",
            study_controller.start_cost_sweep,
            "Try a range of costs, and chart sensitivity against specificity",
            get_disabled_reason=study_controller.get_sweep_error,
        )
        self.cost_matrix_action = CommandAction(
            self,
            "Cost matrix…",
            lambda: CostMatrixDialog(self, settings_model).open(),
            "Give every kind of mistake its own cost",
            get_disabled_reason=self._get_prediction_error,
        )
        self.assessment_action = CommandAction(
            self,
            f"{ASSESSMENT_TITLE}…",
            self._edit_assessment,
            "Score the model in subgroups, and compare it with established scores",
            get_disabled_reason=self._get_prediction_error,
        )
        self.study_actions = (
            self.start_action,
            self.repeat_action,
            self.compare_criteria_action,
            self.compare_methods_action,
            self.sweep_action,
            self.assessment_action,
            CommandAction(
                self, "Use a cluster…", lambda: ClusterDialog(self, study_controller).open()
            ),
        )

    def _get_prediction_error(self) -> str | None:
        method = self._settings_model.method
        if not method.predicts:
            return f"{method.title} makes no predictions."
        return None if self._settings_model.classes else "Choose the outcome first."

    def _edit_assessment(self) -> None:
        dataset_model = self._settings_model.dataset_model
        if (prepared := dataset_model.prepared) is None:
            return
        table, data_config = build_cohort_table(prepared), dataset_model.data_config
        AssessmentDialog(
            self,
            table,
            list_baseline_columns(prepared, table),
            (data_config.by, data_config.comparator),
            lambda by, comparator: dataset_model.update_config(
                partial(replace, by=by, comparator=comparator)
            ),
        ).open()

    def _apply_recipe(self, recipe: Recipe) -> None:
        self._settings_model.replace_options(recipe.apply(self._settings_model.options))
        self._recipe = (recipe, self._settings_model.options)
        self._refresh_view()
        for title, section in self.sections.items():
            section.set_expanded(bool(self.option_forms[title].format_summary()))

    def _update_actions(self) -> None:
        for action in (*self.study_actions, self.cost_matrix_action):
            action.update_enabled()

    def _refresh_view(self) -> None:
        options = self._settings_model.options
        for title, section in self.sections.items():
            matrix = "matrix" if title is OptionGroup.COSTS and options.get("costs") else ""
            section.set_summary(
                ", ".join(filter(None, (matrix, self.option_forms[title].format_summary())))
            )
        by, comparator_count = options.get("by"), len(options.get("comparator", ()))
        summary = f"By {format_list(by)}. " if by else ""
        summary += f"{format_count(comparator_count, 'comparator')}." * bool(comparator_count)
        self._assessment_label.setText(summary.strip())
        self._assessment_label.setVisible(bool(summary))
        self.rule_filter_section.set_summary(self.rule_filter_form.format_summary())
        if (method_name := self._settings_model.method.name) != self._method_name:
            self._method_name = method_name
            self.rule_filter_section.set_expanded(
                method_name == _THESIS_METHOD or bool(self.rule_filter_form.format_summary())
            )
        self.rule_filter_section.setVisible(self._settings_model.has_rules)
        self._clear_matrix_button.setVisible(options.get("costs") is not None)
        if self._recipe and self._recipe[1] != options:
            self._recipe = None
        self._recipe_label.setText(self._recipe[0].summary if self._recipe else "")
        self._recipe_label.setVisible(self._recipe is not None)
        try:
            method = build_config(options).model.method
            warning = self._settings_model.get_method_warning(method, options.get("select"))
        except UserError as error:
            warning = str(error)
        if cluster := self._study_controller.cluster_address:
            warning = f"{warning or ''} The data will be sent to {cluster}.".strip()
        self.warning_label.setText(warning or "")
        self.warning_label.setVisible(bool(warning))
        self._update_actions()


def _create_separator() -> QFrame:
    separator = QFrame()
    separator.setProperty("role", "rule")
    return separator
