"""Rendering of a `Document` as a self-contained HTML file."""

from __future__ import annotations

import base64
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from cardiorules.progress import Progress
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.export.document import Command, Document, Subheading
from cardiorules.reporting.export.right_to_left import isolate_runs
from cardiorules.reporting.tables.base import Table
from cardiorules.resources import get_resource_path


def write_html(document: Document, progress: Progress, path: Path) -> None:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: isolate_runs(value) if type(value) is str else value,
    )
    environment.tests.update(
        table=lambda block: isinstance(block, Table),
        chart=lambda block: isinstance(block, Chart),
        subheading=lambda block: isinstance(block, Subheading),
        command=lambda block: isinstance(block, Command),
    )
    environment.filters.update(
        blocks=lambda section: document.iter_blocks(section, progress), data_uri=_to_data_uri
    )
    template = environment.from_string(get_resource_path("report.html").read_text(encoding="utf-8"))
    with path.open("w", encoding="utf-8", newline="") as file:
        for chunk in template.generate(document=document):
            progress.raise_if_cancelled()
            file.write(chunk)


def _to_data_uri(chart: Chart) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(chart.render_image('.svg')).decode()}"
