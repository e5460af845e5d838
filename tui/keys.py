"""Every key. The controls, the help screen, the footer and the table in the docs all come from here."""

from dataclasses import dataclass
from typing import Any

from grpotop.tui.state import Asking, View

_ALL = frozenset(View)
_CHARTS = frozenset(view for view in View if view.has_charts)
_STEPPED = _CHARTS | {View.SAMPLES}

Action = tuple[Any, ...]
"""The name of a method of `Controls`, and its arguments."""


@dataclass(frozen=True)
class Key:
    label: str
    actions: dict[str, Action]
    """Textual's names for the keys, and the action of each."""
    description: str
    hint: str = ""
    """Its word in the footer."""
    views: frozenset[View] = _ALL


KEYS = {
    "Move": (
        Key("↑ ↓ j k", {"up,k": ("move", -1), "down,j": ("move", 1)}, "move in the focused list", "move"),
        Key(
            "[ ]",
            {"left_square_bracket": ("run", -1), "right_square_bracket": ("run", 1)},
            "previous, next run",
            "run",
        ),
        Key("1-8", {str(view.value): ("view", view) for view in View}, "change view"),
        Key("Tab", {"tab": ("focus", 1), "shift+tab": ("focus", -1)}, "focus the next pane", "pane"),
        Key(
            "PgUp PgDn",
            {"pageup": ("page", -1), "pagedown": ("page", 1)},
            "page through charts, a list or text",
        ),
        Key("Home End", {"home": ("jump", -1), "end": ("jump", 1)}, "first, last in the focused list"),
        Key("/", {"slash": ("ask", Asking.FILTER)}, "filter the focused list; search samples", "find"),
        Key(
            "space",
            {"space": ("mark",)},
            "pin a metric, or mark a run to compare",
            "pin",
            _CHARTS | {View.RUNS},
        ),
        Key("Enter", {"enter": ("open",)}, "open the metric, run, chart, sample or finding", "open"),
    ),
    "Steps": (
        Key(
            "← → h l",
            {"left,h": ("cursor", -1), "right,l": ("cursor", 1)},
            "move the step cursor",
            "step",
            _STEPPED,
        ),
        Key(
            "Shift+← →",
            {"shift+left": ("cursor", -1, True), "shift+right": ("cursor", 1, True)},
            "move it faster",
            views=_STEPPED,
        ),
        Key("g", {"g": ("ask", Asking.STEP)}, "go to a typed step", "go to", _STEPPED),
        Key(
            "+ -",
            {"plus,equals_sign": ("zoom", 0.5), "minus": ("zoom", 2)},
            "zoom in, out around the cursor",
            "zoom",
            _CHARTS,
        ),
        Key("0", {"0": ("follow",)}, "reset, and follow the newest step"),
    ),
    "Charts": (
        Key("s", {"s": ("smooth",)}, "smoothing: auto, high, off, low", "smooth", _CHARTS),
        Key("L", {"L": ("switch", "log")}, "log scale", views=_CHARTS),
        Key("x", {"x": ("time_axis",)}, "steps or time on x", views=_CHARTS),
        Key("o", {"o": ("switch", "clip_outliers")}, "clip outliers", views=_CHARTS),
        Key("n", {"n": ("switch", "normalised")}, "scale each line to its own range", "normalise", _CHARTS),
        Key("f", {"f": ("full_screen",)}, "one chart, or the text, full screen", "full"),
    ),
    "Samples and runs": (
        Key("s", {"s": ("sort",)}, "change the order", "sort", frozenset({View.SAMPLES, View.RUNS})),
        Key(
            "r",
            {"r": ("switch", "sort_reversed")},
            "reverse the table of runs",
            "reverse",
            frozenset({View.RUNS}),
        ),
        Key("c", {"c": ("copy", False)}, "copy the completion", "copy", frozenset({View.SAMPLES})),
        Key(
            "C", {"C": ("copy", True)}, "copy the prompt and the completion", views=frozenset({View.SAMPLES})
        ),
    ),
    "App": (
        Key("b", {"b": ("sidebar",)}, "show or hide the sidebar"),
        Key("t", {"t": ("theme",)}, "dark or light theme"),
        Key("Esc", {"escape": ("back",)}, "back: one level at a time", "back"),
        Key("?", {"question_mark": ("help",)}, "help", "help"),
        Key("q", {"q,ctrl+c": ("quit",)}, "quit", "quit"),
    ),
}
ALL_KEYS = [key for group in KEYS.values() for key in group]


def action_for(pressed: str, view: View) -> Action | None:
    for key in ALL_KEYS:
        for names, action in key.actions.items():
            if view in key.views and pressed in names.split(","):
                return action
    return None
