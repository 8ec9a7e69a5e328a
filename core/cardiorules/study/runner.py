"""Running a study: the one path from a dataset and a `StudyConfig` to a result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cardiorules.cluster import dispatch_tasks
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.splitters import count_patients
from cardiorules.feature_selection.registry import find_runtime_check
from cardiorules.models.base import Classifier
from cardiorules.preprocessing.labels import match_levels
from cardiorules.preprocessing.new_patients import read_new_table
from cardiorules.preprocessing.prepare import PreparedData, prepare_data
from cardiorules.progress import Progress
from cardiorules.rules.evidence import SearchSpace
from cardiorules.rules.statistics import RuleCounts
from cardiorules.study.anonymization import anonymize_study
from cardiorules.study.answers import is_reproduction
from cardiorules.study.assessment import check_assessment
from cardiorules.study.config import StudyConfig, ValidationConfig
from cardiorules.study.fitting import fit_pipeline
from cardiorules.study.result import RunResult, StudyResult, TestFile, split_cohort
from cardiorules.study.schemes import VALIDATION_SCHEMES
from cardiorules.study.split_result import SplitResult, evaluate_pipeline, predict_cohort
from cardiorules.study.validation import check_cohort

# Below this number of cells over all splits, plain trees finish before threads have started.
_MIN_CELLS_FOR_THREADS = 1_000_000
# Up to this number of cells in the file, a fit is mostly Python and short numpy calls.
_MAX_CELLS_FOR_WORKERS = 250_000
_FIT_PROGRESS_FRACTION = 0.9


@dataclass(frozen=True, eq=False)
class _StudyData:
    """What all the tasks share. It is sent to a cluster once."""

    prepared: PreparedData
    test_file: TestFile | None


@dataclass(frozen=True)
class _FitTask:
    config: StudyConfig
    seed: int
    split_index: int | None
    """None for the final model of a scheme that refits on all rows."""


def run_study(data: Dataset, config: StudyConfig, progress: Progress | None = None) -> StudyResult:
    return run_studies(data, [config], progress)[0]


def run_studies(
    data: Dataset, configs: Sequence[StudyConfig], progress: Progress | None = None
) -> list[StudyResult]:
    """Run `configs` as one batch. They must have the same `data` section and test file."""
    progress = progress or Progress()
    progress.report(0.0, "Preparing the data")
    data_config = configs[0].data
    if is_reproduction(data, (config.model.method for config in configs)):
        data_config = replace(data_config, legacy_roles=True)
    prepared = prepare_data(data, data_config)
    configs = [_bind_config(config, prepared) for config in configs]
    for config in configs:
        check_cohort(prepared.cohort, config)
    test_file = _read_test_file(prepared, configs[0].validation)
    prepared, test_file = anonymize_study(prepared, test_file, configs)
    for config in configs:
        check_assessment(prepared, test_file, config)
    study_data = _StudyData(prepared, test_file)
    tasks = [
        _FitTask(config, seed, split_index)
        for config in configs
        for seed in config.validation.seeds
        for split_index in _list_split_indices(config.validation)
    ]
    cell_count = len(tasks) * len(prepared.cohort) * len(prepared.cohort.predictors.columns)
    use_threads = cell_count > _MIN_CELLS_FOR_THREADS or not all(map(_is_plain_tree, configs))
    progress.report(0.0, "Fitting and testing")
    flags = {
        "use_threads": use_threads,
        "has_subtasks": all(map(_has_subtasks, configs)),
        "holds_gil": use_threads and all(_holds_gil(config, data, test_file) for config in configs),
    }
    outputs = iter(dispatch_tasks(_run_task, study_data, tasks, progress, **flags))

    def collect_run(validation: ValidationConfig, seed: int) -> RunResult:
        task_outputs = [next(outputs) for _ in _list_split_indices(validation)]
        run, *baselines = (
            RunResult(seed - validation.seed + 1, seed, validation.test, final, tuple(folds))
            for final, *folds in zip(*task_outputs, strict=True)
        )
        return replace(run, selection_baseline=baselines[0]) if baselines else run

    return [
        StudyResult(
            config,
            prepared,
            tuple(collect_run(config.validation, seed) for seed in config.validation.seeds),
            study_data.test_file,
        )
        for config in configs
    ]


def get_runtime_warning(data: Dataset, config: StudyConfig) -> str | None:
    """Return the method's or else the search's warning about `data`, such as a long run."""
    get_warning = find_runtime_check(config.method, config.preprocessing.select)
    return None if get_warning is None else get_warning(prepare_data(data, config.data).cohort)


def _bind_config(config: StudyConfig, prepared: PreparedData) -> StudyConfig:
    """Fill in the options that depend on the data, and spell `only_class` as the file does."""
    model, outcome = config.model, prepared.cohort.outcome
    if model.only_class is not None:
        matches = outcome.levels[match_levels(outcome, [model.only_class], strict=True)]
        model = replace(model, only_class=str(matches[0]))
    scheme = VALIDATION_SCHEMES[config.validation.test]
    validation = scheme.fill_defaults(config.validation, count_patients(prepared.cohort))
    data = prepared.data_config
    if isinstance(outcome, SurvivalOutcome):
        data = replace(data, horizon=outcome.horizon)
    return replace(config, data=data, model=model, validation=validation)


def _list_split_indices(validation: ValidationConfig) -> list[int | None]:
    """Return the `split_index` of each task of one run, the final model's first."""
    scheme = VALIDATION_SCHEMES[validation.test]
    return [
        *([None] if scheme.refits else []),
        *range(scheme.make_splitter(validation).split_count),
    ]


def _is_plain_tree(config: StudyConfig) -> bool:
    has_wrapper = config.preprocessing.select is not None or config.uses_metacost
    return config.method.is_majority_tree and not has_wrapper


def _holds_gil(config: StudyConfig, data: Dataset, test_file: TestFile | None) -> bool:
    """Return whether the fits are small, and of a method that a worker process has too."""
    return (
        len(data) * len(data.columns) <= _MAX_CELLS_FOR_WORKERS
        and test_file is None
        and not _has_subtasks(config)
        and getattr(config.method.fit, "__module__", "").startswith("cardiorules.")
    )


def _has_subtasks(config: StudyConfig) -> bool:
    has_search = config.preprocessing.select not in (None, "rules")
    return has_search or config.uses_metacost or config.method.has_subtasks


def _read_test_file(prepared: PreparedData, validation: ValidationConfig) -> TestFile | None:
    if validation.test_file is None:
        return None
    data = read_new_table(prepared.test_schema, validation.test_file, validation.test_reading)
    return TestFile(
        data, *prepared.build_test_cohort(data, validation.pairs, validation.test_reading)
    )


def _run_task(study_data: _StudyData, task: _FitTask, progress: Progress) -> list[SplitResult]:
    """Fit and evaluate on one split, followed by a no-selection baseline if `select` is set."""
    prepared, test_file, config = study_data.prepared, study_data.test_file, task.config
    train, test, test_indices = split_cohort(
        prepared.cohort, test_file, config.validation, task.seed, task.split_index
    )
    is_held_out = (
        test_file.is_held_out
        if test_file
        else VALIDATION_SCHEMES[config.validation.test].is_held_out
    )
    is_final = test is None or not VALIDATION_SCHEMES[config.validation.test].refits
    minor_fraction = (1 - _FIT_PROGRESS_FRACTION) / 2
    arms = [(config, _FIT_PROGRESS_FRACTION)]
    if config.preprocessing.select is not None:
        baseline = replace(config, preprocessing=replace(config.preprocessing, select=None))
        arms.append((baseline, minor_fraction))
    results = []
    for arm, fraction in arms:
        pipeline, model_rows = fit_pipeline(
            prepared, train, arm, task.seed, progress.create_subtask(fraction), is_final=is_final
        )
        result = evaluate_pipeline(
            pipeline,
            model_rows,
            test,
            arm.model,
            task.seed,
            progress.create_subtask(minor_fraction / len(arms)),
            is_held_out=is_held_out,
        )
        result = replace(result, test_indices=test_indices)
        results.append(_add_training_evidence(result, train, arm, task.seed, progress))
    return results


def _add_training_evidence(
    result: SplitResult, train: Cohort, config: StudyConfig, seed: int, progress: Progress
) -> SplitResult:
    """Add what rule evidence and resampled scores need from `train`, which is not undersampled."""
    pipeline = result.pipeline
    if config.preprocessing.undersample is None:
        result = replace(result, has_calibrated_risks=config.method.uses_threshold)
    else:
        rows = pipeline.transform.apply_learned_steps(train)
        counts = RuleCounts.from_cohort(pipeline.model.rules, rows, seed)
        result = replace(result, counts_before_sampling=counts)
    if result.test_counts is not None:
        return result
    apparent = None
    if isinstance(pipeline.model, Classifier):
        rows = pipeline.transform.apply_learned_steps(train)
        apparent = predict_cohort(pipeline, rows, progress.create_subtask(0))
    search_space = SearchSpace.from_predictors(train.predictors)
    return replace(result, apparent_predictions=apparent, search_space=search_space)
