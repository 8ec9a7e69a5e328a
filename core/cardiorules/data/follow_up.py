"""What a time-to-event study's times mean: their column, unit, horizon and competing event."""

from __future__ import annotations

from dataclasses import dataclass

from cardiorules.data.notice import format_count

UNITS_PER_YEAR = {"hours": 8760.0, "days": 365.0, "weeks": 52.0, "months": 12.0, "years": 1.0}
"""The units that a time can have. A year is a whole number of each, so horizons are round."""

_YEAR_TOLERANCE = 0.001
"""Both 1,825 and 1,826 days are 5 years."""


@dataclass(frozen=True)
class FollowUp:
    time_name: str
    unit: str | None
    """A key of `UNITS_PER_YEAR`, or None if it is unknown."""
    horizon: float
    """Every risk is the risk by this time."""
    competing_name: str | None = None
    """The competing event as it reads in a sentence, such as "DEATH" or "status = 2"."""

    def format_time(self, time: float) -> str:
        """Format `time` as "5 years", "180 days" or, with no unit, "time 180"."""
        number = f"{time:,.10g}"
        if self.unit is None:
            return f"{self.time_name} {number}"
        years = time / UNITS_PER_YEAR[self.unit]
        if years >= 1 and abs(years - round(years)) <= _YEAR_TOLERANCE * years:
            return format_count(round(years), "year")
        return f"{number} {self.unit[:-1] if time == 1 else self.unit}"

    def format_span(self, time: float) -> str:
        """Format an estimated duration, rounded: "5.2 years", "213 days" or a bare number."""
        if self.unit is not None and time >= 2 * UNITS_PER_YEAR[self.unit]:
            return f"{time / UNITS_PER_YEAR[self.unit]:,.1f} years"
        rounded = round(time) if time >= 100 else float(f"{time:.3g}")
        return f"{rounded:,g}" if self.unit is None else self.format_time(rounded)

    def format_period(self, time: float | None = None) -> str:
        """Format "within 5 years" or "by time 180", by default for the horizon."""
        preposition = "by" if self.unit is None else "within"
        return f"{preposition} {self.format_time(self.horizon if time is None else time)}"

    def list_round_times(self) -> tuple[float, ...]:
        """Return the times at which risks are usually quoted, in ascending order."""
        return list_round_times(self.unit)


def list_round_times(unit: str | None, *, major_only: bool = False) -> tuple[float, ...]:
    """Return round times in `unit`. The major ones are 30 days and 1, 5 and 10 years."""
    if unit is None:
        return (1.0, 2.0, 3.0, 5.0, 10.0, 12.0, 24.0, 30.0, 36.0, 60.0, 90.0, 120.0, 180.0, 365.0)
    month = {"hours": 720.0, "days": 30.0, "weeks": 4.0, "months": 1.0}.get(unit)
    quarter = 90.0 if unit == "days" else UNITS_PER_YEAR[unit] / 4
    years = (1, 5, 10) if major_only else (1, 2, 3, 5, 10)
    return (
        *(() if month is None else (month,)),
        *(() if major_only else (quarter, 2 * quarter)),
        *(count * UNITS_PER_YEAR[unit] for count in years),
    )
