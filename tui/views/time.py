"""View 9, second page: where does the time go?"""

from msgspec.structs import replace

from grpotop.analysis.timing import (
    PAUSE_NAMES,
    UNACCOUNTED,
    shares_text,
    step_times,
    timing,
    tokens_a_second,
    unknown_timers,
)
from grpotop.memo import remembered
from grpotop.model.finding import Kind
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.model.x_unit import XUnit
from grpotop.tui.charts import present, role_chart, series_chart
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.tui.views.content.footnotes import footnotes, remark
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Trace
from grpotop.widgets.panels.notice import NoticePanel
from grpotop.widgets.panels.phases import PhasesPanel
from grpotop.widgets.panes.panel_grid import Footnote, GridContent

_STEP_TIME_COLOUR = 7
_THROUGHPUT_COLOUR = 2
# A pause (validation or saving) is plotted only at steps where it took more than this fraction of the time.
_MIN_PAUSE_SHARE = 0.01


class TimeView(ChartView):
    MIN_WIDTH_FOR_SIDEBAR = 180

    def charts(self, data: ViewData) -> GridContent:
        """Return the table of phases, and charts of their shares, the step time, throughput and length."""
        times = timing(data.run)
        table = PhasesPanel(times, data.options.first_step, data.options.last_step)
        panels = []
        if times.has_phases and table.shares:
            panels.append(_shares_chart(data, table))
        title = "Timed seconds a step" if Role.STEP_TIME in data.run.roles.names else "Seconds a step"
        step_time = series_chart(data, title, step_times, _STEP_TIME_COLOUR)
        throughput = series_chart(data, "Tokens a second", tokens_a_second, _THROUGHPUT_COLOUR)
        panels += present([step_time, throughput])
        if step_time:  # Longer completions are the usual reason for slower steps.
            panels += present([role_chart(data, Role.LENGTH)])
        if times.phases or len(table.shares) > 1:
            return GridContent((table, *panels), banner_height=table.height)
        return GridContent(tuple(panels))

    def footnotes(self, data: ViewData) -> list[Footnote]:
        slowdowns = [finding for finding in data.run.health.findings if finding.kind is Kind.SLOWDOWN]
        notes = footnotes(data, slowdowns)
        unknown = unknown_timers(data.run)
        if unknown:
            text = f"Timers of no known phase, which may overlap: {shares_text(unknown)}"
            notes.append(remark(text, data.palette))
        return notes

    def if_no_charts(self, data: ViewData) -> NoticePanel:
        return NoticePanel(
            "No times",
            "This run logs neither how long a step takes nor when it ended. If one of its metrics does, "
            "name it as step_time under [roles] in config.toml.",
        )


def _shares_chart(data: ViewData, table: PhasesPanel) -> ChartPanel:
    """Chart each phase's share of a step, in the order and the colours of the table."""
    shares_by_phase = _shares_by_phase(data.run)
    traces = []
    for colour, phase in enumerate(table.shares):
        tag = "?" if phase == UNACCOUNTED else phase[0]
        traces.append(Trace(phase, shares_by_phase[phase], colour, tag=tag, as_points=phase in PAUSE_NAMES))
    chart = Chart("Share of each step", tuple(traces), as_percent=True, has_lead=False)
    return ChartPanel(chart, replace(data.options, x_unit=XUnit.STEPS), data.choices.cursor)


@remembered
def _shares_by_phase(run: Run) -> dict[str, Series]:
    """Compute the fraction of each step's time that each phase took.

    Pauses (validation and saving) happen only at some steps. A pause is divided by the total time, but the
    other phases are divided by the time without pauses, so that their shares do not dip at those steps.
    """
    times = timing(run)
    without_pauses = times.total - sum(times.parts.get(pause, 0) for pause in PAUSE_NAMES)
    shares = {}
    for phase, seconds in times.parts.items():
        if phase in PAUSE_NAMES:
            denominator = times.total
            is_shown = seconds > _MIN_PAUSE_SHARE * denominator
        else:
            denominator = without_pauses
            is_shown = denominator > 0
        shares[phase] = Series(times.steps[is_shown], (seconds[is_shown] / denominator[is_shown]).round(3))
    return shares
