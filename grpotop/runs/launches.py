"""Sorts the logs of one run into launches. Merging, endings, samples and checkpoints all ask the result."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grpotop.collecting import grouped_by
from grpotop.interpret.agreement import aligned, renumbered, training_rows
from grpotop.interpret.launches import COPY_SECONDS, takeover_step
from grpotop.limits import MAX_STEP
from grpotop.model.launch import Launch
from grpotop.model.log import Format, Log
from grpotop.model.series import Series
from grpotop.model.terms import Setting, Settings
from grpotop.parsing import EARLIEST_TIMESTAMP
from grpotop.runs.found_log import FoundLog
from grpotop.runs.last_ending import most_telling, was_resumed
from grpotop.trainers.settings import NOT_SET

# A checkpoint is saved after its step is logged. Only a clear lead makes it the newer launch.
_CHECKPOINT_LAG_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class PlacedLog:
    """A log with its place among the launches."""

    found: FoundLog
    log: Log
    """All of it, on the run's steps."""
    replaced_from: int | None = None
    """The step from which a later launch has replaced its rows, if one has."""

    @cached_property
    def remainder(self) -> Log:
        """The part that still shows."""
        if self.replaced_from is None:
            return self.log
        return _cut(self.log, self.replaced_from)

    @property
    def last_shown_step(self) -> int:
        """Return the last of its steps that no later launch has replaced."""
        last_step = self.found.step or 0
        if self.replaced_from is None:
            return last_step
        return min(last_step, self.replaced_from - 1)


@dataclass(frozen=True)
class LaunchList:
    launches: tuple[Launch, ...]
    remainders: tuple[Log, ...]
    """What is left of each log, the newest first."""
    current: tuple[Log, ...]
    """The logs that no later launch has cut short, the newest first."""
    step: int | None
    """How far the last launch has got."""
    replaced_rows: int
    ended_console: FoundLog | None
    """The console that has the last launch's ending."""


def sort_into_launches(logs: Sequence[FoundLog]) -> LaunchList:
    """Work out a run's launches from all its logs, and what each later launch has left of the earlier."""
    placed = _place(_newest_first(logs))
    restarts = _restart_steps(placed)
    placed = [_cut_if_overtaken(entry, placed, restarts) for entry in placed]
    current = tuple(entry.log for entry in placed if entry.replaced_from is None)
    step = _present_step(current)

    launches = _launches(placed, restarts)
    launches[-1] = replace(launches[-1], last_step=step or 0)
    ended_console = _add_endings(launches, placed, restarts, step)
    return LaunchList(
        launches=tuple(launches),
        remainders=tuple(entry.remainder for entry in placed),
        current=current,
        step=step,
        replaced_rows=_count_replaced_rows(placed),
        ended_console=ended_console,
    )


def _add_endings(
    launches: list[Launch], placed: Sequence[PlacedLog], restarts: Sequence[int], present_step: int | None
) -> FoundLog | None:
    """Give each console's ending to the launch that it stopped, and return the console of the last one."""
    logs = [entry.found for entry in placed]
    never_resumed = []
    for entry in placed:
        if entry.log.ending is None:
            continue
        index = _launch_index(restarts, entry.last_shown_step)
        if not was_resumed(entry.found, logs, present_step):
            never_resumed.append(entry.found)
        elif index < len(restarts):
            launches[index] = replace(launches[index], ending=entry.log.ending)

    ended_console = most_telling(never_resumed)
    if ended_console:
        # It may show a further launch, which died before its first row.
        launches += [launch for launch in ended_console.log.launches if not launch.has_rows]
        launches[-1] = replace(launches[-1], ending=ended_console.log.ending)
    return ended_console


def _newest_first(logs: Sequence[FoundLog]) -> list[FoundLog]:
    """Order logs by their files' times. But those of one format are launches, whose own order is surer."""
    launches_by_format = {
        same_format[0].log.format: _in_order_of_launch(same_format)
        for same_format in grouped_by(lambda found: found.log.format, logs)
    }
    formats = [found.log.format for found in sorted(logs, key=_written_at, reverse=True)]
    return [launches_by_format[format].pop() for format in formats]


def _in_order_of_launch(logs: list[FoundLog]) -> list[FoundLog]:
    """Order logs of one format by when they began. A console's copy comes before any original."""
    logs = sorted(logs, key=lambda found: (found.started_at, found.path))
    have_only_file_times = all(found.started_at == found.reading.modified_at for found in logs)
    may_be_copied = have_only_file_times and logs[-1].started_at - logs[0].started_at < COPY_SECONDS
    if may_be_copied:
        logs.sort(key=lambda found: found.first_step or 0)  # A resume begins at a later step.
    return sorted(logs, key=lambda found: not found.is_console_copy)


def _written_at(found: FoundLog) -> float:
    if found.log.format.is_checkpoint:
        return found.reading.modified_at - _CHECKPOINT_LAG_SECONDS
    return found.reading.modified_at


def _place(newest_first: Sequence[FoundLog]) -> list[PlacedLog]:
    """Find for each log the step at which a newer one takes over."""
    all_logs = [found.log for found in newest_first]
    placed: list[PlacedLog] = []
    for found in newest_first:
        entry = PlacedLog(found, _on_true_steps(found.log, all_logs))
        # The next launch of the same writer knows exactly where it began, so it is asked first.
        for newer in sorted(placed, key=lambda other: other.log.format is not found.log.format):
            step = takeover_step(entry.remainder, newer.remainder)
            if step is not None and (entry.replaced_from is None or step < entry.replaced_from):
                entry = replace(entry, replaced_from=step)
        placed.append(entry)
    return placed


def _on_true_steps(log: Log, all_logs: Sequence[Log]) -> Log:
    """Give true steps to a log that only counts its rows, where another log or a bar knows them."""
    if not log.steps_inferred:
        return log
    exact_logs = [other for other in all_logs if other.metrics and not other.steps_inferred]
    if exact_logs:
        return aligned(log, max(exact_logs, key=lambda other: len(other.rows)))
    announcements = [other.announced_steps for other in all_logs if other.announced_steps]
    rows = training_rows(log)
    if announcements and 0 < len(rows) <= len(announcements[0]) and _are_evenly_spaced(announcements[0]):
        return renumbered(log, rows.steps, np.array(announcements[0][: len(rows)]), inferred=False)
    return log


def _are_evenly_spaced(steps: Sequence[int]) -> bool:
    """Tell whether announced steps are those of training rows alone. An evaluation would break the rhythm."""
    gaps = np.diff(steps)
    return bool((gaps > 0).all()) and len(set(gaps[1:-1].tolist())) <= 1


def _restart_steps(placed: Sequence[PlacedLog]) -> list[int]:
    steps: set[int] = set()
    for entry in placed:
        steps.update(entry.remainder.restarts)
        if entry.replaced_from is not None:
            steps.add(entry.replaced_from)
    return sorted(steps)


def _cut_if_overtaken(entry: PlacedLog, placed: Sequence[PlacedLog], restarts: Sequence[int]) -> PlacedLog:
    """Cut short a checkpoint's history if another log restarted after it was saved, and is still behind it.

    Only this shows a relaunch with the same seed, which repeats every value.
    """
    if not entry.log.format.is_checkpoint or entry.replaced_from is not None:
        return entry
    others = [other.remainder for other in placed if not other.log.format.is_checkpoint]
    if any((log.last_step or 0) >= (entry.log.last_step or 0) for log in others):
        return entry
    saved_at = entry.found.reading.modified_at
    for step in restarts:
        if any((log.rows.at(step) or 0) > saved_at for log in others):
            return replace(entry, replaced_from=step)
    return entry


def _cut(log: Log, step: int) -> Log:
    metrics = {name: series.before(step) for name, series in log.metrics.items() if series.first_step < step}
    first_launch, *later_launches = log.launches
    launches = (first_launch, *(launch for launch in later_launches if launch.first_step < step))
    return replace(log, metrics=metrics, rows=log.rows.before(step), launches=launches)


def _count_replaced_rows(placed: Sequence[PlacedLog]) -> int:
    """Count the rows that later launches replaced. Several formats may have held the same ones."""
    rows_by_format: Counter[Format] = Counter()
    for entry in placed:
        rows_by_format[entry.log.format] += (
            entry.log.replaced_rows + len(entry.log.rows) - len(entry.remainder.rows)
        )
    return max(rows_by_format.values(), default=0)


def _present_step(current: Sequence[Log]) -> int | None:
    """Find the furthest step of any log, unless a fresh bar shows that a relaunch is starting over."""
    if not current:
        return None
    newest = current[0]
    if newest.format.is_console and newest.bar and not newest.steps_inferred:
        logs_with_rows = [newest] if newest.metrics else current
        last_row_step = max(log.last_step or 0 for log in logs_with_rows)
        if newest.bar.step < last_row_step - 1:
            return newest.bar.step
    return max((log.furthest_step for log in current if log.furthest_step is not None), default=None)


def _launch_index(restarts: Sequence[int], last_step: int) -> int:
    """Find the launch whose rows still show at `last_step`."""
    return bisect_left(restarts, last_step + 1)


def _launches(placed: Sequence[PlacedLog], restarts: Sequence[int]) -> list[Launch]:
    """Describe the first launch and each restart, with what every log knows of them."""
    first_step = min((entry.log.launches[0].first_step for entry in placed if len(entry.log.rows)), default=0)
    launches = [Launch(step, step) for step in (first_step, *restarts)]
    for entry in reversed(placed):
        for own_launch, last_shown_step in _own_launches(entry):
            index = _launch_index(restarts, last_shown_step)
            launches[index] = _with_facts(launches[index], own_launch, entry)
    return launches


def _own_launches(entry: PlacedLog) -> list[tuple[Launch, int]]:
    """Pair each launch of one log with the last of its steps that no later launch has replaced."""
    own_launches = [launch for launch in entry.remainder.launches if launch.has_rows]
    next_first_steps = [*entry.remainder.restarts, entry.replaced_from]
    pairs = []
    for launch, next_first_step in zip(own_launches, next_first_steps, strict=True):
        last_shown_step = launch.last_step if len(entry.log.rows) else MAX_STEP
        if next_first_step is not None:
            last_shown_step = min(last_shown_step, next_first_step - 1)
        if launch is entry.log.launches[-1]:
            launch = replace(launch, settings=entry.log.settings)  # Files beside the log may have added some.
        pairs.append((launch, last_shown_step))
    return pairs


def _with_facts(launch: Launch, as_logged: Launch, entry: PlacedLog) -> Launch:
    """Add to a launch what one log knows of it."""
    home = entry.found.home
    return replace(
        launch,
        last_step=max(launch.last_step, as_logged.last_step),
        settings={**launch.settings, **known_settings(as_logged.settings)},
        started_at=launch.started_at or _time_of_day(entry.remainder.rows, launch, as_logged),
        output_folder=home.path if home.is_output_folder else launch.output_folder,
    )


def known_settings(settings: Settings) -> dict[str, Setting]:
    return {name: value for name, value in settings.items() if value != NOT_SET}


def _time_of_day(rows: Series, launch: Launch, as_logged: Launch) -> float | None:
    """Return when a launch logged its first row, if these rows say."""
    if as_logged.first_step > launch.first_step:
        return None
    moment = rows.at(launch.first_step)
    if moment is not None and moment > EARLIEST_TIMESTAMP:
        return moment
    return None
