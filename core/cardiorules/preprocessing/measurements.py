"""Common clinical measurements: column name patterns and plausible value ranges."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from cardiorules.data.schema import Attribute
from cardiorules.preprocessing.labels import split_words
from cardiorules.preprocessing.units import split_header_unit


class UnitRange(NamedTuple):
    """A measurement's limits in one unit. They are wide, to detect errors rather than outliers."""

    unit: str
    low: float
    min_median: float
    max_median: float
    high: float


@dataclass(frozen=True)
class Measurement:
    title: str
    pattern: str
    """Matches a column's whole name, in lower case and without spaces, units or qualifiers."""
    ranges_by_unit: tuple[tuple[str, float, float, float, float], ...]
    """The fields of a `UnitRange` for each unit."""
    can_be_zero: bool = False
    molar_mass: float | None = None
    """In g/mol."""

    def find_unit_range(self, median: float) -> UnitRange | None:
        """Return the limits in the unit that matches a cohort's `median`."""
        unit_ranges = map(UnitRange._make, self.ranges_by_unit)
        return next((r for r in unit_ranges if r.min_median <= median <= r.max_median), None)

    def get_plausible_range(self, median: float) -> tuple[float, float] | None:
        """Return the (minimum, maximum) values in the unit that matches a cohort's `median`."""
        unit_range = self.find_unit_range(median)
        return None if unit_range is None else (unit_range.low, unit_range.high)


_PRESSURE = "(bp|bloodpressure|pressure)"
_CHOLESTEROL = "(chol|cholest|cholesterol|cholestoral|colesterolo?|cholesterin|χοληστερολη)"
_CHOLESTEROL_MOLAR_MASS = 386.7

MEASUREMENTS = (
    Measurement(
        "age", "age|edad|alter|idade|ηλικια", (("years", 0, 15, 100, 122),), can_be_zero=True
    ),
    Measurement(
        "systolic pressure",
        f"sbp|pas|(sys|syst|systolic){_PRESSURE}?|{_PRESSURE}(sys|systolic)|aphi|tr(es)?tbps",
        (("mmhg", 30, 90, 190, 320),),
    ),
    Measurement(
        "diastolic pressure",
        f"dbp|pad|(dia|dias|diastolic){_PRESSURE}?|{_PRESSURE}(dia|diastolic)|aplo",
        (("mmhg", 10, 50, 110, 220),),
    ),
    Measurement("blood pressure", f"{_PRESSURE}|pres", (("mmhg", 10, 50, 190, 320),)),
    Measurement(
        "heart rate", "hr|heartrate|heartrte|pulse|pulserate|thalachh?", (("", 15, 45, 190, 320),)
    ),
    Measurement(
        "cholesterol",
        f"tc|t?{_CHOLESTEROL}",
        (("mg/dl", 25, 110, 330, 2000), ("mmol/l", 0.6, 2.8, 8.5, 50)),
        molar_mass=_CHOLESTEROL_MOLAR_MASS,
    ),
    Measurement(
        "HDL",
        f"hdl(c|{_CHOLESTEROL})?",
        (("mg/dl", 3, 25, 90, 300), ("mmol/l", 0.02, 0.6, 2.4, 8)),
        molar_mass=_CHOLESTEROL_MOLAR_MASS,
    ),
    Measurement(
        "LDL",
        f"ldl(c|{_CHOLESTEROL})?",
        (("mg/dl", 7, 50, 240, 1500), ("mmol/l", 0.02, 1.2, 6.5, 40)),
        molar_mass=_CHOLESTEROL_MOLAR_MASS,
    ),
    Measurement(
        "triglycerides",
        "tg|trigs?|triglycerides?",
        (("mg/dl", 5, 50, 400, 30000), ("mmol/l", 0.05, 0.5, 4.5, 350)),
        molar_mass=885.7,
    ),
    Measurement(
        "glucose",
        "glu|gluc|glucos[ea]|glukose|γλυκοζη|sugar|fbs|fpg|plas|bgr",
        (("mg/dl", 8, 60, 300, 2700), ("mmol/l", 0.4, 3.3, 17, 150)),
        molar_mass=180.16,
    ),
    Measurement("body mass index", "bmi|imc|bodymassindex|mass", (("", 7, 16, 45, 150),)),
    Measurement(
        "height",
        "height",
        (("cm", 20, 140, 195, 275), ("m", 0.2, 1.4, 1.95, 2.75), ("in", 8, 55, 77, 108)),
    ),
    Measurement(
        "weight", "(body)?weight", (("kg", 0.2, 40, 120, 650), ("lb", 0.4, 120, 260, 1400))
    ),
    Measurement(
        "ejection fraction",
        "(lv)?ef(tte)?|(lv)?ejectionfraction",
        (("%", 2, 20, 75, 100), ("fraction", 0.02, 0.2, 0.75, 1)),
    ),
    Measurement(
        "creatinine",
        "cr|creat|creatinine|creatinina|kreatinin|κρεατινινη",
        (("mg/dl", 0.05, 0.5, 6, 80), ("umol/l", 4, 45, 500, 7000)),
        molar_mass=113.12,
    ),
    Measurement("sodium", "na|sod|sodium", (("mmol/l", 80, 125, 150, 220),)),
    Measurement("potassium", "k|pot|potassium", (("mmol/l", 1, 3.3, 5.5, 15),)),
    Measurement(
        "haemoglobin", "hb|hgb|ha?emo(globin)?", (("g/dl", 1, 9, 17, 28), ("g/l", 10, 90, 170, 280))
    ),
)

_QUALIFIERS = re.compile(
    "rest|resting|serum|plasma|blood|fasting|total|tot|max|maximum|level|value|baseline|admission"
    "|at|on|in|of|patient|pt|mg|d|dl|mmol|umol|l|mm|hg|mmhg|kg|g|cm|m|bpm|years?|yrs?|y"
)


@lru_cache(maxsize=8192)
def normalize_column_name(name: str) -> str:
    """Return `name` without case, punctuation, units or qualifiers such as "serum"."""
    return "".join(word for word in split_words(name) if not _QUALIFIERS.fullmatch(word)) or name


@lru_cache(maxsize=8192)
def find_measurement(name: str) -> Measurement | None:
    spellings = {
        "".join(split_words(name)),
        normalize_column_name(name),
        normalize_column_name(split_header_unit(name)[0]),
    }
    spellings |= {re.sub("^(tot|total|rest|resting|max)", "", spelling) for spelling in spellings}
    for measurement in MEASUREMENTS:
        if any(re.fullmatch(measurement.pattern, spelling) for spelling in spellings):
            return measurement
    return None


def find_attribute_measurement(attribute: Attribute) -> Measurement | None:
    """Return the measurement that the name of `attribute`, or else its display name, denotes."""
    return find_measurement(attribute.name) or find_measurement(attribute.display_name)
