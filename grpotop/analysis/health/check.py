"""How a check is declared, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Episode
from grpotop.model.finding import Kind, Severity
from grpotop.trainers.record import Knob


@dataclass(frozen=True)
class Advice:
    """What to do about a finding.

    Settings are given as knobs and not in the text. They can then be named as the run's trainer names them,
    and left out where another finding advises the opposite.
    """

    text: str
    lower: tuple[Knob, ...] = ()
    higher: tuple[Knob, ...] = ()
    use: tuple[Knob, ...] = ()
    never_higher: tuple[Knob, ...] = ()
    """The knobs that no other finding may advise raising."""
    spoils_checkpoints: bool = False
    """Whether training should resume from before the finding began."""
    reassurance: str = ""
    """A sentence that is given only if none of the run's findings is more than a note."""


@dataclass(frozen=True)
class Draft:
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


@dataclass(frozen=True)
class Harm:
    """The severity of an event such as a KL jump, judged by how reward moved at the same time."""

    severity: Severity
    effect: str = ""
    """What reward did, as a clause that can end the finding's message."""


CheckFunction = Callable[[Evidence], Iterator[Draft]]


@dataclass(frozen=True)
class Check:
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
