"""The points table and the risk table of a risk score's card."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.evaluation.decision import Decision
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.prediction.time_scale import TimeScale
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.formatting import (
    AND_SEPARATOR,
    OR_SEPARATOR,
    RuleFormatter,
)


def _describe_unknown(score: RiskScore, formatter: RuleFormatter) -> Iterator[str]:
    """Yield the card's instructions for an unknown value."""
    if score.value_distribution is None or not score.items:
        return
    typical_points = ", ".join(
        f"{name} {points:.1f}"
        for name, points in score.compute_typical_points(formatter.schema).items()
        if points
    )
    yield (
        "An unknown value is not a normal one: add up with its fewest and with its most points, "
        "and the risk lies between the two."
    )
    if typical_points:
        yield f"For one estimate, add its average points and round the total: {typical_points}."
    if names := sorted(score.value_distribution.not_measured_names):
        yield (
            f"Where {' or '.join(names)} was not measured, it earns only the points of a line "
            "that says so."
        )


def build_points_table(score: RiskScore, formatter: RuleFormatter) -> Table:
    """Return the points table of a score card. Source indices are rule indices."""
    antecedents = [formatter.format_conditions(rule.conditions) for rule in score.rules]
    columns = (
        replace(
            make_text_column("Finding", antecedents, "What to look for in the patient."),
            line_break_hints=(AND_SEPARATOR, OR_SEPARATOR),
        ),
        make_number_column(
            "Points", score.points, COUNT_FORMAT, "What the finding adds to the total."
        ),
    )
    note = " ".join(
        (
            "Add the points of every finding that the patient has.",
            *_describe_unknown(score, formatter),
        )
    )
    return Table(
        "Score card: points",
        columns,
        len(antecedents),
        note,
        np.array([index for group in score.rule_groups for index in group], np.intp),
    )


def build_risk_table(
    score: RiskScore,
    event_label: str,
    threshold: float | None,
    corrected_risks: FloatArray | None = None,
    time_scale: TimeScale | None = None,
) -> Table:
    """Return the risk table of a score card. Source indices are point totals.

    `corrected_risks` replace those of a score that was fitted on undersampled rows.
    """
    risks = score.risks if corrected_risks is None else corrected_risks
    totals = np.arange(len(score.risks))
    risk_columns = [
        make_number_column("Risk", risks, PERCENT_FORMAT, f"The score's risk of {event_label}.")
    ]
    if time_scale is not None:
        horizons, tooltip = time_scale.card_horizons, "The score's risk of the event by then."
        risk_columns = [
            make_number_column(
                time_scale.follow_up.format_time(time), values, PERCENT_FORMAT, tooltip
            )
            for time, values in zip(
                horizons, time_scale.convert_risks(risks, horizons).T, strict=True
            )
        ]
    columns = (
        make_number_column("Total", totals, COUNT_FORMAT, "The patient's points, added up."),
        *risk_columns,
        make_number_column(
            "Patients", score.counts.sum(axis=1), COUNT_FORMAT, "Training rows at this total."
        ),
        make_number_column(
            "Events", score.counts[:, score.event], COUNT_FORMAT, "Those with the event."
        ),
    )
    note = f"The score's risk of {event_label} at each total that a patient can reach."
    if len(risk_columns) > 1:
        note += " Each time heads the risk by then. The other times assume proportional hazards."
    if corrected_risks is not None:
        note += " The risks are corrected for undersampling, and the counts are not."
    if threshold is not None:
        probabilities = np.column_stack([1 - score.risks, score.risks])
        predicts_event = (
            Decision(1, threshold).predict_classes(probabilities, totals)[score.possible_totals]
            == 1
        )
        if predicts_event.any():
            note += (
                " The event is predicted from a total of "
                f"{score.possible_totals[predicts_event][0]}."
            )
    return Table("Score card: risk", columns, len(totals), note, score.possible_totals)
