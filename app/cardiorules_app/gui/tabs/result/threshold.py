"""Slider and spin box for the risk threshold of the current result."""

from __future__ import annotations

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QSlider, QWidget

from cardiorules.reporting.text.sentences import describe_threshold
from cardiorules.study.options import OPTIONS
from cardiorules.study.result import RunResult, StudyResult
from cardiorules_app.gui.widgets.layouts import create_hbox
from cardiorules_app.gui.widgets.text import (
    create_button,
    create_label,
    format_tooltip,
    with_accessible_name,
)

_DEBOUNCE_MS = 60
_UNSET = -0.1
_OPTION = OPTIONS["threshold"]


class ThresholdControl(QWidget):
    threshold_changed = Signal(object)
    """Carries a risk in [0, 1], or None for the study's own threshold."""

    def __init__(self) -> None:
        super().__init__()
        self.slider = with_accessible_name(QSlider(Qt.Orientation.Horizontal), _OPTION.title)
        self.slider.setMaximum(100)
        self.slider.setFixedWidth(120)
        self.percent_spinbox = QDoubleSpinBox(suffix="%", decimals=1, minimum=_UNSET, maximum=100)
        self.percent_spinbox.setAccessibleName(f"{_OPTION.title} in percent")
        self.percent_spinbox.setSpecialValueText("None")
        self.percent_spinbox.setKeyboardTracking(False)
        self.reset_button = create_button(
            "Reset",
            lambda: self.threshold_changed.emit(None),
            "link",
            "Return to the study’s own threshold",
        )
        self.warning_label = create_label("Moved after testing", "caution")
        widgets = (
            self.warning_label,
            self.reset_button,
            create_label(_OPTION.title),
            self.slider,
            self.percent_spinbox,
        )
        self.setLayout(create_hbox(*widgets, spacing=6))
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._emit_threshold)
        self.slider.valueChanged.connect(self.percent_spinbox.setValue)
        self.percent_spinbox.valueChanged.connect(lambda: self._debounce_timer.start())

    def show_run(self, result: StudyResult, run: RunResult) -> None:
        reason = _OPTION.get_disabled_reason(result.config.to_options())
        self.setVisible(run.event is not None and run.predictions is not None)
        self.setEnabled(reason is None)
        self.setToolTip(format_tooltip(f"{describe_threshold(result, run)} {reason or ''}".strip()))
        self.warning_label.setVisible(result.threshold_moved)
        self.reset_button.setVisible(result.threshold_moved)
        if self._debounce_timer.isActive() or self.slider.isSliderDown():
            return
        with QSignalBlocker(self.slider), QSignalBlocker(self.percent_spinbox):
            self.slider.setValue(50 if run.threshold is None else round(100 * run.threshold))
            self.percent_spinbox.setValue(_UNSET if run.threshold is None else 100 * run.threshold)

    def _emit_threshold(self) -> None:
        percent = self.percent_spinbox.value()
        self.threshold_changed.emit(None if percent < 0 else round(percent / 100, 3))
