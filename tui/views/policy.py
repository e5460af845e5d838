"""View 4: how the optimiser is faring."""

from grpotop.model.terms import Role
from grpotop.tui.charts import present, role_chart, role_charts
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.widgets.panes.panel_grid import GridContent

_OPTIMISER_ROLES = (Role.KL, Role.ENTROPY, Role.GRAD_NORM, Role.LOSS, Role.LEARNING_RATE)
_SAMPLER_ROLES = (Role.LOGP_GAP, Role.PROB_GAP, Role.SAMPLER_KL, Role.SAMPLING_RATIO)


class PolicyView(ChartView):
    def charts(self, data: ViewData) -> GridContent:
        clip = role_chart(data, Role.CLIP, Role.CLIP_LOW, Role.CLIP_HIGH)
        panels = [clip]
        # The low and high clip ratios are not drawn on the combined chart in these cases, so chart them
        # separately.
        if clip is None or data.compared:
            panels += role_charts(data, Role.CLIP_LOW, Role.CLIP_HIGH)
        panels += role_charts(data, *_OPTIMISER_ROLES, *_SAMPLER_ROLES)
        return GridContent(present(panels))
