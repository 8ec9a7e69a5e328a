import math
import operator
import re

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.reporting.text import formatting
from cardiorules.reporting.text.formatting import RuleFormatter
from cardiorules.rules.rule import Condition
from tests.reporting.helpers import get_column_cells, make_result_view
from tests.synthetic import make_patients

DATA = Dataset.from_columns(
    Column.from_numbers("age", [40, 50, 60]),
    Column.from_numbers("ldl", [2.5, math.nan, 4]),
    Column.from_numbers("male", [0, 1, 1]),
    Column.from_numbers("seen", [0, 86_400, 172_800], ColumnType.DATE),
    Column.from_labels("pain", ["typical", "sharp or dull", "missing"]),
    Column.from_labels("band", ["≤ 50", "> 50", "> 50"]),
    Column.from_codes(
        Attribute("TC", ColumnType.NOMINAL, ("D", "H"), ("< 200", "> 240")), [0, 1, 1]
    ),
    Column.from_labels("ward", "abc", "abcdefghi"),
)


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (Condition("age", low=55), "age > 55"),
        (Condition("age", low=45, high=55), "45 < age ≤ 55"),
        (Condition("age", None, 45, 55, True, False), "45 ≤ age < 55"),
        (Condition("age", high=55, or_missing=True), "age ≤ 55"),
        (Condition("ldl", high=0.1 + 0.2, or_missing=True), "ldl ≤ 0.30000000000000004 or missing"),
        (Condition("ldl"), "ldl is known"),
        (Condition("age", (), or_missing=True), "age is missing"),
        (Condition("male", low=0), "male = 1"),
        (Condition("male", high=0.5), "male = 0"),
        (Condition("seen", low=86_400), "seen > 1970-01-02"),
        (Condition("pain", ("typical", "sharp or dull")), "pain = typical or “sharp or dull”"),
        (Condition("pain", ("missing",)), "pain = “missing”"),
        (Condition("band", ("≤ 50",)), "band ≤ 50"),
        (Condition("TC", ("D",)), "TC = D (< 200)"),
        (Condition("ward", tuple("abcdefg")), "ward = any value but {h, i}"),
    ],
)
def test_format_condition_returns_clinical_notation(condition, text):
    assert RuleFormatter.from_datasets(DATA).format_condition(condition) == text


def test_format_conditions_parenthesizes_disjunctions():
    conditions = (Condition("age", low=55), Condition("ldl", low=3, or_missing=True))
    assert (
        RuleFormatter.from_datasets(DATA).format_conditions(conditions)
        == "age > 55 AND (ldl > 3 or missing)"
    )
    assert RuleFormatter.from_datasets(DATA).format_conditions(()) == "All patients"


@pytest.mark.parametrize(
    ("values", "bounds", "text"),
    [
        ([0, 1, 2, 3], {"high": 0}, "x = 0"),
        ([0, 1, 2, 3], {"low": 0, "high": 2, "high_included": False}, "x = 1"),
        ([0, 1, 2, 3], {"low": 2.5}, "x = 3"),
        ([0, 1, 2, 3], {"low": 0, "high": 2}, "0 < x ≤ 2"),
        ([0, 1, 2, 3], {"low": 0.5, "high": 2.5}, "1 ≤ x ≤ 2"),
        ([0, 1, 1.5, 3], {"high": 0}, "x ≤ 0"),
        ([29, 54, 55, 77], {"low": 54, "high": 55}, "x = 55"),
        ([29, 54, 55, 77], {"high": 29}, "x ≤ 29"),
    ],
)
def test_format_condition_reduces_single_integer_range_to_equality(values, bounds, text):
    data = Dataset.from_columns(Column.from_numbers("x", values))
    assert RuleFormatter.from_datasets(data).format_condition(Condition("x", **bounds)) == text


def test_from_datasets_infers_integer_range_from_all_datasets():
    other = Dataset.from_columns(Column.from_numbers("male", [0, 1, 2]))
    formatter = RuleFormatter.from_datasets(DATA.select(["male"]), other)
    assert formatter.format_condition(Condition("male", low=0)) == "male > 0"


@pytest.mark.parametrize(
    ("fraction", "text"),
    [
        (0, "0%"),
        (0.004, "0.4%"),
        (1e-5, "<0.1%"),
        (0.998, "99.8%"),
        (0.99999, ">99.9%"),
        (1, "100%"),
    ],
)
def test_format_percent_never_rounds_to_zero_or_hundred(fraction, text):
    assert formatting.format_percent(fraction) == text


def test_format_decimal_handles_nan_infinity_and_negative_zero():
    assert [formatting.format_decimal(x) for x in (math.nan, math.inf, -1e-9)] == [
        "–",
        "∞",
        "0.000",
    ]
    assert formatting.format_estimate(0.5, math.nan, math.nan) == "0.500"


OPERATORS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge}


def _evaluate_rule_text(text, frame):
    """Parse the formatted rule `text` and return the mask of matching rows in `frame`."""
    mask = np.ones(len(frame), bool)
    for part in (part.strip("()") for part in text.split(" AND ")):
        values = frame[next(name for name in frame if re.search(rf"\b{name}\b", part))]
        or_missing, part = part.endswith(" missing"), part.removesuffix(" or missing")
        tokens = part.split()
        if tokens[1] == "is":
            condition_mask = values.notna() & (tokens[2] == "known")
        elif tokens[1] == "=":
            labels = part.split(" = ")[1].split(" or ")
            condition_mask = values.isin([float(x) if x[0].isdigit() else x for x in labels])
        else:
            condition_mask = OPERATORS[tokens[-2]](values, float(tokens[-1]))
            condition_mask &= (
                OPERATORS[tokens[1]](float(tokens[0]), values) if len(tokens) == 5 else True
            )
        mask &= condition_mask | (values.isna() & or_missing)
    return mask


@pytest.mark.parametrize("method", ["thesis", "compact"])
@pytest.mark.parametrize("seed", range(3))
def test_formatted_rule_selects_same_rows_as_model(method, seed):
    frame = make_patients(200, seed, missing_rate=0.1 * seed)
    frame["cholesterol"] *= math.pi
    frame["age"] //= 10
    view = make_result_view(frame, method=method, test="training")
    rule_indices = view.run.model.rules.assign_rows(view.result.cohort.predictors)
    texts = get_column_cells(view.rule_tables.train, "If")
    assert len(texts) > 1
    for index, text in enumerate(texts):
        assert (_evaluate_rule_text(text, frame) == (rule_indices == index)).all(), text
