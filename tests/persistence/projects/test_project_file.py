"""Project files, through the command line and Python."""

import json
import shutil
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import cardiorules
from cardiorules.errors import UserError
from cardiorules.persistence.data_location import encode_directory
from cardiorules.persistence.data_profile import build_table_profile, describe_changes
from cardiorules.persistence.project_file import read_project
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.steps.serialization import parse_step
from cardiorules.projects.data import adapt_config
from cardiorules.projects.project import get_project_options
from cardiorules.records.project import PROJECT_MIGRATIONS, PROJECT_VERSION
from cardiorules_app.gui import launch
from cardiorules_app.main import main
from tests.synthetic import make_patients

FIXTURE_PATH = Path(__file__).parent / "format-1" / "synthetic.cardiorules"
PATIENTS = make_patients(120)


@pytest.fixture
def data_path(tmp_path):
    path = tmp_path / "study" / "ward.csv"
    path.parent.mkdir()
    PATIENTS.to_csv(path, index=False)
    return path


def test_format_1_fixture_opens_with_its_numbers():
    project = cardiorules.open_project(FIXTURE_PATH)
    study = project.studies["Gini tree"]
    assert study.notes == "Synthetic patients." and not project.changes
    (recorded_run,) = json.loads(FIXTURE_PATH.read_text())["studies"][0]["replay"]["numbers"]
    assert study.restore().runs[0].predictions.correct == recorded_run["correct"]
    assert get_project_options(read_project(FIXTURE_PATH))["remove"] == ("sbp",)
    assert sorted(PROJECT_MIGRATIONS) == list(range(1, PROJECT_VERSION))


@pytest.mark.parametrize(
    ("changes", "expected_pattern"),
    [
        ({"format": 7, "program": "3.1.0", "data": 0}, "CardioRules 3.1.0 in project format 7"),
        ({"answers": {"a": "b"}}, "damaged.*checksum"),
        ({"studies": [{}]}, r"damaged.*studies\[0\]"),
        ({"type": "other"}, "not a CardioRules project"),
    ],
)
def test_newer_or_damaged_project_is_refused(tmp_path, changes, expected_pattern):
    path = tmp_path / "edited.cardiorules"
    path.write_text(json.dumps(json.loads(FIXTURE_PATH.read_text()) | changes))
    with pytest.raises(UserError, match=expected_pattern):
        cardiorules.open_project(path)


def test_command_saves_project_without_rows_identifiers_or_paths(data_path, tmp_path, monkeypatch):
    frame = PATIENTS.copy()
    frame.insert(0, "Patient ID", [f"MARKER{number:04}" for number in range(len(frame))])
    frame.loc[3, "pain"] = "MARKER note"
    frame.to_csv(data_path, index=False)
    path = data_path.with_name("ward.cardiorules")
    arguments = ["mine", str(data_path), "--method", "thesis", "--save-project", str(path)]
    assert main(arguments) == 0
    text = path.read_text()
    assert "MARKER" not in text and tmp_path.name not in text
    assert main(arguments) == 2 and path.read_text() == text
    assert main([*arguments[:-1], str(tmp_path / "ward.json")]) == 2

    opened_paths = []
    monkeypatch.setattr(launch, "open_window", opened_paths.append)
    main([str(path)])
    assert opened_paths == [path]


def test_each_result_type_is_restored_after_the_directory_moves(data_path, tmp_path):
    test_path = data_path.with_name("other.csv")
    make_patients(60, seed=2).to_csv(test_path, index=False)
    options = {"method": "thesis", "test": "split"}
    results = {
        "criteria": cardiorules.compare(data_path, runs=2, **options),
        "costs": cardiorules.sweep_costs(data_path, [1, 3], **options),
        "external": cardiorules.mine(data_path, method="thesis", test_file=test_path),
    }
    cardiorules.save_project(results, data_path.with_name("all.cardiorules"))
    directory = shutil.move(data_path.parent, tmp_path / "moved")
    project = cardiorules.open_project(directory / "all.cardiorules")
    assert list(project.studies) == list(results)
    for name, study in project.studies.items():
        pd.testing.assert_frame_equal(study.restore().metrics, results[name].metrics)
    options = get_project_options(read_project(directory / "all.cardiorules"))
    assert options["test_file"] == (directory / "other.csv").resolve()


def test_project_of_a_dataframe_needs_the_frame(tmp_path):
    path = tmp_path / "frame.cardiorules"
    result = cardiorules.mine(PATIENTS, method="thesis", save_project=path)
    (study,) = cardiorules.open_project(path).studies.values()
    assert "Rows studied" in study.log
    with pytest.raises(UserError, match="DataFrame"):
        study.restore()
    (study,) = cardiorules.open_project(path, PATIENTS).studies.values()
    assert study.restore().summary() == result.summary()
    (study,) = cardiorules.open_project(path, PATIENTS[:100]).studies.values()
    with pytest.raises(UserError, match="20 fewer"):
        study.restore()
    assert len(study.rerun().cohort) == 100


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (
            pd.concat([PATIENTS, make_patients(5, seed=3).assign(pain="acute")]),
            ["It has 125 rows, 5 more than before.", "The first 120 rows kept their values."],
        ),
        (
            PATIENTS.assign(age=PATIENTS.age.mask(PATIENTS.index == 7)),
            ["The earlier rows have other values, or another order, in: “age”."],
        ),
        (
            PATIENTS.rename(columns={"sbp": "SBP"}),
            ["New columns: “SBP”.", "Columns that are gone: “sbp”."],
        ),
        (PATIENTS.assign(smoker=PATIENTS.age), ["Columns of another type: “smoker”."]),
    ],
)
def test_changes_are_described(frame, expected):
    profile = build_table_profile(cardiorules.load(PATIENTS))
    assert describe_changes(profile, cardiorules.load(frame)) == expected


def test_only_the_invalid_part_of_a_preparation_is_omitted():
    kept_step, invalid_step = parse_step({"fill": "age"}), parse_step({"fill": "sbp"})
    config = DataConfig(class_="smoker", remove=("sbp", "pain"), steps=(invalid_step, kept_step))
    adapted, omissions = adapt_config(cardiorules.load(PATIENTS.drop(columns="sbp")), config)
    assert adapted == DataConfig(class_="smoker", remove=("pain",), steps=(kept_step,))
    assert len(omissions) == 2 and all("“sbp”" in omission for omission in omissions)


def test_namesake_in_a_directory_with_the_same_digest_is_not_the_data(data_path):
    directory, project_path = data_path.parent, data_path.with_name("ward.cardiorules")
    cardiorules.mine(data_path, method="thesis", save_project=project_path)
    siblings = (directory.with_name(f"other{index}") for index in count())
    sibling = next(s for s in siblings if encode_directory(s) == encode_directory(directory))
    sibling.mkdir()
    PATIENTS[:60].to_csv(sibling / data_path.name, index=False)
    data_path.unlink()
    assert read_project(project_path).data.paths == [str(data_path.resolve())]
