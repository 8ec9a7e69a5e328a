import numpy as np
import pytest

from cardiorules.stats.particle_swarm import ParticleSwarm


def test_minimize_finds_convex_minimum_within_max_velocity():
    rng, max_velocities = np.random.default_rng(1), []

    def update_positions(positions, velocities):
        max_velocities.append(np.abs(velocities).max())
        return positions + velocities

    def compute_distances(positions, remaining_count):
        return [(distance,) for distance in np.hypot(*(positions - [3, -2]).T)]

    swarm = ParticleSwarm(
        inertias=np.linspace(0.9, 0.4, 60),
        acceleration=2,
        max_velocity=1.5,
        max_stalled_iterations=60,
        update_positions=update_positions,
    )
    best = swarm.minimize(rng.uniform(-10, 10, (20, 2)), np.zeros((20, 2)), compute_distances, rng)
    assert best == pytest.approx([3, -2], abs=0.01)
    assert len(max_velocities) == 60
    assert max(max_velocities) == 1.5
