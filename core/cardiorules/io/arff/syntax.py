"""ARFF syntax: header declarations, quoting and Java date patterns such as yyyy-MM-dd."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import arff

from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.limits import check_table_size
from cardiorules.io.parsing.dates import expand_year, parse_date, to_epoch_seconds

_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_DIRECTIVE_BY_FIELD = {"yy": "%y", "M": "%m", "MM": "%m", "MMM": "%b", "EEEE": "%A", "%": "%%"}
_DIRECTIVE_BY_LETTER = {
    letter: f"%{code}"
    for letter, code in zip("yYMdDHkhKmsSaEZzX", "YYBdjHHIIMSfpazzz", strict=True)
}
_ISO_PATTERNS = ("", "yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd'T'HH:mm:ss")
_UNIVERSAL_TIME = re.compile(r"\b(?:UTC|GMT)(?:([+-])|$)")
QUOTED_PATTERN = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ESCAPE = re.compile(r"""\\(u001E|0[0-3][0-7]|[tnr\\'"%])""")
_CHARACTER_BY_ESCAPE = {"t": "\t", "n": "\n", "r": "\r", "u001E": "\x1e"} | {
    f"{code:03o}": chr(code) for code in range(32)
}
_UNQUOTED_TOKEN = re.compile(r"""[^\s\x00-\x20,'"%{}\\?@]+""")
_DECLARATION = re.compile(rf"""@attribute\s*({QUOTED_PATTERN}|[^\s{{'"][^\s{{]*+)\s*(.*)""", re.I)
_SPACED_NAME = re.compile(r"([^{]*?\S)\s+((?:numeric|real|integer|string|date)\b.*|\{.*)", re.I)
_TYPE = re.compile(r"\{|(?:numeric|real|integer|string|date|relational)\b", re.I)
_VALUE = re.compile(rf"""[\s,]*+({QUOTED_PATTERN}|[^\s,'"{{}}][^,{{}}]*+|\}})""")
_BEFORE_COMMENT = re.compile(rf"(?:{QUOTED_PATTERN}|[^%])*+")
_IGNORED_KEYWORDS = ("@relation", "@input", "@output")


@dataclass(frozen=True)
class AttributeDeclaration:
    attribute: Attribute
    date_pattern: str = ""


def parse_java_dates(
    tokens: Sequence[str], pattern: str, *, literal: bool = False
) -> list[float | None]:
    """Parse `tokens` with the Java date `pattern`, falling back to `parse_date`.

    With `literal`, two-digit years run from 1969 to 2068, as in `strptime`.
    """
    if pattern in _ISO_PATTERNS:
        return [parse_date(token) for token in tokens]
    strptime_format = _DATE_FIELD.sub(_translate_date_field, pattern)
    day_first = pattern.find("d") <= pattern.find("M") or pattern.startswith("y")

    def parse_token(token: str) -> float | None:
        text = (
            _UNIVERSAL_TIME.sub(lambda match: match[1] or "Z", token)
            if "%z" in strptime_format
            else token
        )
        try:
            timestamp = datetime.strptime(text, strptime_format)
            if "%y" in strptime_format and not literal:
                timestamp = timestamp.replace(year=expand_year(timestamp.year % 100))
            return to_epoch_seconds(timestamp)
        except (ValueError, re.error):
            return parse_date(token, day_first)

    return [parse_token(token) for token in tokens]


def unquote_token(token: str) -> str:
    if token[:1] not in ("'", '"'):
        return token
    return _ESCAPE.sub(lambda match: _CHARACTER_BY_ESCAPE.get(match[1], match[1]), token[1:-1])


def quote_token(text: str) -> str:
    """Encode `text` with liac-arff, adding the quotes it omits around "", "?" and braces."""
    token: str = arff.encode_string(text)
    return token if token != text or _UNQUOTED_TOKEN.fullmatch(text) else f"'{text}'"


def read_header(lines: Iterator[str]) -> tuple[list[AttributeDeclaration], int]:
    """Consume `lines` through @data, and return the declarations and that line's number."""
    declarations: dict[str, AttributeDeclaration] = {}
    numbered_lines = enumerate(map(_strip_comment, lines), 1)
    line_number, has_content = 0, False
    for line_number, line in numbered_lines:
        lowered = line.lower()
        if lowered.startswith("@attribute"):
            declaration = _parse_declaration(
                line, line_number, (text for _, text in numbered_lines)
            )
            name = declaration.attribute.name
            if declarations.setdefault(name, declaration) is not declaration:
                raise UserError(
                    f"Line {line_number} declares “{name}” again. Rename one of the two."
                )
            check_table_size(0, len(declarations))
        elif lowered.rstrip(", \t") == "@data":
            if not declarations:
                raise UserError(f"No @attribute line comes before @data on line {line_number}.")
            return list(declarations.values()), line_number
        elif line and not lowered.startswith(_IGNORED_KEYWORDS):
            if has_content:
                raise UserError(f"Line {line_number} should start with @attribute, or be @data.")
            raise UserError(
                f"It is not an ARFF file: line {line_number} should start with @relation. "
                "If it is a plain table, give it a name that ends in .csv."
            )
        has_content = has_content or bool(line)
    if not has_content:
        raise UserError("It is empty.")
    raise UserError(
        f"It ends at line {line_number} with no @data line, so it may have been cut short."
    )


def _translate_date_field(field: re.Match[str]) -> str:
    if field[1] is not None:
        return field[1].replace("%", "%%") or "'"
    return _DIRECTIVE_BY_FIELD.get(field[0]) or _DIRECTIVE_BY_LETTER.get(field[2], field[0])


def _strip_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _parse_declaration(
    line: str, line_number: int, next_lines: Iterator[str]
) -> AttributeDeclaration:
    match = _DECLARATION.fullmatch(line)
    if match is None:
        raise UserError(f"Line {line_number} should give an attribute's name and then its type.")
    name, rest = unquote_token(match[1]), match[2]
    if not _TYPE.match(rest) and (spaced_match := _SPACED_NAME.fullmatch(rest)):
        name, rest = f"{name} {spaced_match[1]}", spaced_match[2]
    type_match = _TYPE.match(rest)
    match type_match and type_match[0].lower():
        case "{":
            return _make_nominal_declaration(
                name, _parse_nominal_values(rest, line_number, next_lines), line_number
            )
        case "numeric" | "real" | "integer":
            return AttributeDeclaration(Attribute(name, ColumnType.NUMERIC))
        case "string":
            return AttributeDeclaration(Attribute(name, ColumnType.TEXT))
        case "date":
            return AttributeDeclaration(
                Attribute(name, ColumnType.DATE), unquote_token(rest[len("date") :].strip())
            )
        case "relational":
            raise UserError(
                f"“{name}” (line {line_number}) is a relational attribute, which holds a table in "
                "each cell. Remove it, or flatten it to one value for each patient."
            )
    raise UserError(
        f"Line {line_number} gives “{name}” no known type. "
        "Use numeric, string, date or a list of values in braces."
    )


def _parse_nominal_values(text: str, line_number: int, next_lines: Iterator[str]) -> list[str]:
    """Parse the values between braces, continuing into `next_lines` if necessary."""
    tokens: list[str] = []
    offset = 1
    while True:
        if match := _VALUE.match(text, offset):
            if match[1] == "}":
                break
            tokens.append(match[1].rstrip())
            offset = match.end()
            continue
        remainder, text, offset = text[offset:], next(next_lines, "@"), 0
        if remainder.strip(", \t") or text.startswith("@"):
            raise UserError(
                f"The list of values on line {line_number} lacks a closing brace or quote."
            )
    if len(tokens) == 1 and tokens[0] == unquote_token(tokens[0]):
        return tokens[0].split()
    return [unquote_token(token) for token in tokens]


def _make_nominal_declaration(
    name: str, values: list[str], line_number: int
) -> AttributeDeclaration:
    if len(set(values)) < len(values):
        raise UserError(
            f"Line {line_number} lists a value of “{name}” twice. Remove one of the two."
        )
    return AttributeDeclaration(Attribute(name, ColumnType.NOMINAL, tuple(values)))
