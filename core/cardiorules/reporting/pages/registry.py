"""The page builders for a result, in display order. A builder returns None if it does not apply."""

from __future__ import annotations

from cardiorules.reporting.pages.base import Page
from cardiorules.reporting.pages.captions import reword_page
from cardiorules.reporting.pages.coefficients import build_coefficients_page
from cardiorules.reporting.pages.cohort import build_cohort_page
from cardiorules.reporting.pages.comparators import build_comparators_page
from cardiorules.reporting.pages.comparison import build_comparison_page, build_cost_sweep_page
from cardiorules.reporting.pages.curves import build_curves_page, build_rule_curves_page
from cardiorules.reporting.pages.effects import build_effects_page
from cardiorules.reporting.pages.evidence import build_risk_groups_page
from cardiorules.reporting.pages.feature_selection import build_selection_page
from cardiorules.reporting.pages.forest import build_topic_trees_page, build_topics_page
from cardiorules.reporting.pages.rule_analysis import (
    build_contrasts_page,
    build_factors_page,
    build_rule_grid_page,
)
from cardiorules.reporting.pages.runs import build_runs_page
from cardiorules.reporting.pages.subgroups import build_subgroups_page
from cardiorules.reporting.pages.validation import build_validation_page
from cardiorules.study.comparison import Comparison
from cardiorules.study.cost_sweep import CostSweep
from cardiorules.study.result import RunResult, StudyResult

PAGE_BUILDERS = (
    build_runs_page,
    build_risk_groups_page,
    build_curves_page,
    build_coefficients_page,
    build_effects_page,
    build_topics_page,
    build_topic_trees_page,
    build_validation_page,
    build_comparators_page,
    build_subgroups_page,
    build_selection_page,
    build_factors_page,
    build_rule_grid_page,
    build_contrasts_page,
    build_rule_curves_page,
    build_cohort_page,
)


def build_pages(result: StudyResult, run: RunResult) -> tuple[Page, ...]:
    return tuple(
        reword_page(page, result)
        for build_page in PAGE_BUILDERS
        if (page := build_page(result, run)) is not None
    )


def build_overview_page(result: Comparison | CostSweep) -> Page:
    """Return the page of a comparison or cost sweep. Its first block is the summary sentence."""
    if isinstance(result, CostSweep):
        return build_cost_sweep_page(result)
    return build_comparison_page(result)
