"""Read-only view of a study's saved log."""

from __future__ import annotations

from PySide6.QtCore import QTimer
from PySide6.QtGui import QFontDatabase, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

_NO_LOG_MESSAGE = "No log was kept for this study."
# A longer log is appended in chunks of this many characters, one per event loop iteration.
_CHUNK_LENGTH = 100_000


class LogView(QPlainTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True)
        self._log: str | None = None
        self._pending_text = ""
        self._timer = QTimer(self, interval=1, singleShot=True)
        self._timer.timeout.connect(self._append_chunk)
        self.setUndoRedoEnabled(False)
        self.setAccessibleName(name)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))

    def set_log(self, log: str) -> None:
        """Display `log`, keeping the scroll position if it is unchanged."""
        if log != self._log:
            self._log, self._pending_text = log, log[_CHUNK_LENGTH:]
            self.setPlainText(log[:_CHUNK_LENGTH] or _NO_LOG_MESSAGE)
            self._timer.start()

    def _append_chunk(self) -> None:
        if text := self._pending_text:
            cursor = QTextCursor(self.document())
            cursor.movePosition(QTextCursor.MoveOperation.End)
            cursor.insertText(text[:_CHUNK_LENGTH])
            self._pending_text = text[_CHUNK_LENGTH:]
            self._timer.start()
