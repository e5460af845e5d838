"""Where a run's time goes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain

import numpy as np

from grpotop.analysis.progress import plausible_seconds
from grpotop.interpret.spellings import metrics_named
from grpotop.interpret.trainer import trainer_of
from grpotop.interpret.vocabulary import RUNNING_TOTALS, words
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.series import Floats, Ints, Mask, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Phase

PAUSES = (Phase.SAVING, Phase.VALIDATION)
PAUSE_NAMES = tuple(phase.value for phase in PAUSES)
UNACCOUNTED = "unaccounted"
_TIMER_WORDS = frozenset({"time", "timing", "seconds"})
_NOT_TIMER_WORDS = frozenset({"ms", "per", "ratio", "min", "max", "mean", "slowest", "total"})
_LEAST_UNKNOWN_SHARE = 0.05  # Our own choice.


@dataclass(frozen=True)
class Timing:
    """Seconds at each of `steps`."""

    steps: Ints
    phases: Mapping[Phase, Floats]
    rest_of_step: Floats
    """What the step's timer has, and no phase."""
    between_steps: Floats
    """What the clock has, and no timer. It is spread evenly."""
    steps_a_row: float
    has_step_timer: bool
    overlaps: bool
    """Whether phases run at once, so that their sum is more than the step took."""

    @property
    def has_phases(self) -> bool:
        return any(phase not in PAUSES for phase in self.phases)

    @cached_property
    def parts(self) -> dict[str, Floats]:
        """They add up to `total`."""
        named = {phase.value: seconds for phase, seconds in self.phases.items()}
        if self.has_phases:
            return {**named, UNACCOUNTED: self.rest_of_step + self.between_steps}
        return {**named, "training": self.rest_of_step, UNACCOUNTED: self.between_steps}

    @cached_property
    def total(self) -> Floats:
        return sum(self.parts.values(), np.zeros(len(self.steps)))

    @property
    def regular(self) -> Series:
        """The timed part of each step, without validation and saving."""
        seconds = sum((one for phase, one in self.phases.items() if phase not in PAUSES), self.rest_of_step)
        return Series(self.steps, seconds)[seconds > 0]

    def longest(self, part: str, rows: Mask) -> float:
        return float(self.parts[part][rows].max()) * (self.steps_a_row if part in PAUSE_NAMES else 1)

    def shares(self, first_step: int, last_step: int) -> dict[str, float]:
        """The largest first."""
        inside = (self.steps >= first_step) & (self.steps <= last_step)
        total = float(self.total[inside].sum())
        shares = {name: float(seconds[inside].sum()) / total for name, seconds in self.parts.items() if total}
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


def shares_text(shares: Mapping[str, float]) -> str:
    return " · ".join(f"{name} {share:.0%}" for name, share in shares.items())


@remembered
def step_times(run: Run) -> Series:
    """As logged, or else from the times of its rows."""
    return plausible_seconds(run.series(Role.STEP_TIME)) or _by_the_clock(run)


def _by_the_clock(run: Run) -> Series:
    clock = run.clock
    gaps = Series(clock.steps[1:], np.diff(clock.values) / np.diff(clock.steps))
    return plausible_seconds(gaps[~np.isin(gaps.steps, run.restarts) & (gaps.values > 0)])


@remembered
def tokens_a_second(run: Run) -> Series:
    tokens, seconds = run.series(Role.TOKENS).finite(), step_times(run)
    rises = np.diff(tokens.values)
    is_total = run.roles.names.get(Role.TOKENS) in RUNNING_TOTALS or (
        len(rises) > 7 and (rises > 0).mean() > 0.95
    )
    if is_total:
        tokens = Series(tokens.steps[1:], rises / np.diff(tokens.steps))[rises >= 0]
    taken = seconds.values_at(tokens.steps, 0.0)
    return Series(tokens.steps[taken > 0], tokens.values[taken > 0] / taken[taken > 0])


@remembered
def timing(run: Run) -> Timing:
    timers = {
        phase: [plausible_seconds(run.metrics[name]) for name in names]
        for phase, patterns in trainer_of(run).timers.items()
        if (names := metrics_named(patterns, tuple(run.metrics)))
    }
    step_timer = plausible_seconds(run.series(Role.STEP_TIME))
    if not len(step_timer) and timers.keys() <= set(PAUSES):
        step_timer = step_times(run)
        timers = timers if len(step_timer) else {}  # They would be shares of an unknown whole.
    every_timer = [step_timer, *(series for group in timers.values() for series in group)]
    steps = reduce(np.union1d, (series.steps for series in every_timer))
    phases = {
        phase: np.sum([one.values_at(steps, 0.0) for one in group], axis=0) for phase, group in timers.items()
    }

    # Where only every nth step is logged, a row stands for n of them, but for only one validation.
    interval = float(np.median(np.diff(step_timer.steps))) if len(step_timer) > 1 else 1.0
    phases = {phase: one / interval if phase in PAUSES else one for phase, one in phases.items()}
    whole_step = step_timer.values_at(steps, 0.0)
    left = whole_step - sum(seconds for phase, seconds in phases.items() if phase not in PAUSES)
    overlaps = bool(len(step_timer) and np.median(left + 0.05 * whole_step) < 0)
    left = np.maximum(left, 0)
    has_phases = not phases.keys() <= set(PAUSES)
    if has_phases or Role.STEP_TIME not in run.roles.names:
        # Whether these are inside the step's timer differs between versions. They are if they fit.
        for seconds in (phases[phase] for phase in PAUSES if phase in phases):
            left = np.where(seconds <= left + 0.002 * whole_step, np.maximum(left - seconds, 0), left)
    on_the_clock = _by_the_clock(run).values_at(steps, np.nan)
    untimed = (on_the_clock - left - sum(phases.values()))[np.isfinite(on_the_clock)]
    between = np.full(len(steps), max(0.0, float(untimed.mean())) if len(untimed) > 4 else 0.0)
    return Timing(steps, phases, left, between, interval, bool(len(step_timer)), overlaps)


@remembered
def unknown_timers(run: Run) -> dict[str, float]:
    """Timers of a fork or a script that fit into the time that no phase has, with their shares."""
    times, trainer = timing(run), trainer_of(run)
    if not times.total.any() or (run.roles.trainer and not times.has_phases):
        return {}  # Such a trainer's other timers are of single calls.
    known = metrics_named(
        tuple(chain(*trainer.timers.values(), trainer.roles.get(Role.STEP_TIME, ()))), tuple(run.metrics)
    )
    shares = {}
    for name in run.metrics.keys() - {*known, run.roles.names.get(Role.STEP_TIME)}:
        if not _TIMER_WORDS.isdisjoint(words(name)) and _NOT_TIMER_WORDS.isdisjoint(words(name)):
            seconds = plausible_seconds(run.metrics[name]).values_at(times.steps, 0.0)
            fits = np.mean(seconds <= times.rest_of_step + 0.02 * times.total) > 0.95
            if fits and (share := float(seconds.sum() / times.total.sum())) >= _LEAST_UNKNOWN_SHARE:
                shares[name] = share
    return dict(sorted(shares.items(), key=lambda pair: (-pair[1], pair[0])))
