"""A way to give a view's content its data, with no app."""

from grpotop.model.snapshot import Snapshot
from grpotop.tui.choices import Choices
from grpotop.tui.view_data import ViewData
from grpotop.widgets.theme.palette import Depth, palette_for


def view_data(runs, **choices):
    palette = palette_for("dark", Depth.TRUE_COLOUR, False)
    return ViewData(Snapshot(tuple(runs)), Choices(**choices), palette, now=0.0)


def text_of(line):
    return "".join(segment.text for segment in line)
