"""The program with an added criterion, measure, validation scheme and two methods.

`python -m tests.additions ARGUMENTS` is the command line, and with none it prints the captions and
choices in the window. Options are gathered on import, so this needs a process of its own.
"""

import sys
from dataclasses import dataclass

import numpy as np

from cardiorules.evaluation.splitters import Split, Splitter
from cardiorules.models.base import Classifier, Method
from cardiorules.models.coefficients import Coefficient
from cardiorules.models.registry import METHODS
from cardiorules.models.tree.builder import SplitStrategy, TreeParams
from cardiorules.models.tree.criteria import CRITERIA, Criterion
from cardiorules.models.tree.methods import make_tree_method
from cardiorules.records.base import Record
from cardiorules.resources import SAMPLES
from cardiorules.rules.measures import MEASURES, Measure
from cardiorules.stats.inference import compute_ratio
from cardiorules.study.schemes import VALIDATION_SCHEMES, ValidationScheme


def _score_evenness(table, gain):
    return -abs(table[0].sum() - table[1].sum())


CRITERIA["evenness"] = Criterion("Evenness", "− difference of the branch sizes", _score_evenness)
MEASURES["jaccard"] = Measure(
    "Jaccard", "a / (a + b + c)", "The overlap.", lambda x: compute_ratio(x.a, x.a + x.b + x.c)
)
METHODS["stump"] = make_tree_method(
    lambda options: TreeParams(SplitStrategy.BINARY, options.criterion, 1, 2, options.pruning),
    name="stump",
    title="Decision stump",
    summary="One split.",
    citation="",
    defaults={"criterion": "gini", "pruning": "none"},
)


class LinearRecord(Record):
    coefficients: dict[str, float]


@dataclass(frozen=True)
class LinearModel(Classifier):
    """A least-squares fit of the second class on the numeric attributes. It has no rules."""

    estimates: dict[str, float]

    @property
    def coefficients(self):
        return [Coefficient(*item) for item in self.estimates.items()]

    @classmethod
    def fit(cls, cohort, options, seed, progress):
        names = [column.name for column in cohort.predictors.columns if column.type == "numeric"]
        design = _build_design(cohort.predictors, names)
        estimates = np.linalg.lstsq(design, cohort.outcome.codes == 1)[0]
        return cls(dict(zip(["(intercept)", *names], estimates.tolist(), strict=True)))

    def predict_proba(self, data):
        design = _build_design(data, list(self.estimates)[1:])
        risks = (design @ list(self.estimates.values())).clip(0.01, 0.99)
        return np.column_stack([1 - risks, risks])

    def to_record(self):
        return LinearRecord(self.estimates)


def _build_design(data, names):
    columns = [np.nan_to_num(data[name].to_numbers()) for name in names]
    return np.column_stack([np.ones(len(data)), *columns])


METHODS["linear"] = Method(
    name="linear",
    title="Linear probability model",
    summary="A weighted sum.",
    noun="model",
    fit=LinearModel.fit,
    has_rules=False,
    record_type=LinearRecord,
    restore=lambda record, schema: LinearModel(record.coefficients),
)


class LastThirdSplitter(Splitter):
    def get_split(self, cohort, seed, index):
        return Split(*np.split(np.arange(len(cohort)), [2 * len(cohort) // 3]))


VALIDATION_SCHEMES["temporal"] = ValidationScheme(
    title="Latest patients",
    summary="Test on the last third of the file.",
    make_splitter=lambda config: LastThirdSplitter(),
)


def iter_window_texts():
    from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox

    from cardiorules_app.gui.main_window import MainWindow

    application, window = QApplication([]), MainWindow()
    window.workspace.open_path(SAMPLES[0].path)
    while not window.task_runner.is_idle:
        application.processEvents()
    yield from (box.text() for box in window.findChildren(QCheckBox))
    for combo_box in window.findChildren(QComboBox):
        yield from map(combo_box.itemText, range(combo_box.count()))


if __name__ == "__main__":
    from cardiorules_app.main import main

    sys.exit(main() if sys.argv[1:] else print(*map(ascii, iter_window_texts())))
