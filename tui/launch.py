"""From the command line to a running app, or to one printed frame."""

import argparse
import gc
import os
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from grpotop.commands.loading import require_no_errors, require_runs
from grpotop.config import THEMES, Config, load_config, poll_seconds
from grpotop.errors import UsageError
from grpotop.monitor import Monitor
from grpotop.preferences import load_preferences
from grpotop.tui.choices import Choices
from grpotop.tui.hangup import exit_on_hang_up


def launch(options: argparse.Namespace) -> int:
    config = _configured(options)
    if options.svg and not options.svg.lower().endswith(".svg"):  # A slip of the hand must not cost a log.
        raise UsageError(f"--svg takes a file name that ends in .svg, and {options.svg} does not")
    once = options.once or bool(options.svg) or not (sys.stdout.isatty() and sys.stdin.isatty())
    with ExitStack() as stack:
        monitor = _open_monitor(options, config, stack, live=not once)
        if once:
            gc.enable()
            monitor.load()
            require_runs(monitor)
        else:
            exit_on_hang_up(monitor, stack.close)
            monitor.load_first_frame()
            monitor.require_logs()
        code = _run(monitor, options, config, once=once)
    require_no_errors(monitor)
    return code


def _configured(options: argparse.Namespace) -> Config:
    config = load_config()
    if options.poll_seconds is None:
        return config
    try:
        return replace(config, poll_seconds=poll_seconds(options.poll_seconds))
    except ValueError as error:
        raise UsageError(f"--poll-seconds {error}") from None


def _open_monitor(options: argparse.Namespace, config: Config, stack: ExitStack, *, live: bool) -> Monitor:
    if options.command != "demo":
        return stack.enter_context(closing(Monitor(options.paths, config, live=live)))
    from grpotop.demo import SECONDS_PER_STEP, Demo

    demo = Demo(stack.enter_context(TemporaryDirectory(prefix="grpotop-demo-", ignore_cleanup_errors=True)))
    monitor = stack.enter_context(closing(Monitor([str(demo.folder)], config, live=live)))
    if live:
        monitor.repeat("demo", SECONDS_PER_STEP, demo.log_a_step)
    return monitor


def _run(monitor: Monitor, options: argparse.Namespace, config: Config, *, once: bool) -> int:
    # Textual loads only now that the paths are known to be good.
    from grpotop.tui import terminal
    from grpotop.tui.app import Grpotop
    from grpotop.tui.views import page_named
    from grpotop.tui.views.metric import MetricView
    from grpotop.widgets.theme.palette import Depth

    if not once:
        # Textual would believe these over the terminal, and ignore resizing.
        for name in ("COLUMNS", "LINES"):
            os.environ.pop(name, None)
    remembered = load_preferences()
    app = Grpotop(
        monitor,
        Choices(
            smoothing=options.smoothing or config.smoothing, pins=remembered.pins, globs=tuple(options.metric)
        ),
        Depth.TRUE_COLOUR if options.svg else terminal.colour_depth(),
        first_view=page_named(options.view) if options.view else MetricView if options.metric else None,
        theme=next(
            name for name in (options.theme, remembered.theme, config.theme, *THEMES) if name in THEMES
        ),
        ascii_only=options.ascii or not (options.svg or terminal.speaks_unicode()),
    )
    if options.svg:
        return terminal.save_frame(app, Path(options.svg))
    return terminal.print_frame(app) if once else terminal.run_app(app)
