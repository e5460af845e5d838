"""How keys move among views, panes, runs and rows. Each function gives the next state."""

from dataclasses import replace

from grpotop.tui import sidebar, timeline
from grpotop.tui.scene import Scene
from grpotop.tui.state import Asking, Pane, View, ViewState
from grpotop.tui.views import PAGES, sheet_for
from grpotop.tui.views.health import highlighted_finding
from grpotop.widgets.listing import Rows


def in_view(state: ViewState, view: View) -> ViewState:
    if view is state.view:
        return replace(state, help=False)
    keeps_focus = view.has_charts and state.view.has_charts
    focus = state.focus if keeps_focus else Pane.METRICS if view.has_charts else Pane.ITEMS
    item = state.item if {view, state.view} == {View.HEALTH, View.METRIC} else None
    return replace(
        state, view=view, came_from=state.view, focus=focus, panel=0, item=item, full_screen=False, help=False
    )


def refocused(state: ViewState, direction: int) -> ViewState:
    panes = [Pane.METRICS, Pane.RUNS, Pane.CHARTS] if state.view.has_charts else [Pane.ITEMS, Pane.DETAIL]
    focus = panes[(panes.index(state.focus) + direction) % len(panes)] if state.focus in panes else panes[0]
    return replace(
        state,
        focus=focus,
        full_screen=False,
        sidebar=state.sidebar or (None if focus is Pane.RUNS else state.sidebar),
    )


def rows_of(scene: Scene, pane: Pane) -> Rows:
    if pane is Pane.ITEMS:
        return PAGES[scene.state.view](scene).rows
    return sidebar.run_rows(scene) if pane is Pane.RUNS else sidebar.metric_rows(scene)


def moved(scene: Scene, pane: Pane, distance: int) -> ViewState:
    if pane is Pane.CHARTS:
        last = len(sheet_for(scene).panels) - 1
        return replace(scene.state, panel=min(max(0, min(scene.state.panel, last) + distance), last))
    rows = rows_of(scene, pane)
    choices = rows.choices
    if not choices:
        return scene.state
    index = choices.index(rows.highlighted) + distance if rows.highlighted in choices else 0
    return picked(scene, pane, choices[min(max(0, index), len(choices) - 1)])


def picked(scene: Scene, pane: Pane, key: str) -> ViewState:
    state = scene.state
    if pane is Pane.RUNS or (state.view is View.RUNS and pane is Pane.ITEMS):
        return on_run(scene, key)
    if pane is Pane.METRICS:
        return on_metric(scene, key)
    return held_still(replace(scene, state=replace(state, item=key)))


def held_still(scene: Scene) -> ViewState:
    """Once the user starts on a step's samples, newer ones must not take their place."""
    state, samples = scene.state, scene.samples
    if state.view is View.SAMPLES and state.cursor is None and samples and samples.step is not None:
        return timeline.parked(scene, samples.step)
    return state


def on_run(scene: Scene, key: str) -> ViewState:
    after = replace(scene, state=replace(scene.state, run_key=key, item=None))
    return timeline.carried_over(after, was_zoomed=timeline.is_zoomed(scene))


def on_next_run(scene: Scene, direction: int) -> ViewState:
    keys = rows_of(scene, Pane.ITEMS if scene.state.view is View.RUNS else Pane.RUNS).choices
    index = keys.index(scene.run.key) + direction if scene.run.key in keys else 0
    return on_run(scene, keys[index % len(keys)]) if keys else scene.state


def on_metric(scene: Scene, metric: str) -> ViewState:
    state = in_view(scene.state, View.METRIC)
    return replace(state, metric=metric, metric_role=scene.run.roles.role_of(metric), panel=0)


def with_mark_toggled(scene: Scene) -> ViewState:
    marked = dict(scene.state.marked)
    if marked.pop(scene.run.key, None) is None:
        marked[scene.run.key] = scene.free_colour
    return replace(scene.state, marked=marked)


def opened(scene: Scene) -> ViewState:
    state = scene.state
    if state.view is View.HEALTH and (finding := highlighted_finding(scene)):
        state = timeline.following(on_metric(scene, finding.metric))
        return timeline.parked(replace(scene, state=state), finding.start_step)
    if state.view is View.SAMPLES:
        return replace(held_still(scene), focus=Pane.DETAIL)
    if state.view is View.RUNS or state.focus is Pane.RUNS:
        return replace(in_view(state, View.OVERVIEW), focus=Pane.METRICS)
    if state.focus is Pane.METRICS and state.view is not View.METRIC and scene.metric:
        return on_metric(scene, scene.metric)
    return replace(state, full_screen=not state.full_screen)


def filtered(scene: Scene, text: str) -> ViewState:
    """Filter as the user types, and keep the highlight on something that matches."""
    target = scene.state.filter_target
    state = replace(scene.state, filters={**scene.state.filters, target: text})
    after, pane = replace(scene, state=state), target if isinstance(target, Pane) else Pane.ITEMS
    rows = rows_of(after, pane)
    if not text or not rows.choices:
        return state
    # A name typed in full beats the longer ones that contain it.
    best = next((key for key in rows.choices if key.lower() == text.lower()), rows.choices[0])
    return picked(after, pane, best)


def typed(scene: Scene, text: str) -> ViewState:
    if scene.state.asking is Asking.STEP:
        return replace(scene.state, typed="".join(filter("0123456789".__contains__, text))[:15])
    return replace(filtered(scene, text), typed=text)


def answered(scene: Scene) -> ViewState:
    state = scene.state
    if state.asking is Asking.STEP and state.typed:
        state = timeline.parked(scene, int(state.typed))
    return replace(state, asking=None, typed="")


def back(state: ViewState) -> ViewState:
    if state.help or state.full_screen:
        return replace(state, help=False, full_screen=state.full_screen and state.help)
    if state.focus is Pane.DETAIL:
        return replace(state, focus=Pane.ITEMS)
    if state.filters.get(state.filter_target):
        return replace(state, filters={**state.filters, state.filter_target: ""})
    if state.view is View.OVERVIEW and state.filters.get(Pane.RUNS):
        return replace(state, filters={**state.filters, Pane.RUNS: ""})
    if state.view is not View.OVERVIEW:
        return replace(in_view(state, state.came_from), came_from=View.OVERVIEW)
    if state.cursor is not None or state.span is not None:
        return timeline.following(state)
    return replace(state, marked={}, focus=Pane.METRICS)
