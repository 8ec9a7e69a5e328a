"""The results that the public functions return: the engine's, with views for interactive use."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

from cardiorules.evaluation.metrics import get_metrics
from cardiorules.models.base import HasCoefficients
from cardiorules.models.coefficients import COEFFICIENT_KEYS
from cardiorules.reporting.export.json_output import serialize_result, serialize_rules
from cardiorules.reporting.export.text_renderer import render_text
from cardiorules.reporting.pages.registry import build_overview_page
from cardiorules.reporting.result_view import ResultView
from cardiorules.study import comparison, cost_sweep, result
from cardiorules.study.any_result import AnyResult, get_titled_results
from cardiorules.study.config import get_field_values

if TYPE_CHECKING:
    import pandas as pd

_MAX_NOTEBOOK_ROWS = 20
_NOTEBOOK_RULE_COLUMNS = [
    "text",
    "train_patients",
    "train_risk",
    "estimate_risk",
    "test_patients",
    "test_risk",
    "verdict",
]


class StudyResult(result.StudyResult):
    """The result of `mine`.

    Attributes
    ----------
    rules : pandas.DataFrame
        The rules of the first run's model.
    metrics : pandas.DataFrame
        The model's scores on the test rows.
    coefficients : pandas.DataFrame
        The table of a regression.
    """

    def summary(self) -> str:
        """Describe the study in a few sentences.

        Returns
        -------
        str
            How well the model did, what must be read beside that, and its strongest rules.
        """
        return "\n".join(ResultView(self, self.runs[0]).summary_sentences)

    @property
    def rules(self) -> pd.DataFrame:
        """The first run's rules, indexed by number.

        The columns are the keys of a rule in `to_json`. Those of `train` and `test` are prefixed,
        as in `train_support` and `test_risk`.
        """
        import pandas as pd

        frame = pd.DataFrame(list(map(_flatten_rule, serialize_rules(self, self.runs[0]))))
        if frame.empty:
            return pd.DataFrame(columns=["text", "class", "verdict"]).rename_axis("number")
        frame = frame.drop(columns=["train", "test"], errors="ignore").set_index("number")
        # JSON spells an infinite measure as a string and an undefined one as null.
        measures = frame.filter(regex="^(train|test|estimate)_|^p$").columns
        return frame.astype(dict.fromkeys(measures, float))

    @property
    def metrics(self) -> pd.DataFrame:
        """The scores on the test rows, indexed by metric. Empty if the method does not predict.

        After one run the columns are `value` and its 95% limits `low` and `high`. After several,
        `value` is the mean over the runs and `sd` their standard deviation.
        """
        import pandas as pd

        scores: dict[str, Any] = self.runs[0].scores
        columns = ["value", "low", "high"]
        if len(self.runs) > 1:
            scores, columns = (
                {name: self.summarize_metric(name) for name in scores},
                ["value", "sd"],
            )
        return pd.DataFrame(list(scores.values()), list(scores), columns).rename_axis("metric")

    @property
    def coefficients(self) -> pd.DataFrame:
        """The first run's coefficients, indexed by term. Empty for a model without any.

        The columns are `estimate`, `se`, `ratio`, `ratio_low`, `ratio_high` and `p`.
        """
        import pandas as pd

        model = self.runs[0].model
        rows = model.coefficients if isinstance(model, HasCoefficients) else ()
        terms = pd.Index([row.term for row in rows], name="term")
        return pd.DataFrame([row.values for row in rows], terms, COEFFICIENT_KEYS)

    @property
    def subgroups(self) -> pd.DataFrame:
        """The first run's scores in each subgroup. The columns are the keys in `to_json`."""
        return self._tabulate_run_items("subgroups")

    @property
    def comparators(self) -> pd.DataFrame:
        """The first run against each comparator. The columns are the keys in `to_json`."""
        return self._tabulate_run_items("comparators")

    def _tabulate_run_items(self, key: str) -> pd.DataFrame:
        import pandas as pd

        return pd.json_normalize(serialize_result(self)["runs"][0].get(key, []), sep="_")

    def _repr_html_(self) -> str:
        rules = self.rules.filter(items=_NOTEBOOK_RULE_COLUMNS)
        return render_notebook_view(self.summary(), self.metrics, self.coefficients, rules)


class _SideBySideViews:
    """The views that a comparison and a cost sweep share."""

    def summary(self: Any) -> str:
        """Describe the studies side by side.

        Returns
        -------
        str
            The conclusion and the table of scores.
        """
        return render_text([build_overview_page(self)])

    @property
    def metrics(self: Any) -> pd.DataFrame:
        """Each study's mean scores over its runs, with a row for each key of `results`."""
        import pandas as pd

        means = {
            key: {
                name: each.summarize_metric(name).mean for name in get_metrics(each.cohort.outcome)
            }
            for key, each in self.results.items()
        }
        return pd.DataFrame.from_dict(means, orient="index")

    @property
    def rules(self: Any) -> pd.DataFrame:
        """Each study's `StudyResult.rules`, indexed by key of `results` and rule number."""
        import pandas as pd

        return pd.concat({key: each.rules for key, each in self.results.items()})

    def __repr__(self: Any) -> str:
        titles = ", ".join(title for title, _ in get_titled_results(self))
        return f"<{type(self).__name__}: {titles}>"

    def _repr_html_(self) -> str:
        return render_notebook_view(repr(self)[1:-1], self.metrics)


class Comparison(_SideBySideViews, comparison.Comparison):
    """The result of `compare`.

    Attributes
    ----------
    results : dict of str to StudyResult
        The study of each method or criterion.
    """


class CostSweep(_SideBySideViews, cost_sweep.CostSweep):
    """The result of `sweep_costs`.

    Attributes
    ----------
    results : dict of float to StudyResult
        The study at each cost of a missed event, in ascending order.
    """


def _flatten_rule(rule: dict[str, Any]) -> dict[str, Any]:
    """Return `rule` as `pandas.json_normalize` flattens it, in a fraction of the time."""
    row = {key: value for key, value in rule.items() if not isinstance(value, dict)}
    for prefix, part in rule.items():
        if isinstance(part, dict):
            row |= {f"{prefix}_{key}": value for key, value in part.items()}
    return row


def add_views(engine_result: AnyResult) -> Any:
    """Return `engine_result` as an instance of the corresponding class of this module."""
    values = get_field_values(engine_result)
    if isinstance(engine_result, result.StudyResult):
        return StudyResult(**values)
    values["results"] = {key: add_views(each) for key, each in values["results"].items()}
    return (Comparison if isinstance(engine_result, comparison.Comparison) else CostSweep)(**values)


def render_notebook_view(text: str, *frames: pd.DataFrame) -> str:
    paragraphs = (f"<p>{escape(line)}</p>" for line in text.splitlines())
    tables = (
        frame.to_html(max_rows=_MAX_NOTEBOOK_ROWS, float_format="{:.3g}".format, na_rep="")
        for frame in frames
        if not frame.empty
    )
    return "\n".join((*paragraphs, *tables))
