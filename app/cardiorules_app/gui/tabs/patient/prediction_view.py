"""Display of one patient's prediction: risk, curve over time, reasons and what-if table."""

from __future__ import annotations

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QGridLayout, QWidget

from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.text.patient import WHAT_IF_CAVEAT, PatientSummary
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.theme import get_theme
from cardiorules_app.gui.widgets.chart_view import ChartView, register_chart_export
from cardiorules_app.gui.widgets.layouts import clear_layout, create_hbox, create_panel, create_vbox
from cardiorules_app.gui.widgets.text import create_label

_ICON_COUNT = 100
_COLUMN_COUNTS = (10, 20, 25)
_ICON_WIDTH, _ICON_HEIGHT = 19, 21
_MIN_ICON_ARRAY_HEIGHT = 48
_MIN_CURVE_HEIGHT = 120
_MARGIN = 12
_REASONS_PROMPT = "The reasons for the risk appear here."
_WHAT_IF_PROMPT = "Tick a factor as changeable to see the model’s risk at its other values."
_NO_WHAT_IFS = (
    "No other value of a changeable factor moves this risk in a direction that the training "
    "data is known to support. "
    "Only the factors that are filled in and ticked as changeable are tried."
)


class IconArray(QWidget):
    """A grid of 100 person icons, filled in proportion to the risk and scaled to the widget."""

    def __init__(self) -> None:
        super().__init__()
        self.filled_count = 0
        self.setMinimumHeight(_MIN_ICON_ARRAY_HEIGHT)

    def set_risk(self, risk: float, description: str) -> None:
        self.filled_count = round(100 * risk) if risk > 0 else 0
        self.setAccessibleName(description or "100 patients")
        self.update()

    def _compute_scale(self, column_count: int) -> float:
        row_count = _ICON_COUNT / column_count
        return min(
            self.width() / column_count / _ICON_WIDTH, self.height() / row_count / _ICON_HEIGHT
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        palette = get_theme().palette
        column_count = max(_COLUMN_COUNTS, key=self._compute_scale)
        scale = self._compute_scale(column_count)
        # Drawing each icon as smoothed shapes would be much slower than copying it.
        filled_icon, empty_icon = (
            _render_icon(color, scale, self.devicePixelRatioF())
            for color in (palette.event, palette.grid)
        )
        width, height = scale * _ICON_WIDTH, scale * _ICON_HEIGHT
        left = (self.width() - column_count * width) / 2
        top = (self.height() - _ICON_COUNT / column_count * height) / 2
        with QPainter(self) as painter:
            for icon_index in range(_ICON_COUNT):
                row_index, column_index = divmod(icon_index, column_count)
                painter.drawPixmap(
                    QPointF(left + column_index * width, top + row_index * height),
                    filled_icon if icon_index < self.filled_count else empty_icon,
                )


def _render_icon(color: str, scale: float, pixel_ratio: float) -> QPixmap:
    pixmap = QPixmap(*(math.ceil(n * scale * pixel_ratio) for n in (_ICON_WIDTH, _ICON_HEIGHT)))
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(color))
        painter.scale(scale, scale)
        painter.drawEllipse(QPointF(_ICON_WIDTH / 2, 4.5), 3.5, 3.5)
        painter.drawRoundedRect(QRectF(_ICON_WIDTH / 2 - 5.5, 9, 11, 9.5), 3.5, 3.5)
    return pixmap


class PredictionView(QWidget):
    """Holds the risk and its curve. The container places `details_panel`, with the reasons."""

    def __init__(self, task_runner: TaskRunner) -> None:
        super().__init__()
        self.curve_view = ChartView(task_runner, Chart("", lambda figure, palette: None))
        self.curve_view.canvas.setMinimumHeight(_MIN_CURVE_HEIGHT)
        register_chart_export(self, task_runner, lambda: self.curve_view.canvas.chart)
        self.heading_label = create_label("", "heading", wrap=True)
        self.risk_label = create_label("", "title")
        self.summary_label = create_label(wrap=True)
        self.warnings_label = create_label("", "caution", wrap=True)
        self.icon_array = IconArray()
        self._caption_label = create_label("", "muted", wrap=True)
        self._caption_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.reasons_label = create_label("", "headline", wrap=True)
        self.basis_label = create_label("", "muted", wrap=True)
        self._what_if_grid = QGridLayout()
        self._what_if_grid.setHorizontalSpacing(16)
        self._what_if_grid.setColumnStretch(0, 1)
        self._what_if_note = create_label("", "muted", wrap=True)

        texts = create_vbox(self.heading_label, self.summary_label, spacing=2)
        risk_layout = create_vbox(
            create_hbox(self.risk_label, texts, stretch_item=texts, spacing=16),
            self.warnings_label,
            self.icon_array,
            self._caption_label,
            stretch_item=self.icon_array,
            margin=_MARGIN,
        )
        reasons_layout = create_vbox(
            create_label("Why", "heading"),
            self.reasons_label,
            self.basis_label,
            None,
            margin=_MARGIN,
        )
        title = create_label("If a changeable factor were different", "heading", wrap=True)
        what_if_layout = create_vbox(
            title, self._what_if_grid, self._what_if_note, None, margin=_MARGIN
        )
        details_layout = create_vbox()
        details_layout.addWidget(create_panel(reasons_layout, "card"), 3)
        details_layout.addWidget(create_panel(what_if_layout, "card"), 2)
        self.details_panel = create_panel(details_layout)
        layout = create_vbox()
        layout.addWidget(create_panel(risk_layout, "card"), 1)
        layout.addWidget(self.curve_view, 1)
        self.setLayout(layout)

    def show_prompt(self, prompt: str, errors: str = "") -> None:
        """Show `prompt` and `errors` without a risk, which could be mistaken for a result."""
        self._show_risk("Risk", "–", prompt, errors, 0, "")
        self._show_details((), _REASONS_PROMPT, (), _WHAT_IF_PROMPT)
        self.curve_view.hide()

    def show_prediction(self, summary: PatientSummary, risk: float, curve: Chart | None) -> None:
        self.curve_view.setVisible(curve is not None)
        if curve is not None:
            self.curve_view.set_chart(curve)
        self._show_risk(
            summary.heading,
            summary.risk,
            summary.summary,
            "\n".join(summary.warnings),
            risk,
            summary.icon_array_caption,
        )
        what_if_note = WHAT_IF_CAVEAT if summary.what_if_rows else _NO_WHAT_IFS
        basis = summary.evidence_note if summary.reasons else summary.summary
        self._show_details(summary.reasons, basis, summary.what_if_rows, what_if_note)

    def _show_details(
        self,
        reasons: Sequence[str],
        basis: str,
        what_if_rows: Sequence[tuple[str, str, str]],
        what_if_note: str,
    ) -> None:
        self.reasons_label.setText("\n".join(reasons))
        self.reasons_label.setVisible(bool(reasons))
        self.basis_label.setText(basis)
        clear_layout(self._what_if_grid)
        table_rows = [("Factor", "If it were", "Risk"), *what_if_rows] if what_if_rows else []
        for row_index, cells in enumerate(table_rows):
            for column_index, text in enumerate(cells):
                is_repeated = (
                    column_index == 0 and row_index > 0 and text == table_rows[row_index - 1][0]
                )
                cell = create_label(
                    "" if is_repeated else text,
                    "" if row_index else "muted",
                    wrap=column_index == 0,
                )
                if column_index:
                    cell.setAlignment(Qt.AlignmentFlag.AlignRight)
                self._what_if_grid.addWidget(cell, row_index, column_index)
        self._what_if_note.setText(what_if_note)

    def _show_risk(
        self, heading: str, risk_text: str, summary: str, warnings: str, risk: float, caption: str
    ) -> None:
        self.heading_label.setText(heading)
        self.risk_label.setText(risk_text)
        self.summary_label.setText(summary)
        self.warnings_label.setText(warnings)
        self.warnings_label.setVisible(bool(warnings))
        self.icon_array.set_risk(risk, caption)
        self._caption_label.setText(caption)
