"""How keys move the step cursor and the window of steps in view."""

from dataclasses import replace

from grpotop.model.series import Ints
from grpotop.tui.choices import Choices
from grpotop.tui.view_data import ViewData

_FAST_MOVES_ACROSS = 20
_NARROWEST_SPAN = 8


def parked(data: ViewData, step: int) -> Choices:
    """Put the cursor on `step`, and hold the window still, panning only to keep the cursor in sight."""
    (first, last), options = data.extent, data.options
    step, span = min(max(step, first), last), max(1, options.last_step - options.first_step)
    end = options.last_step
    if step > end:
        end = min(last, step + span // 4)
    elif step < options.first_step:
        end = max(first, step - span // 4) + span
    return replace(data.choices, cursor=step, span=span, window_end=end)


def nearest(steps: Ints, step: int) -> int:
    index = int(steps.searchsorted(step))
    return min(steps[max(0, index - 1) : index + 1].tolist(), key=lambda near: abs(near - step), default=step)


def moved(data: ViewData, steps: Ints, direction: int, *, fast: bool) -> Choices:
    """The cursor stops only at `steps`."""
    options = data.options
    if not len(steps):
        return data.choices
    here = min(int(steps[-1]), options.last_step) if data.choices.cursor is None else data.choices.cursor
    stride = max(2, (options.last_step - options.first_step) // _FAST_MOVES_ACROSS) if fast else 1
    target = here + direction * stride
    index = steps.searchsorted(target) if direction > 0 else steps.searchsorted(target, "right") - 1
    return parked(data, int(steps[min(max(0, int(index)), len(steps) - 1)]))


def zoomed(data: ViewData, factor: float) -> Choices:
    choices, (first, last), options = data.choices, data.extent, data.options
    span = max(_NARROWEST_SPAN, round((options.last_step - options.first_step) * factor))
    if span >= last - first:
        whole = replace(choices, span=None, window_end=None)
        return whole if choices.cursor is None else parked(replace(data, choices=whole), choices.cursor)
    if choices.cursor is None:
        return replace(choices, span=span, window_end=None)
    return replace(choices, span=span, window_end=min(last, max(first + span, choices.cursor + span // 2)))


def following(choices: Choices) -> Choices:
    return replace(choices, cursor=None, span=None, window_end=None)


def carried_over(data: ViewData, *, was_zoomed: bool) -> Choices:
    """After a change of run: keep the cursor and the zoom where the new run has those steps."""
    choices, (first, last) = data.choices, data.extent
    if choices.cursor is None:
        return choices if (choices.span or 0) < last - first else following(choices)
    if not first <= choices.cursor <= last:
        return following(choices)
    return choices if was_zoomed else parked(replace(data, choices=following(choices)), choices.cursor)


def is_zoomed(data: ViewData) -> bool:
    options, (first, last) = data.options, data.extent
    return data.choices.span is not None and (options.first_step > first or options.last_step < last)
