"""The methods section of a report."""

from __future__ import annotations

from collections.abc import Iterator

from cardiorules.data.notice import format_count, format_list
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.feature_selection.registry import SELECTORS
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.models.base import Classifier
from cardiorules.models.tree.nodes import ALL_BRANCHES
from cardiorules.models.tree.pruning import SIGNIFICANCE_PRUNING
from cardiorules.reporting.export import references
from cardiorules.reporting.export.document import Subheading
from cardiorules.reporting.export.provenance import get_program_version
from cardiorules.reporting.export.references import Bibliography
from cardiorules.reporting.export.statistical_methods import describe_statistics
from cardiorules.reporting.text import sentences
from cardiorules.reporting.text.risk_summary import count_nonempty_columns
from cardiorules.reporting.text.row_noun import make_noun_replacer
from cardiorules.rules.measures import MEASURES
from cardiorules.study.any_result import AnyResult, get_shared_options, get_study_results
from cardiorules.study.comparison import Comparison
from cardiorules.study.config import get_field_values
from cardiorules.study.cost_sweep import CostSweep
from cardiorules.study.options import OPTIONS, OptionGroup
from cardiorules.study.result import RunResult, StudyResult

_ALGORITHMS = {
    "compact": "A binary tree was grown on the observed outcomes, keeping the splits that were "
    "significant after allowing for the search. Where signal remained, a tree was also grown to "
    "follow a penalised additive model of the same training rows, and the better by penalised "
    "deviance was kept. The risks of its leaves were shrunk.",
    "score": "Cut-offs were chosen one at a time to follow a penalised additive model of the "
    "training rows, and their weights were rounded to whole points.",
    "additive": "The model sums a smooth effect of each measurement and an effect of each label, "
    "with penalties set by the evidence in the training rows. Steps and interactions were added "
    "where they passed a score test.",
}


def iter_methods_blocks(
    any_result: AnyResult, run: RunResult, bibliography: Bibliography
) -> Iterator[str]:
    """Yield a heading and a paragraph for each part, adding citations to `bibliography`."""
    result = get_study_results(any_result)[0]
    parts = {
        "Patients and outcome": _describe_data(result),
        "Model development": _describe_development(any_result, run, bibliography),
        "Validation": describe_validation(result),
        "Statistical analysis": _describe_analysis(any_result, run, bibliography),
    }
    reword = make_noun_replacer(result)
    for title, part in parts.items():
        if paragraph := " ".join(filter(None, part)):
            yield from (Subheading(reword(title)), reword(paragraph))


def _describe_development(
    any_result: AnyResult, run: RunResult, bibliography: Bibliography
) -> Iterator[str]:
    result = get_study_results(any_result)[0]
    if isinstance(any_result, Comparison) and any_result.varied_option == "method":
        method_titles = [
            study.method.title + bibliography.add_citation(study.method.citation)
            for study in get_study_results(any_result)
        ]
        yield f"With {get_program_version()} we compared these methods: {'; '.join(method_titles)}."
    else:
        yield _describe_model(any_result, result, bibliography)
        if result.config.to_options()["pruning"] in (None, SIGNIFICANCE_PRUNING):
            yield _ALGORITHMS.get(result.method.name, "")
        yield from describe_missing_values(result, run)
    yield from _describe_pipeline(any_result, bibliography)


def _describe_analysis(
    any_result: AnyResult, run: RunResult, bibliography: Bibliography
) -> Iterator[str]:
    if isinstance(any_result, StudyResult):
        yield from describe_statistics(any_result, run, bibliography)
        yield (
            "The appendix gives the items of the TRIPOD+AI checklist"
            f"{bibliography.add_citation(references.TRIPOD_AI)}, and marks those that only the "
            "authors can supply."
        )
    elif isinstance(any_result, Comparison):
        yield (
            "All were given the same splits, and compared by the corrected resampled t-test"
            f"{bibliography.add_citation(references.NADEAU)} with Holm's correction"
            f"{bibliography.add_citation(references.HOLM)}."
        )


def _describe_data(result: StudyResult) -> Iterator[str]:
    cohort = result.cohort
    outcome = f"{cohort.outcome.display_name}, with {len(cohort.classes)} classes"
    if cohort.event is not None:
        events = format_count(int(cohort.outcome.level_counts[cohort.event]), "event")
        outcome = f"{sentences.format_outcome(result, cohort.event)} ({events})"
    predictors = cohort.predictors.columns
    size = sentences.format_sample_size(len(cohort), result.prepared.patient_count, result)
    yield (
        f"We studied {size} "
        f"and {format_count(count_nonempty_columns(predictors), 'candidate predictor')}. "
        f"The outcome was {outcome}."
    )
    if isinstance(cohort.outcome, SurvivalOutcome):
        yield (
            f"Time to the event was taken from {cohort.outcome.follow_up.time_name}, and patients "
            "without it were censored at the end of their follow-up."
        )
    if steps := result.config.data.steps:
        descriptions = "; ".join(step.describe().rstrip(".") for step in steps)
        yield f"The data were prepared as follows: {descriptions}."
        if any(step.requires_fit for step in steps):
            yield "Whatever a step learned, it learned from the training rows alone."
    if incomplete_names := [column.display_name for column in predictors if column.missing_count]:
        yield (
            f"Values were missing in {format_list(incomplete_names)}; no patient was left "
            "out for lacking a predictor."
        )
    else:
        yield "No predictor had missing values."


def _describe_model(any_result: AnyResult, result: StudyResult, bibliography: Bibliography) -> str:
    options, method, option_texts = get_shared_options(any_result), result.method, []
    for name, option in OPTIONS.items():
        value = options[name]
        if (
            option.group is OptionGroup.METHOD
            and name in method.defaults
            and value not in (None, False)
        ):
            choice = option.choices.get(value)
            value_text = (
                choice.title if choice else "yes" if value is True else format_number_label(value)
            )
            option_texts.append(f"{option.title.lower()}: {value_text}")
    details = f" ({'; '.join(option_texts)})" if option_texts else ""
    repetition = ", once with each splitting criterion" * isinstance(any_result, Comparison)
    return (
        f"We used the method “{method.title}”{bibliography.add_citation(method.citation)} of "
        f"{get_program_version()}{details}{repetition}."
    )


def describe_missing_values(result: StudyResult, run: RunResult) -> Iterator[str]:
    if not any(column.missing_count for column in result.cohort.predictors.columns):
        return
    if isinstance(run.model, Classifier) and run.model.get_value_distribution() is not None:
        yield (
            "The risk of a patient with an unknown value was averaged over its likely values, "
            "given their other predictors."
        )
        if result.method.has_rules:
            yield "A rule used a value's absence only where that itself predicted the outcome."
    elif (
        run.tree is not None
        and (run.tree.nodes["missing"][~run.tree.is_leaf] == ALL_BRANCHES).any()
    ):
        yield "At each split, a patient with a missing value was shared among the branches."
    elif run.tree is not None:
        yield "At each split, the patients with a missing value went together down one branch."


def _describe_pipeline(any_result: AnyResult, bibliography: Bibliography) -> Iterator[str]:
    options = get_shared_options(any_result)
    if options["select"] is not None:
        selector = SELECTORS[options["select"]]
        yield (
            f"Predictors were selected within each training set ({selector.title}"
            f"{bibliography.add_citation(selector.citation)})."
        )
    if options["undersample"] is not None:
        ratio = format_number_label(options["undersample"])
        yield f"The training rows were undersampled to {ratio} events for each other row."
    if isinstance(any_result, CostSweep):
        costs = format_list([format_number_label(cost) for cost in any_result.results])
        yield f"A missed event was counted in turn as {costs} false alarms."
    elif options["miss_cost"] is not None:
        cost = format_number_label(options["miss_cost"])
        yield f"A missed event was counted as {cost} false alarms."
    if any(study.config.uses_metacost for study in get_study_results(any_result)):
        yield (
            "Costs were built into the tree by MetaCost"
            f"{bibliography.add_citation(references.DOMINGOS)}."
        )
    filters = [
        f"{MEASURES[name].title} ≥ {format_number_label(minimum)}"
        for name, minimum in options["at_least"].items()
    ]
    if options["only_class"] is not None:
        filters.append(f"the class {options['only_class']}")
    if filters:
        yield f"Only rules with {format_list(filters)} on the training rows were kept."


def describe_validation(result: StudyResult) -> Iterator[str]:
    validation = result.config.validation
    if result.scheme.is_random:
        repeats = f", repeated {validation.runs} times" if validation.runs > 1 else ""
        seed = f"{'first ' * (validation.runs > 1)}random seed {validation.seed}"
        yield result.scheme.description.format(
            randomization=f"{repeats} ({seed})", **get_field_values(validation)
        )
    elif result.test_file is not None and result.test_file.is_held_out:
        yield f"Validation was on a separate file of {sentences.format_test_size(result.runs[0])}."
    else:
        yield "Performance is apparent: it was measured on training patients, with no validation."
    if result.cohort.groups is not None and result.scheme.is_random:
        yield "All the rows of one patient stayed on the same side of every split."
