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
    if not data.run.roles.components:
        return None
    parts = _breakdown(data.run, data.options.first_step, data.options.last_step)
    return BreakdownPanel(data.run, parts, data.choices.cursor)


class RewardsView(ChartView):
    KEY, TAB, PAGE = "2", "Rewards", "rewards"

    def charts(self, data: ViewData) -> GridContent:
        table = components_panel(data)
        # Each component has a chart and a scale of its own, as one can be a thousand times another.
        components = (
            [metric_chart(data, part.metric, part.name) for part in table.breakdown.parts] if table else []
        )
        total, evaluation = reward_charts(data)
        outcomes = role_chart(data, Role.MIXED, Role.ALL_WRONG, Role.ALL_RIGHT)
        charts = present(
            [total, *components, evaluation, *role_charts(data, Role.REWARD_STD, Role.ZERO_STD), outcomes]
        )
        return GridContent((table, *charts), banner_height=table.height) if table else GridContent(charts)
