"""The public functions that convert or save a result."""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path
from typing import Any

from cardiorules.reporting.export import report
from cardiorules.reporting.export.json_output import dump_json, serialize_result
from cardiorules.reporting.export.text_renderer import render_text
from cardiorules.reporting.export.validation_output import (
    save_validation_report,
    serialize_validation,
)
from cardiorules.reporting.logs import files
from cardiorules.reporting.logs.text import render_log
from cardiorules.reporting.pages.external_validation import build_external_pages
from cardiorules.study.any_result import AnyResult
from cardiorules.study.external_validation import ExternalValidation


def to_json(finding: AnyResult | ExternalValidation) -> dict[str, Any]:
    """Convert a result to the object that the option --json prints.

    Parameters
    ----------
    finding : StudyResult, Comparison, CostSweep or ExternalValidation
        The result to convert.

    Returns
    -------
    dict
        Plain values. An undefined number is None, and an infinite one is "inf".
    """
    if isinstance(finding, ExternalValidation):
        return dict(json.loads(dump_json(serialize_validation(finding))))
    return dict(json.loads(dump_json(serialize_result(finding))))


def to_text(finding: AnyResult | ExternalValidation) -> str:
    """Render a result as the command prints it.

    Parameters
    ----------
    finding : StudyResult, Comparison, CostSweep or ExternalValidation
        The result to render.

    Returns
    -------
    str
        The log of one run, or the summary of several.
    """
    if isinstance(finding, ExternalValidation):
        return render_text(build_external_pages(finding))
    return render_log(finding)


def save_logs(finding: AnyResult, folder: str | PathLike[str] | None = None) -> list[Path]:
    """Write a log for each run and, after several runs, a summary. No file is overwritten.

    Parameters
    ----------
    finding : StudyResult, Comparison or CostSweep
        The result to log.
    folder : path, optional
        The directory to write in. By default, that of the data file.

    Returns
    -------
    list of pathlib.Path
        The files written, with the summary last.
    """
    return files.save_logs(finding, None if folder is None else Path(folder))


def save_report(finding: AnyResult | ExternalValidation, path: str | PathLike[str]) -> Path:
    """Write a report, or a workbook of all the tables.

    Parameters
    ----------
    finding : StudyResult, Comparison, CostSweep or ExternalValidation
        The result to report.
    path : path
        A new file, whose suffix (.html, .pdf, .docx or .xlsx) selects the format.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    if isinstance(finding, ExternalValidation):
        return save_validation_report(finding, path)
    return report.save_report(finding, path)
