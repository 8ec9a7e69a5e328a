"""A date exported as an Excel serial number is not a predictor."""

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.roles import Role


@pytest.mark.parametrize(
    ("name", "low", "high", "expected"),
    [
        ("xq", 44_000, 45_500, Role.DATE),
        ("Aufnahmedatum", 45_020, 45_026, Role.DATE),
        ("born", 9_000, 30_000, Role.DATE),
        ("income", 15_000, 90_000, Role.PREDICTOR),
        ("age", 11_000, 24_000, Role.PREDICTOR),
        ("platelets", 33_000, 450_000, Role.PREDICTOR),
    ],
)
def test_serial_is_found_by_name_or_range(name, low, high, expected):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(low, high, 200), "sbp": rng.integers(100, 180, 200)})
    data = cardiorules.load(frame.assign(death=rng.choice(["yes", "no"], 200)))
    assert prepare_data(data, DataConfig()).roles[name] is expected
    assert prepare_data(data, DataConfig(restore=(name,))).roles[name] is Role.PREDICTOR
