"""The public function that validates a saved model, and its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from cardiorules.api.options import ReadingKeywords, expand_keywords
from cardiorules.api.reading import load
from cardiorules.api.results import StudyResult, render_notebook_view
from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.persistence.model_file import load_model, save_model
from cardiorules.preprocessing.matching import ManualPairs, make_unit_pairs
from cardiorules.preprocessing.new_patients import read_new_table
from cardiorules.reporting.export.validation_output import serialize_validation
from cardiorules.reporting.pages.external_validation import summarize_validation
from cardiorules.study import external_validation
from cardiorules.study.config import get_field_names, get_field_values
from cardiorules.study.deployment import build_predictor
from cardiorules.study.parsing import parse_comparators, split_column_lists
from cardiorules.study.recalibration import recalibrate_model
from cardiorules.study.validation import check_option_names
from cardiorules.study.validation_cohort import ValidationOptions

if TYPE_CHECKING:
    import pandas as pd

    from cardiorules.api.reading import Data


class ExternalValidation(external_validation.ExternalValidation):
    """The result of `validate`. `to_json`, `to_text` and `save_report` accept it.

    Attributes
    ----------
    metrics : pandas.DataFrame
        The model's scores on these patients.
    rules : pandas.DataFrame
        Each rule's expected and observed risk, and its verdict.
    cohorts : pandas.DataFrame
        The study's patients beside these.
    """

    def summary(self) -> str:
        """Describe the validation in a few sentences.

        Returns
        -------
        str
            The discrimination, the calibration, the rules' verdicts and any doubt.
        """
        return "\n".join(summarize_validation(self))

    @property
    def metrics(self) -> pd.DataFrame:
        """Each metric's `value`, with its 95% limits `low` and `high`."""
        import pandas as pd

        return pd.DataFrame(list(self.scores.values()), list(self.scores)).rename_axis("metric")

    @property
    def rules(self) -> pd.DataFrame:
        """The rules, indexed by number. The columns are the keys of a rule in `to_json`."""
        import pandas as pd

        rules = serialize_validation(self)["rules"]
        return pd.DataFrame(rules, columns=None if rules else ["number"]).set_index("number")

    @property
    def cohorts(self) -> pd.DataFrame:
        """Each input's mean, or each label's fraction, in the `study` and in the `new` cohort."""
        import pandas as pd

        return pd.DataFrame(serialize_validation(self)["cohorts"])

    def save_recalibrated(self, path: str | PathLike[str]) -> Path:
        """Save a copy of the model whose risks are recalibrated to these patients.

        Parameters
        ----------
        path : path
            A new JSON file.

        Returns
        -------
        pathlib.Path
            The file written.
        """
        return save_model(recalibrate_model(self), path)

    def __repr__(self) -> str:
        return f"<ExternalValidation: {self.predictor.method.title} on {len(self.cohort):,} rows>"

    def _repr_html_(self) -> str:
        return render_notebook_view(self.summary(), self.metrics, self.rules)


@expand_keywords(ReadingKeywords)
def validate(
    model: StudyResult | str | PathLike[str],
    data: Data,
    pairs: ManualPairs = (),
    *,
    units: Mapping[str, str | float] | None = None,
    class_: str | None = None,
    event: str | int | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    id: str | None = None,
    by: str | Sequence[str] | None = None,
    comparator: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None = None,
    **options: Unpack[ReadingKeywords],
) -> ExternalValidation:
    """Apply a model, unchanged, to patients whose outcome is known.

    Parameters
    ----------
    model : StudyResult or path
        The result of `mine`, or a file that `save_model` wrote.
    data : path, pandas.DataFrame or Dataset
        The patients. Columns are matched to the model's by name.
    pairs : sequence of tuple of str, optional
        Further matches: (our column, their column) or (column, our label, their label).
    units : mapping, optional
        For a column in another unit than the study's, that unit or a factor to multiply it by.
    class_ : str, optional
        The outcome column of `data`, if its name is not the study's.
    event : str or int, optional
        That column's value for the event, if it is not the study's.
    time : str, optional
        The follow-up time of `data`, if its name is not the study's.
    time_unit : str, optional
        The unit of that time, if it is not the study's.
    id : str, optional
        The patient identifier of `data`; '' for none.
    by : str or sequence of str, optional
        Columns in whose groups the model is scored. Default: sex and age.
    comparator : str, mapping or sequence, optional
        Scores to compare the model with, as for `mine`.
    **options

    Returns
    -------
    ExternalValidation
        The scores, the rules' verdicts and the comparison of the two cohorts.
    """
    predictor = load_model(model) if isinstance(model, str | PathLike) else build_predictor(model)
    check_option_names(options, get_field_names(ReadOptions))
    reading = ReadOptions(**options)
    if isinstance(data, Dataset):
        table = load(data, **options)
    else:
        table = read_new_table(predictor.pipeline.transform.input_schema, data, reading)
    validation_options = ValidationOptions(
        pairs=(*pairs, *make_unit_pairs(units or {})),
        reading=reading,
        class_=class_,
        event=None if event is None else str(event),
        time=time,
        time_unit=time_unit,
        id=id,
        by=split_column_lists({"by": by}, table).get("by", ()),
        comparator=parse_comparators(comparator or ()),
    )
    validation = external_validation.validate_model(predictor, table, validation_options)
    return ExternalValidation(**get_field_values(validation))
