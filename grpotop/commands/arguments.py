"""The arguments that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError

from msgspec import Struct

from grpotop.limits import MAX_STEP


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


class StepOption(Struct, frozen=True):
    """The steps that an option asks for. Both ends are included, and None leaves an end open."""

    first: int | None = None
    last: int | None = None

    @property
    def bounds(self) -> tuple[int, int]:
        """Return the first and the last step, with numbers in place of open ends."""
        first = 0 if self.first is None else self.first
        last = MAX_STEP if self.last is None else self.last
        return first, last


def parse_steps(text: str) -> StepOption:
    """Parse `A`, `A:B`, `A:` or `:B`."""
    first, colon, last = text.partition(":")
    if not (first + last).isdecimal():
        raise ArgumentTypeError("give a step, or a range such as 10:20")
    if not colon:
        last = first
    if first and last and int(first) > int(last):
        raise ArgumentTypeError(f"give the earlier step first, as in {last}:{first}")
    return StepOption(int(first) if first else None, int(last) if last else None)
