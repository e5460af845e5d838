"""Where a run's time goes."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain

import numpy as np
from msgspec import Struct

from grpotop.analysis.progress import plausible_seconds
from grpotop.analysis.trend import tame
from grpotop.interpret.spellings import metrics_named
from grpotop.interpret.trainer import trainer_of
from grpotop.interpret.vocabulary import RUNNING_TOTALS, names_a_timer
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.series import EMPTY, Floats, Ints, Mask, Series, median, steps_of_any
from grpotop.model.terms import Role
from grpotop.trainers.record import Phase

PAUSES = (Phase.SAVING, Phase.VALIDATION)
"""The phases that interrupt training now and then, unlike those that every step has."""
PAUSE_NAMES = tuple(phase.value for phase in PAUSES)
UNACCOUNTED = "unaccounted"
_TRAINING = "training"


# Every threshold in this module is our own choice.

# Phases are taken to run concurrently if their sum usually exceeds the step's timer by over this share.
_OVERLAP_SHARE = 0.05
# Timers are rounded, so a pause may exceed a step's unexplained time by this share of the step, and still
# count as part of that step.
_PAUSE_SLACK = 0.002
# The time between steps is estimated only from this many gaps between rows, or more.
_FEWEST_GAPS = 5
# A token count is taken to be a running total if there are at least this many differences between its rows,
# and more than `_RISING_SHARE_OF_A_TOTAL` of them are increases.
_FEWEST_CHANGES_OF_A_TOTAL = 8
_RISING_SHARE_OF_A_TOTAL = 0.95
# An unknown timer can explain unaccounted time only if it is no longer than the step's unexplained time in
# more than this share of the rows. It may exceed that by `_UNKNOWN_TIMER_SLACK` of the step.
_FITTING_SHARE_OF_ROWS = 0.95
_UNKNOWN_TIMER_SLACK = 0.02
# An unknown timer with a smaller share of the run's time is not worth naming.
_LEAST_UNKNOWN_SHARE = 0.05


class Timing(Struct, frozen=True, dict=True):
    """How a run's steps spent their time. Each array has the seconds at each of `steps`."""

    steps: Ints
    phases: Mapping[Phase, Floats]
    rest_of_step: Floats
    """The part of the step's timer that no phase explains."""
    between_steps: Floats
    """The time that passed on the clock and in no timer, spread evenly over the steps."""
    steps_per_row: float
    has_step_timer: bool
    overlaps: bool
    """Whether phases run concurrently, so that their sum is more than the step took."""

    @property
    def has_phases(self) -> bool:
        """Tell whether any phase within a step is timed. Pauses do not count."""
        return _has_regular_phase(self.phases)

    @cached_property
    def parts(self) -> dict[str, Floats]:
        """Return the seconds of each phase and the unaccounted seconds, by name. They add up to `total`."""
        parts = {phase.value: seconds for phase, seconds in self.phases.items()}
        if self.has_phases:
            parts[UNACCOUNTED] = self.rest_of_step + self.between_steps
        else:
            parts[_TRAINING] = self.rest_of_step
            parts[UNACCOUNTED] = self.between_steps
        return parts

    @cached_property
    def total(self) -> Floats:
        return sum(self.parts.values(), np.zeros(len(self.steps)))

    @property
    def regular(self) -> Series:
        """Return the timed seconds of each step, without validation and saving."""
        seconds = sum(_regular_seconds(self.phases), self.rest_of_step)
        return Series(self.steps, seconds)[seconds > 0]

    def longest(self, part: str, rows: Mask) -> float:
        """Return the most seconds that one of `parts` took in the rows that the mask `rows` selects."""
        seconds = float(self.parts[part][rows].max())
        if part in PAUSE_NAMES:
            return seconds * self.steps_per_row  # A pause was spread over the steps of its row.
        return seconds

    def shares(self, first_step: int, last_step: int) -> dict[str, float]:
        """Return each part's share of the time between two steps, the largest first."""
        is_inside = (self.steps >= first_step) & (self.steps <= last_step)
        total = float(self.total[is_inside].sum())
        if not total:
            return {}
        shares = {name: float(seconds[is_inside].sum()) / total for name, seconds in self.parts.items()}
        return _largest_first(shares)


def shares_text(shares: Mapping[str, float]) -> str:
    return " · ".join(f"{name} {share:.0%}" for name, share in shares.items())


def _largest_first(shares: Mapping[str, float]) -> dict[str, float]:
    names = sorted(shares, key=lambda name: shares[name], reverse=True)
    return {name: shares[name] for name in names}


def _has_regular_phase(phases: Iterable[Phase]) -> bool:
    return any(phase not in PAUSES for phase in phases)


def _regular_seconds(phases: Mapping[Phase, Floats]) -> list[Floats]:
    return [seconds for phase, seconds in phases.items() if phase not in PAUSES]


@remembered
def step_times(run: Run) -> Series:
    """Return the seconds that each step took, as the run logs them or else by the times of its rows."""
    return _logged_step_times(run) or _step_times_by_clock(run)


def _logged_step_times(run: Run) -> Series:
    return plausible_seconds(run.series(Role.STEP_TIME))


def _step_times_by_clock(run: Run) -> Series:
    """Divide the time between rows by the steps between them. The wait for a restart does not count."""
    clock = run.clock
    gaps = Series(clock.steps[1:], np.diff(clock.values) / np.diff(clock.steps))
    is_restart = np.isin(gaps.steps, run.restarts)
    return plausible_seconds(gaps[~is_restart & (gaps.values > 0)])


@remembered
def tokens_a_second(run: Run) -> Series:
    """Return the throughput at each step that has both a token count and a step time."""
    tokens = _tokens_per_step(run)
    seconds = step_times(run).values_at(tokens.steps, 0.0)
    is_timed = seconds > 0
    return Series(tokens.steps[is_timed], tokens.values[is_timed] / seconds[is_timed])


def tokens_so_far(run: Run) -> Series:
    """Return the running total of tokens. Each row of a sparse log stands for the steps since the last."""
    tokens = run.series(Role.TOKENS).finite()
    if len(tokens) < 2:
        return EMPTY
    per_step = _tokens_per_step(run).values_at(tokens.steps[1:], 0.0)
    added = np.maximum(tame(per_step), 0) * np.diff(tokens.steps)
    return Series(tokens.steps, tame(tokens.values[:1]) + np.append(0.0, added.cumsum()))


def _tokens_per_step(run: Run) -> Series:
    """Return the tokens of each step, whether the run logs those or a running total."""
    tokens = run.series(Role.TOKENS).finite()
    changes = np.diff(tokens.values)
    is_running_total = run.roles.names.get(Role.TOKENS) in RUNNING_TOTALS or _are_nearly_all_positive(changes)
    if not is_running_total:
        return tokens
    per_step = Series(tokens.steps[1:], changes / np.diff(tokens.steps))
    return per_step[changes >= 0]  # A resumed run counts from 0 again.


def _are_nearly_all_positive(changes: Floats) -> bool:
    if len(changes) < _FEWEST_CHANGES_OF_A_TOTAL:
        return False
    return bool(np.mean(changes > 0) > _RISING_SHARE_OF_A_TOTAL)


@remembered
def timing(run: Run) -> Timing:
    """Divide the time of each step among the phases that the run's trainer times."""
    timers = _phase_timers(run)
    has_phases = _has_regular_phase(timers)
    # Where the phases of a step are timed, the clock is used only for the time between steps.
    step_timer = _logged_step_times(run) if has_phases else step_times(run)
    if not has_phases and not len(step_timer):
        # With only pauses timed, there is no total time to take their share of.
        timers = {}

    every_timer = [step_timer, *chain.from_iterable(timers.values())]
    steps = steps_of_any(every_timer)
    steps_per_row = _steps_per_row(step_timer)
    phases = _seconds_by_phase(timers, steps, steps_per_row)

    step_seconds = step_timer.values_at(steps, 0.0)
    rest_of_step = step_seconds - sum(_regular_seconds(phases))
    has_step_timer = len(step_timer) > 0
    overlaps = has_step_timer and _phases_exceed_step(rest_of_step, step_seconds)
    rest_of_step = np.maximum(rest_of_step, 0)
    # A logged step time excludes the pauses if the trainer times no other phase. If it does time phases, or
    # if the step time comes from the clock, the pauses may be included.
    may_include_pauses = has_phases or Role.STEP_TIME not in run.roles.names
    if may_include_pauses:
        rest_of_step = _without_pauses(rest_of_step, phases, step_seconds)

    timed = sum(phases.values(), rest_of_step)
    return Timing(
        steps=steps,
        phases=phases,
        rest_of_step=rest_of_step,
        between_steps=np.full(len(steps), _mean_untimed_seconds(run, steps, timed)),
        steps_per_row=steps_per_row,
        has_step_timer=has_step_timer,
        overlaps=overlaps,
    )


def _phases_exceed_step(rest_of_step: Floats, step_seconds: Floats) -> bool:
    """Tell whether the phases usually add up to clearly more than the step's own timer."""
    return bool(median(rest_of_step + _OVERLAP_SHARE * step_seconds) < 0)


def _phase_timers(run: Run) -> dict[Phase, list[Series]]:
    """Find the timers that a run logs for each phase in its trainer's record."""
    timers = {}
    for phase, patterns in trainer_of(run).timers.items():
        names = metrics_named(patterns, tuple(run.metrics))
        if names:
            timers[phase] = [plausible_seconds(run.metrics[name]) for name in names]
    return timers


def _steps_per_row(step_timer: Series) -> float:
    if len(step_timer) < 2:
        return 1.0
    return median(np.diff(step_timer.steps))


def _seconds_by_phase(
    timers: Mapping[Phase, list[Series]], steps: Ints, steps_per_row: float
) -> dict[Phase, Floats]:
    """Add up each phase's timers, as seconds for one step."""
    phases = {}
    for phase, phase_timers in timers.items():
        seconds = np.sum([timer.values_at(steps, 0.0) for timer in phase_timers], axis=0)
        if phase in PAUSES:
            # Where only every nth step is logged, a row stands for n steps, but for only one pause.
            seconds = seconds / steps_per_row
        phases[phase] = seconds
    return phases


def _without_pauses(rest_of_step: Floats, phases: Mapping[Phase, Floats], step_seconds: Floats) -> Floats:
    """Subtract each pause from its step's unexplained time, wherever that time is long enough to hold it.

    Some versions of a trainer include pauses in the step's timer and others do not. The logs do not say
    which, so a pause that fits is assumed to be included.
    """
    for phase in PAUSES:
        if phase in phases:
            pause = phases[phase]
            fits = pause <= rest_of_step + _PAUSE_SLACK * step_seconds
            rest_of_step = np.where(fits, np.maximum(rest_of_step - pause, 0), rest_of_step)
    return rest_of_step


def _mean_untimed_seconds(run: Run, steps: Ints, timed_seconds: Floats) -> float:
    """Estimate how much longer a step takes by the clock than by its timers."""
    by_clock = _step_times_by_clock(run).values_at(steps, np.nan)
    untimed = (by_clock - timed_seconds)[np.isfinite(by_clock)]
    if len(untimed) < _FEWEST_GAPS:
        return 0.0
    return max(0.0, float(untimed.mean()))


@remembered
def unknown_timers(run: Run) -> dict[str, float]:
    """Find timers that the trainer's record does not list, and that may explain unaccounted time.

    A fork or a user's script may add such timers. Return each one's share of the run's time, by metric name.
    """
    times = timing(run)
    if not times.total.any():
        return {}
    if run.roles.trainer and not times.has_phases:
        # If a known trainer times no phases, its other timers measure single calls and not parts of a step.
        return {}
    shares = {}
    for name in _unlisted_timer_names(run):
        seconds = plausible_seconds(run.metrics[name]).values_at(times.steps, 0.0)
        fits = seconds <= times.rest_of_step + _UNKNOWN_TIMER_SLACK * times.total
        share = float(seconds.sum() / times.total.sum())
        if np.mean(fits) > _FITTING_SHARE_OF_ROWS and share >= _LEAST_UNKNOWN_SHARE:
            shares[name] = share
    return _largest_first(shares)


def _unlisted_timer_names(run: Run) -> list[str]:
    """List the metrics that are named like timers, and that the trainer's record does not have."""
    trainer = trainer_of(run)
    patterns = (*chain.from_iterable(trainer.timers.values()), *trainer.roles.get(Role.STEP_TIME, ()))
    listed = {*metrics_named(patterns, tuple(run.metrics)), run.roles.names.get(Role.STEP_TIME)}
    return sorted(name for name in run.metrics if name not in listed and names_a_timer(name))
