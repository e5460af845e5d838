"""View 4: how the optimiser is faring."""

from grpotop.model.terms import Role
from grpotop.tui.charts import present, role_chart, role_charts
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.widgets.panes.panel_grid import GridContent


class PolicyView(ChartView):
    KEY, TAB, PAGE = "4", "Policy", "policy"

    def charts(self, data: ViewData) -> GridContent:
        clip = role_chart(data, Role.CLIP, Role.CLIP_LOW, Role.CLIP_HIGH)
        sides = () if clip and not data.compared else (Role.CLIP_LOW, Role.CLIP_HIGH)
        optimiser = (Role.KL, Role.ENTROPY, Role.GRAD_NORM, Role.LOSS, Role.LEARNING_RATE)
        sampler = (Role.LOGP_GAP, Role.PROB_GAP, Role.SAMPLER_KL, Role.SAMPLING_RATIO)
        return GridContent(present([clip, *role_charts(data, *sides, *optimiser, *sampler)]))
