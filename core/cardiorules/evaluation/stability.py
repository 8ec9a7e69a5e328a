"""How far a patient's risk moves when the whole fit is repeated without that patient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.evaluation.predictions import Predictions
from cardiorules.evaluation.resampling import Resamples
from cardiorules.stats.levels import factorize_values

_MAX_GROUP_COUNT = 12
_QUANTILES = (0.025, 0.25, 0.75, 0.975)


@dataclass(frozen=True, eq=False)
class RiskStability:
    """The refits' risks in groups of rows by the final model's risk, in ascending order."""

    risks: FloatArray
    """Each group's mean risk under the final model."""
    quantiles: FloatArray
    """Shape (group_count, 4): the refits' risks at 2.5%, 25%, 75% and 97.5%."""
    mean_absolute_change: float

    @property
    def ranges(self) -> list[tuple[float, float, float]]:
        """Each group's risk, with the limits that hold 95% of the refits' risks."""
        return list(zip(self.risks.tolist(), *self.quantiles.T[[0, -1]].tolist(), strict=True))

    @classmethod
    def from_resamples(
        cls, resamples: Resamples, apparent: Predictions, event: int
    ) -> RiskStability | None:
        """Return None if no row has a risk under both the final model and a refit."""
        passes = resamples.held_out_passes
        refit_risks = np.concatenate([each.probabilities[:, event] for each in passes])
        risks = np.tile(apparent.probabilities[resamples.row_indices, event], len(passes))
        is_known = ~np.isnan(risks + refit_risks)
        if not is_known.any():
            return None
        risks, refit_risks = risks[is_known], refit_risks[is_known]
        levels, level_indices = factorize_values(risks)
        counts = np.bincount(level_indices)
        if len(levels) > _MAX_GROUP_COUNT:
            midranks = (np.cumsum(counts) - counts / 2) / len(risks)
            level_indices = (midranks * _MAX_GROUP_COUNT).astype(np.intp)[level_indices]
        masks = [level_indices == index for index in np.flatnonzero(np.bincount(level_indices))]
        return cls(
            np.array([risks[mask].mean() for mask in masks]),
            np.array([np.quantile(refit_risks[mask], _QUANTILES) for mask in masks]),
            float(np.abs(refit_risks - risks).mean()),
        )
