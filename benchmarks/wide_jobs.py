"""The inputs and the jobs that `benchmarks.wide` times, under the names in the user docs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cardiorules
from benchmarks.synthetic import RegistrySpec

Options = dict[str, Any]

_AWKWARD_TRAITS = {"all_distinct": True, "hospital_count": 200, "missing_fraction": 0.3}

INPUTS = {
    "300": RegistrySpec(300),
    "250k": RegistrySpec(250_000),
    "2.5M": RegistrySpec(2_500_000),
    "columns": RegistrySpec(2000, attribute_count=2000),
    "distinct": RegistrySpec(250_000, all_distinct=True),
    "nominal": RegistrySpec(100_000, hospital_count=1000),
    "classes": RegistrySpec(100_000, class_count=20),
    "missing": RegistrySpec(100_000, missing_fraction=0.3),
    "leaves": RegistrySpec(900_000),
    "5k": RegistrySpec(5000),
    "50k": RegistrySpec(50_000),
    "500k": RegistrySpec(500_000),
    "5k×200": RegistrySpec(5000, attribute_count=200),
    "combined": RegistrySpec(20_000, **_AWKWARD_TRAITS),
}
INPUT_OPTIONS: dict[str, Options] = {"leaves": {"method": "thesis", "pruning": "none"}}
"""The options of the study that is shown, logged and saved, where it is not the default."""

_METHODS = ("compact", "thesis", "c45", "score", "forest", "svm")
_MINERS = ("apriori", "predictive-apriori", "tertius")
_SELECTORS = (
    *("pso", "forward", "backward", "bidirectional"),
    *("relief", "genetic", "relief-genetic", "rules"),
)
STUDIES: dict[str, Options] = {
    **{name: {"method": name, "test": "split"} for name in (*_METHODS, *_MINERS)},
    "10 folds": {"test": "cv"},
    "MetaCost": {"method": "c45", "test": "split", "miss_cost": 5},
    **{f"select {name}": {"method": "c45", "test": "split", "select": name} for name in _SELECTORS},
}

_FOLLOW_UP = {"time": "followup_days", "event": "infarction", "competing": ""}
_STEPS = [
    {"derive": "non_hdl", "formula": "cholesterol_2 - hdl_10"},
    {"derive": "egfr", "formula": 'egfr(creatinine_6 / 88.4, age_0, factor_7 == "female")'},
    {"label": "sbp_1", "as": "Systolic pressure", "unit": "mmHg"},
]
FEATURES: dict[str, Options] = {
    "repeated-cv (the default)": {},
    "bootstrap": {"test": "bootstrap"},
    "score": {"method": "score"},
    "logistic": {"method": "logistic"},
    "additive": {"method": "additive"},
    "by": {"by": "factor_3,age_0,sbp_1"},
    "comparator": {"comparator": "troponin_8"},
    "derive and label": {"steps": _STEPS},
    "time to event": _FOLLOW_UP,
    "competing events": _FOLLOW_UP | {"competing": "death"},
    "Cox": _FOLLOW_UP | {"method": "cox"},
}
"""Studies with their default testing. Logistic and Cox impute where values are missing."""


def iter_stages(path: Path, options: Options, directory: Path) -> Iterator[str]:
    """Take one study from the file to every output, and yield each stage's title as it ends."""
    data = cardiorules.load(path)
    yield "read"
    result = cardiorules.mine(data, **options)
    yield "review and study"
    _ = result.summary(), result.metrics, result.rules
    yield "summary, metrics and rules"
    cardiorules.save_logs(result, directory)
    yield "log"
    cardiorules.to_json(result)
    yield "JSON"
    for name in ("report.html", "report.pdf", "report.docx", "report.xlsx"):
        cardiorules.save_report(result, directory / name)
        yield name
    model = cardiorules.save_model(result, directory / "model.json")
    yield "save the model"
    cardiorules.predict(model, data)
    yield "load it and predict"
    cardiorules.validate(model, data).summary()
    yield "load it and validate"
    if "method" not in options:
        cardiorules.save_calculator(result, directory / "calculator.html")
        yield "calculator"
    project = cardiorules.save_project(result, directory / "study.cardiorules")
    yield "save a project"
    (study,) = cardiorules.open_project(project).studies.values()
    study.restore()
    yield "open and restore it"


def list_commands(path: Path, options: Options, directory: Path) -> dict[str, list[str | Path]]:
    """Return the arguments of each command. The later ones read the model that `mine` saves."""
    study, model = [path, *format_flags(options)], directory / "model.json"
    outputs = ["--report", directory / "report.docx", "--save-project", directory / "a.cardiorules"]
    if "method" not in options:
        outputs += ["--calculator", directory / "calculator.html"]
    return {
        "describe": ["describe", path],
        "mine": ["mine", *study, "--save-model", model, "--log-dir", directory / "logs"],
        "mine to Word, project and calculator": ["mine", *study, *outputs, "--no-log"],
        "predict": ["predict", model, path, "--output", directory / "predictions.csv"],
        "validate": ["validate", model, path],
        "compare, 2 runs": ["compare", *study, "--runs", "2", "--no-log"],
    }


def format_flags(options: Options) -> list[str]:
    """Return the command-line form of the Python keywords `options`."""
    flags = [token for step in options.get("steps", ()) for token in ("--step", json.dumps(step))]
    for name, value in options.items():
        if name != "steps":
            flags += [f"--{name.replace('_', '-')}", str(value)]
    return flags
