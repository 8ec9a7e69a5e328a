"""Synthetic German, Spanish and Greek exports are settled without a question."""

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.roles import Role

_RNG = np.random.default_rng(3)
AGES, IS_DEAD = _RNG.integers(40, 90, 400), _RNG.random(400) < 0.3
DAYS = np.where(IS_DEAD, _RNG.integers(5, 900, 400), _RNG.integers(700, 1500, 400))


def prepare_columns(columns):
    return prepare_data(cardiorules.load(pd.DataFrame(columns)), DataConfig())


@pytest.mark.parametrize("time_name", ["Beobachtungsdauer", "Überlebenszeit (Tage)"])
def test_german_compounds_are_not_predictors(time_name):
    causes = np.where(IS_DEAD, np.tile(["kardial", "Tumor"], 200), "keine")
    prepared = prepare_columns(
        {"Alter": AGES, time_name: DAYS, "Todesursache": causes, "Verstorben": 1 * IS_DEAD}
    )
    assert (prepared.get_column_names(Role.PREDICTOR), prepared.questions) == (("Alter",), ())


def test_spanish_visit_number_is_not_a_predictor():
    prepared = prepare_columns(
        {
            "NHC": np.repeat(np.arange(100) * 37 + 70_001, 4),
            "Nº visita": np.tile([1, 2, 3, 4], 100),
            "Edad": np.repeat(AGES[:100], 4),
            "Días de ingreso": DAYS % 14 + 1,
            "Éxitus": np.repeat(np.where(IS_DEAD[:100], "Sí", "No"), 4),
        }
    )
    assert (prepared.get_column_names(Role.PREDICTOR), prepared.questions) == (("Edad",), ())


def test_greek_code_page_with_repeated_labels_gives_death_as_event(tmp_path):
    columns = {
        "Ηλικία": AGES,
        "Ιστορικό ΟΕΜ": np.where(AGES % 5, "ΟΧΙ", "ΝΑΙ"),
        "Μήνες παρακολούθησης": DAYS // 30,
        "Εν ζωή": np.where(IS_DEAD, "ΟΧΙ", "ΝΑΙ"),
    }
    pd.DataFrame(columns).to_csv(path := tmp_path / "data.csv", index=False, encoding="cp1253")
    prepared = prepare_data(cardiorules.load(path), DataConfig())
    assert (prepared.data_config.class_, prepared.data_config.event) == ("Εν ζωή", "ΟΧΙ")
    assert prepared.questions == ()
