import runpy

import pytest

from cardiorules.io.readers import read_table
from cardiorules.preprocessing.roles import Role
from cardiorules.resources import SAMPLES, get_samples_directory
from tests.preprocessing.factories import get_cell_values, make_prepared_data

FACTORS = "AGE SEX SMBEF TC HDL LDL TG GLU SBP DBP FH HT DM"
CODED = get_samples_directory() / "synthetic-cohort.arff"


@pytest.mark.parametrize(
    ("sample", "rows"), list(zip(SAMPLES, (303, 369, 369, 1000, 24), strict=True))
)
def test_each_sample_is_ready_to_mine_and_credited(sample, rows):
    found = make_prepared_data(read_table(sample.path))
    assert found.patient_count == len(found.cohort) == rows
    assert not any(notice.is_serious for notice in found.notices)
    assert f"`{sample.file_name}`" in (get_samples_directory() / "README.md").read_text("utf-8")


def test_the_generator_gives_the_workbook_and_coding_that_gives_the_coded_file():
    generator = runpy.run_path(str(get_samples_directory() / "synthetic_cohort.py"))
    raw = read_table(get_samples_directory() / "synthetic-cohort-raw.xlsx")
    assert {c.name: get_cell_values(c) for c in raw.columns} == generator["generate_raw_columns"]()
    assert generator["render_coded_arff"](raw) == CODED.read_text("utf-8")


def test_the_follow_up_sample_matches_its_generator_and_has_a_competing_event():
    generator = runpy.run_path(str(get_samples_directory() / "synthetic_follow_up.py"))
    path = get_samples_directory() / generator["FILE_NAME"]
    expected = generator["generate_frame"]().to_csv(index=False, lineterminator="\n")
    assert path.read_text("utf-8") == expected
    follow_up = make_prepared_data(read_table(path)).cohort.outcome.follow_up
    assert (follow_up.horizon, follow_up.competing_name) == (1825, "Non-cardiac death")


@pytest.mark.parametrize("outcome", ["MI", "PCI", "CABG"])
def test_one_outcome_is_predicted_from_the_thirteen_factors_alone(outcome):
    found = make_prepared_data(read_table(CODED), class_=outcome)
    assert found.get_column_names(Role.PREDICTOR) == tuple(FACTORS.split())
    assert found.cohort.predictors["LDL"].attribute.describe_value("D") == "D (> 160 mg/dL)"


@pytest.mark.parametrize(("scheme", "rows"), [(3, 364), (4, 369), (5, 339), (6, 369), (8, 369)])
def test_the_schemes_keep_as_many_patients_as_in_the_thesis(scheme, rows):
    cohort = make_prepared_data(
        read_table(CODED), {"combine": ["MI", "PCI", "CABG"], "scheme": scheme}
    ).cohort
    assert (len(cohort), len(cohort.classes)) == (rows, scheme)
