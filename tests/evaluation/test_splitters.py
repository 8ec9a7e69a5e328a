import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.evaluation.splitters import (
    HoldoutSplitter,
    KFoldSplitter,
    assign_folds,
    make_holdout_mask,
    sample_one_row_per_patient,
)
from tests.fitting import make_cohort


def make_cohort_with_classes(classes, groups=None):
    numbers = Dataset.from_columns(Column.from_numbers("row", np.arange(len(classes))))
    return make_cohort(numbers, Column.from_labels("class", map(str, classes)), groups=groups)


def test_holdout_mask_tests_111_of_369_rows():
    assert (
        ~make_holdout_mask(make_cohort_with_classes(np.arange(369) % 3 == 0), 70, 1)
    ).sum() == 111


@pytest.mark.parametrize("seed", range(20))
def test_splits_are_stratified_and_repeatable(seed):
    rng = np.random.default_rng(seed)
    classes = rng.choice(4, rng.integers(20, 400), p=[0.6, 0.3, 0.08, 0.02])
    cohort, percent, sizes = (
        make_cohort_with_classes(classes),
        rng.integers(10, 91),
        np.bincount(classes),
    )
    is_train = make_holdout_mask(cohort, percent, seed)
    assert is_train.sum() == (2 * percent * len(classes) + 100) // 200
    assert np.abs(np.bincount(classes, is_train) - sizes * is_train.mean()).max() < 1
    assert (is_train == make_holdout_mask(cohort, percent, seed)).all()
    assert (is_train != make_holdout_mask(cohort, percent, seed + 1)).any()
    folds = assign_folds(cohort, 7, seed)
    assert np.ptp(np.bincount(folds)) <= 1
    assert all(np.ptp(np.bincount(folds[classes == c], minlength=7)) <= 1 for c in set(classes))


@pytest.mark.parametrize("seed", range(10))
def test_patient_rows_stay_in_one_partition(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 60, 200)
    cohort = make_cohort_with_classes(rng.integers(0, 2, 200), groups)
    for partitions in (make_holdout_mask(cohort, 70, seed), assign_folds(cohort, 5, seed)):
        assert len(set(partitions)) > 1
        assert len(set(zip(groups, partitions, strict=True))) == len(set(groups))
    assert sorted(sample_one_row_per_patient(cohort, seed).groups) == sorted(set(groups))


def test_holdout_splitter_yields_one_partition():
    cohort = make_cohort_with_classes(np.arange(369) % 3 == 0)
    ((train, test),) = HoldoutSplitter(70).split(cohort, 1)
    np.testing.assert_array_equal(train, np.flatnonzero(make_holdout_mask(cohort, 70, 1)))
    np.testing.assert_array_equal(test, np.setdiff1d(np.arange(369), train))


@pytest.mark.parametrize(("patient_count", "expected_split_count"), [(1, 1), (3, 3), (20, 5)])
def test_k_fold_splitter_tests_each_patient_once(patient_count, expected_split_count):
    row_indices = np.arange(60)
    groups = row_indices % patient_count
    splits = list(KFoldSplitter(5).split(make_cohort_with_classes(row_indices % 2, groups), 1))
    assert len(splits) == expected_split_count
    np.testing.assert_array_equal(np.sort(np.concatenate([s.test for s in splits])), row_indices)
    for train, test in splits:
        np.testing.assert_array_equal(train, np.setdiff1d(row_indices, test))
        assert set(groups[train]).isdisjoint(groups[test])


def test_splits_are_independent_of_label_spelling():
    classes = np.random.default_rng(0).integers(0, 3, 100)
    original, relabeled = (
        make_cohort_with_classes(classes),
        make_cohort_with_classes(np.array(["yes", "no", "maybe"])[classes]),
    )
    assert (make_holdout_mask(original, 70, 1) == make_holdout_mask(relabeled, 70, 1)).all()
    assert (assign_folds(original, 5, 1) == assign_folds(relabeled, 5, 1)).all()
