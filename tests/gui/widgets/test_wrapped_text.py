import pytest
from PySide6.QtCore import QPoint, Qt

from cardiorules_app.gui.widgets.table_layout import get_text_measurer, wrap_text
from cardiorules_app.gui.widgets.text import create_label


def test_first_drag_selects_the_text_of_a_wrapped_label(qtbot):
    label = create_label("Age above 60", wrap=True)
    qtbot.addWidget(label)
    label.resize(300, label.fontMetrics().height())
    label.show()
    start, end = (QPoint(x, label.height() // 2) for x in (1, 290))
    qtbot.mousePress(label, Qt.MouseButton.LeftButton, pos=start)
    qtbot.mouseMove(label, end)
    qtbot.mouseRelease(label, Qt.MouseButton.LeftButton, pos=end)
    assert label.selectedText() == "Age above 60"


@pytest.mark.parametrize("max_line_count", range(1, 8))
@pytest.mark.parametrize("width", [8, 20, 40])
def test_limited_wrapping_is_a_prefix_of_complete_wrapping(width, max_line_count):
    rule = "a > 1 AND (b = one or two or three or four) AND c > 2 AND d > 3 AND (e = x or y)"
    arguments = rule, (" AND ", " or "), lambda line: len(line) <= width
    assert wrap_text(*arguments, max_line_count) == wrap_text(*arguments)[:max_line_count]


@pytest.fixture
def measurer(qapp):
    return get_text_measurer(qapp.font())


def test_cell_that_overflows_its_lines_ends_with_an_ellipsis(measurer):
    rule, width = "aaaa > 1 AND bbbb > 2 AND cccc > 3", measurer.measure_width("AND bbbb > 2 xx")
    assert measurer.fit_lines(rule, (" AND ",), width, 3) == (
        "aaaa > 1",
        "AND bbbb > 2",
        "AND cccc > 3",
    )
    assert measurer.fit_lines(rule, (" AND ",), width, 2) == ("aaaa > 1", "AND bbbb > 2…")
    (line,) = measurer.fit_lines(rule, (" AND ",), width, 1)
    assert line.startswith("aaaa > 1") and line.endswith("…")


@pytest.mark.parametrize(
    "text", ["one 😀 two 😀 three four five", "心脏病患者的年龄和血压记录", "a\nb"]
)
def test_wrapping_keeps_every_character(measurer, text):
    lines = measurer.wrap_lines(text, (), measurer.measure_width(text) // 2, 100)
    assert len(lines) > 1 and "".join(lines).replace(" ", "") == "".join(text.split())
