from pathlib import Path

import pytest

from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.resources import get_samples_directory
from cardiorules.study.options import OPTIONS
from cardiorules.study.recipes import RECIPES, merge_recipe
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_recipe_sets_public_options_and_exceeds_minimum_auc(recipe):
    assert recipe.options.keys() <= OPTIONS.keys()
    result = run_study(
        read_table(get_samples_directory() / "cleveland.arff"), build_config(recipe.apply({}))
    )
    assert {name: result.config.to_options()[name] for name in recipe.options} == recipe.options
    assert result.runs[0].final.is_held_out
    assert result.runs[0].scores["auc"].value > 0.65


def test_apply_preserves_only_data_options_and_seed():
    previous_options = {
        "class_": "MI",
        "seed": 7,
        "max_rules": 4,
        "miss_cost": 3,
        "test": "file",
        "test_file": Path("other.csv"),
    }
    assert RECIPES["swarm-selection"].apply(previous_options) == {
        "class_": "MI",
        "seed": 7,
        "method": "c45",
        "select": "pso",
        "test": "split",
    }


@pytest.mark.parametrize(
    "overrides",
    [{"miss_cost": 50}, {"test": "cv"}, {"test_file": "other.csv"}, {"method": "score"}],
)
def test_merge_recipe_prefers_explicit_options(overrides):
    options = merge_recipe("cost-sensitive", overrides)
    assert overrides.items() <= options.items()
    assert build_config(options).decision.miss_cost == overrides.get("miss_cost", 10)


def test_merge_recipe_rejects_unknown_name():
    with pytest.raises(UserError, match=r"“stew”.*thesis"):
        merge_recipe("stew", {})
