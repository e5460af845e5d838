"""View 2: which reward is driving the total, and is any dead?"""

from grpotop.analysis.breakdown import breakdown
from grpotop.memo import remembered
from grpotop.model import Role
from grpotop.tui.charts import metric_chart, present, role_chart, role_charts
from grpotop.tui.scene import Scene
from grpotop.widgets.board import Sheet
from grpotop.widgets.breakdown import BreakdownPanel

_breakdown = remembered(breakdown)


def components_panel(scene: Scene) -> BreakdownPanel | None:
    if not scene.run.roles.components:
        return None
    parts = _breakdown(scene.run, scene.lens.first_step, scene.lens.last_step)
    return BreakdownPanel(scene.run, parts, scene.state.cursor)


def sheet(scene: Scene) -> Sheet:
    table = components_panel(scene)
    # Each component has a chart and a scale of its own, as one can be a thousand times another.
    components = (
        [metric_chart(scene, part.metric, part.name) for part in table.breakdown.parts] if table else []
    )
    total = role_chart(scene, Role.REWARD, Role.EVAL_REWARD)
    evaluation = [Role.EVAL_REWARD] if scene.compared else []
    charts = present([total, *components, *role_charts(scene, *evaluation, Role.REWARD_STD, Role.ZERO_STD)])
    return Sheet((table, *charts), banner_height=table.height) if table else Sheet(charts)
