"""How well the compact tree and the risk score predict: python -m benchmarks.quality [SEED]

The folds are scikit-learn's RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=SEED),
with a seed of 0 unless another is given. The two large sets use only the first fold.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.cohorts import load_cardiac_cohort, load_cohort
from benchmarks.timing import SHARED_DIRECTORY
from cardiorules.data.cohort import Cohort
from cardiorules.models.additive import ADDITIVE
from cardiorules.models.base import Classifier, Method, MethodOptions
from cardiorules.models.risk_score.fitting import RISK_SCORE
from cardiorules.models.tree.compact import COMPACT, fit_compact_tree
from cardiorules.models.tree.methods import C45
from cardiorules.progress import Progress

CARDIAC_DATASETS = (
    "heart918", "cleveland", "hungarian", "saheart", "framingham",
    "alizadeh", "heartfailure", "mi-death", "cardio70k", "brfss",
)  # fmt: skip
_MIN_LARGE_ROW_COUNT = 50_000

FitFunction = Callable[[Cohort], Classifier]


@dataclass(frozen=True)
class QualityMetrics:
    auc: float
    accuracy: float
    rules: float
    conditions: float
    slope: float


def measure_quality(fit: FitFunction, cohort: Cohort, seed: int) -> QualityMetrics:
    """Return means over the folds, and the calibration slope of all their predictions pooled."""
    events = cohort.outcome.codes == cohort.event
    splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=seed)
    folds = islice(
        splitter.split(events, events), 1 if len(cohort) > _MIN_LARGE_ROW_COUNT else None
    )
    fold_metrics, actual_parts, risks = [], [], []
    for train, test in folds:
        model = fit(cohort.take(train))
        risk = model.predict_proba(cohort.predictors.take(test))[:, cohort.event]
        accuracy = np.mean((risk > 0.5) == events[test])
        rule_count = len(model.rules)
        conditions = sum(len(rule.conditions) for rule in model.rules) / max(rule_count, 1)
        fold_metrics.append((roc_auc_score(events[test], risk), accuracy, rule_count, conditions))
        actual_parts.append(events[test])
        risks.append(risk)
    log_odds = logit(np.concatenate(risks).clip(1e-4, 1 - 1e-4))[:, None]
    slope = LogisticRegression(C=1e9).fit(log_odds, np.concatenate(actual_parts)).coef_.item()
    return QualityMetrics(*np.mean(fold_metrics, axis=0), slope)


def _make_default_fit(method: Method) -> FitFunction:
    return lambda cohort: method.fit(cohort, MethodOptions(**method.defaults), 1, Progress())


def _fit_without_teacher(cohort: Cohort) -> Classifier:
    return fit_compact_tree(
        cohort, MethodOptions(**COMPACT.defaults), 1, Progress(), fit_teacher=None
    )


_MODELS: Mapping[str, FitFunction] = {
    "Compact tree": _make_default_fit(COMPACT),
    "Without teacher": _fit_without_teacher,
    "Risk score": _make_default_fit(RISK_SCORE),
    "Additive": _make_default_fit(ADDITIVE),
    "C4.5": _make_default_fit(C45),
}
_TABLES = {
    "auc": ("AUC", ".3f"),
    "accuracy": ("Accuracy at a threshold of 0.5", ".3f"),
    "rules": ("Rules", ".1f"),
    "conditions": ("Conditions per rule", ".2f"),
    "slope": ("Calibration slope", ".2f"),
}


def _print_tables(suite: str, cohorts: Iterable[tuple[str, Cohort]], seed: int) -> None:
    rows = {
        name: [measure_quality(fit, c, seed) for fit in _MODELS.values()] for name, c in cohorts
    }
    for field, (title, style) in _TABLES.items():
        cells = {name: [getattr(item, field) for item in row] for name, row in rows.items()}
        cells["Mean"] = np.mean(list(cells.values()), axis=0)
        print(f"\n{title}, {suite}\n\n| Set | {' | '.join(_MODELS)} |")
        print("|---" * (len(_MODELS) + 1) + "|")
        for name, values in cells.items():
            print(f"| {name} | {' | '.join(format(value, style) for value in values)} |")


def main(seed: int = 0) -> None:
    if not SHARED_DIRECTORY.exists():
        sys.exit("The data sets are read from ../shared/data, which is not beside the project.")
    _print_tables(
        "cardiac suite", ((name, load_cardiac_cohort(name)) for name in CARDIAC_DATASETS), seed
    )
    uci = (
        (path.stem, load_cohort(path))
        for path in sorted((SHARED_DIRECTORY / "data" / "uci").glob("*.arff"))
    )
    _print_tables("two-class UCI sets", (item for item in uci if len(item[1].classes) == 2), seed)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
