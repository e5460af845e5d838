"""From the command line to a running app, or to one printed frame."""

import argparse
import gc
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

from grpotop.commands.loading import new_loader, require_logs, require_runs
from grpotop.config import THEMES, Config, load_config, poll_seconds
from grpotop.errors import UsageError
from grpotop.model import Snapshot
from grpotop.preferences import load_preferences
from grpotop.runs.loader import Loader
from grpotop.tui.hangup import exit_on_hang_up
from grpotop.tui.state import Pane, View, ViewState

# Small trees are read whole before the first frame. Larger ones are drawn while they load.
_HEAD_START_SECONDS, _LONGEST_WAIT_SECONDS = 0.08, 0.3
_VERDICT_SECONDS = 3.0


def launch(options: argparse.Namespace) -> int:
    config = _configured(options)
    once = options.once or not (sys.stdout.isatty() and sys.stdin.isatty())
    with ExitStack() as stack:
        paths = options.paths if options.command is None else [_start_demo(stack, once=once)]
        loader = new_loader(paths, config, live=not once, with_health=True)
        stack.callback(loader.stop)
        if once:
            gc.enable()
            loader.load()
            require_runs(loader)
        else:
            exit_on_hang_up(stack.close)
            _give_head_start(loader)
        from grpotop.tui import terminal  # Textual loads only now that the paths are known to be good.

        run = terminal.print_frame if once else terminal.run_app
        return run(loader, _first_state(options, config), ascii_only=options.ascii)


def _configured(options: argparse.Namespace) -> Config:
    config = load_config()
    if options.poll_seconds is None:
        return config
    try:
        return replace(config, poll_seconds=poll_seconds(options.poll_seconds))
    except ValueError as error:
        raise UsageError(f"--poll-seconds {error}") from None


def _start_demo(stack: ExitStack, *, once: bool) -> str:
    from grpotop.demo import demo_folder

    return str(stack.enter_context(demo_folder(replay=not once)))


def _give_head_start(loader: Loader) -> None:
    started = time.monotonic()

    def enough(snapshot: Snapshot) -> bool:
        waited = time.monotonic() - started
        if any(map(loader.is_undecided, loader.scope.files)):
            return waited > _VERDICT_SECONDS
        return waited > (_HEAD_START_SECONDS if snapshot.runs else _LONGEST_WAIT_SECONDS)

    loader.load(until=enough)
    require_logs(loader)
    loader.pause(seconds=_VERDICT_SECONDS)


def _first_state(options: argparse.Namespace, config: Config) -> ViewState:
    remembered = load_preferences()
    view = View[options.view.upper()] if options.view else View.METRIC if options.metric else View.OVERVIEW
    return ViewState(
        view=view,
        focus=Pane.METRICS if view.has_charts else Pane.ITEMS,
        sidebar=False if options.view or options.metric else None,
        theme=next(
            name for name in (options.theme, remembered.theme, config.theme, "dark") if name in THEMES
        ),
        smoothing=options.smoothing or config.smoothing,
        pins=remembered.pins,
        globs=tuple(options.metric),
    )
