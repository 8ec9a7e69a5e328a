import gc
import pickle
import weakref

import numpy as np
import pytest

import cardiorules
from cardiorules.errors import UserError
from cardiorules.evaluation.splitters import assign_folds, make_holdout_mask
from cardiorules.io.readers import read_table
from cardiorules.io.writers import write_table
from cardiorules.preprocessing.roles import Role
from tests.io.helpers import CASES_DIRECTORY
from tests.preprocessing.factories import get_cell_values, make_dataset, make_prepared_data


@pytest.mark.parametrize(
    ("labels", "event"),
    [
        (["no", "yes", "yes"], "yes"),
        (["f", "t", "t"], "t"),
        (["disease", "disease", "no disease"], "disease"),
        (["ckd", "ckd", "notckd"], "ckd"),
        (["Cad", "Cad", "Normal"], "Cad"),
        (["DIE", "DIE", "LIVE"], "DIE"),
        ([0, 1, 1], "1"),
        ([1, 2, 2], "1"),
        ([-1, 1, 1], "1"),
        (["9", "10", "10"], "10"),
        (["F", "M", "M"], "F"),
        (["b", "b", "a"], "a"),
        (["a", "b", "c"], None),
    ],
)
def test_default_event_is_inferred_from_labels(labels, event):
    assert make_prepared_data(make_dataset(x=[1, 2, 3], y=labels)).data_config.event == event


def test_event_label_matching_ignores_case_and_number_format():
    data = make_dataset(x=[1, 2, 3], y=[0, 1, 1], z=["No", "Yes", "No"])
    assert make_prepared_data(data, class_="y", event="0.0").event == 0
    assert make_prepared_data(data, event="no").data_config.event == "No"
    with pytest.raises(UserError, match=r"no value “maybe”\. Its values are “No” and “Yes”"):
        make_prepared_data(data, event="maybe")


def test_rows_with_missing_class_are_excluded_and_counted():
    prepared = make_prepared_data(
        make_dataset(x=[1, 2, 3, 4], y=["a", None, "b", "a"]), {"drop": "x", "values": 4}
    )
    assert prepared.exclusions == (("x = 4", 1), ("no value for y", 1))
    assert prepared.row_indices.tolist() == [0, 2]
    assert get_cell_values(prepared.cohort.predictors["x"]) == [1, 3]


def test_continuous_last_column_error_lists_class_candidates():
    prepared = make_prepared_data(
        make_dataset(sex=["f", "m"] * 20, mi=[0, 1] * 20, ldl=np.linspace(2, 5, 40))
    )
    assert prepared.data_config.class_ is None
    assert "from sex, mi." in prepared.cohort_error
    with pytest.raises(UserError, match="“ldl” cannot be the outcome"):
        make_prepared_data(prepared.data, class_="ldl")
    assert make_prepared_data(prepared.data, {"bands": "ldl", "limits": 3}).cohort.classes == (
        "≤ 3",
        "> 3",
    )


def test_nearly_empty_last_column_is_not_inferred_as_class():
    prepared = make_prepared_data(
        make_dataset(x=[1, 2] * 20, y=[0, 1] * 20, stray=[0] + [None] * 39)
    )
    assert (prepared.data_config.class_, prepared.is_class_inferred) == ("y", True)


@pytest.mark.parametrize(
    ("data", "config_options", "message"),
    [
        (make_dataset(x=[], y=[]), {}, "no rows"),
        (make_dataset(x=[1, 2], y=["a", "a"]), {}, "only one value, “a”"),
        (make_dataset(x=[1, 2], y=[None, None]), {"class_": "y"}, "no value in any row"),
        (make_dataset(y=["a", "b"]), {}, "No attribute is left"),
        (
            make_dataset(x=[1, 2], y=["a", "b"]),
            {"class_": "y", "remove": ("y",)},
            "cannot be removed",
        ),
        (make_dataset(age=[1, 2], y=["a", "b"]), {"remove": ("agee",)}, "Did you mean “age”"),
        (make_dataset(x=[1, 2], y=["a", "b"]), {"class_": "y", "id": "y"}, "both the outcome"),
    ],
)
def test_invalid_data_or_config_raises_user_error(data, config_options, message):
    with pytest.raises(UserError, match=message):
        prepared = make_prepared_data(data, **config_options)
        assert all(notice.text for notice in prepared.notices)
        _ = prepared.cohort


def test_unchanged_steps_are_cached_until_data_is_collected():
    data = make_dataset(x=[0, 1, 2, 3], z=[1, 1, 2, 2], y=[0, 1, 0, 1])
    step = {"missing": "x", "values": 0}
    first = make_prepared_data(data, step)
    assert first.notices
    assert (
        make_prepared_data(data, step, {"type": "z", "to": "nominal"}).table["x"]
        is first.table["x"]
    )
    references = [weakref.ref(data), weakref.ref(data["y"]), weakref.ref(first.table["x"])]
    del data, first
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_prepared_data_with_notices_is_picklable():
    prepared = make_prepared_data(read_table(CASES_DIRECTORY / "17-repeat-patients.csv"))
    assert prepared.notices == pickle.loads(pickle.dumps(prepared)).notices


def test_exported_table_preserves_patient_groups(tmp_path):
    prepared = make_prepared_data(
        read_table(CASES_DIRECTORY / "17-repeat-patients.csv"), remove=("sbp",)
    )
    reloaded = make_prepared_data(
        read_table(write_table(prepared.export_table, tmp_path / "t.arff"))
    )
    assert reloaded.table.column_names == ("patient", "age", "event")
    assert reloaded.groups.tolist() == prepared.groups.tolist()


def test_case_14_integer_class_is_treated_as_nominal():
    result = cardiorules.mine(
        CASES_DIRECTORY / "14-numeric-class.csv", method="thesis", test="training"
    )
    assert result.cohort.classes == ("0", "1")
    below, above = (result.runs[0].rules[index].conditions[0] for index in range(2))
    assert len(result.runs[0].tree) == 3
    assert 58 <= below.high == above.low <= 63


def test_case_15_test_file_labels_are_matched_by_name():
    result = cardiorules.mine(
        CASES_DIRECTORY / "15a-train.csv",
        method="thesis",
        test_file=CASES_DIRECTORY / "15b-test.csv",
    )
    predicted = result.runs[0].predictions.predicted
    assert [result.cohort.classes[code] for code in predicted] == ["well", "mi"]


@pytest.mark.parametrize(
    ("name", "identifier"),
    [("16-id-column.csv", "record_no"), ("17-repeat-patients.csv", "patient")],
)
def test_cases_16_and_17_identifier_does_not_inflate_accuracy(name, identifier):
    result = cardiorules.mine(CASES_DIRECTORY / name, method="thesis", runs=20)
    assert result.prepared.roles[identifier] is Role.IDENTIFIER
    assert np.mean([run.predictions.accuracy for run in result.runs]) < 0.65


def test_case_17_splits_keep_patient_rows_together():
    prepared = make_prepared_data(
        read_table(CASES_DIRECTORY / "17-repeat-patients.csv"), copies_together=False
    )
    patients = prepared.data["patient"].codes
    assert prepared.patient_count == 40
    for seed in range(20):
        train_mask = make_holdout_mask(prepared.cohort, 70, seed)
        assert not set(patients[train_mask]) & set(patients[~train_mask])
        assert len(set(zip(patients, assign_folds(prepared.cohort, 10, seed), strict=True))) == 40


def test_class_with_identifier_name_does_not_group_rows():
    prepared = make_prepared_data(
        make_dataset(x=[1, 2, 3] * 8, subject=list("abcdefgh") * 3), class_="subject"
    )
    assert prepared.groups is None
    assert not any("repeats" in notice.text for notice in prepared.notices)


def test_groups_combine_identifiers_and_duplicates():
    data = make_dataset(mrn=[1, 1, 2, 3, None, None], x=[5, 6, 7, 8, 9, 9], y=[0, 1, 0, 1, 0, 0])
    assert make_prepared_data(data, id="mrn").groups.tolist() == [0, 0, 1, 2, 3, 4]
    assert make_prepared_data(data, id="mrn", copies_together=True).groups.tolist() == [
        0,
        0,
        1,
        2,
        3,
        3,
    ]
    assert make_prepared_data(data, id="").groups is None
