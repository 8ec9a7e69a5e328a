"""Units of measurement: their spellings in headers and cells, and conversion factors."""

from __future__ import annotations

import re
import unicodedata

_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12}
_LITRES = {"l": 1.0, "dl": 0.1, "ml": 1e-3}
# Each unit's dimension, and its size in that dimension's base unit.
_UNITS: dict[str, tuple[str, float]] = {
    **{
        f"{prefix}{amount}/{volume}": (f"{amount}/l", scale / litres)
        for amount in ("g", "mol")
        for prefix, scale in _PREFIXES.items()
        for volume, litres in _LITRES.items()
    },
    **{"m": ("m", 1), "cm": ("m", 0.01), "mm": ("m", 1e-3), "in": ("m", 0.0254)},
    **{"kg": ("kg", 1), "g": ("kg", 1e-3), "lb": ("kg", 0.45359237)},
    **{"mmhg": ("mmhg", 1), "kpa": ("mmhg", 7.50062)},
    **{"years": ("days", 365.25), "months": ("days", 30.4375), "weeks": ("days", 7)},
    **{"days": ("days", 1), "hours": ("days", 1 / 24), "min": ("days", 1 / 1440)},
    **{"s": ("days", 1 / 86_400), "ms": ("days", 1e-3 / 86_400)},
    **{"%": ("fraction", 0.01), "fraction": ("fraction", 1)},
}
_SYNONYMS = {
    **{"lbs": "lb", "pounds": "lb", "inch": "in", "inches": "in", "percent": "%"},
    **{"y": "years", "yr": "years", "yrs": "years", "year": "years", "month": "months"},
    **{"day": "days", "mg%": "mg/dl", "mmol": "mmol/l", "umol": "umol/l", "meq/l": "mmol/l"},
}
_UNIT_BY_KEY = {unit.replace("/", ""): unit for unit in _UNITS} | {
    synonym.replace("/", ""): unit for synonym, unit in _SYNONYMS.items()
}
_BRACKETED_SUFFIX = re.compile(r"(.+?)[\s_]*[(\[]([^()\[\]]+)[)\]]")
_SEPARATORS = re.compile(r"[\s_,.]+")
_PUNCTUATION = re.compile(r"[\s_./]")
# Without brackets, these suffixes are more often part of a name, as in "hr_min" and "sex_m".
_AMBIGUOUS_SUFFIXES = frozenset({"s", "y", "g", "min", "day", "month", "year", "fraction"})


def parse_unit(text: str) -> str:
    """Return the canonical spelling of the unit `text`, or "" if it is not a known unit."""
    folded = unicodedata.normalize("NFKC", text).lower().replace("μ", "u").replace("mcg", "ug")
    return _UNIT_BY_KEY.get(_PUNCTUATION.sub("", folded), "")


def split_header_unit(name: str) -> tuple[str, str]:
    """Split "LDL (mmol/L)" or "ldl_mmol_l" into a name and a canonical unit, which may be ""."""
    if (match := _BRACKETED_SUFFIX.fullmatch(name)) and (unit := parse_unit(match[2])):
        return match[1], unit
    for separator in _SEPARATORS.finditer(name, 1):
        suffix = name[separator.end() :]
        if suffix.lower() not in _AMBIGUOUS_SUFFIXES and (unit := parse_unit(suffix)):
            return name[: separator.start()], unit
    return name, ""


def format_unit(unit: str) -> str:
    """Return the usual spelling of the canonical `unit`, such as "µmol/L"."""
    spelled = {"mmhg": "mmHg", "kpa": "kPa"}.get(unit, unit)
    return re.sub("^u", "µ", spelled[:-1] + "L") if "/" in unit else spelled


def compute_conversion_factor(source: str, target: str, molar_mass: float | None) -> float | None:
    """Return the factor from the unit `source` to `target`, or None if there is none.

    `molar_mass`, in g/mol, relates mass and molar concentrations.
    """
    if source not in _UNITS or target not in _UNITS:
        return None
    (source_dimension, source_size), (target_dimension, target_size) = (
        _UNITS[source],
        _UNITS[target],
    )
    factor = source_size / target_size
    if source_dimension == target_dimension:
        return factor
    if molar_mass is None or {source_dimension, target_dimension} != {"g/l", "mol/l"}:
        return None
    return factor * molar_mass if target_dimension == "g/l" else factor / molar_mass
