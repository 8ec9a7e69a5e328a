import threading

import pytest
import shiboken6
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from cardiorules.errors import UserError
from cardiorules_app.gui import tasks
from cardiorules_app.gui.tasks import TaskRunner


@pytest.fixture
def task_runner(qapp):
    return TaskRunner()


def test_task_runs_on_worker_thread_and_callback_on_ui_thread(task_runner, qtbot):
    received = []
    task_runner.submit_task(
        lambda _: threading.get_ident(),
        lambda worker: received.extend((worker, threading.get_ident())),
    )
    qtbot.waitUntil(lambda: task_runner.is_idle)
    assert received[0] != received[1] == threading.get_ident()


def test_cancelled_or_replaced_task_result_is_discarded(task_runner, qtbot):
    received = []
    task_runner.submit_task(lambda _: "cancelled", received.append, task_key="a").join()
    task_runner.cancel_tasks("a")
    task_runner.submit_task(lambda _: "replaced", received.append, task_key="b").join()
    task_runner.submit_task(lambda _: "latest", received.append, task_key="b")
    qtbot.waitUntil(lambda: task_runner.is_idle)
    assert received == ["latest"]


@pytest.mark.parametrize(
    ("error", "expected_text"),
    [(UserError("Do this."), "Do this."), (MemoryError(), "memory"), (KeyError(1), "its own")],
)
def test_task_failure_emits_message_without_traceback(task_runner, qtbot, error, expected_text):
    def raise_error(_):
        raise error

    received = []
    with qtbot.waitSignal(task_runner.failed) as failure:
        task_runner.submit_task(
            raise_error, received.append, on_abort=lambda: received.append("stopped")
        )
    assert expected_text in failure.args[0] and "Traceback" not in failure.args[0]
    assert received == ["stopped"]


def test_remaining_seconds_excludes_time_before_first_report(monkeypatch):
    task, clock = tasks.Task("", None, print, print, None, None), iter((100.0, 110.0))
    with monkeypatch.context() as patch:
        patch.setattr(tasks.time, "monotonic", lambda: next(clock))
        assert task.remaining_seconds is None
        task.progress.report(0.25)
        task.progress.report(0.5)
        assert task.remaining_seconds == 20


def test_close_waits_for_pending_save(task_runner, tmp_path):
    def write_file():
        threading.Event().wait(0.05)
        (tmp_path / "late").touch()
        return tmp_path / "late"

    task_runner.submit_save("it", write_file)
    task_runner.close()
    assert (tmp_path / "late").exists()


def test_deferred_call_runs_later_and_is_superseded_by_its_key(qtbot):
    task_runner, calls = TaskRunner(), []
    task_runner.defer_call(lambda: calls.append("first"), "key")
    task_runner.defer_call(lambda: calls.append("second"), "key")
    assert not calls and not task_runner.is_idle
    qtbot.waitUntil(lambda: task_runner.is_idle)
    assert calls == ["second"]


def test_steps_run_in_separate_iterations_until_superseded(task_runner, qtbot):
    calls = []
    task_runner.run_steps((calls.append(("first", i)) for i in range(3)), "key")
    assert calls == [("first", 0)]
    task_runner.run_steps((calls.append(("second", i)) for i in range(3)), "key")
    qtbot.waitUntil(lambda: task_runner.is_idle)
    assert calls == [("first", 0), ("second", 0), ("second", 1), ("second", 2)]


def test_steps_stop_when_their_owner_is_deleted(task_runner, qtbot):
    calls, owner = [], QObject()
    task_runner.run_steps((calls.append(index) for index in range(3)), owner=owner)
    shiboken6.delete(owner)
    qtbot.waitUntil(lambda: task_runner.is_idle)
    assert calls == [0]


def test_window_is_painted_after_deferral_that_discarded_an_update(task_runner, qtbot):
    painted_texts = []

    class RecordingLabel(QLabel):
        def paintEvent(self, event):
            painted_texts.append(self.text())

    window = QWidget()
    label = RecordingLabel("before", window)
    qtbot.addWidget(window)
    window.show()
    qtbot.waitUntil(lambda: painted_texts == ["before"])
    window.update()
    task_runner.defer_painting(label)
    label.setText("after")
    QApplication.sendPostedEvents()
    assert painted_texts == ["before"]
    qtbot.waitUntil(lambda: "after" in painted_texts)
