"""Sorts the logs of one run into launches. Merging, endings, samples and checkpoints all use the result."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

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
from grpotop.runs.last_ending import most_informative_console, was_resumed
from grpotop.trainers.settings import NOT_SET

# A checkpoint is saved just after its step is logged. It counts as newer than a log only beyond this lag.
_CHECKPOINT_LAG_SECONDS = 2.0


class PlacedLog(Struct, frozen=True, eq=False, dict=True):
    """A log, and the step at which a later launch took over from it."""

    found: FoundLog
    log: Log
    """The complete log, with inferred steps replaced by true ones where those are known."""
    replaced_from: int | None = None
    """The step from which a later launch has replaced its rows, if one has."""

    @cached_property
    def remainder(self) -> Log:
        """The part of the log that no later launch has replaced."""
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


class LaunchList(Struct, frozen=True):
    launches: tuple[Launch, ...]
    remainders: tuple[Log, ...]
    """The part of each log that no later launch has replaced, the newest first."""
    current: tuple[Log, ...]
    """The logs that no later launch has cut short, the newest first."""
    step: int | None
    """How far the last launch has got."""
    replaced_rows: int
    ended_console: FoundLog | None
    """The console that has the last launch's ending."""


def sort_into_launches(logs: Sequence[FoundLog]) -> LaunchList:
    """Work out a run's launches from all its logs, and which rows later launches have replaced."""
    placed = _find_takeovers(_newest_first(logs))
    restarts = _restart_steps(placed)
    placed = [_cut_if_overtaken(entry, placed, restarts) for entry in placed]
    current = tuple(entry.log for entry in placed if entry.replaced_from is None)
    step = _present_step(current)

    launches = _describe_launches(placed, restarts)
    launches[-1] = replace(launches[-1], last_step=step or 0)
    resumed, never_resumed = _split_ended_consoles(placed, step)
    for entry in resumed:
        index = _launch_index(restarts, entry.last_shown_step)
        is_last_launch = index == len(restarts)
        if not is_last_launch:
            launches[index] = replace(launches[index], ending=entry.log.ending)

    ended_console = most_informative_console([entry.found for entry in never_resumed])
    if ended_console:
        # The console may show one more launch, which died before its first row.
        launches += [launch for launch in ended_console.log.launches if not launch.has_rows]
        launches[-1] = replace(launches[-1], ending=ended_console.log.ending)
    return LaunchList(
        launches=tuple(launches),
        remainders=tuple(entry.remainder for entry in placed),
        current=current,
        step=step,
        replaced_rows=_count_replaced_rows(placed),
        ended_console=ended_console,
    )


def _split_ended_consoles(
    placed: Sequence[PlacedLog], present_step: int | None
) -> tuple[list[PlacedLog], list[PlacedLog]]:
    """Return the consoles with an ending after which the run went on, and those after which it did not."""
    logs = [entry.found for entry in placed]
    resumed = []
    never_resumed = []
    for entry in placed:
        if entry.log.ending is None:
            continue
        if was_resumed(entry.found, logs, present_step):
            resumed.append(entry)
        else:
            never_resumed.append(entry)
    return resumed, never_resumed


def _newest_first(logs: Sequence[FoundLog]) -> list[FoundLog]:
    """Order logs from the newest to the oldest.

    Modification times decide which format takes each position. Logs of the same format are successive
    launches, so they fill that format's positions in launch order, which is more reliable.
    """
    launches_by_format = {
        same_format[0].log.format: _in_order_of_launch(same_format)
        for same_format in grouped_by(lambda found: found.log.format, logs)
    }
    formats = [found.log.format for found in sorted(logs, key=_written_at, reverse=True)]
    return [launches_by_format[format].pop() for format in formats]


def _in_order_of_launch(logs: list[FoundLog]) -> list[FoundLog]:
    """Order logs of one format from the first launch to the last. Copies of a console come first."""
    logs = sorted(logs, key=lambda found: (found.started_at, found.path))
    have_only_file_times = all(found.started_at == found.reading.modified_at for found in logs)
    may_be_copied = have_only_file_times and logs[-1].started_at - logs[0].started_at < COPY_SECONDS
    if may_be_copied:
        # The times say nothing after a copy, but a resumed launch begins at a later step.
        logs.sort(key=lambda found: found.first_step or 0)
    return sorted(logs, key=lambda found: not found.is_console_copy)


def _written_at(found: FoundLog) -> float:
    if found.log.format.is_checkpoint:
        return found.reading.modified_at - _CHECKPOINT_LAG_SECONDS
    return found.reading.modified_at


def _find_takeovers(newest_first: Sequence[FoundLog]) -> list[PlacedLog]:
    """Find, for each log, the earliest step from which a newer log replaces its rows."""
    all_logs = [found.log for found in newest_first]
    placed: list[PlacedLog] = []
    for found in newest_first:
        entry = PlacedLog(found, _with_true_steps(found.log, all_logs))
        # Newer logs of the same format are compared first, because they show exactly where a launch began.
        for newer in sorted(placed, key=lambda other: other.log.format is not found.log.format):
            step = takeover_step(entry.remainder, newer.remainder)
            if step is not None and (entry.replaced_from is None or step < entry.replaced_from):
                entry = replace(entry, replaced_from=step)
        placed.append(entry)
    return placed


def _with_true_steps(log: Log, all_logs: Sequence[Log]) -> Log:
    """Replace a log's inferred steps, which only count its rows, with true steps where possible.

    The true steps come from the longest log that has them, or else from those that a progress bar announced.
    """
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
    """Tell whether steps rise at a constant interval, apart from the first gap and the last.

    If they do, they are the steps of training rows alone. An evaluation among them would break the pattern.
    """
    gaps = np.diff(steps)
    return bool((gaps > 0).all()) and len(set(gaps[1:-1].tolist())) <= 1


def _restart_steps(placed: Sequence[PlacedLog]) -> list[int]:
    """List in order the steps at which a launch after the first began."""
    steps: set[int] = set()
    for entry in placed:
        steps.update(entry.remainder.restarts)
        if entry.replaced_from is not None:
            steps.add(entry.replaced_from)
    return sorted(steps)


def _cut_if_overtaken(entry: PlacedLog, placed: Sequence[PlacedLog], restarts: Sequence[int]) -> PlacedLog:
    """Mark a checkpoint's history as replaced if the job restarted after it was saved and is still behind it.

    A relaunch with the same seed repeats every value, so comparing values cannot detect it.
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
    """Return the part of a log that comes before `step`."""
    metrics = {name: series.before(step) for name, series in log.metrics.items() if series.first_step < step}
    first_launch, *later_launches = log.launches
    launches = (first_launch, *(launch for launch in later_launches if launch.first_step < step))
    return replace(log, metrics=metrics, rows=log.rows.before(step), launches=launches)


def _count_replaced_rows(placed: Sequence[PlacedLog]) -> int:
    """Count the rows that later launches replaced.

    Several formats may hold the same rows, so the largest count of any one format is returned.
    """
    rows_by_format: Counter[Format] = Counter()
    for entry in placed:
        rows_by_format[entry.log.format] += (
            entry.log.replaced_rows + len(entry.log.rows) - len(entry.remainder.rows)
        )
    return max(rows_by_format.values(), default=0)


def _present_step(current: Sequence[Log]) -> int | None:
    """Return the step that the run is at: normally the furthest step of any current log.

    If the newest console's progress bar is behind the rows, a relaunch is redoing steps, and the bar's step
    is returned.
    """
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
    """Return the index of the launch that `last_step` belongs to. Launch 0 comes before the first restart."""
    return bisect_left(restarts, last_step + 1)


def _describe_launches(placed: Sequence[PlacedLog], restarts: Sequence[int]) -> list[Launch]:
    """Make a `Launch` for the run's start and for each restart, filled in from every log that covers it."""
    first_step = min((entry.log.launches[0].first_step for entry in placed if len(entry.log.rows)), default=0)
    launches = [Launch(step, step) for step in (first_step, *restarts)]
    for entry in reversed(placed):
        for own_launch, last_shown_step in _own_launches(entry):
            index = _launch_index(restarts, last_shown_step)
            launches[index] = _with_facts_from_log(launches[index], own_launch, entry)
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


def _with_facts_from_log(launch: Launch, as_logged: Launch, entry: PlacedLog) -> Launch:
    """Return `launch` with what one log records of it added. `as_logged` is that log's own version."""
    home = entry.found.home
    return replace(
        launch,
        last_step=max(launch.last_step, as_logged.last_step),
        settings={**launch.settings, **known_settings(as_logged.settings)},
        started_at=launch.started_at or _first_row_timestamp(entry.remainder.rows, launch, as_logged),
        output_folder=home.path if home.is_output_folder else launch.output_folder,
    )


def known_settings(settings: Settings) -> dict[str, Setting]:
    """Drop the settings whose value only says that they were not set."""
    return {name: value for name, value in settings.items() if value != NOT_SET}


def _first_row_timestamp(rows: Series, launch: Launch, as_logged: Launch) -> float | None:
    """Return the timestamp of a launch's first row, or None if this log lacks that row or its timestamp."""
    if as_logged.first_step > launch.first_step:
        return None
    moment = rows.at(launch.first_step)
    if moment is not None and moment > EARLIEST_TIMESTAMP:
        return moment
    return None
