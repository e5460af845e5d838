"""The ways to run the app: in a terminal, or for one frame that is printed or saved."""

import asyncio
import gc
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.segment import Segment, Segments
from textual.pilot import Pilot

from grpotop.errors import ERROR_EXIT_CODE, UsageError
from grpotop.tui.app import Grpotop
from grpotop.tui.bars import KeyHints
from grpotop.tui.pictures import screenshot_svg
from grpotop.tui.process_state import ENDING_SIGNALS, exit_code_for, freezing_loaded_objects
from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import Line
from grpotop.widgets.patching import filtered
from grpotop.widgets.theme.palette import Depth

_DEPTH_BY_COLOUR_SYSTEM: dict[str | None, Depth] = {
    "truecolor": Depth.TRUE_COLOUR,
    "256": Depth.COLOURS_256,
    "standard": Depth.COLOURS_16,
}
# The size, in columns and rows, of a frame that is written to a pipe or a file.
_SIZE_WITHOUT_TERMINAL = (160, 45)
_TEXTUAL_CRASH_CODE = 1

_Capture = TypeVar("_Capture")


def colour_depth() -> Depth:
    """Find out how many colours standard output can show."""
    console = Console()
    if console.no_color:
        return Depth.NONE
    return _DEPTH_BY_COLOUR_SYSTEM.get(console.color_system, Depth.NONE)


def supports_unicode() -> bool:
    """Return whether the terminal can display Unicode."""
    # In these locales Python still reports UTF-8 as the encoding, so check the locale first.
    if os.environ.get("LC_ALL") in ("C", "POSIX"):
        return False
    return sys.stdout.encoding.lower().startswith("utf")


def run_app(app: Grpotop, process_changes: ExitStack) -> int:
    """Run the app until it ends, and return the exit code.

    The signal handlers and the garbage collector's freeze are registered with `process_changes`, which undoes
    them.
    """

    async def on_start(pilot: Pilot[object]) -> None:
        loop = asyncio.get_running_loop()
        for number in ENDING_SIGNALS:
            loop.add_signal_handler(number, partial(app.exit, return_code=exit_code_for(number)))
            process_changes.callback(loop.remove_signal_handler, number)
        app.call_after_refresh(after_first_frame)

    def after_first_frame() -> None:
        process_changes.enter_context(freezing_loaded_objects())
        gc.enable()
        app.watch_files()

    app.run(auto_pilot=on_start)
    return _exit_code(app)


def save_frame(app: Grpotop, path: Path) -> int:
    """Save one frame as an SVG, and return the exit code."""
    svg = _capture_one_frame(app, screenshot_svg)
    if svg is not None:
        try:
            path.write_text(svg, "utf-8")
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}") from None
    return _exit_code(app)


def print_frame(app: Grpotop) -> int:
    """Print one frame, in colour if that goes to a terminal, and return the exit code."""
    lines = _capture_one_frame(app, _screen_lines) or []
    console = Console()
    if console.is_terminal:
        segments = []
        for line in lines:
            segments += [*line, Segment.line()]
        console.print(Segments(segments), crop=False, end="")
    else:
        print("\n".join(map(_plain_text, lines)))
    return _exit_code(app)


def _plain_text(line: Line) -> str:
    return "".join(segment.text for segment in line).rstrip()


def _capture_one_frame(app: Grpotop, capture: Callable[[Grpotop], _Capture]) -> _Capture | None:
    """Run the app headless until it has drawn, and return `capture(app)`, or None if the app crashed."""
    captured = None

    async def draw(pilot: Pilot[object]) -> None:
        nonlocal captured
        await pilot.pause(0)
        # The view has now decided which samples it needs. The monitor's threads are not running, so the
        # samples are loaded here.
        dashboard = app.dashboard
        shown_keys = [run.key for run in dashboard.data.shown_runs]
        study_request = dashboard.view.study_request(dashboard.data)
        dashboard.show_snapshot(app.monitor.load_samples(shown_keys, study_request))
        # The dashboard draws in the first pause, and Textual lays out the result in the second.
        await pilot.pause(0)
        await pilot.pause(0)
        captured = capture(app)
        app.exit()

    columns, rows = shutil.get_terminal_size(_SIZE_WITHOUT_TERMINAL)
    app.run(headless=True, size=(columns, rows), auto_pilot=draw)
    return captured


def _screen_lines(app: Grpotop) -> list[Line]:
    """Assemble the screen's lines from its canvases. The footer is left out, since no key can be pressed."""
    canvases = [canvas for canvas in app.dashboard.query(Canvas) if not isinstance(canvas, KeyHints)]
    rows: dict[int, Line] = {}
    for canvas in sorted(canvases, key=lambda canvas: canvas.region.x):
        for y, line in enumerate(canvas.lines(), canvas.region.y):
            rows.setdefault(y, []).extend(filtered(canvas, line))
    return [rows[y] for y in sorted(rows)]


def _exit_code(app: Grpotop) -> int:
    """Return the process's exit code, which is 2 if the app crashed.

    After a crash, Textual has already printed the traceback, and its return code is 1 or None.
    """
    if app.return_code is None or app.return_code == _TEXTUAL_CRASH_CODE:
        return ERROR_EXIT_CODE
    return app.return_code
