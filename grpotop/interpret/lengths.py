"""Works out the completion length, its cap and the share of cut-off answers, where no metric gives them."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from grpotop.interpret.trainer import positive_run_setting, trainer_of
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_DERIVED_LENGTH = "derived/completion_length"
TERMINATED_ROLES = (Role.TERMINATED, Role.TERMINATED_MIN, Role.TERMINATED_MAX)

# All of these are our own choice.
_SMALLEST_PLAUSIBLE_CAP = 32  # Short answers of one fixed length are not a cap.
_RECENT_STEPS_AT_CAP = 8
_FEWEST_TRUNCATED_STEPS = 2
_FEWEST_STEPS_AT_CAP = 3  # A mean can repeat by chance.
_ROWS_FOR_EACH_STEP_AT_CAP = 20


class Cap(Struct, frozen=True):
    tokens: float
    inferred: bool


def length_cap(run: Run) -> Cap | None:
    """Return the length cap from the settings, or else infer it from the highest length that was logged."""
    tokens = positive_run_setting(run, Knob.LENGTH_CAP)
    if tokens and float(tokens).is_integer():  # A fraction would be a result, such as a mean length.
        return Cap(tokens, inferred=False)
    longest = (run.series(Role.LENGTH_MAX) or run.series(Role.LENGTH)).finite()
    if not len(longest):
        return None
    highest = float(longest.values.max())
    if highest > 0 and highest.is_integer() and _looks_like_cap(highest, longest, run):
        return Cap(highest, inferred=True)
    return None


def _looks_like_cap(highest: float, longest: Series, run: Run) -> bool:
    """Tell whether `highest`, the maximum of the series `longest`, is a limit on the length.

    If the run logs truncation and each step's maximum length, answers must have been truncated in the recent
    steps that reached `highest`. Otherwise many steps must have reached exactly that length.
    """
    if trainer_of(run).truncation_counts_ties and highest < _SMALLEST_PLAUSIBLE_CAP:
        return False
    steps_at_highest = longest.steps[longest.values == highest]
    truncation = run.series(Role.TRUNCATION)
    if len(truncation) and Role.LENGTH_MAX in run.roles.names:
        recent_steps = steps_at_highest[-_RECENT_STEPS_AT_CAP:]
        truncated_steps = np.count_nonzero(truncation.values_at(recent_steps, missing=0))
        return bool(truncated_steps >= min(_FEWEST_TRUNCATED_STEPS, len(longest)))
    needed_steps = max(_FEWEST_STEPS_AT_CAP, len(longest) // _ROWS_FOR_EACH_STEP_AT_CAP)
    return highest >= _SMALLEST_PLAUSIBLE_CAP and len(steps_at_highest) >= needed_steps


def with_completion_length(run: Run) -> Run:
    """If the logged length includes the prompt, add a metric without it and give that `Role.LENGTH`."""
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

    Some trainers log the share of answers that tie for the longest in their batch. Those were cut off only if
    the longest reached the cap, so the share is set to 0 at all other steps.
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
    """Remove `Role.TRUNCATION` if its metric only counts ties for the longest answer, below the cap."""
    reports_truncation = run.series(Role.TRUNCATION).values.any()
    if not reports_truncation:
        return run
    if true_truncation(run).values.any():
        return run
    names = dict(run.roles.names)
    del names[Role.TRUNCATION]
    return replace(run, roles=replace(run.roles, names=names))
