"""The validation schemes, which the user knows as testing methods."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from cardiorules.evaluation.splitters import (
    BootstrapSplitter,
    ExternalSplitter,
    HoldoutSplitter,
    KFoldSplitter,
    RepeatedKFoldSplitter,
    ResubstitutionSplitter,
    Splitter,
)
from cardiorules.study.config import ValidationConfig

# Each row is a minimum patient count, then the default folds, repeats and resamples from there on.
_RESAMPLING_EFFORT = (
    (100_000, 2, 1, 10),
    (20_000, 3, 1, 10),
    (4_000, 5, 1, 20),
    (700, 5, 2, 50),
    (0, 5, 3, 100),
)


@dataclass(frozen=True, kw_only=True)
class ValidationScheme:
    """One value of the option `test`."""

    title: str
    summary: str
    make_splitter: Callable[[ValidationConfig], Splitter]
    is_random: bool = False
    """Whether another seed gives other splits, so that several runs are meaningful."""
    is_held_out: bool = True
    """Whether the test rows are disjoint from the training rows."""
    refits: bool = False
    """Whether the final model is fitted on all rows. Otherwise it is the only split's model."""
    description: str = ""
    """For a random scheme, its sentence in a report's methods section.

    A format string over the fields of `ValidationConfig`, and `randomization`.
    """
    label: str = ""
    """For a scheme that refits, its name in a sentence, as a format string like `description`."""
    split_noun: str = "folds"
    tests_rows_repeatedly: bool = False
    """Whether a row is tested by several refits, so that scores are averaged, not pooled."""
    corrects_optimism: bool = False
    """Whether scores combine the held-out rows with the final model's own training rows."""
    fill_defaults: Callable[[ValidationConfig, int], ValidationConfig] = lambda config, _: config
    """Fills in the options whose defaults depend on the patient count."""


def _get_resampling_effort(patient_count: int) -> tuple[int, int, int]:
    return next(row[1:] for row in _RESAMPLING_EFFORT if patient_count >= row[0])


def _fill_folds_and_repeats(config: ValidationConfig, patient_count: int) -> ValidationConfig:
    folds, repeats, _ = _get_resampling_effort(patient_count)
    folds = max(min(folds, patient_count), 2)
    return replace(config, folds=config.folds or folds, repeats=config.repeats or repeats)


def _fill_resamples(config: ValidationConfig, patient_count: int) -> ValidationConfig:
    return replace(config, resamples=config.resamples or _get_resampling_effort(patient_count)[2])


VALIDATION_SCHEMES = {
    "repeated-cv": ValidationScheme(
        title="Repeated cross-validation",
        summary="Grow on all patients, and score by repeating the whole fit without some of them.",
        make_splitter=lambda config: RepeatedKFoldSplitter(config.folds or 0, config.repeats or 0),
        is_random=True,
        refits=True,
        description="The model was fitted on all the patients. Validation repeated the whole "
        "fitting procedure in {repeats} × {folds}-fold stratified cross-validation"
        "{randomization}, with the scores averaged over the repeats.",
        label="{repeats} × {folds}-fold cross-validation",
        tests_rows_repeatedly=True,
        fill_defaults=_fill_folds_and_repeats,
    ),
    "split": ValidationScheme(
        title="Percentage split",
        summary="Grow on some patients, and test on the others.",
        make_splitter=lambda config: HoldoutSplitter(config.train_percent or 0),
        is_random=True,
        description="Validation was by a stratified random split, with {train_percent:g}% of the "
        "patients for training and the rest for testing{randomization}.",
    ),
    "cv": ValidationScheme(
        title="Cross-validation",
        summary="Test every patient once, on a model grown without them.",
        make_splitter=lambda config: KFoldSplitter(config.folds or 0),
        is_random=True,
        refits=True,
        description="Validation was by stratified {folds}-fold cross-validation{randomization}, "
        "with the predictions of the folds pooled.",
        label="{folds}-fold cross-validation",
    ),
    "bootstrap": ValidationScheme(
        title="Bootstrap",
        summary="Grow on all patients, and correct the scores for optimism by resampling them.",
        make_splitter=lambda config: BootstrapSplitter(config.resamples or 0),
        is_random=True,
        refits=True,
        description="The model was fitted on all the patients. Validation repeated the whole "
        "fitting procedure in {resamples} stratified bootstrap resamples{randomization}, with the "
        "scores corrected for optimism by the .632+ rule.",
        label="a bootstrap of {resamples} resamples",
        split_noun="resamples",
        tests_rows_repeatedly=True,
        corrects_optimism=True,
        fill_defaults=_fill_resamples,
    ),
    "training": ValidationScheme(
        title="Training set",
        summary="Test on the patients the model was grown on, which flatters it.",
        make_splitter=lambda config: ResubstitutionSplitter(),
        is_held_out=False,
    ),
    "file": ValidationScheme(
        title="Separate test file",
        summary="Grow on this file, and test on another.",
        make_splitter=lambda config: ExternalSplitter(),
    ),
}
