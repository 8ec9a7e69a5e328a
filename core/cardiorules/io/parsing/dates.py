"""Date parsing and formatting. A date is stored as seconds since 1970-01-01."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cardiorules.data.column import Column
from cardiorules.data.notice import Notice
from cardiorules.data.schema import ColumnType
from cardiorules.io.parsing.cells import ParsingNotice, RawColumn
from cardiorules.io.parsing.numbers import build_ordered_column

_EPOCH = datetime(1970, 1, 1)
_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {"sept": 9} | {
    name[:length]: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for length in (3, None)
}
_TIME = (
    r"(?:(?:[T:]|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[AP]M)?\s*(?:Z|UTC|GMT|(?P<zone>[+-]\d\d):?(?P<zone_minutes>[0-5]\d)?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATE_FORMATS = [
    re.compile(day + _TIME, re.I | re.ASCII)
    for day in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"(?P<first>\d\d?)([-/.])(?P<then>\d\d?)\2{_YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<month>[a-z]{{3,9}})[-/., ]*{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? {_YEAR}",
    )
]
# The most common format, which the standard library reads ten times as quickly.
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?", re.ASCII)
_EIGHT_DIGITS = re.compile(r"(\d{4})(\d\d)(\d\d)")
# Two-digit years up to this one are in the 2000s. It is fixed, so that a replay never changes.
_TWO_DIGIT_YEAR_PIVOT = 39


def to_epoch_seconds(timestamp: datetime) -> float:
    if timestamp.tzinfo is not None:
        return (timestamp - _EPOCH.replace(tzinfo=UTC)).total_seconds()
    return (timestamp - _EPOCH).total_seconds()


def expand_year(two_digit_year: int) -> int:
    return two_digit_year + (2000 if two_digit_year <= _TWO_DIGIT_YEAR_PIVOT else 1900)


def format_date(value: float) -> str:
    """Format epoch seconds as ISO 8601, omitting the time at midnight."""
    return (_EPOCH + timedelta(seconds=value)).isoformat(" ").removesuffix(" 00:00:00")


def parse_date(text: str, day_first: bool = True) -> float | None:
    """Return `text` as epoch seconds, or None if it is not a date."""
    if _ISO.fullmatch(text):
        try:
            return to_epoch_seconds(datetime.fromisoformat(text))
        except ValueError:
            return None
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _DATE_FORMATS)), None)
    if match is None:
        return None
    fields = match.groupdict("")
    if "first" in fields:
        fields["day"], fields["month"] = (fields["first"], fields["then"])[
            :: 1 if day_first else -1
        ]
    year, hour = int(fields["year"]), int(fields["hour"] or 0)
    if len(fields["year"]) == 2:
        year = expand_year(year)
    if fields["half"]:
        hour = hour % 12 + (12 if fields["half"].upper() == "PM" else 0)
    try:
        month = _MONTHS.get(fields["month"].lower()) or int(fields["month"])
        timestamp = datetime(year, month, int(fields["day"]), hour, int(fields["minute"] or 0))
        timestamp += timedelta(seconds=float(fields["second"].replace(",", ".") or 0))
        if zone := fields["zone"]:
            timestamp -= timedelta(
                hours=int(zone), minutes=int(zone[0] + (fields["zone_minutes"] or "0"))
            )
    except (ValueError, OverflowError):
        return None
    return to_epoch_seconds(timestamp)


def parse_dates(strings: Sequence[str], day_first: bool | None) -> tuple[list[float | None], bool]:
    """Return the date of each string, and whether the day/month order was assumed."""
    dates = [parse_date(string, day_first is not False) for string in strings]
    if day_first is not None or not any(map(_DATE_FORMATS[1].fullmatch, strings)):
        return dates, False
    swapped = [parse_date(string, day_first=False) for string in strings]
    if swapped.count(None) < dates.count(None):
        return swapped, False
    return dates, swapped != dates and swapped.count(None) == dates.count(None)


def infer_day_first(strings: Sequence[str]) -> bool | None:
    """Return the order that parses more of `strings`, or None on a tie."""
    margin = sum(
        (parse_date(string, True) is not None) - (parse_date(string, False) is not None)
        for string in strings
        if _DATE_FORMATS[1].fullmatch(string)
    )
    return margin > 0 if margin else None


def parse_date_column(cells: RawColumn, day_first: bool | None) -> tuple[Column, list[Notice]]:
    """Parse `cells`, which must hold only strings. Invalid dates become missing."""
    strings = [
        "-".join(match.groups()) if (match := _EIGHT_DIGITS.fullmatch(string)) else string
        for string in cells.strings
    ]
    dates, is_order_assumed = parse_dates(strings, day_first)
    column, notices = build_ordered_column(cells, dates, ColumnType.DATE)
    if is_order_assumed:
        text = (
            f"{cells.name}: its {cells.non_empty_count:,} dates could be day first or month "
            "first, and were read as day first. If that is wrong, set the date order."
        )
        notices.append(ParsingNotice(text, cells.name, is_serious=True))
    return column, notices
