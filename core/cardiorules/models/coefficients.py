"""A row of a model's table of coefficients."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cardiorules.records.survival import CoefficientRecord
from cardiorules.stats.inference import Z_95

INTERCEPT_NAME = "(Intercept)"
COEFFICIENT_KEYS = ("estimate", "se", "ratio", "ratio_low", "ratio_high", "p")
"""The public name of each of `Coefficient.values`."""


class Coefficient(NamedTuple):
    term: str
    estimate: float
    """NaN if the data does not determine it."""
    standard_error: float = math.nan
    """NaN for a model without inference, whose estimates are not log ratios."""
    degrees_of_freedom: float = math.inf
    """Of Student's t, after multiple imputation. Infinity selects the normal distribution."""

    @classmethod
    def from_record(cls, record: CoefficientRecord) -> Coefficient:
        estimate, error = np.array([record.estimate, record.standard_error], float).tolist()
        return cls(record.term, estimate, error, record.degrees_of_freedom or math.inf)

    def to_record(self) -> CoefficientRecord:
        numbers = self.estimate, self.standard_error, self.degrees_of_freedom
        return CoefficientRecord(self.term, *(x if math.isfinite(x) else None for x in numbers))

    @property
    def values(self) -> tuple[float, ...]:
        return self.estimate, self.standard_error, *self.ratios, self.p_value

    @property
    def ratios(self) -> tuple[float, float, float]:
        """The hazard or odds ratio with its 95% Wald limits."""
        quantile = Z_95
        if math.isfinite(self.degrees_of_freedom):
            from scipy.special import stdtrit

            quantile = stdtrit(self.degrees_of_freedom, 0.975)
        log_ratios = self.estimate + self.standard_error * np.array([0, -quantile, quantile])
        with np.errstate(over="ignore"):
            value, low, high = np.exp(log_ratios).tolist()
        return value, low, high

    @property
    def p_value(self) -> float:
        statistic = abs(self.estimate) / (self.standard_error or math.nan)
        if not math.isfinite(self.degrees_of_freedom):
            return math.erfc(statistic / math.sqrt(2))
        from scipy.special import stdtr

        return float(2 * stdtr(self.degrees_of_freedom, -statistic))
