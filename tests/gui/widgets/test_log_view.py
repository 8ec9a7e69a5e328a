from cardiorules_app.gui.widgets.log_view import LogView

LONG_LOG = "".join(f"Rule {index}: age ≤ 60\n" for index in range(15_000))


def test_long_log_is_appended_in_chunks(qtbot):
    qtbot.addWidget(view := LogView("Log"))
    view.set_log(LONG_LOG)
    assert 0 < len(view.toPlainText()) < len(LONG_LOG)
    qtbot.waitUntil(lambda: view.toPlainText() == LONG_LOG, timeout=60_000)


def test_new_log_discards_pending_chunks(qtbot):
    qtbot.addWidget(view := LogView("Log"))
    view.set_log(LONG_LOG)
    view.set_log("Short")
    qtbot.wait(20)
    assert view.toPlainText() == "Short"
