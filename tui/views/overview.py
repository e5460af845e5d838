"""View 1: is it learning, and if not, why?"""

from grpotop.interpret.trainer import is_counter, trainer_of
from grpotop.interpret.vocabulary import EVAL_PREFIX, LOSS
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.terms import Role
from grpotop.tui.charts import metric_chart, present, reward_charts, role_chart, role_charts
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.tui.views.content.footnotes import overview_footnotes
from grpotop.tui.views.rewards import components_panel
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.panes.panel_grid import Footnote, GridContent, Panel

# If a run has fewer main charts than this, other metrics are added to fill the screen.
_MIN_CHARTS = 6
# More would crowd out the other charts. View 2 has them all.
_MAX_OVERLAID_COMPONENTS = 4


class Overview(ChartView):
    def charts(self, data: ViewData) -> GridContent:
        reward, evaluation = reward_charts(data)
        # The order matters, because a small terminal has room for only the first four panels.
        main_panels: list[Panel | None] = [reward or role_chart(data, Role.LOSS)]
        # A single reward component would only repeat the total.
        if len(data.run.roles.components) > 1:
            main_panels += _component_panels(data)
        main_panels += role_charts(data, Role.LENGTH, Role.CLIP)
        main_panels.append(evaluation)
        main_panels += role_charts(data, Role.TRUNCATION, Role.KL, Role.ENTROPY, Role.GRAD_NORM)
        panels = [panel for panel in main_panels if panel]

        if len(panels) < _MIN_CHARTS:
            spare_roles = [Role.REWARD_STD, Role.LOSS, Role.SAMPLER_KL, Role.LEARNING_RATE]
            # Without a reward, the loss is already the first chart.
            if reward is None:
                spare_roles.remove(Role.LOSS)
            panels += present(role_charts(data, *spare_roles))
        if len(panels) < _MIN_CHARTS:
            spare_metrics = _metrics_without_a_role(data.run)[: _MIN_CHARTS - len(panels)]
            panels += present(metric_chart(data, metric) for metric in spare_metrics)
        return GridContent(_with_pins(data, panels))

    def footnotes(self, data: ViewData) -> list[Footnote]:
        return overview_footnotes(data)


def _component_panels(data: ViewData) -> list[Panel | None]:
    """Return the table of one run's components, or a chart of each so that several runs can be overlaid."""
    if not data.compared and not data.baseline:
        return [components_panel(data)]
    components = list(data.run.roles.components.items())[:_MAX_OVERLAID_COMPONENTS]
    return [metric_chart(data, metric, name) for name, metric in components]


def _with_pins(data: ViewData, panels: list[Panel]) -> tuple[Panel, ...]:
    """Put the pinned metrics that have no chart yet just after the first chart."""
    charts = [panel.chart for panel in panels if isinstance(panel, ChartPanel)]
    charted_series = {trace.series for chart in charts for trace in chart.traces}
    pinned = present(metric_chart(data, pin) for pin in data.choices.pins if pin in data.run.metrics)
    added = [panel for panel in pinned if panel.chart.traces[0].series not in charted_series]
    return (*panels[:1], *added, *panels[1:])


def _metrics_without_a_role(run: Run) -> list[str]:
    """List the metrics that have no role but are worth a chart, the most useful first.

    The evaluation loss comes first, then training metrics, then other evaluations. Metrics with a single
    point come last.
    """
    roles = run.roles
    with_a_role = {*roles.names.values(), *roles.components.values(), *roles.validation.values()}
    metrics = [
        metric for metric in run.metrics if metric not in with_a_role and _is_worth_a_chart(run, metric)
    ]

    def rank(metric: str) -> tuple[bool, bool, bool]:
        is_single_point = len(run.metrics[metric]) < 2
        is_evaluation_loss = metric == EVAL_PREFIX + LOSS
        return is_single_point, not is_evaluation_loss, metric in roles.evaluations

    return sorted(metrics, key=rank)


def _is_worth_a_chart(run: Run, metric: str) -> bool:
    if metric.startswith(DERIVED_PREFIX):
        return False
    return not is_counter(metric, trainer_of(run))
