"""Comparison of criteria or methods on the same splits, with significance tests."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.evaluation.metrics import get_metrics
from cardiorules.progress import Progress
from cardiorules.stats.inference import SIGNIFICANCE_LEVEL, adjust_holm, compute_corrected_t_test
from cardiorules.study.config import Options
from cardiorules.study.options import OPTIONS, get_method
from cardiorules.study.result import MeanStd, StudyResult
from cardiorules.study.runner import run_studies
from cardiorules.study.validation import build_config, drop_inapplicable

DEFAULT_RUN_COUNT = 10
"""The usual number of runs in a comparison."""


@dataclass(frozen=True)
class Ranking:
    """The ranking of the contenders by `metric`."""

    metric: str
    summaries: Mapping[str, MeanStd]
    best: str
    p_values: Mapping[str, float]
    """Each other contender against the best, Holm-corrected over all pairs; NaN if untestable."""

    @property
    def within_noise(self) -> tuple[str, ...]:
        """The contenders that do not differ significantly from `best`."""
        return tuple(name for name, p in self.p_values.items() if not p <= SIGNIFICANCE_LEVEL)


@dataclass(frozen=True, eq=False)
class Comparison:
    options: Options
    """The raw options, before each contender's defaults."""
    varied_option: str
    """The option that differs between the results: "criterion" or "method"."""
    results: Mapping[str, StudyResult]

    def get_title(self, name: str) -> str:
        return OPTIONS[self.varied_option].choices[name].title

    @property
    def metric(self) -> str:
        """The ranking metric: accuracy, as in the thesis, or AUC if any study is cost-sensitive.

        With follow-up times it is the C-index.
        """
        if "c_index" in get_metrics(next(iter(self.results.values())).cohort.outcome):
            return "c_index"
        is_cost_sensitive = any(
            result.runs[0].threshold is not None
            or result.config.decision.has_unequal_costs
            or result.config.preprocessing.undersample is not None
            for result in self.results.values()
        )
        return "auc" if is_cost_sensitive else "accuracy"

    def rank_contenders(self) -> Ranking:
        metric = self.metric
        summaries = {name: result.summarize_metric(metric) for name, result in self.results.items()}
        best = max(summaries, key=lambda name: np.nan_to_num(summaries[name].mean, nan=-2))
        split_scores = {
            name: _compute_split_scores(result, metric) for name, result in self.results.items()
        }
        test_row_count = self.results[best].runs[0].scored_splits[0].test_row_count
        test_train_ratio = test_row_count / (len(self.results[best].cohort) - test_row_count)
        # `best` is selected post hoc, so the correction covers every pair.
        pairs = list(combinations(summaries, 2))
        raw_p_values = np.array(
            [
                compute_corrected_t_test(
                    split_scores[first] - split_scores[second], test_train_ratio
                )
                for first, second in pairs
            ]
        )
        adjusted_p_values = np.where(
            np.isnan(raw_p_values), np.nan, adjust_holm(np.nan_to_num(raw_p_values, nan=1.0))
        )
        p_values = {
            second if first == best else first: float(p)
            for (first, second), p in zip(pairs, adjusted_p_values, strict=True)
            if best in (first, second)
        }
        return Ranking(metric, summaries, best, p_values)


def run_comparison(
    data: Dataset, options: Options, methods: Sequence[str] = (), progress: Progress | None = None
) -> Comparison:
    """Run `methods` or, if it is empty, every criterion on the same splits."""
    contenders = _list_method_options(options, methods) if methods else _list_criteria(options)
    if reason := get_comparison_error(options, methods):
        raise UserError(reason)
    results = run_studies(data, list(map(build_config, contenders.values())), progress)
    return Comparison(
        options, "method" if methods else "criterion", dict(zip(contenders, results, strict=True))
    )


def get_comparison_error(options: Options, methods: Sequence[str] = ()) -> str | None:
    """Return why `run_comparison` would refuse these arguments, or None."""
    if OPTIONS["runs"].get_disabled_reason(options):
        return "A fair comparison needs fresh splits. Use a percentage split or cross-validation."
    if not methods and OPTIONS["criterion"].get_disabled_reason(options):
        return f"{get_method(options).title} has no choice of splitting criterion."
    return None


def _list_criteria(options: Options) -> dict[str, Options]:
    build_config(options, runs=1)
    if options.get("criterion") is not None:
        raise UserError("All the criteria are compared, so do not choose one.")
    return {name: {**options, "criterion": name} for name in OPTIONS["criterion"].choices}


def _list_method_options(options: Options, methods: Sequence[str]) -> dict[str, Options]:
    """Return each method's applicable options. Raise if an option applies to no method."""
    for name in methods:
        method = build_config(method=name).method
        if not method.predicts:
            raise UserError(f"{method.title} makes no predictions, so it cannot be compared.")
    contenders: dict[str, Options] = {
        name: drop_inapplicable({**options, "method": name}) for name in methods
    }
    if len(contenders) < 2:
        raise UserError("Name at least two methods to compare.")
    for name in OPTIONS.keys() - {"method"}:
        if all(contender.get(name) != options.get(name) for contender in contenders.values()):
            build_config(options, method=methods[0])
    return contenders


def _compute_split_scores(result: StudyResult, metric: str) -> FloatArray:
    compute_metric = get_metrics(result.cohort.outcome)[metric].compute
    return np.array(
        [
            compute_metric(split.predictions, run.event).value if split.predictions else math.nan
            for run in result.runs
            for split in run.scored_splits
        ]
    )
