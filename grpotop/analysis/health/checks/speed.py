"""The check on how long steps take."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.track import Episode, Track
from grpotop.analysis.timing import PAUSES, Timing, timing
from grpotop.analysis.windows import mean_between, turning_point
from grpotop.formatting import count, duration, number
from grpotop.interpret.spellings import metrics_named
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import Run
from grpotop.model.series import Floats, Series, median
from grpotop.model.terms import Role
from grpotop.trainers.record import Phase

_FEWEST_ROWS = 20
# The first rows are slow because kernels are compiled and caches are filled, so they are left out.
_WARM_UP_ROWS = 2
# A run is cut into this many equal parts. The last is compared with the quickest of the first `_EARLY_PARTS`.
_PARTS = 5
_EARLY_PARTS = 3
# Steps have slowed if both halves of the last part take this many times as long.
_SLOWDOWN_FACTOR = 1.5
# The typical step time ignores one slow step for each ten steps, and one more if this many are left over.
_LEFTOVER_ROWS_FOR_AN_OUTLIER = 3
# Longer completions explain a slowdown if their relative growth is this share of the step time's.
_EXPLAINING_SHARE = 0.7
# They explain part of it from this share.
_PARTLY_EXPLAINING_SHARE = 0.25
# Validation or saving is costly if it takes this share of the run's time, and this many seconds in all.
_COSTLY_SHARE = 0.2
_COSTLY_SECONDS = 600

_PENALISE_LENGTH = Advice("If the length earns no reward, penalise it.")
_LOOK_ELSEWHERE = Advice("Look for another job on the node, a slow reward function or a slow disk.")
_ADVICE_BY_PAUSE = {
    Phase.SAVING: Advice("Save less often, or save less in each checkpoint."),
    Phase.VALIDATION: Advice("Validate less often, or on fewer prompts."),
}


@check(Kind.SLOWDOWN, priority=10)
def slowdown(evidence: Evidence) -> Iterator[Draft]:
    """Find steps that are now much slower than they were, and validation or saving that is costly.

    These findings are about the present, so they go away when they no longer hold.
    """
    times = timing(evidence.run)
    if not len(times.regular):
        raise SkippedError("no times were found")
    if len(times.regular) < _FEWEST_ROWS:
        raise evidence.too_few_rows()
    yield from _slower_steps(evidence.run, times)
    yield from _costly_pauses(evidence.run, times)


def _slower_steps(run: Run, times: Timing) -> Iterator[Draft]:
    """Find that the last fifth of the steps are slower than the quickest early fifth, and say why."""
    seconds = Track.of(run.roles.names.get(Role.STEP_TIME, ""), times.regular[_WARM_UP_ROWS:])
    width = len(seconds) // _PARTS
    early_parts = [Episode(seconds, part * width, (part + 1) * width - 1) for part in range(_EARLY_PARTS)]
    early = min(early_parts, key=lambda part: _typical_seconds(part.values))
    late = seconds.episode_from_row(len(seconds) - width)
    early_seconds = _typical_seconds(early.values)
    late_seconds = _typical_seconds(late.values)
    if any(
        _typical_seconds(half) < _SLOWDOWN_FACTOR * early_seconds for half in np.array_split(late.values, 2)
    ):
        return

    message = f"A step went from {number(early_seconds, 3)} s to {number(late_seconds, 3)} s"
    for phase in _slower_phases(times, early, late, by_seconds=(late_seconds - early_seconds) / 2):
        message += f", mostly in {phase.value}"
    # Outliers are capped, or the slowest single step would pass for the turning point.
    capped = np.minimum(seconds.values[early.first :], 2 * late_seconds)
    episode = seconds.episode_from_row(early.first + turning_point(capped))

    length = run.series(Role.LENGTH)
    explanation, advice = _explain_by_length(
        _mean_during(length, early), _mean_during(length, late), late_seconds / early_seconds
    )
    yield Draft.of(episode, Severity.NOTE, f"{message}; {explanation}", advice)


def _slower_phases(times: Timing, early: Episode, late: Episode, by_seconds: float) -> Iterator[Phase]:
    """Find the phases of an ordinary step that take over `by_seconds` longer in `late` than in `early`."""
    for phase, phase_seconds in times.phases.items():
        series = Series(times.steps, phase_seconds)
        added_seconds = _mean_during(series, late) - _mean_during(series, early)
        if phase not in PAUSES and added_seconds > by_seconds:
            yield phase


def _typical_seconds(seconds: Floats) -> float:
    """Return the mean of some step times, without the slowest tenth.

    A median would be wrong for a trainer that generates only every few steps, with times such as 30, 1, 1, 1.
    """
    outlier_count, rows_left_over = divmod(len(seconds), 10)
    if rows_left_over >= _LEFTOVER_ROWS_FOR_AN_OUTLIER:
        outlier_count += 1
    return float(np.sort(seconds)[: len(seconds) - outlier_count].mean())


def _mean_during(series: Series, episode: Episode) -> float:
    return mean_between(series, episode.first_step, episode.last_step)


def _explain_by_length(early_length: float, late_length: float, time_factor: float) -> tuple[str, Advice]:
    """Say whether longer completions explain steps that take `time_factor` times as long, and what to do."""
    if np.isnan([early_length, late_length]).any() or early_length <= 0:
        return (
            "no length was recognised, so whether longer completions explain it is unknown",
            _LOOK_ELSEWHERE,
        )
    explained_share = (late_length / early_length - 1) / (time_factor - 1)
    lengths = f"completions went from {number(early_length, 3)} to {number(late_length, 3)} tokens"
    if explained_share >= _EXPLAINING_SHARE:
        return f"longer completions explain it: {lengths}", _PENALISE_LENGTH
    if explained_share >= _PARTLY_EXPLAINING_SHARE:
        return f"longer completions explain only part of it: {lengths}", _LOOK_ELSEWHERE
    return f"longer completions do not explain it: {lengths}", _LOOK_ELSEWHERE


def _costly_pauses(run: Run, times: Timing) -> Iterator[Draft]:
    """Find validation or saving that takes a large share of the run's time.

    The share comes from `times`, which spreads each pause over the steps of its row. The seconds come from
    the logged timer itself, so that the message quotes a pause as the trainer logged it.
    """
    for phase in PAUSES:
        if phase not in times.phases:
            continue
        share_of_run = float(times.phases[phase].sum() / times.total.sum())
        metric = _timer_metric(run, phase)
        pauses = run.metrics[metric].finite()
        is_costly = share_of_run >= _COSTLY_SHARE and pauses.values.sum() >= _COSTLY_SECONDS
        if not is_costly:
            continue

        longest_row = int(pauses.values.argmax())
        longest_seconds = float(pauses.values[longest_row])
        # `times.regular` has only positive values, so this is never 0.
        seconds_per_step = median(times.regular.values)
        equivalent_steps = round(longest_seconds / seconds_per_step)
        yield Draft(
            metric=metric,
            start_step=pauses.first_step,
            end_step=pauses.last_step,
            active=True,
            severity=Severity.NOTE,
            message=(
                f"{phase.value.capitalize()} took {share_of_run:.0%} of the run's time. "
                f"At step {pauses.steps[longest_row]} it took {duration(longest_seconds)}, "
                f"as long as {count(equivalent_steps, 'step')}"
            ),
            advice=_ADVICE_BY_PAUSE[phase],
        )


def _timer_metric(run: Run, phase: Phase) -> str:
    """Return the name of the first metric that times a phase. The run must log at least one."""
    patterns = trainer_of(run).timers[phase]
    return metrics_named(patterns, tuple(run.metrics))[0]
