"""Readable rules for coronary events.

Public names load on first use, so that the command line and the window start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cardiorules.errors import UserError

if TYPE_CHECKING:
    from cardiorules.api.calculator import save_calculator
    from cardiorules.api.models import predict, save_model
    from cardiorules.api.outputs import save_logs, save_report, to_json, to_text
    from cardiorules.api.projects import open_project, save_project
    from cardiorules.api.reading import load
    from cardiorules.api.studies import compare, mine, replay, sweep_costs
    from cardiorules.api.validation import validate
    from cardiorules.estimators import (
        AdditiveClassifier,
        CoxModel,
        LogisticClassifier,
        RiskScoreClassifier,
        TreeClassifier,
        concordance_index,
    )

__all__ = [
    "AdditiveClassifier",
    "CoxModel",
    "LogisticClassifier",
    "RiskScoreClassifier",
    "TreeClassifier",
    "UserError",
    "compare",
    "concordance_index",
    "load",
    "mine",
    "open_project",
    "predict",
    "replay",
    "save_calculator",
    "save_logs",
    "save_model",
    "save_project",
    "save_report",
    "sweep_costs",
    "to_json",
    "to_text",
    "validate",
]


_NAMES_BY_MODULE = {
    "api.calculator": ("save_calculator",),
    "api.models": ("predict", "save_model"),
    "api.outputs": ("save_logs", "save_report", "to_json", "to_text"),
    "api.projects": ("open_project", "save_project"),
    "api.reading": ("load",),
    "api.studies": ("compare", "mine", "replay", "sweep_costs"),
    "api.validation": ("validate",),
    "estimators": (
        "AdditiveClassifier",
        "CoxModel",
        "LogisticClassifier",
        "RiskScoreClassifier",
        "TreeClassifier",
        "concordance_index",
    ),
}


def __getattr__(name: str) -> object:
    for module_name, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"cardiorules.{module_name}"), name)
    raise AttributeError(f"module 'cardiorules' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
