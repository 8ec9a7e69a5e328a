"""Actions that export the result as a log, report, workbook, score card, model or calculator."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from cardiorules.persistence.model_file import MODEL_SUFFIX, get_save_error, save_model
from cardiorules.reporting.calculator.export import (
    CALCULATOR_SUFFIX,
    get_calculator_error,
    save_calculator,
)
from cardiorules.reporting.logs.files import save_log, save_logs
from cardiorules.study.any_result import AnyResult, get_study_results
from cardiorules.study.deployment import build_predictor
from cardiorules.study.result import StudyResult
from cardiorules_app.gui.state.result import ResultViewModel
from cardiorules_app.gui.tasks import RecoveryAction, TaskRunner
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.file_dialogs import choose_directory, choose_save_path

_NO_RESULT_MESSAGE = "There is no result yet."


class ExportActions:
    def __init__(
        self,
        tab: QWidget,
        task_runner: TaskRunner,
        get_view_model: Callable[[], ResultViewModel | None],
    ) -> None:
        self._tab, self._task_runner, self._get_view_model = tab, task_runner, get_view_model

        def create_action(
            text: str, callback: Callable[[], object], tooltip: str, shortcut: str = ""
        ) -> CommandAction:
            return CommandAction(
                tab,
                text,
                callback,
                tooltip,
                shortcut,
                lambda: None if get_view_model() else _NO_RESULT_MESSAGE,
            )

        self.log_action = create_action(
            "Save to Log",
            self._save_log,
            "Write this result to a text file beside the data",
            "Ctrl+Shift+L",
        )
        self.export_actions = (
            create_action(
                "Save report…",
                lambda: self._save_report("the report", ".pdf", ".docx", ".html"),
                "A document with the cohort, the model, the rules and the methods",
                "Ctrl+P",
            ),
            CommandAction(
                tab,
                "Save score card…",
                self._save_card,
                "One page to print, on which a patient’s points are added up by hand",
                get_disabled_reason=self._get_save_card_error,
            ),
            create_action(
                "Export to Excel…",
                lambda: self._save_report("the workbook", ".xlsx"),
                "Every table of the result, each on its own sheet",
                "Ctrl+E",
            ),
            CommandAction(
                tab,
                "Save model…",
                self._save_model,
                "A file from which a colleague can work out risks. It holds no patient’s row",
                get_disabled_reason=self._get_save_model_error,
            ),
            CommandAction(
                tab,
                "Save calculator…",
                self._save_calculator,
                "One web page that gives a patient’s risk offline, on a phone too",
                get_disabled_reason=self._get_save_calculator_error,
            ),
            create_action(
                "Save logs in another folder…",
                self._save_logs_to_directory,
                "Write the log of every run in a folder of your choice",
            ),
        )
        self.all_actions = (self.log_action, *self.export_actions)
        self.update_enabled()

    def update_enabled(self) -> None:
        for action in self.all_actions:
            action.update_enabled()

    def _get_save_model_error(self) -> str | None:
        if (view_model := self._get_view_model()) is None:
            return _NO_RESULT_MESSAGE
        if view_model.view is None:
            return "Open one of its studies first."
        return get_save_error(view_model.view.result.method)

    def _get_save_calculator_error(self) -> str | None:
        if (view_model := self._get_view_model()) is None or (view := view_model.view) is None:
            return self._get_save_model_error()
        return get_calculator_error(view.result.method, view.run.final.pipeline)

    def _get_save_card_error(self) -> str | None:
        view_model = self._get_view_model()
        has_card = view_model and view_model.view and view_model.view.score_card_tables
        return None if has_card else "Only a result of the Risk score method has a card."

    def _save_log(self) -> None:
        if (view_model := self._get_view_model()) is None:
            return
        if (view := view_model.view) is None:
            self.write_logs(view_model.result)
        else:
            self._task_runner.submit_save(
                "the log",
                lambda: save_log(view.result, view.run),
                self._make_directory_recovery(view.result),
            )

    def _save_logs_to_directory(self) -> None:
        if (view_model := self._get_view_model()) is not None:
            self._make_directory_recovery(view_model.result).callback()

    def write_logs(self, result: AnyResult, directory: Path | None = None) -> None:
        self._task_runner.submit_cancellable_save(
            "the logs", partial(save_logs, result, directory), self._make_directory_recovery(result)
        )

    def _make_directory_recovery(self, result: AnyResult) -> RecoveryAction:
        def choose_and_write() -> None:
            if directory := choose_directory(self._tab, "Save the logs in"):
                self.write_logs(result, directory)

        return RecoveryAction("Choose a folder…", choose_and_write)

    def _save_report(self, description: str, *suffixes: str) -> None:
        from cardiorules.reporting.export.report import REPORT_FORMATS, save_report

        if (view_model := self._get_view_model()) is None:
            return
        file_types = {suffix: REPORT_FORMATS[suffix] for suffix in suffixes}
        run = view_model.view.run if view_model.view else None
        if path := choose_save_path(
            self._tab,
            f"Save {description}",
            _make_file_stem(view_model.result, "report"),
            file_types,
        ):
            self._task_runner.submit_cancellable_save(
                description, partial(save_report, view_model.result, path, run)
            )

    def _save_card(self) -> None:
        if (view_model := self._get_view_model()) is None or (view := view_model.view) is None:
            return

        def write_card(path: Path) -> Path:
            from cardiorules.reporting.export.score_card import save_score_card

            return save_score_card(view, path)

        stem = _make_file_stem(view.result, "card")
        if path := choose_save_path(self._tab, "Save the score card", stem, {".pdf": "PDF"}):
            self._task_runner.submit_save("the score card", partial(write_card, path))

    def _save_model(self) -> None:
        if (view_model := self._get_view_model()) is None or (view := view_model.view) is None:
            return
        stem, file_types = (
            _make_file_stem(view.result, "model"),
            {MODEL_SUFFIX: "CardioRules model"},
        )
        if path := choose_save_path(self._tab, "Save the model", stem, file_types):
            self._task_runner.submit_save(
                "the model", lambda: save_model(build_predictor(view.result, view.run), path)
            )

    def _save_calculator(self) -> None:
        if (view_model := self._get_view_model()) is None or (view := view_model.view) is None:
            return
        stem, file_types = (
            _make_file_stem(view.result, "calculator"),
            {CALCULATOR_SUFFIX: "Web page"},
        )
        if path := choose_save_path(self._tab, "Save the calculator", stem, file_types):
            self._task_runner.submit_save(
                "the calculator",
                lambda: save_calculator(build_predictor(view.result, view.run), path),
            )


def _make_file_stem(result: AnyResult, export_name: str) -> str:
    source = get_study_results(result)[0].prepared.data.source
    parts = [source.path.name.partition(".")[0]] if source else []
    return "-".join(
        [*parts, *([result.method.name] if isinstance(result, StudyResult) else []), export_name]
    )
