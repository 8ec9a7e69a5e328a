"""The TRIPOD+AI (2024) checklist, answered as far as a study's data and settings allow."""

from __future__ import annotations

from typing import NamedTuple

from cardiorules.data.notice import format_count, format_list
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.models.base import Classifier, Serializable
from cardiorules.reporting.export.instructions import remove_instructions
from cardiorules.reporting.export.methods_section import (
    describe_missing_values,
    describe_validation,
)
from cardiorules.reporting.export.provenance import get_program_version
from cardiorules.reporting.export.summary_page import (
    describe_final_model,
    describe_patients,
    format_target,
)
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text import sentences
from cardiorules.reporting.text.evidence import describe_sample_size
from cardiorules.study.assessment import list_subgroup_names
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.sample_size import assess_sample_size

# The numbers are those of the published checklist. The wording is a paraphrase.
CHECKLIST_ITEMS = {
    "1": "Title: development or evaluation, the population and the outcome",
    "2": "Abstract, by the checklist for abstracts",
    "3a": "Clinical context, why the model is needed, and existing models",
    "3b": "Whom the model is for, who uses it, and at what point in care",
    "3c": "Known health inequalities between social or demographic groups",
    "4": "Aims: development, validation or both",
    "5a": "Origin of the data, why they were chosen, and how representative they are",
    "5b": "Dates of recruitment and of the end of follow-up",
    "6a": "Setting, and the number and location of centres",
    "6b": "Who was eligible",
    "6c": "Treatments, and how the analysis dealt with them",
    "7": "Cleaning and quality checks, and whether they were alike across groups",
    "8a": "The outcome and its horizon: why, how and when it was assessed, in each group",
    "8b": "Who judged a subjective outcome",
    "8c": "Blinding of the outcome's assessment",
    "9a": "How the candidate predictors were chosen or screened",
    "9b": "Definition, timing and blinding of each predictor",
    "9c": "Who judged any subjective predictor",
    "10": "How the study's size came about, and whether it suffices",
    "11": "Treatment of missing values, and reasons for omitting data",
    "12a": "How the data were divided between fitting and testing",
    "12b": "The form in which predictors entered the model",
    "12c": "Kind of model and why; how it was built, tuned and internally validated",
    "12d": "Handling of differences between clusters, such as hospitals",
    "12e": "Measures and plots of performance",
    "12f": "Any updating or recalibration after evaluation",
    "12g": "How predictions were computed for the evaluation",
    "13": "Any correction of class imbalance, and recalibration after it",
    "14": "Steps taken towards fairness",
    "15": "What the model outputs, and the origin of any threshold",
    "16": "How the test data differ from the training data",
    "17": "Ethical approval and consent",
    "18a": "Funders and their role",
    "18b": "Competing interests",
    "18c": "Where the protocol is, if there is one",
    "18d": "Registration, if any",
    "18e": "Access to the data",
    "18f": "Access to the analysis code",
    "19": "Involvement of patients and the public",
    "20a": "Flow of patients, with events and follow-up",
    "20b": "Patients' characteristics and missing values, by source and key group",
    "20c": "Predictors and outcome in the evaluation data against the development data",
    "21": "Patients and events in each analysis",
    "22": "The whole model, so that others can apply it, and any limits on its use",
    "23a": "Performance with confidence intervals, overall and in key subgroups",
    "23b": "Variation in performance between clusters, if examined",
    "24": "Results of any updating",
    "25": "Interpretation, with regard to fairness and earlier studies",
    "26": "Limitations, and their effect on bias, precision and generalisability",
    "27a": "What to do in practice with poor or missing inputs",
    "27b": "What users must do, and the expertise they need",
    "27c": "Next steps for research",
}


class Answer(NamedTuple):
    text: str = ""
    remainder: str = ""
    """What the authors must add to `text`."""


_UNANSWERED = Answer("–", "All of it")


def build_checklist_table(view: ResultView) -> Table:
    answers = _collect_data_answers(view.result, view.run) | _collect_model_answers(view)
    rows = [
        [number, topic, *answers.get(number, _UNANSWERED)]
        for number, topic in CHECKLIST_ITEMS.items()
    ]
    note = (
        "Items are numbered as in TRIPOD+AI (2024) and paraphrased. A journal may ask for the "
        "official form, from tripod-statement.org."
    )
    if not view.result.method.predicts:
        note += " This method gives no prediction model, so several items do not apply."
    titles = ("Item", "What to report", "In this study", "For the authors to add")
    return Table.from_rows("TRIPOD+AI checklist", titles, rows, note)


def _collect_data_answers(result: StudyResult, run: RunResult) -> dict[str, Answer]:
    prepared, predictors = result.prepared, result.cohort.predictors.columns
    files = [prepared.data, *([result.test_file.data] if result.test_file else [])]
    sources = [f"{sentences.get_file_name(data)} ({len(data):,} rows)" for data in files]
    exclusions = [f"{count:,} ({reason})" for reason, count in prepared.exclusions]
    incomplete_count = sum(bool(column.missing_count) for column in predictors)
    missing = [
        f"{incomplete_count or 'None'} of the {len(predictors)} predictors had missing values."
    ]
    steps = format_count(len(result.config.data.steps), "preparation step")
    has_times = isinstance(result.cohort.outcome, SurvivalOutcome)
    answers = {
        "1": Answer(f"{result.method.title} for {format_target(result)}.", "The population"),
        "2": Answer("The Summary has the figures.", "Context, setting and interpretation"),
        "5a": Answer(f"{format_list(sources)}.", "Origin and representativeness"),
        "6b": Answer(
            f"Rows excluded: {format_list(exclusions) or 'none'}.", "Criteria for entering the file"
        ),
        "7": Answer(
            f"Automatic checks of values, identifiers and leakage; {steps}. See Data and settings.",
            "Earlier cleaning; differences between groups",
        ),
        "8a": Answer(
            f"{format_target(result)}.",
            f"Definition{'' if has_times else ', horizon'} and assessment",
        ),
        "9a": Answer(
            f"{format_count(len(predictors), 'candidate')}, listed in Data and settings."
            + " They were screened within each training set."
            * (run.selection_baseline is not None),
            "Why these were collected",
        ),
        "9b": Answer("Names and distributions are in Cohort.", "How and when each was measured"),
        "11": Answer(
            " ".join([*missing, *describe_missing_values(result, run)]),
            "Why values were missing" * bool(incomplete_count),
        ),
        "12a": Answer(" ".join(describe_validation(result))),
        "18f": Answer(
            f"{get_program_version()}; the command is in Data and settings.",
            "Where readers can get it",
        ),
        "20a": Answer(f"{describe_patients(result)} See the flow diagram in Cohort."),
        "20b": Answer("The baseline table, in Cohort.", "Dates, treatments and key groups"),
        "26": Answer("See Limitations.", "Limits of the design and the data"),
    }
    if result.test_file is None:
        answers["16"] = Answer("None by design: both come from one file.")
        answers["20c"] = Answer("Not applicable: no separate evaluation data.")
    if assessment := assess_sample_size(result, run):
        answers["10"] = Answer(describe_sample_size(assessment), "How the size came about")
    return answers


def _collect_model_answers(view: ResultView) -> dict[str, Answer]:
    result, run = view.result, view.run
    model, method = run.model, result.method
    if run.predictions is None or not isinstance(model, Classifier):
        return {"4": Answer("To find rules associated with the outcome.", "The clinical aim")}
    if not run.scored_splits[0].is_held_out:
        validation = "with no validation on other patients"
    elif result.test_file is None:
        validation = "with internal validation"
    else:
        validation = "and evaluation on a separate file"
    subgroups = format_list(list_subgroup_names(result, run))
    by_subgroup = f" Performance by {subgroups} is in Subgroups." * bool(subgroups)
    measures = "Discrimination, calibration and net benefit" if run.curves else "Accuracy and AUC"
    availability = (
        "It can be saved as a model file."
        if isinstance(model, Serializable)
        else "It is reproduced by the command in Data and settings."
    )
    answers = {
        "4": Answer(f"Development, {validation}."),
        "12c": Answer(f"{method.title}. See Methods.", "Why this kind of model"),
        "12d": Answer(
            "The model has no term for differences between clusters.", "Whether there were any"
        ),
        "12e": Answer(f"{measures}. See Methods and Validation."),
        "12f": Answer("The model was not updated after testing."),
        "12g": Answer(f"By {get_program_version()}, from the model fitted on each training set."),
        "13": _describe_imbalance(result),
        "14": Answer(f"No fairness constraint was used.{by_subgroup}", "Any other steps"),
        "15": Answer(
            "A probability and a class. "
            f"{remove_instructions(sentences.describe_threshold(result, run))}",
            "The clinical reason for the threshold" * (run.threshold is not None),
        ),
        "21": Answer("See the flow diagram in Cohort."),
        "22": Answer(f"{describe_final_model(view)} {availability}", "Terms of access"),
        "23a": Answer(f"{view.headline}{by_subgroup}", "Key subgroups" * (not subgroups)),
        "24": Answer("Not applicable: no updating."),
    }
    if result.threshold_moved:
        answers["12f"] = Answer("Only the threshold was changed after testing.", "Why")
        answers["24"] = Answer("The scores in Validation are at the changed threshold.")
    if view.score_card_tables or run.tree is not None:
        answers["12b"] = Answer("As categories, with cut-offs chosen from the training rows.")
    elif not method.has_rules:
        answers["12b"] = Answer("See Methods and the model's own section.", "Why that form")
    if model.get_value_distribution() is not None:
        answers["27a"] = Answer(
            "An unknown value gives the risk averaged over its likely values.",
            "How to recognise a poor measurement",
        )
    return answers


def _describe_imbalance(result: StudyResult) -> Answer:
    if result.config.preprocessing.undersample is not None:
        return Answer(
            "The training rows were undersampled, and the test rows were not. Risks for new "
            "patients are corrected to the cohort's event rate.",
            "Why",
        )
    if result.config.uses_metacost:
        return Answer("The training rows were relabelled by MetaCost. See Methods.", "Why")
    return Answer("No resampling or class weights were used.")
