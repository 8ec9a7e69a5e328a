"""Calibration of the risks given to held-out patients: `python -m benchmarks.patient_risks`.

Each row pools the test patients of several 70/30 splits. The command fails if a calibration slope
is outside 0.8 to 1.25, or a mean risk is more than 2 points from the observed rate.
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

import cardiorules
from benchmarks.datasets import get_cardiac_path
from cardiorules.evaluation.curves import RiskDistribution
from cardiorules.evaluation.predictions import Predictions
from cardiorules.models.registry import METHODS
from cardiorules.study.deployment import build_predictor

RUN_COUNT = 10
VARIANTS: dict[str, dict[str, Any]] = {
    **{
        name: {"method": name}
        for name, method in METHODS.items()
        if method.predicts and not method.needs_times
    },
    "thesis, MetaCost": {"method": "thesis", "miss_cost": 5},
    "c45, MetaCost": {"method": "c45", "miss_cost": 5},
    **{
        f"{name}, undersampled": {"method": name, "undersample": 1}
        for name in ("compact", "c45", "score")
    },
}


def predict_test_patients(dataset_name: str, options: dict[str, Any]) -> Predictions:
    """Return the pooled predictions of each run's deployed model for its test patients."""
    result = cardiorules.mine(
        get_cardiac_path(dataset_name), runs=RUN_COUNT, test="split", **options
    )
    parts = []
    for run in result.runs:
        pipeline, test = build_predictor(result, run).pipeline, result.get_final_split(run)[1]
        assert test is not None and test.row_indices is not None
        features = pipeline.transform.apply(result.prepared.data.take(test.row_indices))
        parts.append(replace(pipeline.predict(features), outcome=test.outcome))
    return Predictions.concatenate(parts).classified


def main() -> int:
    print("| Data | Method | Slope | Mean risk | Observed | Met |\n|---|---|---|---|---|---|")
    failure_count = 0
    for dataset_name in sys.argv[1:] or ("heart918", "framingham"):
        for title, options in VARIANTS.items():
            predictions = predict_test_patients(dataset_name, options)
            event = predictions.outcome.event
            assert event is not None
            distribution = RiskDistribution.from_predictions(predictions, event)
            slope = distribution.compute_calibration_slope()
            mean, observed = predictions.risks.mean(), np.mean(predictions.actual == event)
            is_met = 0.8 <= slope <= 1.25 and abs(mean - observed) <= 0.02
            failure_count += not is_met
            print(
                f"| {dataset_name} | {title} | {slope:.2f} | {mean:.1%} | {observed:.1%} | "
                f"{'yes' if is_met else 'no'} |",
                flush=True,
            )
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
