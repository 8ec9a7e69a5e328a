"""Products with a regression's terms, which exploit rare indicators where that saves time."""

from __future__ import annotations

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray

_BLOCK_CELL_COUNT = 1 << 15
"""The rows of one block stay in the processor's cache while their products are summed."""
_MIN_SPARSE_TERM_COUNT = 40
_MIN_SPARSE_PRODUCT_COUNT = 10_000_000
"""Of rows × terms². Below it, the dense products take less time than preparing the sparse ones."""
_MAX_SPARSE_FRACTION = 0.15
"""A term is sparse if at most this fraction of rows differ from its most frequent value."""
_MODE_SAMPLE_SIZE = 100


class DesignMatrix:
    """Terms of shape (term_count, row_count)."""

    def __init__(self, terms: FloatArray) -> None:
        self._terms = terms

    def compute_predictors(self, coefficients: FloatArray) -> FloatArray:
        """Return `coefficients @ terms`."""
        return coefficients @ self._terms

    def sum_rows(self, weights: FloatArray) -> FloatArray:
        """Return `terms @ weights`."""
        return self._terms @ weights

    def compute_gram(self, weights: FloatArray) -> FloatArray:
        """Return `(terms * weights) @ terms.T` for non-negative `weights`."""
        term_count, roots = len(self._terms), np.sqrt(weights)
        total = np.zeros((term_count, term_count))
        block_size = max(_BLOCK_CELL_COUNT // max(term_count, 1), 256)
        for start in range(0, len(weights), block_size):
            block = self._terms[:, start : start + block_size] * roots[start : start + block_size]
            total += block @ block.T
        return total

    def compute_quadratic_forms(self, matrix: FloatArray) -> FloatArray:
        """Return `row @ matrix @ row` for each row, for a symmetric `matrix`."""
        return np.asarray(np.einsum("ij,ij->j", matrix @ self._terms, self._terms))


class SparseDesignMatrix(DesignMatrix):
    """Stores each term in `is_sparse` as its entry of `modes` plus sparse deviations."""

    def __init__(
        self, terms: FloatArray, modes: FloatArray, deviates: BoolArray, is_sparse: BoolArray
    ) -> None:
        """`deviates` has shape (row_count, term_count), and is False outside `is_sparse`."""
        from scipy.sparse import csr_array

        row_count, term_count = deviates.shape
        self._modes = modes * is_sparse
        self._dense_indices = np.flatnonzero(~is_sparse)
        self._dense_rows = np.ascontiguousarray(terms[self._dense_indices].T)
        rows, indices = np.divmod(np.flatnonzero(deviates), term_count)
        values = terms[indices, rows] - modes[indices]
        row_starts = rows.searchsorted(np.arange(row_count + 1))
        self._deviations = csr_array((values, indices, row_starts), deviates.shape)
        # Each deviation is paired with itself, at half weight, and with the later ones of its row.
        pair_counts = row_starts[rows + 1] - np.arange(len(rows))
        pair_starts = np.append(0, pair_counts.cumsum())
        firsts = np.arange(len(rows)).repeat(pair_counts)
        seconds = firsts + np.arange(len(firsts)) - pair_starts[firsts]
        products = values[firsts] * values[seconds]
        products[pair_starts[:-1]] /= 2
        self._pair_products = csr_array(
            (products, indices[firsts] * term_count + indices[seconds], pair_starts[row_starts]),
            (row_count, term_count**2),
        )

    def compute_predictors(self, coefficients: FloatArray) -> FloatArray:
        dense_part = self._dense_rows @ coefficients[self._dense_indices]
        return np.asarray(dense_part + self._deviations @ coefficients + self._modes @ coefficients)

    def sum_rows(self, weights: FloatArray) -> FloatArray:
        sums = weights @ self._deviations + weights.sum() * self._modes
        sums[self._dense_indices] = weights @ self._dense_rows
        return np.asarray(sums)

    def compute_gram(self, weights: FloatArray) -> FloatArray:
        modes, dense = self._modes, self._dense_indices
        weighted = self._dense_rows * weights[:, None]
        half = (weights @ self._pair_products).reshape(len(modes), -1)
        half += np.outer(self.sum_rows(weights) - weights.sum() / 2 * modes, modes)
        dense_columns = self._deviations.T @ weighted
        dense_columns[dense] = self._dense_rows.T @ weighted / 2
        half[:, dense] = dense_columns
        return np.asarray(half + half.T)

    def compute_quadratic_forms(self, matrix: FloatArray) -> FloatArray:
        dense_columns, mode_products = matrix[:, self._dense_indices], matrix @ self._modes
        factors = self._deviations @ (2 * dense_columns)
        factors += self._dense_rows @ dense_columns[self._dense_indices]
        forms = self._pair_products @ matrix.ravel() + self.compute_predictors(mode_products)
        dense_part = np.einsum("ij,ij->i", factors, self._dense_rows)
        return np.asarray(2 * forms - self._modes @ mode_products + dense_part)


def build_design_matrix(terms: FloatArray) -> DesignMatrix:
    """Return the faster form of `terms`, which has shape (term_count, row_count)."""
    term_count, row_count = terms.shape
    if term_count < _MIN_SPARSE_TERM_COUNT or terms.size * term_count < _MIN_SPARSE_PRODUCT_COUNT:
        return DesignMatrix(terms)
    # A value that most rows share is the median.
    sample = np.sort(terms[:, :: row_count // _MODE_SAMPLE_SIZE + 1])
    modes = sample[:, sample.shape[1] // 2]
    deviates = modes != terms.T
    is_sparse = np.count_nonzero(deviates, axis=0) <= _MAX_SPARSE_FRACTION * row_count
    deviates &= is_sparse
    counts = np.count_nonzero(deviates, axis=1)
    # The second condition keeps the pairs from taking more memory than `terms`.
    if 3 * is_sparse.sum() < 2 * term_count or counts @ (counts + 1) > terms.size:
        return DesignMatrix(terms)
    return SparseDesignMatrix(terms, modes, deviates, is_sparse)
