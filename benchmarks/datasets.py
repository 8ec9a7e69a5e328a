"""The tables of the speed benchmarks, as DataFrames and as matrices."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import cardiorules
from benchmarks.timing import SHARED_DIRECTORY, run_in_subprocess

if TYPE_CHECKING:
    import pandas as pd

SYNTHETIC_NAME = "200,000 synthetic rows"


def get_cardiac_path(name: str) -> Path:
    return next((SHARED_DIRECTORY / "data" / "cardiac").glob(f"{name}.arff*"))


def load_frame(name: str) -> pd.DataFrame:
    """Load a cardiac data set, or `SYNTHETIC_NAME`. The last column is the class."""
    if name == SYNTHETIC_NAME:
        return make_synthetic_frame(200_000)
    frame = cardiorules.load(get_cardiac_path(name)).to_frame()
    return frame.dropna(subset=frame.columns[-1:])


def make_synthetic_frame(row_count: int, **traits: float) -> pd.DataFrame:
    """Return a synthetic registry. `traits` are fields of `RegistrySpec`."""
    from benchmarks.synthetic import RegistrySpec, write_registry

    with tempfile.TemporaryDirectory() as directory:
        path = write_registry(RegistrySpec(row_count, **traits), Path(directory, "registry.csv"))
        return cardiorules.load(path).to_frame()


def split_class(frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the predictors, and the index of each row's class."""
    return frame.iloc[:, :-1], frame.iloc[:, -1].cat.codes.to_numpy(np.int64)


def encode_labels(predictors: pd.DataFrame) -> pd.DataFrame:
    """Replace each label with its index, for a peer that takes only numbers."""
    names = predictors.select_dtypes("category").columns
    codes = {name: predictors[name].cat.codes.where(predictors[name].notna()) for name in names}
    return predictors.assign(**codes).astype(float)


@contextmanager
def export_temporary_file(
    write: Callable[[pd.DataFrame, Path], object], name: str, suffix: str
) -> Iterator[Path]:
    """Write a temporary input file, so that the peer's process need not import the engine."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "input" + suffix)
        run_in_subprocess(_write_frame, write, name, path)
        yield path


def _write_frame(write: Callable[[pd.DataFrame, Path], object], name: str, path: Path) -> None:
    write(load_frame(name), path)
