"""Particle swarm optimisation (Kennedy and Eberhart) with a configurable position update."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cardiorules.arrays import FloatArray

SortKey = tuple[Any, ...]
"""The objective value of a position. Lower is better, and later entries break ties."""
SwarmObjective = Callable[[FloatArray, int], Sequence[SortKey]]
"""Maps (positions, minimum remaining evaluations including this one) to a key per particle."""


@dataclass(frozen=True, kw_only=True)
class ParticleSwarm:
    inertias: Sequence[float]
    """The fraction of its velocity that a particle retains, for each iteration."""
    acceleration: float
    """The acceleration coefficient for both the personal best and the global best position."""
    max_velocity: float | FloatArray
    max_stalled_iterations: int
    """The search stops after this many iterations without improvement."""
    update_positions: Callable[[FloatArray, FloatArray], FloatArray]
    """Maps (positions, velocities) to the next positions."""

    def minimize(
        self,
        positions: FloatArray,
        velocities: FloatArray,
        objective: SwarmObjective,
        rng: np.random.Generator,
    ) -> FloatArray:
        """Return the best position found. `positions` and `velocities` have a row per particle."""
        max_iterations = len(self.inertias)
        personal_best = positions.copy()
        personal_best_keys = list(
            objective(positions, min(max_iterations, self.max_stalled_iterations) + 1)
        )
        stalled_count = 0
        for iteration, inertia in enumerate(self.inertias):
            best_key = min(personal_best_keys)
            global_best = personal_best[personal_best_keys.index(best_key)]
            cognitive_weights, social_weights = self.acceleration * rng.random(
                (2, *positions.shape)
            )
            velocities = np.clip(
                inertia * velocities
                + cognitive_weights * (personal_best - positions)
                + social_weights * (global_best - positions),
                -self.max_velocity,
                self.max_velocity,
            )
            positions = self.update_positions(positions, velocities)
            keys = objective(
                positions,
                min(max_iterations - iteration, self.max_stalled_iterations - stalled_count),
            )
            for particle, key in enumerate(keys):
                if key < personal_best_keys[particle]:
                    personal_best_keys[particle], personal_best[particle] = key, positions[particle]
            stalled_count = 0 if min(personal_best_keys) < best_key else stalled_count + 1
            if stalled_count == self.max_stalled_iterations:
                break
        return np.asarray(personal_best[personal_best_keys.index(min(personal_best_keys))])
