"""Completion length and its cap, where a trainer's metrics do not quite give them."""

from dataclasses import dataclass, replace

import numpy as np

from grpotop.model.run import Roles, Run
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.trainers import trainer_named
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import positive_setting

_LEAST_LIKELY_CAP = 32  # Our own choice.
_DERIVED_LENGTH = "derived/completion_length"
TERMINATED_ROLES = (Role.TERMINATED, Role.TERMINATED_MIN, Role.TERMINATED_MAX)


@dataclass(frozen=True)
class Cap:
    tokens: float
    inferred: bool


def length_cap(run: Run) -> Cap | None:
    """From the settings, or else the greatest length, where lengths can be seen to stop there."""
    tokens = positive_setting(run.settings, Knob.LENGTH_CAP)
    if tokens and float(tokens).is_integer():  # Any other number is some result under the same name.
        return Cap(tokens, inferred=False)
    longest = (run.series(Role.LENGTH_MAX) or run.series(Role.LENGTH)).finite()
    if not len(longest):
        return None
    top = float(longest.values.max())
    steps_at_top = longest.steps[longest.values == top]
    truncation = run.series(Role.TRUNCATION)
    if trainer_named(run.roles.trainer).truncation_counts_ties and top < _LEAST_LIKELY_CAP:
        return None
    if len(truncation) and Role.LENGTH_MAX in run.roles.names:
        pinned = sum(bool(truncation.at(step)) for step in steps_at_top[-8:].tolist()) >= min(2, len(longest))
    else:
        # Short answers of one fixed length are not a cap, and a mean can repeat by chance.
        pinned = top >= _LEAST_LIKELY_CAP and len(steps_at_top) >= max(3, len(longest) // 20)
    return Cap(top, inferred=True) if pinned and top > 0 and top.is_integer() else None


def with_completion_length(run: Run) -> Run:
    """Where the logged length includes the prompt, add a metric without it, and give that the role."""
    trainer = trainer_named(run.roles.trainer)
    prompts = run.metrics.get(trainer.prompt_length)
    sequences = run.series(Role.LENGTH)
    if not prompts or run.roles.names.get(Role.LENGTH) != trainer.roles[Role.LENGTH]:
        return run
    sequences = sequences[np.isin(sequences.steps, prompts.steps)]
    if not sequences:
        return run
    completions = Series(sequences.steps, sequences.values - prompts.values_at(sequences.steps, np.nan))
    return replace(
        run,
        metrics={**run.metrics, _DERIVED_LENGTH: completions},
        roles=replace(run.roles, names={**run.roles.names, Role.LENGTH: _DERIVED_LENGTH}),
    )


def true_truncation(run: Run) -> Series:
    """A share of answers that tie for the longest is a share cut off only where the longest is at the cap."""
    truncation, longest = run.series(Role.TRUNCATION), run.series(Role.LENGTH_MAX)
    if not trainer_named(run.roles.trainer).truncation_counts_ties or not len(longest):
        return truncation
    cap = length_cap(run)
    short_steps = longest.steps[longest.values < cap.tokens] if cap else longest.steps
    return Series(truncation.steps, np.where(np.isin(truncation.steps, short_steps), 0.0, truncation.values))


def without_false_truncation(run: Run) -> Roles:
    """Where no answer has reached the cap, a share of ties must not be drawn as truncation."""
    if not run.series(Role.TRUNCATION).values.any() or true_truncation(run).values.any():
        return run.roles
    names = dict(run.roles.names)
    del names[Role.TRUNCATION]
    return replace(run.roles, names=names)
