"""The in-place splitter agrees with pyarrow, or declines the block."""

import random

import pytest

from cardiorules.io.block_splitter import _split_in_place, _split_with_pyarrow

PLAIN_CELLS = ["", "1", "2.5", " a b ", "ή", '"a"', '""', '" "']
AWKWARD_CELLS = ['"', '"a,b"', '"a\nb"', '"a""b"', 'a"b"', '"a"b', '","', "1,2", "\n", '"a" ']


def list_cells(split):
    return [
        [text[start:end] for start, end in zip(starts, ends, strict=True)]
        for text, starts, ends in split.columns
    ]


@pytest.mark.parametrize("width", [1, 2, 3])
def test_in_place_split_matches_pyarrow(width):
    rng = random.Random(width)
    for _ in range(400):
        is_plain = rng.random() < 0.3
        cells = PLAIN_CELLS if is_plain else PLAIN_CELLS + rng.sample(AWKWARD_CELLS, 2)
        lines = [",".join(rng.choices(cells, k=width)) + "\n" for _ in range(rng.randint(1, 3))]
        block = "".join(lines).encode()
        if (actual := _split_in_place(block, ",", width)) is None:
            assert not is_plain
            continue
        expected = _split_with_pyarrow(block, ",", width)
        assert list_cells(actual) == list_cells(expected), block
        assert actual.widths.tolist() == expected.widths.tolist()
        assert actual.line_offsets.tolist() == expected.line_offsets.tolist()


def test_long_row_and_short_row_do_not_cancel_out():
    assert _split_in_place(b"1,2,3\n4\n", ",", 2) is None
