"""Serialization of results as JSON. NaN becomes null, and infinity becomes "inf"."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.class_metrics import CLASS_METRICS
from cardiorules.evaluation.metrics import compute_predictive_values, get_metrics
from cardiorules.models.base import HasCoefficients
from cardiorules.models.coefficients import COEFFICIENT_KEYS, Coefficient
from cardiorules.models.regression.cox import CoxRegression
from cardiorules.models.regression.logistic import LogisticRegression
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.persistence.log_file import to_settings_record
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.records.base import encode_record
from cardiorules.reporting.export.json_assessment import serialize_assessment
from cardiorules.reporting.export.json_numbers import (
    JsonObject,
    serialize_estimates,
    serialize_number,
    serialize_numbers,
)
from cardiorules.reporting.pages.comparison import summarize_comparison
from cardiorules.reporting.tables.rules import get_recurrence
from cardiorules.reporting.text.evidence import list_class_notes
from cardiorules.reporting.text.headline import summarize_result
from cardiorules.reporting.text.sentences import get_file_name, make_rule_formatter
from cardiorules.rules.statistics import RuleStatistics
from cardiorules.stats.inference import EstimateArray
from cardiorules.study.any_result import AnyResult, get_shared_options, get_study_results
from cardiorules.study.assessment import evaluate_run_comparators, evaluate_run_subgroups
from cardiorules.study.comparison import Comparison
from cardiorules.study.cost_sweep import CostSweep
from cardiorules.study.effects import list_effects
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.risk_groups import (
    GROUP_NAMES,
    assign_rule_groups,
    compute_group_limits,
    estimate_risk_groups,
)
from cardiorules.study.rule_analysis import rank_factors
from cardiorules.study.sample_size import assess_sample_size
from cardiorules.study.teacher_score import compute_teacher_score


def dump_json(payload: JsonObject) -> str:
    return json.dumps(payload, allow_nan=False)


def serialize_description(prepared: PreparedData, notices: list[str]) -> JsonObject:
    outcome = prepared.outcome
    counts = (
        {} if outcome is None else zip(outcome.levels, outcome.level_counts.tolist(), strict=True)
    )
    return {
        "file": get_file_name(prepared.data),
        "rows": len(prepared.table),
        "class": prepared.data_config.class_,
        "event": prepared.data_config.event,
        "class_counts": dict(counts),
        "notices": notices,
        "attributes": [
            {
                "name": column.name,
                "label": column.attribute.label or None,
                "kind": column.type,
                "role": prepared.roles[column.name],
                "missing": column.missing_count,
            }
            for column in prepared.table.columns
        ],
    }


def serialize_result(result: AnyResult) -> JsonObject:
    first = get_study_results(result)[0]
    payload = {
        "file": get_file_name(first.prepared.data),
        "rows": len(first.cohort),
        "class": first.cohort.outcome.name,
        "classes": first.cohort.classes,
        "event": first.config.data.event,
        "settings": encode_record(to_settings_record(get_shared_options(result))),
        "notices": [notice.text for notice in first.notices],
        "doubts": [notice.text for notice in first.notices if notice.is_serious],
    }
    if isinstance(outcome := first.cohort.outcome, SurvivalOutcome):
        payload["follow_up"] = {
            "time": outcome.follow_up.time_name,
            "unit": outcome.follow_up.unit,
            "horizon": serialize_number(outcome.horizon),
            "competing": outcome.follow_up.competing_name,
            "events": outcome.event_count,
            "median": serialize_number(outcome.estimate_median_follow_up()),
        }
    if isinstance(result, Comparison):
        return payload | _serialize_comparison(result)
    if isinstance(result, CostSweep):
        return payload | {
            "costs": [
                {"miss_cost": cost} | _serialize_study_totals(study)
                for cost, study in result.results.items()
            ]
        }
    runs = [_serialize_run_totals(run) | _serialize_run_details(result, run) for run in result.runs]
    return (
        payload
        | {"sentence": summarize_result(result)}
        | _serialize_summary(result)
        | {"runs": runs}
    )


def _serialize_comparison(comparison: Comparison) -> JsonObject:
    ranking = comparison.rank_contenders()
    return {
        "sentence": summarize_comparison(comparison),
        "compared": comparison.varied_option,
        "metric": ranking.metric,
        "best": ranking.best,
        "within_noise": ranking.within_noise,
        "contenders": [
            {"name": name, "p": serialize_number(ranking.p_values.get(name, math.nan))}
            | _serialize_study_totals(result)
            for name, result in comparison.results.items()
        ],
    }


def _serialize_study_totals(result: StudyResult) -> JsonObject:
    return _serialize_summary(result) | {"runs": list(map(_serialize_run_totals, result.runs))}


def _serialize_summary(result: StudyResult) -> JsonObject:
    if result.runs[0].predictions is None:
        return {"summary": None, "best_run": None}
    summary = {
        name: serialize_numbers(result.summarize_metric(name)._asdict())
        for name in get_metrics(result.cohort.outcome)
    }
    return {"summary": summary, "best_run": result.best_run.number}


def _serialize_run_totals(run: RunResult) -> JsonObject:
    tree, predictions, outcome = run.tree, run.predictions, run.final.train_counts.outcome
    horizon = _get_horizon(run)
    return {
        "number": run.number,
        "seed": run.seed,
        "training_rows": run.final.train_row_count,
        "test_rows": run.test_row_count,
        "leaves": None if tree is None else len(tree.leaves),
        "nodes": None if tree is None else len(tree),
        "threshold": run.threshold,
        "correct": None if predictions is None else predictions.correct,
        "incorrect": None if predictions is None else predictions.incorrect,
        "unclassified": None if predictions is None else predictions.unclassified,
        **{
            name: serialize_number(run.scores[name].value) if run.scores else None
            for name in run.scores or get_metrics(outcome)
        },
        **({} if horizon is None else {"horizon": serialize_number(horizon)}),
    }


def _get_horizon(run: RunResult) -> float | None:
    if (time_scale := run.final.pipeline.time_scale) is not None:
        return time_scale.follow_up.horizon
    outcome = run.final.train_counts.outcome
    return outcome.horizon if isinstance(outcome, SurvivalOutcome) else None


def _serialize_coefficient(row: Coefficient) -> JsonObject:
    return {"term": row.term} | serialize_numbers(
        dict(zip(COEFFICIENT_KEYS, row.values, strict=True))
    )


def _serialize_run_details(result: StudyResult, run: RunResult) -> JsonObject:
    details: JsonObject = {
        "notes": run.model.notes,
        "factors": [factor.name for factor in rank_factors(run.final)],
    }
    if (predictions := run.predictions) is not None:
        by_class = _serialize_columns(
            {
                name: metric.compute(predictions.weighted_confusion_matrix)
                for name, metric in CLASS_METRICS.items()
            }
        )
        details |= {
            "scores": serialize_estimates(run.scores),
            "majority_scores": serialize_estimates(run.majority_scores),
            "confusion": {"predicted_by_true": predictions.confusion_matrix.tolist()},
            "per_class": dict(zip(result.cohort.classes, by_class, strict=True)),
        }
        if (prevalence := result.config.decision.prevalence) is not None and run.event is not None:
            values = compute_predictive_values(predictions, run.event, prevalence)
            details["at_prevalence"] = serialize_estimates(
                dict(zip(("ppv", "npv"), values, strict=True))
            )
    if (
        selection := run.final.pipeline.selection
    ) is not None and run.selection_baseline is not None:
        details["selection"] = {
            "kept": selection.selected_names,
            "optimistic_search_score": selection.best_score,
            "without_selection": _serialize_run_totals(run.selection_baseline),
        }
    details |= serialize_assessment(
        evaluate_run_subgroups(result, run), evaluate_run_comparators(result, run)
    )
    if teacher_score := compute_teacher_score(result, run):
        details["teacher"] = serialize_estimates({teacher_score.metric: teacher_score.teacher})
    if effects := list_effects(result, run):
        details["effects"] = [
            {
                "attribute": effect.column.name,
                "class": result.cohort.classes[effect.class_code],
                "strength": effect.spread,
                "values": effect.points[0],
                "log_odds": effect.points[1].tolist(),
                "missing_log_odds": effect.shape.missing_value,
            }
            for effect in effects
        ]
    if isinstance(run.model, HasCoefficients):
        details["coefficients"] = list(map(_serialize_coefficient, run.model.coefficients))
    if isinstance(run.model, CoxRegression | LogisticRegression) and (table := run.model.table):
        details["crude_coefficients"] = [_serialize_coefficient(row.crude) for row in table.rows]
        details["regression"] = {
            "imputations": table.imputation_count,
            "robust": table.is_robust,
            "firth": table.is_firth,
            "splines": [
                {
                    "attribute": name,
                    "p": serialize_number(curve.overall_test.p_value),
                    "nonlinear_p": serialize_number(curve.nonlinearity_test.p_value),
                }
                for name, curve in table.curves.items()
            ],
        }
    if isinstance(run.model, CoxRegression):
        details["proportional_hazards"] = [
            {"attribute": name}
            | serialize_numbers(
                {"chi_squared": test.statistic, "df": test.degrees_of_freedom, "p": test.p_value}
            )
            for name, test in run.model.hazard_tests.items()
        ]
    if isinstance(run.model, RiskScore):
        details["risk_by_total"] = run.model.risks.tolist()
        if (time_scale := run.final.pipeline.time_scale) is not None:
            horizons = time_scale.card_horizons
            risks = time_scale.convert_risks(details["risk_by_total"], horizons).T.tolist()
            details["risk_by_horizon"] = [
                {"horizon": serialize_number(horizon), "risk_by_total": by_total}
                for horizon, by_total in zip(horizons, risks, strict=True)
            ]
    return details | _serialize_evidence(result, run) | {"rules": serialize_rules(result, run)}


def serialize_rules(result: StudyResult, run: RunResult) -> list[JsonObject]:
    table, formatter, outcome = (
        run.rules,
        make_rule_formatter(result, run),
        result.cohort.outcome.attribute,
    )
    train, test = (
        statistics and _serialize_rule_statistics(statistics)
        for statistics in (table.train, table.test)
    )
    extra_columns = {
        _to_json_key(title): score.values for title, score in table.rules.scores.items()
    }
    if run.rule_tests is not None:
        extra_columns |= {
            "verdict": np.array(run.rule_tests.verdicts),
            "p": run.rule_tests.p_values,
        }
    if (groups := assign_rule_groups(run)) is not None:
        extra_columns["risk_group"] = np.array(GROUP_NAMES)[groups]
    if recurrence := get_recurrence(result, run):
        extra_columns[f"in_{recurrence[1]}"] = recurrence[0].count_recurrences(run.final)
    extras = _serialize_columns(extra_columns)
    class_notes = list_class_notes(run)
    estimates = _serialize_columns(_expand_estimates("risk", run.expected_risks))
    return [
        {
            "number": index + 1,
            "text": formatter.format_rule(table[index], outcome),
            "class": outcome.values[table.consequents[index]],
            "train": train and train[index],
            "test": test and test[index],
            "class_note": class_notes.get(index),
            "estimate": estimates[index],
            "verdict": None,
            **(extras[index] if extras else {}),
        }
        for index in table.filtered_indices.tolist()
    ]


def _expand_estimates(name: str, estimates: EstimateArray) -> dict[str, NDArray[Any]]:
    return {name: estimates.value, f"{name}_low": estimates.low, f"{name}_high": estimates.high}


def _serialize_evidence(result: StudyResult, run: RunResult) -> JsonObject:
    evidence: JsonObject = {}
    if groups := estimate_risk_groups(run):
        evidence["risk_groups"] = [
            {"name": group.name, "from_risk": limit, "share": group.row_fraction}
            | serialize_numbers(
                dict(zip(("risk", "risk_low", "risk_high"), group.risk, strict=True))
            )
            for group, limit in zip(groups, [0, *compute_group_limits(run).tolist()], strict=True)
        ]
    if run.stability is not None:
        evidence["mean_risk_change"] = run.stability.mean_absolute_change
    if (assessment := assess_sample_size(result, run)) is not None:
        evidence["sample_size"] = {
            "patients": assessment.patient_count,
            "required": assessment.required_count,
            "parameters": assessment.parameter_count,
            "r_squared": assessment.r_squared,
            "criteria": assessment.sizes._asdict(),
        }
    return evidence


def _serialize_rule_statistics(statistics: RuleStatistics) -> list[JsonObject]:
    survival_columns = {}
    if (survival := statistics.rule_counts.survival) is not None:
        survival_columns = _expand_estimates("hazard_ratio", survival.hazard_ratios)
        survival_columns["followed_to_horizon"] = survival.followed_counts
    return _serialize_columns(
        {
            "covered": statistics.covered_weights,
            **{_to_json_key(name): values for name, values in statistics.measures.items()},
            "patients": statistics.patient_counts,
            "events": statistics.event_counts,
            **_expand_estimates("risk", statistics.risk),
            **_expand_estimates("risk_ratio", statistics.risk_ratio),
            **survival_columns,
        }
    )


def _serialize_columns(columns: Mapping[str, NDArray[Any]]) -> list[JsonObject]:
    """Transpose `columns` into one JSON object per row."""
    lists = [
        list(map(serialize_number, values.tolist()))
        if values.dtype.kind == "f"
        else values.tolist()
        for values in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _to_json_key(title: str) -> str:
    return title.lower().replace("-", "_").replace(" ", "_")
