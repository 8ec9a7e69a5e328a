"""The methods as scikit-learn estimators."""

from cardiorules.estimators.regression import AdditiveClassifier, LogisticClassifier
from cardiorules.estimators.rules import RiskScoreClassifier, TreeClassifier
from cardiorules.estimators.survival import CoxModel, concordance_index

__all__ = [
    "AdditiveClassifier",
    "CoxModel",
    "LogisticClassifier",
    "RiskScoreClassifier",
    "TreeClassifier",
    "concordance_index",
]
