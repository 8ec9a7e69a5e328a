"""Right-to-left names, in Hebrew or Arabic script, within a report's left-to-right text."""

from __future__ import annotations

import re
import unicodedata
from functools import cache

_LETTER = "[\u0590-\u06ff\u0750-\u077f\ufb1d-\ufdff\ufe70-\ufefc]"
_RUN = re.compile(rf"{_LETTER}(?:[ _\-/'\"\u200c0-9]*{_LETTER})*[0-9]*")
_LEFT_TO_RIGHT_MARK = "\u200e"
_NON_JOINER = "\u200c"
_ARABIC_PRESENTATION_FORMS = (*range(0xFB50, 0xFC00), *range(0xFE80, 0xFEFD))
_LAM_ALEF = re.compile("\u0644[\u0622\u0623\u0625\u0627]")


def isolate_runs(text: str) -> str:
    """Mark the end of each right-to-left run, for a viewer that applies the bidi algorithm.

    Without the mark, the viewer would move the bounds in "45 < NAME ≤ 60" to one side of NAME.
    """
    return _RUN.sub(lambda match: match[0] + _LEFT_TO_RIGHT_MARK, text)


def convert_to_visual_order(text: str) -> str:
    """Shape and reverse each right-to-left run, for a renderer that draws from left to right."""
    return _RUN.sub(lambda match: _reverse_run(match[0]), text)


def _reverse_run(run: str) -> str:
    # Vowel points are optional in both scripts, and the renderer cannot position them.
    letters = "".join(character for character in run if not unicodedata.combining(character))
    units = re.findall(rf"\d+|{_LAM_ALEF.pattern}|.", letters)
    forms, shaped = _get_presentation_forms(), []
    for previous, unit, following in zip(["", *units], units, [*units[1:], ""], strict=False):
        joins_previous = (previous, "<initial>") in forms and (unit, "<final>") in forms
        joins_following = (unit, "<initial>") in forms and (following, "<final>") in forms
        form = ("<isolated>", "<final>", "<initial>", "<medial>")[
            joins_previous + 2 * joins_following
        ]
        shaped.append(forms.get((unit, form), unit))
    # A line break inside a reversed run would put its last words first.
    return "".join(reversed(shaped)).replace(" ", "\u00a0").replace(_NON_JOINER, "")


@cache
def _get_presentation_forms() -> dict[tuple[str, str], str]:
    """Return Arabic glyph characters by (letters, positional form)."""
    forms = {}
    for character in map(chr, _ARABIC_PRESENTATION_FORMS):
        if decomposition := unicodedata.decomposition(character):
            form, *code_points = decomposition.split()
            forms["".join(chr(int(code, 16)) for code in code_points), form] = character
    return forms
