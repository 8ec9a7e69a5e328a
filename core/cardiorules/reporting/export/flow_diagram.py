"""The flow diagram from a file's rows, through the exclusions, to the analysed patients."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cardiorules.data.cohort import Cohort
from cardiorules.data.notice import format_count
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.tables.follow_up import build_status_column
from cardiorules.reporting.text import sentences
from cardiorules.study.result import RunResult, StudyResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Lengths are in inches.
_BOX_WIDTH, _COLUMN_GAP, _ROW_GAP, _LINE_HEIGHT, _PADDING = 3.05, 0.4, 0.2, 0.15, 0.06
_FONT_SIZE = 8
_CHARACTERS_PER_LINE = 46
_MAX_LINES_PER_TEXT = 4
_MAX_EXCLUSIONS = 10


@dataclass(frozen=True)
class FlowStep:
    """One row of the diagram, whose boxes hold a text for each paragraph."""

    main: tuple[str, ...] = ()
    """The box on the main path; empty for an exclusion."""
    side: tuple[str, ...] = ()
    is_side_linked: bool = True
    """False if the side box's patients come from another file."""


def list_flow_steps(result: StudyResult, run: RunResult) -> list[FlowStep]:
    prepared, cohort = result.prepared, result.cohort
    steps = [FlowStep((f"In the file: {format_count(len(prepared.data), 'row')}",))]
    exclusions = [(reason, count) for reason, count in prepared.exclusions]
    if len(exclusions) > _MAX_EXCLUSIONS:
        other_count = sum(count for _, count in exclusions[_MAX_EXCLUSIONS - 1 :])
        exclusions[_MAX_EXCLUSIONS - 1 :] = [("other reasons", other_count)]
    for reason, count in exclusions or [("none", 0)]:
        steps.append(FlowStep(side=(f"Excluded: {count:,}", reason) if count else ("Excluded: 0",)))
    size = sentences.format_sample_size(len(cohort), prepared.patient_count, result)
    steps.append(FlowStep((f"Cohort: {size}", *_describe_events(cohort))))
    if run.folds:
        validation = f"Validated by {sentences.format_resampling(result)}"
        training_size = sentences.format_training_size(run, result)
        return [*steps, FlowStep((f"Model fitted on {training_size}", validation))]
    train, test = result.get_final_split(run)
    training = (f"Training: {format_count(len(train), 'row')}", *_describe_events(train))
    if test is None or not result.scheme.is_held_out:
        return [*steps, FlowStep((*training, "Tested on the same rows"))]
    title = "Test" if result.test_file is None else "Test, from a separate file"
    testing = (f"{title}: {format_count(len(test), 'row')}", *_describe_events(test))
    return [*steps, FlowStep(training, testing, is_side_linked=result.test_file is None)]


def build_flow_diagram(result: StudyResult, run: RunResult) -> Chart:
    steps = list_flow_steps(result, run)
    texts = [(_wrap_lines(step.main), _wrap_lines(step.side)) for step in steps]
    heights = [max(map(len, pair)) * _LINE_HEIGHT + 2 * _PADDING for pair in texts]
    width = 2 * (_BOX_WIDTH + _PADDING) + _COLUMN_GAP
    height = sum(heights) + _ROW_GAP * (len(steps) - 1) + 2 * _PADDING
    main_x, side_x = _PADDING + _BOX_WIDTH / 2, width - _PADDING - _BOX_WIDTH / 2

    def draw_chart(figure: Figure, palette: Palette) -> None:
        from matplotlib.patches import FancyArrowPatch, Rectangle

        def draw_box(lines: list[str], x: float, top: float, box_height: float) -> None:
            corner = x - _BOX_WIDTH / 2, top
            axes.add_patch(
                Rectangle(corner, _BOX_WIDTH, box_height, fill=False, ec=palette.text, lw=0.8)
            )
            text = "\n".join(lines)
            axes.text(x, top + box_height / 2, text, ha="center", va="center", size=_FONT_SIZE)

        def draw_arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
            arrow = FancyArrowPatch(start, end, arrowstyle="-|>", shrinkA=0, shrinkB=0)
            arrow.set(mutation_scale=8, color=palette.text, linewidth=0.8)
            axes.add_patch(arrow)

        figure.set_layout_engine("none")
        axes = figure.add_axes(
            (0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[]
        )
        axes.set_axis_off()
        top, previous_bottom = _PADDING, 0.0
        for step, (main, side), box_height in zip(steps, texts, heights, strict=True):
            if side:
                draw_box(side, side_x, top, box_height)
            if not main:
                middle = top + box_height / 2
                draw_arrow((main_x, middle), (side_x - _BOX_WIDTH / 2, middle))
            else:
                draw_box(main, main_x, top, box_height)
                if previous_bottom:
                    draw_arrow((main_x, previous_bottom), (main_x, top))
                if side and step.is_side_linked:
                    y = previous_bottom - _LINE_HEIGHT
                    axes.plot((main_x + _BOX_WIDTH / 2, side_x), (y, y), color=palette.text, lw=0.8)
                    draw_arrow((side_x, y), (side_x, top))
                previous_bottom = top + box_height
            top += box_height + _ROW_GAP

    return Chart("Flow of patients through the study", draw_chart, size=(width, height))


def _describe_events(cohort: Cohort) -> tuple[str, ...]:
    outcome = cohort.outcome
    if cohort.event is None:
        return ()
    if isinstance(outcome, SurvivalOutcome):
        status = build_status_column(outcome)
        counts = zip(status.attribute.values, status.level_counts, strict=True)
        return tuple(f"{label}: {count:,}" for label, count in counts)
    count = int(outcome.level_counts[cohort.event])
    return (f"{count:,} with the event, {len(cohort) - count:,} without",)


def _wrap_lines(paragraphs: tuple[str, ...]) -> list[str]:
    return [
        line
        for text in paragraphs
        for line in textwrap.wrap(
            text, _CHARACTERS_PER_LINE, max_lines=_MAX_LINES_PER_TEXT, placeholder="…"
        )
    ]
