"""The result of one split: a fitted pipeline, its rules' counts and its test predictions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.evaluation.predictions import Predictions
from cardiorules.models.base import Classifier, MethodOptions
from cardiorules.prediction.pipeline import FittedPipeline
from cardiorules.progress import Progress
from cardiorules.rules.evidence import SearchSpace
from cardiorules.rules.rule_set import DisjointRuleSet
from cardiorules.rules.rule_table import RuleTable
from cardiorules.rules.statistics import RuleCounts, RuleStatistics


@dataclass(frozen=True, eq=False)
class SplitResult:
    """One fit and its evaluation. It keeps enough to change the threshold without refitting."""

    pipeline: FittedPipeline
    train_row_count: int
    train_counts: RuleCounts
    at_least: Mapping[str, float]
    only_class: int | None
    test_row_count: int = 0
    test_counts: RuleCounts | None = None
    is_held_out: bool = False
    model_predictions: Predictions | None = None
    """The test rows' predictions before the threshold, costs and rule filter."""
    test_indices: IntArray | None = None
    """The cohort index of each test row."""
    apparent_predictions: Predictions | None = None
    """For a model fitted on the whole cohort and not tested, its `model_predictions` for that."""
    search_space: SearchSpace | None = None
    """Set for a model that is not tested, whose rules are judged on their training rows."""
    counts_before_sampling: RuleCounts | None = None
    """`train_counts` for all the training rows; None unless they were undersampled."""
    has_calibrated_risks: bool = False
    """Whether the fit has corrected the model's risks for overfitting."""

    @cached_property
    def rules(self) -> RuleTable:
        rules, decision = self.pipeline.model.rules, self.pipeline.decision
        consequents = rules.consequents
        if isinstance(rules, DisjointRuleSet):
            consequents = decision.predict_classes(rules.probabilities, consequents)
        train = RuleStatistics(self.train_counts, consequents, decision.event)
        test = None if self.test_counts is None else replace(train, rule_counts=self.test_counts)
        return RuleTable(rules, train, test, self.is_held_out, self.at_least, self.only_class)

    @cached_property
    def predictions(self) -> Predictions | None:
        """The test rows' predictions; None without test rows or if the model does not predict."""
        if self.model_predictions is None:
            return None
        return self.pipeline.apply_decision(self.model_predictions)

    def with_threshold(self, threshold: float) -> SplitResult:
        decision = replace(self.pipeline.decision, threshold=threshold)
        return _apply_rule_filter(replace(self, pipeline=replace(self.pipeline, decision=decision)))


def evaluate_pipeline(
    pipeline: FittedPipeline,
    train: Cohort,
    test: Cohort | None,
    options: MethodOptions,
    seed: int,
    progress: Progress,
    *,
    is_held_out: bool,
) -> SplitResult:
    """Count each rule on `train` and `test`, and predict for `test`.

    `train` holds the rows as the method received them; `test` has had only the fixed steps.
    """
    rules = pipeline.model.rules
    only_class = None if options.only_class is None else train.classes.index(options.only_class)
    result = _apply_rule_filter(
        SplitResult(
            pipeline,
            len(train),
            RuleCounts.from_cohort(rules, train, seed),
            options.at_least,
            only_class,
        )
    )
    if test is None:
        return result
    test, predictions = pipeline.transform.apply_learned_steps(test), None
    if isinstance(pipeline.model, Classifier):
        predictions = predict_cohort(result.pipeline, test, progress)
    return replace(
        result,
        test_row_count=len(test),
        test_counts=RuleCounts.from_cohort(rules, test, seed),
        is_held_out=is_held_out,
        model_predictions=predictions,
    )


def predict_cohort(pipeline: FittedPipeline, cohort: Cohort, progress: Progress) -> Predictions:
    """Return the model's own predictions for the transformed `cohort`, with its outcomes."""
    return replace(
        pipeline.run_model(cohort.predictors, progress),
        outcome=cohort.outcome,
        groups=cohort.groups,
        weights=cohort.weights,
    )


def _apply_rule_filter(result: SplitResult) -> SplitResult:
    """Record in the pipeline which leaves fail the rule filter on the training rows."""
    has_filter = bool(result.at_least) or result.only_class is not None
    if not has_filter or not isinstance(result.pipeline.model.rules, DisjointRuleSet):
        return result
    filtered_rules = tuple(np.flatnonzero(~result.rules.filter_mask).tolist())
    return replace(result, pipeline=replace(result.pipeline, filtered_rules=filtered_rules))
