"""Every selection method on pure noise, where an honest accuracy is about 50%.

Run with `python -m benchmarks.selection_on_noise`. It fails if any lies outside 45–55%.
"""

import sys

import numpy as np

import cardiorules
from cardiorules.feature_selection.registry import SELECTORS
from tests.feature_selection.cohorts import make_noise_cohort, to_dataset

DATASET_COUNT = 10
FOLD_COUNT = 3


def main() -> int:
    print(
        f"C4.5 by {FOLD_COUNT}-fold cross-validation on {DATASET_COUNT} sets of 100 rows "
        "and 200 attributes"
    )
    print(f"{'Selection':<16}{'Reported':>10}{'Own best':>10}")
    reported = []
    for name in SELECTORS:
        options = {"method": "c45", "select": name, "test": "cv", "folds": FOLD_COUNT}
        runs = [
            cardiorules.mine(to_dataset(make_noise_cohort(seed)), **options).runs[0]
            for seed in range(DATASET_COUNT)
        ]
        reported.append(np.mean([run.predictions.accuracy for run in runs]))
        own = [run.final.pipeline.selection.best_score for run in runs]
        best = "–" if None in own else f"{np.mean(own):.1%}"
        print(f"{name:<16}{reported[-1]:>10.1%}{best:>10}", flush=True)
    return int(not all(0.45 <= accuracy <= 0.55 for accuracy in reported))


if __name__ == "__main__":
    sys.exit(main())
