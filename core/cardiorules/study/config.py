"""The resolved description of a study, shared by the window, the command line and Python."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

from cardiorules.data.source import ReadOptions
from cardiorules.evaluation.decision import CostMatrix
from cardiorules.models.base import Method, MethodOptions
from cardiorules.models.registry import METHODS
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.matching import ManualPairs

Options = Mapping[str, Any]
"""Option values as the user gave them, keyed by public name. An absent key or None is unset."""

_Section = TypeVar("_Section")


@dataclass(frozen=True, kw_only=True)
class PreprocessingConfig:
    """What is done to the training rows of each split before the method is fitted."""

    select: str | None = None
    undersample: float | None = None


@dataclass(frozen=True, kw_only=True)
class ModelConfig(MethodOptions):
    """A key of `METHODS`, with that method's options."""

    method: str


@dataclass(frozen=True, kw_only=True)
class ValidationConfig:
    """A key of `VALIDATION_SCHEMES`, with that scheme's options. The other options are None."""

    test: str
    train_percent: float | None = None
    folds: int | None = None
    repeats: int | None = None
    resamples: int | None = None
    test_file: Path | None = None
    test_reading: ReadOptions | None = None
    pairs: ManualPairs = ()
    """The test file's columns and labels that the user matched to the study's."""
    runs: int = 1
    seed: int

    @property
    def seeds(self) -> range:
        """The seed of each run."""
        return range(self.seed, self.seed + self.runs)


@dataclass(frozen=True, kw_only=True)
class DecisionConfig:
    """How probabilities become classes, and the prevalence for restated predictive values."""

    threshold: float | None = None
    miss_cost: float | None = None
    costs: CostMatrix | None = None
    prevalence: float | None = None

    @property
    def has_unequal_costs(self) -> bool:
        return self.costs is not None or self.miss_cost not in (None, 1)


@dataclass(frozen=True, kw_only=True)
class StudyConfig:
    """Validated options with their defaults filled in. Create one with `build_config`.

    Each field of each section has the name of a public option.
    """

    data: DataConfig
    preprocessing: PreprocessingConfig
    model: ModelConfig
    validation: ValidationConfig
    decision: DecisionConfig

    @property
    def method(self) -> Method:
        return METHODS[self.model.method]

    @property
    def uses_metacost(self) -> bool:
        """Whether costs are learned by MetaCost. Other methods move their threshold instead."""
        return self.decision.has_unequal_costs and self.method.is_majority_tree

    def to_options(self) -> dict[str, Any]:
        """Return every option's value. `build_config` rebuilds an equal config from them."""
        sections = get_field_values(self).values()
        return {
            name: value for section in sections for name, value in get_field_values(section).items()
        }


def get_field_values(section: Any) -> dict[str, Any]:
    """Return the fields of the dataclass instance `section`, without converting nested values."""
    return {field.name: getattr(section, field.name) for field in fields(section)}


def get_field_names(section_type: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(section_type))


def build_section(section_type: type[_Section], options: Options) -> _Section:
    """Create the dataclass `section_type` from the `options` that name its fields and are set."""
    names = get_field_names(section_type)
    return section_type(**{name: options[name] for name in names if options.get(name) is not None})


OPTION_NAMES = tuple(
    name
    for section_type in (
        DataConfig,
        PreprocessingConfig,
        ModelConfig,
        ValidationConfig,
        DecisionConfig,
    )
    for name in get_field_names(section_type)
)
