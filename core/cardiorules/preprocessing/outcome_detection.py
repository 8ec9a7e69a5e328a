"""Inference of the event, and of rival class columns, from names, labels and values together."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from cardiorules.data.column import Column
from cardiorules.preprocessing.class_detection import resolve_event_code, score_event_label
from cardiorules.preprocessing.labels import make_label_key, parse_yes_no
from cardiorules.preprocessing.roles import is_class_like_name, is_event_name
from cardiorules.preprocessing.vocabulary import translate_keywords

_NON_EVENT_NAME = re.compile(r"\b(survived|alive|living|cnsr|censored|free|no event)\b")
_AMBIGUOUS_NAME = re.compile(r"\b(survival|surv|cens|censor|censoring|censura|επιβιωση)\b")
_DEATH_NAME = re.compile(r"\b(death|dead|died|deceased|mortality)\b")
_DECLARED_CODE = re.compile(r"(\d+)\s*[=:]\s*([^\d=:,;/()]+)")
_BASELINE_FACT = re.compile("(current)?(smoking|sex|race|ethnicity|centre|education)(status)?")
_RISK_FACTOR = re.compile("diabetes|diabetic|dm|hypertension|htn|hbp|obesity|dyslipida?emia")
_OUTCOME_NAME = re.compile(r"\b(disease|heart attack|cad|acs)\b")
_MAX_CLEARLY_RARER_FRACTION = 0.4


def infer_event(outcome: Column) -> tuple[int | None, bool]:
    """Return the code of the likeliest event, and whether the file settles it.

    The code is None unless there are exactly two classes.
    """
    default = resolve_event_code(outcome, None)
    if default is None:
        return None, True
    codes = [0, 1] if len(outcome.levels) == 2 else np.flatnonzero(outcome.level_counts).tolist()
    rarer = min(codes, key=lambda code: (outcome.level_counts[code], code != default))
    title = f"{outcome.name} {outcome.attribute.label}"
    declared_labels = dict(_DECLARED_CODE.findall(title))
    keys = [make_label_key(label) for label in outcome.levels[codes]]
    labels = [declared_labels.get(key, key).strip() for key in keys]
    labels = [translate_keywords(label) if label[:1].isalpha() else label for label in labels]
    if set(labels) == {"1", "2"}:
        return rarer, False
    scores = [score_event_label(*labels), score_event_label(*labels[::-1])]
    if scores[0] == scores[1]:
        is_ordered = any(character.isdigit() for character in "".join(labels))
        rarer_fraction = outcome.level_counts[rarer] / max(outcome.level_counts.sum(), 1)
        return default, bool(is_ordered or rarer_fraction <= _MAX_CLEARLY_RARER_FRACTION)
    positive, negative = codes if scores[0] > scores[1] else codes[::-1]
    if any(parse_yes_no(label) is None for label in labels):
        return positive, True
    name = translate_keywords(_DECLARED_CODE.sub("", title))
    if _NON_EVENT_NAME.search(name):
        return (rarer, False) if _DEATH_NAME.search(name) else (negative, True)
    if _AMBIGUOUS_NAME.search(name) and not _DEATH_NAME.search(name):
        return (rarer, False) if set(labels) == {"0", "1"} else (negative, True)
    return positive, True


def rank_class_name(column: Column) -> int:
    """Return 2 if `column` is named as an outcome, 1 if as a disease or event, and otherwise 0."""
    names = [translate_keywords(text) for text in (column.name, column.attribute.label) if text]
    if any(is_class_like_name(name) or name == "cnsr" for name in names):
        return 2
    return int(any(is_event_name(name) or _OUTCOME_NAME.search(name) for name in names))


def is_class_doubtful(last_column: Column, alternatives: Sequence[Column]) -> bool:
    """Return whether the names contradict the guess that `last_column` is the class."""
    if rank_class_name(last_column):
        return False
    name = translate_keywords(last_column.attribute.display_name).replace(" ", "")
    best_rank = max(map(rank_class_name, alternatives), default=0)
    if _BASELINE_FACT.fullmatch(name):
        return bool(alternatives)
    return best_rank >= (1 if _RISK_FACTOR.fullmatch(name) else 2)
