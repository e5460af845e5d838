"""Which panes a terminal of some size shows, and what goes into each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container
from textual.events import Click
from textual.geometry import Size
from textual.message import Message
from textual.screen import Screen

from grpotop.tui import bars, sidebar
from grpotop.tui.scene import Scene
from grpotop.tui.state import Pane, View
from grpotop.tui.views import PAGES, sheet_for
from grpotop.tui.views.help import help_article
from grpotop.widgets.board import Board, Sheet
from grpotop.widgets.canvas import Canvas, Patch
from grpotop.widgets.cells import Line, span
from grpotop.widgets.gpu_strip import gpu_strip
from grpotop.widgets.header import header
from grpotop.widgets.listing import Listing
from grpotop.widgets.reader import Reader

_ROOMY_WIDTH, _VERY_ROOMY_WIDTH, _NARROW_WIDTH = 110, 140, 70
_ROOMY_HEIGHT, _LOW_HEIGHT = 20, 12


class Tabs(Canvas):
    @dataclass
    class Clicked(Message):
        view: View

    current = View.OVERVIEW

    def on_click(self, event: Click) -> None:
        edge = 0
        for view, label in bars.tab_labels(self.current, self.size.width).items():
            edge += len(label)
            if event.x < edge:
                self.post_message(self.Clicked(view))
                return


class Dashboard(Screen[None]):
    def __init__(self, send: Callable[[Canvas, list[Patch]], None]) -> None:
        super().__init__()
        self.header, self.gpus, self.strip, self.footer = (
            Canvas(id=id) for id in ("header", "gpus", "strip", "footer")
        )
        self.runs, self.metrics, self.items = (Listing(id=id) for id in ("runs", "metrics", "items"))
        self.tabs, self.charts, self.detail = Tabs(id="tabs"), Board(id="charts"), Reader(id="detail")
        self.sidebar = Container(self.runs, self.metrics, id="sidebar")
        self._canvases = (
            *(self.header, self.gpus, self.strip, self.runs, self.metrics),
            *(self.tabs, self.charts, self.items, self.detail, self.footer),
        )
        for canvas in self._canvases:
            canvas.send = send
        self._arrangement: object = None

    def compose(self) -> ComposeResult:
        yield from (self.header, self.gpus, self.strip)
        yield Container(
            self.sidebar, Container(self.tabs, self.charts, self.items, self.detail, id="main"), id="body"
        )
        yield self.footer

    def show(self, scene: Scene, size: Size) -> None:
        state, focus = scene.state, scene.state.focus
        has_runs = bool(scene.snapshot.runs)
        page = PAGES[state.view](scene) if has_runs and not state.view.has_charts and not state.help else None
        shown = self._shown(scene, size, has_list=bool(page))
        self._arrange(scene, size, shown, list_rows=page.wanted_rows if page else 0)
        self.show_header(scene)
        self._line(self.footer, partial(bars.footer, scene))
        self.tabs.current = state.view
        self._line(self.tabs, partial(bars.tabs, scene))
        if self.gpus in shown:
            pids = scene.run.pids if has_runs else frozenset()
            self._line(self.gpus, partial(gpu_strip, scene.snapshot.gpus, pids, palette=scene.palette))
        if self.strip in shown:
            self._line(self.strip, partial(sidebar.run_strip, scene))
        if self.runs in shown:
            self.runs.show(sidebar.run_rows(scene), active=focus is Pane.RUNS)
            self.metrics.show(sidebar.metric_rows(scene), active=focus is Pane.METRICS)
        if state.help:
            self.detail.show(help_article(scene.palette), active=True)
        elif page:
            self.items.show(page.rows, active=focus is Pane.ITEMS)
            self.detail.show(page.article, active=focus is Pane.DETAIL)
        else:
            self._show_sheet(sheet_for(scene), scene)

    def show_header(self, scene: Scene) -> None:
        if scene.snapshot.runs:
            self._line(self.header, partial(header, scene.run, scene.now, palette=scene.palette))
        else:
            self._line(
                self.header,
                lambda width: [span(" grpotop", scene.palette.heading)],
            )

    def has_sidebar(self, scene: Scene, width: int) -> bool:
        state = scene.state
        if not scene.snapshot.runs or state.full_screen or state.help:
            return False
        if state.sidebar is not None or state.view is View.RUNS:
            return bool(state.sidebar) and width >= _NARROW_WIDTH - 10
        if state.focus is Pane.RUNS or state.view is View.METRIC:
            return width >= _NARROW_WIDTH
        return width >= (_ROOMY_WIDTH if state.view.has_charts else _VERY_ROOMY_WIDTH)

    def frame(self) -> list[Line]:
        """The screen for printing, without the footer: its keys would do nothing there."""
        rows: list[Line] = [[] for _ in range(self.size.height)]
        for canvas in sorted(self._canvases, key=lambda canvas: canvas.region.x):
            for row, line in zip(
                rows[canvas.region.y :], canvas.lines() if canvas.display else (), strict=False
            ):
                row += line
        return rows[:-1] if self.footer.display else rows

    def _show_sheet(self, sheet: Sheet, scene: Scene) -> None:
        state = scene.state
        selected = min(state.panel, len(sheet.panels) - 1)
        self.charts.show(sheet, selected, active=state.focus is Pane.CHARTS, alone=state.full_screen)

    def _shown(self, scene: Scene, size: Size, *, has_list: bool) -> set[Canvas]:
        state, has_sidebar = scene.state, self.has_sidebar(scene, size.width)
        chrome = bool(scene.snapshot.runs) and not state.full_screen and not state.help
        roomy, low = size.height >= _ROOMY_HEIGHT, size.height < _LOW_HEIGHT
        # A low pane has room for the list or its text, and shows whichever has the focus.
        reading = state.focus is Pane.DETAIL
        misses_run_list = not has_sidebar and state.sidebar is None and state.view is not View.RUNS
        wanted = {
            self.header: True,
            self.gpus: bool(scene.snapshot.gpus) and roomy,
            self.strip: chrome and roomy and misses_run_list and len(scene.snapshot.runs) > 1,
            self.runs: has_sidebar,
            self.metrics: has_sidebar,
            self.tabs: chrome and not low,
            self.charts: not has_list and not state.help,
            self.items: has_list and not state.full_screen and not (low and reading),
            self.detail: state.help or (has_list and (not low or reading or state.full_screen)),
            self.footer: not low or state.asking is not None,
        }
        return {canvas for canvas, is_wanted in wanted.items() if is_wanted}

    def _arrange(self, scene: Scene, size: Size, shown: set[Canvas], list_rows: int) -> None:
        runs_height = min(len(scene.snapshot.runs) + 2, max(4, size.height // 3))
        items_height = (
            min(list_rows + 2, max(5, (size.height - 3) // 2)) if self.detail in shown else size.height - 1
        )
        arrangement = shown, runs_height, items_height, scene.palette, size
        if arrangement == self._arrangement:
            return
        self._arrangement = arrangement
        self.sidebar.display = self.runs in shown
        self.runs.styles.height, self.items.styles.height = runs_height, items_height
        for canvas in self._canvases:
            canvas.display, canvas.palette = canvas in shown, scene.palette
            canvas.invalidate()

    @staticmethod
    def _line(canvas: Canvas, draw: Callable[[int], Line]) -> None:
        canvas.paint(lambda width, height: [draw(width)])
