"""Train/test splitters. Splits are stratified and seeded, and keep a patient's rows together."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, IntArray
from cardiorules.data.cohort import Cohort


class Split(NamedTuple):
    """Row indices into a cohort, in ascending order."""

    train: IntArray
    test: IntArray


class Splitter(ABC):
    """A way of dividing a cohort into training and test rows. A seed fixes the splits."""

    @property
    def split_count(self) -> int:
        return 1

    @abstractmethod
    def get_split(self, cohort: Cohort, seed: int, index: int) -> Split:
        """Return split number `index`, so that each worker can compute its own."""

    def split(self, cohort: Cohort, seed: int) -> Iterator[Split]:
        """Yield every split of `cohort`."""
        return (self.get_split(cohort, seed, index) for index in range(self.split_count))

    def take_training_rows(self, cohort: Cohort, split: Split) -> Cohort:
        return cohort.take(split.train)


@dataclass(frozen=True)
class HoldoutSplitter(Splitter):
    """One split that trains on `train_percent` percent of the patients and tests on the rest."""

    train_percent: float

    def get_split(self, cohort: Cohort, seed: int, index: int) -> Split:
        return _split_by_mask(make_holdout_mask(cohort, self.train_percent, seed))


@dataclass(frozen=True)
class KFoldSplitter(Splitter):
    """Cross-validation in `fold_count` folds."""

    fold_count: int

    @property
    def split_count(self) -> int:
        return self.fold_count

    def get_split(self, cohort: Cohort, seed: int, index: int) -> Split:
        return _split_by_mask(assign_folds(cohort, self.fold_count, seed) != index)

    def split(self, cohort: Cohort, seed: int) -> Iterator[Split]:
        """Yield the splits with test rows. A cohort of one patient gives an empty `train`."""
        row_folds = assign_folds(cohort, self.fold_count, seed)
        return (_split_by_mask(row_folds != fold) for fold in range(row_folds.max() + 1))


@dataclass(frozen=True)
class RepeatedKFoldSplitter(Splitter):
    """`repeat_count` cross-validations, each with its own assignment to `fold_count` folds."""

    fold_count: int
    repeat_count: int

    @property
    def split_count(self) -> int:
        return self.fold_count * self.repeat_count

    def get_split(self, cohort: Cohort, seed: int, index: int) -> Split:
        repeat, fold = divmod(index, self.fold_count)
        return KFoldSplitter(self.fold_count).get_split(cohort, _derive_seed(seed, repeat), fold)


@dataclass(frozen=True)
class BootstrapSplitter(Splitter):
    """Patients drawn with replacement within strata. Those never drawn are the test rows."""

    resample_count: int

    @property
    def split_count(self) -> int:
        return self.resample_count

    def get_split(self, cohort: Cohort, seed: int, index: int) -> Split:
        strata, unit_indices = _assign_strata(cohort)
        rng = np.random.default_rng(_derive_seed(seed, index))
        draws = [rng.choice(members, len(members)) for members in _list_members(strata)]
        copy_counts = np.bincount(np.concatenate(draws), minlength=len(strata))
        if copy_counts.all():
            copy_counts[rng.integers(len(strata))] = 0
        if unit_indices is not None:
            copy_counts = copy_counts[unit_indices]
        return Split(np.arange(len(cohort)).repeat(copy_counts), np.flatnonzero(copy_counts == 0))

    def take_training_rows(self, cohort: Cohort, split: Split) -> Cohort:
        """Give the copies of a row one group, so that a method's inner folds keep them together."""
        train = cohort.take(split.train)
        return replace(train, groups=split.train) if train.groups is None else train


class ResubstitutionSplitter(Splitter):
    """One split that trains and tests on all rows."""

    def get_split(self, cohort: Cohort, seed: int, index: int) -> Split:
        row_indices = np.arange(len(cohort))
        return Split(row_indices, row_indices)


class ExternalSplitter(Splitter):
    """One split that trains on all rows. The test rows are in another cohort."""

    def get_split(self, cohort: Cohort, seed: int, index: int) -> Split:
        return Split(np.arange(len(cohort)), np.arange(0))


def _derive_seed(seed: int, index: int) -> int:
    """Return a seed for stream `index`, so that consecutive seeds share no split."""
    return int(np.random.SeedSequence([seed, index]).generate_state(1)[0])


def _split_by_mask(is_train: BoolArray) -> Split:
    return Split(np.flatnonzero(is_train), np.flatnonzero(~is_train))


def make_holdout_mask(cohort: Cohort, train_percent: float, seed: int) -> BoolArray:
    """Return a mask of the training rows: `train_percent`% of the patients, rounded half up.

    With two or more patients, each side has at least one.
    """
    strata, unit_indices = _assign_strata(cohort)
    sizes = np.bincount(strata)
    train_count = int(
        np.clip(np.floor(train_percent * len(strata) / 100 + 0.5), 1, max(len(strata) - 1, 1))
    )
    exact_quotas = sizes * train_count / len(strata)
    quotas = np.floor(exact_quotas).astype(np.intp)
    quotas[np.argsort(quotas - exact_quotas, kind="stable")[: train_count - quotas.sum()]] += 1
    is_train = np.zeros(len(strata), np.bool_)
    for members, quota in zip(_shuffle_strata(strata, seed), quotas, strict=True):
        is_train[members[:quota]] = True
    return is_train if unit_indices is None else is_train[unit_indices]


def assign_folds(cohort: Cohort, fold_count: int, seed: int) -> IntArray:
    """Return each row's zero-based fold. With fewer patients than folds, the last are empty."""
    strata, unit_indices = _assign_strata(cohort)
    folds = np.empty(len(strata), np.int32)
    folds[np.concatenate(_shuffle_strata(strata, seed))] = np.arange(len(strata)) % fold_count
    return folds if unit_indices is None else folds[unit_indices]


def sample_one_row_per_patient(cohort: Cohort, seed: int) -> Cohort:
    """Return one random row per patient, for statistics that require independent rows."""
    if cohort.groups is None:
        return cohort
    order = np.random.default_rng(seed).permutation(len(cohort))
    _, first = np.unique(cohort.groups[order], return_index=True)
    return cohort.take(np.sort(order[first]))


def count_patients(cohort: Cohort) -> int:
    if cohort.groups is None:
        return len(cohort)
    return int(np.count_nonzero(np.bincount(cohort.groups)))


def _assign_strata(cohort: Cohort) -> tuple[IntArray, IntArray | None]:
    """Return each sampling unit's stratum and, for grouped rows, each row's unit index."""
    column = cohort.outcome.strata
    order = np.argsort(column.first_row_indices)
    classes = np.argsort(order).astype(column.codes.dtype)[column.codes]
    if cohort.groups is None:
        return classes, None
    is_present = np.bincount(cohort.groups) > 0
    unit_indices = (np.cumsum(is_present) - 1)[cohort.groups]
    # A patient with several classes is assigned the rarest, which most needs balancing.
    strata = np.zeros(np.count_nonzero(is_present), classes.dtype)
    for code in np.argsort(-column.level_counts[order], kind="stable"):
        strata[unit_indices[classes == code]] = code
    return strata, unit_indices


def _shuffle_strata(strata: IntArray, seed: int) -> list[IntArray]:
    rng = np.random.default_rng(seed)
    return [rng.permutation(indices) for indices in _list_members(strata)]


def _list_members(strata: IntArray) -> list[IntArray]:
    return np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))[:-1])
