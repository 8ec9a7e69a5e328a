"""The installed resource files and sample data sets."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path


def get_resource_path(name: str) -> Path:
    return Path(str(files("cardiorules_data") / "resources")) / name


def get_samples_directory() -> Path:
    return Path(str(files("cardiorules_data") / "samples"))


@dataclass(frozen=True)
class Sample:
    title: str
    file_name: str
    description: str
    source: str
    licence: str

    @property
    def path(self) -> Path:
        return get_samples_directory() / self.file_name


_SYNTHETIC_SOURCE_AND_LICENCE = ("Generated for CardioRules. No patient in it is real.", "CC0 1.0")

FOLLOW_UP_SAMPLE = Sample(
    "Synthetic cohort with follow-up",
    "synthetic-follow-up.csv",
    "1,000 invented patients followed for unequal times. What is the risk within five years?",
    *_SYNTHETIC_SOURCE_AND_LICENCE,
)

SAMPLES = (
    Sample(
        "Cleveland heart disease",
        "cleveland.arff",
        "303 patients referred for angiography. Who has a narrowed coronary artery?",
        "Janosi, Steinbrunn, Pfisterer and Detrano (1988), UCI Machine Learning Repository",
        "CC BY 4.0",
    ),
    Sample(
        "Synthetic cohort, coded",
        "synthetic-cohort.arff",
        "369 invented patients with the thesis’s 13 coded factors, and MI, PCI and CABG.",
        *_SYNTHETIC_SOURCE_AND_LICENCE,
    ),
    Sample(
        "Synthetic cohort, raw workbook",
        "synthetic-cohort-raw.xlsx",
        "The same invented patients as a hospital might export them, to try the clinical coding.",
        *_SYNTHETIC_SOURCE_AND_LICENCE,
    ),
    FOLLOW_UP_SAMPLE,
    Sample(
        "Contact lenses",
        "contact-lenses.arff",
        "24 cases: the thesis’s worked example, small enough to check by hand.",
        "Cendrowska (1987), UCI Machine Learning Repository",
        "CC BY 4.0",
    ),
)
