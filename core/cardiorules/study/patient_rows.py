"""Lookup of the rows that match a rule, and of the rules that match a row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.dataset import Dataset
from cardiorules.rules.rule_set import NO_RULE, DisjointRuleSet
from cardiorules.study.result import RunResult, StudyResult


@dataclass(frozen=True, eq=False)
class PatientRows:
    """The training or test rows of a run. For display only: never write them to a log or report."""

    run: RunResult
    table: Dataset
    """The transformed features and the class column."""
    row_indices: IntArray | None
    """Each row's index in the study's file; None for a separate test file."""

    @classmethod
    def from_run(cls, result: StudyResult, run: RunResult, *, test: bool) -> PatientRows:
        train, test_cohort = result.get_final_split(run)
        cohort = test_cohort if test and test_cohort is not None else train
        cohort = run.final.pipeline.transform.apply_learned_steps(cohort)
        row_indices = None if test and result.test_file else cohort.row_indices
        return cls(run, cohort.predictors.with_columns(cohort.outcome), row_indices)

    def select_by_rule(self, rule_index: int) -> IntArray:
        """Return the indices of the rows of `table` that match rule `rule_index`."""
        return np.flatnonzero(self.run.rules[rule_index].match_rows(self.table))

    def find_matching_rules(self, row_index: int) -> tuple[int, ...]:
        patient, rules = self.table.take(np.array([row_index])), self.run.model.rules
        if isinstance(rules, DisjointRuleSet):
            return tuple(rule for rule in rules.assign_rows(patient).tolist() if rule != NO_RULE)
        return tuple(index for index, rule in enumerate(rules) if rule.match_rows(patient)[0])
