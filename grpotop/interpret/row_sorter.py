"""Sorts rows whose fields their writer chose freely into runs, and puts each on its step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from grpotop.errors import UnreadableError
from grpotop.interpret.epochs import EpochSteps
from grpotop.interpret.is_a_run import looks_like_training
from grpotop.interpret.launches import RowOrder
from grpotop.interpret.log_builder import LogBuilder, skipped_records
from grpotop.interpret.sample_means import StepMean
from grpotop.interpret.schema import LONGEST_LABEL, schema_of, unwrapped
from grpotop.interpret.vocabulary import (
    LOSS,
    as_evaluation,
    is_closing,
    is_evaluation,
    is_training_metric,
    kind_keys,
    marks_evaluation,
    may_be_step,
    names_a_measurement,
    names_training,
)
from grpotop.limits import MAX_RUNS
from grpotop.model.log import Format, Log
from grpotop.model.terms import Settings
from grpotop.parsing import Row, as_number, mean_of
from grpotop.trainers.record import Names
from grpotop.trainers.settings import STEP_LIMIT, allowed_settings, listed_settings

_MEANS_ARE_SHOWN = "it has several rows for each step, and their mean is shown"
_NEAR_START_SHARE = 0.1  # Of a run's steps so far. Our own choice.

_Label = tuple[str, ...]
"""A row's values in the fields that tell runs apart."""


class _RunRows:
    """The rows of one run in a file."""

    def __init__(self, builder: LogBuilder, label: _Label) -> None:
        self.builder = builder
        self.label = label
        self.epochs = EpochSteps()
        self.first_step: int | None = None
        self.latest_step: int | None = None
        """The step of its latest row that is not marked as an evaluation."""
        self.has_means = False
        self._step_mean: StepMean | None = None

    def note_training_step(self, step: int) -> None:
        self.latest_step = step
        if self.first_step is None:
            self.first_step = step

    def is_near_start(self, step: int) -> bool:
        """Tell whether another run would begin at `step`. A resumed one, with a new id too, goes on later."""
        if self.first_step is None or self.latest_step is None:
            return False
        return step <= self.first_step + _NEAR_START_SHARE * (self.latest_step - self.first_step)

    def add_sample(self, row: Row, step: int) -> None:
        if self._step_mean is None or self._step_mean.step != step:
            self.add_mean_so_far()
            self._step_mean = StepMean(step)
        self._step_mean.add(row)

    def add_mean_so_far(self) -> None:
        """Log the mean of the latest step. If more of its rows come, their mean replaces this one."""
        if self._step_mean:
            self.builder.add(self._step_mean.row(), self._step_mean.step)
            self.has_means = self.has_means or self._step_mean.has_unlike_values


class RowSorter:
    """Interprets the rows of a file that may hold several runs. Its settings and problems go to them all."""

    def __init__(
        self,
        format: Format,
        first_rows: Sequence[Row],
        extra_settings: Names,
        *,
        record_word: str = "line",
        order: RowOrder = RowOrder.AS_WRITTEN,
    ) -> None:
        """`first_rows` decide the schema. They must still be added, like all the others."""
        self.schema = schema_of(first_rows)
        self.skipped = 0
        self._format = format
        self._extra_settings = extra_settings
        self._record_word = record_word
        self._order = order
        self._settings: Settings = {}
        self._runs: list[_RunRows] = []
        self._run_by_label: dict[_Label, _RunRows] = {}
        self._run = self._start_run(())
        """The run that got the latest row."""
        self._is_launch_announced = False

    @property
    def has_rows(self) -> bool:
        return any(run.latest_step is not None or run.builder.has_rows for run in self._runs)

    def add_settings(self, settings: Settings) -> None:
        self._settings = {**self._settings, **settings}
        for run in self._runs:
            run.builder.add_settings(settings)

    def announce_launch(self) -> None:
        """Note that the file itself says that the next training row is a new launch's first."""
        self._is_launch_announced = True

    def add_object(self, row: Row) -> None:
        """Take a JSON object, which may be a row, the run's settings, or a message."""
        row = unwrapped(row, self.schema.wrapper)
        config = row.get("settings", row.get("config"))
        if isinstance(config, dict) and row.keys().isdisjoint(self.schema.step_keys):
            self.add_settings(allowed_settings(config, self._extra_settings))
        elif self.add_row(row):
            return
        elif self._run.latest_step is None:
            self.add_settings(listed_settings(row, self._extra_settings))
        elif any(map(names_training, _keys_with_numbers(row))):
            self.skipped += 1

    def add_row(self, row: Row) -> bool:
        """Take a row, and tell whether it had a place."""
        self._spread_out(row)
        step_keys, kinds = _step_and_kind_keys(tuple(row), self.schema.step_keys)
        is_marked_evaluation = any(marks_evaluation(key, row[key]) for key in kinds)
        step = self._run.builder.pop_step(row, step_keys)
        if self.schema.run_keys or self.schema.label_keys:
            self._choose_run(row, None if is_marked_evaluation else step)
        if is_marked_evaluation:
            row = as_evaluation({key: cell for key, cell in row.items() if key not in kinds})

        if step is None:
            step = self._step_for_row_without_one(row)
        if step is None:
            return False
        if step_keys and self.schema.epoch_key:
            step = self._run.epochs.total(step, as_number(row.get(self.schema.epoch_key)))
        if not is_marked_evaluation:
            self._run.note_training_step(step)
        self._record(row, step)
        return True

    def logs(self) -> tuple[Log, ...]:
        names = _run_names([run.label for run in self._runs])
        return tuple(
            replace(self._log_of(run), name=name, position=position)
            for position, (run, name) in enumerate(zip(self._runs, names, strict=True))
        )

    def _log_of(self, run: _RunRows) -> Log:
        run.add_mean_so_far()
        log = run.builder.log()
        settings = dict(log.settings)
        if run.epochs.starts_over and settings.get(STEP_LIMIT) != self._settings.get(STEP_LIMIT):
            del settings[STEP_LIMIT]  # A limit on the rows is one epoch's.
        problems = skipped_records(self.skipped, self._record_word)
        if run.has_means:
            problems += (_MEANS_ARE_SHOWN,)
        is_training = looks_like_training(log, self.schema.text_keys)
        return replace(log, settings=settings, problems=problems, looks_like_training=is_training)

    def _spread_out(self, row: Row) -> None:
        """Give each metric a field of its own, with one number in it."""
        long_table = self.schema.long_table
        if long_table:
            name = row.pop(long_table.name_key, None)
            if isinstance(name, str):
                row[name] = row.pop(long_table.value_key, None)
        if isinstance(row.get("rewards"), list):  # It holds the rewards of a group.
            row["rewards"] = mean_of(row["rewards"])

    def _record(self, row: Row, step: int) -> None:
        builder = self._run.builder
        if self._is_launch_announced and LOSS in row:
            self._is_launch_announced = False
            builder.relaunch(step)
        if self.schema.has_row_per_sample and not is_closing(row):
            self._run.add_sample(row, step)
        else:
            builder.add(row, step)
        done_fraction = self.schema.trainer.done_fraction
        if done_fraction and done_fraction in row:
            builder.finished = row[done_fraction] == 1

    def _step_for_row_without_one(self, row: Row) -> int | None:
        keys = _keys_with_numbers(row)
        latest_step = self._run.latest_step
        belongs_to_latest_step = is_closing(row) or _is_only_evaluation(keys)
        if self.schema.step_key is not None:
            has_finer_counter = any(map(may_be_step, keys))
            return latest_step if belongs_to_latest_step or has_finer_counter else None

        # No row has a step, so they are counted. A header of settings may come before the first.
        if latest_step is None and not any(map(names_a_measurement, keys)):
            return None
        self._run.builder.steps_inferred = True
        rows_so_far = latest_step or 0
        if belongs_to_latest_step:
            return rows_so_far
        return rows_so_far + 1

    def _choose_run(self, row: Row, training_step: int | None) -> None:
        """Switch to the run that a row's labels name, and take those out of the row."""
        keys = self.schema.run_keys + self.schema.label_keys
        latest = self._run.label or ("",) * len(keys)
        label = tuple(_as_label(row.pop(key, before)) for key, before in zip(keys, latest, strict=True))

        if not self._run_by_label:
            self._run.label = label
            self._run_by_label[label] = self._run
        elif label in self._run_by_label:
            self._run = self._run_by_label[label]
        elif self._begins_another_run(label, training_step):
            if len(self._runs) == MAX_RUNS:
                raise UnreadableError(f"more than {MAX_RUNS} runs, going by {' and '.join(keys)}")
            self._run = self._start_run(label)
            self._run_by_label[label] = self._run

    def _begins_another_run(self, label: _Label, training_step: int | None) -> bool:
        named_fields = len(self.schema.run_keys)
        if label[:named_fields] != self._run.label[:named_fields]:
            return True
        return training_step is not None and self._run.is_near_start(training_step)

    def _start_run(self, label: _Label) -> _RunRows:
        builder = LogBuilder(self._format, order=self._order)
        builder.add_settings(self._settings)
        run = _RunRows(builder, label)
        self._runs.append(run)
        return run


@lru_cache(maxsize=64)
def _step_and_kind_keys(keys: Names, step_keys: Names) -> tuple[list[str], list[str]]:
    return [key for key in step_keys if key in keys], kind_keys(keys)


def _keys_with_numbers(row: Row) -> list[str]:
    return [key for key, cell in row.items() if isinstance(cell, dict) or as_number(cell) is not None]


def _is_only_evaluation(keys: Sequence[str]) -> bool:
    has_training_values = any(names_training(key) and is_training_metric(key) for key in keys)
    return any(map(is_evaluation, keys)) and not has_training_values


def _as_label(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.12g}"  # A table's seed 1 is read as 1.0.
    return str(cell)[:LONGEST_LABEL]


def _run_names(labels: list[_Label]) -> list[str | None]:
    """Name runs by the first field that differs, if that tells all apart, or else by all that differ."""
    differing_fields = [values for values in zip(*labels, strict=True) if len(set(values)) > 1]
    if not differing_fields:
        return [None] * len(labels)
    if len(set(differing_fields[0])) == len(labels):
        return list(differing_fields[0])
    return ["/".join(values) for values in zip(*differing_fields, strict=True)]
