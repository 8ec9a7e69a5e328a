"""Each rule's expected risk in new patients, and the size of the search that selected it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.rules.statistics import RuleStatistics
from cardiorules.stats.inference import (
    EstimateArray,
    compute_ratio,
    compute_wilson_interval,
    compute_wilson_size,
)

# Tests at neighbouring cut-offs are so correlated that all of them count as about this many.
_MAX_CUT_COUNT = 10
_PRIOR_SIZES = np.geomspace(2, 4096, 12, dtype=np.float64)
_DEFAULT_PRIOR_SIZE = 16.0
# These three were chosen for coverage and width in `benchmarks.known_truth`.
SELECTION_VARIANCE_FACTOR = 1.4
_POOLED_PATIENTS_PER_RULE = 1.6
_MAX_POOLED_PATIENTS = 20.0
_MAX_LOG_SEARCH_SIZE = 700.0


@dataclass(frozen=True)
class SearchSpace:
    """The conditions from which a method could build its rules."""

    attribute_count: int
    split_count: int
    """The number of two-way divisions of the rows by one attribute, over all the attributes."""

    @classmethod
    def from_predictors(cls, predictors: Dataset) -> SearchSpace:
        split_counts = []
        for column in predictors.columns:
            level_count = int(np.count_nonzero(column.level_counts))
            if column.type.is_ordered or level_count <= 2:
                split_counts.append(min(level_count - 1, _MAX_CUT_COUNT))
            else:
                split_counts.append(level_count)
        split_counts = [count for count in split_counts if count > 0]
        return cls(len(split_counts), sum(split_counts))

    @property
    def condition_count(self) -> int:
        """The number of distinct one-sided tests of a single condition."""
        return 2 * max(self.split_count, 1)

    def count_tests(self, length: int) -> float:
        """Return the Bonferroni factor for a one-sided test of a rule of `length` conditions.

        It counts the rules of that length, each in both directions. As in Webb's layered critical
        values, each further condition also halves the share of the significance level.
        """
        attribute_count = max(self.attribute_count, 1)
        length = min(max(length, 1), attribute_count)
        conditions_per_attribute = 2 * max(self.split_count / attribute_count, 1)
        # A single condition with a higher risk is the same test as its complement with a lower one.
        log_count = (
            math.log(math.comb(attribute_count, length))
            + length * math.log(2 * conditions_per_attribute)
            + (length > 1) * math.log(2)
        )
        return math.exp(min(log_count, _MAX_LOG_SEARCH_SIZE))


def tune_prior_size(splits: Sequence[tuple[RuleStatistics, RuleStatistics]]) -> float:
    """Return the shrinkage under which training risks best predict held-out risks.

    Each item of `splits` holds the training and test statistics of the rules of one fit, so the
    result includes the bias from selecting rules on their training rows.
    """
    errors = np.zeros(len(_PRIOR_SIZES))
    for train, test in splits:
        residuals = shrink_risks(train, _PRIOR_SIZES[:, None]) - test.risk.value
        errors += np.nansum(test.patient_counts * residuals**2, axis=1)
    return float(_PRIOR_SIZES[errors.argmin()]) if np.ptp(errors) else _DEFAULT_PRIOR_SIZE


def shrink_risks(statistics: RuleStatistics, prior_size: float | FloatArray) -> FloatArray:
    """Return each rule's risk as if it had `prior_size` more patients at the overall risk."""
    sizes = compute_wilson_size(statistics.risk)
    events = sizes * np.nan_to_num(statistics.risk.value) + prior_size * statistics.overall_risk
    return compute_ratio(events, sizes + prior_size)


def estimate_rule_risks(
    train: RuleStatistics,
    corrected_risks: FloatArray,
    test: RuleStatistics | None,
    *,
    is_pooled: bool,
) -> EstimateArray:
    """Return each rule's expected risk from its training rows and any held-out rows.

    `corrected_risks` are the training risks after correction for selection. The correction is
    right only on average, so the interval covers Wilson's interval around them and around the
    observed risks. `is_pooled` says that they are a model's own, which draw on other rules' rows.
    """
    sizes, observed = compute_wilson_size(train.risk), np.nan_to_num(train.risk.value)
    if is_pooled and len(sizes) > 1:
        pooled_size = _estimate_pooled_size(sizes, observed, corrected_risks)
        observed = compute_ratio(
            sizes * observed + pooled_size * corrected_risks, sizes + pooled_size
        )
        sizes = np.where(sizes > 0, sizes / SELECTION_VARIANCE_FACTOR + pooled_size, 0.0)
    events = sizes * np.nan_to_num([corrected_risks, observed])
    if test is not None:
        test_sizes = compute_wilson_size(test.risk)
        events, sizes = events + test_sizes * np.nan_to_num(test.risk.value), sizes + test_sizes
    risks, lows, highs = compute_wilson_interval(np.minimum(events, sizes), sizes)
    has_patients = sizes > 0
    return EstimateArray(
        np.where(has_patients, risks[0], corrected_risks),
        np.where(has_patients, lows.min(axis=0), 0.0),
        np.where(has_patients, highs.max(axis=0), 1.0),
    )


def _estimate_pooled_size(sizes: FloatArray, observed: FloatArray, risks: FloatArray) -> float:
    """Return the number of patients' worth of information that a rule gets from the others.

    Risks that reproduce the `observed` ones have pooled nothing. Risks that differ from them by
    as much as sampling error have pooled fully.
    """
    residuals = np.nan_to_num(compute_ratio(sizes * (observed - risks) ** 2, risks * (1 - risks)))
    max_size = min(_POOLED_PATIENTS_PER_RULE * len(sizes), _MAX_POOLED_PATIENTS)
    return max_size * float(np.minimum(residuals.clip(max=len(sizes)).mean(), 1.0))
