"""The page of a model's coefficients, or of a regression's crude and adjusted ratios."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.models.base import HasCoefficients
from cardiorules.models.coefficients import Coefficient
from cardiorules.models.regression.cox import CoxRegression
from cardiorules.models.regression.logistic import LogisticRegression
from cardiorules.models.regression.ratios import RatioCurve, RatioRow, RatioTable
from cardiorules.models.regression.terms import format_term_value
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.effects import build_effect_curve
from cardiorules.reporting.charts.forest_plot import build_forest_plot
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    P_VALUE_FORMAT,
    NumberFormat,
    Table,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.formatting import format_p_value
from cardiorules.reporting.text.sentences import format_outcome, format_training_size
from cardiorules.stats.inference import EstimateArray
from cardiorules.stats.survival import ChiSquaredTest
from cardiorules.study.result import RunResult, StudyResult

Attributes = Mapping[str, Attribute]


def format_ratio(ratio: float) -> str:
    """Format `ratio` with enough digits to tell a small effect per unit from 1."""
    if not 0 < ratio < np.inf:
        return "–"
    decimals = next((n for n in range(2, 8) if abs(ratio - 1) >= 5 * 10.0**-n), 2)
    return f"{ratio:,.{decimals}f}" if 0.05 <= ratio < 1e6 else f"{ratio:.2g}"


_RATIO_FORMAT = NumberFormat(format_ratio, "0.000")


def build_coefficients_page(result: StudyResult, run: RunResult) -> Page | None:
    model = run.model
    if isinstance(model, CoxRegression | LogisticRegression):
        title = "Hazard ratio" if isinstance(model, CoxRegression) else "Odds ratio"
        return Page(f"{title}s", lambda: _iter_ratio_blocks(result, run, model, title))
    if not isinstance(model, HasCoefficients):
        return None
    rows = model.coefficients
    columns = (
        make_text_column("Term", [row.term for row in rows]),
        make_number_column("Estimate", [row.estimate for row in rows]),
    )
    return Page("Coefficients", lambda: [Table("Coefficients", columns, len(rows))])


def format_comparison(row: RatioRow, attribute: Attribute) -> str:
    """Return what the ratios of `row` compare, as in "sex: male against female"."""
    if row.value is not None and row.reference is not None:
        value, reference = (_format_value(x, attribute) for x in (row.value, row.reference))
        return f"{attribute.display_name}: {value} against {reference}"
    if attribute.type is ColumnType.DATE:
        step = "day" if row.step == 1 else f"{row.step:,.10g} days"
    elif attribute.unit:
        step = attribute.append_unit(f"{row.step:,.10g}")
    else:
        step = "unit" if row.step == 1 else f"{row.step:,.10g} units"
    return f"{attribute.display_name}, per {step}"


def _format_value(value: str | float, attribute: Attribute) -> str:
    if isinstance(value, str):
        return attribute.describe_value(value)
    return attribute.append_unit(format_term_value(value, attribute))


def _iter_ratio_blocks(
    result: StudyResult, run: RunResult, model: CoxRegression | LogisticRegression, title: str
) -> Iterator[Block]:
    table = model.table
    assert table is not None and run.event is not None
    attributes = {a.name: a for a in run.final.pipeline.transform.output_schema}
    measure = "rate" if isinstance(model, CoxRegression) else "odds"
    yield (
        f"From {format_training_size(run, result)}. An adjusted {title.lower()} compares the "
        f"{measure} of {format_outcome(result, run.event)} in two patients who differ only in that "
        "attribute; a crude one ignores the other attributes. Above 1 the risk is higher."
    )
    if not table.rows:
        yield "No attribute varies enough to have a ratio."
        return
    labels = [format_comparison(row, attributes[row.attribute]) for row in table.rows]
    yield _build_ratio_table(title, labels, table, " ".join(model.notes))
    yield build_forest_plot(
        f"{title}s with 95% intervals",
        labels,
        {
            "Adjusted": _to_ratio_estimates([row.adjusted for row in table.rows]),
            "Crude": _to_ratio_estimates([row.crude for row in table.rows]),
        },
        title,
        reference=1.0,
        is_logarithmic=True,
        format_value=format_ratio,
        figures_note="The figures on the right are adjusted.",
    )
    if table.curves:
        yield "A spline has no single ratio, so the table compares four values with the median."
    for name, curve in table.curves.items():
        yield _build_spline_chart(title, curve, attributes[name])
    if isinstance(model, CoxRegression) and model.hazard_tests:
        yield _build_hazard_test_table(model.hazard_tests, attributes)


def _to_ratio_estimates(rows: Sequence[Coefficient]) -> EstimateArray:
    return EstimateArray(*np.array([row.ratios for row in rows]).T)


def _make_ratio_columns(name: str, rows: Sequence[Coefficient]) -> Iterator[TableColumn]:
    titles = (name, "95% from", "95% to")
    for title, values in zip(titles, _to_ratio_estimates(rows), strict=True):
        yield make_number_column(title, values, _RATIO_FORMAT)
    yield make_number_column("p", [row.p_value for row in rows], P_VALUE_FORMAT)


def _build_ratio_table(title: str, labels: Sequence[str], table: RatioTable, note: str) -> Table:
    columns = (
        make_text_column("Term", labels),
        *_make_ratio_columns("Crude", [row.crude for row in table.rows]),
        *_make_ratio_columns("Adjusted", [row.adjusted for row in table.rows]),
    )
    return Table(f"{title}s", columns, len(labels), note)


def _build_spline_chart(title: str, curve: RatioCurve, attribute: Attribute) -> Chart:
    return build_effect_curve(
        f"Effect of {attribute.display_name}",
        attribute,
        curve.values,
        _to_ratio_estimates(curve.points),
        f"Adjusted {title.lower()}",
        f"Against {_format_value(curve.reference, attribute)}, with its 95% interval. Any effect: "
        f"p {_format_p(curve.overall_test)}. Departure from a straight line: "
        f"p {_format_p(curve.nonlinearity_test)}.",
    )


def _format_p(test: ChiSquaredTest) -> str:
    text = format_p_value(test.p_value)
    return text if text.startswith("<") else f"= {text}"


def _build_hazard_test_table(
    tests: Mapping[str | None, ChiSquaredTest], attributes: Attributes
) -> Table:
    titles = [attributes[name].display_name if name else "All together" for name in tests]
    tooltip = "Schoenfeld’s test. A small p means that the ratio changes over time."
    columns = (
        make_text_column("Attribute", titles),
        make_number_column("χ²", [test.statistic for test in tests.values()]),
        make_number_column("df", [t.degrees_of_freedom for t in tests.values()], COUNT_FORMAT),
        make_number_column("p", [t.p_value for t in tests.values()], P_VALUE_FORMAT, tooltip),
    )
    return Table("Check of proportional hazards", columns, len(tests))
