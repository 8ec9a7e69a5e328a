"""Chart widget with a title and a note, rendered in the background once visible."""

from __future__ import annotations

import threading
from collections.abc import Callable

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QColor, QGuiApplication, QHideEvent, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from cardiorules.precompilation import is_precompiling
from cardiorules.progress import Progress
from cardiorules.reporting.charts.base import IMAGE_FORMATS, Chart, save_chart
from cardiorules.reporting.charts.palette import Palette
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.theme import get_theme
from cardiorules_app.gui.widgets.export_menu import ExportCommands
from cardiorules_app.gui.widgets.file_dialogs import choose_save_path
from cardiorules_app.gui.widgets.layouts import (
    TOOLBAR_HEIGHT,
    create_vbox,
)
from cardiorules_app.gui.widgets.text import create_label

SCREEN_DPI = 96
_RESIZE_DEBOUNCE_MS = 120
_POSTPONED_MESSAGE = "The chart will appear in a moment. This is slow only the first time."
_MESSAGE_FLAGS = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
_MIN_FIGURE_SCALES = (0.64, 0.55)
# Serializes rendering: concurrent renders would slow each other and the UI thread.
_render_lock = threading.Lock()


class ChartView(QFrame):
    def __init__(self, task_runner: TaskRunner, chart: Chart) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.canvas = ChartCanvas(task_runner, chart)
        self._title_label, self._note_label = (
            create_label("", "heading", wrap=True),
            create_label("", "muted", wrap=True),
        )
        self._note_label.setIndent(6)
        self._title_label.setMinimumHeight(TOOLBAR_HEIGHT)
        self._title_label.setIndent(6)
        self.setLayout(
            create_vbox(
                self._title_label,
                self.canvas,
                self._note_label,
                stretch_item=self.canvas,
                margin=4,
                spacing=2,
            )
        )
        self.set_chart(chart)

    def set_chart(self, chart: Chart) -> None:
        self._title_label.setText(chart.title)
        self._note_label.setText(chart.note)
        self._note_label.setVisible(bool(chart.note))
        self.canvas.chart = chart
        self.canvas.setAccessibleName(chart.title)
        self.canvas.setAccessibleDescription(chart.note)
        self.canvas.update()


def register_chart_export(
    owner: QWidget, task_runner: TaskRunner, get_chart: Callable[[], Chart]
) -> None:
    """List the chart that `get_chart` returns in the Export menu of the page that holds `owner`."""

    def copy_image() -> None:
        chart = get_chart()
        task_runner.submit_task(
            lambda _: QImage.fromData(chart.render_image(".png")),
            QGuiApplication.clipboard().setImage,
            title="Copying",
            task_key="clipboard",
        )

    def save_image() -> None:
        chart = get_chart()
        if path := choose_save_path(owner, "Save the chart", chart.title, IMAGE_FORMATS):
            task_runner.submit_save("the chart", lambda: save_chart(chart, path))

    ExportCommands(owner, lambda: get_chart().title, copy_image, save_image)


class ChartCanvas(QWidget):
    def __init__(self, task_runner: TaskRunner, chart: Chart) -> None:
        super().__init__()
        self._task_runner = task_runner
        self.chart = chart
        self.image = QImage()
        self._is_postponed = False
        self._render_request: tuple[Chart, Palette, QSize, float] | None = None
        self._debounce_timer = QTimer(self, singleShot=True, interval=_RESIZE_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._submit_render)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(120, 90)
        get_theme().changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        request = (self.chart, get_theme().palette, self.size(), self.devicePixelRatioF())
        if request != self._render_request:
            resized = self._render_request is not None and self._render_request[0] is self.chart
            self._render_request = request
            self._debounce_timer.start() if resized else self._submit_render()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.rect(), self.image)
            if self._is_postponed:
                painter.setPen(QColor(get_theme().colors.muted))
                painter.drawText(self.rect(), _MESSAGE_FLAGS, _POSTPONED_MESSAGE)

    def hideEvent(self, event: QHideEvent) -> None:
        """Abandon a pending render, which the next paint requests again."""
        if self._debounce_timer.isActive() or self._task_runner.is_busy(self):
            self._debounce_timer.stop()
            self._task_runner.cancel_tasks(self)
            self._render_request = None

    def _submit_render(self) -> None:
        # At the first launch, importing matplotlib would delay the compiler and the first study.
        is_postponed = is_precompiling() or (self._is_postponed and not self._task_runner.is_idle)
        if is_postponed != self._is_postponed:
            self._is_postponed = is_postponed
            self.update()
        if is_postponed:
            self._debounce_timer.start()
        elif (request := self._render_request) is not None:
            checkpoint = self._task_runner.ui_priority.yield_to_ui
            self._task_runner.submit_task(
                lambda progress: _render_chart(*request, progress, checkpoint),
                self._set_image,
                task_key=self,
                owner=self,
            )

    def _set_image(self, image: QImage) -> None:
        self.image = image
        self.update()


def _render_chart(
    chart: Chart,
    palette: Palette,
    size: QSize,
    pixel_ratio: float,
    progress: Progress,
    checkpoint: Callable[[], None],
) -> QImage:
    with _render_lock:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        progress.raise_if_cancelled()
        # Below its minimum size a chart is scaled down, since its labels would leave no axes.
        min_width, min_height = (_MIN_FIGURE_SCALES[i] * chart.size[i] * SCREEN_DPI for i in (0, 1))
        dpi = SCREEN_DPI * min(1.0, size.width() / min_width, size.height() / min_height)
        inches = (size.width() / dpi, size.height() / dpi)
        canvas = FigureCanvasAgg(Figure(inches, dpi * pixel_ratio))
        # matplotlib calls this whenever an artist changes, which is often, even while it draws.
        canvas.figure.stale_callback = lambda _artist, _is_stale: checkpoint()
        chart.render_figure(canvas.figure, palette)
        pixels, (width, height) = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
    return QImage(pixels, width, height, QImage.Format.Format_RGBA8888).copy()
