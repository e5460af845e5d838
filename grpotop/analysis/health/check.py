"""How a check is declared, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum, auto

from msgspec import Struct

from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Episode
from grpotop.model.finding import Kind, Severity


class Witness(Enum):
    """Something that a run can log, and that helps to tell causes apart."""

    SAMPLES = auto()
    SAMPLER_GAP = auto()
    KL = auto()


class Advice(Struct, frozen=True):
    """What to look at next, if no diagnosis explains a finding.

    It names no setting to tune. A symptom has several causes, and what fixes one makes another worse.
    """

    text: str
    told_by: tuple[Witness, ...] = ()
    """What would help to tell the cause. It is empty if the finding needs no cause, or is one itself."""
    spoils_checkpoints: bool = False
    """Whether training should resume from before the finding began."""
    reassurance: str = ""
    """A clause that ends the finding's message, but only if nothing in the run is more than a note."""


class Draft(Struct, frozen=True):
    """What a check found. `examine` adds the check's kind and words the advice, to make a `Finding`."""

    metric: str
    start_step: int
    end_step: int
    active: bool
    severity: Severity
    message: str
    advice: Advice
    pattern: str = ""
    """A regular expression that matches the completions which show the problem."""

    @classmethod
    def of(cls, episode: Episode, severity: Severity, message: str, advice: Advice) -> Draft:
        """Draft a finding that covers an episode."""
        metric = episode.track.metric
        return cls(
            metric, episode.first_step, episode.last_step, episode.is_active, severity, message, advice
        )


class Harm(Struct, frozen=True):
    """The severity of an event such as a KL jump, judged by how reward moved at the same time."""

    severity: Severity
    effect: str = ""
    """What reward did, as a clause that can end the finding's message."""


CheckFunction = Callable[[Evidence], Iterator[Draft]]


class Check(Struct, frozen=True):
    """A function that looks for one kind of trouble, and how its findings relate to other checks'."""

    find: CheckFunction
    priority: int
    """From 1 to 100. Among equally severe findings, the one with the higher priority is listed first."""
    companions: Collection[Kind]
    """The kinds of finding that are listed under this check's finding, if their step ranges overlap."""
    consequences: Collection[Kind]
    """The kinds of finding that are listed under this check's finding, only if they begin during it."""
    overrules: Mapping[Kind, str]
    """The kinds that are skipped while this check has an active finding, each with the reason to give."""
    needs_rl: bool
    """Whether this check is skipped in a run that logs no reinforcement learning metric."""
    is_trivial: bool
    """Whether its findings are listed last among equally severe ones, even after recovered ones."""


CHECKS: dict[Kind, Check] = {}
"""Every check, as declared in the modules of `checks/`."""


def check(
    kind: Kind,
    *,
    priority: int,
    companions: Collection[Kind] = (),
    consequences: Collection[Kind] = (),
    overrules: Mapping[Kind, str] | None = None,
    needs_rl: bool = True,
    is_trivial: bool = False,
) -> Callable[[CheckFunction], CheckFunction]:
    """Declare the decorated function to be the check for `kind`. `Check` explains the other arguments."""

    def declare(find: CheckFunction) -> CheckFunction:
        if kind in CHECKS:
            raise ValueError(f"{kind.value} already has a check. Give {find.__name__} a Kind of its own.")
        CHECKS[kind] = Check(find, priority, companions, consequences, overrules or {}, needs_rl, is_trivial)
        return find

    return declare
