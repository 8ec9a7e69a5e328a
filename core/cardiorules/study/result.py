"""The results of a study. Metrics are computed lazily."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.evaluation.curves import RiskDistribution
from cardiorules.evaluation.estimates import UNDEFINED_ESTIMATE, Estimate
from cardiorules.evaluation.metrics import get_metrics
from cardiorules.evaluation.predictions import Predictions
from cardiorules.evaluation.resampling import CHANCE_AUC, Resamples, widen_for_overlap
from cardiorules.evaluation.stability import RiskStability
from cardiorules.models.base import Method, Model
from cardiorules.models.tree.tree import Tree
from cardiorules.preprocessing.external_cohort import TrainingOverlapNotice
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.rules.rule_table import RuleTable
from cardiorules.rules.statistics import RuleTestResult
from cardiorules.stats.inference import EstimateArray
from cardiorules.study.config import StudyConfig, ValidationConfig
from cardiorules.study.rule_evidence import estimate_expected_risks, run_search_corrected_tests
from cardiorules.study.schemes import VALIDATION_SCHEMES, ValidationScheme
from cardiorules.study.split_result import SplitResult
from cardiorules.study.validation import build_config, check_cohort


@dataclass(frozen=True, eq=False)
class RunResult:
    """The result of one seed: a single split or a complete cross-validation."""

    number: int
    """One-based."""
    seed: int
    test: str
    """A key of `VALIDATION_SCHEMES`."""
    final: SplitResult
    """The reported model. After resampling it is fitted on all rows and not tested."""
    folds: tuple[SplitResult, ...] = ()
    selection_baseline: RunResult | None = None
    """The same split with no attribute selection, when there was some."""

    @property
    def model(self) -> Model:
        return self.final.pipeline.model

    @property
    def tree(self) -> Tree | None:
        return self.model if isinstance(self.model, Tree) else None

    @property
    def rules(self) -> RuleTable:
        return self.final.rules

    @property
    def event(self) -> int | None:
        return self.final.pipeline.decision.event

    @property
    def threshold(self) -> float | None:
        """The risk threshold; None if the model's own class or a cost matrix decides."""
        return self.final.pipeline.decision.threshold

    @property
    def scored_splits(self) -> tuple[SplitResult, ...]:
        """The splits that have test rows."""
        return self.folds or (self.final,)

    @property
    def test_row_count(self) -> int:
        """The number of distinct rows that were tested."""
        if self.scheme.tests_rows_repeatedly:
            return len(self._resamples.row_indices)
        return sum(split.test_row_count for split in self.scored_splits)

    @property
    def scheme(self) -> ValidationScheme:
        return VALIDATION_SCHEMES[self.test]

    @property
    def resamples(self) -> Resamples | None:
        """The predictions of the refits; None without refits or if the model does not predict."""
        return self._resamples if self._resamples.parts else None

    @cached_property
    def _resamples(self) -> Resamples:
        apparent = self.final.apparent_predictions if self.scheme.corrects_optimism else None
        return Resamples(
            [fold.predictions for fold in self.folds if fold.predictions is not None],
            [fold.test_indices for fold in self.folds if fold.test_indices is not None],
            None if apparent is None else self.final.pipeline.apply_decision(apparent),
        )

    @cached_property
    def predictions(self) -> Predictions | None:
        """One prediction for each tested row; None for a method that does not predict."""
        return self.final.predictions if self.resamples is None else self.resamples.predictions

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        """The estimate of each metric for `event`, or its macro average if `event` is None."""
        metrics = {} if self.predictions is None else get_metrics(self.predictions.outcome)
        return {name: self.estimate_metric(name) for name in metrics}

    def estimate_metric(self, name: str) -> Estimate:
        """Return one entry of `scores`; undefined for a method that does not predict."""
        if name not in self._estimates:
            self._estimates[name] = self._compute_estimate(name)
        return self._estimates[name]

    @cached_property
    def _estimates(self) -> dict[str, Estimate]:
        return {}

    def _compute_estimate(self, name: str) -> Estimate:
        if self.predictions is None:
            return UNDEFINED_ESTIMATE
        metric = get_metrics(self.predictions.outcome)[name]
        if self.resamples is not None and self.scheme.tests_rows_repeatedly:
            return self.resamples.estimate_metric(metric, self.event)
        estimate = metric.compute(self.predictions, self.event)
        return widen_for_overlap(estimate, metric) if self.folds else estimate

    @cached_property
    def has_signal(self) -> bool:
        """Whether the interval of the AUC on held-out rows lies above chance."""
        return self.scored_splits[0].is_held_out and self.estimate_metric("auc").low > CHANCE_AUC

    @cached_property
    def expected_risks(self) -> EstimateArray:
        """Each rule's risk in new patients, from all the study's patients."""
        return estimate_expected_risks(self.final, self.folds)

    @cached_property
    def rule_tests(self) -> RuleTestResult | None:
        """The verdicts: from all rows after refits, else from held-out rows if there are any."""
        if not self.folds:
            return self.rules.test_result
        return run_search_corrected_tests(self.final, has_signal=self.has_signal)

    @cached_property
    def stability(self) -> RiskStability | None:
        """None without refits, predictions or an event."""
        apparent = self.final.apparent_predictions
        if self.resamples is None or apparent is None or self.event is None:
            return None
        return RiskStability.from_resamples(self.resamples, apparent, self.event)

    @property
    def majority_class(self) -> int:
        """The most frequent class of the training rows, before any undersampling."""
        return int(self.final.pipeline.class_prior.argmax())

    @cached_property
    def majority_scores(self) -> dict[str, Estimate]:
        """The scores of a baseline that predicts `majority_class` with the class prior."""
        if self.predictions is None:
            return {}
        baseline = replace(
            self.predictions,
            predicted=np.full(len(self.predictions), self.majority_class),
            probabilities=np.broadcast_to(
                self.final.pipeline.class_prior, self.predictions.probabilities.shape
            ),
        )
        return _compute_scores(baseline, self.event)

    @cached_property
    def curves(self) -> RiskDistribution | None:
        if self.predictions is None or self.event is None:
            return None
        if self.resamples is None:
            return RiskDistribution.from_predictions(self.predictions, self.event)
        return RiskDistribution.from_passes(self.resamples.held_out_passes, self.event)

    def with_threshold(self, threshold: float) -> RunResult:
        return replace(
            self,
            final=self.final.with_threshold(threshold),
            folds=tuple(fold.with_threshold(threshold) for fold in self.folds),
            selection_baseline=self.selection_baseline
            and self.selection_baseline.with_threshold(threshold),
        )


class MeanStd(NamedTuple):
    """The mean and sample standard deviation of the values that are defined."""

    mean: float
    sd: float

    @classmethod
    def from_values(cls, values: Sequence[float] | FloatArray) -> MeanStd:
        defined_values = np.array([value for value in values if not math.isnan(value)])
        return cls(
            float(defined_values.mean()) if len(defined_values) else math.nan,
            float(defined_values.std(ddof=1)) if len(defined_values) > 1 else math.nan,
        )


@dataclass(frozen=True, eq=False)
class TestFile:
    data: Dataset
    """The raw table, before preprocessing."""
    cohort: Cohort
    notices: tuple[Notice, ...]

    @property
    def is_held_out(self) -> bool:
        return not any(isinstance(notice, TrainingOverlapNotice) for notice in self.notices)


@dataclass(frozen=True, eq=False)
class StudyResult:
    config: StudyConfig
    """With the class and the event filled in from the data."""
    prepared: PreparedData
    runs: tuple[RunResult, ...]
    test_file: TestFile | None = None
    threshold_moved: bool = False
    """Whether the threshold was chosen after testing, which biases the scores upward."""

    def __repr__(self) -> str:
        return (
            f"<Result: {self.method.title}, {len(self.runs)} run(s) on {len(self.cohort):,} rows>"
        )

    @property
    def method(self) -> Method:
        return self.config.method

    @property
    def cohort(self) -> Cohort:
        return self.prepared.cohort

    @property
    def notices(self) -> tuple[Notice, ...]:
        return (*self.prepared.notices, *(self.test_file.notices if self.test_file else ()))

    @property
    def doubts(self) -> tuple[str, ...]:
        """The serious notices, as the sentences that every output puts beside its headline."""
        return tuple(f"Doubt: {notice.text}" for notice in self.notices if notice.is_serious)

    @cached_property
    def best_run(self) -> RunResult:
        """The first run with the highest accuracy, which that selection biases upward."""
        return max(self.runs, key=lambda run: run.predictions.accuracy if run.predictions else 0.0)

    @property
    def scheme(self) -> ValidationScheme:
        return VALIDATION_SCHEMES[self.config.validation.test]

    def get_final_split(self, run: RunResult) -> tuple[Cohort, Cohort | None]:
        """Return the training and test rows of the final model of `run`, after the fixed steps."""
        split_index = None if self.scheme.refits else 0
        return split_cohort(
            self.cohort, self.test_file, self.config.validation, run.seed, split_index
        )[:2]

    def get_metric_values(self, metric: str) -> FloatArray:
        """Return the value of `metric` in each run; NaN for a method that does not predict."""
        return np.array([run.estimate_metric(metric).value for run in self.runs])

    def summarize_metric(self, metric: str) -> MeanStd:
        return MeanStd.from_values(self.get_metric_values(metric))

    def with_threshold(self, threshold: float) -> StudyResult:
        """Return this result with another risk `threshold`, without refitting."""
        config = build_config(self.config.to_options(), threshold=threshold)
        check_cohort(self.cohort, config)
        runs = tuple(run.with_threshold(threshold) for run in self.runs)
        return replace(self, config=config, runs=runs, threshold_moved=True)


def split_cohort(
    cohort: Cohort,
    test_file: TestFile | None,
    validation: ValidationConfig,
    seed: int,
    split_index: int | None,
) -> tuple[Cohort, Cohort | None, IntArray | None]:
    """Return the training rows, the test rows and the test rows' indices in `cohort`.

    With no `split_index`, all the rows are for training.
    """
    if split_index is None:
        return cohort, None, None
    splitter = VALIDATION_SCHEMES[validation.test].make_splitter(validation)
    split = splitter.get_split(cohort, seed, split_index)
    train = splitter.take_training_rows(cohort, split)
    if test_file:
        return train, test_file.cohort, None
    return train, cohort.take(split.test), split.test


def _compute_scores(predictions: Predictions | None, event: int | None) -> dict[str, Estimate]:
    return (
        {}
        if predictions is None
        else {
            name: metric.compute(predictions, event)
            for name, metric in get_metrics(predictions.outcome).items()
        }
    )
