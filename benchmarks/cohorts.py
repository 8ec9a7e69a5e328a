"""The public data sets as the engine's cohorts, for the quality benchmarks."""

from pathlib import Path

from benchmarks.datasets import get_cardiac_path
from cardiorules.data.cohort import Cohort
from cardiorules.data.outcome import ClassOutcome
from cardiorules.io.readers import read_table


def load_cardiac_cohort(name: str) -> Cohort:
    return load_cohort(get_cardiac_path(name))


def load_cohort(path: Path) -> Cohort:
    """Load a cohort whose class is the last column and whose event is its second value."""
    data = read_table(path)
    cohort = Cohort(
        data.select(data.column_names[:-1]), ClassOutcome.from_column(data.columns[-1], 1)
    )
    return cohort.take(cohort.outcome.codes >= 0)
