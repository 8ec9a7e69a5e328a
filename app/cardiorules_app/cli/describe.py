"""The `describe` command."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cardiorules.data.notice import format_count
from cardiorules.io.readers import read_table
from cardiorules.io.writers import write_table
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import PreparedData, prepare_data
from cardiorules.reporting.export.json_output import dump_json, serialize_description
from cardiorules.reporting.export.provenance import describe_read_options
from cardiorules.reporting.export.text_renderer import render_text
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.cohort import build_cohort_blocks
from cardiorules.reporting.tables.attributes import build_attribute_table
from cardiorules.study.config import (
    build_section,
)
from cardiorules.study.parsing import parse_options
from cardiorules_app.cli.arguments import parse_data_options, pop_read_options
from cardiorules_app.cli.console import write_stderr, write_stdout
from cardiorules_app.cli.options import (
    DATA_OPTIONS,
    JSON_OPTION,
    make_command,
    make_output_option,
    make_read_options,
)
from cardiorules_app.cli.outputs import validate_output_path
from cardiorules_app.cli.progress import run_with_progress


@make_command(
    "file",
    *DATA_OPTIONS,
    *make_read_options(),
    JSON_OPTION,
    make_output_option("--save", "Save the prepared table, as .arff or .csv."),
)
def describe(file: Path, as_json: bool, save: Path | None, **arguments: Any) -> None:
    """Show a file's attributes, counts by class and notices."""
    if save is not None:
        validate_output_path(save)
    data = run_with_progress(partial(read_table, file, pop_read_options(arguments)))
    prepared = prepare_data(
        data, build_section(DataConfig, parse_options(parse_data_options(arguments, data)))
    )
    if save is not None:
        write_stderr(
            f"Saved {run_with_progress(partial(write_table, prepared.export_table, save))}"
        )
    cohort_error = prepared.cohort_error
    notices = [notice.text for notice in prepared.notices] + (
        [cohort_error] if cohort_error else []
    )
    if as_json:
        write_stdout([dump_json(serialize_description(prepared, notices)), "\n"])
        return
    pages = [Page(file.name, lambda: _iter_overview_blocks(prepared))]
    pages += [Page("Notices", lambda: notices)] if notices else []
    pages += [] if cohort_error else [Page("Cohort", lambda: build_cohort_blocks(prepared))]
    write_stdout([render_text(pages)])


def _iter_overview_blocks(prepared: PreparedData) -> Iterator[Block]:
    table, outcome = prepared.table, prepared.outcome
    yield f"{format_count(len(table), 'row')} and {format_count(len(table.columns), 'column')}."
    yield f"Read as: {describe_read_options(prepared.data)}."
    if outcome is not None:
        values = zip(outcome.levels, outcome.level_counts.tolist(), strict=True)
        counts = ", ".join(
            f"{outcome.attribute.describe_value(level)} ({count:,})" for level, count in values
        )
        inferred_hint = (
            " (a guess: choose another with --class)" if prepared.is_class_inferred else ""
        )
        event = "" if prepared.event is None else f" The event is {prepared.data_config.event}."
        yield f"The class is {outcome.name}{inferred_hint}: {counts}.{event}"
    yield build_attribute_table(prepared)
