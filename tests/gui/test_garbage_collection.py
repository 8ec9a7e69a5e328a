import gc
import math
import weakref

import pytest

from cardiorules_app.gui import garbage_collection
from cardiorules_app.gui.garbage_collection import GarbageCollectionPolicy


class Cycle:
    def __init__(self):
        self.reference = self


@pytest.fixture
def policy(qapp, monkeypatch):
    monkeypatch.setattr(garbage_collection, "_MAX_COLLECTION_SECONDS", math.inf)
    thresholds, callbacks = gc.get_threshold(), [*gc.callbacks]
    policy = GarbageCollectionPolicy(qapp)
    policy.start()
    gc.collect()
    yield policy
    gc.callbacks[:] = callbacks
    gc.set_threshold(*thresholds)
    gc.unfreeze()
    policy.deleteLater()


def test_survivors_of_slow_collection_are_excluded_from_later_ones(policy, monkeypatch):
    monkeypatch.setattr(garbage_collection, "_MAX_COLLECTION_SECONDS", 0)
    rows = [[index] for index in range(300_000)]
    assert len(gc.get_objects()) < len(rows) / 2


def test_cycle_that_survives_fast_collection_is_collected_later(policy):
    cycle = Cycle()
    reference = weakref.ref(cycle)
    gc.collect()
    del cycle
    gc.collect()
    assert reference() is None


def test_frozen_cycles_are_collected_on_request(policy, monkeypatch):
    monkeypatch.setattr(garbage_collection, "_MAX_COLLECTION_SECONDS", 0)
    cycles = [Cycle() for _ in range(100_000)]
    reference = weakref.ref(cycles[0])
    del cycles
    gc.collect()
    assert reference() is not None
    policy.collect_frozen_objects()
    assert reference() is None


def test_checkpoint_is_called_before_each_collection(policy, qapp):
    calls = []
    GarbageCollectionPolicy(qapp, lambda: calls.append(None)).start()
    gc.collect(0)
    assert calls
