"""Whether a study's training cohort is large enough for its candidate predictors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cardiorules.stats.sample_size import (
    SampleSizes,
    compute_max_r_squared,
    compute_sample_sizes,
    convert_auc_to_r_squared,
)
from cardiorules.study.result import RunResult, StudyResult

DEFAULT_NAGELKERKE_R_SQUARED = 0.15
"""Riley and others' (2020) assumption when nothing is known about the fit."""
_MAX_AUC = 0.999


@dataclass(frozen=True)
class SampleSizeAssessment:
    patient_count: int
    parameter_count: int
    event_rate: float
    r_squared: float
    """The expected Cox-Snell R²."""
    is_fit_assumed: bool
    """Whether `r_squared` is the default, because no held-out AUC was clearly above chance."""
    sizes: SampleSizes

    @property
    def required_count(self) -> int:
        return max(self.sizes)

    @property
    def is_sufficient(self) -> bool:
        return self.patient_count >= self.required_count


def assess_sample_size(result: StudyResult, run: RunResult) -> SampleSizeAssessment | None:
    """Apply Riley's criteria. Return None unless the model predicts an event that varies."""
    if run.predictions is None or run.event is None:
        return None
    event_rate = float(run.final.pipeline.class_prior[run.event])
    if not 0 < event_rate < 1:
        return None
    parameter_count = 0
    for column in result.cohort.predictors.columns:
        contrast_count = max(int(np.count_nonzero(column.level_counts)) - 1, 0)
        parameter_count += min(contrast_count, 1) if column.type.is_ordered else contrast_count
    if run.has_signal:
        r_squared = convert_auc_to_r_squared(min(run.scores["auc"].value, _MAX_AUC), event_rate)
    else:
        r_squared = DEFAULT_NAGELKERKE_R_SQUARED * compute_max_r_squared(event_rate)
    return SampleSizeAssessment(
        int(run.final.train_counts.total_patients.sum()),
        parameter_count,
        event_rate,
        r_squared,
        not run.has_signal,
        compute_sample_sizes(parameter_count, event_rate, r_squared),
    )
