"""The sentence on what a compact tree or risk score gives up against its teacher."""

from __future__ import annotations

import math
from functools import partial

from cardiorules.reporting.text.formatting import format_decimal, format_estimate
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.teacher_score import compute_teacher_score


def describe_teacher_score(result: StudyResult, run: RunResult) -> str | None:
    score = compute_teacher_score(result, run)
    if score is None or math.isnan(score.teacher.value + score.own.value):
        return None
    metric = "a C-index" if score.metric == "c_index" else "an AUC"
    # The difference of the displayed values, so that it agrees with the headline.
    difference = round(score.teacher.value, 2) - round(score.own.value, 2)
    comparison = f"{format_decimal(abs(difference), 2)} {'more' if difference > 0 else 'less'} than"
    return (
        f"The cost of simplicity: tested alike, the smooth additive model has {metric} of "
        f"{format_estimate(*score.teacher, partial(format_decimal, decimals=2))}, "
        f"{comparison if difference else 'the same as'} this {result.method.noun}."
    )
