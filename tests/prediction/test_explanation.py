import numpy as np
import pytest

import cardiorules
from cardiorules.data.column import Column
from cardiorules.prediction.explanation import Explainer
from cardiorules.prediction.input_field import InputField
from cardiorules.study.deployment import build_predictor
from tests.synthetic import make_patients

DATA = cardiorules.load(make_patients(1500))
SMOKER = {"age": 70.0, "smoker": "yes", "cholesterol": 5.0, "pain": "typical", "sbp": 140.0}


def make_explainer(data=DATA, **options):
    return Explainer(build_predictor(cardiorules.mine(data, **options)))


@pytest.mark.parametrize("method", ["compact", "score", "c45", "forest"])
def test_explain_returns_risk_rules_and_what_ifs(method):
    explain = make_explainer(method=method).explain
    explanation = explain(SMOKER, {"smoker"})
    assert (
        explanation.average_risk
        < explanation.risk.low
        < explanation.risk.value
        < explanation.risk.high
    )
    assert explanation.predicted == 1
    assert explanation.rule_indices
    assert (explanation.unknown_fields, explanation.out_of_range_fields) == ((), ())
    (non_smoker,) = explanation.what_ifs["smoker"]
    assert (
        non_smoker.risk == explain(SMOKER | {"smoker": "no"}, ()).risk.value < explanation.risk.low
    )


def test_explain_reports_risk_range_of_missing_field():
    explain = make_explainer().explain
    (unknown,) = explain(SMOKER | {"age": None}, ()).unknown_fields
    risks = [explain(SMOKER | {"age": float(age)}, ()).risk.value for age in range(35, 86)]
    assert (unknown.field.name, unknown.changes_class) == ("age", True)
    assert (unknown.low, unknown.high) == (min(risks), max(risks))


def test_binned_input_keeps_raw_units_and_training_range():
    explainer = make_explainer(steps=[{"bands": "age", "limits": [60]}])
    assert explainer.predictor.inputs[0].attribute.type == "numeric"
    explanation = explainer.explain(SMOKER | {"age": 97.0}, {"age"})
    assert [field.name for field in explanation.out_of_range_fields] == ["age"]
    assert [alternative.value <= 60 for alternative in explanation.what_ifs["age"]] == [True]


def test_svm_interval_comes_from_calibration_curve():
    explanation = make_explainer(cardiorules.load(make_patients(120)), method="svm").explain(
        SMOKER, {"sbp"}
    )
    assert explanation.risk.low < explanation.risk.high
    assert (explanation.rule_indices, explanation.class_counts) == ((), None)


def test_modifiable_fields_are_detected_by_name():
    modifiable = "SMBEF cigsPerDay RestingBP trestbps sysBP ap_hi totChol LDL TG GLU fbs FastingBS"
    fixed = "age Sex BPMeds CholCheck EX-Smoker FH thalach oldpeak ST_Slope"
    names = f"{modifiable} {fixed}".split()
    actual = [
        name
        for name in names
        if InputField.from_column(Column.from_numbers(name, np.arange(3))).is_modifiable
    ]
    assert actual == modifiable.split()


def test_what_ifs_exclude_implausible_values():
    frame = make_patients(1500)
    frame.loc[(frame.event == "yes") & (frame.index % 2 == 0), "cholesterol"] = 0
    explanation = make_explainer(frame).explain(SMOKER | {"smoker": "no"}, {"cholesterol"})
    assert all(alternative.value > 0 for alternative in explanation.what_ifs["cholesterol"])
