"""The union of the three result types, and accessors that accept any of them."""

from __future__ import annotations

from typing import Any

from cardiorules.study.comparison import Comparison
from cardiorules.study.cost_sweep import CostSweep
from cardiorules.study.options import OPTIONS, get_method
from cardiorules.study.result import StudyResult

AnyResult = StudyResult | Comparison | CostSweep


def get_study_results(result: AnyResult) -> list[StudyResult]:
    return [result] if isinstance(result, StudyResult) else list(result.results.values())


def get_titled_results(result: Comparison | CostSweep) -> tuple[tuple[str, StudyResult], ...]:
    if isinstance(result, Comparison):
        return tuple((result.get_title(name), study) for name, study in result.results.items())
    return tuple((f"Cost {cost:g}", study) for cost, study in result.results.items())


def get_command_name(result: AnyResult) -> str:
    """Return the CLI command that produces the type of `result`."""
    if isinstance(result, StudyResult):
        return "mine"
    return "compare" if isinstance(result, Comparison) else "sweep"


def get_varied_option(result: AnyResult) -> str | None:
    """Return the option in which the studies of a comparison or sweep differ."""
    if isinstance(result, Comparison):
        return result.varied_option
    return "miss_cost" if isinstance(result, CostSweep) else None


def get_shared_options(result: AnyResult) -> dict[str, Any]:
    """Return every option: resolved where all the studies agree, and otherwise its raw value."""
    first, *rest = (study.config.to_options() for study in get_study_results(result))
    if isinstance(result, StudyResult):
        return first
    raw_options = {**result.options, "method": get_method(result.options).name}
    return first | {
        name: raw_options.get(name)
        for name in OPTIONS
        if name == get_varied_option(result)
        or any(options[name] != first[name] for options in rest)
    }
