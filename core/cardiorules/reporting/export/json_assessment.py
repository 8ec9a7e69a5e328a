"""Serialization of subgroups and comparators as JSON."""

from __future__ import annotations

from collections.abc import Sequence

from cardiorules.evaluation.comparators import ComparatorResult
from cardiorules.evaluation.subgroups import Subgroup
from cardiorules.evaluation.tested_rows import GroupPerformance
from cardiorules.preprocessing.comparators import EquationComparator
from cardiorules.reporting.export.json_numbers import (
    JsonObject,
    serialize_estimates,
    serialize_numbers,
)
from cardiorules.reporting.pages.comparators import describe_input_mapping, summarize_comparator


def serialize_assessment(
    subgroups: Sequence[Subgroup], comparators: Sequence[ComparatorResult]
) -> JsonObject:
    """Return the keys `subgroups` and `comparators`, each only where it applies."""
    payload = {
        "subgroups": [
            {"column": group.column, "value": group.label} | _serialize_group(group.performance)
            for group in subgroups
        ],
        "comparators": list(map(_serialize_comparator, comparators)),
    }
    return {key: items for key, items in payload.items() if items}


def _serialize_group(group: GroupPerformance, *, include_calibration: bool = True) -> JsonObject:
    scores = {**group.scores, "observed_expected": group.observed_expected}
    risks = {"observed": group.observed.value, "expected": group.expected}
    if not include_calibration:
        scores, risks = {n: scores[n] for n in ("c_index", "auc") if n in scores}, {}
    return {
        "rows": group.row_count,
        "events": group.event_count,
        "too_small": group.is_too_small,
        **serialize_numbers(risks | {name: score.value for name, score in scores.items()}),
        "scores": serialize_estimates(scores),
    }


def _serialize_comparator(result: ComparatorResult) -> JsonObject:
    comparator, paired = result.comparator, result.paired
    payload: JsonObject = {
        "name": comparator.name,
        "title": comparator.title,
        "sentence": summarize_comparator(result),
        "rows": result.row_count,
        "missing": result.missing_count,
        "outside_range": result.outside_count,
    }
    if isinstance(comparator, EquationComparator):
        definition = comparator.equation.definition
        payload |= {
            "outcome": definition.outcome,
            "patients": definition.patients,
            "citation": definition.citation,
            "region": comparator.equation.region,
            "outside_range_by_input": dict(result.outside_counts),
            "inputs": {
                name: describe_input_mapping(mapping, bool(definition.inputs[name].unit))
                for name, mapping in comparator.mappings.items()
            },
        }
    else:
        payload["scale"] = comparator.scale
    if paired is None:
        return payload
    metric, has_risks = paired.model.discrimination_name, result.has_comparable_risks
    payload |= _serialize_group(paired.other, include_calibration=has_risks) | {
        "model": _serialize_group(paired.model),
        "metric": metric,
        "difference": serialize_numbers(paired.estimate_difference(metric)._asdict()),
    }
    payload["subgroups"] = [
        {"column": attribute.name, "value": label}
        | _serialize_group(group.other, include_calibration=has_risks)
        | {
            "model": _serialize_group(group.model),
            "difference": serialize_numbers(group.estimate_difference(metric)._asdict()),
        }
        for attribute, label, group in result.subgroups
    ]
    if has_risks and not paired.model.is_too_small:
        moves = paired.compute_reclassification(result.risk_limits)
        keys = ("threshold", "model", "comparator", "treat_all")
        payload["net_benefit"] = [
            dict(zip(keys, (limit, *paired.compute_net_benefits(limit)), strict=True))
            for limit in moves.limits
        ]
        payload["reclassification"] = {
            "limits": moves.limits,
            "non_events": moves.counts[0].tolist(),
            "events": moves.counts[1].tolist(),
            **serialize_estimates(
                {"event_gain": moves.event_gain, "non_event_gain": moves.non_event_gain}
            ),
        }
    return payload
