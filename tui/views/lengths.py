"""View 3: are we hitting the length cap?"""

from grpotop.model.terms import Role
from grpotop.tui.charts import present, role_chart
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.tui.views.content.distributions import length_distribution
from grpotop.widgets.panes.panel_grid import GridContent


class LengthsView(ChartView):
    def charts(self, data: ViewData) -> GridContent:
        panels = [
            role_chart(data, Role.LENGTH, Role.LENGTH_MIN, Role.LENGTH_MAX, cap_in_view=True),
            role_chart(data, Role.TRUNCATION),
            role_chart(data, Role.TERMINATED, Role.TERMINATED_MIN, Role.TERMINATED_MAX, cap_in_view=True),
        ]
        # When runs are compared, the first chart omits the maximum length, so it gets a chart of its own.
        if data.compared:
            panels.append(role_chart(data, Role.LENGTH_MAX))
        distribution = length_distribution(data)
        if distribution and not data.compared:
            return GridContent((*present(panels), distribution))
        return GridContent(present(panels))
