"""Whether groups score alike because all their answers are right, or because all are wrong."""

from enum import Enum, auto

import numpy as np

from grpotop.analysis.health.flat_groups import flatness
from grpotop.analysis.health.track import Track
from grpotop.analysis.windows import mean_between, trailing_mean
from grpotop.interpret.vocabulary import names_the_outcome
from grpotop.model.run import Run
from grpotop.model.series import EMPTY
from grpotop.model.terms import Role

# Every threshold in this module is our own choice.

# The logged shares of all-wrong and all-right groups are used if their sum is more than this.
_CONCLUSIVE_SHARE = 0.5
# One of those two shares explains the flat groups if it is over this many times the other.
_DOMINANT_FACTOR = 3
# Without those shares, the mean score decides. In this lowest share of its range, it means "all wrong".
_POOR_SHARE_OF_RANGE = 0.25
# From this share of the best score, it means "all right".
_BEST_SHARE = 0.8
# A right answer usually scores 1. A run whose best score is below this may never have had one.
_LEAST_BEST_SCORE = 0.9
# A negative score counts as 0 if it is less than this share of the way from 0 to the worst score.
_NEAR_ZERO_SHARE = 0.1

# A score has always been poor if its mean over this many steps has never been above this.
_WINDOW_STEPS = 9
_HIGHEST_POOR_SCORE = 0.1
# Groups went flat at once if their share jumps between these two levels, which hold for this many rows each.
_FEW_FLAT = 0.4
_NEARLY_ALL_FLAT = 0.95
_ROWS_BESIDE_A_JUMP = 3


class Difficulty(Enum):
    """Why the answers in a group all score alike."""

    ALL_RIGHT = auto()
    ALL_WRONG = auto()
    UNKNOWN = auto()


def difficulty_of(run: Run, first_step: int, last_step: int) -> Difficulty:
    """Judge whether the flat groups of some steps were all right or all wrong, by the later half of them."""
    middle_step = (first_step + last_step) // 2
    wrong = mean_between(run.series(Role.ALL_WRONG), middle_step, last_step)
    right = mean_between(run.series(Role.ALL_RIGHT), middle_step, last_step)
    are_shares_conclusive = wrong + right > _CONCLUSIVE_SHARE
    if not are_shares_conclusive:
        return _difficulty_by_score(run, middle_step, last_step)
    if wrong > _DOMINANT_FACTOR * right:
        return Difficulty.ALL_WRONG
    if right > _DOMINANT_FACTOR * wrong:
        return Difficulty.ALL_RIGHT
    return Difficulty.UNKNOWN


def _difficulty_by_score(run: Run, first_step: int, last_step: int) -> Difficulty:
    """Judge the flat groups of some steps by where their score lay between the run's worst and best."""
    # Prefer a component such as accuracy, because a format reward can lift the total of a wrong answer.
    outcomes = [metric for name, metric in run.roles.components.items() if names_the_outcome(name)]
    if outcomes:
        scores = run.metrics[outcomes[0]].finite()
        best_single_scores = EMPTY
    else:
        scores = run.series(Role.REWARD).finite()
        best_single_scores = run.series(Role.REWARD_MAX).finite()
    if not scores:
        return Difficulty.UNKNOWN
    worst = min(0.0, float(scores.values.min()))
    best = float(np.append(scores.values, best_single_scores.values).max())
    return _difficulty_at(mean_between(scores, first_step, last_step), worst, best)


def _difficulty_at(score: float, worst: float, best: float) -> Difficulty:
    """Tell whether a mean score is that of right answers or of wrong ones, on a scale from worst to best."""
    if _NEAR_ZERO_SHARE * worst < score <= 0:
        # Where rewards are all penalties, a score near 0 is the best and does not mean "all wrong".
        return Difficulty.UNKNOWN
    poor_score = max(0, worst + _POOR_SHARE_OF_RANGE * (best - worst))
    if score <= poor_score:
        return Difficulty.ALL_WRONG
    if best >= _LEAST_BEST_SCORE and score >= _BEST_SHARE * best:
        return Difficulty.ALL_RIGHT
    return Difficulty.UNKNOWN


def has_always_been_poor(task: Track) -> bool:
    """Tell whether a task's score has never been far above 0."""
    width = min(len(task), task.window(_WINDOW_STEPS))
    best_level = np.nanmax(trailing_mean(task.values, width))
    return bool(task.values.min() >= 0 and best_level <= _HIGHEST_POOR_SCORE)


def went_flat_at_once(run: Run, step: int) -> bool:
    """Tell whether most groups had varied rewards until the step at which a run lost its learning signal."""
    flat = Track.of("", flatness(run).series)
    row = flat.row(step)
    # The row just before is left out. In a sparse log it may be a mean of steps from both sides.
    before = flat.values[: max(0, row - 1)][-_ROWS_BESIDE_A_JUMP:]
    after = flat.values[row:][:_ROWS_BESIDE_A_JUMP]
    if min(len(before), len(after)) < _ROWS_BESIDE_A_JUMP:
        return False
    return bool(before.mean() <= _FEW_FLAT and after.min() >= _NEARLY_ALL_FLAT)
