"""View 1: is it learning, and if not, why?"""

from grpotop.interpret.vocabulary import is_chart_band
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.terms import Role
from grpotop.trainers import is_counter, is_evaluation
from grpotop.trainers.hugging_face import EVAL_PREFIX, LOSS
from grpotop.tui.charts import metric_chart, present, reward_charts, role_chart, role_charts
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.tui.views.footnotes import footnotes
from grpotop.tui.views.rewards import components_panel
from grpotop.widgets.panes.panel_grid import Footnote, GridContent, Panel

_FEWEST_CHARTS = 6


class Overview(ChartView):
    KEY, TAB, PAGE = "1", "Overview", "overview"

    def charts(self, data: ViewData) -> GridContent:
        run = data.run
        reward, evaluation = reward_charts(data)
        # A lone component is the total over again.
        components = components_panel(data) if len(run.roles.components) > 1 and not data.compared else None
        # A small terminal has room for the first four.
        others = [
            *role_charts(data, Role.LENGTH, Role.CLIP),
            evaluation,
            *role_charts(data, Role.TRUNCATION, Role.KL, Role.ENTROPY, Role.GRAD_NORM),
        ]
        panels: list[Panel] = [
            panel for panel in (reward or role_chart(data, Role.LOSS), components, *others) if panel
        ]
        if len(panels) < _FEWEST_CHARTS:
            spare = (Role.REWARD_STD, Role.LOSS) if reward else (Role.REWARD_STD,)
            panels += present(role_charts(data, *spare, Role.SAMPLER_KL, Role.LEARNING_RATE))
        if len(panels) < _FEWEST_CHARTS:
            known = {
                *run.roles.names.values(),
                *run.roles.components.values(),
                *run.roles.validation.values(),
            }
            rest = [name for name in run.metrics if name not in known and not is_chart_band(name)]
            rest = [name for name in rest if not is_counter(name) and not name.startswith(DERIVED_PREFIX)]
            rest.sort(
                key=lambda name: (len(run.metrics[name]) < 2, name != EVAL_PREFIX + LOSS, is_evaluation(name))
            )
            panels += present(metric_chart(data, name) for name in rest[: _FEWEST_CHARTS - len(panels)])
        return GridContent(tuple(panels))

    def footnotes(self, data: ViewData) -> list[Footnote]:
        return footnotes(data, data.run.health.findings, in_full=True)
