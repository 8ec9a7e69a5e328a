"""Explanation of one prediction: its risk, its rules and its sensitivity to each input."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.evaluation.estimates import UNDEFINED_ESTIMATE, Estimate
from cardiorules.evaluation.predictions import UNCLASSIFIED
from cardiorules.models.averaging import iter_completions
from cardiorules.models.base import Classifier, Explainable, HasRiskIntervals
from cardiorules.prediction.effect_directions import EffectDirection
from cardiorules.prediction.input_field import FieldValue, InputField
from cardiorules.prediction.predictor import Predictor
from cardiorules.prediction.unknown_values import remove_default_branches
from cardiorules.rules.evidence import SELECTION_VARIANCE_FACTOR
from cardiorules.rules.rule_set import DisjointRuleSet
from cardiorules.stats.inference import compute_wilson_interval

MIN_RISK_CHANGE = 0.005
_MAX_CUT_POINTS = 100
_MAX_STEPS_PER_SIDE = 2
_MAX_LABELS = 6
_MAX_BOUND_ROWS = 5
_INTERVAL_QUANTILES = (0.025, 0.975)


class Alternative(NamedTuple):
    value: float | str
    risk: float
    predicted: int


@dataclass(frozen=True)
class UnknownField:
    """A missing input, with the range of risks over its candidate values."""

    field: InputField
    low: float
    high: float
    changes_class: bool


@dataclass(frozen=True, eq=False)
class Explanation:
    patient: Dataset
    """One row of transformed features."""
    predicted: int
    target_class: int
    """The class that `risk` refers to: the event, or the predicted class if there is none."""
    risk: Estimate
    average_risk: float
    rule_indices: tuple[int, ...]
    class_counts: FloatArray | None
    """The training counts per class from which `risk` is estimated."""
    out_of_range_fields: tuple[InputField, ...]
    unknown_fields: tuple[UnknownField, ...]
    """Each is varied independently. Sorted by descending risk range."""
    what_ifs: Mapping[str, Sequence[Alternative]]
    """For each modifiable, non-missing field, the risk changes in a supported direction."""
    is_averaged: bool = False
    """Whether `risk` is a mean over the likely values of unknown fields."""


@dataclass(frozen=True, eq=False)
class Explainer:
    predictor: Predictor

    @cached_property
    def not_measured_inputs(self) -> dict[str, set[str]]:
        """For each feature with a rule for "not measured", the names of its input fields."""
        pipeline = self.predictor.pipeline
        distribution = pipeline.value_distribution
        return {
            name: {item.name for item in pipeline.transform.select_outputs({name}).input_schema}
            for name in (distribution.not_measured_names if distribution else ())
        }

    def explain(
        self,
        values: Mapping[str, FieldValue],
        modifiable_names: Collection[str],
        not_measured_names: Collection[str] = (),
    ) -> Explanation:
        """Explain the prediction for `values`, varying missing fields and `modifiable_names`.

        A field without a value is unknown, unless it is in `not_measured_names`.
        """
        predictor, model, pipeline = self.predictor, self._matching_model, self.predictor.pipeline
        unknown_names = {
            name
            for name, input_names in self.not_measured_inputs.items()
            if input_names.isdisjoint(not_measured_names)
        }
        varied_fields = [
            field
            for field in predictor.inputs
            if values.get(field.name) is None or field.name in modifiable_names
        ]
        # Row 0 is the patient. It is predicted in one batch with all its variations.
        features = pipeline.transform.apply(self._build_variations(values, varied_fields))
        predictions = pipeline.predict(features, unknown_names=unknown_names)
        patient, predicted = features.take(np.arange(1)), int(predictions.predicted[0])
        target_class = predicted if pipeline.decision.event is None else pipeline.decision.event
        risks = np.where(
            predictions.predicted == UNCLASSIFIED,
            np.nan,
            predictions.probabilities[:, target_class],
        )
        outputs = iter(zip(risks[1:].tolist(), predictions.predicted[1:].tolist(), strict=True))
        alternatives = {
            field.name: [
                Alternative(value, *next(outputs)) for value in self.candidate_values[field.name]
            ]
            for field in varied_fields
        }
        rule_indices: tuple[int, ...] = ()
        class_counts = None
        if isinstance(model, Explainable):
            (set_index,), rule_sets = model.match_rules(patient)
            rule_indices, class_counts = rule_sets[set_index], model.get_class_counts(patient)[0]
        risk = float(risks[0])
        estimate = self.estimate_risk(risk, class_counts, target_class)
        if isinstance(model, HasRiskIntervals):
            _, low, high = (float(values[0]) for values in model.estimate_risks(patient))
            estimate = Estimate(risk, min(low, risk), max(high, risk))
        is_averaged = False
        for completions in iter_completions(pipeline.value_distribution, patient, unknown_names):
            bounds = self._estimate_bounds(completions.data, completions.weights, target_class)
            if bounds is not None:
                is_averaged = True
                estimate = Estimate(risk, min(bounds[0], risk), max(bounds[1], risk))
            if isinstance(model, Explainable) and any(
                patient[n].missing_count for n in unknown_names
            ):
                rule_indices = self._match_completed_rules(completions.data)
        known_fields = [
            (field, value)
            for field in predictor.inputs
            if (value := values.get(field.name)) is not None
        ]
        unknown_fields = (
            _summarize_unknown_field(field, alternatives[field.name], risk)
            for field in varied_fields
            if values.get(field.name) is None and field.name not in not_measured_names
        )
        return Explanation(
            patient,
            predicted,
            target_class,
            estimate,
            float(pipeline.class_prior[target_class]),
            rule_indices,
            class_counts,
            tuple(field for field, value in known_fields if not field.is_in_training_range(value)),
            tuple(sorted(filter(None, unknown_fields), key=lambda field: field.low - field.high)),
            {
                field.name: _select_what_ifs(
                    self._filter_supported(
                        field.name, alternatives[field.name], value, risk, target_class
                    ),
                    value,
                    risk,
                )
                for field, value in known_fields
                if field.name in modifiable_names
            },
            is_averaged,
        )

    @cached_property
    def _matching_model(self) -> Classifier:
        return remove_default_branches(self.predictor.model)

    def _estimate_bounds(
        self, completed: Dataset, weights: FloatArray, target_class: int
    ) -> tuple[float, float] | None:
        """Return limits that cover the intervals of the central 95% of the `completed` patients.

        None if they all have the same risk.
        """
        risks = self.predictor.pipeline.predict(completed).probabilities[:, target_class]
        order = np.argsort(risks, kind="stable")[: np.count_nonzero(~np.isnan(risks))]
        if not len(order) or not np.ptp(risks[order]):
            return None
        cumulative_weights = weights[order].cumsum() / weights[order].sum()
        first, last = np.searchsorted(cumulative_weights, _INTERVAL_QUANTILES)
        rows = order[np.unique(np.linspace(first, last, _MAX_BOUND_ROWS).round().astype(np.intp))]
        model, extremes = self.predictor.model, completed.take(rows)
        counts = model.get_class_counts(extremes) if isinstance(model, Explainable) else None
        limits = [
            self.estimate_risk(risk, None if counts is None else counts[index], target_class)
            for index, risk in enumerate(risks[rows].tolist())
        ]
        return float(np.nanmin(np.array(limits))), float(np.nanmax(np.array(limits)))

    def _match_completed_rules(self, completed: Dataset) -> tuple[int, ...]:
        """Return the exclusive rules that any row matches, or the additive rules that all do."""
        model = self.predictor.model
        assert isinstance(model, Explainable)
        set_indices, rule_sets = model.match_rules(completed)
        matched = [set(rule_sets[index]) for index in np.unique(set_indices).tolist()]
        combine = set.union if isinstance(model.rules, DisjointRuleSet) else set.intersection
        return tuple(sorted(combine(*matched)))

    def _filter_supported(
        self,
        name: str,
        alternatives: Sequence[Alternative],
        value: float | str,
        risk: float,
        target_class: int,
    ) -> list[Alternative]:
        """Return the `alternatives` to `value` whose change from `risk` the data supports."""
        directions = self.predictor.effect_directions or frozenset()
        return [
            other
            for other in alternatives
            if EffectDirection.from_change(
                name, target_class, value, other.value, other.risk - risk
            )
            in directions
        ]

    def estimate_risk(
        self, risk: float, class_counts: FloatArray | None, target_class: int
    ) -> Estimate:
        """Return `risk` with the interval of the observed rate.

        The interval is widened to contain `risk`, and the risks that refits gave such patients.
        """
        calibration = self.predictor.calibration
        if class_counts is not None:
            patient_counts = class_counts / self.predictor.validation.rows_per_patient
            if self.predictor.validation.refit_ranges:
                patient_counts = patient_counts / SELECTION_VARIANCE_FACTOR
            _, low, high = compute_wilson_interval(
                patient_counts[target_class], patient_counts.sum()
            )
            pipeline = self.predictor.pipeline
            correction = pipeline.recalibration or pipeline.risk_calibration
            if correction is not None and correction.changes_intervals:
                low, high = np.array(
                    correction.estimate_interval(risk, patient_counts, target_class)
                )
        elif calibration is not None and len(calibration.row_counts):
            nearest = np.abs(calibration.predicted - risk).argmin()
            low, high = calibration.observed.low[nearest], calibration.observed.high[nearest]
        else:
            return Estimate(risk)
        if math.isnan(risk):
            return UNDEFINED_ESTIMATE
        if ranges := self.predictor.validation.refit_ranges:
            risks, lows, highs = np.array(ranges).T
            low = np.minimum(low, np.interp(risk, risks, lows))
            high = np.maximum(high, np.interp(risk, risks, highs))
        return Estimate(risk, float(np.minimum(low, risk)), float(np.maximum(high, risk)))

    def _build_variations(
        self, values: Mapping[str, FieldValue], varied_fields: Sequence[InputField]
    ) -> Dataset:
        """Return the patient's row, then one row per candidate value of each varied field."""
        starts = np.cumsum(
            [1] + [len(self.candidate_values[field.name]) for field in varied_fields]
        ).tolist()
        offsets = {field.name: start for field, start in zip(varied_fields, starts, strict=False)}
        columns = []
        for field in self.predictor.inputs:
            candidates = self.candidate_values[field.name] if field.name in offsets else []
            indices, start = np.zeros(starts[-1], np.intp), offsets.get(field.name, 0)
            indices[start : start + len(candidates)] = np.arange(1, len(candidates) + 1)
            columns.append(field.make_column([values.get(field.name), *candidates]).take(indices))
        return Dataset(tuple(columns), starts[-1])

    @cached_property
    def candidate_values(self) -> dict[str, Sequence[float | str]]:
        """For each input, candidate values that together cover every output of the model."""
        cut_points = self.predictor.model.get_cut_points()
        candidates: dict[str, Sequence[float | str]] = {}
        for field in self.predictor.inputs:
            if not field.quantiles:
                candidates[field.name] = field.attribute.values
                continue
            field_cuts = np.unique(cut_points.get(field.name, []))
            field_cuts = field_cuts[:: len(field_cuts) // _MAX_CUT_POINTS + 1]
            # A cut that overflows becomes infinite, and is then clipped.
            with np.errstate(over="ignore"):
                neighbors = (np.round(field_cuts / field.step)[:, None] + (-1, 0, 1)) * field.step
                clipped = neighbors.round(9).clip(field.quantiles[0], field.quantiles[-1])
            candidates[field.name] = field.filter_plausible(
                np.union1d(clipped, field.quantiles)
            ).tolist()
        return candidates


def _summarize_unknown_field(
    field: InputField, alternatives: Sequence[Alternative], risk: float
) -> UnknownField | None:
    classified = [
        alternative for alternative in alternatives if alternative.predicted != UNCLASSIFIED
    ]
    risks = [alternative.risk for alternative in classified]
    if all(abs(alternative - risk) < MIN_RISK_CHANGE for alternative in risks):
        return None
    return UnknownField(
        field,
        min(risks),
        max(risks),
        len({alternative.predicted for alternative in classified}) > 1,
    )


def _select_what_ifs(
    alternatives: Sequence[Alternative], value: float | str, risk: float
) -> list[Alternative]:
    def is_risk_changed(alternative: Alternative) -> bool:
        return abs(alternative.risk - risk) >= MIN_RISK_CHANGE

    if isinstance(value, str):
        return list(filter(is_risk_changed, alternatives))[:_MAX_LABELS]

    def select_steps(side: list[Alternative]) -> list[Alternative]:
        """Return the first and last risk change in `side`, ordered away from `value`."""
        runs = groupby(side, lambda alternative: f"{alternative.risk:.2f}")
        steps = list(filter(is_risk_changed, (next(run) for _, run in runs)))
        return steps if len(steps) <= _MAX_STEPS_PER_SIDE else [steps[0], steps[-1]]

    below = [alternative for alternative in alternatives if float(alternative.value) < value]
    above = [alternative for alternative in alternatives if float(alternative.value) > value]
    return [*reversed(select_steps(below[::-1])), *select_steps(above)]
