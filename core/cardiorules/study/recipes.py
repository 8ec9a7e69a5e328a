"""Option presets that reproduce the published studies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cardiorules.errors import UserError
from cardiorules.models.forest.fitting import FOREST
from cardiorules.models.registry import METHODS
from cardiorules.models.tree.methods import THESIS
from cardiorules.preprocessing.config import DataConfig
from cardiorules.study.config import Options, get_field_names
from cardiorules.study.validation import drop_inapplicable


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    title: str
    summary: str
    citation: str
    options: Mapping[str, Any]
    """Option values, each of which has a control."""

    def apply(self, options: Options) -> dict[str, Any]:
        """Return the recipe's values, keeping from `options` the data section and the seed."""
        preserved_names = (*get_field_names(DataConfig), "seed")
        return drop_inapplicable(
            {name: options.get(name) for name in preserved_names} | {**self.options}
        )


def merge_recipe(name: str, options: Options) -> dict[str, Any]:
    """Return `options` with those values of the recipe `name` that they leave applicable."""
    if name not in RECIPES:
        raise UserError(f"There is no recipe named “{name}”. Choose from {', '.join(RECIPES)}.")
    values = dict(RECIPES[name].options)
    if options.get("test_file") is not None:
        del values["test"]
    merged = {**values, **options}
    if merged["method"] in METHODS:
        merged = drop_inapplicable(merged)
    return {option: merged.get(option) for option in values} | dict(options)


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(
            name="thesis",
            title="The thesis: rules from a pruned tree",
            summary="The thesis's tree, by information gain and its own Laplace pruning, grown on "
            "70% of the patients.",
            citation=THESIS.citation,
            options={
                "method": "thesis",
                "criterion": "information-gain",
                "pruning": "laplace-thesis",
                "test": "split",
                "train_percent": 70,
            },
        ),
        Recipe(
            name="swarm-selection",
            title="Swarm selection with C4.5",
            summary="A particle swarm chooses the attributes for a C4.5 tree.",
            citation="Sheik Abdullah A. A data mining model to predict and analyze the events "
            "related to coronary heart disease using decision trees with particle swarm "
            "optimization for feature selection.",
            options={"method": "c45", "select": "pso", "test": "split"},
        ),
        Recipe(
            name="cost-sensitive",
            title="Cost-sensitive C4.5",
            # The paper's cost of 200 compensates for discarding all but seven of its events.
            summary="ReliefF and a genetic search choose the attributes, and MetaCost counts a "
            "missed event as 10 false alarms. The paper also undersampled to 0.014 and raised the "
            "cost to 200, which on most files leaves too few events to learn from.",
            citation="An efficient predictive model for myocardial infarction using "
            "cost-sensitive J48 model.",
            options={
                "method": "c45",
                "select": "relief-genetic",
                "miss_cost": 10,
                "test": "split",
                "train_percent": 90,
            },
        ),
        Recipe(
            name="rules-svm",
            title="Association rules with a swarm-tuned SVM",
            summary="The attributes that occur in strong association rules go to an SVM that a "
            "particle swarm tunes.",
            citation="Particle swarm optimisation-support vector machine optimised by association "
            "rules for detecting factors inducing heart diseases.",
            options={"method": "svm", "select": "rules", "test": "split"},
        ),
        Recipe(
            name="descriptive-forest",
            title="Descriptive forest",
            summary="A small C4.5 tree for each risk topic, tested on unseen patients where the "
            "paper used its training rows.",
            citation=FOREST.citation,
            options={"method": "forest", "test": "split"},
        ),
    )
}
