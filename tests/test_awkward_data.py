"""Every method and validation scheme on degenerate data: a result or a specific `UserError`."""

import json
import warnings
from functools import partial
from itertools import cycle, product

import numpy as np
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.study.schemes import VALIDATION_SCHEMES
from tests.fitting import CLASS_METHODS

AGES = np.random.default_rng(0).integers(40, 80, 30).tolist()
OUTCOMES = ["yes" if age > 60 else "no" for age in AGES]


def _make_arff(
    x=AGES, y=OUTCOMES, attribute_type="numeric", classes="no,yes", weights=(1,), patient=None
):
    rows = zip(x, y, cycle(weights), patient or range(len(y)))
    return "\n".join(
        [
            f"@relation awkward\n@attribute patient string\n@attribute x {attribute_type}",
            f"@attribute mi {{{classes}}}\n@data",
            *(
                f"P{patient_id},{value},{outcome},{{{weight}}}"
                for value, outcome, weight, patient_id in rows
            ),
        ]
    )


FILES = {
    "two rows": _make_arff([50, 60], ["no", "yes"]),
    "all missing": _make_arff("?" * 30),
    "constant": _make_arff([1] * 30),
    "a class with one patient": _make_arff(y=["yes"] + ["no"] * 29),
    "a class with no rows": _make_arff(classes="maybe,no,yes"),
    "a class with zero weight": _make_arff(weights=[int(y == "no") for y in OUTCOMES]),
    "all weights zero": _make_arff(weights=[0]),
    "extreme weights": _make_arff(weights=[1e12, 1e-12, 1]),
    "infinities": _make_arff(["inf", "-inf", *AGES[2:]]),
    "huge": _make_arff([(age - 60) * 8e306 for age in AGES]),
    "tiny": _make_arff([(age > 60) * 5e-324 for age in AGES]),
    "dates": _make_arff([f"19{age}-01-01" for age in AGES], attribute_type="date yyyy-MM-dd"),
    "one patient": _make_arff(patient=[1] * 30),
}
EXTRA_OPTIONS = [
    {},
    {"miss_cost": 4},
    {"select": "rules"},
    {"at_least": {"lift": 1.5}},
    {"undersample": 1},
    {"select": "forward"},
    {"runs": 2},
    {"only_class": "yes"},
    {"select": "relief"},
    {"prevalence": 0.1},
    {"threshold": 0.3},
]
ASSOCIATION_METHODS = ("apriori", "predictive-apriori", "tertius")
PREDICTION_OPTIONS = {"miss_cost", "select", "undersample", "prevalence", "threshold"}


def _get_expected_data_error(name, method, scheme):
    """Return the error pattern for `FILES[name]`, or None if `method` must run."""
    match name, method, scheme:
        case "all weights zero", _, _:
            return "Every training row has a weight of 0"
        case "one patient", _, "split" | "cv" | "repeated-cv" | "bootstrap":
            return "All the rows belong to one patient"
        case "a class with no rows", "forest", _:
            return "needs an outcome with two values, and “mi” has 3"
        case ("two rows", "svm", "split" | "cv" | "repeated-cv" | "bootstrap") | (
            "a class with zero weight",
            "svm",
            _,
        ):
            return "An SVM needs at least two patients and two classes"
    return None


def _get_expected_option_error(name, method, scheme, options):
    """Return the error pattern for `options`, or None if `method` must accept them."""
    if method in ASSOCIATION_METHODS and PREDICTION_OPTIONS & options.keys():
        return "does not apply here.* lists rules and makes no predictions"
    if "runs" in options and scheme in ("training", "file"):
        return "Every run would use the same rows"
    if method in ("svm", "logistic", "additive") and {"at_least", "only_class"} & options.keys():
        return "A rule filter does not apply"
    if options.get("select") == "forward":
        if method in ("score", "forest", "svm", "logistic", "additive"):
            return "select cannot be “forward”"
        if name == ("one patient" if scheme in ("training", "file") else "two rows"):
            return "needs at least two training patients"
    return None


@pytest.mark.parametrize("name", FILES)
def test_each_method_runs_or_raises_the_expected_error(name, tmp_path):
    path = tmp_path / "awkward.arff"
    path.write_text(FILES[name])
    results = []
    # Rotating the options pairs each of them with different methods for each file.
    file_index = list(FILES).index(name)
    extra_options = cycle(EXTRA_OPTIONS[file_index:] + EXTRA_OPTIONS[:file_index])
    # An SVM takes as long as all the other methods together, so it gets one scheme per file.
    svm_scheme = list(VALIDATION_SCHEMES)[file_index % len(VALIDATION_SCHEMES)]
    for method, scheme in product(CLASS_METHODS, VALIDATION_SCHEMES):
        if method == "svm" and scheme != svm_scheme:
            continue
        arguments = {
            "cv": {"folds": 2},
            "repeated-cv": {"folds": 2, "repeats": 1},
            "bootstrap": {"resamples": 2},
            "file": {"test_file": path},
        }.get(scheme, {})
        arguments |= {"method": method, "test": scheme, "id": "patient", "restore": "x"}
        options = next(extra_options)
        if option_error := _get_expected_option_error(name, method, scheme, options):
            with pytest.raises(UserError, match=option_error):
                cardiorules.mine(path, **arguments, **options)
            options = {}
        if data_error := _get_expected_data_error(name, method, scheme):
            with pytest.raises(UserError, match=data_error):
                cardiorules.mine(path, **arguments, **options)
        else:
            results.append(cardiorules.mine(path, **arguments, **options))
    for index, result in enumerate(results):
        json.dumps(cardiorules.to_json(result), allow_nan=False)
        if index % 7 == file_index % 7:
            _save_and_use(result, path, tmp_path / str(index))


def _save_and_use(result, path, directory):
    cardiorules.replay(cardiorules.save_logs(result, directory)[-1], path)
    cardiorules.save_report(result, directory / "tables.xlsx")
    if result.method.restore is not None:
        model = cardiorules.save_model(result, directory / "model.json")
        is_filtered = result.config.model.only_class or result.config.model.at_least
        # A score without rules still predicts from its intercept.
        if is_filtered and result.rules.empty and result.method.name != "score":
            with pytest.raises(UserError, match="None of its rules applies"):
                cardiorules.predict(model, path)
            return
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            assert len(cardiorules.predict(model, path)) == len(result.prepared.data)


@pytest.mark.parametrize("file_change", ["changed", "removed"])
def test_result_saves_but_replay_raises_after_source_file_changes(file_change, tmp_path):
    (path := tmp_path / "ward.arff").write_text(_make_arff())
    result = cardiorules.mine(path, method="c45")
    path.write_text(FILES["constant"]) if file_change == "changed" else path.unlink()
    (log,) = cardiorules.save_logs(result)
    cardiorules.save_model(result, tmp_path / "model.json")
    with pytest.raises(UserError, match=r"ward\.arff"):
        cardiorules.replay(log)


def test_write_failure_leaves_no_partial_file(tmp_path):
    """A limit on the size of files makes each write fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    (path := tmp_path / "ward.arff").write_text(_make_arff())
    result = cardiorules.mine(path, method="c45")
    saves = [
        partial(cardiorules.save_logs, result),
        partial(cardiorules.save_model, result, tmp_path / "model.json"),
        partial(cardiorules.save_report, result, tmp_path / "tables.xlsx"),
    ]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        for save in saves:
            with pytest.raises(UserError, match="could not be saved"):
                save()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]


def test_out_of_range_weight_raises_with_line_number(tmp_path):
    (path := tmp_path / "heavy.arff").write_text(_make_arff(weights=[1, 1e300]))
    with pytest.raises(UserError, match="weight on line 7"):
        cardiorules.load(path)
