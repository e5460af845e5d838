"""`grpotop [PATH...]`, the command that opens the app. Importing this module loads no Textual."""

import gc
from argparse import ArgumentParser, Namespace

from grpotop import __version__
from grpotop.commands.arguments import add_ascii_flag, add_metric_globs, add_paths
from grpotop.config import SMOOTHING, THEMES
from grpotop.tui.pages import PAGES


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_app_flags(parser)
    parser.set_defaults(is_demo=False)


def add_app_flags(parser: ArgumentParser) -> None:
    """Declare the flags that the app and the demo share."""
    add_metric_globs(parser)
    add_ascii_flag(parser)
    parser.add_argument(
        "--once", action="store_true", help="print one frame and exit, as when stdout is not a terminal"
    )
    parser.add_argument("--svg", metavar="FILE", help="save one frame as a picture and exit")
    parser.add_argument(
        "--view",
        choices=[page.name for page in PAGES],
        type=str.lower,
        help="open on this view or page, without the sidebar",
    )
    parser.add_argument("--theme", choices=THEMES)
    parser.add_argument("--smoothing", choices=SMOOTHING)
    parser.add_argument(
        "--poll-seconds", type=float, metavar="SECONDS", help="how often to look at files (default: 1)"
    )
    parser.add_argument("--version", action="version", version=f"grpotop {__version__}")


def run(options: Namespace) -> int:
    """Launch the app with the garbage collector off, and return the exit code."""
    # Start-up creates many objects but little garbage, so collections would only slow it down. `launch` turns
    # the collector back on once start-up is over.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        from grpotop.tui.launch import launch

        return launch(options)
    finally:
        if was_collecting:
            gc.enable()
        else:
            gc.disable()  # `launch` has turned it on.
