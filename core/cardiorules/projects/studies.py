"""Conversion between results and a project's study records."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.log_replay import Replay
from cardiorules.persistence.data_profile import describe_changes
from cardiorules.persistence.log_file import RECORD_MARKER, from_settings_record
from cardiorules.persistence.project_file import get_data_path
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.progress import Progress
from cardiorules.projects.data import get_data_reference, is_same_data, read_data
from cardiorules.records.log import DataRecord
from cardiorules.records.project import StudyRecord
from cardiorules.reporting.logs.text import build_log_record, iter_log_chunks
from cardiorules.reporting.pages.registry import build_overview_page
from cardiorules.reporting.text.headline import summarize_result
from cardiorules.study.any_result import AnyResult, get_study_results
from cardiorules.study.comparison import Comparison
from cardiorules.study.config import build_section
from cardiorules.study.cost_sweep import CostSweep
from cardiorules.study.options import OPTIONS
from cardiorules.study.result import StudyResult
from cardiorules.version import VERSION

MAX_LOG_LENGTH = 2_000_000
"""In characters. It bounds the time of a save when a model has many thousands of rules."""
_TRUNCATION_NOTE = "\n\nThe project keeps only the start of this very long log.\n"


class ChangedDataError(UserError):
    """A study's data or test file differs from the one that the study was run on."""


def build_study_record(result: AnyResult) -> StudyRecord:
    """Return an unnamed record from which `result` can be restored. It has no log yet."""
    first = get_study_results(result)[0]
    reference = get_data_reference(first.prepared.data)
    replay = replace(
        build_log_record(result, None),
        data=reference.record,
        test_data=get_data_reference(first.test_file.data).record if first.test_file else None,
    )
    return StudyRecord(
        name="",
        created=datetime.now().isoformat(timespec="seconds"),
        replay=replay,
        table=reference.table,
    )


def render_study_text(
    result: AnyResult, checkpoint: Callable[[], object] = lambda: None
) -> dict[str, str]:
    """Return the `summary` and `log` fields of the record of `result`.

    `checkpoint` is called between the chunks of the log.
    """
    headline = (
        summarize_result(result)
        if isinstance(result, StudyResult)
        else str(build_overview_page(result).blocks[0])
    )
    chunks, length = [], 0
    for chunk in iter_log_chunks(result):
        if chunk.startswith(f"\n{RECORD_MARKER}\n\n{{") or length > MAX_LOG_LENGTH:
            break
        checkpoint()
        chunks.append(chunk)
        length += len(chunk)
    return {
        "summary": " ".join(dict.fromkeys([headline, *get_study_results(result)[0].doubts])),
        "log": "".join(chunks)[:MAX_LOG_LENGTH] + _TRUNCATION_NOTE * (length > MAX_LOG_LENGTH),
    }


def make_study_name(result: AnyResult, earlier_studies: Sequence[StudyRecord]) -> str:
    """Return a numbered name for `result` that none of `earlier_studies` has."""
    first = get_study_results(result)[0]
    options, source = first.config.to_options(), first.prepared.data.source
    if isinstance(result, Comparison):
        parts = ["Methods compared" if result.varied_option == "method" else "Criteria compared"]
    elif isinstance(result, CostSweep):
        parts = ["Cost sweep", first.method.title]
    else:
        # A published tree is known by its criterion; another method only if it was changed.
        has_criterion = first.method.is_majority_tree or options["criterion"] != OPTIONS[
            "criterion"
        ].get_default(options)
        names = ("method", *["criterion"] * has_criterion, "select")
        parts = [OPTIONS[name].choices[options[name]].title for name in names if options[name]]
    parts += [f"{options['runs']} runs"] if options["runs"] > 1 else []
    parts.append(first.cohort.outcome.display_name)
    path = get_data_path(get_data_reference(first.prepared.data).record)
    if source and any(get_data_path(study.replay.data) != path for study in earlier_studies[:1]):
        parts.append(source.path.name)
    prefixes = (study.name.partition(". ")[0] for study in earlier_studies)
    number = max([len(earlier_studies), *(int(text) for text in prefixes if text.isdecimal())]) + 1
    return f"{number}. {' · '.join(parts)}"


def make_unique_name(name: str, existing_names: Collection[str]) -> str:
    candidates = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in existing_names)


def is_outdated(study: StudyRecord, current: DataRecord) -> bool:
    """Return whether `study` was run on an earlier version of the file of `current`."""
    record = study.replay.data
    return get_data_path(record) == get_data_path(current) and not is_same_data(record, current)


def restore_result(
    study: StudyRecord, loaded_data: Dataset | None, progress: Progress | None = None
) -> AnyResult:
    """Recompute the result of `study`, using `loaded_data` if it is the study's table.

    Raise `UserError` unless the data and the numbers equal the recorded ones.
    """
    record = study.replay
    data = _get_study_data(study, loaded_data)
    if not is_same_data(record.data, get_data_reference(data).record):
        changes = " ".join(describe_changes(study.table, data))
        raise ChangedDataError(f"The data has changed since this study was run. {changes}")
    test_data = None
    if record.test_data is not None:
        test_data = read_data(record.test_data)
        if not is_same_data(record.test_data, get_data_reference(test_data).record):
            raise ChangedDataError(
                f"The test file “{record.test_data.name}” has changed since this study was run."
            )
    replay = Replay(Path(), record, data, test_data)
    result = replay.compute_result(progress)
    if difference := replay.find_difference(result):
        raise UserError(
            f"CardioRules {record.program_version} ran this study. On the same data, this "
            f"installation ({VERSION}) gives other numbers: {difference}."
        )
    return result


def rerun_study(
    study: StudyRecord, loaded_data: Dataset | None, progress: Progress | None = None
) -> AnyResult:
    """Run `study` on the current version of its data. Columns added since are not predictors."""
    record = study.replay
    data = _get_study_data(study, loaded_data)
    # No question has been asked about a new column, which may be known only after the outcome.
    old_names = {column.name for column in study.table.columns}
    table = prepare_data(
        data, build_section(DataConfig, from_settings_record(record.settings))
    ).table
    new_names = [name for name in data.column_names if name not in old_names and name in table]
    settings = replace(record.settings, remove=(*(record.settings.remove or ()), *new_names))
    test_data = None if record.test_data is None else read_data(record.test_data)
    replay = Replay(Path(), replace(record, settings=settings), data, test_data)
    return replay.compute_result(progress)


def apply_saved_threshold(study: StudyRecord, result: AnyResult) -> AnyResult:
    if study.threshold is None or not isinstance(result, StudyResult):
        return result
    return result.with_threshold(study.threshold)


def _get_study_data(study: StudyRecord, loaded_data: Dataset | None) -> Dataset:
    """Return `loaded_data` if it is the table of `study` or a later version, else read the file."""
    record = study.replay.data
    if loaded_data is not None:
        current = get_data_reference(loaded_data).record
        is_same_sheet = record.read_options.sheet == current.read_options.sheet
        if current.fingerprint == record.fingerprint or (
            is_outdated(study, current) and (is_same_sheet or current.name is None)
        ):
            return loaded_data
    return read_data(record)
