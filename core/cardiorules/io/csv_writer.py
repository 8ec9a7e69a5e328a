"""Writing delimited text: quoting, and escaping cells that a spreadsheet could run as formulas."""

import re
from collections.abc import Iterable
from pathlib import Path

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?%?|[+-]")
# CSV quotes every common separator, as a spreadsheet may split on another than the comma.
_NEEDS_QUOTES = {",": re.compile(r'[,;|"\t\r\n]'), "\t": re.compile(r'["\t\r\n]')}


def escape_formula(text: str) -> str:
    """Return `text`, prefixed with an apostrophe if a spreadsheet could run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text


def format_csv_cell(text: str, separator: str = ",") -> str:
    """Escape a formula in `text` and quote it if necessary. `separator` is a comma or a tab."""
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES[separator].search(text) else text


def write_csv(chunks: Iterable[str], path: Path) -> None:
    """Write `chunks` to `path` as UTF-8, with the byte-order mark that Excel requires."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        file.writelines(chunks)
