import json

import pytest

from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.coding_table import (
    get_thesis_table_path,
    load_thesis_table,
    read_coding_table,
)
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.coding import suggest_mapping
from cardiorules.preprocessing.steps.serialization import parse_step, serialize_step
from tests.preprocessing.factories import (
    find_notice,
    get_cell_values,
    make_dataset,
    make_prepared_data,
)
from tests.shared_data import get_shared_path

BOUNDARIES = {
    "AGE": {34: "1", 50.9: "1", 51: "2", 60: "2", 61: "3", 70: "3", 71: "4", 85: "4"},
    "TC": {199: "D", 200: "N", 240: "N", 241: "H"},
    "HDL": {39: "L", 50: "M", 60: "M", 61: "H"},
    "LDL": {129: "N", 130: "H", 160: "H", 161: "D"},
    "TG": {149: "N", 150: "H", 200: "H", 201: "D"},
    "GLU": {110: "N", 111: "H"},
    "SBP": {89: "L", 90: "N", 120: "N", 121: "H"},
    "DBP": {59: "L", 60: "N", 80: "N", 81: "H"},
}


@pytest.mark.parametrize("factor", BOUNDARIES)
def test_values_around_each_bin_edge_get_expected_codes(factor):
    prepared = make_prepared_data(make_dataset(x=BOUNDARIES[factor]), {"code": {factor: "x"}})
    assert get_cell_values(prepared.table[factor]) == list(BOUNDARIES[factor].values())


@pytest.mark.parametrize(
    ("factor", "divisor"),
    [("TC", 38.67), ("HDL", 38.67), ("LDL", 38.67), ("TG", 88.57), ("GLU", 18)],
)
def test_molar_values_get_same_codes_as_mass_values(factor, divisor):
    data = make_dataset(x=[round(value / divisor, 2) for value in BOUNDARIES[factor]])
    prepared = make_prepared_data(data, {"code": {factor: "x"}, "unit": "mmol/L"})
    assert get_cell_values(prepared.table[factor]) == list(BOUNDARIES[factor].values())
    assert all(
        description.endswith("mmol/L")
        for description in prepared.table[factor].attribute.value_descriptions
    )
    with pytest.raises(UserError, match="in mmol/L, not in mg/dL"):
        make_prepared_data(data, {"code": {factor: "x"}})


def test_codes_are_described_by_their_ranges():
    factors = load_thesis_table().factors
    assert factors["TC"].attribute.value_descriptions == (
        "< 200 mg/dL",
        "200–240 mg/dL",
        "> 240 mg/dL",
    )
    assert factors["AGE"].attribute.describe_value("2") == "2 (51–60 years)"
    assert factors["HDL"].attribute.describe_value("L") == "L (women < 50, men < 40 mg/dL)"


def test_hdl_depends_on_sex():
    data = make_dataset(h=[45, 45, 45, 30], s=["Male", "female", None, None])
    prepared = make_prepared_data(data, {"code": {"HDL": "h", "SEX": "s"}})
    assert get_cell_values(prepared.table["HDL"]) == ["M", "L", None, "L"]
    assert "1 value" in find_notice(prepared, "without SEX").text


def test_out_of_range_values_are_reported():
    prepared = make_prepared_data(
        make_dataset(a=[20, 90, 50], c=[0, 210, 190]), {"code": {"AGE": "a", "TC": "c"}}
    )
    assert get_cell_values(prepared.table["AGE"]) == ["1", "4", "1"]
    assert "2 values" in find_notice(prepared, "nearest band").text
    assert get_cell_values(prepared.table["TC"]) == [None, "N", "D"]


def test_labels_are_mapped_to_codes():
    data = make_dataset(female=[1, 0, 1], smoke=["Ex-smoker", "never", "yes"], dm=[1, 2, 9])
    factor_source = {"column": "dm", "values": {"2": "N", "9": None}}
    prepared = make_prepared_data(
        data, {"code": {"SEX": "female", "SMBEF": "smoke", "DM": factor_source}}
    )
    assert [*map(get_cell_values, prepared.table.columns)] == [
        list("FMF"),
        list("YNY"),
        ["Y", "N", None],
    ]
    with pytest.raises(UserError, match="N or Y for “2” in “dm”"):
        make_prepared_data(data, {"code": {"DM": "dm"}})


def test_uncoded_columns_are_excluded_unless_keep_others():
    data, step = make_dataset(ef=[30, 60], a=[40, 70], y=[0, 1]), {"code": {"AGE": "a"}}
    assert make_prepared_data(data, step).roles["ef"] is Role.UNCODED
    assert make_prepared_data(
        data, step | {"keep_others": True}
    ).cohort.predictors.column_names == ("AGE", "ef")


def test_serialized_step_embeds_coding_table(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(get_thesis_table_path().read_text("utf-8").replace("= 110", "= 100"), "utf-8")
    step = parse_step({"code": {"GLU": "g"}, "table": str(path)})
    serialized = json.dumps(serialize_step(step))
    path.unlink()
    assert parse_step(serialized) == step
    assert get_cell_values(make_prepared_data(make_dataset(g=[105]), serialized).table["GLU"]) == [
        "H"
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "of format 2"),
        ("format = 1", "format = ", "could not be read.*line"),
        ("up_to = 240", "up_to = 140", "Factor 4.*larger"),
        ("up_to = 240", "upto = 240", "Factor 4.*lacks 'up_to'"),
        ('depends_on = "SEX"', "", "Factor 5.*depends_on"),
    ],
)
def test_invalid_coding_table_raises_user_error(tmp_path, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text(get_thesis_table_path().read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(UserError, match=message):
        read_coding_table(path)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("published/acs_moonBook.csv", "age sex smoking TC HDLC LDLC TG HBP DM"),
        ("published/heart.csv", "Age Sex Cholesterol RestingBP"),
        ("cardiac/cardio70k.arff.gz", "age gender smoke ap_hi ap_lo"),
        (
            "published/frmgham2.csv",
            "AGE SEX CURSMOKE TOTCHOL HDLC LDLC GLUCOSE SYSBP DIABP PREVHYP DIABETES",
        ),
    ],
)
def test_suggest_mapping_matches_public_file_columns(name, expected):
    mappings = suggest_mapping(
        load_thesis_table(), read_table(get_shared_path(f"data/{name}")).columns
    )
    assert [mapping.column for mapping in mappings] == expected.split()


PATTERNS = ["YNN", "NYN", "NNY", "YYN", "YNY", "NYY", "YYY", "NNN"]
OUTCOMES = make_dataset(
    x=range(8), **{n: [p[index] for p in PATTERNS] for index, n in enumerate("abc")}
)


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        (3, "A B B C C B C -"),
        (4, "A B B C C B C D"),
        (5, "A B C D E - - -"),
        (6, "A B C D E FGH FGH FGH"),
        (8, "A B C D E F G H"),
        ("any", "yes yes yes yes yes yes yes no"),
    ],
)
def test_combine_outcomes_assigns_scheme_classes(scheme, expected):
    prepared = make_prepared_data(OUTCOMES, {"combine": ["a", "b", "c"], "scheme": scheme})
    assert [cell or "-" for cell in get_cell_values(prepared.outcome)] == expected.split()
    assert prepared.cohort.predictors.column_names == ("x",)


def test_combine_outcomes_handles_missing_values():
    data = make_dataset(a=[1, None, None, 1], b=[0, 1, 0, 1], z=[1, 2, 1, 2])
    assert get_cell_values(make_prepared_data(data, {"combine": ["a", "b"]}).outcome) == [
        "yes",
        "yes",
        None,
        "yes",
    ]
    per_combination = make_prepared_data(data, {"combine": ["a", "b"], "scheme": "each"})
    assert get_cell_values(per_combination.outcome) == ["a only", None, None, "a + b"]
    with pytest.raises(UserError, match="“z” has values other than yes and no"):
        make_prepared_data(data, {"combine": ["a", "z"]})
