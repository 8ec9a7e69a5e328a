"""The Risk groups page, and the Validation page's blocks on stability and sample size."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cardiorules.evaluation.stability import RiskStability
from cardiorules.reporting.charts.base import Chart, format_axes_as_percent
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.curves import iter_risk_group_curves
from cardiorules.reporting.tables.base import (
    PERCENT_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.evidence import describe_sample_size
from cardiorules.reporting.text.formatting import (
    format_decimal,
    format_interval,
    format_percent,
)
from cardiorules.reporting.text.risk_summary import (
    GROUP_DEFINITION,
    format_group_limits,
    format_group_members,
)
from cardiorules.reporting.text.sentences import format_outcome
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.risk_groups import (
    estimate_risk_groups,
)
from cardiorules.study.sample_size import assess_sample_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RISK_GROUPS_TITLE = "Risk groups"


def build_risk_groups_page(result: StudyResult, run: RunResult) -> Page | None:
    if not result.method.uses_threshold or not (groups := estimate_risk_groups(run)):
        return None
    assert run.event is not None
    columns = [
        make_text_column("Group", [f"{group.name.capitalize()} risk" for group in groups]),
        make_text_column("Model's risk", format_group_limits(run)),
        make_number_column(
            "Share of patients", [group.row_fraction for group in groups], PERCENT_FORMAT
        ),
        make_number_column(
            "Cross-validated risk" if run.folds else "Risk on the test rows",
            [group.risk.value for group in groups],
            PERCENT_FORMAT,
            "The observed risk of those placed in the group by a model fitted without them.",
        ),
        make_text_column(
            "95% CI", [format_interval(*group.risk[1:], format_percent) for group in groups]
        ),
    ]
    if (members := format_group_members(run)) is not None:
        columns.insert(1, make_text_column(*members))
    note = f"Risks are of {format_outcome(result, run.event)}. {GROUP_DEFINITION}"
    if run.folds:
        note += " Each refit grouped its own test patients by the same limits."
    table = Table(RISK_GROUPS_TITLE, tuple(columns), len(groups), note)
    return Page(RISK_GROUPS_TITLE, lambda: [table, *iter_risk_group_curves(run)])


def iter_sample_size_blocks(result: StudyResult, run: RunResult) -> Iterator[Block]:
    if (assessment := assess_sample_size(result, run)) is None:
        return
    source = "the usual assumption" if assessment.is_fit_assumed else "from the AUC"
    sizes = assessment.sizes
    yield (
        f"{describe_sample_size(assessment)} At an event rate of "
        f"{format_percent(assessment.event_rate, 1)} and a Cox-Snell R² of "
        f"{format_decimal(assessment.r_squared, 2)} ({source}), a shrinkage factor of 0.9 takes "
        f"{sizes.shrinkage:,} patients, optimism of 0.05 in R² takes {sizes.optimism:,}, and the "
        f"overall risk to within 5 points takes {sizes.overall_risk:,}."
    )


def build_stability_chart(stability: RiskStability, size: tuple[float, float]) -> Chart:
    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes, risks = figure.subplots(), stability.risks
        low, lower_quartile, upper_quartile, high = stability.quantiles.T
        limit = min(1.0, 1.08 * max(risks.max(), high.max(), 0.01))
        axes.plot((0, limit), (0, limit), "--", color=palette.muted, linewidth=1, label="No change")
        axes.vlines(risks, low, high, color=palette.accent, linewidth=1, label="95%")
        axes.vlines(
            risks, lower_quartile, upper_quartile, color=palette.accent, linewidth=5, label="50%"
        )
        axes.set(xlim=(0, limit), ylim=(0, limit))
        axes.set(xlabel="Risk from the model shown", ylabel="The same patients' risk in refits")
        format_axes_as_percent(axes.xaxis, axes.yaxis)
        axes.grid()
        figure.legend(loc="outside upper right", ncols=3)

    note = (
        "When the model is fitted again on other patients of this file, a patient's risk moves by "
        f"{format_decimal(100 * stability.mean_absolute_change, 1)} points on average. Short bars "
        "mean stable risks."
    )
    return Chart("Stability of a patient's risk", draw_chart, note, size)
