"""Chooses which of a console's custom records are the training log.

Inference engines and models print steps and numbers too. So records are grouped by *shape*, which is the name
of their counter and of their first value. A shape is trusted only once it has recurred with a higher step,
and only while its step seldom goes down.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from grpotop.formats.console import CONSOLE
from grpotop.formats.console.custom_markers import BAR_COUNTER, LINE_COUNTER
from grpotop.interpret.is_a_run import looks_like_training, training_evidence
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.vocabulary import is_training_metric, names_training
from grpotop.model.log import Log
from grpotop.model.series import Series
from grpotop.parsing import Row
from grpotop.trainers.settings import STEP_LIMIT

# These two limits bound memory. They and the thresholds below are our own choice.
_MOST_SHAPES = 64
_MOST_NAMES = 2000
# A step counter falls at each relaunch. One that falls more often than these limits allow is counting
# something else, such as the turns of an episode. A short log may have one fall for every two rises, up to
# three falls, and a long log one for every 25 rises.
_MOST_EARLY_FALLS = 3
_RISES_PER_EARLY_FALL = 2
_RISES_PER_FALL = 25
# When shapes are ranked, each fall cancels this many rises.
_RISES_THAT_A_FALL_COSTS = 10
# Lines with no step cannot show that they count up, so it takes this many to be trusted.
_FEWEST_COUNTED_LINES = 3
# A model's worked answer mostly has only one or two integers in each of its steps.
_MOST_NUMBERS_IN_ARITHMETIC = 2


class ShapeKey(NamedTuple):
    counter: str
    first_name: str
    """The name of a record's first value. The other names may vary from record to record."""
    is_evaluation: bool


class _ShapeRank(NamedTuple):
    """The criteria for choosing the training log among shapes, compared in this order."""

    is_training: bool
    has_reward: bool
    has_steps: bool
    is_printed_as_lines: bool
    has_update: bool
    steadiness: int


class Shape:
    """The records that have one counter and one first name."""

    def __init__(self, key: ShapeKey) -> None:
        self.key = key
        self.builder = LogBuilder(CONSOLE)
        self.builder.steps_inferred = self.is_counted
        self.record_count = 0
        self.has_number: dict[str, bool] = {}
        """For each name, whether its value has ever been a number."""
        self.rises = 0
        """How many records had a higher step than the one before. `falls` counts those with a lower step."""
        self.falls = 0
        self.is_known_format = False
        """Whether it has a known trainer's heading or metrics, in which case one record is enough."""
        self._last_step: int | None = None
        self._measures_training = False

    @property
    def is_counted(self) -> bool:
        """Whether its records have no step, and are numbered from 1."""
        return self.key.counter == LINE_COUNTER

    @property
    def recurs(self) -> bool:
        """Whether the shape's step has risen, and has fallen no more often than relaunches would explain."""
        if self.is_counted:
            return self.record_count >= _FEWEST_COUNTED_LINES
        if self.is_known_format:
            return True
        allowed_early_falls = min(_MOST_EARLY_FALLS, self.rises // _RISES_PER_EARLY_FALL)
        return self.rises > 0 and self.falls <= max(allowed_early_falls, self.rises // _RISES_PER_FALL)

    @property
    def is_trusted(self) -> bool:
        return self._measures_training and self.recurs

    @property
    def is_evaluation(self) -> bool:
        return not any(map(is_training_metric, self.has_number))

    @property
    def gives_training_reward(self) -> bool:
        return self.is_trusted and self.rank().has_reward

    def rank(self) -> _ShapeRank:
        has_reward, has_update = training_evidence(self.has_number)
        return _ShapeRank(
            is_training=not self.is_evaluation,
            has_reward=has_reward,
            has_steps=not self.is_counted,
            is_printed_as_lines=self.key.counter != BAR_COUNTER,
            has_update=has_update,
            steadiness=self.rises - _RISES_THAT_A_FALL_COSTS * self.falls,
        )

    def add(self, row: Row, step: int, limit: int | None) -> None:
        """Add a record to the shape's log, and update the statistics that decide whether it is trusted."""
        if self._last_step is not None:
            self.rises += step > self._last_step
            self.falls += step < self._last_step
        self._last_step = step
        self.record_count += 1
        if len(self.has_number) < _MOST_NAMES:
            for name, value in row.items():
                self.has_number[name] = value is not None or self.has_number.get(name, False)
        if not self._measures_training and self._is_more_than_arithmetic(row):
            self._measures_training = any(map(names_training, self.has_number))
        self.builder.settings = {STEP_LIMIT: limit} if limit else {}
        self.builder.add({name: value for name, value in row.items() if name in self.has_number}, step)

    def belongs_in_log_of(self, main: "Shape") -> bool:
        """Tell whether this shape's metrics should be merged into the log of the `main` shape.

        It must use the same counter, and its step must not fall more often. A trusted shape or an evaluation
        is then merged, unless its lines are counted. Any other must recur more than half as often as `main`.
        """
        if self.key.counter != main.key.counter or self.falls > main.falls:
            return False
        if self.is_counted:
            return abs(self.record_count - main.record_count) <= 1  # Otherwise their numbers do not line up.
        if self.is_trusted or self.is_evaluation:
            return True
        return self.recurs and 2 * self.rises > main.rises

    def _is_more_than_arithmetic(self, row: Row) -> bool:
        """Tell a line of metrics from a line of a model's worked answer, such as `Step 2: score = 12`.

        Metrics are many, or include a fraction.
        """
        if sum(self.has_number.values()) > _MOST_NUMBERS_IN_ARITHMETIC:
            return True
        return any(isinstance(value, float) and not value.is_integer() for value in row.values())


class Shapes:
    def __init__(self) -> None:
        self._shapes: dict[ShapeKey, Shape] = {}

    def get(self, key: ShapeKey) -> Shape:
        """Return the shape with this key, creating it if needed. At the limit, the weakest is evicted."""
        if key not in self._shapes:
            if len(self._shapes) == _MOST_SHAPES:
                least = min(
                    self._shapes.values(), key=lambda shape: (shape.is_trusted, shape.rises - shape.falls)
                )
                del self._shapes[least.key]
            self._shapes[key] = Shape(key)
        return self._shapes[key]

    def any_ends_with(self, name: str) -> bool:
        """Tell whether the records of any shape end with this name."""
        return any(next(reversed(shape.has_number)) == name for shape in self._shapes.values())

    def has_reward_with_steps(self) -> bool:
        return any(shape.gives_training_reward and not shape.is_counted for shape in self._shapes.values())

    def flush(self) -> None:
        for shape in self._shapes.values():
            shape.builder.flush()

    def log(self) -> Log | None:
        """Return the log of the best trusted shape, merged with related shapes.

        Return None if none is trusted.
        """
        trusted = [shape for shape in self._shapes.values() if shape.is_trusted]
        if not trusted:
            return None
        main = max(trusted, key=Shape.rank)
        log = main.builder.log()
        for other in self._shapes.values():
            if other is not main and other.belongs_in_log_of(main):
                log = _with_metrics_of(other, log)
        if main.is_counted:
            log = _on_steps_of_other_lines(log, trusted)
        text_fields = [name for name, has_number in main.has_number.items() if not has_number]
        return replace(log, looks_like_training=looks_like_training(log, text_fields))


def _on_steps_of_other_lines(counted: Log, shapes: Sequence[Shape]) -> Log:
    """Give counted lines the steps of other lines that are printed just as often, and add their metrics."""
    for shape in shapes:
        stepped = shape.builder.log()
        if shape.is_counted or shape.is_evaluation or abs(len(stepped.rows) - len(counted.rows)) > 1:
            continue
        paired_rows = min(len(stepped.rows), len(counted.rows))
        metrics = dict(stepped.metrics)
        for name, series in counted.metrics.items():
            paired = series.before(paired_rows + 1)
            if len(paired):
                metrics.setdefault(name, Series(stepped.rows.steps[paired.steps - 1], paired.values))
        return replace(stepped, metrics=metrics)
    return counted


def _with_metrics_of(shape: Shape, log: Log) -> Log:
    """Add the metrics of `shape` that `log` lacks, up to one step after the log's last step."""
    running_step = (log.last_step or 0) + 1
    metrics = dict(log.metrics)
    shape.builder.flush()
    for name, series in shape.builder.history.metrics.items():
        kept = series.before(running_step + 1)
        if len(kept):
            metrics.setdefault(name, kept)
    return replace(log, metrics=metrics)
