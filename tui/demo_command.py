"""`grpotop demo`, which is the app with the bundled runs in place of paths."""

from argparse import ArgumentParser, Namespace

from grpotop.tui import app_command


def add_arguments(parser: ArgumentParser) -> None:
    app_command.add_app_flags(parser)
    parser.set_defaults(is_demo=True)


def run(options: Namespace) -> int:
    return app_command.run(options)
