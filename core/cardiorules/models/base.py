"""The interfaces through which a method is fitted, evaluated, logged and saved."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Schema
from cardiorules.evaluation.predictions import UNCLASSIFIED
from cardiorules.evaluation.splitters import Split
from cardiorules.models.coefficients import Coefficient
from cardiorules.models.value_distribution import CutPoint, ValueDistribution
from cardiorules.progress import Progress
from cardiorules.records.base import Record
from cardiorules.rules.rule_set import RuleList, RuleSet
from cardiorules.stats.inference import EstimateArray


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """Hyperparameters of the methods. None selects the method's default."""

    criterion: str | None = None
    pruning: str | None = None
    min_leaf: int | None = None
    pruning_confidence: float | None = None
    max_rules: int | None = None
    max_conditions: int | None = None
    min_support: float | None = None
    min_confidence: float | None = None
    redundant_rules: bool | None = None
    at_least: Mapping[str, float] = field(default_factory=dict)
    """The minimum value of each measure that a rule needs on the training rows."""
    only_class: str | None = None
    reference: Mapping[str, str] = field(default_factory=dict)
    """A regression's reference label for each of some nominal predictors."""
    per: Mapping[str, float] = field(default_factory=dict)
    """The step that a regression's ratio is given for, for each of some numeric predictors."""
    spline: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    """The predictors that a score or a selection must keep."""


class Model:
    """A fitted model. It stores no training rows unless it must (an SVM).

    Input data has the training columns, looked up by name, with the same nominal values in the same
    order. Labels absent from training come after those.
    """

    @property
    def rules(self) -> RuleSet:
        return RuleList()

    @property
    def notes(self) -> tuple[str, ...]:
        """User-facing notes on what the fit selected or excluded."""
        return ()


class Classifier(Model, ABC):
    """A model that predicts. It may also implement the protocols below."""

    @abstractmethod
    def predict_proba(self, data: Dataset) -> FloatArray:
        """Return shape (row_count, class_count) probabilities; NaN for an unclassified row."""

    def predict_classes(self, data: Dataset, probabilities: FloatArray) -> IntArray:
        """Return the model's own class for each row, used when no risk threshold is set."""
        return np.where(np.isnan(probabilities[:, 0]), UNCLASSIFIED, probabilities.argmax(axis=1))

    def get_used_attributes(self, schema: Schema) -> set[str]:
        """Return the names in the training `schema` that a prediction can depend on."""
        return {attribute.name for attribute in schema}

    def get_value_distribution(self) -> ValueDistribution | None:
        """Return the distribution over which `predict_proba` averages unknown values, if any."""
        return None

    def get_cell_boundaries(self) -> dict[str, list[CutPoint]]:
        """Return the cut points of each numeric attribute, with the side that includes each."""
        boundaries: dict[str, list[CutPoint]] = {}
        for item in (condition for rule in self.rules for condition in rule.conditions):
            bounds = (item.low, not item.low_included), (item.high, item.high_included)
            boundaries.setdefault(item.attribute, []).extend(
                bound for bound in bounds if math.isfinite(bound[0])
            )
        return boundaries

    def get_cut_points(self) -> dict[str, list[float]]:
        """Return the values of each numeric attribute at which the prediction is discontinuous."""
        return {
            name: [value for value, _ in boundaries]
            for name, boundaries in self.get_cell_boundaries().items()
        }


@runtime_checkable
class Explainable(Protocol):
    """A classifier whose predictions come from rules with training counts."""

    @abstractmethod
    def get_class_counts(self, data: Dataset) -> FloatArray:
        """Return, for each row, the training count of each class behind its prediction."""

    @abstractmethod
    def match_rules(self, data: Dataset) -> tuple[IntArray, Sequence[tuple[int, ...]]]:
        """Return each row's index into a list of distinct tuples of rule indices, and that list."""


@runtime_checkable
class Serializable(Protocol):
    """A classifier that can be saved in a model file."""

    @abstractmethod
    def to_record(self) -> Record:
        """Return the `Method.record_type` from which `Method.restore` rebuilds the model."""


@runtime_checkable
class HasCoefficients(Protocol):
    """A model with a table of coefficients, which every output shows."""

    @property
    def coefficients(self) -> Sequence[Coefficient]:
        """The estimate for each term."""


@runtime_checkable
class HasRiskIntervals(Protocol):
    """A classifier whose own standard errors give the interval of a risk."""

    @abstractmethod
    def estimate_risks(self, data: Dataset) -> EstimateArray:
        """Return each row's risk of the event with its 95% limits."""


@runtime_checkable
class HasIncidence(Protocol):
    """A classifier with its own model of risk over time."""

    @abstractmethod
    def predict_incidence(self, data: Dataset, times: FloatArray) -> FloatArray:
        """Return shape (row_count, time_count) risks; NaN beyond the training rows' follow-up."""


class RuleClassifier(Classifier, Explainable, Serializable):
    """A classifier that predicts from its rules alone."""

    def get_used_attributes(self, schema: Schema) -> set[str]:
        return {condition.attribute for rule in self.rules for condition in rule.conditions}


SubsetScorer = Callable[[Sequence[int]], float]
"""Maps predictor indices to cross-validated accuracy. Thread-safe."""


@dataclass(frozen=True, kw_only=True)
class Method:
    """A learning method. Its module must not import numba, scipy or scikit-learn at load time."""

    name: str
    title: str
    summary: str
    """One sentence for a clinician."""
    citation: str = ""
    fit: Callable[[Cohort, MethodOptions, int, Progress], Model]
    """Called with the training rows, options filled in from `defaults`, and a seed."""
    fit_final: Callable[[Cohort, MethodOptions, int, Progress], Model] | None = None
    """Replaces `fit` for the model that is reported, if that needs more work than a fold's."""
    defaults: Mapping[str, object] = field(default_factory=dict)
    """The `MethodOptions` that apply, with their defaults; None is chosen from the data."""
    default_test: str = "split"
    """The testing method if the user chooses none."""
    prunings: tuple[str, ...] = ()
    noun: str = "tree"
    """What the model is called in a sentence."""
    predicts: bool = True
    has_rules: bool = True
    has_terms: bool = False
    """Whether it is a regression, which takes the options `reference`, `per` and `spline`."""
    uses_include: bool = False
    """Whether `fit` chooses among the predictors, and keeps those in the option `include`."""
    grows_tree: bool = False
    """Whether its model is one `Tree`."""
    has_subtasks: bool = False
    """Whether `fit` spends its time in `dispatch_subtasks`, which a cluster's workers can share."""
    needs_event: bool = False
    uses_times: bool = False
    """Whether `fit` takes a `SurvivalOutcome`. Otherwise it gets the status at the horizon."""
    needs_times: bool = False
    uses_threshold: bool = False
    """Whether the event is predicted from the training rows' event rate upwards by default."""
    make_subset_scorer: Callable[[Cohort, MethodOptions, Sequence[Split]], SubsetScorer] | None = (
        None
    )
    """Builds a scorer from the cross-validation splits. Required by wrapper feature selection."""
    record_type: type[Record] | None = None
    """Declares the keys that a model file stores for the model. Given together with `restore`."""
    restore: Callable[[Any, Schema], Classifier] | None = None
    """Rebuilds a model from a `record_type` and its predictors, or raises `RecordError`.

    None if the model cannot be saved.
    """
    get_runtime_warning: Callable[[Cohort], str | None] | None = None
    """Returns a warning to show before a slow fit on the cohort, or None."""

    @property
    def is_majority_tree(self) -> bool:
        """Whether the default prediction is the majority class of a tree leaf."""
        return self.grows_tree and not self.uses_threshold
