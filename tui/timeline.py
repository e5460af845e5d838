"""How keys move the step cursor and the window of steps in view."""

from dataclasses import replace

from grpotop.tui.scene import Scene
from grpotop.tui.state import ViewState

_FAST_MOVES_ACROSS = 20
_NARROWEST_SPAN = 8


def parked(scene: Scene, step: int) -> ViewState:
    """Put the cursor on `step`, and hold the window still, panning only to keep the cursor in sight."""
    (first, last), lens = scene.extent, scene.lens
    step, span = min(max(step, first), last), max(1, lens.last_step - lens.first_step)
    end = lens.last_step
    if step > end:
        end = min(last, step + span // 4)
    elif step < lens.first_step:
        end = max(first, step - span // 4) + span
    return replace(scene.state, cursor=step, span=span, window_end=end)


def nearest_logged(scene: Scene, step: int) -> int:
    steps = scene.logged_steps
    index = int(steps.searchsorted(step))
    return min(steps[max(0, index - 1) : index + 1].tolist(), key=lambda near: abs(near - step), default=step)


def moved(scene: Scene, direction: int, *, fast: bool) -> ViewState:
    steps, lens = scene.logged_steps, scene.lens
    if not len(steps):
        return scene.state
    here = min(int(steps[-1]), lens.last_step) if scene.state.cursor is None else scene.state.cursor
    stride = max(2, (lens.last_step - lens.first_step) // _FAST_MOVES_ACROSS) if fast else 1
    target = here + direction * stride
    index = steps.searchsorted(target) if direction > 0 else steps.searchsorted(target, "right") - 1
    return parked(scene, int(steps[min(max(0, int(index)), len(steps) - 1)]))


def zoomed(scene: Scene, factor: float) -> ViewState:
    state, (first, last), lens = scene.state, scene.extent, scene.lens
    span = max(_NARROWEST_SPAN, round((lens.last_step - lens.first_step) * factor))
    if span >= last - first:
        whole = replace(state, span=None, window_end=None)
        return whole if state.cursor is None else parked(replace(scene, state=whole), state.cursor)
    if state.cursor is None:
        return replace(state, span=span, window_end=None)
    return replace(state, span=span, window_end=min(last, max(first + span, state.cursor + span // 2)))


def following(state: ViewState) -> ViewState:
    return replace(state, cursor=None, span=None, window_end=None)


def carried_over(scene: Scene, *, was_zoomed: bool) -> ViewState:
    """After a change of run: keep the cursor and the zoom where the new run has those steps."""
    state, (first, last) = scene.state, scene.extent
    if state.cursor is None:
        return state if (state.span or 0) < last - first else following(state)
    if not first <= state.cursor <= last:
        return following(state)
    return state if was_zoomed else parked(replace(scene, state=following(state)), state.cursor)


def is_zoomed(scene: Scene) -> bool:
    lens, (first, last) = scene.lens, scene.extent
    return scene.state.span is not None and (lens.first_step > first or lens.last_step < last)
