"""Which of a console's self-made records are the training log.

Engines and models print steps and numbers too. So records are kept apart by their shape, and a shape is
trusted only once it has come again with a higher step, and seldom with a lower one.
"""

from dataclasses import dataclass, replace

from grpotop.formats.console import CONSOLE
from grpotop.interpret.is_a_run import looks_like_training
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.vocabulary import is_training_metric, names_a_reward, names_an_update, names_training
from grpotop.model.log import Format, Log
from grpotop.parsing import Row
from grpotop.trainers.settings import STEP_LIMIT

_MAX_SHAPES, _MAX_NAMES = 64, 2000
_RELAUNCHES, _RISES_PER_FALL = 3, 25  # Our own choice. More falls than this are episodes, not relaunches.


@dataclass(frozen=True)
class ShapeKey:
    counter: str
    first_name: str
    """Later names may come and go."""
    is_evaluation: bool


class _ShapeRows(LogBuilder):
    def __init__(self, key: ShapeKey) -> None:
        super().__init__(CONSOLE)
        self.key = key
        self.names: dict[str, bool] = {}
        """Whether each has had a number."""
        self.step: int | None = None
        self.rises = self.falls = 0
        self.is_declared = self._is_measured = False

    @property
    def recurs(self) -> bool:
        is_steady = (
            self.falls <= min(_RELAUNCHES, self.rises // 2) or self.falls * _RISES_PER_FALL <= self.rises
        )
        return self.is_declared or (self.rises > 0 and is_steady)

    @property
    def is_trusted(self) -> bool:
        return self.recurs and self._is_measured

    @property
    def worth(self) -> tuple[bool, bool, bool, bool, int]:
        names = list(filter(is_training_metric, self.names))
        has_reward, has_update = any(map(names_a_reward, names)), any(map(names_an_update, names))
        return bool(names), has_reward, self.key.counter != "bar", has_update, self.rises - 10 * self.falls

    def take(self, row: Row, step: int) -> None:
        if self.step is not None:
            self.rises += step > self.step
            self.falls += step < self.step
        self.step = step
        if len(self.names) < _MAX_NAMES:
            self.names.update(
                {name: cell is not None for name, cell in row.items() if not self.names.get(name)}
            )
        if not self._is_measured:
            values = [cell for cell in row.values() if isinstance(cell, float)]
            # A model's sums are mostly in one or two whole numbers.
            is_measured = sum(self.names.values()) > 2 or not all(value.is_integer() for value in values)
            self._is_measured = is_measured and any(map(names_training, self.names))
        self.add({name: cell for name, cell in row.items() if name in self.names}, step)


class Shapes:
    def __init__(self) -> None:
        self._shapes: dict[ShapeKey, _ShapeRows] = {}

    def take(self, key: ShapeKey, row: Row, step: int, limit: int | None, *, is_declared: bool) -> bool:
        """Says whether the record is trusted. A declared one is in the form of a known trainer."""
        if key not in self._shapes:
            if len(self._shapes) == _MAX_SHAPES:
                least = min(
                    self._shapes.values(), key=lambda shape: (shape.is_trusted, shape.rises - shape.falls)
                )
                del self._shapes[least.key]
            self._shapes[key] = _ShapeRows(key)
        shape = self._shapes[key]
        shape.is_declared |= is_declared
        shape.settings = {STEP_LIMIT: limit} if limit else {}
        shape.take(row, step)
        return shape.is_trusted

    def ends_with(self, name: str) -> bool:
        return any(next(reversed(shape.names)) == name for shape in self._shapes.values())

    def flush(self) -> None:
        for shape in self._shapes.values():
            shape.flush()

    def log(self, format: Format) -> Log | None:
        """The most telling shape, with the metrics of the others that count as it does."""
        trusted = [shape for shape in self._shapes.values() if shape.is_trusted]
        if not trusted:
            return None
        main = max(trusted, key=lambda shape: shape.worth)
        log = main.log()
        metrics = dict(log.metrics)
        for other in (shape for shape in self._shapes.values() if _accompanies(shape, main)):
            for name, series in other.history.metrics.items():
                if name not in metrics and len(kept := series.before((log.last_step or 0) + 2)):
                    metrics[name] = kept
        log = replace(log, metrics=metrics)
        text_fields = [name for name, is_number in main.names.items() if not is_number]
        return replace(log, looks_like_training=looks_like_training(log, text_fields))


def _accompanies(shape: _ShapeRows, main: _ShapeRows) -> bool:
    """A lone evaluation does. A shape that says nothing of training must come about as often as `main`."""
    if shape is main or shape.key.counter != main.key.counter or shape.falls > main.falls:
        return False
    is_evaluation = not any(map(is_training_metric, shape.names))
    return shape.is_trusted or is_evaluation or (shape.recurs and 2 * shape.rises > main.rises)
