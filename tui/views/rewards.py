"""View 2: which reward is driving the total, and is any dead?"""

from grpotop.analysis.breakdown import breakdown
from grpotop.memo import remembered
from grpotop.model.terms import Role
from grpotop.tui.charts import metric_chart, present, reward_charts, role_chart, role_charts
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.widgets.panels.breakdown import BreakdownPanel
from grpotop.widgets.panes.panel_grid import GridContent

_breakdown = remembered(breakdown)


def components_panel(data: ViewData) -> BreakdownPanel | None:
    """Return the table of the reward's components, over the steps in view."""
    if not data.run.roles.components:
        return None
    parts = _breakdown(data.run, data.options.first_step, data.options.last_step)
    return BreakdownPanel(data.run, parts, data.choices.cursor)


class RewardsView(ChartView):
    def charts(self, data: ViewData) -> GridContent:
        table = components_panel(data)
        total, evaluation = reward_charts(data)
        panels = [total]
        if table:
            # Each component gets its own chart, because their scales can differ a thousandfold.
            panels += [metric_chart(data, part.metric, part.name) for part in table.breakdown.parts]
        panels.append(evaluation)
        panels += role_charts(data, Role.REWARD_STD, Role.ZERO_STD)
        panels.append(role_chart(data, Role.MIXED, Role.ALL_WRONG, Role.ALL_RIGHT))
        if table:
            return GridContent((table, *present(panels)), banner_height=table.height)
        return GridContent(present(panels))
