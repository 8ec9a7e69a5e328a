"""A saved model's validation as JSON and as a report."""

from __future__ import annotations

import os
from pathlib import Path

from cardiorules.progress import Progress
from cardiorules.reporting.export.document import Document, arrange_sections
from cardiorules.reporting.export.json_assessment import serialize_assessment
from cardiorules.reporting.export.json_numbers import (
    JsonObject,
    serialize_estimates,
    serialize_numbers,
)
from cardiorules.reporting.export.provenance import format_provenance
from cardiorules.reporting.export.report import get_report_format, save_document
from cardiorules.reporting.export.workbook import save_workbook
from cardiorules.reporting.pages.external_validation import (
    build_external_pages,
    format_rule_conditions,
    summarize_validation,
)
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text.patient import RESEARCH_DISCLAIMER
from cardiorules.reporting.text.sentences import get_file_name
from cardiorules.study.external_validation import ExternalValidation


def serialize_validation(validation: ExternalValidation) -> JsonObject:
    predictor, performance = validation.predictor, validation.performance
    event, time_scale = predictor.pipeline.decision.event, predictor.pipeline.time_scale
    numbers = {name: score.value for name, score in validation.scores.items()}
    numbers |= {"observed": performance.observed.value, "expected": performance.expected}
    numbers |= {"horizon": time_scale.follow_up.horizon} if time_scale else {}
    return {
        "file": get_file_name(validation.data),
        "method": predictor.method.name,
        "rows": len(validation.cohort),
        "class": predictor.outcome.name,
        "classes": predictor.outcome.values,
        "event": None if event is None else predictor.outcome.values[event],
        "events": None if event is None else performance.event_count,
        "unclassified": validation.predictions.unclassified,
        "sentence": summarize_validation(validation)[0],
        "notices": [notice.text for notice in validation.notices],
        "doubts": [notice.text for notice in validation.notices if notice.is_serious],
        **serialize_numbers(numbers),
        "scores": serialize_estimates(validation.scores),
        "study_scores": serialize_estimates(predictor.validation.scores),
        "confusion": {"predicted_by_true": validation.predictions.confusion_matrix.tolist()},
        "rules": _serialize_rules(validation),
        "cohorts": _serialize_differences(validation),
        **serialize_assessment(validation.subgroups, validation.comparators),
    }


def save_validation_report(
    validation: ExternalValidation, path: str | os.PathLike[str], progress: Progress | None = None
) -> Path:
    """Write the pages of `validation` in the format given by the suffix of `path`."""
    path, pages, progress = Path(path), build_external_pages(validation), progress or Progress()
    if get_report_format(path) == ".xlsx":
        blocks = [block for page in pages for block in page.blocks]
        lines = [[block] for block in blocks if isinstance(block, str)]
        tables = (block for block in blocks if isinstance(block, Table))
        return save_workbook(
            [Table.from_rows("Summary", ["Summary"], lines), *tables], path, progress
        )
    document = Document(
        f"External validation: {validation.predictor.outcome.display_name}",
        f"{get_file_name(validation.data)}. {format_provenance()} {RESEARCH_DISCLAIMER}",
        arrange_sections(pages[0], pages[1:]),
    )
    return save_document(document, path, progress)


def _serialize_rules(validation: ExternalValidation) -> list[JsonObject]:
    rules = validation.rule_validation
    statistics = rules.statistics
    columns = {
        "patients": statistics.patient_counts,
        "events": statistics.event_counts,
        "expected_risk": rules.expected_risks,
        **dict(zip(("risk", "risk_low", "risk_high"), statistics.risk, strict=True)),
        "p": rules.tests.p_values,
    }
    return [
        {
            "number": index + 1,
            "text": text,
            "higher_risk": bool(rules.directions[index] > 0),
            **serialize_numbers({name: values[index] for name, values in columns.items()}),
            "verdict": rules.tests.verdicts[index].value,
        }
        for index, text in format_rule_conditions(validation).items()
    ]


def _serialize_differences(validation: ExternalValidation) -> list[JsonObject]:
    return [
        {"column": each.attribute.name, "value": each.label}
        | serialize_numbers(
            {
                "study": each.means[0],
                "new": each.means[1],
                "standardized_difference": each.standardized_difference,
                "study_missing": each.study.missing_fraction,
                "new_missing": each.new.missing_fraction,
            }
        )
        for each in validation.differences
    ]
