"""Leaks, outcomes and events that are settled from the file, or else asked about."""

from pathlib import Path

import pandas as pd
import pytest

import cardiorules
from benchmarks import leakage
from cardiorules.errors import UserError
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.inferred_roles import OutcomeTime, TimeKind
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.roles import Role
from cardiorules.resources import SAMPLES
from cardiorules.study.answers import fill_answer_sheet
from tests.shared_data import get_shared_path, list_shared_files

CASES = Path(__file__).parents[1] / "cases" / "studies"


def prepare_case(name, **options):
    return prepare_data(cardiorules.load(CASES / name), DataConfig(**options))


def prepare_with_default_answers(source, **options):
    data = cardiorules.load(source)
    return prepare_data(data, fill_answer_sheet(data, DataConfig(**options), {}).data_config)


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("follow-up-days.csv", "days", TimeKind.FOLLOW_UP),
        ("follow-up-tte.csv", "tte", TimeKind.FOLLOW_UP),
        ("censor-flag.csv", "AVAL", TimeKind.FOLLOW_UP),
        ("duration-of-stay.csv", "duration of stay", TimeKind.LENGTH_OF_STAY),
    ],
)
def test_time_is_excluded_by_name_and_asked_about_under_any_name(name, column, kind):
    prepared = prepare_case(name)
    assert (prepared.roles[column], prepared.questions) == (Role.FOLLOW_UP, ())
    assert prepared.outcome_time == OutcomeTime(column, kind)
    renamed = cardiorules.load(pd.read_csv(CASES / name).rename(columns={column: "xq"}))
    assert [q.columns for q in prepare_data(renamed, DataConfig()).questions] == [("xq",)]


def test_time_recorded_only_for_events_is_not_a_follow_up_time():
    frame = pd.read_csv(CASES / "follow-up-days.csv").rename(columns={"days": "days_to_death"})
    frame["days_to_death"] = frame["days_to_death"].where(frame["death"] == 1)
    prepared = prepare_data(cardiorules.load(frame), DataConfig())
    assert prepared.outcome_time.kind is TimeKind.EVENT_ONLY


@pytest.mark.parametrize(
    ("name", "message", "answer"),
    [
        ("nested-outcome.csv", "All 61 rows with sevbl = yes", {"remove": "sevbl"}),
        ("recoded-outcome.csv", "--remove grade", {"remove": "grade"}),
        ("discharge-drug.csv", "--restore statin_at", {"restore": "statin_at_discharge"}),
        ("one-yes-two-no.csv", "--event 1", {"event": "1"}),
        ("class-not-last.csv", "--class MI", {"class_": "MI"}),
        ("blank-means-no.csv", "blank mean no", {"steps": [{"fill": "died", "value": "0"}]}),
    ],
)
def test_study_asks_and_its_answer_is_replayed(name, message, answer, tmp_path):
    options = {"test": "split"} | ({"class_": "outcome"} if name.startswith("nested") else {})
    with pytest.raises(UserError, match=message):
        cardiorules.mine(CASES / name, **options)
    result = cardiorules.mine(CASES / name, **options, **answer)
    replayed = cardiorules.replay(cardiorules.save_logs(result, tmp_path)[0], CASES / name)
    assert replayed.config.data == result.config.data


@pytest.mark.parametrize(
    ("name", "class_", "predictors"),
    [
        ("redcap-form-status.csv", "died", ("age", "sex", "sbp")),
        ("record-number.csv", None, ("age", "sex", "sbp", "crp")),
        ("names-repeat-visits.csv", None, ("edad", "pas")),
    ],
)
def test_administrative_columns_are_not_predictors(name, class_, predictors):
    prepared = prepare_case(name, class_=class_)
    assert (prepared.get_column_names(Role.PREDICTOR), prepared.questions) == (predictors, ())


def test_variable_label_marks_another_outcome():
    prepared = prepare_case("outcome-in-variable-label.sav", class_="m6.poor")
    assert prepared.roles["m6.mrt"] is Role.OUTCOME


def test_variable_labels_give_the_roles_of_column_names():
    labelled, named = (
        prepare_data(cardiorules.load(path), DataConfig())
        for suffix in ("sav", "csv")
        for path in [get_shared_path(f"cases/exports/variable-labels.{suffix}")]
    )
    assert list(labelled.roles.values()) == list(named.roles.values())


def test_rows_of_a_patient_stay_together_and_no_name_is_printed():
    assert prepare_case("record-number.csv").patient_count == 150
    result = cardiorules.mine(CASES / "names-repeat-visits.csv", test="split")
    assert result.prepared.patient_count == 40
    assert "Inventado" not in cardiorules.to_text(result)


@pytest.mark.parametrize(
    ("name", "class_", "event"),
    [
        ("survived.csv", "survived", "0"),
        ("censor-flag.csv", "CNSR", "0"),
        ("redcap-complete-last.csv", "chd", "1"),
    ],
)
def test_class_and_event_are_settled(name, class_, event):
    prepared = prepare_case(name)
    assert (prepared.data_config.class_, prepared.data_config.event) == (class_, event)
    assert prepared.questions == ()


@pytest.mark.parametrize(
    ("name", "event", "other"),
    [("estado", "fallecido", "vivo"), ("überlebt", "nein", "ja"), ("MI (1=yes, 2=no)", "1", "2")],
)
def test_event_is_found_although_it_is_the_commoner_class(name, event, other):
    frame = pd.DataFrame({"x": [3, 4, 5, 6, 7] * 8, name: [event, event, event, other] * 10})
    prepared = prepare_data(cardiorules.load(frame), DataConfig())
    assert (prepared.data_config.event, prepared.questions) == (event, ())


def test_constant_last_column_is_not_the_class():
    frame = pd.DataFrame({"x": [3, 4, 5, 6] * 5, "event": ["yes", "no"] * 10, "Remarks": "none"})
    assert prepare_data(cardiorules.load(frame), DataConfig()).data_config.class_ == "event"


def test_centre_is_a_code_by_name_and_by_evidence():
    assert prepare_case("centre-codes.csv").table["centre"].type == "nominal"
    frame = pd.read_csv(CASES / "centre-codes.csv").rename(columns={"centre": "xq"})
    assert prepare_with_default_answers(frame).table["xq"].type == "nominal"


def test_default_answers_settle_the_published_tables():
    prepared = prepare_with_default_answers(get_shared_path("data/published/MI_with_header.csv"))
    predictors = set(prepared.get_column_names(Role.PREDICTOR))
    assert not predictors & {"RAZRIV", "NA_R_1_n", "NA_R_3_n", "R_AB_2_n", "FIBR_JELUD", "ZSN"}
    assert {"AGE", "K_SH_POST", "S_AD_ORIT"} <= predictors
    path = get_shared_path("data/published/frmgham2.csv")
    prepared = prepare_with_default_answers(path, class_="ANYCHD")
    assert prepared.outcome_time.name == "TIMECHD"
    assert prepared.outcome_time.kind is TimeKind.FOLLOW_UP
    assert prepared.roles["PERIOD"] is Role.IDENTIFIER
    prepared = prepare_with_default_answers(path, class_="ANYCHD", time="")
    assert not {"PREVCHD", "PERIOD"} & set(prepared.get_column_names(Role.PREDICTOR))
    prepared = prepare_with_default_answers(get_shared_path("data/published/acs_moonBook.csv"))
    assert prepared.data_config.class_ == "Dx"


@pytest.mark.parametrize(
    "path",
    [
        *(sample.path for sample in SAMPLES),
        *list_shared_files("data/cardiac/*.arff"),
        *list_shared_files("data/survival/*.csv"),
    ],
)
def test_clean_file_asks_nothing_and_keeps_its_predictors(path):
    data = cardiorules.load(path)
    prepared = prepare_data(data, DataConfig(time=""))
    assert prepared.questions == ()
    assert prepared.roles == prepare_data(data, DataConfig(legacy_roles=True)).roles


def test_published_method_on_arff_asks_nothing_and_states_its_doubts(tmp_path):
    frame = pd.read_csv(CASES / "follow-up-days.csv")
    rows = (f"{r.days},{int(r.death and r.age % 2)},{r.death}" for r in frame.itertuples())
    path = tmp_path / "leak.arff"
    header = "@relation r\n@attribute days numeric\n@attribute xq {0,1}\n@attribute death {0,1}\n"
    path.write_text(f"{header}@data\n" + "\n".join(rows))
    result = cardiorules.mine(path, recipe="thesis")
    assert result.cohort.predictors.column_names == ("days", "xq")
    assert [line.split()[0] for line in result.summary().splitlines()[1:3]] == ["Doubt:"] * 2
    with pytest.raises(UserError, match="--remove xq"):
        cardiorules.mine(path)


def test_strong_honest_predictors_rarely_raise_a_question():
    shapes = (None, *leakage.HONEST_SHAPES)
    assert sum(leakage.count_false_alarms(shape, 20) for shape in shapes) <= 0.02 * 20 * len(shapes)


@pytest.mark.parametrize("kind", leakage.LEAKS)
def test_planted_leak_is_settled(kind):
    assert leakage.count_settled_leaks(kind, 10) >= 9


def test_planted_patient_number_is_found():
    assert leakage.count_found_identifiers(10) == 10
