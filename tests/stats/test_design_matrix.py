import numpy as np
import pytest

from cardiorules.stats import design_matrix
from cardiorules.stats.cox import fit_cox
from cardiorules.stats.design_matrix import SparseDesignMatrix, build_design_matrix
from cardiorules.stats.logistic_regression import fit_logistic_regression

ROW_COUNT = 3000


def make_terms(dense_count):
    """Return shuffled, centred indicators of one attribute, rare flags and normal terms."""
    rng = np.random.default_rng(dense_count)
    labels = np.arange(1, 51)[:, None] == rng.integers(51, size=ROW_COUNT)
    flags = rng.random((20, ROW_COUNT)) > 0.05
    terms = rng.permutation(np.vstack([labels, flags, rng.normal(size=(dense_count, ROW_COUNT))]))
    return terms - terms.mean(axis=1, keepdims=True)


@pytest.mark.parametrize(("dense_count", "is_sparse"), [(0, True), (7, True), (80, False)])
def test_products_match_their_definitions(dense_count, is_sparse):
    terms, rng = make_terms(dense_count), np.random.default_rng(0)
    weights, coefficients = rng.random(ROW_COUNT), rng.normal(size=len(terms))
    matrix = np.cov(rng.normal(size=(len(terms), 100)))
    design = build_design_matrix(terms)
    assert isinstance(design, SparseDesignMatrix) == is_sparse
    for actual, expected in (
        (design.compute_predictors(coefficients), coefficients @ terms),
        (design.sum_rows(weights), terms @ weights),
        (design.compute_gram(weights), terms * weights @ terms.T),
        (design.compute_quadratic_forms(matrix), (terms * (matrix @ terms)).sum(axis=0)),
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-10)


@pytest.mark.parametrize("model", ["logistic", "firth", "cox"])
def test_sparse_and_dense_fits_agree(model, monkeypatch):
    terms, rng = make_terms(7), np.random.default_rng(0)
    events = rng.random(ROW_COUNT) < (0.02 if model == "firth" else 0.4)
    times = rng.integers(1, 300, ROW_COUNT).astype(float)

    def fit_model():
        if model == "cox":
            return fit_cox(terms.T, times, events)
        fit = fit_logistic_regression(terms, events)
        assert fit.is_firth == (model == "firth")
        return fit

    sparse_fit = fit_model()
    monkeypatch.setattr(design_matrix, "_MIN_SPARSE_TERM_COUNT", 1000)
    dense_fit = fit_model()
    np.testing.assert_allclose(sparse_fit.coefficients, dense_fit.coefficients, atol=1e-9)
    np.testing.assert_allclose(sparse_fit.covariance, dense_fit.covariance, atol=1e-9)
