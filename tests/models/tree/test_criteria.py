import numpy as np
import pytest
from numba.core.errors import TypingError

from cardiorules.data.column import Column
from cardiorules.models.tree.compact import COMPACT
from cardiorules.models.tree.criteria import CRITERIA, Criterion
from cardiorules.models.tree.methods import THESIS
from tests.fitting import fit_method
from tests.models.tree.cohorts import (
    CONTACT_LENSES_PATH,
    make_cohort_from_columns,
    make_nominal_column,
    make_random_cohort,
    read_cohort,
)
from tests.models.tree.reference_implementations import (
    REFERENCE_SCORES,
    build_count_table,
    compute_entropy,
)

NAMES = ("information-gain", "gain-ratio", "gini", "chi-squared", "distance")
EXPECTED_ROOT_SCORES = {
    "age": (0.0394, 0.0249, 0.0174, 1.3108, 0.0060, 0.0137),
    "spectacle-prescrip": (0.0395, 0.0395, 0.0104, 1.3146, 0.0046, 0.0173),
    "astigmatism": (0.3770, 0.3770, 0.0729, 12.5434, 0.0374, 0.1934),
    "tear-prod-rate": (0.5488, 0.5488, 0.2118, 18.2590, 0.1192, 0.3088),
}


@pytest.mark.parametrize("attribute", EXPECTED_ROOT_SCORES)
def test_contact_lens_root_scores_match_expected(attribute):
    cohort = read_cohort(CONTACT_LENSES_PATH)
    column = cohort.predictors[attribute]
    table = build_count_table(cohort, [column.codes == code for code in range(len(column.levels))])
    gain = REFERENCE_SCORES["information-gain"](table)
    scores = [CRITERIA[name].score(table, gain) for name in NAMES]
    assert [*scores, gain / compute_entropy(table)] == pytest.approx(
        EXPECTED_ROOT_SCORES[attribute], abs=1e-4
    )


def test_chi_squared_builds_information_gain_tree_with_note():
    cohort = make_random_cohort(1, row_count=2000)
    by_gain, by_chi = (
        fit_method(THESIS, cohort, criterion=name) for name in (NAMES[0], "chi-squared")
    )
    assert list(by_gain.rules) == list(by_chi.rules)
    assert not by_gain.notes
    assert "same tree as information gain" in by_chi.notes[0]


def _negate_gain(table, gain):
    return -gain


def test_registered_criterion_is_used(monkeypatch):
    monkeypatch.setitem(CRITERIA, "least", Criterion("Least gain", "− gain", _negate_gain))
    tree = fit_method(THESIS, read_cohort(CONTACT_LENSES_PATH), criterion="least", pruning="none")
    assert tree.get_branch_condition(1).attribute == "age"
    assert np.count_nonzero(tree.is_leaf) > 9


def _raise_error(table, gain):
    raise ArithmeticError("criterion failed")


@pytest.mark.parametrize("method", [THESIS, COMPACT], ids=lambda method: method.name)
@pytest.mark.parametrize(
    "column",
    [Column.from_numbers("a", [0, 1] * 20), make_nominal_column("a", [0, 1] * 20, 2)],
    ids=["numeric", "nominal"],
)
def test_exception_in_criterion_propagates_to_caller(method, column, monkeypatch):
    monkeypatch.setitem(CRITERIA, "failing", Criterion("Failing", "", _raise_error))
    with pytest.raises(ArithmeticError, match="criterion failed"):
        fit_method(method, make_cohort_from_columns([0, 1] * 20, column), criterion="failing")


def _return_table(table, gain):
    return table


def test_criterion_with_wrong_return_type_is_rejected(monkeypatch):
    monkeypatch.setitem(CRITERIA, "mistyped", Criterion("Mistyped", "", _return_table))
    with pytest.raises(TypingError, match="float64"):
        fit_method(THESIS, read_cohort(CONTACT_LENSES_PATH), criterion="mistyped")
