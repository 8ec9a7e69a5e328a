"""Result views and data shared by the reporting tests."""

from functools import cache

import cardiorules
from cardiorules.reporting.result_view import ResultView
from cardiorules.resources import get_samples_directory
from tests.synthetic import make_patients

HTML_MARKUP, SPREADSHEET_FORMULA = "<b>x</b>", "=1+1"


def make_result_view(data, **options):
    result = cardiorules.mine(data, **options)
    return ResultView(result, result.runs[0])


@cache
def make_lenses_view(**options):
    path = get_samples_directory() / "contact-lenses.arff"
    return make_result_view(path, **{"method": "thesis", "test": "training"} | options)


def make_special_character_frame(row_count=200):
    """Return a frame whose names and labels resemble HTML, formulas and mathtext."""
    frame = make_patients(row_count).rename(columns={"smoker": HTML_MARKUP, "age": "ηλικία $_{ $"})
    frame[HTML_MARKUP] = frame[HTML_MARKUP].map({"yes": SPREADSHEET_FORMULA, "no": "a & b"})
    return frame


def get_column_cells(table, title):
    return [row[table.column_titles.index(title)] for row in table.iter_rows()]
