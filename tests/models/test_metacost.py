from dataclasses import replace

import numpy as np
import pytest

from cardiorules.errors import Cancelled, UserError
from cardiorules.models import metacost
from cardiorules.models.base import MethodOptions
from cardiorules.models.metacost import fit_metacost, undersample_cohort
from cardiorules.models.tree.methods import C45
from cardiorules.progress import Progress
from tests.feature_selection.cohorts import make_numeric_cohort
from tests.fitting import with_event

# A false negative costs five times as much as a false positive.
COSTS = np.array([[0.0, 1.0], [5.0, 0.0]])


def make_graded_risk_cohort():
    """Return 200 patients at each of x = 0, 1, 2, with risks of 2%, 90% and 35%."""
    classes = np.concatenate([np.arange(200) < events for events in (4, 180, 70)])
    return make_numeric_cohort(np.repeat([0, 1, 2], 200)[:, None], classes)


def fit_with_costs(cohort, costs, method=C45, progress=None):
    options = MethodOptions(**method.defaults)
    return fit_metacost(method, cohort, options, costs, 1, progress or Progress())


def predict_level_classes(tree):
    levels = make_numeric_cohort([[0], [1], [2]], [0, 0, 1]).predictors
    return tree.predict_classes(levels, tree.predict_proba(levels)).tolist()


def test_costs_are_indexed_by_true_then_predicted_class():
    assert predict_level_classes(fit_with_costs(make_graded_risk_cohort(), COSTS)) == [
        0,
        1,
        1,
    ]
    assert predict_level_classes(fit_with_costs(make_graded_risk_cohort(), COSTS.T)) == [
        0,
        1,
        0,
    ]


def test_three_class_cost_matrix_determines_predictions():
    classes = np.repeat([0, 1, 2, 2], [120, 60, 20, 200])
    cohort = make_numeric_cohort(np.repeat([0, 1], 200)[:, None], classes, event=None)
    costs = np.array([[0, 1, 1], [1, 0, 1], [20, 1, 0]])
    assert predict_level_classes(fit_with_costs(cohort, costs)) == [
        1,
        2,
        2,
    ]
    assert predict_level_classes(fit_with_costs(cohort, costs.T)) == [
        0,
        2,
        2,
    ]


def test_counts_and_risks_are_those_of_the_true_classes():
    tree = fit_with_costs(make_graded_risk_cohort(), COSTS)
    assert tree.counts[tree.leaves].tolist() == [[196, 4], [150, 250]]
    assert tree.rules.probabilities[:, 1] == pytest.approx([0.02, 0.625])
    assert "154 of 600" in tree.notes[-1]


def test_extreme_miss_cost_gives_single_event_rule():
    tree = fit_with_costs(make_graded_risk_cohort(), COSTS * [[1], [1000]])
    assert tree.rules.consequents.tolist() == [1]
    assert tree.rules.probabilities[0, 1] == pytest.approx(254 / 600)


def test_batch_size_does_not_change_tree(monkeypatch):
    expected = fit_with_costs(make_graded_risk_cohort(), COSTS).to_record()
    monkeypatch.setattr(metacost, "_BATCH_ROWS", 250)
    assert fit_with_costs(make_graded_risk_cohort(), COSTS).to_record() == expected


def test_resamples_draw_whole_patients():
    resamples = []
    spy = replace(C45, fit=lambda cohort, *rest: resamples.append(cohort) or C45.fit(cohort, *rest))
    fit_with_costs(replace(make_graded_risk_cohort(), groups=2 * (np.arange(600) // 3)), COSTS, spy)
    visits = np.bincount(resamples[0].groups)
    assert len(resamples[0]) == 600
    assert visits.max() > 3
    assert not (visits % 3).any()


def test_fit_can_be_cancelled():
    progress = Progress(lambda fraction, _: fraction > 0.05 and progress.cancel())
    with pytest.raises(Cancelled):
        fit_with_costs(make_graded_risk_cohort(), COSTS, progress=progress)


@pytest.mark.parametrize(
    ("ratio", "counts"), [(1, [254, 254]), (0.014, [346, 5]), (1e-9, [346, 1]), (2, [127, 254])]
)
def test_undersampling_reduces_overrepresented_group(ratio, counts):
    assert (
        undersample_cohort(make_graded_risk_cohort(), ratio, 1).outcome.level_counts.tolist()
        == counts
    )


def test_undersampling_without_event_raises_user_error():
    with pytest.raises(UserError, match="Choose the event"):
        undersample_cohort(with_event(make_graded_risk_cohort(), None), 1, 1)


def test_resamples_of_a_large_cohort_are_capped_and_the_last_tree_has_every_row(monkeypatch):
    monkeypatch.setattr(metacost, "_MAX_RESAMPLE_ROWS", 300)
    row_counts = []

    def fit_tree(cohort, *arguments):
        row_counts.append(len(cohort))
        return C45.fit(cohort, *arguments)

    tree = fit_with_costs(make_graded_risk_cohort(), COSTS, replace(C45, fit=fit_tree))
    assert row_counts == [300] * 100 + [600]
    assert predict_level_classes(tree) == [0, 1, 1]
    assert "Each resample held about 300 rows." in tree.notes[-1]
