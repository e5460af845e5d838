"""The arguments that several commands take."""

from argparse import ArgumentParser


def add_paths(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="a log, a run folder, a tree of runs, or - for standard input "
        "(default: this folder, configured roots, your jobs)",
    )


def add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_ascii_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII characters only")


def add_metric_globs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metric", action="append", default=[], metavar="GLOB", help="only these metrics; may be repeated"
    )
