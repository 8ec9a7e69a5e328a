"""One study at several costs of a missed event, on the same splits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.evaluation.decision import compute_cost_threshold
from cardiorules.progress import Progress
from cardiorules.study.config import Options
from cardiorules.study.options import OPTIONS
from cardiorules.study.result import StudyResult
from cardiorules.study.runner import run_studies, run_study
from cardiorules.study.validation import build_config

DEFAULT_MISS_COSTS = (1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0)


@dataclass(frozen=True, eq=False)
class CostSweep:
    options: Options
    """The raw options, before defaults."""
    results: Mapping[float, StudyResult]
    """Keyed by `miss_cost`, ascending. Each equals the result of a study with that cost."""


def run_cost_sweep(
    data: Dataset, options: Options, costs: Sequence[float] = (), progress: Progress | None = None
) -> CostSweep:
    """Run a study at each of `costs` (default `DEFAULT_MISS_COSTS`) and at `miss_cost`."""
    config = build_config(options)
    if reason := get_sweep_error(options):
        raise UserError(f"Costs cannot be swept. {reason}")
    miss_cost = config.decision.miss_cost
    all_costs = (*(costs or DEFAULT_MISS_COSTS), *(() if miss_cost is None else (miss_cost,)))
    configs = {cost: build_config(options, miss_cost=cost) for cost in all_costs}
    sorted_costs = sorted(configs)
    if config.method.uses_threshold:
        result = run_study(data, configs[sorted_costs[0]], progress)
        return CostSweep(options, {cost: _apply_miss_cost(result, cost) for cost in sorted_costs})
    results = run_studies(data, [configs[cost] for cost in sorted_costs], progress)
    return CostSweep(options, dict(zip(sorted_costs, results, strict=True)))


def get_sweep_error(options: Options) -> str | None:
    """Return why `run_cost_sweep` would refuse `options`, or None."""
    if options.get("threshold") is not None:
        return "Each cost sets its own risk threshold, so do not choose one."
    return OPTIONS["miss_cost"].get_disabled_reason(options)


def _apply_miss_cost(result: StudyResult, cost: float) -> StudyResult:
    """Move the threshold to that of `cost`, for a method whose model is the same at every cost."""
    runs = tuple(run.with_threshold(compute_cost_threshold(cost)) for run in result.runs)
    config = replace(result.config, decision=replace(result.config.decision, miss_cost=cost))
    return replace(result, config=config, runs=runs)
