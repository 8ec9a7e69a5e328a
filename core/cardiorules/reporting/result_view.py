"""The view of one study run that the GUI, the log and the report share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from cardiorules.models.forest.model import DescriptiveForest
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.reporting.charts.tree_chart import build_drawable_tree
from cardiorules.reporting.charts.tree_layout import DrawableTree
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.captions import reword_page
from cardiorules.reporting.pages.forest import build_topic_tree
from cardiorules.reporting.pages.registry import build_pages
from cardiorules.reporting.tables import performance
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.tables.rules import RuleTables
from cardiorules.reporting.tables.score_card import build_points_table, build_risk_table
from cardiorules.reporting.text import sentences
from cardiorules.reporting.text.evidence import list_class_notes
from cardiorules.reporting.text.formatting import RuleFormatter
from cardiorules.reporting.text.headline import summarize_result
from cardiorules.reporting.text.remarks import iter_essential_remarks, iter_further_remarks
from cardiorules.reporting.text.row_noun import make_noun_replacer
from cardiorules.reporting.text.top_rules import RuleSummary, summarize_top_rules
from cardiorules.study.deployment import build_predictor
from cardiorules.study.result import RunResult, StudyResult


@dataclass(frozen=True, eq=False)
class ResultView:
    """Lazily evaluated presentation of `run`. A part that does not apply is None."""

    result: StudyResult
    run: RunResult

    def precompute(self) -> None:
        """Evaluate the cached parts that the Result tab shows first. Call it off the GUI thread."""
        _ = self.result.notices, self.summary_sentences, self.pages
        rule_tables = self.rule_tables.train, self.rule_tables.test
        for table in (*rule_tables, *self.score_card_tables, *self.accuracy_tables):
            if table:
                # Formatting one row evaluates every lazy column.
                next(table.take([0]).iter_rows())
        if self.tree is not None:
            _ = self.tree.subtree_leaf_counts, self.tree.get_label(len(self.tree.parents) - 1)

    @cached_property
    def headline(self) -> str:
        return summarize_result(self.result)

    @cached_property
    def essential_remarks(self) -> tuple[str, ...]:
        return tuple(map(self.reword, iter_essential_remarks(self.result, self.run)))

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        return *self.essential_remarks, *map(
            self.reword, iter_further_remarks(self.result, self.run)
        )

    @cached_property
    def reword(self) -> Callable[[str], str]:
        """Replaces "patient" by "row" in a text if the rows are ungrouped visits."""
        return make_noun_replacer(self.result)

    @cached_property
    def top_rules(self) -> tuple[RuleSummary, ...]:
        return summarize_top_rules(self.result, self.run, self.formatter)

    @property
    def summary_sentences(self) -> tuple[str, ...]:
        """The headline, remarks and top rules, in the order that a log or report prints them."""
        return (
            self.headline,
            *self.result.doubts,
            *self.remarks,
            *(rule.sentence for rule in self.top_rules),
        )

    @cached_property
    def formatter(self) -> RuleFormatter:
        return sentences.make_rule_formatter(self.result, self.run)

    @cached_property
    def tree(self) -> DrawableTree | None:
        """The model if it is a tree, or the topic tree of a forest."""
        model, outcome = self.run.model, self.result.cohort.outcome.attribute
        if isinstance(model, DescriptiveForest) and model.members:
            return build_topic_tree(model, self.formatter, outcome)
        if self.run.tree is None:
            return None
        title = f"Tree, grown on {sentences.format_training_size(self.run, self.result)}"
        time_scale = self.run.final.pipeline.time_scale
        return build_drawable_tree(
            self.run.tree,
            self.formatter,
            outcome,
            self.run.event,
            self.run.rules.consequents,
            title + self.tree_period_note,
            list_class_notes(self.run),
            None if time_scale is None else self.run.rules.train.rule_counts.patients,
            "Rows" if sentences.has_ungrouped_visits(self.result) else "Patients",
        )

    @property
    def tree_period_note(self) -> str:
        """The suffix of the tree's title in a time-to-event study; otherwise empty."""
        if (time_scale := self.run.final.pipeline.time_scale) is None:
            return ""
        return f": risks and events {time_scale.follow_up.format_period()}"

    @cached_property
    def score_card_tables(self) -> tuple[Table, ...]:
        """A risk score's points and risks. Empty for other models."""
        score = self.run.model
        if not isinstance(score, RiskScore):
            return ()
        event = sentences.format_outcome(self.result, score.event)
        corrected_risks = None
        if self.result.config.preprocessing.undersample is not None:
            calibration = build_predictor(self.result, self.run).pipeline.risk_calibration
            assert calibration is not None
            corrected_risks = calibration.rescale_event_risks(score.risks, score.event)
        return build_points_table(score, self.formatter), build_risk_table(
            score, event, self.run.threshold, corrected_risks, self.run.final.pipeline.time_scale
        )

    @cached_property
    def rule_tables(self) -> RuleTables:
        return RuleTables(self.result, self.run, self.formatter)

    @cached_property
    def totals_table(self) -> Table | None:
        predictions = self.run.predictions
        return None if predictions is None else performance.build_totals_table(predictions)

    @cached_property
    def confusion_table(self) -> Table | None:
        predictions = self.run.predictions
        return (
            None
            if predictions is None
            else performance.build_confusion_table(self.result, predictions)
        )

    @cached_property
    def per_class_table(self) -> Table | None:
        predictions = self.run.predictions
        return (
            None
            if predictions is None
            else performance.build_per_class_table(self.result, predictions)
        )

    @property
    def accuracy_tables(self) -> tuple[Table, ...]:
        """The totals, confusion and per-class tables, if the run has predictions."""
        return tuple(
            table
            for table in (self.totals_table, self.confusion_table, self.per_class_table)
            if table is not None
        )

    def iter_printable_pages(
        self, build_rule_blocks: Callable[[], Iterable[Block]]
    ) -> Iterator[Page]:
        """Yield the pages of a log or report; `build_rule_blocks` lays out the Rules page."""
        # A forest's topic tree is on a page of its own.
        model = (
            self.score_card_tables if self.tree is None or self.run.tree is None else (self.tree,)
        )
        if model:
            yield reword_page(Page("Model", lambda: model), self.result)
        if len(self.rule_tables.train):
            yield reword_page(Page("Rules", build_rule_blocks), self.result)
        if self.accuracy_tables:
            yield Page("Accuracy on the test rows", lambda: self.accuracy_tables)
        yield from (page for page in self.pages if page.include_in_log)

    @cached_property
    def pages(self) -> tuple[Page, ...]:
        return build_pages(self.result, self.run)
