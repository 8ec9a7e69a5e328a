"""Seeded synthetic registries of any size and shape."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.io.writers import write_table

# Name, median, spread on the log scale, and the decimal places that a laboratory reports.
_MEASUREMENTS = (
    ("age", 58, 0.18, 1), ("sbp", 132, 0.14, 0), ("cholesterol", 5.3, 0.2, 2),
    ("bmi", 27, 0.17, 2), ("glucose", 5.6, 0.25, 2), ("creatinine", 82, 0.3, 1),
    ("troponin", 9, 1.1, 2), ("crp", 2.2, 1.0, 2), ("hdl", 1.3, 0.27, 2), ("pulse", 72, 0.16, 0),
)  # fmt: skip
_LABELS = (("no", "yes"), ("female", "male"), ("never", "former", "current"))
_INFORMATIVE = 8
_EVENT_RATE = 0.15


@dataclass(frozen=True)
class RegistrySpec:
    """Three attributes in four are measurements, and the fourth is nominal."""

    row_count: int
    attribute_count: int = 20
    all_distinct: bool = False
    """Whether measurements are left unrounded, so that no two are the same."""
    hospital_count: int = 0
    """The values of one more nominal attribute, which bears on the outcome."""
    class_count: int = 2
    missing_fraction: float = 0.0
    has_follow_up: bool = False
    """Whether the outcome is "censored", "death" or "infarction", after `followup_days`."""


def write_registry(spec: RegistrySpec, path: Path) -> Path:
    random = np.random.default_rng(1)
    liability, columns = random.logistic(size=spec.row_count), []
    for index in range(spec.attribute_count):
        score = random.normal(size=spec.row_count)
        if index < _INFORMATIVE:
            liability += 0.8 * score * (1 - index / _INFORMATIVE)
        blank = random.random(spec.row_count) < spec.missing_fraction
        if index % 4 == 3:
            labels = _LABELS[index % len(_LABELS)]
            codes = np.where(blank, MISSING, np.digitize(score, (0.2, 0.9)[: len(labels) - 1]))
            columns.append(_make_nominal_column(f"factor_{index}", labels, codes))
        else:
            name, median, spread, decimals = _MEASUREMENTS[
                (index - index // 4) % len(_MEASUREMENTS)
            ]
            values = np.where(blank, np.nan, median * np.exp(spread * score))
            values = values if spec.all_distinct else values.round(decimals)
            columns.append(Column.from_numbers(f"{name}_{index}", values))
    if spec.hospital_count:
        codes = random.integers(spec.hospital_count, size=spec.row_count)
        liability += random.normal(size=spec.hospital_count)[codes]
        columns.append(
            _make_nominal_column("hospital", [f"H{n}" for n in range(spec.hospital_count)], codes)
        )

    if spec.has_follow_up:
        return write_table(
            Dataset.from_columns(*columns, *_make_follow_up_columns(liability, random)), path
        )
    if spec.class_count == 2:
        labels, probabilities = ["no", "yes"], [1 - _EVENT_RATE]
    else:
        labels = [f"grade {n:02}" for n in range(spec.class_count)]
        probabilities = np.arange(1, spec.class_count) / spec.class_count
    outcome = _make_nominal_column(
        "outcome", labels, np.digitize(liability, np.quantile(liability, probabilities))
    )
    return write_table(Dataset.from_columns(*columns, outcome), path)


def _make_follow_up_columns(liability: np.ndarray, random: np.random.Generator) -> list[Column]:
    days = np.array(
        [
            random.uniform(365, 5000, len(liability)),
            random.exponential(30_000, len(liability)),
            15_000 * np.exp(-0.7 * liability),
        ]
    )
    return [
        Column.from_numbers("followup_days", np.ceil(days.min(axis=0))),
        _make_nominal_column("outcome", ("censored", "death", "infarction"), days.argmin(axis=0)),
    ]


def _make_nominal_column(name, labels, codes) -> Column:
    return Column.from_codes(Attribute(name, ColumnType.NOMINAL, tuple(labels)), codes)
