"""Who is at high and low risk: the risk groups and the strongest rules."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from cardiorules.reporting.text.risk_summary import RiskGroupSummary
from cardiorules.reporting.text.top_rules import RuleSummary
from cardiorules_app.gui.theme import get_theme
from cardiorules_app.gui.widgets.layouts import (
    create_hbox,
    create_panel,
    create_scroll_area,
    create_vbox,
)
from cardiorules_app.gui.widgets.text import create_button, create_label, format_tooltip

_MARGIN = 4
_MIN_BAR_HEIGHT, _MAX_BAR_HEIGHT, _BAR_STRETCH = 8, 28, 4


class RiskBar(QWidget):
    """A bar of length `risk` on a track from 0 to 100%."""

    def __init__(self, risk: float) -> None:
        super().__init__()
        self._risk = risk
        self.setMinimumHeight(_MIN_BAR_HEIGHT)
        self.setMaximumHeight(_MAX_BAR_HEIGHT)

    def paintEvent(self, event: QPaintEvent) -> None:
        palette = get_theme().palette
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for color, fraction in ((palette.grid, 1.0), (palette.event, self._risk)):
                painter.setBrush(QColor(color))
                height = self.height() / 2
                painter.drawRoundedRect(
                    QRectF(0, height / 2, fraction * self.width(), height), 2, 2
                )


class RiskGroupCards(QWidget):
    def __init__(self, groups: Sequence[RiskGroupSummary], *, is_vertical: bool = False) -> None:
        super().__init__()
        layout = create_vbox(spacing=6) if is_vertical else create_hbox()
        for group in groups:
            card_layout = create_vbox(
                create_hbox(
                    create_label(group.title, "heading"), None, create_label(group.risk, "figure")
                ),
                create_label(group.interval, "muted", wrap=True),
                create_label(group.members, wrap=True),
                None,
                margin=(10, 4, 10, 5),
                spacing=0,
            )
            if is_vertical:
                card_layout.insertWidget(1, RiskBar(group.risk_value), _BAR_STRETCH)
                card_layout.insertStretch(0, 1)
            card = create_panel(card_layout, "card")
            card.setToolTip(format_tooltip(group.explanation))
            layout.addWidget(card, 1)
        self.setLayout(layout)


class TopRulesPanel(QFrame):
    """Summaries of the strongest rules that hold.

    The height fits the text, which scrolls beyond `max_height_fraction` of the window height.
    """

    rule_selected = Signal(int)

    def __init__(self, rules: Sequence[RuleSummary]) -> None:
        super().__init__()
        self.max_height_fraction = 0.17
        self.setProperty("role", "news")
        self._grid = QGridLayout()
        self._grid.setSpacing(_MARGIN)
        self._grid.setColumnStretch(1, 1)
        self._grid.setContentsMargins(0, 0, 0, 0)
        for row_index, rule in enumerate(rules):
            select_rule = partial(self.rule_selected.emit, rule.rule_index)
            link = create_button(
                rule.name, select_rule, "link", "Select this rule, one of the strongest that hold"
            )
            link.setAccessibleDescription(f"{rule.claim} {rule.evidence}")
            claim_label = create_label(rule.claim, wrap=True)
            claim_label.setToolTip(format_tooltip(rule.evidence))
            self._grid.addWidget(link, row_index, 0, Qt.AlignmentFlag.AlignTop)
            self._grid.addWidget(claim_label, row_index, 1)
        self._scroll_area = create_scroll_area(self._grid)
        self._scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(create_vbox(self._scroll_area, margin=_MARGIN))
        self.setFixedHeight(2 * len(rules) * self.fontMetrics().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        # Defer: a size set during a resize event does not propagate to child widgets.
        QTimer.singleShot(0, self, self._fit_height)

    def _fit_height(self) -> None:
        content_height = self._grid.heightForWidth(self.contentsRect().width() - 2 * _MARGIN)
        max_height = int(self.max_height_fraction * self.window().height())
        always_off = Qt.ScrollBarPolicy.ScrollBarAlwaysOff
        always_on = Qt.ScrollBarPolicy.ScrollBarAlwaysOn
        self._scroll_area.setVerticalScrollBarPolicy(
            always_off if content_height <= max_height else always_on
        )
        self.setFixedHeight(min(content_height, max_height) + 2 * (_MARGIN + self.frameWidth()))
