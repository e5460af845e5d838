"""Interprets what trainers send to a tracker: TensorBoard, W&B, SwanLab, Trackio or MLflow."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from grpotop.interpret.batch import Batch, MetricCells
from grpotop.interpret.launches import RowOrder
from grpotop.interpret.log_builder import LogBuilder
from grpotop.interpret.trainer import detect_trainer
from grpotop.interpret.vocabulary import (
    EPOCH,
    EVAL_PREFIX,
    MEAN_LOSS,
    OWN_STEP_KEYS,
    RUNTIME,
    STEP_KEYS,
    is_metric,
)
from grpotop.model.log import Format, Log
from grpotop.model.series import Floats, Ints, Series
from grpotop.model.terms import Role
from grpotop.parsing import Row
from grpotop.trainers.hugging_face import has_arguments
from grpotop.trainers.record import Names

# Hugging Face's callbacks send `loss` as `train/loss`, and `eval_loss` as `eval/loss`. This undoes that.
_PREFIX_OF_SECTION = {"train/": "", "eval/": EVAL_PREFIX, "test/": "test_"}


class TrackedRows(LogBuilder):
    """Interprets a tracker's rows.

    The tracker's step only counts calls to `log`, unless the trainer sets it.
    """

    def __init__(self, format: Format, extra_settings: Names, *, record_word: str) -> None:
        super().__init__(format, extra_settings, record_word=record_word)
        self.name: str | None = None
        self._trainer_step: int | None = None

    def add_tracked(self, row: Row, tracker_step: int | None, time: float) -> None:
        """Add a row at its own step, or else at the trainer's latest step, or else at `tracker_step`."""
        for key in _non_metric_keys(tuple(row)):
            del row[key]
        if not row:
            return
        if not row.keys().isdisjoint(OWN_STEP_KEYS):
            self._trainer_step = self.add(row, time=time)
        elif self._trainer_step is not None:
            self.add(row, self._trainer_step, time)
        elif not has_arguments(self.settings):
            # Hugging Face's trainer puts a step on all of its rows, so in its runs this row is dropped.
            self.add(row, tracker_step, time)

    def log(self) -> Log:
        return replace(without_sections(super().log()), name=self.name)


class TrackedPoints(LogBuilder):
    """Interprets a tracker that stores each value separately, with its own step and time."""

    def __init__(self, format: Format, extra_settings: Names, *, record_word: str) -> None:
        super().__init__(format, extra_settings, record_word=record_word, order=RowOrder.SINGLE_VALUES)
        self._latest_rollout = -1

    def add_points(
        self, names: Sequence[str], tags: Ints, steps: Ints, times: Floats, values: Floats
    ) -> None:
        """Add points in the order of writing. A point's tag is the position of its name in `names`."""
        steps = self._on_rollout_axis(names, tags, steps)
        order = tags.astype(np.int16).argsort(kind="stable")  # For so small a type, this is a radix sort.
        columns = {}
        tag_boundaries = np.flatnonzero(np.diff(tags[order])) + 1
        for records in np.split(order, tag_boundaries):
            name = names[tags[records[0]]]
            if name not in STEP_KEYS and is_metric(name):
                columns[name] = MetricCells(records, values[records])
        self.history.extend(Batch(steps, times, columns), self.settings)

    def _on_rollout_axis(self, names: Sequence[str], tags: Ints, steps: Ints) -> Ints:
        """Return `steps`, with each point of an optimiser update moved to the step of the rollout before it.

        This applies only to a trainer that numbers its updates and its rollouts separately.
        """
        trainer = detect_trainer(names)
        if not trainer.update_section:
            return steps
        reward = trainer.roles[Role.REWARD][0]
        if reward not in names:
            return steps
        is_rollout = tags == names.index(reward)
        # For each point, the step of the latest reward so far, or -1 before the first.
        rollout_steps = np.append(self._latest_rollout, steps[is_rollout])[is_rollout.cumsum()]
        self._latest_rollout = int(rollout_steps[-1])
        is_update = np.array([name.startswith(trainer.update_section) for name in names])[tags]
        return np.where(is_update & (rollout_steps >= 0), rollout_steps, steps)


def with_end_noted(log: Log) -> Log:
    """Set `finished` if the metrics of Hugging Face's closing summary were logged at the last step."""
    has_summary = RUNTIME in log.metrics and MEAN_LOSS in log.metrics
    return replace(log, finished=has_summary and log.metrics[MEAN_LOSS].last_step == log.last_step)


def is_from_hugging_face(log: Log, section: str = "") -> bool:
    """Tell whether Hugging Face's trainer wrote a log, by its settings or by an `epoch` under `section`."""
    return section + EPOCH in log.metrics or has_arguments(log.settings)


def without_sections(log: Log) -> Log:
    """Restore the names that a trainer changed for its tracker, such as `train/loss` to `loss`.

    This is done for Hugging Face's trainer, and for any log whose names all begin with `train/`, `eval/` or
    `test/`. A trainer that itself names metrics `train/...` has other sections too, so its names are kept.
    """
    are_all_in_sections = all(name.startswith(tuple(_PREFIX_OF_SECTION)) for name in log.metrics)
    if not are_all_in_sections and not is_from_hugging_face(log, "train/"):
        return log
    return replace(
        log, metrics=_renamed(log.metrics), first_launch_metrics=_renamed(log.first_launch_metrics)
    )


def _renamed(metrics: Mapping[str, Series]) -> dict[str, Series]:
    return {_name_before_tracking(name): series for name, series in metrics.items()}


def _name_before_tracking(name: str) -> str:
    for section, prefix in _PREFIX_OF_SECTION.items():
        if name.startswith(section):
            return prefix + name.removeprefix(section).removeprefix(prefix)
    return name


@lru_cache(maxsize=64)
def _non_metric_keys(keys: Names) -> list[str]:
    """List a row's fields that are the tracker's own, or are otherwise not metrics."""
    return [key for key in keys if key.startswith("_") or not is_metric(key)]
