"""Start-up: from the parsed command line to a running app, or to one printed or saved frame.

Textual is slow to import, so it is imported only after the paths have been validated.
"""

from __future__ import annotations

import gc
import sys
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grpotop.commands.loading import require_no_errors, require_runs
from grpotop.config import THEMES, Config, load_config, poll_seconds
from grpotop.errors import UsageError
from grpotop.files import STANDARD_INPUT
from grpotop.monitor import Monitor
from grpotop.stubbed_modules import stubbed_modules
from grpotop.tui.choices import Choices
from grpotop.tui.pages import METRIC_PAGE, page_named
from grpotop.tui.process_state import (
    exiting_on_hang_up,
    hiding_size_variables,
    reading_keys_from_terminal,
    restoring_signal_handlers,
)
from grpotop.tui.true_colour import detecting_true_colour

if TYPE_CHECKING:
    from grpotop.tui.app import Grpotop


def launch(options: Namespace) -> int:
    """Open the app, or draw one frame of it, and return the exit code."""
    config = _config_with_flags(options)
    # Without this check, `grpotop --svg train.log` would overwrite the log with a picture.
    if options.svg and not options.svg.lower().endswith(".svg"):
        raise UsageError(f"--svg takes a file name that ends in .svg, and {options.svg} does not")
    is_in_terminal = sys.stdout.isatty() and (sys.stdin.isatty() or _is_log_piped_in(options))
    if options.once or options.svg or not is_in_terminal:
        return _draw_one_frame(options, config)
    return _run_in_terminal(options, config)


def _is_log_piped_in(options: Namespace) -> bool:
    return not options.is_demo and not {STANDARD_INPUT, "/dev/stdin"}.isdisjoint(options.paths)


def _config_with_flags(options: Namespace) -> Config:
    """Load the user's config, and override its polling interval if `--poll-seconds` was given."""
    config = load_config()
    if options.poll_seconds is None:
        return config
    try:
        return replace(config, poll_seconds=poll_seconds(options.poll_seconds))
    except ValueError as error:
        raise UsageError(f"--poll-seconds {error}") from None


def _draw_one_frame(options: Namespace, config: Config) -> int:
    """Read all the logs, print or save a single frame, and return the exit code."""
    with ExitStack() as resources:
        monitor = _open_monitor(options, config, resources, live=False)
        # `app_command.run` disabled the collector for start-up, but reading whole logs creates garbage.
        gc.enable()
        monitor.confirm_diagnoses(monitor.load().runs)
        monitor.load_missing_baseline()
        require_runs(monitor)

        from grpotop.tui import terminal

        app = _make_app(monitor, options, config)
        exit_code = terminal.save_frame(app, Path(options.svg)) if options.svg else terminal.print_frame(app)
    require_no_errors(monitor)
    return exit_code


def _run_in_terminal(options: Namespace, config: Config) -> int:
    """Run the interactive app until the user quits, and return the exit code."""
    # `process_changes` is exited last, so that the original signal handlers return only after the monitor and
    # any temporary folder have been cleaned up.
    with ExitStack() as process_changes, ExitStack() as resources:
        monitor = _open_monitor(options, config, resources, live=True)
        if not sys.stdin.isatty():
            process_changes.enter_context(reading_keys_from_terminal())
        process_changes.enter_context(restoring_signal_handlers())
        process_changes.enter_context(exiting_on_hang_up(monitor, resources.close))
        process_changes.enter_context(hiding_size_variables())
        process_changes.enter_context(detecting_true_colour(may_ask_tmux=config.tmux))
        monitor.load_first_frame()
        monitor.require_logs()

        with stubbed_modules({"ssl": None}):  # asyncio would load it, but grpotop opens no connections.
            from grpotop.tui import terminal

        exit_code = terminal.run_app(_make_app(monitor, options, config), process_changes)
    require_no_errors(monitor)
    return exit_code


def _open_monitor(options: Namespace, config: Config, resources: ExitStack, *, live: bool) -> Monitor:
    """Open a monitor on the user's paths, or on a temporary copy of the demo's runs.

    The monitor and the temporary folder are registered with `resources`, which closes them.
    """
    if not options.is_demo:
        return resources.enter_context(closing(Monitor(options.paths, config, live=live)))
    from grpotop.demo import SECONDS_PER_STEP, Demo

    folder = resources.enter_context(TemporaryDirectory(prefix="grpotop-demo-", ignore_cleanup_errors=True))
    demo = Demo(folder)
    monitor = resources.enter_context(closing(Monitor([str(demo.folder)], config, live=live)))
    monitor.saver.is_dry_run = True
    if live:
        monitor.repeat("demo", SECONDS_PER_STEP, demo.log_a_step)
    return monitor


def _make_app(monitor: Monitor, options: Namespace, config: Config) -> Grpotop:
    """Build the app. Flags take precedence over the saved state, and those over the config file."""
    from grpotop.tui import terminal
    from grpotop.tui.app import Grpotop
    from grpotop.widgets.theme.palette import Depth

    saved = monitor.snapshot.saved_state
    choices = Choices(
        smoothing=options.smoothing or config.smoothing, pins=saved.pins, globs=tuple(options.metric)
    )
    theme = _first_known_theme(options.theme, saved.theme, config.theme)

    first_page = None
    if options.view:
        first_page = page_named(options.view)
    elif options.metric:
        first_page = METRIC_PAGE

    if options.svg:  # A picture does not depend on what the terminal can show.
        depth = Depth.TRUE_COLOUR
        ascii_only = options.ascii
    else:
        depth = terminal.colour_depth()
        ascii_only = options.ascii or not terminal.supports_unicode()
    return Grpotop(monitor, choices, depth, first_page=first_page, theme=theme, ascii_only=ascii_only)


def _first_known_theme(*names: str | None) -> str:
    for name in names:
        if name in THEMES:
            return name
    return THEMES[0]
