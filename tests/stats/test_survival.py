"""Survival statistics against R's values and against slow reference implementations."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from cardiorules.stats.concordance import Concordance, compute_uno_weights
from cardiorules.stats.cox import compute_cox_incidence, fit_cox
from cardiorules.stats.survival import IncidenceCurve, evaluate_steps, run_log_rank_test
from tests.shared_data import get_shared_path

CASES = ("whas500", "any_event", "event_1_with_2_censored")


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=1e-6, atol=1e-9)


def load_case(name):
    """Return a table with `time` and `cause`, and R's values for it."""
    reference = json.loads(get_shared_path("reference/survival.json").read_text())
    file = "whas500" if name == "whas500" else "mgus2"
    frame = pd.read_csv(get_shared_path(f"data/survival/{file}.csv")).astype({"time": float})
    causes = {"any_event": frame.event > 0, "event_1_with_2_censored": frame.event == 1}
    frame["cause"] = causes.get(name, frame.event).astype(int)
    frame["male"] = frame.sex == "male"
    frame["chf_yes"] = frame.get("chf") == "yes"
    return frame, reference[file].get(name, reference[file])


def estimate_curve(frame):
    return IncidenceCurve.from_rows(frame.time.to_numpy(), frame.cause.to_numpy())


def assert_kaplan_meier(frame, expected):
    curve = estimate_curve(frame)
    risk = curve.estimate_risks(expected["times"])
    errors = evaluate_steps(curve.table.times, curve.standard_errors, expected["times"])
    assert_close(1 - np.array(risk), [expected[k] for k in ("survival", "upper95", "lower95")])
    assert_close(errors, expected["greenwood_se"])
    assert_close(curve.count_at_risk(expected["times"]), expected["at_risk"])


def assert_log_rank(frame, groups, expected):
    result = run_log_rank_test(frame.time.to_numpy(), frame.cause.to_numpy(), np.asarray(groups))
    assert_close([result.observed, result.expected], [expected["observed"], expected["expected"]])
    assert_close(result.test, [expected["chi_squared"], expected["df"]])
    assert result.test.p_value == pytest.approx(expected["p"], rel=1e-6, abs=0)


@pytest.mark.parametrize("name", CASES)
def test_kaplan_meier_and_log_rank_agree_with_r(name):
    frame, expected = load_case(name)
    assert_kaplan_meier(frame, expected["kaplan_meier"])
    assert_log_rank(frame, frame.male, expected["logrank_sex"])


def test_subgroup_curves_and_tests_agree_with_r():
    frame, expected = load_case("whas500")
    for label, group in frame.groupby("chf"):
        assert_kaplan_meier(group, expected["kaplan_meier_by_chf"][label])
    assert_log_rank(frame, frame.chf_yes, expected["logrank_chf"])
    assert_log_rank(frame, np.digitize(frame.age, [60, 70, 80]), expected["logrank_age_bands"])


@pytest.mark.parametrize("sex", [None, "female", "male"])
@pytest.mark.parametrize("event", [1, 2])
def test_aalen_johansen_agrees_with_r(sex, event):
    frame, reference = load_case("mgus2")
    reference = reference["aalen_johansen_by_sex"][sex] if sex else reference["aalen_johansen"]
    frame = frame[frame.sex == sex] if sex else frame
    curve = estimate_curve(frame.assign(cause=frame.cause.map({0: 0, event: 1, 3 - event: 2})))
    times, expected = reference["times"], reference[f"event_{event}"]
    assert_close(
        curve.estimate_risks(times), [expected[k] for k in ("incidence", "lower95", "upper95")]
    )
    assert_close(evaluate_steps(curve.table.times, curve.standard_errors, times), expected["se"])


@pytest.mark.parametrize("name", CASES)
def test_cox_schoenfeld_test_and_concordance_agree_with_r(name):
    frame, reference = load_case(name)
    expected = reference["cox"]
    frame = frame.dropna(subset=expected["terms"])
    rows, times = frame[expected["terms"]].to_numpy(float), frame.time.to_numpy()
    events = frame.cause.to_numpy() == 1
    fit = fit_cox(rows, times, events)
    assert fit.converged and fit.is_identified.all()
    assert_close(fit.coefficients, list(expected["coef"].values()))
    assert_close(fit.standard_errors, list(expected["se"].values()))
    assert_close(fit.evaluation.log_likelihood, expected["loglik"])
    risk = np.exp((list(expected["patient"].values()) - fit.term_means) @ fit.coefficients)
    survival = np.exp(-risk * fit.compute_cumulative_hazards(expected["patient_times"]))
    assert_close(survival, expected["patient_survival_efron_baseline"])
    for transform in ("km", "rank", "identity"):
        tests, zph = fit.run_schoenfeld_test(transform=transform), expected[f"zph_{transform}"]
        assert_close([test.statistic for test in tests], list(zph["chi_squared"].values()))
        assert_close([test.p_value for test in tests], list(zph["p"].values()))

    risks, expected = (rows * fit.coefficients).sum(axis=1), expected["concordance"]
    harrell = Concordance.from_rows(times, events, risks)
    pairs = [expected["pairs"][key] for key in ("concordant", "tied.x", "discordant")]
    assert_close(harrell.pair_counts, pairs)
    assert_close(harrell.value, expected["c"])
    assert_close(np.linalg.norm(harrell.compute_influence()), expected["se"])
    uno_weights = compute_uno_weights(times, events.astype(int), expected["uno_to"])
    uno = Concordance.from_rows(times, events, risks, pair_weights=uno_weights)
    assert_close(uno.value, expected["uno_c"])


@pytest.mark.parametrize("seed", range(5))
def test_weighted_concordance_matches_enumeration_of_pairs(seed):
    rng = np.random.default_rng(seed)
    times, risks = rng.integers(0, 6, (2, 30)).astype(float)
    events, weights = rng.random(30) < 0.6, rng.random(30)
    scores, pair_weights = zip(
        *(
            ((1 + np.sign(risks[i] - risks[j])) / 2, weights[i] * weights[j])
            for i, j in permutations(range(30), 2)
            if events[i] and (times[i] < times[j] or (times[i] == times[j] and not events[j]))
        ),
        strict=True,
    )
    actual = Concordance.from_rows(times, events, risks, weights).value
    assert actual == pytest.approx(np.average(scores, weights=pair_weights))


def test_weighted_penalized_cox_maximizes_a_slow_efron_likelihood():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(60, 2)), rng.random(60) + 0.5
    times, events = rng.integers(0, 8, 60).astype(float), rng.random(60) < 0.7
    fit = fit_cox(rows, times, events, weights, penalties=3.0)

    def compute_objective(coefficients):
        risks = weights * np.exp(rows @ coefficients)
        total = (weights * events) @ rows @ coefficients
        for time in np.unique(times[events]):
            tied = events & (times == time)
            removed = np.arange(tied.sum()) / tied.sum() * risks[tied].sum()
            total -= weights[tied].mean() * np.log(risks[times >= time].sum() - removed).sum()
        return total - 1.5 * np.sum((coefficients * fit.term_scales) ** 2)

    for step in 1e-5 * np.eye(2):
        above, below = (compute_objective(fit.coefficients + sign * step) for sign in (1, -1))
        assert above == pytest.approx(below, abs=1e-10)


def test_separating_and_collinear_terms_are_not_identified():
    rng = np.random.default_rng(0)
    times, noise, other = rng.random((3, 100))
    events = times < 0.4
    rows = np.column_stack([events, noise, other, 2 * other])
    assert fit_cox(rows, times, events).is_identified.tolist() == [False, True, False, False]


def test_curve_is_not_extended_beyond_the_last_censored_patient():
    curve = IncidenceCurve.from_rows(np.array([0.0, 2, 3, 4]), np.array([1, 0, 1, 0]))
    assert_close(curve.estimate_risks([0, 4, 5]).value, [0.25, 0.625, np.nan])


def test_cox_incidence_matches_the_closed_form_for_constant_hazards():
    hazards = np.array([[0.1] * 4, [0.3] * 4])
    actual = compute_cox_incidence(hazards, np.log([[2.0], [1.0]]), np.array([0, 2, 4]))
    assert_close(actual[0], 0.4 * (1 - np.exp(-0.5 * np.array([0, 2, 4]))))
