"""Makes the synthetic follow-up cohort: `uv run python samples/synthetic_follow_up.py DIRECTORY`.

No patient in it is real. The hazard ratios are invented to be plausible, and prove nothing.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

FILE_NAME = "synthetic-follow-up.csv"
PATIENT_COUNT = 1000
DAYS_PER_YEAR = 365


def generate_frame() -> pd.DataFrame:
    # RandomState gives the same numbers in every version of numpy.
    random = np.random.RandomState(1972)
    noise = random.standard_normal((4, PATIENT_COUNT))
    uniform = random.uniform(size=(4, PATIENT_COUNT))
    age = np.clip(65 + 10 * noise[0], 35, 89).round()
    decades = (age - 65) / 10
    ejection_fraction = np.clip(48 + 10 * noise[1], 15, 70).round()
    egfr = np.clip(74 - 7 * decades + 17 * noise[2], 15, 120).round()
    systolic = np.clip(132 + 3 * decades + 18 * noise[3], 85, 200).round()
    is_male, has_diabetes, is_smoker = uniform[:3] < [[0.7], [0.27], [0.3]]
    vessel_count = 1 + np.searchsorted([0.48, 0.79], uniform[3])

    log_hazard = (
        np.log(1.5) * decades
        + np.log(1.8) * (48 - ejection_fraction) / 10
        + np.log(1.15) * (74 - egfr) / 10
        + np.log(2.0) * has_diabetes
        + np.log(1.6) * is_smoker
        + np.log(1.4) * (vessel_count - 1)
    )
    years = np.array(
        [
            # Censoring: the end of the study after a staggered entry, or an earlier dropout.
            np.minimum(random.uniform(2, 9, PATIENT_COUNT), random.exponential(40, PATIENT_COUNT)),
            random.exponential(32 / np.exp(log_hazard)),
            random.exponential(60 / 2**decades),
        ]
    )
    return pd.DataFrame(
        {
            "Patient ID": [f"SYN-{number:04}" for number in range(1, PATIENT_COUNT + 1)],
            "Age": age.astype(int),
            "Sex": np.where(is_male, "Male", "Female"),
            "Diabetes": np.where(has_diabetes, "Yes", "No"),
            "Smoker": np.where(is_smoker, "Yes", "No"),
            "Systolic BP": systolic.astype(int),
            "Ejection fraction": ejection_fraction.astype(int),
            "eGFR": egfr.astype(int),
            "Diseased vessels": vessel_count,
            "Follow-up (days)": np.ceil(DAYS_PER_YEAR * years.min(axis=0)).astype(int),
            "Non-cardiac death": np.where(years.argmin(axis=0) == 2, "Yes", "No"),
            "MACE": np.where(years.argmin(axis=0) == 1, "Yes", "No"),
        }
    )


if __name__ == "__main__":
    generate_frame().to_csv(Path(sys.argv[1]) / FILE_NAME, index=False, lineterminator="\n")
