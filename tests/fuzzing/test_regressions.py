"""One input of each kind that fuzzing found."""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.persistence.log_file import RECORD_MARKER
from cardiorules.records.base import CHECKSUM_KEY, compute_checksum
from tests.synthetic import make_patients

TESTS = Path(__file__).parents[1]
SMALL_CSV = TESTS / "cases" / "faults" / "small.csv"
FORMAT_1_MODELS = TESTS / "persistence" / "models" / "format-1"


def replace_value(payload, path, value):
    """Return `payload` with `value` at the dotted `path`, and a checksum that matches."""
    *parent_keys, key = (int(key) if key.isdigit() else key for key in path.split("."))
    node = payload = {name: item for name, item in payload.items() if name != CHECKSUM_KEY}
    for parent_key in parent_keys:
        node = node[parent_key]
    node[key] = value
    return payload | {CHECKSUM_KEY: compute_checksum(payload)}


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("model.shares.1.1", 40_000, r"model\.shares\[1\]\[1\]"),
        ("model.shares.0", [0, 0], "sum of 1"),
        ("model.counts.0.0", 1e308, r"model\.counts"),
        ("inputs.age.step", 1e-320, r"\.step"),
        ("validation.rows_per_patient", 0, "rows_per_patient"),
        ("outcome.values", ["no", "no"], "distinct"),
        ("outcome.values.1", "\ud800", "surrogates"),
    ],
    ids=[
        "share above 1",
        "zero shares",
        "count",
        "step",
        "rows per patient",
        "repeated label",
        "lone surrogate",
    ],
)
def test_impossible_model_value_is_refused(tmp_path, path, value, expected):
    payload = json.loads((FORMAT_1_MODELS / "compact.json").read_bytes())
    (model := tmp_path / "model.json").write_text(json.dumps(replace_value(payload, path, value)))
    with pytest.raises(UserError, match=f"damaged.*{expected}"):
        cardiorules.predict(model, FORMAT_1_MODELS / "synthetic-patients.csv")


@pytest.mark.parametrize(
    ("method", "path", "value"),
    [
        ("compact", "model.counts.0.0", 1e-300),
        ("compact", "model.value_distribution.weights.0", 1e-320),
        ("compact", "model.value_distribution.attributes.0.probabilities.0.0", 1e-320),
        ("score", "model.counts.0.0", 1e-300),
        ("forest", "model.scales.0.counts.0.0", 1e-300),
        ("logistic", "model.terms.0.mean", 1e308),
        ("logistic", "model.terms.0.knots", [0, 1e-200, 2e-200]),
        ("logistic", "model.terms.0.knots", [-1e200, 0, 1e200]),
        ("cox", "model.covariance.0.0", 1e308),
    ],
)
def test_model_value_that_would_overflow_is_refused_by_name(tmp_path, method, path, value):
    options = {"event": "yes", "test": "training"}
    patients = make_patients(150)
    if method == "cox":
        patients.insert(0, "days", range(1, 151))
        options["time"] = "days"
    result = cardiorules.mine(patients, method=method, **options)
    model = cardiorules.save_model(result, tmp_path / "model.json")
    model.write_text(json.dumps(replace_value(json.loads(model.read_bytes()), path, value)))
    field = re.sub(r"\.(\d+)", r"[\1]", path)
    with pytest.raises(UserError, match=f"damaged.*{re.escape(field)}"):
        cardiorules.predict(model, patients)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("method", ["compact", "score", "forest", "additive", "logistic", "cox"])
@pytest.mark.parametrize(("scale", "weight"), [(1, 1e12), (1e300, 1), (1e-90, 1), (1e-158, 1)])
def test_model_fitted_to_extreme_values_loads(tmp_path, method, scale, weight):
    rng = np.random.default_rng(0)
    rows = [
        f"{value * scale},{day},{'yes' if value > noise else 'no'},{{{weight ** (day % 3 - 1)}}}\n"
        for day, (value, noise) in enumerate(rng.normal(size=(150, 2)).tolist(), 1)
    ]
    header = "@relation r\n@attribute x real\n@attribute days real\n@attribute y {no,yes}\n@data\n"
    (path := tmp_path / "extreme.arff").write_text(header + "".join(rows))
    options = {"time": "days"} if method == "cox" else {}
    options |= {"spline": ["x"]} if method in ("logistic", "cox") else {}
    result = cardiorules.mine(path, method=method, event="yes", test="training", **options)
    model = cardiorules.save_model(result, tmp_path / "model.json")
    assert cardiorules.predict(model, path)["risk"].between(0, 1).all()


@pytest.mark.parametrize(
    "options",
    [
        {"runs": 10**400},
        {"at_least": {"support": 10**400}},
        {"costs": [[0, 10**400], [1, 0]]},
        {"header_row": 10**400},
        {"encoding": "\0"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_extreme_option_raises_user_error(options):
    with pytest.raises(UserError):
        cardiorules.mine(SMALL_CSV, method="c45", **options)


@pytest.mark.parametrize("name", ["x" * 300, "\0"], ids=["too long", "NUL"])
def test_invalid_data_file_name_raises_user_error(tmp_path, name):
    result = cardiorules.mine(SMALL_CSV, method="c45")
    (log,) = cardiorules.save_logs(result, tmp_path)
    project = cardiorules.save_project(result, tmp_path / "study.cardiorules")

    def rename_data(text):
        payload = replace_value(json.loads(text), "data.places", [name])
        return json.dumps(replace_value(payload, "data.name", name))

    log.write_text(RECORD_MARKER + rename_data(log.read_text("utf-8").split(RECORD_MARKER)[1]))
    with pytest.raises(UserError, match="Name the file"):
        cardiorules.replay(log)
    project.write_text(rename_data(project.read_text()))
    with suppress(UserError):
        assert cardiorules.open_project(project).data is None
