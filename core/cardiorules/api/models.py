"""The public functions that save a model and apply it to new patients."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from cardiorules.api.options import ReadingKeywords, expand_keywords
from cardiorules.api.reading import load
from cardiorules.api.results import StudyResult
from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.persistence import model_file
from cardiorules.preprocessing.matching import ManualPairs, make_unit_pairs
from cardiorules.reporting.tables.predictions import predict_source
from cardiorules.study.config import get_field_names
from cardiorules.study.deployment import build_predictor
from cardiorules.study.validation import check_option_names

if TYPE_CHECKING:
    import pandas as pd

    from cardiorules.api.reading import Data


def save_model(result: StudyResult, path: str | PathLike[str]) -> Path:
    """Save a study's model, for `predict` and the Patient tab.

    Parameters
    ----------
    result : StudyResult
        The result of `mine`. Of several runs, the first one's model is saved.
    path : path
        A new JSON file.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    return model_file.save_model(build_predictor(result), path)


@expand_keywords(ReadingKeywords)
def predict(
    model: StudyResult | str | PathLike[str],
    data: Data,
    pairs: ManualPairs = (),
    *,
    units: Mapping[str, str | float] | None = None,
    **options: Unpack[ReadingKeywords],
) -> pd.DataFrame:
    """Predict for new patients.

    Parameters
    ----------
    model : StudyResult or path
        The result of `mine`, or a file that `save_model` wrote.
    data : path, pandas.DataFrame or Dataset
        The new patients. Columns are matched to the model's by name.
    pairs : sequence of tuple of str, optional
        Further matches: (our column, their column) or (column, our label, their label).
    units : mapping, optional
        For a column in another unit than the study's, that unit or a factor to multiply it by.
    **options

    Returns
    -------
    pandas.DataFrame
        Each row's number, risk and class, and the rules that it meets.

    Warns
    -----
    UserWarning
        For each thing that did not match the model, such as a label that it has never seen.
    """
    predictor = (
        model_file.load_model(model)
        if isinstance(model, str | PathLike)
        else build_predictor(model)
    )
    check_option_names(options, get_field_names(ReadOptions))
    source = load(data, **options) if isinstance(data, Dataset) else data
    all_pairs = (*pairs, *make_unit_pairs(units or {}))
    table = predict_source(predictor, source, all_pairs, ReadOptions(**options))
    for notice in table.notices:
        warnings.warn(notice.text, stacklevel=2)
    return table.to_frame()
