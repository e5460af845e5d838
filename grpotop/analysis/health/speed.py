"""The check on how long steps take. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import Evidence, SkippedError, Track
from grpotop.analysis.health.windows import Episode, turning_point
from grpotop.analysis.timing import PAUSES, Timing, timing
from grpotop.formatting import count, duration, number
from grpotop.interpret.spellings import metrics_named
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run
from grpotop.model.series import Floats, Series
from grpotop.model.terms import Role

_LEAST_ROWS, _WARM_UP_ROWS = 20, 2
_LEAST_RISE, _LEAST_SHARE, _LEAST_SECONDS = 1.5, 0.2, 600


def slowdown(evidence: Evidence) -> Iterator[Draft]:
    times = timing(evidence.run)
    if not len(times.regular):
        raise SkippedError("no times are logged")
    if len(times.regular) < _LEAST_ROWS:
        raise evidence.too_few()
    yield from _lasting_rise(evidence.run, times)
    yield from _costly_pauses(evidence.run, times)


def _lasting_rise(run: Run, times: Timing) -> Iterator[Draft]:
    track = Track.of(run.roles.names.get(Role.STEP_TIME, ""), times.regular[_WARM_UP_ROWS:])
    fifth = len(track) // 5
    start = min(range(0, 3 * fifth, fifth), key=lambda row: _level(track.values[row : row + fifth]))
    before, late = _level(track.values[start : start + fifth]), track.values[-fifth:]
    if min(map(_level, np.array_split(late, 2))) < _LEAST_RISE * before:
        return
    early_steps = track.step(start), int(track.steps[start + fifth - 1])
    late_steps = track.step(len(track) - fifth), int(track.steps[-1])

    def means(series: Series) -> tuple[float, float]:
        early, late = (series.finite().between(*steps).values for steps in (early_steps, late_steps))
        return (float(early.mean()), float(late.mean())) if len(early) and len(late) else (0.0, 0.0)

    message = f"A step went from {number(before, 3)} s to {number(_level(late), 3)} s"
    phases = {
        phase: means(Series(times.steps, one)) for phase, one in times.phases.items() if phase not in PAUSES
    }
    for phase, (was, now) in phases.items():
        if now - was > (_level(late) - before) / 2:
            message += f", mostly in {phase.value}"
    explanation, advice = _explained(*means(run.series(Role.LENGTH)), _level(late) / before)
    episode = Episode(
        start + turning_point(np.minimum(track.values[start:], 2 * _level(late))), len(track) - 1
    )
    yield track.finding(Kind.SLOWDOWN, Severity.NOTE, episode, f"{message}; {explanation}", Advice(advice))


def _level(seconds: Floats) -> float:
    """A mean, as some trainers generate only every few steps, but without the longest tenth."""
    return float(np.sort(seconds)[: len(seconds) - (len(seconds) + 7) // 10].mean())


def _explained(early_length: float, late_length: float, rise: float) -> tuple[str, str]:
    elsewhere = "Look for another job on the node, a slow reward function or a slow disk."
    if early_length <= 0:
        return "no length is logged, so whether longer completions explain it is unknown", elsewhere
    growth = late_length / early_length
    lengths = f"completions went from {number(early_length, 3)} to {number(late_length, 3)} tokens"
    if growth - 1 >= 0.7 * (rise - 1):
        return f"longer completions explain it: {lengths}", "If the length earns no reward, penalise it."
    if growth - 1 >= 0.25 * (rise - 1):
        return f"longer completions explain only part of it: {lengths}", elsewhere
    return f"longer completions do not explain it: {lengths}", elsewhere


def _costly_pauses(run: Run, times: Timing) -> Iterator[Draft]:
    usual = float(np.median(times.regular.values))
    for phase in (phase for phase in PAUSES if phase in times.phases):
        share = float(times.phases[phase].sum() / times.total.sum())
        metric = metrics_named(trainer_of(run).timers[phase], tuple(run.metrics))[0]
        pauses = run.metrics[metric].finite()
        if share >= _LEAST_SHARE and pauses.values.sum() >= _LEAST_SECONDS:
            longest = int(pauses.values.argmax())
            seconds = float(pauses.values[longest])
            message = (
                f"{phase.value.capitalize()} took {share:.0%} of the run's time. "
                f"At step {pauses.steps[longest]} it took {duration(seconds)}, "
                f"as long as {count(round(seconds / usual), 'step')}"
            )
            finding = Finding(
                Kind.SLOWDOWN, Severity.NOTE, metric, pauses.first_step, pauses.last_step, True, message, ""
            )
            yield Draft(finding, Advice("Do it less often, or on less."))
