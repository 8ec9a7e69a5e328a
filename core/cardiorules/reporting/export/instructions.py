"""Removal of advice to the program's user from text that a report shares with the window."""

from __future__ import annotations

import re

# The determiner tells an imperative from a column's name, such as "Open heart surgery".
_IMPERATIVE = (
    "(?:Choose|Select|Click|Double-click|Drag|Open|Restore|Remove|Tick|Untick|Try|Check|Set|Use) "
    r"(?:“|(?:a|an|another|one|the|that|it|its|them|whether)\b)"
)
# A full stop inside quotation marks or a number does not end the sentence.
_REST_OF_SENTENCE = r"(?:“[^”]*”|[^.]|\.(?=\S))*+"
_INSTRUCTION = re.compile(
    rf"(?:^|(?<=[.?]) )(?={_IMPERATIVE}){_REST_OF_SENTENCE}\."
    rf"|; to find (?:more )?events,{_REST_OF_SENTENCE}"
    r"| \((?:the thesis's “Expected”|“Observed”)\)"
)


def remove_instructions(text: str) -> str:
    """Return `text` without its imperative sentences, which a report's reader cannot act on."""
    return _INSTRUCTION.sub("", text).strip()
