"""Subgroups and comparators, against direct computations on a synthetic cohort."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import cardiorules
from cardiorules import UserError

OPTIONS = {"class_": "event", "method": "c45", "test": "split"}


def make_frame(row_count=600, seed=0):
    """Return synthetic patients whose true risk is the column `true_risk`."""
    rng = np.random.default_rng(seed)
    age, is_male = rng.integers(35, 80, row_count), rng.random(row_count) < 0.5
    sbp = rng.normal(135, 18, row_count).round()
    risks = 1 / (1 + np.exp(1 - 0.06 * (age - 57) - 0.6 * is_male - 0.03 * (sbp - 135)))
    return pd.DataFrame(
        {
            "age": age,
            "sex": np.where(is_male, "male", "female"),
            "sbp": sbp,
            "totchol": rng.normal(5.6, 0.8, row_count).round(1),
            "hdl": rng.normal(1.3, 0.2, row_count).round(1),
            "smoker": rng.choice(["yes", "no"], row_count),
            "true_risk": risks.round(4),
            "event": np.where(rng.random(row_count) < risks, "yes", "no"),
        }
    )


def get_test_rows(frame, result):
    final = result.runs[0].final
    return frame.iloc[final.test_indices].assign(risk=final.predictions.risks)


def compute_placements(risks, has_event):
    pairs = (np.sign(risks[has_event, None] - risks[~has_event]) + 1) / 2
    return pairs.mean(axis=1), pairs.mean(axis=0)


@pytest.fixture(scope="module")
def study():
    frame = make_frame()
    result = cardiorules.mine(frame, comparator=["true_risk", "score2:high"], **OPTIONS)
    return result, get_test_rows(frame, result), cardiorules.to_json(result)["runs"][0]


def test_default_subgroups_match_direct_computation(study):
    _, rows, run = study
    assert [group["column"] for group in run["subgroups"]] == ["sex"] * 2 + ["age"] * 3
    assert sum(group["rows"] for group in run["subgroups"]) == 2 * len(rows)
    for group in run["subgroups"][:2]:
        members = rows[rows.sex == group["value"]]
        has_event = members.event == "yes"
        assert group["auc"] == pytest.approx(roc_auc_score(has_event, members.risk))
        assert group["observed_expected"] == pytest.approx(has_event.mean() / members.risk.mean())
        assert group["scores"]["auc"]["low"] < group["auc"] < group["scores"]["auc"]["high"]


def test_difference_matches_paired_delong(study):
    result, rows, run = study
    assert "true_risk" not in result.cohort.predictors
    has_event = (rows.event == "yes").to_numpy()
    model, other = (
        compute_placements(rows[n].to_numpy(), has_event) for n in ("risk", "true_risk")
    )
    differences = [a - b for a, b in zip(model, other, strict=True)]
    error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in differences))
    expected = differences[0].mean() + np.array([0, -1.959964, 1.959964]) * error
    assert list(run["comparators"][0]["difference"].values()) == pytest.approx(expected)


def test_comparator_is_scored_in_each_subgroup(study):
    result, rows, run = study
    group, women = run["comparators"][0]["subgroups"][0], rows[rows.sex == "female"]
    model, other = (roc_auc_score(women.event == "yes", women[n]) for n in ("risk", "true_risk"))
    assert (group["value"], group["difference"]["value"]) == (
        "female",
        pytest.approx(model - other),
    )
    assert list(result.comparators.name) == ["true_risk", "score2"] and len(result.subgroups) == 5


def test_reclassification_and_net_benefit_match_direct_counts(study):
    _, rows, run = study
    comparator, events = run["comparators"][0], rows[rows.event == "yes"]
    moves = comparator["reclassification"]
    before, after = (np.digitize(events[n], moves["limits"]) for n in ("true_risk", "risk"))
    assert moves["events"] == np.bincount(3 * before + after, minlength=9).reshape(3, 3).tolist()
    assert moves["event_gain"]["value"] == pytest.approx(np.sign(after - before).mean())
    threshold = comparator["net_benefit"][0]["threshold"]
    treated = rows.event[rows.true_risk >= threshold]
    benefit = (treated == "yes").sum() - (treated == "no").sum() * threshold / (1 - threshold)
    assert comparator["net_benefit"][0]["comparator"] == pytest.approx(benefit / len(rows))


def test_patients_outside_the_range_are_counted_and_left_out_of_both_scores(study):
    _, rows, run = study
    comparator, inside = run["comparators"][1], rows[rows.age.between(40, 69)]
    assert comparator["outside_range_by_input"] == {"age": len(rows) - len(inside)}
    assert (comparator["rows"], comparator["region"]) == (len(inside), "high")
    expected = roc_auc_score(inside.event == "yes", inside.risk)
    assert comparator["model"]["auc"] == pytest.approx(expected)


def test_log_replays_with_subgroups_and_comparators(tmp_path):
    make_frame().to_csv(path := tmp_path / "cohort.csv", index=False)
    comparator = {"column": "true_risk", "risk_groups": [0.3]}
    result = cardiorules.mine(path, by="smoker", comparator=comparator, **OPTIONS)
    (log,) = cardiorules.save_logs(result, tmp_path)
    text = log.read_text("utf-8")
    assert "smoker: yes" in text and "Who changes risk group" in text
    assert cardiorules.to_json(cardiorules.replay(log)) == cardiorules.to_json(result)


def test_small_group_says_so_and_rare_label_is_hidden():
    wards = ["Smith"] + ["cardiac"] * 12 + ["general"] * 587
    options = OPTIONS | {"test": "cv", "folds": 3, "remove": "ward,true_risk"}
    result = cardiorules.mine(make_frame().assign(ward=wards), by="ward", **options)
    groups = cardiorules.to_json(result)["runs"][0]["subgroups"]
    assert {g["value"]: g["too_small"] for g in groups} == {
        "cardiac": True, "general": False, "rare values": True,
    }  # fmt: skip
    text = cardiorules.to_text(result)
    assert "too small" in text and "Smith" not in text


@pytest.mark.parametrize(
    "options", [{"test": "repeated-cv"}, {"test": "bootstrap", "resamples": 5}]
)
def test_group_of_all_rows_has_the_resampled_scores(options):
    frame = make_frame(200).assign(site="a", points=lambda f: -np.round(50 * f.true_risk))
    options = OPTIONS | options | {"remove": "site,true_risk"}
    result = cardiorules.mine(frame, by="site", comparator="points", **options)
    run = cardiorules.to_json(result)["runs"][0]
    assert run["subgroups"][0]["auc"] == pytest.approx(run["auc"], abs=0.01)
    rows = frame.iloc[result.runs[0].resamples.row_indices]
    expected = roc_auc_score(rows.event == "yes", -rows.points)
    assert run["comparators"][0]["auc"] == pytest.approx(expected)


def test_test_file_supplies_its_own_comparator_and_subgroups(tmp_path):
    other = make_frame(300, seed=1)
    other.loc[:20, "event"] = None
    other.to_csv(path := tmp_path / "other.csv", index=False)
    options = OPTIONS | {"test": "file", "test_file": path, "remove": "sex"}
    result = cardiorules.mine(make_frame(), by="sex", comparator="true_risk", **options)
    run, other = cardiorules.to_json(result)["runs"][0], other.dropna()
    assert {g["value"]: g["rows"] for g in run["subgroups"]} == dict(other.sex.value_counts())
    expected = roc_auc_score(other.event == "yes", other.true_risk)
    assert run["comparators"][0]["auc"] == pytest.approx(expected)


def test_equation_with_another_horizon_is_compared_by_ranking_only():
    frame = make_frame().assign(days=np.random.default_rng(2).integers(1, 3000, 600))
    options = OPTIONS | {"time": "days", "horizon": 1825, "remove": "true_risk"}
    result = cardiorules.mine(frame, comparator="score2", **options)
    (comparator,) = cardiorules.to_json(result)["runs"][0]["comparators"]
    assert comparator["metric"] == "c_index" and comparator["difference"]["low"] is not None
    assert not comparator.keys() & {"expected", "net_benefit", "reclassification"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "event"}, "cannot define subgroups"),
        ({"by": "sexx"}, "Did you mean “sex”"),
        ({"comparator": "event"}, "is the outcome"),
    ],
)
def test_invalid_option_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        cardiorules.mine(make_frame(100), **OPTIONS, **options)
