"""Anonymization of a study's data and test file, given the splits that the study will make."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cardiorules.data.cohort import Cohort
from cardiorules.preprocessing.anonymization import anonymize_data, anonymize_test_cohort
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.study.config import StudyConfig
from cardiorules.study.result import TestFile, split_cohort
from cardiorules.study.schemes import VALIDATION_SCHEMES


def anonymize_study(
    prepared: PreparedData, test_file: TestFile | None, configs: Sequence[StudyConfig]
) -> tuple[PreparedData, TestFile | None]:
    """Return `prepared` and `test_file` with placeholders for labels that identify a patient."""

    def list_training_sets() -> list[Cohort]:
        return [
            split_cohort(prepared.cohort, test_file, validation, seed, 0)[0]
            for validation in (config.validation for config in configs)
            if not VALIDATION_SCHEMES[validation.test].refits
            for seed in validation.seeds
        ]

    anonymized = anonymize_data(prepared, list_training_sets)
    if test_file is None:
        return anonymized, None
    cohort, notices = anonymize_test_cohort(
        test_file.cohort, test_file.notices, test_file.data, anonymized
    )
    return anonymized, replace(test_file, cohort=cohort, notices=notices)
