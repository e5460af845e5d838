"""Records the dicts that Hugging Face's trainer prints, and leaves out those that only look like them."""

import numpy as np

from grpotop.formats.console.dict_steps import DictSteps
from grpotop.formats.console.progress_bars import BarLine, Moment, ProgressBar, ProgressBars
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
        self._waiting: list[Row | None] = []
        """Dicts that were printed while the bar was blanked. Its redraw will have their step."""
        self._prints_learning_rate = False
        self._last_training_keys: set[str] = set()

    def take(self, row: Row | None) -> None:
        """Take a printed dict. None stands for one that could not be parsed."""
        if self._bars.is_blanked:
            self._waiting.append(row)
        else:
            self._record(row)

    def draw(self, line: BarLine) -> ProgressBar:
        """Draw a bar, which is a mark if dicts were printed under it, and return it."""
        spare_marks = len(self._launch.bar.marks)
        bar = self._bars.draw(line, len(self._waiting), self._builder.settings.get(STEP_LIMIT))
        if bar is self._launch.bar:
            self._launch.note_redraw(spare_marks)
        return bar

    def record_waiting(self) -> None:
        for row in self._waiting:
            self._record(row)
        self._waiting.clear()

    def finish(self) -> None:
        """Record the dicts that still wait. No redraw is coming, so the bar before them must do."""
        if self._waiting and self._bars.last_drawn:
            self._bars.last_drawn.mark(len(self._waiting))
            self._bars.is_blanked = False
            self.record_waiting()

    def _record(self, row: Row | None) -> None:
        if row is None:
            self._launch_of({}, is_training=False).skip_damaged_row()
            return
        _rename_loop_counter(row)
        is_training = not _LOSSES.isdisjoint(row) or (REWARD in row and not self._prints_learning_rate)
        if self._is_imitation(row, is_training=is_training):
            return
        if is_training:
            self._prints_learning_rate |= LEARNING_RATE in row
            self._stage.trainer = TRL
        self._stage.note_row()
        if _has_own_step(row):
            self._offsets.note_row(self._builder.add(row))
        else:
            self._record_without_step(row, is_training=is_training)

    def _is_imitation(self, row: Row, *, is_training: bool) -> bool:
        """Tell whether a model or a reward function printed a dict. Theirs lack the trainer's keys."""
        is_short = len(row) < _FEWEST_KEYS
        lacks_learning_rate = self._prints_learning_rate and LEARNING_RATE not in row
        if is_training and (is_short or lacks_learning_rate):
            return True
        if EPOCH in row or LEARNING_RATE in row:
            return False
        return is_short or not self._is_scripts_own_row(row)

    def _is_scripts_own_row(self, row: Row) -> bool:
        """Tell whether a dict with no epoch and no learning rate is a row, for want of any better ones."""
        if self._prints_learning_rate or self._launch.row_steps:
            return False
        return _has_own_step(row) and any(map(names_training, row))

    def _record_without_step(self, row: Row, *, is_training: bool) -> None:
        launch = self._launch_of(row, is_training=is_training)
        if launch.is_repeat(row):
            return
        if is_training:
            moment = self._place_training_row(row, launch)
        elif is_closing(row) or _is_evaluation(row):
            moment = launch.place_evaluation()
        else:
            moment = launch.place_extra_row()
        if moment is None:
            return
        self._builder.add(row, moment.step, moment.elapsed_seconds)
        if not launch.bar.is_marked:  # Otherwise the bar has told of this step, and a late row is no news.
            self._offsets.note_row(moment.step)
        self._respace(launch, row)

    def _launch_of(self, row: Row, *, is_training: bool) -> DictSteps:
        """Return the present launch, or a new one if a row belongs to another bar."""
        bar = self._bars.likeliest_for_a_row()
        if bar is None or bar is self._launch.bar:
            return self._launch
        if bar.is_marked or not self._launch.row_steps:
            return DictSteps(bar)
        if is_training:
            if self._launch.is_restart(row, bar):
                return DictSteps(bar)
            self._launch.follow_if_ahead(bar)
        return self._launch

    def _place_training_row(self, row: Row, launch: DictSteps) -> Moment | None:
        moment = launch.place_training_row(row)
        if moment:
            self._last_training_keys = set(row)
            if len(launch.row_steps) == 1:
                self._builder.relaunch(moment.step)
        elif row.keys() == self._last_training_keys:
            # No imitation is this good. So a mark was lost, and the rows since then may be a place off.
            self._builder.skipped += 1
            launch.is_doubtful = True
        self._launch = launch
        self._bars.trainers = launch.bar
        self._builder.steps_inferred = launch.are_inferred
        return moment

    def _respace(self, launch: DictSteps, row: Row) -> None:
        """Move the rows that were only counted, now that one more is known."""
        final_step = None
        if is_closing(row):
            launch.is_closed = True
            final_step = self._final_step(launch, row)
        former_steps = launch.respace(final_step)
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
    """Give the name of the step to a field such as `'iteration': '15/200'`."""
    step_key, *other_words = STEP_WORDS
    for word in other_words:
        if word in row and "/" in str(row[word]):
            row[step_key] = row.pop(word)
