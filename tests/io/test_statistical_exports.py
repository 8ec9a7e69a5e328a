"""Files from SPSS, Stata, SAS, REDCap, R and Orange are read as those programs show them."""

import pandas as pd
import pyreadstat
import pytest

import cardiorules
from cardiorules.data.schema import ColumnType, DeclaredRole
from cardiorules.errors import UserError
from cardiorules.io.value_labels import interpret_labels
from cardiorules.persistence.model_file import load_model
from tests.io.helpers import (
    CASES_DIRECTORY,
    get_column_values,
    get_table_values,
    join_notices,
    read_table_from_text,
)

EXPORTS = CASES_DIRECTORY / "exports"


def test_zero_labelled_none_stays_zero():
    data = cardiorules.load(EXPORTS / "zero-labelled-none.sav")
    assert not any(column.missing_count for column in data.columns)
    assert data["cigs_day"].levels[0] == 0 and data["vessels"].levels.tolist() == [0, 1, 2, 3]


def test_refusal_codes_are_missing():
    data = cardiorules.load(EXPORTS / "refused-codes.sav")
    assert (data["cigs_day"].levels[-1], data["cigs_day"].missing_count) == (40, 31)
    assert "77 (“Refused”) in 18 cells" in join_notices(data)


def test_codes_that_share_a_filler_label_stay_distinct():
    data = cardiorules.load(EXPORTS / "repeated-labels.dta")
    assert data["breathless"].levels.tolist() == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("labels", "unlabelled", "replacements", "missing"),
    [
        ({99: "Ei tiedä", -1: "Kieltäytyi", 0: "Ei lainkaan"}, range(1, 40), {}, {99, -1}),
        ({99: "99 or older"}, range(40, 90), {}, set()),
        ({1: "low", 7: "high"}, range(2, 7), {}, set()),
        ({1: "Yes", 2: "No", 7: "Refused"}, (), {1: "Yes", 2: "No"}, {7}),
        ({1: "A", 2: "B", 3: "B"}, (), {1: "A", 2: "B (2)", 3: "B (3)"}, set()),
        ({0: "None", 1: "Mild", 9: "Other"}, (), {0: "None", 1: "Mild", 9: "Other"}, set()),
    ],
)
def test_value_label_interpretation(labels, unlabelled, replacements, missing):
    actual_replacements, actual_missing = interpret_labels(labels, {*labels, *unlabelled})
    assert (actual_replacements, set(actual_missing)) == (replacements, missing)


def test_variable_labels_appear_in_outputs_and_saved_models(tmp_path):
    data = cardiorules.load(EXPORTS / "variable-labels.sav")
    result = cardiorules.mine(
        data, class_="v3", restore="v2", steps=[{"type": "v3", "to": "nominal"}]
    )
    assert "Died = 1" in result.summary()
    rules = "".join(map(str, result.rules.to_numpy().ravel()))
    assert "Follow-up time (days)" in rules and "v2" not in rules
    predictor = load_model(cardiorules.save_model(result, tmp_path / "model.json"))
    assert predictor.outcome.display_name == "Died"
    assert "Follow-up time (days)" in [field.display_name for field in predictor.inputs]


def test_follow_up_fields_are_not_predictors(tmp_path):
    rows = "".join(
        f"{i},baseline_arm_1,{110 + i * 7 % 50},\n{i},month_6_arm_1,{115 + i * 11 % 50},{i % 2}\n"
        for i in range(60)
    )
    data = read_table_from_text(tmp_path, f"record_id,redcap_event_name,sbp,died\n{rows}")
    assert cardiorules.mine(data, class_="died").cohort.predictors.column_names == ("sbp",)


def test_sas_transport_opens_under_any_name(tmp_path):
    data = read_table_from_text(tmp_path, (EXPORTS / "sas-transport.xpt").read_bytes(), "a.dat")
    assert (len(data), data.column_names) == (200, ("age", "sex", "sbp", "died"))


def test_spss_portable_file_opens_or_is_refused_by_name(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"AGE": [61.0, 70.0]}), str(tmp_path / "a.por"))
    assert get_table_values(cardiorules.load(tmp_path / "a.por")) == {"AGE": [61, 70]}
    with pytest.raises(UserError, match="SPSS portable"):
        read_table_from_text(tmp_path, "not portable", "b.por")


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_r_row_names_do_not_shift_the_header(tmp_path, separator):
    text = (EXPORTS / "header-one-short.csv").read_text().replace(",", separator)
    data = read_table_from_text(tmp_path, text)
    assert data["age"].levels[[0, -1]].tolist() == [38, 87]
    assert data["sex"].attribute.values == ("F", "M") and data.column_names[-1] == "died"


def test_orange_type_and_role_rows(tmp_path):
    data = cardiorules.load(EXPORTS / "orange-three-rows.tab")
    assert len(data) == 200 and data["chd"].attribute.values == ("no", "yes")
    assert data["chd"].attribute.declared_role is DeclaredRole.CLASS
    data = read_table_from_text(tmp_path, "cD#died,mS#bed,C#age\n0,a,50\n1,b,60\n")
    assert [(a.name, a.type, a.declared_role) for a in data.schema] == [
        ("died", ColumnType.NOMINAL, DeclaredRole.CLASS),
        ("bed", ColumnType.TEXT, DeclaredRole.META),
        ("age", ColumnType.NUMERIC, None),
    ]


def test_redcap_events_become_one_row_for_each_record():
    data = cardiorules.load(EXPORTS / "redcap-events.csv")
    assert (len(data), data.column_names) == (120, ("record_id", "age", "sex", "sbp", "died"))
    assert not any(column.missing_count for column in data.columns)
    assert get_column_values(data["died"])[:3] == [0, 0, 1]


@pytest.mark.parametrize(
    ("header", "baseline", "month_6"),
    [
        (
            "record_id,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,"
            "sbp,drug,died,visit_complete",
            "baseline_arm_1",
            "month_6_arm_1",
        ),
        (
            "Record ID,Event Name,Repeat Instrument,Repeat Instance,sbp,drug,died,Complete?",
            "baseline (Arm 1: All)",
            "month_6 (Arm 1: All)",
        ),
    ],
)
def test_redcap_repeated_fields_instruments_and_form_status(tmp_path, header, baseline, month_6):
    rows = [
        f"9,{month_6},,,135,,1,2",
        f"3,{baseline},,,150,,,2",
        f"3,{baseline},drugs,1,,aspirin,,0",
        f"3,{baseline},drugs,2,,statin,,0",
        f"3,{month_6},,,140,,0,2",
    ]
    data = read_table_from_text(tmp_path, "\n".join([header, *rows]))
    assert list(get_table_values(data).items())[1:] == [
        ("drugs count", [0, 2]),
        ("sbp", [None, 150]),
        ("sbp month_6", [135, 140]),
        ("died", [1, 0]),
    ]
    follow_up = [a.name for a in data.schema if a.declared_role is DeclaredRole.FOLLOW_UP]
    assert follow_up == ["drugs count", "sbp month_6", "died"]
    assert "2 rows of repeating instruments" in join_notices(data)


def test_redcap_missing_codes(tmp_path):
    data = cardiorules.load(EXPORTS / "redcap-missing-codes.csv")
    assert data["diabetes"].levels.tolist() == data["died"].levels.tolist() == [0, 1]
    assert data["creatinine"].missing_count == 23
    text = "record_id,ecg,pci_complete,drug___1,drug___unk\n1,QS,0,1,0\n2,RS,1,0,1\n3,NASK,1,0,0\n"
    assert list(get_table_values(read_table_from_text(tmp_path, text)).items())[1:] == [
        ("ecg", ["QS", "RS", None]),
        ("pci_complete", [0, 1, 1]),
        ("drug___1", [1, None, 0]),
    ]


def test_arff_two_digit_years_run_from_1940_to_2039(tmp_path):
    text = "@relation r\n@attribute born date 'dd/MM/yy'\n@data\n01/02/40\n01/02/39\n01/02/68\n"
    data = read_table_from_text(tmp_path, text, "a.arff")
    assert get_column_values(data["born"]) == ["1940-02-01", "2039-02-01", "1968-02-01"]
