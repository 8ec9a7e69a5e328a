"""Colorblind-safe palettes for light and dark backgrounds."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle, islice

LINE_STYLES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
"""Markers and line styles distinguish the series of a chart in grayscale."""


@dataclass(frozen=True, kw_only=True)
class Palette:
    background: str
    text: str
    muted: str
    grid: str
    accent: str
    """The color of a single series."""
    event: str
    non_event_colors: tuple[str, ...]
    """The colors of the non-event classes. Adjacent ones differ in lightness and in hue."""

    def get_series_colors(self, series_count: int) -> tuple[str, ...]:
        """Return colors for series that are not classes, such as the methods in a comparison."""
        return tuple(
            islice(cycle((self.accent, self.event, *self.non_event_colors[2:])), series_count)
        )

    def get_class_colors(self, class_count: int, event: int | None = None) -> tuple[str, ...]:
        """Return a color for each class code. The `event` class always has the same color."""
        if event is None:
            return tuple(
                islice(
                    cycle((self.non_event_colors[0], self.event, *self.non_event_colors[1:])),
                    class_count,
                )
            )
        others = list(islice(cycle(self.non_event_colors), class_count - 1))
        return (*others[:event], self.event, *others[event:])


# After the schemes of Okabe and Ito, and of Paul Tol.
LIGHT_PALETTE = Palette(
    background="#ffffff",
    text="#1b2430",
    muted="#5a6675",
    grid="#d5dae1",
    accent="#1a62c4",
    event="#b8400b",
    non_event_colors=(
        *("#86c1ec", "#f0c442", "#00795a", "#dd9cc1", "#332288", "#a8b0ba"),
        *("#882255", "#8fd3c0", "#6b6b1f", "#f4a582", "#1b2430"),
    ),
)
DARK_PALETTE = Palette(
    background="#20242b",
    text="#e6e9ee",
    muted="#a0aab8",
    grid="#414a57",
    accent="#7db3fa",
    event="#ff9a62",
    non_event_colors=(
        *("#3a7fc2", "#f5e663", "#19a37e", "#e8b3d2", "#8a7be0", "#c9cfd8"),
        *("#c2548b", "#a5e3d1", "#99992f", "#f9c9b2", "#77828f"),
    ),
)
