"""Regression test: the JSON numbers of the published methods equal those of 0.1.0."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import cardiorules

FIXTURE_DIRECTORY = Path(__file__).with_name("fixtures")
SAMPLE_PATH = Path(__file__).parents[2] / "samples" / "cleveland.arff"
TOLERANCE = 1e-9
TRAIN_FILE_ROW_COUNT = 200
# Each run records every measure of its first rule, and the coverage of the other rules.
DETAILED_RULE_COUNT = 1

METHOD_OPTIONS: dict[str, dict[str, Any]] = {
    "thesis": {},
    "c45": {},
    "forest": {},
    "svm": {},
    "apriori": {"max_rules": 10},
    "predictive-apriori": {"max_rules": 10, "max_conditions": 3},
    "tertius": {"max_rules": 10, "max_conditions": 3},
}
TESTING_METHODS = ("split", "cv", "training", "file")


def write_train_and_test_files(directory: Path) -> tuple[Path, Path]:
    header, body = SAMPLE_PATH.read_text(encoding="utf-8").split("@data\n")
    rows = body.splitlines(keepends=True)
    paths = directory / "train.arff", directory / "test.arff"
    subsets = rows[:TRAIN_FILE_ROW_COUNT], rows[TRAIN_FILE_ROW_COUNT:]
    for path, subset in zip(paths, subsets, strict=True):
        path.write_text("".join([header, "@data\n", *subset]), encoding="utf-8")
    return paths


def iter_numbers(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted path and value of each number, null and "inf" in a JSON value."""
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iter_numbers(child, f"{path}.{key}" if path else str(key))
    elif not isinstance(value, str) or value == "inf":
        yield path, value


def compute_numbers(method: str, testing_method: str, directory: Path) -> dict[str, Any]:
    """Run one study and return its numbers by JSON path."""
    data_path, options = SAMPLE_PATH, dict(METHOD_OPTIONS[method])
    if testing_method == "file":
        data_path, options["test_file"] = write_train_and_test_files(directory)
    else:
        options["test"] = testing_method
    if testing_method == "cv":
        options["folds"] = 3
    (run,) = cardiorules.to_json(cardiorules.mine(data_path, method=method, **options))["runs"]
    rules = run.pop("rules")
    run["rule_count"] = len(rules)
    run["rules"] = rules[:DETAILED_RULE_COUNT]
    run["covered"] = [rule["train"]["covered"] for rule in rules]
    return dict(iter_numbers(run))


@pytest.mark.parametrize("testing_method", TESTING_METHODS)
@pytest.mark.parametrize("method", METHOD_OPTIONS)
def test_json_numbers_match_fixture(method, testing_method, tmp_path):
    fixture = json.loads((FIXTURE_DIRECTORY / f"{method}.json").read_text(encoding="utf-8"))
    column_index = TESTING_METHODS.index(testing_method)
    expected = {path: row[column_index] for path, row in fixture.items() if row[column_index] != ""}

    numbers = compute_numbers(method, testing_method, tmp_path)

    if testing_method == "cv":
        # 0.1.0 gave no verdict after cross-validation.
        expected.pop("rules.0.verdict", None)
        # Intervals allow for the overlap of the folds, so they contain those of 0.1.0.
        for path in [path for path in expected if re.fullmatch(r"scores\.\w+\.(low|high)", path)]:
            limit, sign = expected.pop(path), 1 if path.endswith("high") else -1
            assert sign * (numbers[path] - limit) >= -TOLERANCE, path

    # The JSON output may gain keys, but must not lose any.
    actual = {path: value for path, value in numbers.items() if path in expected}
    assert actual == {
        path: pytest.approx(value, rel=TOLERANCE, abs=TOLERANCE) if type(value) is float else value
        for path, value in expected.items()
    }
