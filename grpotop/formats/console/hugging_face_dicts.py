"""Records the dicts that Hugging Face's trainer prints, such as `{'loss': 0.1, ..., 'epoch': 0.5}`.

Dicts that a model or a reward function printed can look similar, and are left out.
"""

import numpy as np

from grpotop.formats.console.dict_steps import DictSteps
from grpotop.formats.console.progress_bars import BarLine, BarPosition, ProgressBar, ProgressBars
from grpotop.formats.console.stage import Stage
from grpotop.formats.console.step_offsets import StepOffsets
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.vocabulary import (
    EPOCH,
    EVAL_PREFIX,
    LEARNING_RATE,
    OWN_STEP_KEYS,
    REWARD,
    RUNTIME,
    STEP_WORDS,
    STEPS_PER_SECOND,
    is_closing,
    names_training,
)
from grpotop.limits import MAX_STEP
from grpotop.model.terms import Role
from grpotop.parsing import Row, as_number
from grpotop.trainers.settings import STEP_LIMIT
from grpotop.trainers.trl import TRL

_LOSSES = frozenset(TRL.roles[Role.LOSS])
_FEWEST_KEYS = 3  # Even the shortest row has a loss, a learning rate and an epoch.


class HuggingFaceDicts:
    def __init__(self, builder: LogBuilder, bars: ProgressBars, offsets: StepOffsets, stage: Stage) -> None:
        self._builder = builder
        self._bars = bars
        self._offsets = offsets
        self._stage = stage
        self._launch = DictSteps(ProgressBar())
        self._pending_rows: list[Row | None] = []
        """Dicts that were printed while the bar was blanked. The bar's redraw will show their step."""
        self._prints_learning_rate = False
        self._last_training_keys: set[str] = set()
        self._was_lone_dict_at_end = False
        """Whether the file ended in one dict after a blanked bar, and the bar has not been redrawn since."""
        self._step_assumed_at_end: int | None = None
        """The step that was assumed for the file's last dicts, until the bar's redraw shows the true one."""
        self.has_misread_end = False
        """Whether the file must be read again, because what followed its end has disproved an assumption.

        Either the lone dict was the first of a buffered batch, or the redraw showed another step.
        """

    @property
    def has_pending_training_row(self) -> bool:
        """Whether a dict that is surely one of the trainer's rows is waiting for the bar's redraw."""
        row = self._pending_rows[-1] if self._pending_rows else None
        if row is None:
            return False
        return LEARNING_RATE in row and len(row) >= _FEWEST_KEYS and not _LOSSES.isdisjoint(row)

    def add(self, row: Row | None) -> None:
        """Record a printed dict, or queue it until the bar is redrawn. None means that it was damaged."""
        if self._was_lone_dict_at_end:
            self.has_misread_end = True
        if self._bars.is_blanked:
            self._pending_rows.append(row)
        else:
            self._record(row)

    def draw_bar(self, line: BarLine) -> ProgressBar:
        """Apply one drawing of a bar, and return that bar. The caller then calls `record_pending`."""
        self._was_lone_dict_at_end = False
        if self._step_assumed_at_end not in (None, line.step):
            self.has_misread_end = True
        self._step_assumed_at_end = None
        unused_mark_count = len(self._launch.bar.unused_marks)
        bar = self._bars.draw(line, len(self._pending_rows), self._builder.settings.get(STEP_LIMIT))
        if bar is self._launch.bar:
            self._launch.handle_redraw(unused_mark_count)
        return bar

    def record_pending(self) -> None:
        for row in self._pending_rows:
            self._record(row)
        self._pending_rows.clear()

    def finish(self) -> None:
        """Record the pending dicts at the end of the file, where no redraw shows their step."""
        bar = self._bars.last_drawn
        if not self._pending_rows or bar is None:
            return
        position = bar.position
        is_lone_dict = len(self._pending_rows) == 1
        if is_lone_dict and self.has_pending_training_row and bar is self._launch.bar:
            position = self._launch.likely_next_position()
        bar.add_mark(position, len(self._pending_rows))
        self._bars.is_blanked = False
        self._was_lone_dict_at_end = is_lone_dict
        self._step_assumed_at_end = position.step
        self.record_pending()

    def _record(self, row: Row | None) -> None:
        """Classify a dict and add it to the log. A damaged dict, given as None, only uses up its mark."""
        if row is None:
            self._launch_for({}, is_training=False).skip_damaged_row()
            return
        _rename_loop_counter(row)
        has_loss = not _LOSSES.isdisjoint(row)
        # A reward alone makes a training row only in a console that has shown no learning rate.
        is_training = has_loss or (REWARD in row and not self._prints_learning_rate)
        if self._is_imitation(row, is_training=is_training):
            return
        if is_training:
            self._prints_learning_rate |= LEARNING_RATE in row
            self._stage.trainer = TRL
        self._stage.clear_next_stage()
        if _has_own_step(row):
            self._offsets.record_row(self._builder.add(row))
        else:
            self._record_without_step(row, is_training=is_training)

    def _is_imitation(self, row: Row, *, is_training: bool) -> bool:
        """Tell whether a dict lacks the trainer's usual keys, as one from a reward function does."""
        is_short = len(row) < _FEWEST_KEYS
        lacks_learning_rate = self._prints_learning_rate and LEARNING_RATE not in row
        if is_training and (is_short or lacks_learning_rate):
            return True
        if EPOCH in row or LEARNING_RATE in row:
            return False
        return is_short or not self._is_row_of_custom_loop(row)

    def _is_row_of_custom_loop(self, row: Row) -> bool:
        """Tell whether a dict with no epoch and no learning rate is a row of a hand-written loop.

        An example is `{'step': 3, 'reward': 0.5, 'kl': 0.01}`. Such dicts count only while the console has
        shown none of the trainer's own rows.
        """
        if self._prints_learning_rate or self._launch.row_steps:
            return False
        return _has_own_step(row) and any(map(names_training, row))

    def _record_without_step(self, row: Row, *, is_training: bool) -> None:
        """Work out the step of a dict from the progress bar, and add the dict to the log at that step."""
        launch = self._launch_for(row, is_training=is_training)
        if launch.check_for_duplicate(row):
            return
        if is_training:
            position = self._place_training_row(row, launch)
        elif is_closing(row) or _is_evaluation(row):
            position = launch.place_evaluation()
        else:
            position = launch.place_extra_row()
        if position is None:
            return
        self._builder.add(row, position.step, position.elapsed_seconds)
        # A marked bar has already recorded this step's offset. Its dict may arrive much later from stdout's
        # buffer, and must not count as new progress.
        if not launch.bar.was_ever_marked:
            self._offsets.record_row(position.step)
        self._update_inferred_steps(launch, row)

    def _launch_for(self, row: Row, *, is_training: bool) -> DictSteps:
        """Return the launch that a row belongs to: the current one, or a new one if the bar has changed.

        A new launch becomes the current one only in `_place_training_row`. If another bar merely continues
        the current launch, that launch is switched over to it here.
        """
        bar = self._bars.likeliest_bar_for_row()
        if bar is None or bar is self._launch.bar:
            return self._launch
        if bar.was_ever_marked or not self._launch.row_steps:
            return DictSteps(bar)
        if is_training:
            if self._launch.is_restart(row, bar):
                return DictSteps(bar)
            self._launch.switch_bar_if_ahead(bar)
        return self._launch

    def _place_training_row(self, row: Row, launch: DictSteps) -> BarPosition | None:
        """Find the position of a training row, and make `launch` the current launch.

        Return None if the row has no mark to match, in which case it is not recorded.
        """
        position = launch.place_training_row(row)
        if position:
            self._last_training_keys = set(row)
            if len(launch.row_steps) == 1:
                self._builder.relaunch(position.step)
        elif row.keys() == self._last_training_keys:
            # The row has exactly the keys of the last training row, so the trainer did print it, and a mark
            # must be missing from the file. Rows since that mark may have been given the next row's step.
            self._builder.skipped += 1
            launch.has_mismatched_marks = True
        self._launch = launch
        # The bar that training rows are matched to is, by definition, the training bar.
        self._bars.training_bar = launch.bar
        self._builder.steps_inferred = launch.are_inferred
        return position

    def _update_inferred_steps(self, launch: DictSteps, row: Row) -> None:
        """Recompute the launch's inferred steps after `row` was added, and renumber the log to match.

        If `row` is the closing summary, also mark the launch as closed.
        """
        final_step = None
        if is_closing(row):
            launch.is_closed = True
            final_step = self._final_step(launch, row)
        former_steps = launch.respace_rows(final_step)
        if former_steps:
            self._builder.flush()
            self._builder.history.renumber(np.array(former_steps), np.array(launch.row_steps))

    def _final_step(self, launch: DictSteps, summary: Row) -> float | None:
        """Find the step that training ended on, from its bar, its limit or else its closing summary."""
        seconds = as_number(summary.get(RUNTIME)) or 0
        steps_per_second = as_number(summary.get(STEPS_PER_SECOND)) or 0
        limit = as_number(self._builder.settings.get(STEP_LIMIT))
        step = launch.bar.total or limit or seconds * steps_per_second
        return step if 0 < step < MAX_STEP else None


def _has_own_step(row: Row) -> bool:
    return not OWN_STEP_KEYS.isdisjoint(row)


def _is_evaluation(row: Row) -> bool:
    return len(row) >= _FEWEST_KEYS and any(key.startswith(EVAL_PREFIX) for key in row)


def _rename_loop_counter(row: Row) -> None:
    """Rename a field such as `'iteration': '15/200'` to `step`, in place."""
    step_key, *other_words = STEP_WORDS
    for word in other_words:
        if word in row and "/" in str(row[word]):
            row[step_key] = row.pop(word)
