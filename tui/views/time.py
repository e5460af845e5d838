"""View 9, second page: where does the time go?"""

from dataclasses import replace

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
from grpotop.model.run import Kind, Run
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.tui.charts import present, role_chart, series_chart
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.tui.views.footnotes import footnotes, remark
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Trace
from grpotop.widgets.panels.notice import NoticePanel
from grpotop.widgets.panels.phases import PhasesPanel
from grpotop.widgets.panes.panel_grid import Footnote, GridContent


class TimeView(ChartView):
    KEY, PAGE = "9", "time"
    SIDEBAR_WIDTH = 180

    def charts(self, data: ViewData) -> GridContent:
        times = timing(data.run)
        table = PhasesPanel(times, data.options.first_step, data.options.last_step)
        step_time = series_chart(
            data,
            "Timed seconds a step" if Role.STEP_TIME in data.run.roles.names else "Seconds a step",
            step_times,
            7,
        )
        panels = present(
            [
                _shares_chart(data, table) if times.has_phases and table.shares else None,
                step_time,
                series_chart(data, "Tokens a second", tokens_a_second, 2),
                role_chart(data, Role.LENGTH) if step_time else None,
            ]
        )
        return (
            GridContent((table, *panels), banner_height=table.height)
            if len(table.shares) > 1 or times.phases
            else GridContent(panels)
        )

    def footnotes(self, data: ViewData) -> list[Footnote]:
        notes = footnotes(data, [one for one in data.run.health.findings if one.kind is Kind.SLOWDOWN])
        if unknown := unknown_timers(data.run):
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
    by_step = _shares_by_step(data.run)
    traces = (
        Trace(name, by_step[name], colour, tag=_initial(name), as_points=name in PAUSE_NAMES)
        for colour, name in enumerate(table.shares)
    )
    chart = Chart("Share of each step", tuple(traces), as_percent=True, has_lead=False)
    return ChartPanel(chart, replace(data.options, by_time=False), data.choices.cursor)


def _initial(name: str) -> str:
    return "?" if name == UNACCOUNTED else name[0]


@remembered
def _shares_by_step(run: Run) -> dict[str, Series]:
    """Validation and saving come between steps, and do not count against the other phases."""
    times, shares = timing(run), {}
    regular = times.total - sum(times.parts.get(name, 0) for name in PAUSE_NAMES)
    for name, seconds in times.parts.items():
        whole = times.total if name in PAUSE_NAMES else regular
        shown = seconds > 0.01 * whole if name in PAUSE_NAMES else whole > 0
        shares[name] = Series(times.steps[shown], (seconds[shown] / whole[shown]).round(3))
    return shares
