"""A measure's threshold must lie in the measure's range."""

import numpy as np
import pytest

from cardiorules.errors import UserError
from cardiorules.rules.measures import MEASURES, ContingencyTable
from cardiorules.study.validation import build_config


@pytest.mark.parametrize(
    ("name", "minimum", "expected"),
    [
        ("confidence", 60, "from 0 to 1, not 60. For 60%, give 0.6"),
        ("support", -0.1, "from 0 to 1"),
        ("lift", -1, "0 or more"),
    ],
)
def test_a_threshold_outside_the_range_is_refused(name, minimum, expected):
    with pytest.raises(UserError, match=expected):
        build_config(at_least={name: minimum})


@pytest.mark.parametrize("name", list(MEASURES))
def test_every_value_of_a_measure_is_in_its_range(name):
    cells = np.random.default_rng(1).integers(0, 6, (4, 2000)).astype(float)
    values, (low, high) = (
        MEASURES[name].compute(ContingencyTable(*cells)),
        MEASURES[name].value_range,
    )
    assert low <= np.nanmin(values) < np.nanmax(values) <= high
