"""How two runs differ: where each metric diverges, and how one stands against the other at the same step."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from grpotop.analysis.comparison.measures import equivalent_metric
from grpotop.analysis.noise import SIGNIFICANT, noise, standard_error, z_score
from grpotop.analysis.trend import tame, tenth
from grpotop.analysis.windows import trailing_mean
from grpotop.interpret.pane_steps import EPOCH_ROUNDING
from grpotop.interpret.trainer import is_counter, trainer_of
from grpotop.interpret.vocabulary import EPOCH, RUNNING_TOTALS, names_machine_metric
from grpotop.model.run import Run
from grpotop.model.series import Floats, Ints, Series, median
from grpotop.model.terms import Role

# Every threshold in this module is our own choice, made on pairs of real runs that differ only in their seed.

# A console keeps three or four digits of a learning rate.
_SCHEDULE_ROUNDING = 0.006
# Noise cannot be measured on fewer rows than this.
_FEWEST_ROWS = 8
_SHORTEST_WINDOW = 5
_WINDOWS_IN_A_RUN = (8, 3)  # Windows of an eighth of the run are tried first, and then of a third.
# Every window of every metric is tried, so a difference must be far beyond the usual three standard errors.
_DIVERGING_ERRORS = 7.0
# Two seeds take different paths, however little noise each has. So a difference must also be this share of
# the distance between the lowest and the highest level that either run reaches.
_LEAST_SHARE_OF_RANGE = 0.55
# A machine's timings differ from hour to hour, so they count only if their medians differ by this factor.
_LEAST_MACHINE_RATIO = 2
_FEWEST_STANDING_ROWS = 5


class Divergence(Struct, frozen=True):
    """A schedule that differs between two runs, or a metric whose gap is large and beyond its noise."""

    metric: str
    step: int
    """The step at which the difference began."""
    values: tuple[float, float]
    """Each run's mean over `measured_steps`."""
    measured_steps: tuple[int, int]
    """The first and the last of the steps in which the difference first showed clearly."""


class SameStepGap(Struct, frozen=True):
    """The recent means of one metric in two runs, up to the last step that both have reached."""

    first_step: int
    step: int
    value: float
    other_value: float
    is_beyond_noise: bool | None
    """None if there are too few rows to tell."""


class _Pair(Struct, frozen=True):
    """Two runs' values at the same steps."""

    steps: Ints
    first: Floats
    second: Floats

    def divergence_at(self, metric: str, start: int, stop: int) -> Divergence:
        means = (float(self.first[start:stop].mean()), float(self.second[start:stop].mean()))
        first_step = int(self.steps[start])
        return Divergence(metric, first_step, means, (first_step, int(self.steps[stop - 1])))


def divergences(run: Run, other: Run) -> list[Divergence]:
    """List the metrics that diverge between two runs, the earliest first, by the first run's names."""
    found = []
    repeated = _curves_that_repeat_the_log(run)
    for metric, series in run.metrics.items():
        other_metric = equivalent_metric(metric, run, other)
        if other_metric is None or metric in repeated or _is_running_total(metric, run):
            continue
        other_series = other.metrics[other_metric]
        if metric == EPOCH or run.roles.role_of(metric) is Role.LEARNING_RATE:
            is_rounded = run.rounded or other.rounded
            divergence = _divergence_of_schedule(metric, series, other_series, is_rounded=is_rounded)
        else:
            divergence = _divergence_of_measurement(metric, series, other_series)
        divergence = divergence or _divergence_by_nan(metric, series, other_series)
        if divergence:
            found.append(divergence)
    with_roles = set(run.roles.names.values())
    return sorted(found, key=lambda divergence: (divergence.step, divergence.metric not in with_roles))


def share_enough_rows(run: Run, other: Run) -> bool:
    """Tell whether two runs have enough rows in common for a noisy metric to be tested."""
    for metric, series in run.metrics.items():
        other_metric = equivalent_metric(metric, run, other)
        if other_metric and len(_paired(series, other.metrics[other_metric]).steps) >= _FEWEST_ROWS:
            return True
    return False


def gap_at_last_shared_step(series: Series, other: Series) -> SameStepGap | None:
    """Compare the last tenth of the steps that two series share. Return None if they share none."""
    pair = _paired(series, other)
    if not len(pair.steps):
        return None
    rows = min(len(pair.steps), max(_FEWEST_STANDING_ROWS, tenth(len(pair.steps))))
    value = float(pair.first[-rows:].mean())
    other_value = float(pair.second[-rows:].mean())
    is_beyond_noise = None
    if len(pair.steps) >= _FEWEST_ROWS:
        error = standard_error(_pooled_noise(pair), rows, rows)
        is_beyond_noise = abs(z_score(value - other_value, error, value)) > SIGNIFICANT
    return SameStepGap(int(pair.steps[-rows]), int(pair.steps[-1]), value, other_value, is_beyond_noise)


def _curves_that_repeat_the_log(run: Run) -> set[str]:
    """Name the curves from a run's samples that measure what its log has too, such as the reward."""
    if not run.samples:
        return set()
    curves = {*run.samples.roles.values(), *run.samples.components.values()}
    return curves - {*run.roles.names.values(), *run.roles.components.values()}


def _is_running_total(metric: str, run: Run) -> bool:
    """Tell whether a metric is a total, such as the tokens so far. The epoch is compared as a schedule."""
    return metric != EPOCH and (metric in RUNNING_TOTALS or is_counter(metric, trainer_of(run)))


def _paired(series: Series, other: Series) -> _Pair:
    """Line up two series at the steps of the sparser one, over the steps that both cover."""
    series = series.finite()
    other = other.finite()
    if not len(series) or not len(other):
        return _Pair(series.steps[:0], series.values[:0], series.values[:0])
    first_step = max(series.first_step, other.first_step)
    last_step = min(series.last_step, other.last_step)
    steps = min(series.between(first_step, last_step), other.between(first_step, last_step), key=len).steps
    first, second = (np.interp(steps, one.steps, tame(one.values)) for one in (series, other))
    return _Pair(steps, first, second)


def _at_shared_steps(series: Series, other: Series) -> _Pair:
    steps, rows, other_rows = np.intersect1d(
        series.steps, other.steps, assume_unique=True, return_indices=True
    )
    return _Pair(steps, series.values[rows], other.values[other_rows])


def _divergence_of_schedule(
    metric: str, series: Series, other: Series, *, is_rounded: bool
) -> Divergence | None:
    """Find the first step at which a metric with no noise differs by more than a console's rounding."""
    pair = _at_shared_steps(series.finite(), other.finite())
    if is_rounded and not (pair.first.any() and pair.second.any()):
        return None  # A console with three decimals shows every learning rate as 0.
    slack = _SCHEDULE_ROUNDING * np.maximum(np.abs(pair.first), np.abs(pair.second))
    if metric == EPOCH:
        slack += EPOCH_ROUNDING
    differing_rows = np.flatnonzero(np.abs(tame(pair.first) - tame(pair.second)) > slack)
    if not len(differing_rows):
        return None
    return pair.divergence_at(metric, differing_rows[0], differing_rows[0] + 1)


def _divergence_by_nan(metric: str, series: Series, other: Series) -> Divergence | None:
    """Find the step at which one run's metric stops being finite, if the other's never does."""
    if np.isfinite(series.values).all() == np.isfinite(other.values).all():
        return None
    pair = _at_shared_steps(series, other)
    rows = np.flatnonzero(np.isfinite(pair.first) != np.isfinite(pair.second))
    if not len(rows):
        return None
    return pair.divergence_at(metric, rows[0], rows[0] + 1)


def _divergence_of_measurement(metric: str, series: Series, other: Series) -> Divergence | None:
    """Find where two noisy series diverge. It takes a longer window to show a smaller difference."""
    pair = _paired(series, other)
    if len(pair.steps) < _FEWEST_ROWS:
        return None
    if names_machine_metric(metric):
        lower, higher = sorted((median(pair.first), median(pair.second)))
        if higher <= _LEAST_MACHINE_RATIO * lower:
            return None
    for windows in _WINDOWS_IN_A_RUN:
        divergence = _divergence_in_windows(metric, pair, max(_SHORTEST_WINDOW, len(pair.steps) // windows))
        if divergence:
            return divergence
    return None


def _divergence_in_windows(metric: str, pair: _Pair, window: int) -> Divergence | None:
    """Find the first `window` rows whose means are far apart, and the row at which that began."""
    first_means = _moving_means(pair.first, window)
    second_means = _moving_means(pair.second, window)
    gaps = np.abs(first_means - second_means)
    levels = np.concatenate([first_means, second_means])
    error = standard_error(_pooled_noise(pair), window, window)
    is_beyond_noise = z_score(gaps, np.full(len(gaps), error), levels[0]) > _DIVERGING_ERRORS
    is_apart = is_beyond_noise & (gaps > _LEAST_SHARE_OF_RANGE * np.ptp(levels))
    if not is_apart.any():
        return None
    stop = int(is_apart.argmax()) + window
    start = _onset(pair.first[:stop] - pair.second[:stop])
    shown = pair.divergence_at(metric, max(start, stop - window), stop)
    return replace(shown, step=int(pair.steps[start]))


def _moving_means(values: Floats, window: int) -> Floats:
    """Return the mean of each whole window. The first value is taken out, so that a constant stays exact."""
    means: Floats = values[0] + trailing_mean(values - values[0], window)[window - 1 :]
    return means


def _pooled_noise(pair: _Pair) -> float:
    return float(np.sqrt((noise(pair.first) ** 2 + noise(pair.second) ** 2) / 2))


def _onset(differences: Floats) -> int:
    """Find the row from which the differences up to the last are, taken together, the furthest from 0."""
    sums_to_end = differences[::-1].cumsum()
    scores = np.abs(sums_to_end) / np.sqrt(np.arange(1, len(differences) + 1))
    return len(differences) - 1 - int(scores.argmax())
