"""Controller that runs the configured studies, one at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from cardiorules.cluster import use_cluster
from cardiorules.data.dataset import Dataset
from cardiorules.log_replay import REPLAY_VERIFIED_MESSAGE, Replay
from cardiorules.models.registry import METHODS
from cardiorules.preprocessing.prepare import PreparedData, prepare_data
from cardiorules.progress import Progress
from cardiorules.projects.studies import build_study_record
from cardiorules.records.project import StudyRecord
from cardiorules.study.answers import AnswerSheet, fill_answer_sheet, should_ask
from cardiorules.study.any_result import AnyResult, get_study_results
from cardiorules.study.comparison import DEFAULT_RUN_COUNT, get_comparison_error, run_comparison
from cardiorules.study.config import (
    Options,
)
from cardiorules.study.cost_sweep import get_sweep_error, run_cost_sweep
from cardiorules.study.result import StudyResult
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config, drop_inapplicable
from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.state.dataset import OPEN_TASK_KEY, prepare_and_precompute
from cardiorules_app.gui.state.history import ResultHistory
from cardiorules_app.gui.state.settings import SettingsModel
from cardiorules_app.gui.tasks import RecoveryAction

STUDY_TASK_KEY = "studying"
BUSY_MESSAGE = "A study is running. Wait for it, or cancel it."


def _with_default_runs(options: Options) -> Options:
    """Set `runs`, which may change the default testing method, and drop what no longer applies."""
    return drop_inapplicable({**options, "runs": DEFAULT_RUN_COUNT})


class StudyController(QObject):
    started = Signal()
    finished = Signal()
    """Emitted when a result for the open dataset is added to the history."""
    runs_finished = Signal(object)
    """Emitted with a multi-run result whose logs must be written."""
    message_posted = Signal(str)
    questions_raised = Signal(object, object)
    """Emitted with an `AnswerSheet` and a callback that takes the completed one and starts."""
    replay_differed = Signal(str)

    def __init__(self, settings_model: SettingsModel, history: ResultHistory) -> None:
        super().__init__(settings_model)
        self._settings_model, self._history = settings_model, history
        self._task_runner = settings_model.dataset_model.task_runner
        self.cluster_address = ""

    def set_cluster_address(self, address: str) -> None:
        self.cluster_address = address
        self._settings_model.changed.emit()

    def get_start_error(self) -> str | None:
        if self._settings_model.dataset_model.prepared is None:
            return "Open a file first."
        if self._task_runner.is_busy(OPEN_TASK_KEY):
            return "A file is being opened."
        return BUSY_MESSAGE if self._task_runner.is_busy(STUDY_TASK_KEY) else None

    def get_repeat_error(self) -> str | None:
        return self.get_start_error() or self._settings_model.get_disabled_reason("runs")

    def get_compare_criteria_error(self) -> str | None:
        return self.get_start_error() or get_comparison_error(self._settings_model.options)

    def get_compare_methods_error(self) -> str | None:
        return self.get_start_error() or get_comparison_error(
            self._settings_model.options, tuple(METHODS)
        )

    def get_sweep_error(self) -> str | None:
        reason = self.get_start_error() or self._settings_model.get_disabled_reason("miss_cost")
        return reason or get_sweep_error(self._settings_model.options)

    def start_study(self) -> None:
        self._submit_study(
            self._settings_model.method.title,
            lambda data, options, progress: run_study(data, build_config(options), progress),
        )

    def start_repeated_runs(self) -> None:
        self._submit_study(
            f"{self._settings_model.method.title}, {DEFAULT_RUN_COUNT} runs",
            lambda data, options, progress: run_study(
                data, build_config(_with_default_runs(options)), progress
            ),
        )

    def start_comparison(self, methods: Sequence[str] = ()) -> None:
        """Compare `methods`, or the split criteria if `methods` is empty."""

        def compute_result(data: Dataset, options: Options, progress: Progress) -> AnyResult:
            criterion = options.get("criterion") if methods else None
            return run_comparison(
                data,
                {**_with_default_runs(options), "criterion": criterion},
                methods,
                progress,
            )

        self._submit_study(
            "Comparing methods" if methods else "Comparing criteria", compute_result, methods
        )

    def start_cost_sweep(self) -> None:
        self._submit_study(
            "Sweeping costs",
            lambda data, options, progress: run_cost_sweep(data, options, (), progress),
        )

    def replay_log(
        self, log_path: Path, data_path: Path | None, recovery_action: RecoveryAction
    ) -> None:
        """Replay the log, then load its dataset and options so that the study can be modified."""
        cluster_address = self.cluster_address

        def run_task(progress: Progress) -> tuple[AnyResult, str, PreparedData]:
            with use_cluster(cluster_address):
                log_replay = Replay.from_log(log_path, data_path, progress=progress)
                result = log_replay.run(progress)
            first_result = get_study_results(result)[0]
            return (
                result,
                log_replay.describe_result(result),
                prepare_and_precompute(
                    first_result.prepared.data, replace(first_result.config.data, legacy_roles=None)
                ),
            )

        def on_success(task_output: tuple[AnyResult, str, PreparedData]) -> None:
            result, message, prepared = task_output
            self._settings_model.dataset_model.set_prepared_data(prepared, prepared.data_config)
            # A threshold adjusted after testing must not be restored as a prespecified one.
            threshold_moved = isinstance(result, StudyResult) and result.threshold_moved
            options = (
                result.config.to_options() if isinstance(result, StudyResult) else result.options
            )
            self._settings_model.replace_options(
                {**options, "threshold": None} if threshold_moved else options
            )
            self._history.add_result(result)
            self.finished.emit()
            is_verified = message == REPLAY_VERIFIED_MESSAGE
            (self.message_posted if is_verified else self.replay_differed).emit(message)

        if self._task_runner.is_busy(STUDY_TASK_KEY):
            self._task_runner.failed.emit(BUSY_MESSAGE)
        else:
            self.started.emit()
            self._task_runner.submit_task(
                run_task,
                on_success,
                title=f"Replaying {log_path.name}",
                task_key=STUDY_TASK_KEY,
                recovery_action=recovery_action,
            )

    def _submit_study(
        self,
        title: str,
        compute_result: Callable[[Dataset, Options, Progress], AnyResult],
        methods: Sequence[str] = (),
    ) -> None:
        if (
            self.get_start_error()
            or (prepared := self._settings_model.dataset_model.prepared) is None
        ):
            return
        data, options, cluster_address = (
            prepared.data,
            self._settings_model.options,
            self.cluster_address,
        )

        data_config = self._settings_model.dataset_model.data_config
        answers = self._settings_model.dataset_model.answers

        def run_task(progress: Progress) -> tuple[AnyResult, StudyRecord] | AnswerSheet:
            current = (
                prepared
                if prepared.requested_config == data_config
                else prepare_data(data, data_config)
            )
            if should_ask(data, options, methods) and current.questions:
                choices = Preferences().get_answers(data.fingerprint) | answers
                return fill_answer_sheet(data, data_config, choices)
            with use_cluster(cluster_address):
                result = compute_result(data, options, progress)
            return result, build_study_record(result)

        def start_with_answers(sheet: AnswerSheet) -> None:
            Preferences().save_answers(data.fingerprint, dict(sheet.choices))
            self._settings_model.dataset_model.answers = dict(sheet.choices)
            self._settings_model.dataset_model.update_config(lambda _: sheet.data_config)
            self._submit_study(title, compute_result, methods)

        def handle_questions(sheet: AnswerSheet) -> None:
            current = self._settings_model.dataset_model.prepared
            if current is None or current.data is not data:
                return
            if any(entry.is_default for entry in sheet.entries):
                self.questions_raised.emit(sheet, start_with_answers)
            else:
                start_with_answers(sheet)
                self.message_posted.emit("Your earlier answers about this file were used.")

        def on_success(task_output: tuple[AnyResult, StudyRecord] | AnswerSheet) -> None:
            if isinstance(task_output, AnswerSheet):
                handle_questions(task_output)
                return
            result, record = task_output
            self._history.add_result(result, record)
            if isinstance(result, StudyResult) and len(result.runs) > 1:
                self.runs_finished.emit(result)
            if (
                self._settings_model.dataset_model.prepared
                and self._settings_model.dataset_model.prepared.data is data
            ):
                self.finished.emit()
            elif data.source is not None:
                self.message_posted.emit(
                    f"The study of {data.source.path.name} is on the Result tab."
                )

        self.started.emit()
        self._task_runner.submit_task(run_task, on_success, title=title, task_key=STUDY_TASK_KEY)
