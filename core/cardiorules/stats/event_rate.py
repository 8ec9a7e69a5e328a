"""The rate of events in a total time at risk."""

from __future__ import annotations

from cardiorules.stats.inference import SIGNIFICANCE_LEVEL


def estimate_poisson_rate(event_count: float, exposure: float) -> tuple[float, float, float]:
    """Return `event_count / exposure` and its exact (Garwood) 95% limits."""
    from scipy.special import gammaincinv

    tail = SIGNIFICANCE_LEVEL / 2
    low = float(gammaincinv(event_count, tail)) if event_count else 0.0
    high = float(gammaincinv(event_count + 1, 1 - tail))
    return event_count / exposure, low / exposure, high / exposure
