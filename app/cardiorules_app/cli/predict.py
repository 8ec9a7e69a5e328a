"""The `predict` command, which applies a saved model to a data file."""

from __future__ import annotations

import io
import sys
from functools import partial
from pathlib import Path
from typing import Any

from cardiorules.io.writers import iter_csv_chunks, write_table
from cardiorules.persistence.model_file import load_model
from cardiorules.reporting.tables.predictions import predict_source
from cardiorules_app.cli.arguments import pop_column_pairs, pop_read_options
from cardiorules_app.cli.console import write_stderr, write_stdout
from cardiorules_app.cli.options import (
    make_command,
    make_output_option,
    make_pairing_options,
    make_read_options,
)
from cardiorules_app.cli.outputs import validate_output_path
from cardiorules_app.cli.progress import run_with_progress


@make_command(
    "model file",
    *make_pairing_options("Matching the model's columns"),
    *make_read_options(),
    make_output_option("--output", "Save as .csv or .arff, in place of printing."),
)
def predict(model: Path, file: Path, output: Path | None, **arguments: Any) -> None:
    """Give each row's risk, class and rule, as CSV."""
    if output is not None:
        validate_output_path(output)
    predictor = load_model(model)
    pairs, options = pop_column_pairs(arguments), pop_read_options(arguments)
    table = run_with_progress(partial(predict_source, predictor, file, pairs, options))
    for notice in table.notices:
        write_stderr(notice.text)
    if output is not None:
        write_stderr(f"Saved {run_with_progress(partial(write_table, table, output))}")
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The CSV is machine-readable output and has its own line terminators.
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    write_stdout(iter_csv_chunks(table))
