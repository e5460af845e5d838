"""Puts the dicts that Hugging Face's trainer prints on their steps, which only its bar tells."""

import math

import numpy as np

from grpotop.formats.console.bars import Bars
from grpotop.formats.console.lines import BarLine
from grpotop.formats.console.progress import ProgressMarks
from grpotop.formats.console.steps import BarLife, Moment
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.vocabulary import (
    EPOCH,
    EVAL_PREFIX,
    LEARNING_RATE,
    OWN_STEP_KEYS,
    REWARD,
    RUNTIME,
    STEPS_PER_SECOND,
    is_closing,
)
from grpotop.limits import MAX_STEP
from grpotop.model.terms import Role
from grpotop.parsing import Row, as_number
from grpotop.trainers.settings import STEP_LIMIT
from grpotop.trainers.trl import TRL

LOSSES = TRL.roles[Role.LOSS]


class TrainerDicts:
    def __init__(self, recorder: LogBuilder, bars: Bars, progress: ProgressMarks) -> None:
        self.has_training_row = False
        self.is_bar_blanked = False
        """tqdm blanks its bar before it prints a dict, and then redraws it with that dict's step."""
        self._recorder, self._bars, self._progress = recorder, bars, progress
        self._held: list[Row | None] = []  # They wait for the redraw.
        self._prints_learning_rate = False
        self._last_keys: set[str] = set()

    def take(self, row: Row | None) -> None:
        """None stands for one that could not be parsed."""
        if self.is_bar_blanked:
            self._held.append(row)
        else:
            self._record(row)

    def take_bar(self, bar: BarLine, *, may_be_closing: bool) -> None:
        total = self._recorder.settings.get(STEP_LIMIT)
        self._bars.draw(
            bar, after_blank=self.is_bar_blanked, dicts_since_blank=len(self._held), announced_total=total
        )
        if self._bars.trainers and self._bars.trainers.total == bar.total:
            self._progress.note_bar(bar.step, may_be_closing=may_be_closing)
        self._release_held()

    def finish(self) -> None:
        if self._held and self._bars.last_drawn:  # No redraw is coming, so the bar before must do.
            self._bars.last_drawn.mark(around_lone_dict=len(self._held) == 1)
            self._release_held()

    def _release_held(self) -> None:
        held, self._held, self.is_bar_blanked = self._held, [], False
        for row in held:
            self._record(row)

    def _record(self, row: Row | None) -> None:
        launch = self._bars.launch_for_dict()
        if row is None:
            if launch.marks:
                launch.marks.popleft()
            return
        has_loss = any(name in row for name in LOSSES)
        is_training = has_loss or (REWARD in row and not self._prints_learning_rate)
        if "/" in str(row.get("iteration")):
            row["step"] = row.pop("iteration")
        has_own_step = not OWN_STEP_KEYS.isdisjoint(row)
        if self._is_imitation(row, launch, is_training=is_training, has_own_step=has_own_step):
            return
        if not has_own_step and launch.is_repeat(row):
            return
        self._prints_learning_rate |= is_training and LEARNING_RATE in row
        self.has_training_row |= is_training
        if has_own_step:
            self._progress.note_row(self._recorder.add(row))
        elif moment := self._place(row, launch, is_training=is_training):
            self._recorder.add(row, moment.step, moment.elapsed_seconds)
            if not launch.marked:  # Otherwise the bar has told of this step, and a late row is no news.
                self._progress.note_row(moment.step)
            self._recount(launch, row)

    def _is_imitation(self, row: Row, launch: BarLife, *, is_training: bool, has_own_step: bool) -> bool:
        """Models and reward functions print dicts too, but not with the keys that this trainer does."""
        if is_training and (len(row) < 3 or (self._prints_learning_rate and LEARNING_RATE not in row)):
            return True
        if EPOCH in row or LEARNING_RATE in row:
            return False
        return not has_own_step or self._prints_learning_rate or bool(launch.row_steps) or len(row) < 3

    def _place(self, row: Row, launch: BarLife, *, is_training: bool) -> Moment | None:
        if is_training:
            moment = launch.place_training_row(as_number(row.get(EPOCH)))
            if moment and len(launch.row_steps) == 1:
                self._recorder.relaunch(moment.step)
            elif not moment and row.keys() == self._last_keys:
                # No imitation is this good, so a mark was lost, and the rows since may be a place off.
                self._recorder.skipped += 1
                launch.doubtful = True
            self._last_keys = set(row) if moment else self._last_keys
            self._bars.trainers, self._recorder.steps_inferred = launch, launch.inferred
            return moment
        if is_closing(row) or (len(row) > 2 and any(key.startswith(EVAL_PREFIX) for key in row)):
            return launch.place_evaluation()
        return launch.place_extra_row()

    def _recount(self, launch: BarLife, row: Row) -> None:
        final_step = None
        if is_closing(row):
            launch.closed = True
            factors = [as_number(row.get(key)) or 0 for key in (RUNTIME, STEPS_PER_SECOND)]
            final_step = (
                launch.total or as_number(self._recorder.settings.get(STEP_LIMIT)) or math.prod(factors)
            )
        if former := launch.recount(final_step if final_step and 0 < final_step < MAX_STEP else None):
            self._recorder.flush()
            self._recorder.history.renumber(np.array(former), np.array(launch.row_steps))
