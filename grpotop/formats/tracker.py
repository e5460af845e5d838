"""What the logs of TensorBoard, W&B, Trackio and MLflow have in common."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from grpotop.formats.base import Log
from grpotop.formats.batch import Row
from grpotop.formats.rows import TRAINER_STEP_KEYS, RowRecorder
from grpotop.model.series import Series
from grpotop.trainers import hugging_face, is_metric
from grpotop.trainers.hugging_face import TRACKER_PREFIXES


def with_trainer_names(log: Log) -> Log:
    """Undo the prefixes that some trainers put on every name for a tracker.

    Trainers whose own names begin with `train/` have other sections too, and keep their names.
    """
    prefixed = [name.startswith(tuple(TRACKER_PREFIXES)) for name in log.metrics]
    if not (all(prefixed) or hugging_face.wrote(log.metrics, log.settings, prefix="train/")):
        return log
    return replace(log, metrics=_renamed(log.metrics), first_launch=_renamed(log.first_launch))


def with_end_noted(log: Log) -> Log:
    """For a tracker that stores values one by one, and so has no closing row to see."""
    closing = log.metrics.get(hugging_face.MEAN_LOSS) if hugging_face.RUNTIME in log.metrics else None
    return replace(log, finished=bool(closing and closing.last_step == log.last_step))


def _renamed(metrics: Mapping[str, Series]) -> dict[str, Series]:
    renamed = {}
    for name, series in metrics.items():
        section, slash, rest = name.partition("/")
        prefix = TRACKER_PREFIXES.get(section + slash)
        renamed[name if prefix is None else prefix + rest.removeprefix(prefix)] = series
    return renamed


@lru_cache(maxsize=64)
def _bookkeeping(keys: tuple[str, ...]) -> list[str]:
    """The tracker's own fields, and what trainers send to it besides metrics."""
    return [key for key in keys if key.startswith("_") or not is_metric(key)]


class TrackerRecorder(RowRecorder):
    """Rows from a tracker, whose own step counts calls to `log`, unless the trainer sets it."""

    record = "record"

    def __init__(self) -> None:
        super().__init__()
        self.name: str | None = None
        self._trainer_step: int | None = None

    def add_tracked(self, row: Row, tracker_step: int | None, time: float) -> None:
        for key in _bookkeeping(tuple(row)):
            del row[key]
        if dict in map(type, row.values()):  # Tables, images and histograms have a `_type`.
            row = {key: cell for key, cell in row.items() if not (isinstance(cell, dict) and "_type" in cell)}
        if not TRAINER_STEP_KEYS.isdisjoint(row):
            self._trainer_step = self.add(row, time=time)
        elif row and self._trainer_step is not None:
            self.add(row, self._trainer_step, time)
        elif row and not hugging_face.has_arguments(self.settings):
            self.add(row, tracker_step, time)

    def snapshot(self) -> Log:
        return replace(with_trainer_names(super().snapshot()), name=self.name)
