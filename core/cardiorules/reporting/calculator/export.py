"""Rendering and saving of the calculator page."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from cardiorules.data.notice import format_count
from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.models.base import Classifier, Method
from cardiorules.persistence.model_file import get_save_error
from cardiorules.prediction.pipeline import FittedPipeline
from cardiorules.prediction.predictor import Predictor
from cardiorules.reporting.calculator.operations import compile_transform
from cardiorules.reporting.calculator.payload import build_payload, format_field_title
from cardiorules.reporting.text.formatting import format_percent
from cardiorules.reporting.text.patient import (
    RESEARCH_DISCLAIMER,
    describe_model,
    format_input_range,
    format_predicted_outcome,
)
from cardiorules.resources import get_resource_path
from cardiorules.version import VERSION

CALCULATOR_SUFFIX = ".html"

_METHOD_NAMES = ("compact", "score", "logistic", "cox")


def get_calculator_error(method: Method, pipeline: FittedPipeline | None = None) -> str | None:
    """Return why `method`, or its fitted `pipeline`, cannot be a calculator; None if it can."""
    if method.name not in _METHOD_NAMES:
        reason = get_save_error(method) or (
            f"The page has no evaluator for the method “{method.title}”; "
            "save the model to use it in the Patient tab."
        )
        return (
            f"A calculator needs a compact tree, a risk score, or logistic or Cox regression. "
            f"{reason}"
        )
    if pipeline is not None and isinstance(pipeline.model, Classifier):
        used_names = pipeline.model.get_used_attributes(pipeline.transform.output_schema)
        try:
            compile_transform(pipeline.transform.select_outputs(used_names))
        except UserError as error:
            return str(error)
    return None


def check_calculator_output(method: Method, path: Path) -> None:
    """Raise `UserError` if `method` has no calculator, or `path` has the wrong suffix."""
    if reason := get_calculator_error(method):
        raise UserError(reason)
    if path.suffix.lower() not in (CALCULATOR_SUFFIX, ".htm"):
        raise UserError(f"A calculator is a web page, so “{path.name}” must end in .html.")


def save_calculator(predictor: Predictor, path: Path) -> Path:
    """Write `predictor` to the new file `path`, as a page that needs no other resource."""
    check_calculator_output(predictor.method, path)
    return write_new_file(path, _render_page(predictor).encode())


def _render_page(predictor: Predictor) -> str:
    from jinja2 import Environment, StrictUndefined

    validation, event = predictor.validation, predictor.pipeline.decision.event
    script = _read_resource("evaluator.js") + _read_resource("form.js")
    style = _read_resource("style.css")
    data = msgspec.json.encode(build_payload(predictor), enc_hook=lambda value: value.tolist())
    # The steps and the caveats have sections of their own.
    scores_only = replace(validation, step_descriptions=(), caveats=())
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    return environment.from_string(_read_resource("page.html")).render(
        title=predictor.outcome.display_name
        if event is None
        else f"Risk of {format_predicted_outcome(predictor, event)}",
        disclaimer=RESEARCH_DISCLAIMER,
        caveats=validation.caveats,
        population=_describe_population(predictor),
        population_details=list(_iter_population_details(predictor)),
        steps=validation.step_descriptions,
        performance=describe_model(replace(predictor, validation=scores_only)),
        version=VERSION,
        # Without a "<", no label can end the script element or open a comment in it.
        data=data.decode().replace("<", "\\u003c"),
        script=script,
        script_hash=_compute_source_hash(script),
        style=style,
        style_hash=_compute_source_hash(style),
    )


def _read_resource(name: str) -> str:
    return get_resource_path(f"calculator/{name}").read_text(encoding="utf-8")


def _compute_source_hash(source: str) -> str:
    """Return the Content-Security-Policy hash that allows the inline `source`."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _describe_population(predictor: Predictor) -> str:
    validation, pipeline = predictor.validation, predictor.pipeline
    unit = "row" if validation.rows_per_patient > 1 else "patient"
    text = f"Patients like those of its study ({format_count(validation.train_row_count, unit)})"
    if validation.recalibration_row_count:
        text += " and of the cohort to which it was recalibrated"
    if (event := pipeline.decision.event) is not None:
        text += (
            f", whose average risk of {format_predicted_outcome(predictor, event)} was "
            f"{format_percent(pipeline.class_prior[event])}"
        )
    return f"{text}. In other patients or another setting, its risks may be too high or too low."


def _iter_population_details(predictor: Predictor) -> Iterator[str]:
    """Yield a summary of the training rows' age, sex and each input."""
    fields = {field.name: field for field in predictor.inputs}
    summaries = predictor.profile.summaries if predictor.profile else ()
    for attribute, summary in summaries:
        field = fields.get(attribute.name)
        parts = [
            f"{attribute.describe_value(label)} {format_percent(fraction)}"
            for label, fraction in summary.label_fractions.items()
            if fraction
        ]
        if field is not None and field.is_flag and summary.mean is not None:
            low, high = field.quantiles
            label = attribute.describe_value(format_number_label(high))
            parts.append(f"{label} in {format_percent(min(max(summary.mean - low, 0), 1))}")
        else:
            if summary.mean is not None and not attribute.value_labels:
                parts.append(f"mean {format_number_label(float(f'{summary.mean:.3g}'))}")
            if field is not None and field.quantiles:
                parts.append(f"nearly all from {format_input_range(field)}")
        if parts:
            title = format_field_title(field.attribute if field else attribute)
            yield f"{title}: {', '.join(parts)}"
