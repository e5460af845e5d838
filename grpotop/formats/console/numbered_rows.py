"""Records the rows that a trainer prints after their step, as pairs or as a dict."""

from grpotop.formats.console.progress_bars import ProgressBars
from grpotop.formats.console.stage import Stage
from grpotop.formats.console.step_offsets import StepOffsets
from grpotop.formats.console.trainer_lines import Form, TrainerLine
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.vocabulary import is_metric, is_training_metric
from grpotop.parsing import Row
from grpotop.trainers.record import Counts

# A trainer's lines of pairs all have much the same keys, and a model's imitation has few. Our own choice.
_FEWEST_PAIRS = 2
_MOST_TIMES_SHORTER = 3
_MOST_STEPS_AHEAD = 2  # A bar that counts steps is hardly ever further ahead of the rows.


class NumberedRows:
    def __init__(self, builder: LogBuilder, bars: ProgressBars, offsets: StepOffsets, stage: Stage) -> None:
        self.bar_counts_steps = True
        """False for a trainer that samples again until its batch is full, and moves its bar at each try."""
        self._builder = builder
        self._bars = bars
        self._offsets = offsets
        self._stage = stage
        self._usual_keys: tuple[str, ...] = ()
        """The keys of the last whole line of pairs."""
        self._short_line: TrainerLine | None = None
        self._rollout: int | None = None

    def take(self, line: TrainerLine, row: Row) -> None:
        step = line.step
        if line.form is Form.LABELLED_DICT:
            step = self._step_of_dict(line)
            row = {name: value for name, value in row.items() if is_metric(name)}
        elif not self._accepts_pairs(line, row):
            return
        self._offsets.note_row(self._builder.add(row, step))
        self._stage.trainer = line.trainer
        self._stage.note_row()

    def ends_as_usual(self, row: Row) -> bool:
        """Tell whether a line of pairs has reached the key that the one before it ended with."""
        return bool(self._usual_keys) and next(reversed(row)) == self._usual_keys[-1]

    def _step_of_dict(self, line: TrainerLine) -> int | None:
        """Return a dict's step. Updates belong to the rollout before them."""
        if line.counts is Counts.ROLLOUTS:
            self._rollout = line.step
        if line.counts is Counts.UPDATES and self._rollout is not None:
            return self._rollout
        return line.step

    def _accepts_pairs(self, line: TrainerLine, row: Row) -> bool:
        """Tell whether a line of pairs is the trainer's own, and drop a value that may have been cut."""
        was_interrupted = line.rest and self._usual_keys and not self.ends_as_usual(row)
        if was_interrupted:
            self._builder.skipped += 1
            row.popitem()
            return not self._is_short(row)
        if not any(map(is_training_metric, row)):
            return True  # An evaluation may have any number of keys.
        if self._is_short(row) and not self._confirms_short_line(line, row):
            return False
        self._note_whole_line(line, row)
        return True

    def _note_whole_line(self, line: TrainerLine, row: Row) -> None:
        self._usual_keys = tuple(row)
        self._short_line = None
        self._builder.finished = False
        if line.step is not None and self._bars.trainers:
            self.bar_counts_steps = self._bars.trainers.now.step <= line.step + _MOST_STEPS_AHEAD

    def _is_short(self, row: Row) -> bool:
        usual_length = sum(map(is_training_metric, self._usual_keys))
        return len(row) < max(_FEWEST_PAIRS, usual_length // _MOST_TIMES_SHORTER)

    def _confirms_short_line(self, line: TrainerLine, row: Row) -> bool:
        """Tell whether this is the second such short line, as after a relaunch that logs less.

        If so, the first is recorded too. If not, this one is kept in mind.
        """
        first = self._short_line
        self._short_line = line
        if first is None or first.row is None:
            return False
        if first.row.keys() != row.keys() or first.step == line.step:
            return False
        self._builder.add(first.row, first.step)
        return True
