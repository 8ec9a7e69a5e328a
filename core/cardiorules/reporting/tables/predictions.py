"""Batch predictions as a dataset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import BoolArray, IntArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.data.source import PredictionReadOptions, ReadOptions
from cardiorules.errors import UserError
from cardiorules.evaluation.predictions import UNCLASSIFIED
from cardiorules.models.base import Explainable
from cardiorules.prediction.predictor import Predictor
from cardiorules.prediction.unknown_values import remove_default_branches
from cardiorules.preprocessing.matching import ManualPairs
from cardiorules.preprocessing.new_patients import apply_conventions, read_new_table
from cardiorules.preprocessing.patient_groups import find_patient_id
from cardiorules.progress import Progress
from cardiorules.reporting.text.formatting import RuleFormatter
from cardiorules.reporting.text.patient import make_prediction_formatter
from cardiorules.rules.rule_set import DisjointRuleSet, RuleSet, group_rows_by_masks

if TYPE_CHECKING:
    import pandas as pd


def predict_source(
    predictor: Predictor,
    source: Dataset | pd.DataFrame | str | PathLike[str],
    pairs: ManualPairs = (),
    options: ReadOptions | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Read `source` as the study's data was read, and return `build_predictions_dataset`."""
    if not isinstance(source, Dataset):
        options = PredictionReadOptions(**asdict(options or ReadOptions()))
        source = read_new_table(
            predictor.pipeline.transform.input_schema, source, options, progress
        )
    return build_predictions_dataset(predictor, source, pairs, options)


def build_predictions_dataset(
    predictor: Predictor, data: Dataset, pairs: ManualPairs = (), options: ReadOptions | None = None
) -> Dataset:
    """Return row number, identifier, risk, class and rule columns, with mismatches as notices."""
    parsed = apply_conventions(predictor.pipeline.transform.input_schema, data, pairs, options)
    features = predictor.pipeline.transform.apply(parsed, pairs)
    predictions = predictor.pipeline.predict(features)
    if not len(data):
        raise UserError("There is no row of data to predict.")
    if (predictions.predicted == UNCLASSIFIED).all():
        reasons = " ".join(notice.text for notice in features.notices)
        raise UserError(
            "The model has no answer for any row. "
            + (
                f"{reasons} Match labels with --pair-label, and columns with --pair."
                if reasons
                else "None of its rules applies to them."
            )
        )
    row_indices = np.arange(len(data))
    columns = [
        Column(Attribute("row", ColumnType.NUMERIC), row_indices, row_indices + 1.0),
        Column.from_numbers("risk", predictions.risks),
        Column.from_codes(replace(predictor.outcome, name="class"), predictions.predicted),
    ]
    if isinstance(model := remove_default_branches(predictor.model), Explainable):
        set_indices, rule_sets = model.match_rules(features)
        set_indices = np.where(predictions.predicted == UNCLASSIFIED, MISSING, set_indices)
        columns += _build_rule_columns(
            model.rules,
            set_indices,
            rule_sets,
            features,
            make_prediction_formatter(predictor, features),
        )
    identifier = find_patient_id(data)
    if identifier is not None and identifier not in {column.name for column in columns}:
        columns.insert(1, data[identifier])
    notices = (*map(Notice, predictor.validation.caveats), *parsed.notices, *features.notices)
    return Dataset(tuple(columns), len(data), notices=notices)


def _build_rule_columns(
    rules: RuleSet,
    set_indices: IntArray,
    rule_sets: Sequence[tuple[int, ...]],
    table: Dataset,
    formatter: RuleFormatter,
) -> list[Column]:
    occurs = np.bincount(set_indices + 1, minlength=len(rule_sets) + 1)[1:] > 0
    rule_sets = [
        members if occurs[set_index] else () for set_index, members in enumerate(rule_sets)
    ]
    conditions = {index: rules.get_conditions(index) for index in set().union(*rule_sets)}
    texts = {index: formatter.format_conditions(members) for index, members in conditions.items()}
    # A missing value affects a tree only on the row's path; in other models it may hide a rule.
    tested_attributes = [
        {condition.attribute for index in members for condition in conditions[index]}
        if isinstance(rules, DisjointRuleSet)
        else set(table.column_names)
        for members in rule_sets
    ]
    return [
        _make_text_column(
            "rule",
            set_indices,
            ["; ".join(str(index + 1) for index in members) for members in rule_sets],
        ),
        _make_text_column(
            "conditions",
            set_indices,
            ["; ".join(texts[index] for index in members) for members in rule_sets],
        ),
        _build_unknown_column(set_indices, tested_attributes, table),
    ]


def _build_unknown_column(
    set_indices: IntArray, tested_attributes: Sequence[set[str]], table: Dataset
) -> Column:
    """Return a column that lists the missing attributes on which each prediction depends."""

    def find_relevant_missing(column: Column) -> BoolArray:
        is_tested: BoolArray = np.array(
            [column.name in members for members in tested_attributes] + [False]
        )
        mask: BoolArray = is_tested[set_indices] & (column.codes == MISSING)
        return mask

    masks = (
        (column.name, find_relevant_missing(column))
        for column in table.columns
        if column.missing_count
    )
    codes, names = group_rows_by_masks(masks, len(table))
    return _make_text_column("unknown", codes, ["; ".join(members) for members in names])


def _make_text_column(name: str, codes: IntArray, texts: Sequence[str]) -> Column:
    present = np.array([*map(bool, texts), False])[codes]
    return Column(
        Attribute(name, ColumnType.TEXT), np.where(present, codes, MISSING), np.array(texts, object)
    )
