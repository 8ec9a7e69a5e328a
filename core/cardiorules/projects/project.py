"""Assembling a project from data, options and studies, and reading its options back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.persistence.log_file import from_settings_record, to_settings_record
from cardiorules.persistence.project_file import (
    check_project_suffix,
    format_project,
    get_data_path,
)
from cardiorules.projects.data import build_file_record, get_data_reference, get_read_options
from cardiorules.projects.studies import (
    build_study_record,
    make_study_name,
    make_unique_name,
    render_study_text,
)
from cardiorules.records.project import PROJECT_TYPE, PROJECT_VERSION, ProjectRecord, StudyRecord
from cardiorules.study.any_result import AnyResult, get_shared_options, get_study_results
from cardiorules.study.config import Options
from cardiorules.version import VERSION


def build_project(data: Dataset, options: Options, answers: Mapping[str, str]) -> ProjectRecord:
    """Return a project without studies. `options` include the fields of the `DataConfig`."""
    reference, test_path = get_data_reference(data), options.get("test_file")
    return ProjectRecord(
        PROJECT_TYPE,
        PROJECT_VERSION,
        VERSION,
        data=reference.record,
        table=reference.table,
        test_data=None
        if test_path is None
        else build_file_record(Path(test_path), options.get("test_reading") or ReadOptions()),
        settings=to_settings_record(options),
        answers=dict(answers),
    )


def get_project_options(project: ProjectRecord) -> dict[str, Any]:
    """Return the `options` that `build_project` received."""
    options = from_settings_record(project.settings)
    if project.test_data is not None:
        options["test_file"] = get_data_path(project.test_data)
        if (read_options := get_read_options(project.test_data)) != ReadOptions():
            options["test_reading"] = read_options
    return options


def save_results(
    results: Sequence[AnyResult],
    path: Path,
    names: Sequence[str] = (),
    notes: Mapping[str, str] | None = None,
) -> Path:
    """Write `results` to a new project at `path`, with the data and options of the last one.

    `names` is empty or has a name for each result. `notes` is keyed by name.
    """
    check_project_suffix(path)
    if not results:
        raise UserError("Give at least one result to save in the project.")
    notes = notes or {}
    studies: list[StudyRecord] = []
    for index, result in enumerate(results):
        name = names[index] if names else make_study_name(result, studies)
        studies.append(
            replace(
                build_study_record(result),
                name=make_unique_name(name, [study.name for study in studies]),
                notes=notes.get(name, ""),
                **render_study_text(result),
            )
        )
    for name in notes.keys() - {study.name for study in studies}:
        raise UserError(f"There are notes for “{name}”, but no study has that name.")
    last = get_study_results(results[-1])[0]
    options = get_shared_options(results[-1]) | {"runs": None, "legacy_roles": None}
    if last.threshold_moved:
        # A threshold adjusted after testing must not be restored as a prespecified one.
        options["threshold"] = None
    project = replace(
        build_project(last.prepared.data, options, {}),
        studies=studies,
        current_index=len(studies) - 1,
    )
    return write_new_file(path, format_project(project, path.parent))
