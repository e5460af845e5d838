"""Completion length and its cap, where a trainer's metrics do not quite give them."""

from dataclasses import dataclass, replace

import numpy as np

from grpotop.interpret.trainer import positive_run_setting, trainer_of
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_DERIVED_LENGTH = "derived/completion_length"
TERMINATED_ROLES = (Role.TERMINATED, Role.TERMINATED_MIN, Role.TERMINATED_MAX)

# All of these are our own choice.
_LEAST_LIKELY_CAP = 32  # Short answers of one fixed length are not a cap.
_RECENT_STEPS_AT_TOP = 8
_FEWEST_TRUNCATED_STEPS = 2
_FEWEST_STEPS_AT_TOP = 3  # A mean can repeat by chance.
_ROWS_FOR_EACH_STEP_AT_TOP = 20


@dataclass(frozen=True)
class Cap:
    tokens: float
    inferred: bool


def length_cap(run: Run) -> Cap | None:
    """Take the length cap from the settings, or else from lengths that can be seen to stop at their top."""
    tokens = positive_run_setting(run, Knob.LENGTH_CAP)
    if tokens and float(tokens).is_integer():  # Any other number is some result under the same name.
        return Cap(tokens, inferred=False)
    longest = (run.series(Role.LENGTH_MAX) or run.series(Role.LENGTH)).finite()
    if not len(longest):
        return None
    top = float(longest.values.max())
    if top > 0 and top.is_integer() and _lengths_stop_at(top, longest, run):
        return Cap(top, inferred=True)
    return None


def _lengths_stop_at(top: float, longest: Series, run: Run) -> bool:
    if trainer_of(run).truncation_counts_ties and top < _LEAST_LIKELY_CAP:
        return False
    steps_at_top = longest.steps[longest.values == top]
    truncation = run.series(Role.TRUNCATION)
    if len(truncation) and Role.LENGTH_MAX in run.roles.names:
        truncated_steps = np.count_nonzero(truncation.values_at(steps_at_top[-_RECENT_STEPS_AT_TOP:], 0))
        return bool(truncated_steps >= min(_FEWEST_TRUNCATED_STEPS, len(longest)))
    needed_steps = max(_FEWEST_STEPS_AT_TOP, len(longest) // _ROWS_FOR_EACH_STEP_AT_TOP)
    return top >= _LEAST_LIKELY_CAP and len(steps_at_top) >= needed_steps


def with_completion_length(run: Run) -> Run:
    """Add a length without the prompt where the logged one includes it, and give that the role."""
    trainer = trainer_of(run)
    prompts = run.metrics.get(trainer.prompt_length)
    if not prompts or run.roles.names.get(Role.LENGTH) not in trainer.roles[Role.LENGTH]:
        return run
    sequences = run.series(Role.LENGTH)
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
    """Return the share of answers that were cut off.

    Some trainers log the share that tie for the longest. That is a share cut off only at steps whose longest
    answer is at the cap.
    """
    truncation = run.series(Role.TRUNCATION)
    longest = run.series(Role.LENGTH_MAX)
    if not trainer_of(run).truncation_counts_ties or not len(longest):
        return truncation
    cap = length_cap(run)
    steps_below_cap = longest.steps[longest.values < cap.tokens] if cap else longest.steps
    is_below_cap = np.isin(truncation.steps, steps_below_cap)
    return Series(truncation.steps, np.where(is_below_cap, 0.0, truncation.values))


def without_false_truncation(run: Run) -> Run:
    """Take the role of truncation from a share of ties, where no answer has reached the cap."""
    if not run.series(Role.TRUNCATION).values.any() or true_truncation(run).values.any():
        return run
    names = dict(run.roles.names)
    del names[Role.TRUNCATION]
    return replace(run, roles=replace(run.roles, names=names))
