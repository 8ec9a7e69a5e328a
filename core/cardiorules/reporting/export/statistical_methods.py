"""The sentences of a report's methods section on estimates, intervals and tests."""

from __future__ import annotations

from collections.abc import Iterator

from cardiorules.data.notice import format_list
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.models.regression.cox import CoxRegression
from cardiorules.models.regression.logistic import LogisticRegression
from cardiorules.reporting.export import references
from cardiorules.reporting.export.references import Bibliography
from cardiorules.reporting.text.sentences import describe_threshold
from cardiorules.study.assessment import list_subgroup_names
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.teacher_score import compute_teacher_score


def describe_statistics(
    result: StudyResult, run: RunResult, bibliography: Bibliography
) -> Iterator[str]:
    if isinstance(outcome := result.cohort.outcome, SurvivalOutcome):
        yield from _describe_censoring(outcome, run, bibliography)
    yield from _describe_ratios(run, bibliography)
    yield describe_threshold(result, run)
    yield from _describe_performance(result, run, bibliography)
    if compute_teacher_score(result, run) is not None:
        yield "The additive model was validated alike, to show what the simpler model loses."
    if len(run.rules.filtered_indices):
        yield from _describe_rule_evidence(run, bibliography)
    if run.predictions is not None and (names := list_subgroup_names(result, run)):
        yield f"The one model, not refitted, was also scored within groups of {format_list(names)}."
    if result.config.data.comparator:
        yield (
            "It was compared with existing scores on the test patients to whom both applied, by "
            "the paired difference in discrimination and, where their risks were comparable, by "
            "calibration, net benefit and reclassification."
        )


def _describe_censoring(
    outcome: SurvivalOutcome, run: RunResult, bibliography: Bibliography
) -> Iterator[str]:
    cite = bibliography.add_citation
    if (competing_name := outcome.follow_up.competing_name) is None:
        yield (
            "Observed risks are one minus the Kaplan-Meier estimate"
            f"{cite(references.KAPLAN_MEIER)}."
        )
    else:
        yield (
            "Observed risks are Aalen-Johansen cumulative incidences"
            f"{cite(references.AALEN_JOHANSEN)}"
            f", with {competing_name} as a competing event; hazard ratios are cause-specific."
        )
    yield (
        "Curves have log-log 95% bands, and groups were compared by the log-rank test. Median "
        "follow-up is the reverse Kaplan-Meier estimate, and the event rate has an exact Poisson "
        "interval."
    )
    if run.predictions is not None:
        yield (
            f"Discrimination over time was measured by Harrell's C{cite(references.HARRELL)} and "
            f"Uno's C{cite(references.UNO)}. The other scores are at the horizon, with patients "
            "weighted by the inverse probability of remaining uncensored."
        )


def _describe_ratios(run: RunResult, bibliography: Bibliography) -> Iterator[str]:
    model = run.model
    if not isinstance(model, CoxRegression | LogisticRegression) or not (table := model.table):
        return
    if isinstance(model, CoxRegression) and model.hazard_tests:
        yield "Proportional hazards were checked by Schoenfeld's test."
    errors = ", from robust (sandwich) standard errors" * table.is_robust
    yield f"Crude and adjusted ratios have 95% Wald intervals{errors}."
    if table.curves:
        yield f"Restricted cubic splines were used for {format_list(list(table.curves))}."
    if table.is_firth or table.firth_attributes:
        yield (
            "Separation was handled by Firth's correction"
            f"{bibliography.add_citation(references.FIRTH)}."
        )
    if table.imputation_count:
        yield (
            f"Missing values were imputed {table.imputation_count} times by chained equations that "
            "included the outcome, and the ratios were pooled by Rubin's rules"
            f"{bibliography.add_citation(references.WHITE)}. A tested patient's risk was "
            "estimated without the outcome, from the training rows alone."
        )


def _describe_performance(
    result: StudyResult, run: RunResult, bibliography: Bibliography
) -> Iterator[str]:
    intervals = (
        f"Proportions have 95% Wilson intervals{bibliography.add_citation(references.WILSON)}"
    )
    if run.predictions is not None:
        intervals += (
            ", and the interval of the AUC uses DeLong's variance"
            f"{bibliography.add_citation(references.DELONG)}"
        )
    yield f"{intervals}{', allowing for repeated rows' * (result.cohort.groups is not None)}."
    if run.resamples is not None:
        yield (
            "The variance of each score was doubled to allow for the overlap of the training "
            f"sets{bibliography.add_citation(references.NADEAU)}."
        )
    if run.curves is not None:
        yield (
            "Calibration was assessed by its slope, intercept and observed-to-expected ratio and "
            "by a loess curve, clinical usefulness by a "
            "decision curve"
            f"{bibliography.add_citation(references.VICKERS)}, and the sample size by the "
            f"criteria of Riley and others{bibliography.add_citation(references.RILEY)}."
        )


def _describe_rule_evidence(run: RunResult, bibliography: Bibliography) -> Iterator[str]:
    if run.folds:
        yield (
            "Each rule's expected risk in new patients was estimated from all the patients, and "
            "shrunk to allow for the rule having been chosen from them."
        )
        yield (
            "A rule was said to hold if, among all the patients, its risk differed from the other "
            "patients' (one-sided Fisher exact test at 0.05) after a Bonferroni correction for "
            "the candidate conditions or, unless the validated AUC was significantly above 0.5, "
            f"for all candidate rules of its length{bibliography.add_citation(references.WEBB)}."
        )
    if run.rules.test_result is not None:
        yield (
            "A rule was said to hold if, on the test rows, its risk differed from the other "
            "patients' in the direction seen in training (one-sided Fisher exact test at 0.05, "
            f"with Holm's correction{bibliography.add_citation(references.HOLM)})."
        )
