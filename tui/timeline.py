"""Functions that move the step cursor and the window of visible steps, by returning new `Choices`."""

import numpy as np
from msgspec.structs import replace

from grpotop.model.series import Ints
from grpotop.tui.choices import Choices
from grpotop.tui.view_data import ViewData

# A fast move covers a twentieth of the window, but at least two steps, so that it is more than a normal move.
_FAST_MOVES_PER_WINDOW = 20
_SHORTEST_FAST_MOVE = 2
# Zooming in stops at a window of this many steps.
_NARROWEST_SPAN = 8
# When the cursor leaves the window, a quarter of a window beyond it is brought into view.
_PAN_DIVISOR = 4


def with_cursor_at(data: ViewData, step: int) -> Choices:
    """Put the cursor on `step`, clamped to the logged range, and stop following the newest step.

    The window pans only if the cursor would otherwise be outside it.
    """
    first_logged, last_logged = data.extent
    window = data.options
    step = min(max(step, first_logged), last_logged)
    span = max(1, _steps_in_view(data))
    window_end = window.last_step
    if step > window.last_step:
        window_end = min(last_logged, step + span // _PAN_DIVISOR)
    elif step < window.first_step:
        window_start = max(first_logged, step - span // _PAN_DIVISOR)
        window_end = window_start + span
    return replace(data.choices, cursor=step, span=span, window_end=window_end)


def with_cursor_moved(data: ViewData, steps: Ints, direction: int, *, fast: bool) -> Choices:
    """Move the cursor left (-1) or right (1) to another of `steps`.

    If there is no cursor yet, the move starts from the last step or the window's right edge, whichever is
    earlier.
    """
    if not len(steps):
        return data.choices
    start = data.choices.cursor
    if start is None:
        start = min(int(steps[-1]), data.options.last_step)
    distance = 1
    if fast:
        distance = max(_SHORTEST_FAST_MOVE, _steps_in_view(data) // _FAST_MOVES_PER_WINDOW)

    if direction > 0:
        index = int(steps.searchsorted(start + distance))
    else:
        index = int(steps.searchsorted(start - distance, "right")) - 1
    index = min(max(0, index), len(steps) - 1)
    return with_cursor_at(data, int(steps[index]))


def with_zoom(data: ViewData, factor: float) -> Choices:
    """Multiply the number of steps in view by `factor`.

    The window is centred on the cursor. Without a cursor, it ends at the newest step.
    """
    choices = data.choices
    first_logged, last_logged = data.extent
    span = max(_NARROWEST_SPAN, round(_steps_in_view(data) * factor))
    if span >= last_logged - first_logged:
        return _zoomed_out(data)
    if choices.cursor is None:
        return replace(choices, span=span, window_end=None)
    centred_end = choices.cursor + span // 2
    return replace(choices, span=span, window_end=min(last_logged, max(first_logged + span, centred_end)))


def following_newest(choices: Choices) -> Choices:
    """Drop the cursor and the zoom, so that the charts show every step and follow the newest."""
    return replace(choices, cursor=None, span=None, window_end=None)


def with_run_selected(data: ViewData, key: str) -> Choices:
    """Select another run. The cursor and the zoom are reset if they do not fit that run's steps."""
    choices = replace(data.choices, run_key=key)
    new_data = replace(data, choices=choices)
    first_logged, last_logged = new_data.extent
    if choices.cursor is None:
        is_still_zoomed = (choices.span or 0) < last_logged - first_logged
        return choices if is_still_zoomed else following_newest(choices)
    if not first_logged <= choices.cursor <= last_logged:
        return following_newest(choices)
    if is_zoomed(data):
        return choices
    # Placing the cursor fixed the window to the previous run's steps, so fit it to the new run.
    return _zoomed_out(new_data)


def is_zoomed(data: ViewData) -> bool:
    """Return whether the window is limited to a span that leaves some logged steps out of view."""
    if data.choices.span is None:
        return False
    first_logged, last_logged = data.extent
    return data.options.first_step > first_logged or data.options.last_step < last_logged


def _zoomed_out(data: ViewData) -> Choices:
    """Bring every step into view, and leave the cursor where it is."""
    all_steps = following_newest(data.choices)
    if data.choices.cursor is None:
        return all_steps
    return with_cursor_at(replace(data, choices=all_steps), data.choices.cursor)


def _steps_in_view(data: ViewData) -> int:
    return data.options.last_step - data.options.first_step


def steps_with_samples(data: ViewData) -> Ints:
    """Return the selected run's steps that have samples, or all the logged steps if none is known to."""
    summary = data.run.samples
    if summary and summary.steps:
        return np.array(summary.steps, np.int64)
    return data.logged_steps
