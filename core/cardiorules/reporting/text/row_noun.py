"""Rewording of "patient" as "row" in a study whose rows are ungrouped visits."""

from __future__ import annotations

import re
from collections.abc import Callable

from cardiorules.reporting.text.sentences import has_ungrouped_visits
from cardiorules.study.result import StudyResult

_NOUN_PATTERN = r"(?<!new )\b(?P<initial>[Pp])atient(?=s?\b)"


def make_noun_replacer(result: StudyResult) -> Callable[[str], str]:
    """Return a function that rewords a text for `result`, keeping the data's names and labels."""
    if not has_ungrouped_visits(result):
        return lambda text: text
    user_texts = {
        text
        for attribute in (*result.prepared.data.schema, *result.prepared.table.schema)
        for text in (attribute.name, attribute.display_name, *attribute.values)
        if "patient" in text.casefold()
    }
    # The identifier is no predictor, and is often named just "patient".
    user_texts -= {"patient", "Patient"} - set(result.cohort.predictors.column_names)
    kept_patterns = map(re.escape, sorted(user_texts, key=len, reverse=True))
    pattern = re.compile("|".join([*kept_patterns, _NOUN_PATTERN]))
    nouns = {"P": "Row", "p": "row"}
    return lambda text: pattern.sub(lambda match: nouns.get(match["initial"], match[0]), text)
