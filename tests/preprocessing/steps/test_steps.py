import json
import re
from pathlib import Path

import numpy as np
import pytest

from cardiorules.errors import UserError
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.steps.serialization import _STEP_TYPES, parse_step, serialize_step
from tests.preprocessing.factories import get_cell_values, make_dataset, make_prepared_data

DATA = make_dataset(
    age=[40, 50, 60, None, 70, 40],
    pain=["dull", "sharp", "none", "dull", None, "dull"],
    num=[0, 1, 2, 0, 4, 0],
)


@pytest.mark.parametrize(
    ("step", "name", "expected"),
    [
        ({"type": "age", "to": "nominal"}, "age", ["40", "50", "60", None, "70", "40"]),
        (
            {"merge": "num", "values": ["1", "2", "4"], "into": "disease"},
            "num",
            ["0", "disease", "disease", "0", "disease", "0"],
        ),
        (
            {"merge": "pain", "values": ["SHARP"], "into": "dull"},
            "pain",
            ["dull", "dull", "none", "dull", None, "dull"],
        ),
        ({"missing": "age", "values": ["50"], "above": 60}, "age", [40, None, 60, None, None, 40]),
        ({"keep": "age", "at_least": 50, "at_most": 60}, "age", [50, 60]),
        ({"keep": "pain", "values": ["dull"]}, "age", [40, None, 40]),
        ({"drop": "pain", "values": ["dull"]}, "age", [50, 60, 70]),
        ({"duplicates": "drop"}, "age", [40, 50, 60, None, 70]),
        ({"fill": "age", "value": "55"}, "age", [40, 50, 60, 55, 70, 40]),
        (
            {"fill": "pain", "value": "unknown"},
            "pain",
            ["dull", "sharp", "none", "dull", "unknown", "dull"],
        ),
        (
            {"bands": "age", "limits": [50, 60]},
            "age",
            ["≤ 50", "≤ 50", "> 50 to 60", None, "> 60", "≤ 50"],
        ),
        (
            {"bands": "age", "limits": [50, 60], "upward": True},
            "age",
            ["< 50", "50 to < 60", "≥ 60", None, "≥ 60", "< 50"],
        ),
    ],
)
def test_step_transforms_column_and_round_trips_through_json(step, name, expected):
    assert get_cell_values(make_prepared_data(DATA, step).table[name]) == expected
    parsed_step = parse_step(json.dumps(step))
    assert serialize_step(parsed_step) == step
    assert parsed_step.describe()


def test_step_from_json_coerces_numbers_and_scalars():
    parsed_step = parse_step('{"merge": "num", "values": 1.0, "into": 2}')
    assert serialize_step(parsed_step) == {"merge": "num", "values": ["1"], "into": "2"}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("merge num", "is not a step"),
        ({"join": "num"}, "exactly one of"),
        ({"merge": "num", "values": [1]}, "needs “into”"),
        ({"merge": "num", "value": [1], "into": "x"}, "has no “value”"),
        ({"merge": "num", "values": [3], "into": "x"}, "no value “3”"),
        ({"keep": "age", "at_least": "old"}, "“at_least” cannot be 'old'"),
        ({"keep": "pain", "at_least": 1}, "needs numbers"),
        ({"keep": "age", "at_least": 99}, "No row is left"),
        ({"type": "pain", "to": "numeric"}, "No value of “pain” is a number"),
        ({"type": "pain", "to": "real"}, "no type “real”"),
        ({"fill": "age", "value": "old"}, "cannot fill its gaps"),
        ({"fill": "num"}, "is the outcome"),
        ({"bands": "age", "limits": [60, 50]}, "larger than the one before"),
        ({"bands": "age", "by": "width", "count": 1e999}, "“count” cannot be"),
        ({"bands": "age", "limits": [50], "count": 3}, "“count” goes only with"),
        ({"bands": "age", "by": "mdl", "upward": True}, "“upward” goes only with"),
        ({"bands": "agee", "by": "mdl"}, "Did you mean “age”"),
    ],
)
def test_invalid_step_raises_user_error(step, message):
    with pytest.raises(UserError, match=message):
        _ = make_prepared_data(DATA, step, class_="num").cohort


def test_later_step_cannot_invalidate_learned_step_column():
    with pytest.raises(UserError, match="A later step changes"):
        make_prepared_data(DATA, {"bands": "age", "by": "mdl"}, {"type": "age", "to": "nominal"})


def test_drop_duplicates_compares_original_rows():
    data = make_dataset(age=[41, 42, 42], y=[0, 0, 0])
    assert (
        len(make_prepared_data(data, {"bands": "age", "limits": 50}, {"duplicates": "drop"}).table)
        == 2
    )


def test_class_emptied_by_row_filter_is_dropped():
    prepared = make_prepared_data(DATA, {"drop": "pain", "values": "none"}, class_="pain")
    assert prepared.cohort.classes == ("dull", "sharp")


def test_removing_step_clears_settings_of_its_output_columns():
    data = make_dataset(x=[1, 2, 3], a=[0, 1, 0], b=[0, 0, 1])
    prepared = make_prepared_data(data, {"combine": ["a", "b"]})
    assert prepare_data(data, prepared.data_config.with_step_removed(0)).data_config.class_ == "b"


@pytest.mark.parametrize(
    "step",
    [
        {"fill": "*"},
        {"fill": "x", "by": "mean"},
        *({"bands": "*", "by": strategy} for strategy in ("width", "frequency", "mdl")),
    ],
)
def test_fit_steps_ignores_test_rows(step):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200).round(3)
    y, kind = (x > 0) * 1, rng.choice(["a", "a", "b", None], 200)
    x[::7] = np.nan
    learned_steps = []
    for _ in range(2):
        prepared = make_prepared_data(make_dataset(x=x, kind=kind, y=y), step)
        transform = prepared.fit_steps(prepared.cohort.take(np.arange(100)))
        learned_steps.append(transform.learned_steps)
        assert (
            transform.learned_steps
            != prepared.fit_steps(prepared.cohort.take(np.arange(100, 200))).learned_steps
        )
        x[100:], y[100:], kind[100:] = x[100:] * 50 + 9, 1 - y[100:], "b"
    assert learned_steps[0] == learned_steps[1]


def test_documented_steps_round_trip_through_json():
    manual = (Path(__file__).parents[3] / "docs" / "preparing-data.md").read_text("utf-8")
    steps = [parse_step(text) for text in re.findall(r"`(\{.*?\})`", manual)]
    assert {type(step) for step in steps} == set(_STEP_TYPES.values())
    assert [parse_step(serialize_step(step)) for step in steps] == steps
