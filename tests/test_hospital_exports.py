"""Synthetic hospital exports, analysed with default options."""

import csv
import datetime as dt

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.roles import Role
from tests.synthetic import make_patients

ENGLISH = {
    "Patient Name": Role.IDENTIFIER,
    "PAT_FIRST_NAME": Role.IDENTIFIER,
    "NHS #": Role.IDENTIFIER,
    "D.O.B.": Role.DATE,
    "Age (years)": Role.PREDICTOR,
    "Sex": Role.PREDICTOR,
    "Current smoker?": Role.PREDICTOR,
    "BP": None,
    "hs-TnT (ng/L)": Role.PREDICTOR,
    "Weight": Role.PREDICTOR,
    "Comments": Role.TEXT,
    "FU_TIME_D": Role.FOLLOW_UP,
    "Discharged to": Role.OUTCOME,
    "MACE": Role.CLASS,
}
GREEK = (
    "Ονοματεπώνυμο,Όνομα,Αρ. Μητρώου,Ημ. Γέννησης,Ηλικία,Φύλο,Κάπνισμα,ΑΠ,Τροπονίνη,Βάρος,"
    "Παρατηρήσεις,Μήνες παρακολούθησης,Έκβαση,Έμφραγμα"
)
LANGUAGES = {
    "english": (list(ENGLISH), ["Yes", "Y", "TRUE", "1"], ["No", "n", "NO ", "0"], "Total"),
    "greek": (GREEK.split(","), ["Ναι", "ΝΑΙ", "Ν"], ["Όχι", "ΟΧΙ", "οχι"], "ΣΥΝΟΛΟ"),
}
IDENTIFIER_FRAGMENTS = ("Zyx", "Qwen", "943 47", "07700")


def _generate_visits(yes, no):
    rng = np.random.default_rng(0)
    for patient in range(150):
        age, smokes = int(rng.integers(40, 85)), patient % 3 == 0
        event = rng.random() < 0.1 + 0.75 * smokes
        born = dt.date(2024 - age, 1, 1) + dt.timedelta(patient)
        for _ in range(1 + patient % 2):
            yield [
                f"Zyx{patient}, A",
                f"Qwen{'abcdefgh'[patient % 8]}",
                f"943 47{patient % 10} {1000 + 37 * patient}",
                f"{born:%d/%m/%Y}",
                age,
                rng.choice(["M", "Male"] if patient % 4 < 2 else ["F", "female"]),
                rng.choice(yes if smokes else no),
                f"{rng.integers(110, 180)}/{rng.integers(60, 100)}",
                "<5" if rng.random() < 0.3 else rng.integers(6, 90),
                f"{rng.integers(55, 120)} kg",
                rng.choice(["", "seen in clinic", "no complaints", f"ring on 07700 {patient}"]),
                rng.integers(5, 360) if event else 365,
                "Expired" if event and patient % 2 else "Home",
                rng.choice(yes if event else no),
            ]


@pytest.fixture(params=LANGUAGES)
def export(request, tmp_path):
    names, yes, no, total = LANGUAGES[request.param]
    path = tmp_path / "export.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        footer = [total, "", "", "", 62.5, *[""] * 8, 80]
        csv.writer(file).writerows(
            [["Audit extract"], [], names, *_generate_visits(yes, no), footer]
        )
    return path, names


def test_default_study_assigns_expected_roles(export):
    path, names = export
    result = cardiorules.mine(path)
    roles = {name: role for name, role in zip(names, ENGLISH.values(), strict=True) if role}
    roles |= {f"{names[7]} {part}": Role.PREDICTOR for part in ("systolic", "diastolic")}
    assert result.prepared.roles == roles
    # A time-to-event study takes each patient's first row.
    assert len(result.cohort) == 150
    class_study = cardiorules.mine(path, time="", method="c45")
    assert (len(class_study.cohort), class_study.prepared.patient_count) == (225, 150)
    assert result.config.data.event in LANGUAGES["english"][1] + LANGUAGES["greek"][1]
    table = result.prepared.table
    assert [len(table[names[index]].levels) for index in (5, 6, -1)] == [2, 2, 2]
    assert (table[names[8]].missing_count, table[names[8]].levels[0]) == (0, 5)
    assert 55 <= table[names[9]].levels[0] < table[names[9]].levels[-1] < 120
    assert table[f"{names[7]} diastolic"].levels[-1] < table[f"{names[7]} systolic"].levels[0]
    assert names[6] in cardiorules.to_json(result)["runs"][0]["factors"]


def test_outputs_of_unpruned_tree_contain_no_identifier(export, tmp_path):
    output_directory = tmp_path / "out"
    files = {
        "log_dir": output_directory,
        "report": output_directory / "report.html",
        "save_model": output_directory / "model.json",
    }
    result = cardiorules.mine(export[0], method="thesis", pruning="none", **files)
    texts = [path.read_text("utf-8") for path in output_directory.iterdir()]
    assert len(texts) == 3
    for text in (*texts, str(cardiorules.to_json(result))):
        assert not any(identifier in text for identifier in IDENTIFIER_FRAGMENTS)


def test_predict_accepts_label_synonyms():
    data = make_patients(300)
    result = cardiorules.mine(data)
    relabelled = data.assign(smoker=data.smoker.map({"yes": "Y", "no": "N"}))
    pd.testing.assert_frame_equal(
        *(cardiorules.predict(result, frame) for frame in (data, relabelled))
    )


def test_saved_undersampled_model_predicts_the_cohort_event_rate(tmp_path):
    cardiorules.mine(
        make_patients(), method="c45", undersample=1, save_model=tmp_path / "model.json"
    )
    new_patients = make_patients(2000, seed=1)
    risks = cardiorules.predict(tmp_path / "model.json", new_patients)["risk"]
    assert risks.mean() == pytest.approx((new_patients.event == "yes").mean(), abs=0.04)


@pytest.mark.parametrize(
    ("names", "low", "high", "role"),
    [
        ("Unit No;Account Number;Fallnummer;MR#;URN", 10_000, 99_999, Role.IDENTIFIER),
        ("Income;Steps a day", 10_000, 99_999, Role.PREDICTOR),
        ("FU (mo);Time to event (d);Time at risk;Age at last follow-up", 1, 90, Role.FOLLOW_UP),
        ("Bypass time;Prothrombin time;5-FU dose;Lesion number", 1, 90, Role.PREDICTOR),
        ("Vital status;Re-admission;Stroke at FU;Post-op MI;New MI", 0, 2, Role.OUTCOME),
        ("Death of spouse;Event monitor;Postmenopausal;Previous stroke", 0, 2, Role.PREDICTOR),
    ],
)
def test_role_is_inferred_from_column_name(names, low, high, role):
    values = np.random.default_rng(0).integers(low, high, 200)
    for name in names.split(";"):
        data = make_patients(200)
        data.insert(0, name, values)
        assert prepare_data(cardiorules.load(data), DataConfig()).roles[name] is role, name


@pytest.mark.parametrize("min_code", [10_000, 1_000_000])
def test_repeated_long_numbers_are_patient_identifiers(min_code):
    codes = np.random.default_rng(0).integers(min_code, 9 * min_code, 60)
    data = make_patients(180).assign(kennung=np.tile(codes, 3))
    assert cardiorules.mine(data, class_="event", method="c45").prepared.patient_count == 60


@pytest.mark.parametrize(("class_", "role"), [("died", Role.FOLLOW_UP), ("mi_1yr", Role.PREDICTOR)])
def test_length_of_stay_is_follow_up_only_for_in_hospital_death(class_, role):
    data = make_patients(60).rename(columns={"event": class_, "sbp": "LOS (days)"})
    assert cardiorules.mine(data, method="c45").prepared.roles["LOS (days)"] is role


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        (np.tile(np.arange(100) ** 2, 3), 100),
        (np.random.default_rng(0).integers(0, 15_000, 300), 300),
        (np.arange(300) % 40 * 365, 300),
        (np.maximum(np.arange(300) - 99, 0) * 20, 300),
    ],
    ids=["three visits each", "strangers", "only the year", "one date for unknown"],
)
def test_birth_dates_group_visits_without_identifier(days, expected):
    data = make_patients(300).assign(dob=pd.Timestamp("1940-01-01") + pd.to_timedelta(days, "D"))
    assert cardiorules.mine(data, class_="event", method="c45").prepared.patient_count == expected


def test_trailing_comment_column_is_not_the_default_outcome():
    data = make_patients(60).assign(
        comments=["seen", "discharged"] * 29 + ["ring on 07700 1", "seen"]
    )
    with pytest.raises(cardiorules.UserError, match="Which column is the outcome"):
        cardiorules.mine(data)


def _mine_with_test_file(test_frame, tmp_path):
    test_frame.to_csv(tmp_path / "test.csv", index=False)
    return cardiorules.mine(
        _make_numbered_patients(0)[:200], method="c45", test_file=tmp_path / "test.csv"
    )


def _make_numbered_patients(seed):
    return make_patients(300, seed).reset_index(names="id")


def test_training_patients_are_excluded_from_test_file(tmp_path):
    later = _make_numbered_patients(0)[100:].assign(age=lambda rows: rows.age + 1)
    (run,) = _mine_with_test_file(later, tmp_path).runs
    assert run.test_row_count == 100
    assert run.rules.test_result is not None


def test_different_patients_with_same_ids_stay_in_test_file(tmp_path):
    (run,) = _mine_with_test_file(_make_numbered_patients(1), tmp_path).runs
    assert run.test_row_count == 300
    assert run.rules.test_result is not None


@pytest.mark.parametrize("dropped", [[], ["id"]])
def test_a_test_file_of_training_patients_confirms_no_rule(dropped, tmp_path):
    result = _mine_with_test_file(_make_numbered_patients(0)[:150].drop(columns=dropped), tmp_path)
    assert result.runs[0].rules.test_result is None
    assert "flatters" in cardiorules.to_json(result)["sentence"]
