import json

import numpy as np
import pytest

from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.transform import Transform
from cardiorules.records.base import decode_record, encode_record
from cardiorules.records.model_file import TransformRecord
from tests.preprocessing.factories import get_cell_values, make_dataset, make_prepared_data
from tests.shared_data import get_shared_path

rng = np.random.default_rng(0)
RAW = make_dataset(
    mrn=[f"secret{n}" for n in range(80)],
    gender=rng.choice(["Male", "Female"], 80),
    hdl=rng.choice([0, 35, 45, 55, 65], 80),
    ef=rng.choice([None, 20, 30, 40, 55, 70], 80),
    pain=rng.choice(["dull", "sharp", "none"], 80),
    prior=rng.integers(2, size=80),
    y=rng.integers(3, size=80),
)
STEPS = (
    {"missing": "hdl", "values": 0},
    {"code": {"SEX": "gender", "HDL": "hdl"}, "keep_others": True},
    {"merge": "pain", "values": ["dull", "sharp"], "into": "some"},
    {"merge": "y", "values": [1, 2], "into": "disease"},
    {"drop": "prior", "values": 1},
    {"fill": "*"},
    {"bands": "ef", "by": "frequency", "count": 2},
)


@pytest.fixture(scope="module")
def study():
    prepared = make_prepared_data(RAW, *STEPS, remove=("prior",))
    return prepared, prepared.fit_steps(prepared.cohort.take(np.arange(25)))


def test_deserialized_transform_reproduces_cohort_predictors(study):
    prepared, transform = study
    serialized = json.dumps(encode_record(transform.to_record()))
    assert "secret" not in serialized
    restored = Transform.from_record(decode_record(json.loads(serialized), TransformRecord))
    assert restored == transform
    transformed = restored.apply(RAW.select(reversed(RAW.column_names[1:5])))
    assert len(transformed) == len(RAW)
    assert transformed.schema == transform.output_schema
    expected = transform.apply_learned_steps(prepared.cohort).predictors
    assert [*map(get_cell_values, transformed.take(prepared.row_indices).columns)] == [
        *map(get_cell_values, expected.columns)
    ]


def test_select_outputs_keeps_only_required_inputs(study):
    transform = study[1].select_outputs({"HDL"})
    assert [(a.name, a.type) for a in transform.input_schema] == [
        ("gender", "nominal"),
        ("hdl", "numeric"),
    ]
    patients = make_dataset(hdl=[45, 45], gender=["male", "FEMALE"])
    assert get_cell_values(transform.apply(patients)["HDL"]) == ["M", "L"]


def test_apply_reports_unmatched_columns_and_labels(study):
    transform = study[1].select_outputs({"pain", "ef"})
    transformed = transform.apply(make_dataset(Pain=["burning", "dull"], ef=["20", "low"]))
    assert transformed["pain"].attribute.values == ("some", "none", "burning")
    assert get_cell_values(transformed["pain"]) == ["burning", "some"]
    text = " ".join(notice.text for notice in transformed.notices)
    assert "“burning” in 1 row" in text
    assert "“ef”: 1 value" in text
    with pytest.raises(UserError, match=r"no column named “pain”\. Is “pain” its “pains”"):
        transform.apply(make_dataset(pains=["dull"], ef=[1]))
    with pytest.raises(UserError, match="“ef” is numeric in the study"):
        transform.apply(make_dataset(pain=["dull"], ef=["low"]))


def test_build_test_cohort_applies_steps_and_manual_pairs(study):
    prepared = study[0]
    other = make_dataset(
        sexo=["H", "M", "M"], hdl=[45, 45, 0], pain=["none"] * 3, prior=[0, 0, 1], y=[2, 0, 0]
    )
    pairs = [("gender", "sexo"), ("gender", "Male", "H"), ("gender", "Female", "M"), ("ef", "")]
    test_cohort, notices = prepared.build_test_cohort(other, pairs)
    assert test_cohort.predictors.schema == prepared.cohort.predictors.schema
    assert (
        get_cell_values(test_cohort.predictors["HDL"]),
        get_cell_values(test_cohort.outcome),
    ) == (
        ["M", "L"],
        ["disease", "0"],
    )
    assert test_cohort.predictors["ef"].missing_count == 2
    assert "1 row (prior = 1)" in notices[-1].text
    with pytest.raises(UserError, match="no column named “gender” or “ef”"):
        prepared.build_test_cohort(other)
    with pytest.raises(UserError, match="has no column named “sex”"):
        prepared.build_test_cohort(other, [("sex", "sexo")])


def test_build_test_cohort_rejects_unknown_class():
    prepared = make_prepared_data(make_dataset(x=[1, 2], y=["no", "yes"]))
    with pytest.raises(UserError, match="“y” is “dead”, but in the study"):
        prepared.build_test_cohort(make_dataset(x=[1, 2], y=["no", "dead"]))


def test_build_test_cohort_reports_training_overlap():
    data = make_dataset(x=rng.normal(size=60), y=[0, 1] * 30)
    prepared = make_prepared_data(data.take(np.arange(40)))
    assert prepared.build_test_cohort(data.take(np.arange(40, 60)))[1] == ()
    assert (
        "10 of the test file’s 30"
        in prepared.build_test_cohort(data.take(np.arange(30, 60)))[1][0].text
    )
    assert (
        "every patient"
        in make_prepared_data(RAW).build_test_cohort(RAW.take(np.arange(5)))[1][0].text
    )


def test_hungarian_columns_are_matched_to_cleveland_schema():
    cleveland, hungarian = (
        read_table(get_shared_path(f"data/cardiac/{name}.arff"))
        for name in ("cleveland", "hungarian")
    )
    test_cohort, notices = make_prepared_data(cleveland).build_test_cohort(hungarian)
    assert ["“cp” is paired with “chest_pain”" in notice.text for notice in notices] == [True]
    assert get_cell_values(test_cohort.predictors["cp"]) == get_cell_values(hungarian["chest_pain"])
    assert get_cell_values(test_cohort.predictors["slope"]) == get_cell_values(hungarian["slope"])
