"""Scores on held-out sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from grpotop.analysis.noise import POINTS_FOR_NOISE, score_noise, standard_error
from grpotop.analysis.trend import tame
from grpotop.interpret.vocabulary import score_words
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.series import Series

# Two evaluations differ if they are this many standard errors apart. It is our own choice.
_ERRORS_BEYOND_NOISE = 2


@dataclass(frozen=True)
class Score:
    label: str
    series: Series


def headline_sets(runs: Sequence[Run]) -> tuple[str, ...]:
    """The sets that stand for validation in all of `runs`: those that they share, or the one over all."""
    having = [_comparable_sets(run) for run in runs if run.roles.validation]
    shared = sorted(set.intersection(*map(set, having))) if having else []
    overall = [name for name in shared if "all" in name.split("/")]
    return tuple(overall[:1] or shared)


def _comparable_sets(run: Run) -> list[str]:
    """Guessed names may be several measures of one set, on different scales. The first one's kind counts."""
    sets = run.roles.validation
    kind = score_words(next(iter(sets.values())))
    return [
        name
        for name, metric in sets.items()
        if metric not in run.roles.guessed or score_words(metric) == kind
    ]


@remembered
def validation_score(run: Run, sets: tuple[str, ...] = ()) -> Score | None:
    """The one set, or the mean of several at the steps that have them all. By default, the run's own."""
    sets = sets or headline_sets([run])
    if not sets or not set(sets) <= run.roles.validation.keys():
        return None
    all_series = [run.metrics[run.roles.validation[name]] for name in sets]
    steps = reduce(np.intersect1d, (series.steps for series in all_series))
    if len(sets) == 1 or not len(steps):
        return Score(sets[0], all_series[0])
    values = [series.values[series.steps.searchsorted(steps)] for series in all_series]
    with np.errstate(all="ignore"):
        return Score(f"mean of {len(sets)} sets", Series(steps, np.mean(values, axis=0)))


def trend_text(series: Series) -> str:
    """From the first evaluation to the latest, and from the best, in words that allow for noise."""
    values = tame(series.finite().values)
    if len(values) < 3:
        return "too few to tell"
    margin = _ERRORS_BEYOND_NOISE * standard_error(score_noise(values), 1, 1)
    if values[-1] < values[0] - margin:
        return "fell"
    if values[-1] < values.max() - margin:
        return "past its best"
    if values[-1] > values[0] + margin:
        return "rose"
    return "within noise" if len(values) >= POINTS_FOR_NOISE else "too few to tell"


def lead_is_noise(lead: float, deviation: float) -> bool:
    """For the gap between two measurements that each have this standard deviation."""
    return bool(lead <= _ERRORS_BEYOND_NOISE * standard_error(deviation, 1, 1))
