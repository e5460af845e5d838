"""The base of the views that are a grid of charts."""

from functools import partial
from typing import Any

from msgspec.structs import replace
from textual.binding import Binding

from grpotop.analysis.comparison.labels import labels_of
from grpotop.config import SMOOTHING
from grpotop.model.series import nearest
from grpotop.model.x_unit import XUnit
from grpotop.tui.pictures import save_picture
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import ZoomableView, next_in_cycle
from grpotop.tui.views.content.constants import without_constants
from grpotop.tui.views.content.empty import no_rows
from grpotop.tui.views.content.footnotes import footnotes
from grpotop.widgets.chart.legend import Legend
from grpotop.widgets.chart.spec import Outliers
from grpotop.widgets.key_groups import CHARTS, MOVE, OPENS
from grpotop.widgets.panels.notice import NoticePanel
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.panes.panel_grid import Footnote, GridContent, PanelGrid


class ChartView(ZoomableView):
    """A view that is a grid of charts. A subclass implements `charts`."""

    MIN_WIDTH_FOR_SIDEBAR = 110
    DRAWS_CONSTANTS = False
    """Whether a constant series gets a chart. Otherwise it is summarised in a short note."""
    BINDINGS = [
        Binding("space", "pin", "pin", tooltip="pin the metric", group=MOVE),
        Binding("enter", "screen.full_screen", tooltip=OPENS, group=MOVE),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("s", "smooth", "smooth", tooltip="smoothing: auto, high, off, low", group=CHARTS),
        Binding("L", "switch('log')", tooltip="log scale", group=CHARTS),
        Binding("x", "x_axis", tooltip="steps, time or tokens on x", group=CHARTS),
        Binding("o", "outliers", tooltip="outliers: auto, clipped, all shown", group=CHARTS),
        Binding(
            "m", "switch('unfolds_metrics')", tooltip="list constants and min, max lengths too", group=CHARTS
        ),
        Binding(
            "n", "switch('normalised')", "normalise", tooltip="scale each line to its own range", group=CHARTS
        ),
        Binding(
            "F",
            "save_figure",
            "figure",
            tooltip="save these charts as a figure, in this folder",
            group=CHARTS,
        ),
    ]

    def __init__(self) -> None:
        self.grid = PanelGrid()
        super().__init__(self.grid)

    def charts(self, data: ViewData) -> GridContent:
        """Return the view's charts, the most important first."""
        raise NotImplementedError

    def footnotes(self, data: ViewData) -> list[Footnote]:
        """Return the lines to show under the charts."""
        return footnotes(data)

    def if_no_charts(self, data: ViewData) -> NoticePanel:
        """Return the notice to show when the run has metrics, but none that this view charts."""
        return NoticePanel(
            "Nothing to draw",
            f"None of the metrics that the {self.dashboard.page.name} view shows was recognised in this run. "
            "Press ↓ to go through those that it has, or give yours a role in config.toml.",
        )

    @property
    def panes(self) -> list[Pane]:
        return [self.dashboard.metric_picker, self.dashboard.run_list, self.grid]

    @property
    def picker_takes_page_keys(self) -> bool:
        return False

    def show_data(self, data: ViewData) -> None:
        content = self._charts_to_draw(data)
        if not content.panels:
            notice = self.if_no_charts(data) if data.run.metrics else no_rows(data.run)
            content = replace(content, panels=(notice,))
        content = replace(content, footnotes=tuple(self.footnotes(data)), legend=_legend(data))
        self.grid.show_panels(content, alone=data.full_screen)

    def _charts_to_draw(self, data: ViewData) -> GridContent:
        content = self.charts(data)
        return content if self.DRAWS_CONSTANTS else without_constants(content)

    def own_modes(self, data: ViewData) -> list[str]:
        choices = data.choices
        modes = []
        if choices.smoothing != "auto":
            modes.append(f"smoothing {choices.smoothing}")
        if choices.log:
            modes.append("log")
        if data.x_unit is not XUnit.STEPS:
            modes.append(data.x_unit.value)
        if choices.outliers is not Outliers.AUTO:
            modes.append(f"outliers {choices.outliers.value}")
        if choices.normalised:
            modes.append("normalised")
        return modes

    def on_panel_grid_step_clicked(self, message: PanelGrid.StepClicked) -> None:
        stops = self.cursor_stops(self.dashboard.data)
        self.place_cursor(nearest(stops, message.step))

    def action_pin(self) -> None:
        metric = self.dashboard.data.metric
        if metric:
            self.dashboard.toggle_pin(metric)

    def action_page(self, direction: int) -> None:
        self.grid.action_page(direction)

    def action_smooth(self) -> None:
        choices = self.dashboard.choices
        self.dashboard.choices = replace(choices, smoothing=next_in_cycle(list(SMOOTHING), choices.smoothing))

    def action_outliers(self) -> None:
        choices = self.dashboard.choices
        self.dashboard.choices = replace(choices, outliers=next_in_cycle(list(Outliers), choices.outliers))

    def action_switch(self, option: str) -> None:
        """Toggle the boolean field of `Choices` that `option` names."""
        flipped: dict[str, Any] = {option: not getattr(self.dashboard.choices, option)}
        self.dashboard.choices = replace(self.dashboard.choices, **flipped)

    def action_x_axis(self) -> None:
        """Change the x axis to the next unit that every shown run can be drawn in."""
        data = self.dashboard.data
        units = [unit for unit in XUnit if data.can_show(unit)]
        if len(units) == 1:
            self.dashboard.show_toast(
                "Neither times nor tokens are known for these runs, so x stays in steps."
            )
        self.dashboard.choices = replace(data.choices, x_unit=next_in_cycle(units, data.x_unit))

    def action_save_figure(self) -> None:
        from grpotop.figure import draw_figure
        from grpotop.tui.views.content.figure_of_view import figure_of_view

        data = self.dashboard.data
        figure = figure_of_view(data, self._charts_to_draw(data).panels)
        remark = ", with the values as logged and not normalised" if data.choices.normalised else ""
        self.dashboard.show_toast(f"Drawing the figure{remark}…")
        save_picture(self.dashboard, ".png", partial(draw_figure, figure, ".png"))


def _legend(data: ViewData) -> Legend | None:
    """Return the legend that the charts of compared runs share."""
    if not data.compared:
        return None
    line_labels = labels_of(list(data.runs_by_slot.values()))
    return Legend(line_labels.heading, line_labels.labels, tuple(data.runs_by_slot))
