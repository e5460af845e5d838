"""View 9: what did the job print, and how did it end?"""

from dataclasses import replace
from pathlib import Path

from rich.segment import Segment
from textual.binding import Binding

from grpotop.analysis.summary import outcome_text, place_text, slurm_text
from grpotop.formatting import count
from grpotop.model.run import ConsoleFile, Run
from grpotop.model.snapshot import ConsolePage, ConsoleRequest, ConsoleRow
from grpotop.tui.prompt import SearchPrompt
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import SteppedView
from grpotop.widgets.cells import Line, paragraph
from grpotop.widgets.key_groups import CONSOLE
from grpotop.widgets.panes.list_pane import ListPane, Rows
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.panes.text_pane import TextContent, TextPane
from grpotop.widgets.theme.palette import Palette

_NEAR_THE_EDGE_ROWS = 100
_COPIED_ROWS = 40
_LEAST_HEIGHT_FOR_TEXT = 18
_NO_CONSOLE = (
    "No console log is known for this run. Send the job's output to a file in or above its folder, "
    "as in: python train.py > train.log 2>&1"
)


class ConsoleLines(ListPane):
    """A row's key is its offset in the file. Only some rows are loaded, so the view does the jumping."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "jump"


class ConsoleView(SteppedView):
    KEY = "9"
    TAB = "Job"
    PAGE = "console"
    SIDEBAR_WIDTH = 180
    BINDINGS = [
        Binding("slash", "ask_query", "find"),
        Binding("n", "search(1)", "match", tooltip="next, previous match", group=CONSOLE),
        Binding("N", "search(-1)", "match", group=CONSOLE),
        Binding("e", "error(1)", "error", tooltip="next, previous error", group=CONSOLE),
        Binding("E", "error(-1)", "error", group=CONSOLE),
        Binding("m", "metrics", "metrics", tooltip="hide or show the lines of metrics", group=CONSOLE),
        Binding("c", "copy(1)", "copy", tooltip="copy the line", group=CONSOLE),
        Binding(
            "C", f"copy({_COPIED_ROWS})", tooltip=f"copy the {_COPIED_ROWS} lines up to it", group=CONSOLE
        ),
        Binding("o", "other_file", "other log", tooltip="the run's next console log", group=CONSOLE),
        Binding("enter", "to_cursor", tooltip="jump to the cursor's step", group=CONSOLE),
        Binding("home", "to_offset(0)"),
        Binding("end", "to_offset(None)"),
        Binding("0", "reset"),
    ]

    def __init__(self) -> None:
        self._lines, self._text = ConsoleLines(), TextPane()
        super().__init__(self._lines, self._text)
        self._chosen_path: Path | None = None
        self._request: ConsoleRequest | None = None
        self._answered = self._has_moved = self._has_wrapped = False
        self._page: ConsolePage | None = None
        self._offset: int | None = None
        """Of the highlighted line. None follows the end of the file."""
        self._hides_metrics, self._query = False, ""

    @property
    def main_pane(self) -> Pane:
        return self._lines

    def show_data(self, data: ViewData) -> None:
        file = self._file_of(data.run)
        if file:
            self._open(file.path, data.run)
            self._take_answer(data.snapshot.console)
        else:
            self._request = self._page = None
        self.dashboard.monitor.request_console(self._request)
        rows = {str(row.offset): row for row in self._page.rows} if self._page else {}
        self._lines.show_rows(self._rows(data, rows))
        row = rows.get(self._lines.highlighted or "")
        self._text.display = not data.full_screen and self.app.size.height >= _LEAST_HEIGHT_FOR_TEXT
        self._text.styles.height = min(8 if data.run.ending else 5, self.app.size.height // 3)
        self._text.show_text(_details(data, row))

    def own_modes(self, data: ViewData) -> list[str]:
        modes = {"metrics hidden": self._hides_metrics, f"/{self._query}": self._query}
        return [mode for mode, is_on in modes.items() if is_on]

    def step_back(self) -> bool:
        had_query, self._query = bool(self._query), ""
        self.dashboard.redraw()
        return had_query

    def park(self, step: int) -> None:
        super().park(step)
        self.action_to_cursor()

    def on_hide(self) -> None:
        self.dashboard.monitor.request_console(None)

    def on_list_pane_highlighted(self, message: ListPane.Highlighted) -> None:
        page, keys = self._page, self._lines.row_keys
        if not page or not self._request or message.key not in keys:
            return
        index, below = keys.index(message.key), len(keys) - 1 - keys.index(message.key)
        if not below and page.has_end:
            self._go_to_offset(None)
            return
        self._offset, self._has_moved = int(message.key), True
        near_start = index < _NEAR_THE_EDGE_ROWS and not page.has_start
        near_end = below < _NEAR_THE_EDGE_ROWS and not page.has_end
        if near_start or near_end or self._request.offset is None or self._request.direction:
            self._request = ConsoleRequest(self._request.path, self._offset, self._hides_metrics)
        self._answered = True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "other_file":
            return len(self.dashboard.data.run.consoles) > 1
        return action != "search" or bool(self._query)

    def action_cursor(self, direction: int, fast: bool = False) -> None:
        super().action_cursor(direction, fast)
        self.action_to_cursor()

    def action_to_cursor(self) -> None:
        file, step = self._file_of(self.dashboard.data.run), self.dashboard.choices.cursor
        if step is None or not file or not len(file.step_offsets):
            self.dashboard.tell(
                "No step is chosen: g asks for one." if step is None else "This log shows no steps."
            )
            return
        index = min(int(file.step_offsets.steps.searchsorted(step)), len(file.step_offsets) - 1)
        self._go_to_offset(int(file.step_offsets.values[index]))

    def action_to_offset(self, offset: int | None) -> None:
        self._go_to_offset(offset)

    def action_reset(self) -> None:
        self.dashboard.action_follow()
        self._has_moved = False
        self.dashboard.redraw()

    async def action_ask_query(self) -> None:
        await self.dashboard.ask(SearchPrompt(self._search_for))

    def action_search(self, direction: int) -> None:
        self._search(direction, self._query)

    def action_error(self, direction: int) -> None:
        self._search(direction, "")

    def action_metrics(self) -> None:
        self._hides_metrics = not self._hides_metrics
        self._go_to_offset(self._offset)

    def action_other_file(self) -> None:
        paths = [file.path for file in self.dashboard.data.run.consoles]
        shown = paths.index(self._request.path) if self._request and self._request.path in paths else -1
        self._chosen_path = paths[(shown + 1) % len(paths)]
        self.dashboard.redraw()

    def action_copy(self, most_lines: int) -> None:
        keys, rows = self._lines.row_keys, self._page.rows if self._page else ()
        if self._lines.highlighted in keys:
            lines = [row.text for row in rows[: keys.index(self._lines.highlighted) + 1][-most_lines:]]
            self.app.copy_to_clipboard("\n".join(lines))
            self.dashboard.tell(f"Sent {count(len(lines), 'line')} to the clipboard.")

    def _file_of(self, run: Run) -> ConsoleFile | None:
        chosen = (file for file in run.consoles if file.path == self._chosen_path)
        return next(chosen, None) or next(iter(run.consoles), None)

    def _open(self, path: Path, run: Run) -> None:
        """Until the user moves, the view stays on the decisive error, or else on the last line."""
        if not self._request or self._request.path != path:
            self._page, self._has_moved = None, False
        if not self._has_moved:
            self._offset = run.ending.offset if run.ending and run.ending.source == path else None
            self._request, self._answered = ConsoleRequest(path, self._offset, self._hides_metrics), False

    def _take_answer(self, page: ConsolePage | None) -> None:
        if not page or page.request != self._request:
            return
        if not page.request.direction:
            self._page = page
            if not self._answered and page.request.offset is not None:
                self._offset = page.offset
            self._answered = True
        elif page.offset is not None:
            self._page = page
            self._go_to_offset(page.offset)
        elif not self._has_wrapped:
            self._has_wrapped = True
            self._request = replace(page.request, offset=-1 if page.request.direction > 0 else None)
        else:
            self.dashboard.tell(
                f"No line has {page.request.query}." if page.request.query else "No line looks like an error."
            )
            self._go_to_offset(self._offset)

    def _go_to_offset(self, offset: int | None) -> None:
        if self._request:
            self._request = ConsoleRequest(self._request.path, offset, self._hides_metrics)
            self._offset, self._has_moved, self._answered = offset, True, False
            self.dashboard.redraw()

    def _search_for(self, query: str) -> None:
        self._query = query
        if query:
            self._search(-1 if self._offset is None else 1, query)

    def _search(self, direction: int, query: str) -> None:
        if self._request:
            self._request = ConsoleRequest(
                self._request.path, self._offset, self._hides_metrics, direction, query
            )
            self._has_moved, self._has_wrapped = True, False
            self.dashboard.redraw()

    def _rows(self, data: ViewData, rows: dict[str, ConsoleRow]) -> Rows:
        request, page, ending = self._request, self._page, data.run.ending
        if not request:
            return Rows("Console", if_empty=_NO_CONSOLE)
        decisive = ending.offset if ending and ending.source == request.path else None
        at_or_after = (
            key for key, row in rows.items() if self._offset is not None and row.offset >= self._offset
        )
        highlighted = next(at_or_after, None) or next(reversed(rows), None)

        def draw(key: str, width: int) -> Line:
            return _drawn(
                rows[key], width, self._query, data.palette, is_decisive=rows[key].offset == decisive
            )

        if request.direction:
            where = "searching…"
        elif self._offset is None or not page or not page.size:
            where = "following"
        else:
            where = f"at {min(1, self._offset / page.size):.0%}"
        if_empty = (page.trouble or "Nothing has been printed yet.") if page else "Loading…"
        return Rows(
            f"{request.path.name}, {where}", list(rows), draw, highlighted=highlighted, if_empty=if_empty
        )


def _drawn(row: ConsoleRow, width: int, query: str, palette: Palette, *, is_decisive: bool) -> Line:
    style = palette.quiet if row.is_metrics or row.is_bar else palette.plain
    if row.is_error or is_decisive:
        style = palette.ink(palette.critical, bold=is_decisive)
    mark = Segment("‼ " if is_decisive else "! " if row.is_error else "  ", style)
    start = row.text.lower().find(query.lower()) if query else -1
    if start < 0:
        return [mark, Segment(row.text[:width], style)]
    before, end = row.text[:start], start + len(query)
    if end > width - 4:  # Bring the match into sight.
        before = "…" + before[-(width // 3) :]
    match = Segment(row.text[start:end], palette.ink(palette.warning, reverse=True))
    return [mark, Segment(before, style), match, Segment(row.text[end : end + width], style)]


def _details(data: ViewData, row: ConsoleRow | None) -> TextContent:
    """How the job ended, if it has, and the highlighted line in full."""
    run, ending, palette = data.run, data.run.ending, data.palette

    def lines(width: int) -> list[Line]:
        found = paragraph(slurm_text(run, data.now), width, palette.quiet) if run.slurm else []
        if ending:
            place = f" ({place_text(ending)})" if ending.source else f". {ending.evidence}"
            found += paragraph(outcome_text(run) + place, width, palette.strong)
            if ending.frame:
                found += paragraph(f"Your code: {ending.frame}", width, palette.plain)
            found += paragraph(ending.advice, width, palette.plain)
        return found + (paragraph(row.text, width, palette.quiet) if row else [])

    return TextContent("How it ended" if ending else "Line", lines, (run.key, row.offset if row else None))
