"""View 9, first page: what did the job print, and how did it end?"""

from functools import partial
from pathlib import Path

from textual.binding import Binding

from grpotop.formatting import count
from grpotop.model.run import ConsoleFile, Run
from grpotop.model.snapshot import ConsoleRequest, ConsoleRow
from grpotop.tui.prompt import SearchPrompt
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import SteppedView, next_in_cycle
from grpotop.tui.views.console_position import ConsolePosition
from grpotop.tui.views.content.console_lines import (
    console_details,
    console_line,
    decisive_offset,
    warning_lines,
)
from grpotop.widgets.cells import FRAME_CELLS, Line
from grpotop.widgets.key_groups import CONSOLE
from grpotop.widgets.panes.list_pane import ListContent, ListPane
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.panes.text_pane import TextContent, TextPane

# `C` copies this many lines, which is enough for most tracebacks.
_COPIED_ROWS = 40
# A terminal with fewer rows hides the details pane, to leave room for the log.
_MIN_HEIGHT_FOR_DETAILS = 18
_DETAILS_HEIGHT = 5
# The list of warnings needs a taller terminal still, and gets one line for each this many of its rows.
_MIN_HEIGHT_FOR_WARNINGS = 22
_HEIGHT_PER_WARNING = 8
_DETAILS_HEIGHT_WITH_ENDING = 8
_NO_CONSOLE = (
    "No console log is known for this run. Send the job's output to a file in or above its folder, "
    "as in: python train.py > train.log 2>&1"
)


class ConsoleLines(ListPane):
    """The list of a log's lines.

    Only part of the log is loaded, so the list's own Home and End are disabled. The view handles those keys
    by requesting the start or the end of the file.
    """

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "jump"


class ConsoleView(SteppedView):
    """A run's console log. A row's key is its offset in the file."""

    BINDINGS = [
        Binding("slash", "ask_query", "find"),
        Binding("n", "search(1)", "match", tooltip="next, previous match", group=CONSOLE),
        Binding("N", "search(-1)", "match", group=CONSOLE),
        Binding("e", "error(1)", "error", tooltip="next, previous error", group=CONSOLE),
        Binding("E", "error(-1)", "error", group=CONSOLE),
        Binding("w", "warning", "warning", tooltip="go to the next repeated warning", group=CONSOLE),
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
        self._lines = ConsoleLines()
        self._details = TextPane()
        self._warnings = TextPane()
        super().__init__(self._lines, self._warnings, self._details)
        self._chosen_warning: str | None = None
        """The text of the repeated warning that was last jumped to."""
        self._position = ConsolePosition()
        self._chosen_path: Path | None = None
        self._query = ""

    @property
    def main_pane(self) -> Pane:
        return self._lines

    def show_data(self, data: ViewData) -> None:
        self._update_position(data)
        self._lines.show_rows(self._rows(data))
        self._show_warnings(data)
        self._show_details(data, self._position.highlighted_row)

    def own_modes(self, data: ViewData) -> list[str]:
        modes = []
        if self._position.hides_metrics:
            modes.append("metrics hidden")
        if self._query:
            modes.append(f"/{self._query}")
        return modes

    def go_back(self) -> bool:
        """Clear the search query, and return whether there was one."""
        had_query = bool(self._query)
        self._query = ""
        self.dashboard.redraw()
        return had_query

    def place_cursor(self, step: int) -> None:
        super().place_cursor(step)
        self.action_to_cursor()

    def console_request(self) -> ConsoleRequest | None:
        return self._position.request

    def on_list_pane_highlighted(self, message: ListPane.Highlighted) -> None:
        keys = self._lines.row_keys
        if message.key in keys:
            self._position.move_to_row(keys.index(message.key))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "other_file":
            return len(self.dashboard.data.run.consoles) > 1
        if action == "warning":
            return bool(self.dashboard.data.run.repeated_warnings)
        if action == "search":
            return bool(self._query)
        return True

    def action_cursor(self, direction: int, fast: bool = False) -> None:
        super().action_cursor(direction, fast)
        self.action_to_cursor()

    def action_to_cursor(self) -> None:
        """Jump to the log's first mention of the cursor's step, or else of the next step that it mentions."""
        step = self.dashboard.choices.cursor
        if step is None:
            self.dashboard.show_toast("No step is chosen: g asks for one.")
            return
        file = self._file_of(self.dashboard.data.run)
        if file is None or not len(file.step_offsets):
            self.dashboard.show_toast("This log shows no steps.")
            return
        offsets = file.step_offsets
        index = min(int(offsets.steps.searchsorted(step)), len(offsets) - 1)
        self.action_to_offset(int(offsets.values[index]))

    def action_to_offset(self, offset: int | None) -> None:
        self._position.go_to(offset)
        self.dashboard.redraw()

    def action_reset(self) -> None:
        self.dashboard.action_follow()
        self._position.go_home()
        self.dashboard.redraw()

    async def action_ask_query(self) -> None:
        await self.dashboard.open_prompt(SearchPrompt(self._search_for))

    def action_search(self, direction: int) -> None:
        self._position.search(direction, self._query)
        self.dashboard.redraw()

    def action_error(self, direction: int) -> None:
        """Jump to the next or the previous line that looks like an error."""
        self._position.search(direction, query="")
        self.dashboard.redraw()

    def action_warning(self) -> None:
        """Jump to the first line of the next repeated warning, going from the most frequent to the least."""
        data = self.dashboard.data
        warnings = {warning.text: warning for warning in data.run.repeated_warnings}
        self._chosen_warning = next_in_cycle(list(warnings), self._chosen_warning)
        warning = warnings[self._chosen_warning]
        self._chosen_path = warning.path
        self._update_position(data)
        self.action_to_offset(warning.offset)

    def action_metrics(self) -> None:
        self._position.toggle_metrics()
        self.dashboard.redraw()

    def action_other_file(self) -> None:
        """Switch to the run's next console log."""
        paths = [file.path for file in self.dashboard.data.run.consoles]
        request = self._position.request
        self._chosen_path = next_in_cycle(paths, request.path if request else None)
        self.dashboard.redraw()

    def action_copy(self, max_lines: int) -> None:
        """Copy up to `max_lines` lines, ending with the highlighted line."""
        keys = self._lines.row_keys
        if self._lines.highlighted not in keys:
            return
        rows_so_far = self._position.rows[: keys.index(self._lines.highlighted) + 1]
        lines = [row.text for row in rows_so_far[-max_lines:]]
        self.send_to_clipboard("\n".join(lines), count(len(lines), "line"))

    def _search_for(self, query: str) -> None:
        """Start a search for `query`. It goes backwards if the view is following the end of the file."""
        self._query = query
        if query:
            self.action_search(-1 if self._position.offset is None else 1)

    def _file_of(self, run: Run) -> ConsoleFile | None:
        """Return the console log that the user chose, or else the run's first, which is the most relevant."""
        for file in run.consoles:
            if file.path == self._chosen_path:
                return file
        return run.consoles[0] if run.consoles else None

    def _update_position(self, data: ViewData) -> None:
        """Point the position at the selected run's log, and give it the lines that the monitor has read.

        The log opens on the line that shows why the job ended, or else on its last line. If a search has
        found nothing, a toast says so.
        """
        file = self._file_of(data.run)
        if file is None:
            self._position.close()
            return
        self._position.open(file.path, home_offset=decisive_offset(data.run, file.path))
        failure = self._position.receive_page(data.snapshot.console)
        if failure:
            self.dashboard.show_toast(failure)

    def _rows(self, data: ViewData) -> ListContent:
        """Build the list's content from the loaded lines."""
        position = self._position
        if position.request is None:
            return ListContent("Console", if_empty=_NO_CONSOLE)
        path = position.request.path
        rows = {str(row.offset): row for row in position.rows}
        decisive = decisive_offset(data.run, path)

        def draw(key: str, width: int) -> Line:
            row = rows[key]
            return console_line(row, self._query, data.palette, width, is_decisive=row.offset == decisive)

        highlighted = position.highlighted_row
        return ListContent(
            f"{path.name}, {_position_text(position)}",
            list(rows),
            draw,
            highlighted=str(highlighted.offset) if highlighted else None,
            if_empty=_why_no_lines(position),
        )

    @property
    def panes(self) -> list[Pane]:
        return [pane for pane in super().panes if pane is not self._warnings or pane.display]

    def _show_warnings(self, data: ViewData) -> None:
        """Size and fill the pane that lists the repeated warnings, if there are any and there is room."""
        warnings = data.run.repeated_warnings
        terminal_height = self.app.size.height
        has_room = not data.full_screen and terminal_height >= _MIN_HEIGHT_FOR_WARNINGS
        self._warnings.display = has_room and bool(warnings)
        self._warnings.styles.height = (
            min(len(warnings), terminal_height // _HEIGHT_PER_WARNING) + FRAME_CELLS
        )
        lines = partial(warning_lines, warnings, self._chosen_warning, data.palette)
        subject = (data.run.key, self._chosen_warning)
        self._warnings.show_text(
            TextContent("Repeated warnings", lines, subject, scroll_to=data.palette.strong)
        )

    def _show_details(self, data: ViewData, row: ConsoleRow | None) -> None:
        """Size and fill the pane under the log, which shows how the job ended and the whole of `row`."""
        ending = data.run.ending
        terminal_height = self.app.size.height
        wanted_height = _DETAILS_HEIGHT_WITH_ENDING if ending else _DETAILS_HEIGHT
        self._details.display = not data.full_screen and terminal_height >= _MIN_HEIGHT_FOR_DETAILS
        self._details.styles.height = min(wanted_height, terminal_height // 3)
        title = "How it ended" if ending else "Line"
        subject = (data.run.key, row.offset if row else None)
        self._details.show_text(TextContent(title, partial(console_details, data, row), subject))


def _position_text(position: ConsolePosition) -> str:
    """Describe the highlight's position for the title: `searching…`, `following` or a percentage."""
    if position.request and position.request.direction:
        return "searching…"
    if position.offset is None or position.page is None or not position.page.size:
        return "following"
    return f"at {min(1, position.offset / position.page.size):.0%}"


def _why_no_lines(position: ConsolePosition) -> str:
    if position.page is None:
        return "Loading…"
    return position.page.trouble or "Nothing has been printed yet."
