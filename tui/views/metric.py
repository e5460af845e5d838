"""View 5: the highlighted metric, large, with the pinned ones."""

from grpotop.analysis.summary import matching_metrics
from grpotop.tui.charts import metric_chart, present
from grpotop.tui.scene import Scene
from grpotop.widgets.board import Sheet

_MOST_CHARTS = 48
_AS_TALL_AS_FITS = 1000


def sheet(scene: Scene) -> Sheet:
    state = scene.state
    if state.globs and state.metric is None:
        return Sheet(
            present(
                metric_chart(scene, name) for name in matching_metrics(scene.run, state.globs)[:_MOST_CHARTS]
            )
        )
    names = dict.fromkeys(name for name in (scene.metric, *state.pins) if name in scene.run.metrics)
    panels = present(metric_chart(scene, name) for name in names if name)
    return Sheet(panels, banner_height=_AS_TALL_AS_FITS if len(panels) > 1 else 0)
