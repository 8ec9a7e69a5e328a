"""A report's rule tables, in which each rule stands beside its risk."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cardiorules.data.notice import format_count
from cardiorules.reporting.export.document import MAX_PAGED_TABLE_ROWS
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import Table, TableColumn
from cardiorules.reporting.tables.rule_columns import make_event_count_column
from cardiorules.reporting.tables.rules import SEARCH_VERDICT_EXPLANATION, VERDICT_EXPLANATION
from cardiorules.rules.statistics import RuleStatistics

_EXPECTED_RISK_NOTE = (
    "The expected risk is that in new patients, corrected for the rule having been chosen from "
    "these."
)


def build_rule_risk_table(view: ResultView, *, is_brief: bool = False) -> Table:
    """Return each rule with its events and risk, and unless `is_brief`, its class and verdict."""
    tables, run = view.rule_tables, view.run
    number, conditions, consequent = tables.train.columns[:3]
    train = tables.make_compact_table(tables.train)
    evidence, notes = (
        [_make_events_column(run.rules.train), *_select_columns(train, "Expected risk", "Risk (")],
        [train.note],
    )
    judged_table = train
    if tables.test is not None and run.rules.test is not None and run.final.is_held_out:
        judged_table = tables.make_compact_table(tables.test)
        evidence = [
            _make_events_column(run.rules.train, "Training events"),
            _make_events_column(run.rules.test, "Test events"),
            *(
                replace(column, title="Test risk (95% CI)")
                for column in _select_columns(judged_table, "Risk (")
            ),
        ]
        notes = [tables.test.note.removesuffix(VERDICT_EXPLANATION).strip()]
    elif run.folds:
        notes.append(_EXPECTED_RISK_NOTE)
    verdicts = [] if is_brief else _select_columns(judged_table, "Verdict")
    if verdicts:
        notes.append(SEARCH_VERDICT_EXPLANATION if run.folds else VERDICT_EXPLANATION)
    # Without an event, a risk is that of the rule's own class, which must then be named.
    consequents = [] if is_brief and run.event is not None else [consequent]
    table = replace(
        train,
        title=f"{format_count(len(train), 'rule')} for {view.result.cohort.outcome.display_name}",
        columns=(number, conditions, *consequents, *evidence, *verdicts),
        note=" ".join(notes),
    )
    return _prioritize_rows(view, table)


def iter_rule_statistics(view: ResultView) -> Iterator[Table]:
    """Yield the remaining figures of each rule, by rule number."""
    for table in view.rule_tables.statistics_tables:
        printed = _select_columns(table, "Verdict", "Expected")
        columns = tuple(column for column in table.columns if column not in printed)
        yield _prioritize_rows(view, replace(table, columns=columns))


def sort_by_coverage(view: ResultView, table: Table) -> Table:
    """Return the rule `table` in descending order of training patients."""
    covered = view.run.rules.train.covered_weights[table.get_source_indices()]
    return table.take(np.argsort(-covered, kind="stable"))


def _prioritize_rows(view: ResultView, table: Table) -> Table:
    """Put the largest rules first if a paged format will truncate `table`."""
    if len(table) <= MAX_PAGED_TABLE_ROWS:
        return table
    note = f"{table.note} The rules with most training patients come first."
    return replace(sort_by_coverage(view, table), note=note)


def _select_columns(table: Table, *title_prefixes: str) -> list[TableColumn]:
    return [
        column
        for prefix in title_prefixes
        for column in table.columns
        if column.title.startswith(prefix)
    ]


def _make_events_column(statistics: RuleStatistics, title: str = "Events") -> TableColumn:
    return replace(make_event_count_column(statistics), title=title)
