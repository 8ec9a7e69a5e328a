"""The public function that reads a table."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, TypeAlias, Unpack

from cardiorules.api.options import ReadingKeywords, expand_keywords
from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.study.config import get_field_names
from cardiorules.study.validation import check_option_names

if TYPE_CHECKING:
    import pandas as pd

    Data: TypeAlias = Dataset | pd.DataFrame | str | PathLike[str]


@expand_keywords(ReadingKeywords)
def load(source: Data, **options: Unpack[ReadingKeywords]) -> Dataset:
    """Read a table of patients, so that several studies can share it.

    Parameters
    ----------
    source : path, pandas.DataFrame or Dataset
        The file or the frame to read. A Dataset is returned as it is.
    **options

    Returns
    -------
    Dataset
        A read-only table. `to_frame()` converts it, and `notices` lists what the reader noticed.

    Raises
    ------
    UserError
        If the source cannot be read, or an option does not apply to its format.
    """
    if isinstance(source, Dataset):
        if options:
            raise UserError(
                f"The data has been read already, so {', '.join(options)} cannot apply."
            )
        return source
    check_option_names(options, get_field_names(ReadOptions))
    return read_table(source, ReadOptions(**options))
