"""The pages of a saved model's validation on another cohort."""

from __future__ import annotations

import math
from collections.abc import Iterator

from cardiorules.data.notice import format_count
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.estimates import UNDEFINED_ESTIMATE
from cardiorules.evaluation.metrics import get_metrics
from cardiorules.reporting.pages.base import Block, Page, WindowHint
from cardiorules.reporting.pages.comparators import iter_comparator_blocks, summarize_comparator
from cardiorules.reporting.pages.subgroups import (
    format_short_estimate,
    get_discrimination_title,
    iter_subgroup_blocks,
)
from cardiorules.reporting.pages.validation import iter_curve_charts
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    P_VALUE_FORMAT,
    PERCENT_FORMAT,
    RATIO_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.tables.performance import get_metric_format
from cardiorules.reporting.text.coverage import describe_unclassified_rows
from cardiorules.reporting.text.formatting import format_estimate, format_percent
from cardiorules.reporting.text.patient import make_prediction_formatter
from cardiorules.reporting.text.sentences import get_file_name
from cardiorules.rules.statistics import Verdict
from cardiorules.study.external_validation import (
    RECOMMENDED_EVENT_COUNT,
    CohortDifference,
    ExternalValidation,
)
from cardiorules.study.recalibration import choose_slope, get_recalibration_error

_MAX_PRINTED_RULES = 200


def build_external_pages(validation: ExternalValidation) -> tuple[Page, ...]:
    pages = [
        Page("Summary", lambda: _iter_summary_blocks(validation)),
        Page("Performance", lambda: _iter_performance_blocks(validation)),
    ]
    if len(validation.predictor.model.rules):
        pages.append(Page("Rules", lambda: [_build_rules_table(validation)]))
    pages.append(Page("Cohorts", lambda: [_build_cohorts_table(validation)]))
    if validation.plan.comparators:
        pages.append(Page("Comparators", lambda: iter_comparator_blocks(validation.comparators)))
    if validation.plan.subgroup_names:
        pages.append(Page("Subgroups", lambda: iter_subgroup_blocks(validation.subgroups)))
    return tuple(pages)


def summarize_validation(validation: ExternalValidation) -> list[str]:
    """Return the sentences on discrimination, calibration, rules, comparators and doubts."""
    performance, scores = validation.performance, validation.scores
    name = performance.discrimination_name
    study_score = validation.predictor.validation.scores.get(name, UNDEFINED_ESTIMATE)
    has_event = validation.event is not None
    events = f" ({format_count(performance.event_count, 'event')})" * has_event
    sentences = [
        f"{validation.predictor.method.title} for {_describe_outcome(validation)}, applied "
        f"unchanged to {format_count(len(validation.cohort), 'row')}{events} of "
        f"{get_file_name(validation.data)}: {get_discrimination_title(performance)} "
        f"{format_short_estimate(scores[name])}, against {format_short_estimate(study_score)} in "
        "its own study."
    ]
    if has_event:
        sentences.append(_describe_calibration(validation))
    if len(validation.predictor.model.rules):
        rules = validation.rule_validation
        verdicts = [rules.tests.verdicts[index] for index in rules.indices]
        sentences.append(
            f"Of {format_count(len(verdicts), 'rule')}: {verdicts.count(Verdict.HOLDS):,} hold "
            f"here, {verdicts.count(Verdict.NOT_CONFIRMED):,} not confirmed, "
            f"{verdicts.count(Verdict.TOO_FEW):,} with too few patients."
        )
    sentences += map(summarize_comparator, validation.comparators)
    if note := describe_unclassified_rows(validation.predictions):
        sentences.append(note)
    if validation.predictions.confusion_matrix.sum(axis=0).min() < RECOMMENDED_EVENT_COUNT:
        sentences.append(
            f"A validation should have at least {RECOMMENDED_EVENT_COUNT} patients with each "
            "outcome. This one has fewer, so its figures are imprecise."
        )
    return sentences + [f"Doubt: {n.text}" for n in validation.notices if n.is_serious]


def describe_recalibration(validation: ExternalValidation) -> str:
    """Return what a recalibrated copy would change, or why there can be none."""
    if reason := get_recalibration_error(validation):
        return reason
    slope = choose_slope(validation)
    change = "level" if slope == 1 else f"level and spread (slope {slope:.2f})"
    return (
        f"A recalibrated copy of the model adjusts the {change} of its risks to these patients, "
        "and keeps its rules, ranking and classes. Test that copy on further patients."
    )


def format_rule_conditions(validation: ExternalValidation) -> dict[int, str]:
    """Return the text of each reported rule's conditions, by rule index."""
    formatter = make_prediction_formatter(validation.predictor, validation.cohort.predictors)
    rules = validation.rule_validation
    return {i: formatter.format_conditions(rules.rules.get_conditions(i)) for i in rules.indices}


def _describe_outcome(validation: ExternalValidation) -> str:
    outcome, attribute = validation.cohort.outcome, validation.predictor.outcome
    if outcome.event is None:
        return attribute.display_name
    text = attribute.format_equality(outcome.attribute.values[outcome.event])
    if isinstance(outcome, SurvivalOutcome):
        return f"{text} {outcome.follow_up.format_period()}"
    return text


def _describe_calibration(validation: ExternalValidation) -> str:
    performance, ratio = validation.performance, validation.scores["observed_expected"]
    slope = validation.scores["calibration_slope"]
    level = " Its risks are too low here." * (ratio.low > 1)
    level += " Its risks are too high here." * (ratio.high < 1)
    spread = " They are too extreme." if level else " Its risks are too extreme here."
    return (
        f"It expected {format_percent(performance.expected, 1)} to have the event, and "
        f"{format_percent(performance.observed.value, 1)} did: observed / expected "
        f"{format_short_estimate(ratio)}, calibration slope {format_short_estimate(slope)}."
        f"{level}{spread * (slope.high < 1)}"
    )


def _iter_summary_blocks(validation: ExternalValidation) -> Iterator[Block]:
    yield from summarize_validation(validation)
    yield WindowHint(describe_recalibration(validation))
    if notices := [[notice.text] for notice in validation.notices if not notice.is_serious]:
        yield Table.from_rows("Reading the file", ["Notice"], notices)


def _iter_performance_blocks(validation: ExternalValidation) -> Iterator[Block]:
    study_scores, rows = validation.predictor.validation.scores, []
    for name, metric in get_metrics(validation.cohort.outcome).items():
        estimates = validation.scores[name], study_scores.get(name, UNDEFINED_ESTIMATE)
        texts = (format_estimate(*e, get_metric_format(name).format_value) for e in estimates)
        rows.append((metric.title, *texts, metric.explanation))
    titles = ("Measure", "Here (95% CI)", "In its study (95% CI)", "Meaning")
    yield Table.from_rows("Performance", titles, rows)
    if validation.event is not None:
        curves = validation.tested_rows.compute_distribution()
        if 0 < curves.event_counts.sum() < curves.row_counts.sum():
            # The threshold applies before calibration, so it is no point on these risks' axis.
            yield from iter_curve_charts(curves, validation.scores, None)


def _build_rules_table(validation: ExternalValidation) -> Table:
    rules, texts = validation.rule_validation, format_rule_conditions(validation)
    indices, statistics = rules.indices, rules.statistics
    claims = ["higher risk" if d > 0 else "lower risk" if d < 0 else "" for d in rules.directions]
    if validation.event is None:
        claims = [validation.predictor.outcome.values[code] for code in statistics.consequents]
    values, lows, highs = statistics.risk
    risks = [format_estimate(values[i], lows[i], highs[i], format_percent) for i in indices]
    columns = (
        make_number_column("Rule", [index + 1 for index in indices], COUNT_FORMAT),
        make_text_column("Conditions", list(texts.values())),
        make_text_column("Claim", [claims[index] for index in indices]),
        make_number_column("Patients", statistics.patient_counts[indices], COUNT_FORMAT),
        make_number_column("Expected", rules.expected_risks[indices], PERCENT_FORMAT),
        make_text_column("Observed (95% CI)", risks),
        make_number_column("p", rules.tests.p_values[indices], P_VALUE_FORMAT),
        make_text_column("Verdict", [rules.tests.verdicts[index].value for index in indices]),
    )
    note = (
        "A rule holds if its patients’ risk differs from the other patients’ as it claims, after "
        "Holm’s correction. Expected is the model’s mean risk for them. A patient who lacks a "
        "value that a rule needs does not meet it."
    )
    return Table("Rules in this cohort", columns, len(indices), note, None, _MAX_PRINTED_RULES)


def _build_cohorts_table(validation: ExternalValidation) -> Table:
    predictor, differences = validation.predictor, validation.differences
    rows = [("Rows", f"{predictor.validation.train_row_count:,}", f"{len(validation.cohort):,}")]
    if (event := predictor.pipeline.decision.event) is not None:
        # A recalibration replaces the study's event rate with that of its own cohort.
        is_known = not predictor.validation.recalibration_row_count
        study_risk = predictor.pipeline.class_prior[event] if is_known else math.nan
        risks = study_risk, validation.performance.observed.value
        rows.append((_describe_outcome(validation), *_format_pair(*risks)))
    padding = [math.nan] * len(rows)
    rows += map(_format_difference, differences)
    missing = (
        " / ".join(format_percent(s.missing_fraction) for s in (d.study, d.new))
        for d in differences
    )
    columns = (
        *(
            make_text_column(title, [row[index] for row in rows])
            for index, title in enumerate(("Characteristic", "Study", "Here"))
        ),
        make_number_column(
            "Std. difference",
            [*padding, *(d.standardized_difference for d in differences)],
            RATIO_FORMAT,
        ),
        make_text_column("Missing: study / here", [*("" for _ in padding), *missing]),
    )
    note = (
        "Numbers are mean (SD). A standardised difference beyond ±0.1 is usually taken to matter."
        if predictor.profile
        else "This model from an earlier version holds no summary of its patients’ values."
    )
    return Table("The two cohorts", columns, len(rows), note)


def _format_difference(difference: CohortDifference) -> tuple[str, str, str]:
    attribute = difference.attribute
    if difference.label is not None:
        return attribute.format_equality(difference.label), *_format_pair(*difference.means)
    study, new = (
        "–" if summary.mean is None else f"{summary.mean:,.12g} ({summary.sd:,.12g})"
        for summary in (difference.study, difference.new)
    )
    return attribute.display_name_with_unit, study, new


def _format_pair(study_fraction: float, new_fraction: float) -> tuple[str, str]:
    return format_percent(study_fraction, 1), format_percent(new_fraction, 1)
