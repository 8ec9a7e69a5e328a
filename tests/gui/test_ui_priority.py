import threading

import pytest
from PySide6.QtCore import QObject

from cardiorules_app.gui import ui_priority
from cardiorules_app.gui.ui_priority import UiPriority


class FakeClock:
    """Replaces the `time` module. Only `sleep` and the test advance it."""

    def __init__(self):
        self.seconds = 0.0
        self.cpu_fraction = 1.0

    def perf_counter(self):
        return self.seconds

    def process_time(self):
        return self.cpu_fraction * self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(ui_priority, "time", clock := FakeClock())
    return clock


@pytest.fixture
def priority(qtbot, clock):
    priority = UiPriority(parent := QObject())
    priority.set_enabled(True)
    yield priority
    parent.deleteLater()


def measure_worker_pause(priority, clock):
    start = clock.seconds
    worker = threading.Thread(target=priority.yield_to_ui)
    worker.start()
    worker.join()
    return clock.seconds - start


def test_worker_does_not_pause_while_event_loop_is_responsive(priority, clock):
    clock.seconds = 0.005
    assert measure_worker_pause(priority, clock) == 0


def test_pause_is_bounded(priority, clock):
    clock.seconds = 0.02
    assert measure_worker_pause(priority, clock) == pytest.approx(0.13, abs=0.004)
    assert measure_worker_pause(priority, clock) == 0


def test_pause_ends_early_when_ui_thread_is_blocked(priority, clock):
    clock.seconds, clock.cpu_fraction = 0.02, 0.0
    assert measure_worker_pause(priority, clock) == pytest.approx(0.02, abs=0.004)
    assert measure_worker_pause(priority, clock) == 0


def test_heartbeat_ends_the_pause(priority, clock, qtbot):
    clock.seconds, clock.sleep = 0.02, lambda _: threading.Event().wait(0.001)
    worker = threading.Thread(target=priority.yield_to_ui, daemon=True)
    worker.start()
    worker.join(0.02)
    assert worker.is_alive()
    qtbot.waitUntil(lambda: not worker.is_alive())


def test_ui_thread_never_pauses(priority, clock):
    clock.seconds = 0.02
    priority.yield_to_ui()
    assert clock.seconds == 0.02


def test_worker_does_not_pause_when_disabled(priority, clock):
    priority.set_enabled(False)
    clock.seconds = 0.02
    assert measure_worker_pause(priority, clock) == 0
