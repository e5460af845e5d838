"""Chooses which of a console's custom records are the training log.

Engines and models print steps and numbers too. So records are kept apart by their shape, and a shape is
trusted only once it has come again with a higher step, and seldom with a lower one.
"""

from dataclasses import replace
from typing import NamedTuple

from grpotop.formats.console import CONSOLE
from grpotop.formats.console.custom_markers import BAR_COUNTER
from grpotop.interpret.is_a_run import looks_like_training, training_evidence
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.vocabulary import is_training_metric, names_training
from grpotop.model.log import Log
from grpotop.parsing import Row
from grpotop.trainers.settings import STEP_LIMIT

# All of these are our own choice.
_MOST_SHAPES = 64
_MOST_NAMES = 2000
# A step that falls more often than these allow counts within episodes, and does not show relaunches.
_MOST_EARLY_FALLS = 3
_RISES_PER_EARLY_FALL = 2
_RISES_PER_FALL = 25
_RISES_THAT_A_FALL_COSTS = 10
_MOST_NUMBERS_IN_A_SUM = 2  # A model's sums are mostly in one or two whole numbers.


class ShapeKey(NamedTuple):
    counter: str
    first_name: str
    """The first name of a record. Later ones may come and go."""
    is_evaluation: bool


class _Worth(NamedTuple):
    """What makes a shape the training log, the weightiest first."""

    is_training: bool
    has_reward: bool
    is_printed_as_lines: bool
    has_update: bool
    steadiness: int


class Shape:
    """The records that have one counter and one first name."""

    def __init__(self, key: ShapeKey) -> None:
        self.key = key
        self.builder = LogBuilder(CONSOLE)
        self.has_number: dict[str, bool] = {}
        """For each name, whether its value has ever been a number."""
        self.rises = 0
        self.falls = 0
        self.is_declared = False
        """Whether it is in the form of a known trainer, and so need not come again to be believed."""
        self._last_step: int | None = None
        self._measures_training = False

    @property
    def recurs(self) -> bool:
        if self.is_declared:
            return True
        early_falls = min(_MOST_EARLY_FALLS, self.rises // _RISES_PER_EARLY_FALL)
        return self.rises > 0 and self.falls <= max(early_falls, self.rises // _RISES_PER_FALL)

    @property
    def is_trusted(self) -> bool:
        return self._measures_training and self.recurs

    @property
    def is_evaluation(self) -> bool:
        return not any(map(is_training_metric, self.has_number))

    def worth(self) -> _Worth:
        has_reward, has_update = training_evidence(self.has_number)
        return _Worth(
            is_training=not self.is_evaluation,
            has_reward=has_reward,
            is_printed_as_lines=self.key.counter != BAR_COUNTER,
            has_update=has_update,
            steadiness=self.rises - _RISES_THAT_A_FALL_COSTS * self.falls,
        )

    def add(self, row: Row, step: int, limit: int | None) -> None:
        if self._last_step is not None:
            self.rises += step > self._last_step
            self.falls += step < self._last_step
        self._last_step = step
        if len(self.has_number) < _MOST_NAMES:
            for name, value in row.items():
                self.has_number[name] = value is not None or self.has_number.get(name, False)
        if not self._measures_training:
            self._measures_training = self._is_more_than_a_sum(row) and any(
                map(names_training, self.has_number)
            )
        self.builder.settings = {STEP_LIMIT: limit} if limit else {}
        self.builder.add({name: value for name, value in row.items() if name in self.has_number}, step)

    def accompanies(self, main: "Shape") -> bool:
        """Tell whether this shape's metrics belong in the log of the `main` one.

        A lone evaluation does. A shape that says nothing of training must come at least half as often.
        """
        if self.key.counter != main.key.counter or self.falls > main.falls:
            return False
        if self.is_trusted or self.is_evaluation:
            return True
        return self.recurs and 2 * self.rises > main.rises

    def _is_more_than_a_sum(self, row: Row) -> bool:
        if sum(self.has_number.values()) > _MOST_NUMBERS_IN_A_SUM:
            return True
        return any(isinstance(value, float) and not value.is_integer() for value in row.values())


class Shapes:
    def __init__(self) -> None:
        self._shapes: dict[ShapeKey, Shape] = {}

    def get(self, key: ShapeKey) -> Shape:
        """Return the shape with this key. A new one may push out the least promising."""
        if key not in self._shapes:
            if len(self._shapes) == _MOST_SHAPES:
                least = min(
                    self._shapes.values(), key=lambda shape: (shape.is_trusted, shape.rises - shape.falls)
                )
                del self._shapes[least.key]
            self._shapes[key] = Shape(key)
        return self._shapes[key]

    def is_a_last_name(self, name: str) -> bool:
        """Tell whether the records of any shape end with this name."""
        return any(next(reversed(shape.has_number)) == name for shape in self._shapes.values())

    def flush(self) -> None:
        for shape in self._shapes.values():
            shape.builder.flush()

    def log(self) -> Log | None:
        """Return the log of the worthiest shape, with the metrics of those that accompany it."""
        trusted = [shape for shape in self._shapes.values() if shape.is_trusted]
        if not trusted:
            return None
        main = max(trusted, key=Shape.worth)
        log = main.builder.log()
        for other in self._shapes.values():
            if other is not main and other.accompanies(main):
                log = _with_metrics_of(other, log)
        text_fields = [name for name, has_number in main.has_number.items() if not has_number]
        return replace(log, looks_like_training=looks_like_training(log, text_fields))


def _with_metrics_of(shape: Shape, log: Log) -> Log:
    """Add a shape's other metrics to a log, up to the step that is under way."""
    step_under_way = (log.last_step or 0) + 1
    metrics = dict(log.metrics)
    shape.builder.flush()
    for name, series in shape.builder.history.metrics.items():
        kept = series.before(step_under_way + 1)
        if len(kept):
            metrics.setdefault(name, kept)
    return replace(log, metrics=metrics)
