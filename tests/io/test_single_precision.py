import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.io.parsing.single_precision import restore_decimal_values


@pytest.mark.parametrize("decimals", [2, 4, 60])
def test_restored_values_are_the_shortest_decimals(decimals):
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000) * 10.0 ** rng.integers(-20, 5, 5000)
    narrowed = np.append(values.round(decimals), 2.0 ** np.arange(-60, -20)).astype(np.float32)
    restored = restore_decimal_values(Column.from_numbers("x", narrowed)).to_numbers()
    is_changed = restored != narrowed
    assert is_changed.sum() > 1000
    assert restored[is_changed].tolist() == [float(str(value)) for value in narrowed[is_changed]]


def test_a_restored_value_merges_with_its_64_bit_form():
    column = Column.from_numbers("x", [5.7, np.float32(5.7), np.nan, 1e300, 0.5])
    restored = restore_decimal_values(column)
    assert restored.levels.tolist() == [0.5, 5.7, 1e300]
    assert restored.codes.tolist() == [1, 1, -1, 2, 0]
