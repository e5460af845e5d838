"""Records rows that are printed with their step: `step:12 - a/b:0.5 - ...`, or `Global step 12: {...}`."""

from grpotop.formats.console.progress_bars import ProgressBars
from grpotop.formats.console.stage import Stage
from grpotop.formats.console.step_offsets import StepOffsets
from grpotop.formats.console.trainer_lines import Form, TrainerLine
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.vocabulary import is_metric, is_training_metric
from grpotop.parsing import Row
from grpotop.trainers.record import Counts

# A trainer's lines of pairs all have much the same keys, whereas a model that imitates one writes few. So a
# line is suspiciously short if it has under two pairs, or under a third of the usual number. Our own choice.
_FEWEST_PAIRS = 2
_SHORT_LINE_DIVISOR = 3
# A bar that counts steps is hardly ever more than this far ahead of the latest row.
_MOST_STEPS_AHEAD = 2


class NumberedRows:
    def __init__(self, builder: LogBuilder, bars: ProgressBars, offsets: StepOffsets, stage: Stage) -> None:
        self.is_bar_running_ahead = False
        """Whether the progress bar is well ahead of the rows, and so cannot be counting steps.

        A trainer that resamples until its batch is full advances the bar at each attempt.
        """
        self._builder = builder
        self._bars = bars
        self._offsets = offsets
        self._stage = stage
        self._last_complete_keys: tuple[str, ...] = ()
        """The keys of the last complete line of training pairs."""
        self._pending_short_line: TrainerLine | None = None
        """A suspiciously short line, which is held back until a second one confirms it."""
        self._rollout: int | None = None

    def add(self, line: TrainerLine, row: Row) -> None:
        """Add the row of a parsed line to the log, unless it looks like a model's imitation."""
        step = line.step
        if line.form is Form.LABELLED_DICT:
            step = self._step_of_dict(line)
            row = {name: value for name, value in row.items() if is_metric(name)}
        elif not self._validate_pairs(line, row):
            return
        self._offsets.record_row(self._builder.add(row, step))
        self._stage.trainer = line.trainer
        self._stage.clear_next_stage()

    def ends_with_usual_key(self, row: Row) -> bool:
        """Tell whether a row of pairs ends with the same key as the last complete line did."""
        return bool(self._last_complete_keys) and next(reversed(row)) == self._last_complete_keys[-1]

    def _step_of_dict(self, line: TrainerLine) -> int | None:
        """Return the step of a labelled dict, and remember the number of the latest rollout.

        Some trainers number rollouts and optimizer updates separately. An update gets its rollout's step.
        """
        if line.counts is Counts.ROLLOUTS:
            self._rollout = line.step
        if line.counts is Counts.UPDATES and self._rollout is not None:
            return self._rollout
        return line.step

    def _validate_pairs(self, line: TrainerLine, row: Row) -> bool:
        """Decide whether to record a line of pairs, and update the state that is learned from such lines.

        If other output interrupted the line, its last value may be cut short, and is removed from `row`.
        """
        was_interrupted = line.rest and self._last_complete_keys and not self.ends_with_usual_key(row)
        if was_interrupted:
            self._builder.skipped += 1
            row.popitem()
            return not self._is_short(row)
        if not any(map(is_training_metric, row)):
            return True  # An evaluation may have any number of keys.
        if self._is_short(row) and not self._confirm_or_hold_short_line(line, row):
            return False
        self._last_complete_keys = tuple(row)
        self._pending_short_line = None
        self._builder.finished = False  # A training row after the final message means that training goes on.
        self._compare_bar_with(line.step)
        return True

    def _compare_bar_with(self, row_step: int | None) -> None:
        """Set `is_bar_running_ahead` from the step of the latest row."""
        bar = self._bars.training_bar
        if bar and row_step is not None:
            self.is_bar_running_ahead = bar.position.step > row_step + _MOST_STEPS_AHEAD

    def _is_short(self, row: Row) -> bool:
        usual_length = sum(map(is_training_metric, self._last_complete_keys))
        return len(row) < max(_FEWEST_PAIRS, usual_length // _SHORT_LINE_DIVISOR)

    def _confirm_or_hold_short_line(self, line: TrainerLine, row: Row) -> bool:
        """Hold back a short line, and tell whether it confirms the one that was held back before.

        Two short lines with the same keys and different steps are real, as after a relaunch that logs fewer
        metrics. The earlier line is then added to the log here, and the caller adds this one.
        """
        first = self._pending_short_line
        self._pending_short_line = line
        if first is None or first.row is None:
            return False
        if first.row.keys() != row.keys() or first.step == line.step:
            return False
        self._builder.add(first.row, first.step)
        return True
