"""Light and dark themes, which follow the system color scheme by default."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cache
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from cardiorules.reporting.charts import palette as charts
from cardiorules.resources import get_resource_path

COLOR_SCHEMES = {
    "System": Qt.ColorScheme.Unknown,
    "Light": Qt.ColorScheme.Light,
    "Dark": Qt.ColorScheme.Dark,
}


@dataclass(frozen=True, kw_only=True)
class ThemeColors:
    window: str
    surface: str
    stripe: str
    hover: str
    selection: str
    line: str
    outline: str
    text: str
    muted: str
    disabled: str
    accent: str
    button: str
    button_hover: str
    caution: str
    problem: str
    good: str


LIGHT_COLORS = ThemeColors(
    window="#f3f5f8",
    surface=charts.LIGHT_PALETTE.background,
    stripe="#f8f9fb",
    hover="#eaeef4",
    selection="#dbe9fb",
    line="#e0e4ea",
    outline="#c4cbd5",
    text=charts.LIGHT_PALETTE.text,
    muted=charts.LIGHT_PALETTE.muted,
    disabled="#98a2af",
    accent=charts.LIGHT_PALETTE.accent,
    button="#1a62c4",
    button_hover="#1553a8",
    caution="#fdf3d8",
    problem="#fce1e1",
    good="#08794a",
)
DARK_COLORS = ThemeColors(
    window="#16191e",
    surface=charts.DARK_PALETTE.background,
    stripe="#242931",
    hover="#2d333d",
    selection="#263f61",
    line="#2f353f",
    outline="#48515e",
    text=charts.DARK_PALETTE.text,
    muted=charts.DARK_PALETTE.muted,
    disabled="#667080",
    accent=charts.DARK_PALETTE.accent,
    button="#2b6fd0",
    button_hover="#3a7ddd",
    caution="#40371c",
    problem="#54282b",
    good="#5fd6a0",
)


class Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.is_dark = False
        self.style_sheet = ""
        """Set this on the main window, not on the application: with an application's style sheet,
        Qt restyles a subtree whenever it is put in a container, which doubles the time to build."""
        self._scheme_name = ""
        QApplication.setStyle("Fusion")
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_colors)

    @property
    def colors(self) -> ThemeColors:
        return DARK_COLORS if self.is_dark else LIGHT_COLORS

    @property
    def palette(self) -> charts.Palette:
        """The palette for charts and trees."""
        return charts.DARK_PALETTE if self.is_dark else charts.LIGHT_PALETTE

    def set_color_scheme(self, scheme_name: str) -> None:
        if scheme_name != self._scheme_name:
            self._scheme_name = scheme_name
            # Sets the title bar color on platforms that support it.
            QGuiApplication.styleHints().setColorScheme(COLOR_SCHEMES[scheme_name])
            self._apply_colors()

    def _apply_colors(self) -> None:
        system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.is_dark = self._scheme_name == "Dark" or (
            self._scheme_name == "System" and system_dark
        )
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.setPalette(_build_qt_palette(self.colors))
        style_template = Template(get_resource_path("style.qss").read_text(encoding="utf-8"))
        self.style_sheet = style_template.substitute(
            asdict(self.colors), icons=get_resource_path("icons").as_posix()
        )
        self.changed.emit()


@cache
def get_theme() -> Theme:
    """Return the singleton theme; Qt applies styles to the whole application."""
    return Theme()


def load_icon(name: str) -> QIcon:
    return QIcon(str(get_resource_path(f"icons/{name}.svg")))


def _build_qt_palette(colors: ThemeColors) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colors.surface), QColor(colors.window))
    text_roles = (
        role.WindowText,
        role.Text,
        role.ButtonText,
        role.HighlightedText,
        role.ToolTipText,
    )
    for color_role, color in {
        **dict.fromkeys(text_roles, colors.text),
        role.Base: colors.surface,
        role.AlternateBase: colors.stripe,
        role.Highlight: colors.selection,
        role.PlaceholderText: colors.muted,
        role.Link: colors.accent,
        role.Accent: colors.accent,
    }.items():
        palette.setColor(color_role, QColor(color))
    for color_role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(colors.disabled))
    return palette
