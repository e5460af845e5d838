"""Charts one above the other, on one axis of steps, with a line of text for each series that has no chart."""

from msgspec import Struct
from rich.segment import Segment

from grpotop.widgets.cells import Line, fitted, span
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.theme.palette import Palette

# A chart needs its frame and two rows of dots, and a second is added only if each gets four rows. The sizes
# were chosen by eye.
_LEAST_CHART_HEIGHT = 4
_LEAST_HEIGHT_AMONG_OTHERS = 6


class StackedChart(Struct, frozen=True):
    panel: ChartPanel
    in_words: str
    """What the series did, which is shown in place of the chart if there is no room for it."""


class StackPanel(Struct, frozen=True):
    """The first charts get their room first."""

    charts: tuple[StackedChart, ...]
    constants: tuple[str, ...] = ()
    """What to say of each series that never changes."""

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        chart_count = self._charts_that_fit(height)
        texts = [*self.constants, *(chart.in_words for chart in self.charts[chart_count:])]
        texts = texts[: height - chart_count * _LEAST_CHART_HEIGHT]
        lines: list[Line] = [[Segment(" ", palette.plain), span(text, palette.plain)] for text in texts]

        for index, chart in enumerate(self.charts[:chart_count]):
            chart_height = (height - len(lines)) // (chart_count - index)
            lines += chart.panel.draw(width, chart_height, palette)
        lines += [[]] * (height - len(lines))
        return [fitted(line, width, palette.plain) for line in lines]

    def _charts_that_fit(self, height: int) -> int:
        """Count the charts that can be drawn, with a line left for each series that is not."""
        series_count = len(self.charts) + len(self.constants)
        for chart_count in range(len(self.charts), 1, -1):
            if chart_count * _LEAST_HEIGHT_AMONG_OTHERS + series_count - chart_count <= height:
                return chart_count
        return min(len(self.charts), height // _LEAST_CHART_HEIGHT, 1)
