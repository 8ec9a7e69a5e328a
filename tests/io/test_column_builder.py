from decimal import Decimal

import numpy as np
import pytest

from cardiorules.io.column_builder import ColumnBuilder


def parse_blocks(*blocks, decimal="."):
    builder = ColumnBuilder(decimal)
    for texts in blocks:
        sizes = np.array([len(text) for text in texts], np.int32)
        ends = sizes.cumsum(dtype=np.int32)
        builder.append_cells("".join(texts).encode(), ends - sizes, ends)
    cells = builder.build_column("x")
    levels = [*cells.numbers.tolist(), *cells.strings]
    return [levels[code] for code in cells.codes]


def test_decimals_are_read_exactly_as_float_reads_them():
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=20_000) * 10.0 ** rng.integers(-70, 14, 20_000)).tolist()
    halfway = [(Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2 for x in numbers]
    texts = [
        template.format(x) for template in ("{!r}", "{:.3f}", "{:.15E}", "{:.18e}") for x in numbers
    ]
    texts += [f"{x:.18e}" for x in halfway] + ["9.007199254740993e+15", "0e-30", "1e+22", "1e+23"]
    parsed = parse_blocks(texts)
    assert [float(value) for value in parsed] == [float(text) for text in texts]
    # Only values with ambiguous rounding fall back to Python.
    assert sum(isinstance(value, str) for value in parsed[:80_000]) < 800


@pytest.mark.parametrize(
    "text", ["", "-", ".", "007", "1.2.3", "1e", "1e+", "1ex5", "1e-5x", "1,5", "1234567890123456"]
)
def test_other_tokens_are_kept_as_strings(text):
    assert parse_blocks(["1", text, text]) == [1, text, text]


def test_blocks_join_without_losing_precision():
    assert parse_blocks(["1", "a"], ["0.1", "b", "a"], ["16777217"]) == [
        1,
        "a",
        0.1,
        "b",
        "a",
        16777217,
    ]
    assert parse_blocks(["a"], ["b"], ["0.1"], ["a"]) == ["a", "b", 0.1, "a"]
    assert parse_blocks(["1,5", "1.5"], decimal=",") == [1.5, "1.5"]
    assert parse_blocks(["1.0"], decimal=None) == ["1.0"]


@pytest.mark.parametrize(
    "blocks",
    [
        [["1", "-128"], ["128", "3"], ["0.5"], ["0.1"]],
        [["1", "127"], ["x", "0"], ["256"]],
        [["x"], ["0", "1"]],
        [["0", "1"], ["1e+40", "x"]],
    ],
)
def test_values_survive_each_widening_of_the_storage(blocks):
    expected = [text if text == "x" else float(text) for block in blocks for text in block]
    assert parse_blocks(*blocks) == expected
