"""Qt rendering of tree shapes, on screen or to an image file."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from PySide6.QtCore import QBuffer, QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator

from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.reporting.charts.base import PRINT_DPI
from cardiorules.reporting.charts.palette import LIGHT_PALETTE
from cardiorules.reporting.charts.tree_layout import TreeLayout, estimate_text_width
from cardiorules.reporting.charts.tree_shapes import (
    PolylineShape,
    RectangleShape,
    Shape,
    TextShape,
    build_tree_drawing,
)

_SCREEN_DPI = 96
_METERS_PER_INCH = 0.0254
# QPainter cannot paint on an image with a longer side.
_MAX_IMAGE_SIDE = 32_000
_MAX_PIXELS = 100_000_000
_MIN_LEGIBLE_SCALE = 0.7
_MIN_SMOOTH_SCALE = 0.1


def paint_shapes(painter: QPainter, shapes: Iterable[Shape]) -> None:
    font = QFont(painter.font())
    # Hinted glyphs keep their pixel widths when scaled and would overflow the node boxes.
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    # A view this small holds thousands of shapes, whose smoothing would be slow and invisible.
    is_smooth = painter.transform().m11() >= _MIN_SMOOTH_SCALE
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, is_smooth)
    min_line_width = 0.5 / painter.transform().m11()
    # Wrapping `QColor` itself would make PySide load its signatures, which is slow.
    get_color = cache(lambda color: QColor(color))
    get_pen = cache(lambda color, width: QPen(get_color(color), width))
    for shape in shapes:
        match shape:
            case RectangleShape() if not is_smooth and not shape.edge_color:
                rectangle = QRectF(shape.left, shape.top, shape.width, shape.height)
                painter.fillRect(rectangle, get_color(shape.fill_color))
            case RectangleShape():
                painter.setPen(
                    get_pen(shape.edge_color, 1) if shape.edge_color else Qt.PenStyle.NoPen
                )
                painter.setBrush(get_color(shape.fill_color))
                rectangle = QRectF(shape.left, shape.top, shape.width, shape.height)
                radius = shape.corner_radius * is_smooth
                painter.drawRoundedRect(rectangle, radius, radius)
            case PolylineShape(points=((x1, y1), (x2, y2))):
                if abs(x2 - x1) + abs(y2 - y1) >= min_line_width:
                    painter.setPen(get_pen(shape.color, max(shape.width, min_line_width)))
                    painter.drawLine(QLineF(x1, y1, x2, y2))
            case PolylineShape():
                painter.setPen(get_pen(shape.color, max(shape.width, min_line_width)))
                painter.drawPolyline([QPointF(x, y) for x, y in shape.points])
            case TextShape():
                font.setPixelSize(round(shape.font_size))
                font.setWeight(QFont.Weight.DemiBold if shape.bold else QFont.Weight.Normal)
                painter.setFont(font)
                painter.setPen(get_pen(shape.color, 1))
                _draw_text(painter, shape)


def _draw_text(painter: QPainter, shape: TextShape) -> None:
    """Draw `shape`, condensed if the font is wider than the layout's estimate."""
    width = QFontMetricsF(painter.font()).horizontalAdvance(shape.text)
    max_width = estimate_text_width(shape.text, shape.font_size)
    painter.save()
    painter.translate(shape.left, shape.baseline)
    painter.scale(max_width / width if width > max_width else 1.0, 1.0)
    painter.drawText(QPointF(), shape.text)
    painter.restore()


def save_tree_image(layout: TreeLayout, path: Path) -> Path:
    """Save `layout` in the light palette, as SVG or PNG according to the suffix of `path`."""
    drawing = build_tree_drawing(layout, LIGHT_PALETTE)
    buffer = QBuffer()
    if path.suffix.lower() == ".svg":
        generator = QSvgGenerator()
        generator.setOutputDevice(buffer)
        generator.setTitle(layout.tree.title)
        generator.setResolution(_SCREEN_DPI)
        generator.setSize(QSize(math.ceil(drawing.width), math.ceil(drawing.height)))
        generator.setViewBox(QRectF(0, 0, drawing.width, drawing.height))
        with QPainter(generator) as painter:
            paint_shapes(painter, drawing.shapes)
    else:
        scale = min(
            PRINT_DPI / _SCREEN_DPI,
            _MAX_IMAGE_SIDE / max(drawing.width, drawing.height),
            math.sqrt(_MAX_PIXELS / (drawing.width * drawing.height)),
        )
        if scale < _MIN_LEGIBLE_SCALE:
            raise UserError("This tree is too large for a PNG. Save it as SVG, or fold branches.")
        size = QSize(int(drawing.width * scale), int(drawing.height * scale))
        image = QImage(size, QImage.Format.Format_RGB32)
        with QPainter(image) as painter:
            painter.scale(scale, scale)
            paint_shapes(painter, drawing.shapes)
        image.setDotsPerMeterX(round(scale * _SCREEN_DPI / _METERS_PER_INCH))
        image.setDotsPerMeterY(image.dotsPerMeterX())
        image.save(buffer, "PNG")  # type: ignore[call-overload]
    return write_new_file(path, bytes(buffer.data().data()))
