"""One file a view. Views 1 to 5 give a sheet of charts, and 6 to 8 a list with its text."""

from collections.abc import Callable
from dataclasses import replace

from grpotop.tui.scene import Scene
from grpotop.tui.state import View
from grpotop.tui.views import empty, health, lengths, metric, overview, policy, rewards, runs, samples
from grpotop.tui.views.footnotes import footnotes
from grpotop.tui.views.page import Page
from grpotop.widgets.board import Sheet

SHEETS: dict[View, Callable[[Scene], Sheet]] = {
    View.OVERVIEW: overview.sheet,
    View.REWARDS: rewards.sheet,
    View.LENGTHS: lengths.sheet,
    View.POLICY: policy.sheet,
    View.METRIC: metric.sheet,
}
PAGES: dict[View, Callable[[Scene], Page]] = {
    View.SAMPLES: samples.page,
    View.HEALTH: health.page,
    View.RUNS: runs.page,
}


def sheet_for(scene: Scene) -> Sheet:
    if not scene.snapshot.runs:
        return Sheet((empty.no_runs(scene.snapshot),))
    sheet = SHEETS[scene.state.view](scene)
    return replace(sheet, panels=sheet.panels or (empty.no_charts(scene),), footnotes=footnotes(scene))
