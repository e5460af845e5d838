"""Scores on held-out sets."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from msgspec import Struct

from grpotop.analysis.noise import POINTS_FOR_NOISE, score_noise, standard_error
from grpotop.analysis.trend import tame
from grpotop.interpret.vocabulary import score_words
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.series import Series

# Two evaluations differ if they are this many standard errors apart. It is our own choice.
_ERRORS_BEYOND_NOISE = 2
# Noise is estimated from second differences, which need this many evaluations.
_FEWEST_EVALUATIONS = 3
# Trainers give this name to the score over all their sets.
_OVERALL_SET = "all"
_TOO_FEW = "too few to tell"


class Score(Struct, frozen=True):
    """The single series that summarises a run's validation: one set's score, or the mean of several."""

    label: str
    series: Series


def headline_sets(runs: Sequence[Run]) -> tuple[str, ...]:
    """Choose the validation sets by which to summarise or compare some runs.

    These are the sets that all the runs share. If one of those is an overall score, such as `test/all`, only
    that one is chosen. Runs with no validation are ignored.
    """
    sets_of_each_run = [_sets_on_one_scale(run) for run in runs if run.roles.validation]
    if not sets_of_each_run:
        return ()
    shared_sets = sorted(set.intersection(*sets_of_each_run))
    for name in shared_sets:
        if _OVERALL_SET in name.split("/"):
            return (name,)
    return tuple(shared_sets)


def _sets_on_one_scale(run: Run) -> set[str]:
    """Return the names of a run's validation sets whose scores can be averaged together.

    Metrics that were only guessed to be validation scores may be on different scales, such as an accuracy and
    a reward. So a guessed metric is kept only if its name gives the same kind of score as the first set's.
    """
    metric_by_set = run.roles.validation
    first_kind = score_words(next(iter(metric_by_set.values())))
    names = set()
    for name, metric in metric_by_set.items():
        if metric not in run.roles.guessed or score_words(metric) == first_kind:
            names.add(name)
    return names


@remembered
def validation_score(run: Run, sets: tuple[str, ...] = ()) -> Score | None:
    """Average a run's scores on `sets`, by default its headline sets. Return None if it lacks one.

    The mean is taken at the steps where every set has a score. If there is no such step, the first set's
    scores are returned alone.
    """
    sets = sets or headline_sets([run])
    if not sets or any(name not in run.roles.validation for name in sets):
        return None
    all_series = [run.metrics[run.roles.validation[name]] for name in sets]
    shared_steps = reduce(np.intersect1d, (series.steps for series in all_series))
    if len(sets) == 1 or not len(shared_steps):
        return Score(sets[0], all_series[0])
    values = [series.values_at(shared_steps, np.nan) for series in all_series]
    with np.errstate(all="ignore"):  # Scores may be infinite.
        means = np.mean(values, axis=0)
    return Score(f"mean of {len(sets)} sets", Series(shared_steps, means))


def trend_text(series: Series) -> str:
    """Say how the latest evaluation stands against the first and the best, allowing for noise."""
    values = tame(series.finite().values)
    if len(values) < _FEWEST_EVALUATIONS:
        return _TOO_FEW
    margin = _noise_margin(score_noise(values))
    first = values[0]
    latest = values[-1]
    if latest < first - margin:
        return "fell"
    if latest < values.max() - margin:
        return "past its best"
    if latest > first + margin:
        return "rose"
    if len(values) < POINTS_FOR_NOISE:
        return _TOO_FEW
    return "within noise"


def lead_is_noise(lead: float, noise: float) -> bool:
    """Tell whether a gap of `lead` between two scores may be noise. `noise` is one score's deviation."""
    return lead <= _noise_margin(noise)


def _noise_margin(noise: float) -> float:
    """Return the largest gap between two single scores that their standard deviation, `noise`, explains."""
    error_of_difference = standard_error(noise, rows=1, other_rows=1)
    return float(_ERRORS_BEYOND_NOISE * error_of_difference)
