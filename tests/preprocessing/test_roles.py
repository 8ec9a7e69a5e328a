import numpy as np
import pytest

from cardiorules.io.readers import read_table
from cardiorules.preprocessing.roles import Role
from tests.preprocessing.factories import apply_fix, make_dataset, make_prepared_data
from tests.shared_data import get_shared_path, list_shared_files

ROW_COUNT = 120
rng = np.random.default_rng(0)
FLAG = [0, 1] * (ROW_COUNT // 2)
MEASURED = rng.integers(20, 90, ROW_COUNT)
UNIQUE = rng.choice(90_000, ROW_COUNT, replace=False)
VISITS = np.repeat(UNIQUE[: ROW_COUNT // 3], 3)


def get_excluded_roles(prepared):
    return {n: r for n, r in prepared.roles.items() if r not in (Role.PREDICTOR, Role.CLASS)}


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        *((n, UNIQUE, Role.IDENTIFIER) for n in ("ID", "MRN", "NHS number", "PatientID", "Name")),
        *((n, VISITS, Role.IDENTIFIER) for n in ("subject", "pat_no", "USUBJID", "id_paciente")),
        ("", range(ROW_COUNT), Role.IDENTIFIER),
        ("Αύξων", rng.permutation(ROW_COUNT) + 500, Role.IDENTIFIER),
        ("code", [f"A{n // 4:03}" for n in range(ROW_COUNT)], Role.IDENTIFIER),
        ("Nummer", np.arange(ROW_COUNT) // 3 + 1, Role.IDENTIFIER),
        ("column 1", np.arange(ROW_COUNT) // 3 + 28, Role.PREDICTOR),
        ("admission date", 20200101 + MEASURED, Role.DATE),
        *(
            (n, MEASURED, Role.FOLLOW_UP)
            for n in ("time", "futime", "Follow-up (months)", "days_to_death", "age at death")
        ),
        *((n, FLAG, Role.OUTCOME) for n in ("Died", "MACE", "stroke_30d", "in-hospital MI")),
        *((n, UNIQUE, Role.PREDICTOR) for n in ("platelets", "lipid", "uric acid", "income")),
        ("age", range(ROW_COUNT), Role.PREDICTOR),
        ("site_id", MEASURED % 4, Role.PREDICTOR),
        ("patient", ["in", "out", "day"] * 40, Role.PREDICTOR),
        ("cardiac index", MEASURED / 20, Role.PREDICTOR),
        *(
            (n, MEASURED, Role.PREDICTOR)
            for n in ("prothrombin time", "door_to_balloon_time", "time since MI", "pack years")
        ),
        *(
            (n, FLAG, Role.PREDICTOR)
            for n in ("Stroke", "prior MI", "family sudden death", "MI in last 30 days")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_role_is_detected_from_name_and_values(name, values, role):
    assert make_prepared_data(make_dataset({name: values}, x=MEASURED, y=FLAG)).roles[name] is role


def test_hospital_id_does_not_group_rows():
    assert (
        make_prepared_data(
            make_dataset(hospital_id=np.arange(ROW_COUNT) % 20, x=UNIQUE, y=FLAG)
        ).groups
        is None
    )


def test_patient_id_takes_precedence_over_visit_id():
    data = make_dataset(
        visit_id=np.arange(ROW_COUNT) % 15, id=np.arange(ROW_COUNT) // 3, x=UNIQUE, y=FLAG
    )
    assert make_prepared_data(data).patient_id == "id"


def test_event_columns_are_outcomes_only_if_adjacent_to_class():
    data = make_dataset(CABG=FLAG, age=MEASURED, prior_MI=FLAG, Stroke=FLAG, MI=FLAG, PCI=FLAG)
    for class_ in ("MI", "PCI", "Stroke"):
        assert set(get_excluded_roles(make_prepared_data(data, class_=class_))) == {
            "MI",
            "PCI",
            "Stroke",
        } - {class_}


def test_a_follow_up_time_makes_its_event_an_outcome():
    data = make_dataset(
        smoking=FLAG, smoking_years=MEASURED, stroke=FLAG, stroke_days=MEASURED, y=FLAG
    )
    assert get_excluded_roles(make_prepared_data(data)) == {
        "stroke": Role.OUTCOME,
        "stroke_days": Role.FOLLOW_UP,
    }


def test_config_overrides_detected_roles():
    data = make_dataset(id=UNIQUE, a=FLAG, b=FLAG, time=MEASURED, y=FLAG)
    prepared = make_prepared_data(data, outcomes=("a",), remove=("b",), restore=("id",))
    assert get_excluded_roles(prepared) == {
        "a": Role.OUTCOME,
        "b": Role.REMOVED,
        "time": Role.FOLLOW_UP,
    }
    assert apply_fix(prepared, "follow-up time", "Restore").cohort.predictors.column_names == (
        "id",
        "time",
    )


def test_roles_do_not_depend_on_the_values_of_the_class():
    for y in (FLAG, rng.permutation(FLAG)):
        assert (
            get_excluded_roles(make_prepared_data(make_dataset(leak=FLAG, x=MEASURED, y=y))) == {}
        )


@pytest.mark.parametrize(
    "path", [*list_shared_files("data/uci/*"), *list_shared_files("data/cardiac/*f")]
)
def test_public_datasets_keep_their_predictors(path):
    prepared = make_prepared_data(read_table(path))
    assert get_excluded_roles(prepared) == (
        {"animal": Role.IDENTIFIER} if path.stem == "zoo" else {}
    )
    assert (prepared.data_config.class_, prepared.is_class_inferred) == (
        prepared.table.column_names[-1],
        False,
    )
    if path.parent.name == "cardiac":
        assert prepared.event == 1


def test_framingham_outcomes_times_and_patient_id_are_detected():
    prepared = make_prepared_data(
        read_table(get_shared_path("data/published/frmgham2.csv")), class_="ANYCHD", time=""
    )
    names = prepared.table.column_names
    assert prepared.get_column_names(Role.FOLLOW_UP) == tuple(
        n for n in names if n.startswith("TIME")
    )
    assert set(prepared.get_column_names(Role.OUTCOME, Role.CLASS)) == set(names[23:31])
    assert (prepared.patient_id, prepared.patient_count) == ("RANDID", 4434)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("published/heart_failure_clinical_records_dataset.csv", {"time": Role.FOLLOW_UP}),
        ("published/MI_with_header.csv", {"ID": Role.IDENTIFIER}),
        ("published/Z-Alizadeh_sani_dataset.xlsx", {}),
        ("wild/heart_r_rownames.csv", {"column 1": Role.IDENTIFIER}),
        ("wild/echocardiogram.csv", {"survival": Role.FOLLOW_UP, "alive": Role.OUTCOME}),
    ],
)
def test_published_files_have_expected_excluded_roles(name, expected):
    assert (
        get_excluded_roles(make_prepared_data(read_table(get_shared_path(f"data/{name}"))))
        == expected
    )
