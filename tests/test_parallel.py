import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from cardiorules.models.base import MethodOptions
from cardiorules.models.risk_score.fitting import RISK_SCORE
from cardiorules.models.tree.compact import COMPACT
from cardiorules.parallel import map_in_threads
from cardiorules.progress import Progress
from tests.synthetic_cohorts import compute_smooth_risk, simulate_cohort


def test_fit_is_independent_of_blas_thread_count_and_restores_it():
    cohort, _ = simulate_cohort(compute_smooth_risk, 1000, attribute_count=40)

    COMPACT.fit(cohort, MethodOptions(), 1, Progress())  # loads every library first

    def fit_models(threads):
        with threadpool_limits(threads):
            before = ThreadpoolController().info()
            models = [m.fit(cohort, MethodOptions(), 1, Progress()) for m in (COMPACT, RISK_SCORE)]
            assert ThreadpoolController().info() == before
        return [model.to_record() for model in models]

    assert fit_models(1) == fit_models(2)


def get_blas_thread_counts(*_):
    return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}


@pytest.mark.parametrize("use_threads", [False, True])
def test_map_in_threads_limits_blas_threads_and_restores_the_limit(use_threads):
    if not get_blas_thread_counts():
        pytest.skip("This numpy does not bring its own BLAS.")
    with threadpool_limits(2, "blas"):
        before = get_blas_thread_counts()
        assert (
            map_in_threads(
                get_blas_thread_counts, None, range(4), Progress(), use_threads=use_threads
            )
            == [{1}] * 4
        )
        assert get_blas_thread_counts() == before
