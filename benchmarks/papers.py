"""Writes docs/papers.md: each paper's claim, our figure by its protocol, and an honest figure.

Run with `python -m benchmarks.papers`. It takes about eight CPU-minutes, and needs ../shared/data.
"""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import cardiorules
from benchmarks.timing import SHARED_DIRECTORY
from cardiorules.data.dataset import Dataset
from cardiorules.evaluation.splitters import make_holdout_mask
from cardiorules.feature_selection.base import FeatureSelection
from cardiorules.feature_selection.registry import SELECTORS
from cardiorules.models.svm.encoding import FeatureEncoder
from cardiorules.models.svm.fitting import tune_hyperparameters
from cardiorules.models.svm.solver import SvmProblem
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.steps.impute import ALL_PREDICTORS, ImputeMissing
from cardiorules.progress import Progress
from cardiorules.reporting.text.formatting import format_percent
from cardiorules.study.recipes import RECIPES
from cardiorules.study.result import RunResult, StudyResult

OUTPUT_PATH = Path(__file__).resolve().parents[1] / "docs/papers.md"
DATA_DIRECTORY = SHARED_DIRECTORY / "data"
SEEDS = range(1, 11)
REPEAT_COUNT = 3
CROSS_VALIDATION_OPTIONS = {"test": "cv", "runs": REPEAT_COUNT}

_CLEVELAND = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"
_SWARM_CLAIMS = {
    "pso": (0.6074, 0.5523),
    "forward": (0.6040, 0.5098),
    "backward": (0.5772, 0.5490),
    "bidirectional": (0.6040, 0.5098),
}
_PAPER_COSTS = (10, 50, 100, 150, 200)
_PAPER_RATIO = 0.014
_RATES = ("accuracy", "sensitivity", "specificity")


def main() -> None:
    parts = (
        render_introduction,
        render_swarm_selection,
        render_cost_sensitive,
        render_rules_and_svm,
        render_descriptive_forest,
    )
    blocks = [block for part in parts for block in part()]
    wrapped = (
        block if block[0] in "|#" else textwrap.fill(block, 100, break_on_hyphens=False)
        for block in blocks
    )
    OUTPUT_PATH.write_text("\n\n".join(wrapped) + "\n", encoding="utf-8")
    print(f"Wrote {OUTPUT_PATH}")


def render_introduction() -> Iterator[str]:
    yield "# The four papers, rerun"
    yield (
        "`python -m benchmarks.papers` writes this page. **Its protocol** is our code, scored as "
        f"the paper scored its own; where chance enters, it is the mean over {len(SEEDS)} seeds. "
        f"**Honest** is the mean of {REPEAT_COUNT} ten-fold cross-validations, with every step "
        "fitted "
        "inside the training folds. On 300 patients such an accuracy is uncertain by about five "
        "points either way. The methods and full citations are in "
        "[selection-and-costs.md](selection-and-costs.md)."
    )


def render_swarm_selection() -> Iterator[str]:
    yield f"## {RECIPES['swarm-selection'].title}"
    yield (
        "The paper appears to print each search's own best score on all rows. Its Cleveland "
        "figures fit the five-level outcome and count 298 patients; we use all 303 (Janosi, "
        "Steinbrunn, Pfisterer and Detrano). Its hospital data, with four kinds of event, is "
        "private. The nearest public set is moonBook's `acs` (Keon-Woong Moon): 857 patients with "
        "three kinds of acute coronary syndrome. Figures are accuracies."
    )
    acs = cardiorules.load(DATA_DIRECTORY / "published/acs_moonBook.csv")
    sets = ((_load_five_class_cleveland(), "num"), (acs, "Dx"))
    rows = [[SELECTORS[name].title] for name in _SWARM_CLAIMS]
    plain, majority = ["No selection"], ["Always the commonest class"]
    for index, (data, outcome) in enumerate(sets):
        for row, (name, claims) in zip(rows, _SWARM_CLAIMS.items(), strict=True):
            own = [
                _select_on_all_rows(data, name, seed, class_=outcome).best_score for seed in SEEDS
            ]
            validated = cardiorules.mine(
                data, method="c45", select=name, class_=outcome, **CROSS_VALIDATION_OPTIONS
            )
            row += [
                format_percent(claims[index], 2),
                format_percent(np.mean(own), 1),
                _compute_mean(validated.runs),
            ]
        plain += ["", "", _compute_mean(_get_baseline_runs(validated))]
        majority += ["", "", format_percent(validated.runs[0].majority_scores["accuracy"].value, 1)]
    titles = ["Search", "Cleveland: claim", "Its protocol", "Honest"]
    titles += ["Hospital: claim", "`acs`: its protocol", "Honest"]
    yield _format_table(titles, [*rows, plain, majority])


def render_cost_sensitive() -> Iterator[str]:
    yield f"## {RECIPES['cost-sensitive'].title}"
    yield (
        "The paper's 750 patients are private. Z-Alizadeh Sani (Alizadehsani, Roshanzamir and "
        "Sani) is nearest in its attributes, and heart918 (fedesoriano) in size. Its protocol "
        f"fills gaps and selects attributes on all rows, splits 90/10, thins the training events "
        f"to {_PAPER_RATIO} per healthy patient, and reports the cost from 10 to 200 with the best "
        "F-measure on the test rows. Figures are accuracy / sensitivity / specificity."
    )
    filled = {"method": "c45", "steps": [ImputeMissing(ALL_PREDICTORS, by="mean")]}
    selecting = {**filled, "select": "relief-genetic", **CROSS_VALIDATION_OPTIONS}
    rows = [
        ["Its protocol", "82.67% / 86.67% / 80%"],
        ["Honest, at the paper's cost of 200", ""],
        ["Honest, the recipe: no thinning, cost 10", ""],
        ["Honest, C4.5 alone", "93.33% / 83.87% / 100% (one test set)"],
    ]
    for name in ("alizadeh", "heart918"):
        data = cardiorules.load(DATA_DIRECTORY / f"cardiac/{name}.arff")
        studies = (
            [_tune_cost_on_test_rows(data, seed, filled) for seed in SEEDS],
            cardiorules.mine(data, **selecting, undersample=_PAPER_RATIO, miss_cost=200).runs,
            cardiorules.mine(data, **selecting, miss_cost=10).runs,
            cardiorules.mine(data, **filled, **CROSS_VALIDATION_OPTIONS).runs,
        )
        for row, runs in zip(rows, studies, strict=True):
            row.append(_compute_mean(runs, _RATES))
    yield _format_table(["", "Claim", "Z-Alizadeh Sani", "heart918"], rows)
    yield (
        "Thinning left the paper seven events. It leaves one in Z-Alizadeh Sani and five in "
        "heart918, neither of which records troponin, so these rows test the procedure and not the "
        "paper's own figure. The paper's MetaCost also kept its 100 trees, where ours gives one."
    )


def render_rules_and_svm() -> Iterator[str]:
    yield f"## {RECIPES['rules-svm'].title}"
    yield (
        "The paper reports seven diseases for which Cleveland has no labels, and the copy "
        "available to us has lost its tables, so its figures cannot be reproduced. What survives "
        "is a lead of 2.94 points of accuracy over an SVM with another way of selecting "
        "attributes, for which ReliefF stands in here. We use two-class Cleveland. Its protocol "
        "tunes for accuracy on the training rows; it names no split, so we use 70/30."
    )
    data = cardiorules.load(DATA_DIRECTORY / "cardiac/cleveland.arff")
    rows, means = [], []
    for name in ("rules", "relief"):
        fitness, tested = np.mean(
            [_tune_on_training_accuracy(data, name, seed) for seed in SEEDS], axis=0
        )
        validated = cardiorules.mine(data, method="svm", select=name, **CROSS_VALIDATION_OPTIONS)
        means.append(np.array([fitness, tested, validated.summarize_metric("accuracy").mean]))
        rows.append([SELECTORS[name].title, "", *(format_percent(mean, 1) for mean in means[-1])])
    rows.append(["Lead, in points", "+2.94", *(f"{100 * d:+z.1f}" for d in means[0] - means[1])])
    rows.append(["No selection", "", "", "", _compute_mean(_get_baseline_runs(validated))])
    titles = ["Selection", "Claim", "Its protocol: training rows", "Its protocol: test rows"]
    yield _format_table([*titles, "Honest"], rows)
    yield (
        "The paper's findings name age, sex, cp, thalach, exang, oldpeak, slope, ca and thal. On "
        "all rows, our rules keep "
        f"{', '.join(_select_on_all_rows(data, 'rules', 1).selected_names)}."
    )


def render_descriptive_forest() -> Iterator[str]:
    yield f"## {RECIPES['descriptive-forest'].title}"
    yield (
        "The paper scores heart918 on its training rows. Our forest chooses each tree's leaf size "
        "for itself; the single tree has the paper's 14. Figures are accuracy / sensitivity."
    )
    data = cardiorules.load(DATA_DIRECTORY / "cardiac/heart918.arff")
    rows = [
        [
            title,
            claim,
            _compute_mean(cardiorules.mine(data, **options, test="training").runs, _RATES[:2], 2),
            _compute_mean(
                cardiorules.mine(data, **options, **CROSS_VALIDATION_OPTIONS).runs, _RATES[:2]
            ),
        ]
        for title, claim, options in (
            ("Descriptive forest", "87.47% / 92.52%", {"method": "forest"}),
            ("One C4.5 tree", "85.73% / 87.51%", {"method": "c45", "min_leaf": 14}),
        )
    ]
    yield _format_table(["", "Claim", "Its protocol", "Honest"], rows)
    yield "The 87.51% that the paper gives as the single tree's recall is that tree's F-measure."


def _load_five_class_cleveland() -> Dataset:
    path = DATA_DIRECTORY / "published/processed.cleveland.data"
    frame = pd.read_csv(path, names=_CLEVELAND.split(), na_values="?")
    coded = ["sex", "cp", "fbs", "restecg", "exang", "slope", "thal", "num"]
    return cardiorules.load(frame.astype(dict.fromkeys(coded, "category")))


def _select_on_all_rows(
    data: Dataset, select: str, seed: int, **options: object
) -> FeatureSelection:
    options = {"method": "c45", "select": select, "test": "training", "seed": seed, **options}
    return cardiorules.mine(data, **options).runs[0].final.pipeline.selection


def _tune_cost_on_test_rows(data: Dataset, seed: int, filled: dict[str, object]) -> RunResult:
    prepared = prepare_data(data, DataConfig(steps=tuple(filled["steps"])))
    cohort = prepared.fit_steps(prepared.cohort).apply_learned_steps(prepared.cohort)
    selected_names = _select_on_all_rows(data, "relief-genetic", seed, **filled).selected_names
    leaked = cohort.predictors.select(selected_names).with_columns(cohort.outcome)
    options = {"method": "c45", "train_percent": 90, "undersample": _PAPER_RATIO, "seed": seed}
    options["event"] = prepared.data_config.event
    runs = [cardiorules.mine(leaked, **options, miss_cost=cost).runs[0] for cost in _PAPER_COSTS]
    return max(runs, key=lambda run: np.nan_to_num(run.scores["f_measure"].value))


class _Memorising(SvmProblem):
    """Scores a setting on the very rows that it was fitted to."""

    def predict_out_of_fold(self, kernel, cost, progress):
        machines = self.fit(kernel, cost, np.arange(len(kernel)), progress)
        return kernel @ machines.coefficients + machines.intercepts


def _tune_on_training_accuracy(data: Dataset, select: str, seed: int) -> tuple[float, float]:
    """Return the accuracy on the training rows, which the swarm maximises, and on the test rows."""
    cohort = prepare_data(data, DataConfig()).cohort
    training = make_holdout_mask(cohort, 70, seed)
    cohort = cohort.select(_select_on_all_rows(data.take(training), select, seed).selected_names)
    points = FeatureEncoder.from_dataset(cohort.predictors.take(training)).transform(
        cohort.predictors
    )
    whole = replace(
        SvmProblem.from_cohort(cohort, points, np.array([1]), seed), weights=np.ones(len(cohort))
    )
    part = _Memorising.from_cohort(
        cohort.take(training), points[training], whole.target_classes, seed
    )
    unweighted = replace(part, weights=whole.weights[training])
    (log_cost, log_gamma), fitness = tune_hyperparameters(unweighted, seed, Progress())
    kernel = whole.compute_kernel(2**log_gamma)
    machines = whole.fit(kernel, 2**log_cost, np.flatnonzero(training), Progress())
    called = (kernel @ machines.coefficients + machines.intercepts)[:, 0] > 0
    return fitness, np.mean((called == whole.classes)[~training])


def _get_baseline_runs(result: StudyResult) -> list[RunResult]:
    return [run.selection_baseline for run in result.runs]


def _compute_mean(
    runs: Sequence[RunResult], metrics: Sequence[str] = ("accuracy",), decimals: int = 1
) -> str:
    means = (np.mean([run.scores[metric].value for run in runs]) for metric in metrics)
    return " / ".join(format_percent(mean, decimals) for mean in means)


def _format_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))


if __name__ == "__main__":
    main()
