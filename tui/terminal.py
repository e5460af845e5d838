"""Runs the app in a terminal, or prints one frame of it."""

import asyncio
import gc
import os
import shutil
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.segment import Segment, Segments
from textual.pilot import Pilot

from grpotop.errors import UsageError
from grpotop.tui.app import Grpotop
from grpotop.tui.bars import KeyHints
from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import Line
from grpotop.widgets.patching import filtered
from grpotop.widgets.theme.palette import Depth

_DEPTHS = {"truecolor": Depth.TRUE_COLOUR, "256": Depth.COLOURS_256, "standard": Depth.COLOURS_16}
_PIPED_SIZE = (160, 45)
_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


def colour_depth() -> Depth:
    console = Console()
    return Depth.NONE if console.no_color else _DEPTHS.get(console.color_system or "", Depth.NONE)


def speaks_unicode() -> bool:
    """Python writes UTF-8 even under `LC_ALL=C`, so the encoding alone does not tell."""
    return sys.stdout.encoding.lower().startswith("utf") and os.environ.get("LC_ALL") not in ("C", "POSIX")


def run_app(app: Grpotop) -> int:
    async def after_first_frame(pilot: Pilot[object]) -> None:
        for number in _ENDING_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, partial(app.exit, return_code=128 + number))
        app.call_after_refresh(settle_in)

    def settle_in() -> None:
        gc.freeze()
        gc.enable()
        app.watch_files()

    app.run(auto_pilot=after_first_frame)
    return _exit_code(app)


def save_frame(app: Grpotop, path: Path) -> int:
    def save() -> None:
        pictures.append(app.export_screenshot(title="grpotop"))

    pictures: list[str] = []
    _draw_once(app, save)
    try:
        for svg in pictures:
            path.write_text(svg, "utf-8")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    return _exit_code(app)


def print_frame(app: Grpotop) -> int:
    lines: list[Line] = []
    _draw_once(app, lambda: lines.extend(_frame(app)))
    console = Console()
    if console.is_terminal:
        console.print(Segments(one for line in lines for one in (*line, Segment.line())), crop=False, end="")
    else:
        print("\n".join("".join(segment.text for segment in line).rstrip() for line in lines))
    return _exit_code(app)


def _draw_once(app: Grpotop, capture: Callable[[], object]) -> None:
    async def draw(pilot: Pilot[object]) -> None:
        await pilot.pause(0)
        dashboard = app.dashboard
        shown = [run.key for run in dashboard.data.shown_runs]
        # With whatever the view has asked for.
        dashboard.take_snapshot(app.monitor.load_samples(shown, dashboard.view.study_request(dashboard.data)))
        await pilot.pause(0)
        await pilot.pause(0)
        capture()
        app.exit()

    columns, rows = shutil.get_terminal_size(_PIPED_SIZE)
    app.run(headless=True, size=(columns, rows), auto_pilot=draw)


def _frame(app: Grpotop) -> list[Line]:
    """The screen without the footer, whose keys would do nothing."""
    rows: dict[int, Line] = {}
    for canvas in sorted(app.dashboard.query(Canvas), key=lambda canvas: canvas.region.x):
        if not isinstance(canvas, KeyHints):
            for y, line in enumerate(canvas.lines(), canvas.region.y):
                rows.setdefault(y, []).extend(filtered(canvas, line))
    return [rows[y] for y in sorted(rows)]


def _exit_code(app: Grpotop) -> int:
    """After a crash Textual has printed the traceback, and gives 1 or no code at all."""
    return 2 if app.return_code in (None, 1) else app.return_code or 0
