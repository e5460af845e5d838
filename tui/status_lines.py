"""The top lines of the main screen."""

from functools import partial

from rich.segment import Segment
from textual.containers import VerticalGroup

from grpotop.tui.pages import CONSOLE_PAGE
from grpotop.tui.view_data import ViewData
from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import Line, shortened, span
from grpotop.widgets.gpu_strip import gpu_strip
from grpotop.widgets.header import ending_line, header
from grpotop.widgets.run_list import run_strip

# In a terminal with fewer rows than these, the lines are hidden to leave room for the charts. The strips are
# the line of GPUs and the line of runs.
_MIN_HEIGHT_FOR_ENDING = 8
_MIN_HEIGHT_FOR_STRIPS = 20
_BASELINE_NAME_CELLS = 20


class StatusLines(VerticalGroup):
    """A line each for the run, its ending, its baseline and note, internal errors, the GPUs and all runs."""

    def __init__(self) -> None:
        self._header = Canvas()
        self._ending = Canvas()
        self._remarks = Canvas()
        self._errors = Canvas()
        self._gpus = Canvas()
        self._runs = Canvas()
        super().__init__(self._header, self._ending, self._remarks, self._errors, self._gpus, self._runs)

    def show_status(self, data: ViewData, *, with_runs: bool) -> None:
        """Show the header, and each other line that has content and fits the terminal's height.

        `with_runs` asks for the one-line list of runs, which replaces a sidebar that does not fit.
        """
        is_tall = self.app.size.height >= _MIN_HEIGHT_FOR_STRIPS
        self.show_header(data)
        self._show_ending(data)
        self._show_remarks(data)
        self._show_errors(data)
        self._show_gpus(data, has_room=is_tall)
        self._show_runs(data, has_room=is_tall and with_runs and not data.full_screen)

    def show_header(self, data: ViewData) -> None:
        if data.snapshot.runs:
            self._header.paint_line(partial(header, data.run, data.now, palette=data.palette))
        else:
            self._header.paint_line(lambda width: [span(" grpotop", data.palette.heading)])

    def _show_ending(self, data: ViewData) -> None:
        ending = data.run.ending
        if not ending or self.app.size.height < _MIN_HEIGHT_FOR_ENDING:
            self._ending.display = False
            return
        self._ending.display = True
        hint = f"{CONSOLE_PAGE.key} shows it" if data.run.consoles else ""
        self._ending.paint_line(partial(ending_line, ending, hint, data.palette))

    def _show_remarks(self, data: ViewData) -> None:
        """Say how the run stands against the baseline, and show the user's note on it."""
        palette = data.palette
        line = _baseline_remark(data)
        if data.run.is_hidden:
            line.append(Segment(" hidden ", palette.ink(palette.warning)))
        if data.run.note:
            line += [Segment(" note: ", palette.quiet), span(data.run.note, palette.plain)]
        self._remarks.display = bool(line) and self.app.size.height >= _MIN_HEIGHT_FOR_ENDING
        if self._remarks.display:
            self._remarks.paint_line(lambda width: line)

    def _show_errors(self, data: ViewData) -> None:
        errors = data.snapshot.errors
        self._errors.display = bool(errors)
        if errors:
            text = f" ‼ grpotop failed, so this may be wrong or old: {'; '.join(errors)} "
            style = data.palette.ink(data.palette.critical, reverse=True)
            self._errors.paint_line(lambda width: [span(text, style)])

    def _show_gpus(self, data: ViewData, *, has_room: bool) -> None:
        self._gpus.display = has_room and bool(data.snapshot.gpus)
        if self._gpus.display:
            self._gpus.paint_line(partial(gpu_strip, data.snapshot.gpus, data.run.pids, palette=data.palette))

    def _show_runs(self, data: ViewData, *, has_room: bool) -> None:
        self._runs.display = has_room and len(data.snapshot.runs) > 1
        if self._runs.display:
            self._runs.paint_line(
                partial(run_strip, data.listed_runs, data.run, data.choices.marked, data.palette)
            )


def _baseline_remark(data: ViewData) -> Line:
    baseline = data.snapshot.baseline
    palette = data.palette
    if baseline is None or not data.snapshot.runs:
        return []
    if baseline.key == data.run.key:
        return [Segment(" This run is the baseline ", palette.quiet)]
    from grpotop.analysis.comparison.differences import standing_text  # Most launches have no baseline.

    name = shortened(baseline.name, _BASELINE_NAME_CELLS)
    standing = standing_text(data.run, baseline)
    return [span(f" vs baseline ⠒⠒ {name}: ", palette.quiet), span(f"{standing} ", palette.plain)]
