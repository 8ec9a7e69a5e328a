"""The public function that exports a calculator."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from cardiorules.api.results import StudyResult
from cardiorules.persistence.model_file import load_model
from cardiorules.reporting.calculator import export
from cardiorules.study.deployment import build_predictor


def save_calculator(model: StudyResult | str | PathLike[str], path: str | PathLike[str]) -> Path:
    """Save a model as one web page that gives a patient's risk offline.

    Parameters
    ----------
    model : StudyResult or path
        The result of `mine`, or a file that `save_model` wrote: a compact tree, a risk score, or
        logistic or Cox regression.
    path : path
        A new HTML file.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    if isinstance(model, str | PathLike):
        return export.save_calculator(load_model(model), Path(path))
    export.check_calculator_output(model.method, Path(path))
    return export.save_calculator(build_predictor(model), Path(path))
