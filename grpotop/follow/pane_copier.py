"""Copies what one launch prints to its tmux pane, and keeps what the copy cannot show: its bar and steps."""

import time
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from grpotop.errors import UnreadableError
from grpotop.follow.copies import copy_standing_for
from grpotop.formats.console import PANE
from grpotop.formats.console.trainer_lines import Form, parse_trainer_line
from grpotop.interpret.log_builder import with_problem
from grpotop.interpret.pane_steps import PaneSteps, PrintedDict
from grpotop.interpret.vocabulary import EPOCH, LEARNING_RATE, LOSS, OWN_STEP_KEYS, is_closing
from grpotop.jobs.panes import tmux
from grpotop.jobs.panes.transcript import NewLines, Transcript, only_training
from grpotop.model.job import TmuxPane
from grpotop.model.log import Bar, Log
from grpotop.model.series import median
from grpotop.parsing import as_number

# After the first capture, only this much of a long history is taken, unless more than that is new. It is
# tmux's default limit.
_RECENT_ROWS = 2000


class PaneCopier:
    def __init__(self, pane: TmuxPane) -> None:
        self.pane = pane
        self.steps = PaneSteps()
        self.has_ended = False
        """Whether the trainer has ended, and its last lines have been taken. Then reading stops."""
        self._copy = copy_standing_for(pane.path)
        self._transcript = Transcript(pane.programs)
        self._last_capture: tmux.Capture | None = None
        self._is_in_foreground = tmux.is_trainer_in_foreground(pane)
        self._gap_offsets: list[int] = []

    @property
    def version(self) -> object:
        """A value that changes whenever `with_pane_details` would add something different to a log."""
        return self._transcript.activity, self.has_ended, self.steps.are_inferred

    def update(self) -> None:
        """Add the pane's new lines to the copy. Raise `UnreadableError` if tmux fails."""
        if self.has_ended:
            return
        if not tmux.has_trainer_ended(self.pane):
            capture = self._capture()
            # Only if the trainer is still there after the capture are all the new lines surely its own.
            is_in_foreground = tmux.is_trainer_in_foreground(self.pane)
            if not tmux.has_trainer_ended(self.pane):
                self._take(capture, is_in_foreground=is_in_foreground)
                return
        self.has_ended = True
        if self._last_capture:
            with suppress(UnreadableError, OSError):  # The pane may have closed with its trainer.
                self._take(self._capture(), is_in_foreground=self._is_in_foreground)

    def with_pane_details(self, log: Log) -> Log:
        """Add the pane's bar, and what is known of the steps and of lost rows, to the log of the copy."""
        log = replace(
            log,
            format=PANE,
            launch_id=f"{self.pane.path.parent}#{self.pane.pid}@{self.pane.started_at:.0f}",
            has_job_ended=self.has_ended,
            steps_inferred=log.steps_inferred or self.steps.are_inferred,
            latest_activity=log.latest_activity + self._transcript.activity.encode(),
        )
        bar = self._transcript.bar
        if bar and self._counts_steps(bar.step, log):
            log = replace(log, bar=Bar(bar.step, bar.total, bar.seconds_per_step))
        for problem in self._lost_rows(log):
            log = with_problem(log, problem)
        return log

    def _counts_steps(self, bar_step: int, log: Log) -> bool:
        """Tell whether the pane's bar counts the log's steps. A script's own may count batches or epochs."""
        gave_the_rows_their_steps = bool(self.steps.by_offset)
        is_at_last_row = abs(bar_step - (log.last_step or 0)) <= 1
        return gave_the_rows_their_steps or is_at_last_row or not log.metrics

    def _capture(self) -> tmux.Capture | None:
        if self._last_capture:
            recent = tmux.capture(self.pane, _RECENT_ROWS)
            if recent is None or recent == self._last_capture or self._transcript.overlaps(recent):
                return recent
        return tmux.capture(self.pane, most_rows=None)

    def _take(self, capture: tmux.Capture | None, *, is_in_foreground: bool) -> None:
        if capture is None or capture == self._last_capture:
            return
        if self._last_capture is None:
            new = self._transcript.take_first(capture, time.time() - self.pane.started_at)
        else:
            new = self._transcript.take_next(capture, has_ended=self.has_ended and is_in_foreground)
        if not (is_in_foreground and self._is_in_foreground):
            new = replace(new, lines=only_training(new.lines))
        self._is_in_foreground = is_in_foreground
        self._append(new)
        if self._last_capture is None:  # The trainer may have printed nothing for hours.
            self._copy.set_modified_at(max(tmux.last_written_at(self.pane), self.pane.started_at))
        else:
            self._copy.set_modified_at(time.time())
        self._last_capture = capture

    def _append(self, new: NewLines) -> None:
        """Add lines to the copy, after working out the steps of the dicts among them."""
        if new.follows_a_gap:
            self.steps.begin_stretch()
            self._gap_offsets.append(self._copy.size)
        data = bytearray()
        dicts = []
        for line in new.lines:
            printed = _printed_dict(line, offset=self._copy.size + len(data))
            if printed:
                dicts.append(printed)
            data += f"{line}\n".encode(errors="replace")
        bar = self._transcript.bar
        if bar and self._transcript.is_bar_in_view:
            self.steps.add(dicts, bar.step, bar.total, has_seen_start=self._transcript.has_seen_start)
        else:
            self.steps.add_without_bar(dicts)
        self._copy.append(bytes(data))

    def _lost_rows(self, log: Log) -> list[str]:
        """Say which rows had left the pane before they could be read."""
        steps = log.step_offsets.steps
        if not log.metrics or not len(steps):
            return []
        interval = int(median(np.diff(steps))) if len(steps) > 1 else 1
        problems = []
        if not self._transcript.has_seen_start and (steps[0] > interval or log.steps_inferred):
            problems.append(f"any rows before step {steps[0]} had already left the pane's history")
        for row in log.step_offsets.values.searchsorted(self._gap_offsets):
            if 0 < row < len(steps) and steps[row] - steps[row - 1] > interval:
                problems.append(
                    f"the rows between steps {steps[row - 1]} and {steps[row]} left the pane unread"
                )
        return list(dict.fromkeys(problems))


def _printed_dict(line: str, offset: int) -> PrintedDict | None:
    """Describe a line if it is one of Hugging Face's dicts, which have an epoch and no step."""
    parsed = parse_trainer_line(line) if f"'{EPOCH}'" in line else None
    if parsed is None or parsed.form is not Form.BARE_DICT or parsed.row is None:
        return None
    row = parsed.row
    epoch = as_number(row.get(EPOCH))
    if epoch is None or not 0 <= epoch < np.inf or not OWN_STEP_KEYS.isdisjoint(row):
        return None
    return PrintedDict(
        offset, epoch, is_training=LOSS in row and LEARNING_RATE in row, is_closing=is_closing(row)
    )
