"""How a rule for a cause is declared, and what it gives back."""

import re
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from grpotop.analysis.health.case import Case
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.finding import Kind


class Suspect(Struct, frozen=True):
    """What a rule found. It becomes a `Diagnosis`, unless an earlier cause accounts for it."""

    step: int
    message: str
    evidence: Sequence[str | None]
    """Sentences that quote the run's numbers. A None stands for evidence that the run lacks."""
    advice: str
    """It names settings by placeholders such as `$LENGTH_CAP`, so it must hold no text from a log."""
    metrics: Sequence[str] = ()
    certainty: Certainty = Certainty.LIKELY
    rests_on: Kind | None = None
    """The symptom without which nothing would be wrong. Muting that symptom mutes the diagnosis too."""
    until_step: int | None = None
    """The last step of the trouble, if it is over."""
    stands_alone: bool = False
    """Whether no other cause could have produced its evidence."""
    is_mild: bool = False
    """Whether it explains only the symptom that it rests on, and accounts for no other cause."""
    spoils_checkpoints: bool = False
    pattern: str = ""


RuleFunction = Callable[[Case], Suspect | None]


class Rule(Struct, frozen=True):
    """A function that looks for one cause, and what that cause can bring about."""

    suspect: RuleFunction
    symptoms: Collection[Kind]
    """The findings that this cause explains, if they began with it or after it."""
    mimics: Collection[RootCause]
    """The causes that a run seems to have once it has this one. They are dropped if they began later."""
    warning: re.Pattern[str] | None
    """Matches the console warnings that bear on this cause. The most frequent of them is quoted."""


RULES: dict[RootCause, Rule] = {}
"""Every rule, as declared in the modules of `causes/`."""

RUIN = frozenset(Kind) - {Kind.DIED, Kind.STALLED, Kind.TIME_LIMIT_NEAR, Kind.SAMPLER_MISMATCH}
"""The symptoms of a policy that has been ruined."""
NO_LEARNING = frozenset(
    {
        Kind.REWARD_NOT_IMPROVING,
        Kind.ZERO_ADVANTAGE,
        Kind.DEAD_COMPONENT,
        Kind.SATURATED_COMPONENT,
        Kind.HACKING_SUSPECT,
    }
)
"""The symptoms of a task that gives no learning signal. Any other reward then makes all of the gain."""
LONG_ANSWERS = frozenset({Kind.TRUNCATION_HIGH, Kind.TRUNCATION_RISING, Kind.LENGTH_RUNAWAY, Kind.SLOWDOWN})

SIGNS_OF_A_BROKEN_MODEL = (
    Kind.DEGENERATE_TEXT,
    Kind.ENTROPY_EXPLOSION,
    Kind.KL_BLOWUP,
    Kind.NON_FINITE,
    Kind.REWARD_COLLAPSE,
    Kind.TRUNCATION_HIGH,
    Kind.LENGTH_COLLAPSE,
)
"""Beside any of these, a poor score says nothing about the scorer or the prompts."""


def rule(
    cause: RootCause,
    *,
    symptoms: Collection[Kind] = (),
    mimics: Collection[RootCause] = (),
    warning: str = "",
) -> Callable[[RuleFunction], RuleFunction]:
    """Declare the decorated function to be the rule for `cause`. `Rule` explains the other arguments."""

    def declare(suspect: RuleFunction) -> RuleFunction:
        if cause in RULES:
            raise ValueError(f"{cause.value} already has a rule. Add your case to that one.")
        RULES[cause] = Rule(
            suspect, symptoms, mimics, re.compile(warning, re.IGNORECASE) if warning else None
        )
        return suspect

    return declare
