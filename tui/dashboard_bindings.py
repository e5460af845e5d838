"""The keys that work in every view. Their actions are methods of `Dashboard`."""

from textual.binding import Binding

from grpotop.tui.pages import TAB_TITLES
from grpotop.tui.run_keys import RUN_BINDINGS
from grpotop.widgets.key_groups import APP, CHARTS, MOVE, STEPS

# The footer lists the open view's own keys between these two groups.
LEADING_BINDINGS = [
    Binding("left_square_bracket", "next_run(-1)", "run", tooltip="previous, next run", group=MOVE),
    Binding("right_square_bracket", "next_run(1)", "run", group=MOVE),
    *(
        Binding(key, f"view('{key}')", tooltip="change view; again, turn its page", group=MOVE)
        for key in TAB_TITLES
    ),
]
TRAILING_BINDINGS = [
    *RUN_BINDINGS,
    Binding("slash", "find", "find", tooltip="filter the list; search samples or the console", group=MOVE),
    Binding("tab", "next_pane(1)", "pane", tooltip="focus the next, previous pane", group=MOVE),
    Binding("shift+tab", "next_pane(-1)", group=MOVE),
    Binding("0", "follow", tooltip="reset, and follow the newest step", group=STEPS),
    Binding("f", "full_screen", "full", tooltip="one chart, or the text, full screen", group=CHARTS),
    Binding("b", "sidebar", tooltip="show or hide the sidebar", group=APP),
    Binding("p", "save_picture", tooltip="save the screen as an SVG, in this folder", group=APP),
    Binding("escape", "back", tooltip="back: one level at a time", group=APP),
]
