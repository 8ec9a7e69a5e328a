"""Seeded synthetic patients for tests."""

import numpy as np
import pandas as pd


def make_patients(row_count=400, seed=0, missing_rate=0.0, has_signal=True):
    """With signal, smokers over 60 are at high risk, and high cholesterol adds a little."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(35, 86, row_count).astype(float),
            "smoker": random.choice(["no", "yes"], row_count),
            "cholesterol": random.normal(5.5, 1, row_count).round(1),
            "pain": random.choice(["atypical", "none at all", "typical"], row_count),
            "sbp": random.normal(135, 18, row_count).round(),
        }
    )
    planted = (frame.age > 60) & (frame.smoker == "yes")
    risk = 0.1 + 0.6 * planted + 0.2 * (frame.cholesterol > 6.2) if has_signal else 0.3
    frame = frame.mask(random.random(frame.shape) < missing_rate)
    return frame.assign(event=np.where(random.random(row_count) < risk, "yes", "no"))
