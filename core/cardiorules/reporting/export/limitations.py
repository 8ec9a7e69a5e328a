"""A study's limitations, as a report states them."""

from __future__ import annotations

from collections.abc import Iterator

from cardiorules.evaluation.resampling import CHANCE_AUC
from cardiorules.reporting.text.evidence import describe_sample_size
from cardiorules.reporting.text.sentences import ASSOCIATION_CAVEAT
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.sample_size import assess_sample_size


def iter_limitations(result: StudyResult, run: RunResult) -> Iterator[str]:
    """Yield the serious notices, then every caveat."""
    yield from result.doubts
    yield from iter_caveats(result, run)


def iter_caveats(result: StudyResult, run: RunResult) -> Iterator[str]:
    """Yield at least one caveat that follows from the design or the result, gravest first."""
    is_held_out = run.scored_splits[0].is_held_out
    if not is_held_out:
        yield "The test patients were also training patients, so every figure is optimistic."
    elif run.estimate_metric("auc").low <= CHANCE_AUC:
        yield (
            "The model was not shown to do better than chance in other patients, so its risks "
            "should not be relied on."
        )
    if result.threshold_moved:
        yield (
            "The risk threshold was chosen after the test results were seen, so sensitivity, "
            "specificity and accuracy are optimistic."
        )
    if (assessment := assess_sample_size(result, run)) and not assessment.is_sufficient:
        yield f"{describe_sample_size(assessment)} Another sample could give a different model."
    if is_held_out and result.test_file is None:
        yield (
            "The test patients came from the same source as the training patients. That is "
            "internal validation: results may differ in another place or period."
        )
    elif is_held_out:
        yield (
            "The model was tested on one other file. Results may differ in patients unlike those "
            "of either file."
        )
    if result.config.validation.test == "split" and len(result.runs) == 1:
        yield "One split gives one of many possible results. Repeated runs show how far they vary."
    if result.config.preprocessing.undersample is not None:
        yield "Undersampling changed the event rate, so training counts are not the cohort's."
    yield (
        ASSOCIATION_CAVEAT
        if result.method.has_rules
        else "The model describes associations in these patients. It does not show cause."
    )
