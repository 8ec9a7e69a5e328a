"""Tables of a run's rules on the training and test rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from cardiorules.data.cache import cache_weakly
from cardiorules.data.notice import format_count
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    RATIO_FORMAT,
    Table,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.tables.rule_columns import (
    make_event_count_column,
    make_interval_column,
    make_measure_column,
    make_p_value_column,
    make_points_column,
    make_risk_interval_column,
    make_rule_number_column,
    make_score_column,
    make_verdict_column,
)
from cardiorules.reporting.text import sentences
from cardiorules.reporting.text.evidence import CLASS_NOTE_EXPLANATION, list_class_notes
from cardiorules.reporting.text.formatting import (
    AND_SEPARATOR,
    OR_SEPARATOR,
    UNDEFINED_SYMBOL,
    RuleFormatter,
    format_percent,
)
from cardiorules.reporting.text.row_noun import make_noun_replacer
from cardiorules.rules.measures import MEASURES
from cardiorules.rules.rule_set import DisjointRuleSet
from cardiorules.rules.statistics import RuleStatistics
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.risk_groups import GROUP_NAMES, assign_rule_groups
from cardiorules.study.rule_analysis import RECURRENCE_EXPLANATION, Recurrence

VERDICT_EXPLANATION = (
    "A rule holds when its risk is higher, or lower, than the other patients' on the test rows "
    "as it was in training (one-sided Fisher test, Holm-corrected, at 0.05). It has too few "
    "patients when no outcome could reach that level, and is otherwise not confirmed."
)

SEARCH_VERDICT_EXPLANATION = (
    "A rule holds when its risk is higher, or lower, than the other patients' by more than a "
    "search of this size finds by chance (one-sided Fisher test on all patients, at 0.05). It has "
    "too few patients when no outcome could reach that level, and is otherwise not confirmed."
)
_EXPECTED_RISK_TITLE = "Expected risk"

# The leading columns of a rule table: number, antecedent and consequent.
_DEFINITION_COLUMN_COUNT = 3
_CENSORING_NOTE = (
    "Risks allow for censoring, so they can exceed events / patients. A rule has no risk if too "
    "few of its patients are followed to the horizon."
)
_ASSOCIATION_MEASURES = ("support", "confidence", "lift")


@cache_weakly
def compute_run_recurrence(result: StudyResult) -> Recurrence:
    return Recurrence([run.final for run in result.runs])


@cache_weakly
def compute_fold_recurrence(run: RunResult) -> Recurrence:
    return Recurrence(run.folds)


def get_recurrence(result: StudyResult, run: RunResult) -> tuple[Recurrence, str] | None:
    """Return the recurrence and its unit, such as "folds" or "runs"; None for a single model."""
    if run.folds:
        return compute_fold_recurrence(run), run.scheme.split_noun
    return (compute_run_recurrence(result), "runs") if len(result.runs) > 1 else None


@dataclass(frozen=True, eq=False)
class RuleTables:
    """The rule tables of `run`. Source indices are rule indices; filtered-out rules are hidden."""

    result: StudyResult
    run: RunResult
    formatter: RuleFormatter

    @cached_property
    def train(self) -> Table:
        statistics, tests = self.run.rules.train, self.run.rule_tests
        columns = (
            *self._definition_columns,
            *self._iter_model_score_columns(),
            *(self._iter_verdict_columns() if self.run.folds else ()),
            *self._iter_expected_risk_columns(),
            *self._iter_count_columns(statistics),
            *self._iter_recurrence_columns(),
            *self._make_risk_ratio_columns(statistics),
            *self._iter_model_risk_columns(),
            *([make_p_value_column(tests)] if self.run.folds and tests else []),
            *self._iter_measure_columns(statistics),
        )
        return self._build_table("training", sentences.format_training_size(self.run), columns)

    @cached_property
    def test(self) -> Table | None:
        """The test-set table. None after cross-validation, whose final model has no test rows."""
        statistics, test_result = self.run.rules.test, self.run.rules.test_result
        if statistics is None:
            return None
        columns = (
            *self._definition_columns,
            *self._iter_verdict_columns(),
            *self._iter_count_columns(statistics),
            *self._make_risk_ratio_columns(statistics),
            *([make_p_value_column(test_result)] if test_result else []),
            *self._iter_measure_columns(statistics),
        )
        note = (
            VERDICT_EXPLANATION
            if test_result
            else "These are the training rows again, so no rule is judged."
        )
        return self._build_table("test", sentences.format_test_size(self.run), columns, note)

    def make_compact_table(self, table: Table) -> Table:
        """Return `table` (`train` or `test`) with its count and interval columns merged."""
        rules = self.run.rules
        statistics = rules.test if table is self.test and rules.test is not None else rules.train
        patients, events, risk, interval = self._iter_count_columns(statistics)
        merged = {
            patients.title: [],
            events.title: [make_event_count_column(statistics)],
            risk.title: [
                make_risk_interval_column(
                    "Risk",
                    lambda: statistics.risk,
                    statistics,
                    f"{risk.tooltip} {interval.tooltip}",
                )
            ],
            interval.title: [],
            self._make_risk_ratio_columns(statistics)[1].title: [],
        }
        if self.run.folds:
            # The observed risks of rules chosen on these rows are biased, so they are details.
            merged |= {risk.title: [], self._make_risk_ratio_columns(statistics)[0].title: []}
        if self.run.folds and self.run.tree is not None:
            # The tree beside the table shows each rule's counts.
            merged[events.title] = []
        if statistics is rules.train:
            expected, expected_interval = self._iter_expected_risk_columns()
            tooltip = f"{expected.tooltip} {expected_interval.tooltip}"
            combined = make_risk_interval_column(
                _EXPECTED_RISK_TITLE, lambda: self.run.expected_risks, statistics, tooltip
            )
            combined = replace(combined, title=_EXPECTED_RISK_TITLE)
            merged |= {expected.title: [combined], expected_interval.title: []}
        main_columns = table.drop_detail_columns().columns
        return replace(
            table,
            columns=tuple(
                replacement
                for column in main_columns
                for replacement in merged.get(column.title, [column])
            ),
        )

    @property
    def definition_table(self) -> Table:
        """The rule definitions, printed once; `statistics_tables` refers to them by number."""
        number, conditions, consequent = self._definition_columns
        columns = (number, consequent, *self._iter_verdict_columns(), conditions)
        title = (
            f"{format_count(len(self.train), 'rule')} for {self.result.cohort.outcome.display_name}"
        )
        return replace(self.train, title=title, columns=columns, note=sentences.ASSOCIATION_CAVEAT)

    @property
    def statistics_tables(self) -> list[Table]:
        """The training and test tables without the antecedent and consequent columns."""
        tables = [table for table in (self.train, self.test) if table is not None]
        return [
            table.select_columns([0, *range(_DEFINITION_COLUMN_COUNT, len(table.columns))])
            for table in tables
        ]

    def _build_table(
        self, subset_name: str, sample_size: str, columns: tuple[TableColumn, ...], note: str = ""
    ) -> Table:
        event = self.run.event
        target_class = (
            "the rule's own class"
            if event is None
            else sentences.format_outcome(self.result, event)
        )
        notes = [f"In {sample_size}. Events and risks are of {target_class}."]
        if self.run.rules.train.rule_counts.survival is not None:
            notes.append(_CENSORING_NOTE)
        if self.result.cohort.groups is not None:
            notes.append(
                "Patients, events and risks count one row of each patient, drawn at random."
            )
        rules = self.run.rules
        return Table(
            f"Rules on the {subset_name} rows",
            columns,
            len(rules),
            make_noun_replacer(self.result)(" ".join([*notes, note]).strip()),
            rules.filtered_indices,
        )

    @cached_property
    def _definition_columns(self) -> tuple[TableColumn, TableColumn, TableColumn]:
        rules = self.run.rules
        classes, class_notes = sentences.format_class_names(self.result), list_class_notes(self.run)

        @cache
        def format_antecedent(index: int) -> str:
            return self.formatter.format_conditions(rules.rules.get_conditions(index))

        def format_consequent(index: int) -> str:
            empty_note = (
                "" if rules.train.rule_counts.weights[index].any() else " (no training patients)"
            )
            class_note = f" ({class_notes[index]})" if index in class_notes else ""
            return classes[int(rules.consequents[index])] + empty_note + class_note

        tooltip = f"The value of {self.result.cohort.outcome.display_name} that the rule names."
        tooltip = f"{tooltip} {sentences.describe_threshold(self.result, self.run)}".strip()
        tooltip += f" {CLASS_NOTE_EXPLANATION}" if class_notes else ""
        consequent_column = make_text_column(
            "Then", format_consequent, tooltip, get_sort_keys=lambda: rules.consequents
        )
        consequent_column = replace(
            consequent_column,
            line_break_hints=(" (no", " training", " patients)", " (risk", " adjusted"),
        )
        if isinstance(self.run.model, RiskScore):
            consequent_column = make_points_column(self.run.model)
        tooltip = "A patient meets a rule when all its conditions are true."
        antecedent_column = replace(
            make_text_column("If", format_antecedent, tooltip),
            line_break_hints=(AND_SEPARATOR, OR_SEPARATOR),
        )
        return make_rule_number_column(len(rules)), antecedent_column, consequent_column

    def _iter_model_score_columns(self) -> Iterator[TableColumn]:
        scores, consequent_title = self.run.model.rules.scores, self._definition_columns[-1].title
        return (
            make_score_column(title, score)
            for title, score in scores.items()
            if title != consequent_title
        )

    def _iter_verdict_columns(self) -> Iterator[TableColumn]:
        if test_result := self.run.rule_tests:
            tooltip = SEARCH_VERDICT_EXPLANATION if self.run.folds else VERDICT_EXPLANATION
            yield make_verdict_column(test_result, self.run.rules.train, tooltip)

    def _iter_expected_risk_columns(self) -> Iterator[TableColumn]:
        run = self.run
        tooltip = (
            "The risk to expect in new patients who meet the rule, from all the study's patients, "
            "corrected for the rule having been chosen from them."
        )
        yield make_number_column(
            _EXPECTED_RISK_TITLE,
            lambda: run.expected_risks.value,
            PERCENT_FORMAT,
            tooltip,
            is_detail=not run.folds,
        )
        interval = make_interval_column(
            "Expected", lambda: run.expected_risks, format_percent, "allowing for that choice"
        )
        yield replace(interval, is_detail=not run.folds)

    def _iter_count_columns(self, statistics: RuleStatistics) -> Iterator[TableColumn]:
        yield make_number_column(
            "Patients", lambda: statistics.patient_counts, COUNT_FORMAT, "Those who meet the rule."
        )
        target = "the rule's class" if statistics.event is None else "the event"
        yield make_number_column(
            "Events", lambda: statistics.event_counts, COUNT_FORMAT, f"Those of them with {target}."
        )
        tooltip = f"The share of the rule's patients who had {target}: events / patients."
        if statistics.rule_counts.survival is not None:
            tooltip = "The risk by the horizon: 1 − Kaplan-Meier, or the cumulative incidence."
        yield make_number_column("Risk", lambda: statistics.risk.value, PERCENT_FORMAT, tooltip)
        yield make_interval_column(
            "Risk", lambda: statistics.risk, format_percent, "Wilson's score interval"
        )

    def _make_risk_ratio_columns(
        self, statistics: RuleStatistics
    ) -> tuple[TableColumn, TableColumn]:
        if (survival := statistics.rule_counts.survival) is not None:
            tooltip = "The event rate under the rule / that of all other patients, at any time."
            return (
                make_number_column(
                    "Hazard ratio", lambda: survival.hazard_ratios.value, RATIO_FORMAT, tooltip
                ),
                make_interval_column(
                    "Ratio", lambda: survival.hazard_ratios, RATIO_FORMAT.format_value, "Cox"
                ),
            )
        tooltip = "The risk under the rule / the risk of all other patients; 1 is no association."
        return (
            make_number_column(
                "Risk ratio", lambda: statistics.risk_ratio.value, RATIO_FORMAT, tooltip
            ),
            make_interval_column(
                "Ratio", lambda: statistics.risk_ratio, RATIO_FORMAT.format_value, "Katz's interval"
            ),
        )

    def _iter_recurrence_columns(self) -> Iterator[TableColumn]:
        if recurrence_info := get_recurrence(self.result, self.run):
            recurrence, unit = recurrence_info
            get_counts = cache(partial(recurrence.count_recurrences, self.run.final))

            def get_text(index: int) -> str:
                number = get_counts()[index]
                return (
                    UNDEFINED_SYMBOL if np.isnan(number) else f"{number:.0f} of {len(recurrence)}"
                )

            tooltip = f"In how many of the {unit} this rule came back. {RECURRENCE_EXPLANATION}"
            yield make_text_column(f"In {unit}", get_text, tooltip, get_sort_keys=get_counts)

    def _iter_model_risk_columns(self) -> Iterator[TableColumn]:
        rules, event = self.run.model.rules, self.run.event
        if isinstance(rules, DisjointRuleSet) and event is not None:
            tooltip = (
                "The risk that the model gives these patients, and compares with the threshold. "
                "Shrinkage draws it towards that of the wider group when they are few."
            )
            yield make_number_column(
                "Model's risk",
                lambda: rules.probabilities[:, event],
                PERCENT_FORMAT,
                tooltip,
                is_detail=self.run.threshold is None or bool(self.run.folds),
            )
        if (
            self.result.method.uses_threshold
            and (groups := assign_rule_groups(self.run)) is not None
        ):
            column = make_text_column(
                "Risk group",
                lambda index: GROUP_NAMES[groups[index]],
                "The group that the model's risk falls in. See the Risk groups page.",
                get_sort_keys=lambda: groups,
            )
            yield replace(column, is_detail=True)

    def _iter_measure_columns(self, statistics: RuleStatistics) -> Iterator[TableColumn]:
        visible_names = set(self.run.rules.at_least)
        if not self.result.method.predicts:
            visible_names.update(_ASSOCIATION_MEASURES)
        return (
            make_measure_column(statistics, name, is_detail=name not in visible_names)
            for name in MEASURES
        )
