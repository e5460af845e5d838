"""The record that describes one kind of line that is printed as a job stops."""

from collections.abc import Callable
from enum import Enum, auto

from msgspec import Struct

from grpotop.model.ending import Cause


class ClueKind(Enum):
    """What a line says. That, and the order of the lines, decides which one is taken for the cause."""

    VERDICT = auto()
    """The scheduler gives its reason for stopping the job."""
    ERROR = auto()
    """A specific error, such as running out of memory. The job may have caught it and carried on."""
    STOP = auto()
    """Someone asked the job to stop, so the errors that follow mean nothing."""
    CONSEQUENCE = auto()
    """Other processes report this when one of them has failed."""
    WRAPPER = auto()
    """Something failed, and the line does not say what."""


class Fatality(Enum):
    """How surely a line alone shows that the job is over.

    A line from a Ray or vLLM worker is fatal only at the level `CERTAIN_FROM_ANY_PROCESS`.
    """

    NONE = auto()
    PROBABLE = auto()
    CERTAIN = auto()
    CERTAIN_FROM_ANY_PROCESS = auto()


class Signature(Struct, frozen=True, kw_only=True):
    """A kind of line. The patterns are in RE2's syntax, and see a line without its launcher's prefixes."""

    example: str
    """A line that must match this signature. A test checks that it does."""
    kind: ClueKind
    cause: Cause
    contains: tuple[str, ...] = ()
    """Patterns, of which one may match anywhere in the line."""
    starts_with: tuple[str, ...] = ()
    """Patterns, of which one may match at the start of the line."""
    only_if: Callable[[str], bool] | None = None
    """A further test of a line that matches, for what a pattern cannot say plainly."""
    fatality: Fatality = Fatality.NONE
    summary: str = ""
    """Replaces the cause's own summary."""
    advice: str = ""
    """Replaces the cause's own advice."""

    def __post_init__(self) -> None:
        for patterns in (self.contains, self.starts_with):
            if not isinstance(patterns, tuple):
                raise ValueError(f"The patterns for {self.example!r} must be a tuple. Is a comma missing?")
        if not self.contains and not self.starts_with:
            raise ValueError(f"The signature of {self.example!r} needs `contains` or `starts_with`.")
