"""The `Method` definition of the swarm-tuned support vector machine."""

from __future__ import annotations

from cardiorules.data.cohort import Cohort
from cardiorules.evaluation.sampling import subsample_stratified
from cardiorules.models.base import Method, MethodOptions, Model
from cardiorules.progress import Progress

# SVM time and memory are at least quadratic in the row count, and tuning fits about 1,000 SVMs.
MAX_TUNING_ROWS = 700
MAX_TRAINING_ROWS = 3000


def _get_runtime_warning(cohort: Cohort) -> str | None:
    if len(cohort) <= MAX_TUNING_ROWS:
        return None
    fit_description = (
        f"fitted on at most {MAX_TRAINING_ROWS:,}. A tree or the risk score would use them all"
        if len(cohort) > MAX_TRAINING_ROWS
        else "then fitted on all of them"
    )
    return (
        f"{len(cohort):,} rows are too many to tune an SVM on, so it is tuned on a random sample "
        f"of at most {MAX_TUNING_ROWS:,} training rows and {fit_description}."
    )


def _fit_on_subsample(
    cohort: Cohort, options: MethodOptions, seed: int, progress: Progress
) -> Model:
    from cardiorules.models.svm.fitting import fit_svm

    training_cohort = subsample_stratified(cohort, MAX_TRAINING_ROWS, seed)
    tuning_cohort = subsample_stratified(training_cohort, MAX_TUNING_ROWS, seed)
    sample_note = (
        f"Of the {len(cohort):,} training rows, a random {len(tuning_cohort):,} tuned the SVM and "
        f"{len(training_cohort):,} fitted it."
    )
    notes = (sample_note,) if len(tuning_cohort) < len(cohort) else ()
    return fit_svm(tuning_cohort, training_cohort, notes, seed, progress)


SVM = Method(
    name="svm",
    title="Swarm-tuned SVM",
    summary="A support vector machine tuned by particle swarm: it gives risks, but no rules.",
    citation="Cortes C, Vapnik V. Support-vector networks. Mach Learn 1995. "
    "Kennedy J, Eberhart R. Particle swarm optimization. IEEE ICNN 1995.",
    fit=_fit_on_subsample,
    noun="SVM",
    has_rules=False,
    has_subtasks=True,
    uses_threshold=True,
    get_runtime_warning=_get_runtime_warning,
)
