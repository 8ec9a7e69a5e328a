"""The public functions that save and open a project."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from cardiorules.api.results import Comparison, CostSweep, StudyResult, add_views
from cardiorules.data.dataset import Dataset
from cardiorules.io.readers import read_table
from cardiorules.persistence.project_file import (
    get_data_path,
    map_data_records,
    read_project,
    replace_data_path,
)
from cardiorules.projects.data import (
    DataReference,
    MissingDataError,
    get_data_reference,
    list_changes,
    read_data,
)
from cardiorules.projects.project import save_results
from cardiorules.projects.studies import apply_saved_threshold, rerun_study, restore_result
from cardiorules.records.log import DataRecord
from cardiorules.records.project import StudyRecord
from cardiorules.study.any_result import AnyResult

if TYPE_CHECKING:
    from cardiorules.api.reading import Data

PublicResult = StudyResult | Comparison | CostSweep


@dataclass(frozen=True, eq=False)
class SavedStudy:
    """One study of a project.

    Attributes
    ----------
    name, notes, summary, log : str
        As they were saved. They need no data.
    """

    name: str
    notes: str
    summary: str
    log: str = field(repr=False)
    _record: StudyRecord = field(repr=False)
    _data: Dataset | None = field(repr=False)

    def restore(self) -> PublicResult:
        """Compute the saved result again, and check its numbers.

        Returns
        -------
        StudyResult, Comparison or CostSweep
            The result as it was saved.

        Raises
        ------
        UserError
            If the data is missing or has changed, or the numbers differ.
        """
        result = apply_saved_threshold(self._record, restore_result(self._record, self._data))
        return cast(PublicResult, add_views(result))

    def rerun(self) -> PublicResult:
        """Run the study on the data as it is now. Columns added since are not predictors.

        Returns
        -------
        StudyResult, Comparison or CostSweep
            A new result. The project file does not change.
        """
        return cast(PublicResult, add_views(rerun_study(self._record, self._data)))


@dataclass(frozen=True, eq=False)
class Project:
    """The result of `open_project`.

    Attributes
    ----------
    studies : dict of str to SavedStudy
        The studies by name, oldest first.
    data : Dataset or None
        The data as it is now, or None if it was not found.
    changes : list of str
        How the data has changed since the project was saved. Empty if it has not.
    """

    studies: dict[str, SavedStudy]
    data: Dataset | None
    changes: list[str]


def save_project(
    results: AnyResult | Sequence[AnyResult] | Mapping[str, AnyResult],
    path: str | PathLike[str],
    notes: Mapping[str, str] | None = None,
) -> Path:
    """Save studies as a project, which the window opens. It holds no patient's row.

    Parameters
    ----------
    results : result, sequence of results, or mapping of str to result
        The studies, by name if they are a mapping. The last gives the project's data and settings.
    path : path
        A new file whose name ends in .cardiorules.
    notes : mapping of str to str, optional
        Notes on the studies, by name.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    if isinstance(results, Mapping):
        return save_results([*results.values()], Path(path), [*map(str, results)], notes)
    sequence = results if isinstance(results, Sequence) else [results]
    return save_results(sequence, Path(path), (), notes)


def open_project(path: str | PathLike[str], data: Data | None = None) -> Project:
    """Open a project, and compare its data with the data that it was saved with.

    Parameters
    ----------
    path : path
        A file that the window, the command or `save_project` wrote.
    data : path, pandas.DataFrame or Dataset, optional
        The project's data, if it has moved or was a DataFrame.

    Returns
    -------
    Project
        The studies, the data and how it has changed.
    """
    project = read_project(Path(path))
    old_path, table = get_data_path(project.data), None
    if isinstance(data, str | PathLike):
        project = map_data_records(project, partial(replace_data_path, old_path, Path(data)))
        table = read_data(project.data)
    elif data is not None:
        table = data if isinstance(data, Dataset) else read_table(data)
        paths = get_data_reference(table).record.paths

        def set_paths(record: DataRecord) -> DataRecord:
            return replace(record, paths=paths) if get_data_path(record) == old_path else record

        project = map_data_records(project, set_paths)
    else:
        with suppress(MissingDataError):
            table = read_data(project.data)
    reference = DataReference(project.data, project.table)
    studies = {
        study.name: SavedStudy(study.name, study.notes, study.summary, study.log, study, table)
        for study in project.studies
    }
    return Project(studies, table, [] if table is None else list_changes(reference, table))
