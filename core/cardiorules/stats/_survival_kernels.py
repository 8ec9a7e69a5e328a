"""Compiled loops over rows in ascending order of time, for Cox's model and the concordance."""

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.jit import compile_cached


@compile_cached(allocates=True, error_model="numpy")
def sum_risk_sets(
    rows: FloatArray,
    risks: FloatArray,
    weights: FloatArray,
    events: BoolArray,
    starts: IntArray,
    means: FloatArray,
    factors: FloatArray,
) -> tuple[FloatArray, FloatArray, float]:
    """Accumulate Efron's partial likelihood over the risk set of each event time.

    `rows` has shape (row_count, term_count), and `risks` is weight × exp(linear predictor). Rows
    `starts[t]` onwards are at risk at event time t. Fills `means[t]` with the expected sum of the
    terms over that time's events, and `factors[t]` with two vectors whose outer products sum to
    the mean correction of the information matrix.

    Returns each time's baseline hazard, the part of it to which its own events are not exposed,
    and the sum of the log denominators.
    """
    time_count, term_count = len(starts) - 1, rows.shape[1]
    hazards, unexposed = np.zeros(time_count), np.zeros(time_count)
    term_sums, event_sums = np.zeros(term_count), np.zeros(term_count)
    risk_sum = log_denominator = 0.0
    for time in range(time_count - 1, -1, -1):
        event_sums[:] = 0.0
        event_risk = event_weight = 0.0
        event_count = 0
        for row in range(starts[time], starts[time + 1]):
            risk = risks[row]
            risk_sum += risk
            for term in range(term_count):
                term_sums[term] += risk * rows[row, term]
            if events[row]:
                event_count += 1
                event_risk += risk
                event_weight += weights[row]
                for term in range(term_count):
                    event_sums[term] += risk * rows[row, term]
        # Denominators are relative to `risk_sum`, so that their squares cannot underflow.
        mean_weight = event_weight / event_count
        first_0 = first_1 = second_0 = second_1 = second_2 = 0.0
        for tie in range(event_count):
            fraction = tie / event_count
            inverse = 1 / (1 - fraction * event_risk / risk_sum)
            log_denominator += mean_weight * np.log(risk_sum / inverse)
            first_0 += mean_weight * inverse
            first_1 += mean_weight * inverse * fraction
            second_0 += mean_weight * inverse**2
            second_1 += mean_weight * inverse**2 * fraction
            second_2 += mean_weight * (inverse * fraction) ** 2
        hazards[time], unexposed[time] = first_0 / risk_sum, first_1 / risk_sum
        slope = second_1 / second_0
        scale, tie_scale = np.sqrt(second_0), np.sqrt(max(second_2 - slope * second_1, 0.0))
        for term in range(term_count):
            mean, event_mean = term_sums[term] / risk_sum, event_sums[term] / risk_sum
            means[time, term] = first_0 * mean - first_1 * event_mean
            factors[time, 0, term] = scale * (mean - slope * event_mean)
            factors[time, 1, term] = tie_scale * event_mean
    return hazards, unexposed, log_denominator


@compile_cached(allocates=True)
def sum_preceding_by_rank(
    blocks: IntArray, ranks: IntArray, weights: FloatArray, is_queried: BoolArray
) -> FloatArray:
    """Sum, for each queried row, the `weights` of the rows in earlier blocks, by relative rank.

    Rows of one block are adjacent. Returns shape (3, row_count): the sums over rows of lower,
    equal and higher rank. A Fenwick tree makes this O(n log n).
    """
    row_count, rank_count = len(ranks), ranks.max() + 1
    tree, rank_totals = np.zeros(rank_count + 1), np.zeros(rank_count)
    sums, total, start = np.zeros((3, row_count)), 0.0, 0
    while start < row_count:
        end = start
        while end < row_count and blocks[end] == blocks[start]:
            if is_queried[end]:
                lower, node = 0.0, ranks[end]
                while node > 0:
                    lower += tree[node]
                    node -= node & -node
                equal = rank_totals[ranks[end]]
                sums[0, end], sums[1, end], sums[2, end] = lower, equal, total - lower - equal
            end += 1
        for row in range(start, end):
            if weights[row]:
                total += weights[row]
                rank_totals[ranks[row]] += weights[row]
                node = ranks[row] + 1
                while node <= rank_count:
                    tree[node] += weights[row]
                    node += node & -node
        start = end
    return sums
