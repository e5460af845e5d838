"""The line of view tabs, and the footer."""

from rich.segment import Segment

from grpotop.tui.keys import ALL_KEYS, Key
from grpotop.tui.scene import Scene
from grpotop.tui.state import Asking, Pane, View, ViewState
from grpotop.tui.timeline import is_zoomed
from grpotop.widgets.cells import Line, span, spread, width_of
from grpotop.widgets.palette import Palette


def tab_labels(current: View, width: int) -> dict[View, str]:
    labels = {view: f" {view.value} {view.name.capitalize()} " for view in View}
    if sum(map(len, labels.values())) > width:
        labels = {view: label.rstrip() if view is not current else label for view, label in labels.items()}
    if sum(map(len, labels.values())) > width:
        labels = {view: label if view is current else f" {view.value} " for view, label in labels.items()}
    return labels


def tabs(scene: Scene, width: int) -> Line:
    palette, line = scene.palette, []
    for view, label in tab_labels(scene.state.view, width).items():
        if view is scene.state.view:
            line.append(Segment(label, palette.ink(palette.accent, bold=True, reverse=True)))
        else:
            line += [Segment(label[:2], palette.ink(palette.accent)), Segment(label[2:], palette.quiet)]
    return line


def footer(scene: Scene, width: int) -> Line:
    state, palette = scene.state, scene.palette
    if state.asking:
        question = " Go to step: " if state.asking is Asking.STEP else " Find: "
        typed = [Segment(question, palette.heading), span(state.typed, palette.strong)]
        caret = Segment(" ", palette.ink(palette.text, reverse=True))
        return spread(
            [*typed, caret],
            [Segment("Enter accept  Esc cancel ", palette.quiet)] * (width > 50),
            width,
            palette.plain,
        )
    modes = ", ".join(_modes(scene)) if scene.snapshot.runs else ""
    right = [span(f" {modes} ", palette.ink(palette.warning))] if modes else []
    *keys, help_key, quit_key = (key for key in ALL_KEYS if key.hint and state.view in key.views)
    closing = [*_hint(help_key, state, palette), *_hint(quit_key, state, palette)]
    line: Line = []
    for key in _worth_hinting(keys, scene):
        hint = _hint(key, state, palette)
        if width_of([*line, *hint, *closing, *right]) <= width:
            line += hint
    return spread([*line, *closing], right, width, palette.plain)


def _worth_hinting(keys: list[Key], scene: Scene) -> list[Key]:
    """Those that matter only here come first, as nobody would guess them."""
    if scene.state.help:
        return [key for key in keys if key.hint in ("move", "back")]
    if not scene.snapshot.runs:
        return []
    first = ["sort", "copy", *["normalise"] * bool(scene.compared)]
    first += ["pin"] * (scene.state.filter_target is Pane.RUNS) + ["open"] * (not scene.state.view.has_charts)
    order = [
        *first,
        "move",
        "run",
        "step",
        "find",
        "go to",
        "pane",
        "pin",
        "zoom",
        "smooth",
        "full",
        "reverse",
    ]
    return sorted((key for key in keys if key.hint in order), key=lambda key: order.index(key.hint))


def _hint(key: Key, state: ViewState, palette: Palette) -> Line:
    word = "compare" if key.hint == "pin" and state.filter_target is Pane.RUNS else key.hint
    word = "metric" if key.hint == "move" and state.focus is Pane.METRICS and not state.help else word
    label = "".join(key.label.split()[:2])
    return [Segment(f" {label}", palette.heading), Segment(f" {word} ", palette.quiet)]


def _modes(scene: Scene) -> list[str]:
    """Every way in which the charts differ from how they open."""
    state, lens = scene.state, scene.lens
    modes = {
        f"step {state.cursor}": state.cursor is not None,
        f"zoom {lens.first_step}-{lens.last_step}": is_zoomed(scene),
    }
    if state.view.has_charts:
        modes |= {
            f"smoothing {state.smoothing}": state.smoothing != "auto",
            "log": state.log,
            "time": state.by_time,
            "outliers clipped": state.clip_outliers,
            "normalised": state.normalised,
        }
    run_filter = state.filters.get(Pane.RUNS)
    modes[f"runs /{run_filter}"] = bool(run_filter) and state.view is not View.RUNS
    modes["0: reset"] = state.cursor is not None or state.span is not None
    return [mode for mode, is_on in modes.items() if is_on]
