"""Splits the rows of a file with any field names into runs, and assigns each row its step."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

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
# A step within this share of a run's steps so far counts as starting over. Our own choice.
_NEAR_START_SHARE = 0.1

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
        """The step of the latest row that is not marked as an evaluation."""
        self.has_means = False
        """Whether the rows of some step differed, so that averaging them changed the data."""
        self._step_mean: StepMean | None = None

    def update_training_steps(self, step: int) -> None:
        self.latest_step = step
        if self.first_step is None:
            self.first_step = step

    def is_near_start(self, step: int) -> bool:
        """Tell whether `step` is near this run's first step.

        A row with a new id is another run if it starts over there, and a resume of this run if it starts
        later.
        """
        if self.first_step is None or self.latest_step is None:
            return False
        return step <= self.first_step + _NEAR_START_SHARE * (self.latest_step - self.first_step)

    def add_sample(self, row: Row, step: int) -> None:
        """Add one sample's row to the mean of its step.

        A new step first flushes the mean of the step before.
        """
        if self._step_mean is None or self._step_mean.step != step:
            self.flush_step_mean()
            self._step_mean = StepMean(step)
        self._step_mean.add(row)

    def flush_step_mean(self) -> None:
        """Add the latest step's mean to the log.

        If more rows come for that step, a later flush replaces it.
        """
        if self._step_mean:
            self.builder.add(self._step_mean.row(), self._step_mean.step)
            self.has_means = self.has_means or self._step_mean.has_differing_values


class RowSorter:
    """Interprets the rows of a file that may hold several runs.

    All runs get the file's settings and problems.
    """

    def __init__(
        self,
        format: Format,
        first_rows: Sequence[Row],
        extra_settings: Names,
        *,
        record_word: str = "line",
        order: RowOrder = RowOrder.AS_WRITTEN,
    ) -> None:
        """Work out the schema from `first_rows`.

        The caller must still add those rows, like all the others.
        """
        self.schema = schema_of(first_rows)
        self.skipped = 0
        self._format = format
        self._extra_settings = extra_settings
        self._record_word = record_word
        self._order = order
        self._settings: Settings = {}
        self._runs: list[_RunRows] = []
        self._run_by_label: dict[_Label, _RunRows] = {}
        self._current_run = self._start_run(())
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
        """Make the next row with a loss begin a new launch, as when the file has a header for each launch."""
        self._is_launch_announced = True

    def add_object(self, row: Row) -> None:
        """Add a JSON object, which may be a row of metrics, the run's settings, or a message."""
        row = unwrapped(row, self.schema.wrapper)
        config = row.get("settings", row.get("config"))
        if isinstance(config, dict) and row.keys().isdisjoint(self.schema.step_keys):
            self.add_settings(allowed_settings(config, self._extra_settings))
            return
        was_added = self.add_row(row)
        if was_added:
            return
        is_header = self._current_run.latest_step is None
        if is_header:
            self.add_settings(listed_settings(row, self._extra_settings))
        elif any(map(names_training, _keys_with_numbers(row))):
            self.skipped += 1  # It has training metrics, but no step to put them on.

    def add_row(self, row: Row) -> bool:
        """Add a row to the run that it belongs to. Return False if no step can be found for it.

        This modifies `row`: the fields that hold its step and name its run are removed.
        """
        self._normalise_in_place(row)
        step_keys, row_kind_keys = _step_and_kind_keys(tuple(row), self.schema.step_keys)
        is_marked_evaluation = any(marks_evaluation(key, row[key]) for key in row_kind_keys)
        step = self._current_run.builder.pop_step(row, step_keys)
        if self.schema.run_keys or self.schema.label_keys:
            self._switch_run(row, training_step=None if is_marked_evaluation else step)
        run = self._current_run

        metrics = row
        if is_marked_evaluation:
            metrics = as_evaluation({key: cell for key, cell in row.items() if key not in row_kind_keys})

        if step is None:
            step = self._infer_step(metrics)
        if step is None:
            return False
        if step_keys and self.schema.epoch_key:
            step = run.epochs.total(step, as_number(metrics.get(self.schema.epoch_key)))
        if not is_marked_evaluation:
            run.update_training_steps(step)
        self._add_to_current_run(metrics, step)
        return True

    def logs(self) -> tuple[Log, ...]:
        names = _run_names([run.label for run in self._runs])
        return tuple(
            replace(self._log_of(run), name=name, position=position)
            for position, (run, name) in enumerate(zip(self._runs, names, strict=True))
        )

    def _log_of(self, run: _RunRows) -> Log:
        run.flush_step_mean()
        log = run.builder.log()
        settings = dict(log.settings)
        is_limit_from_rows = settings.get(STEP_LIMIT) != self._settings.get(STEP_LIMIT)
        if run.epochs.starts_over and is_limit_from_rows:
            del settings[STEP_LIMIT]  # The 200 in "10/200" is then the length of one epoch.
        problems = skipped_records(self.skipped, self._record_word)
        if run.has_means:
            problems += (_MEANS_ARE_SHOWN,)
        is_training = looks_like_training(log, self.schema.text_keys)
        return replace(log, settings=settings, problems=problems, looks_like_training=is_training)

    def _normalise_in_place(self, row: Row) -> None:
        """Rewrite `row` so that each metric is a field with one number.

        `{"metric": "loss", "value": 0.5}` becomes `{"loss": 0.5}`, and a list of `rewards` becomes its mean.
        """
        long_table = self.schema.long_table
        if long_table:
            name = row.pop(long_table.name_key, None)
            if isinstance(name, str):
                row[name] = row.pop(long_table.value_key, None)
        if isinstance(row.get("rewards"), list):  # It holds the rewards of a group.
            row["rewards"] = mean_of(row["rewards"])

    def _add_to_current_run(self, row: Row, step: int) -> None:
        """Pass a row to the current run's builder, and update whether that run has relaunched or finished."""
        builder = self._current_run.builder
        if self._is_launch_announced and LOSS in row:
            self._is_launch_announced = False
            builder.relaunch(step)
        if self.schema.has_row_per_sample and not is_closing(row):
            self._current_run.add_sample(row, step)
        else:
            builder.add(row, step)
        done_fraction = self.schema.trainer.done_fraction
        if done_fraction and done_fraction in row:
            builder.finished = row[done_fraction] == 1

    def _infer_step(self, row: Row) -> int | None:
        """Choose the step for a row that has none, or return None if the row should be left out.

        An evaluation or a closing summary belongs to the latest step. If the file has a step field, so does a
        row with some other counter, such as `micro_step`. If it has none, rows are numbered from 1.
        """
        keys = _keys_with_numbers(row)
        latest_step = self._current_run.latest_step
        belongs_to_latest_step = is_closing(row) or _is_only_evaluation(keys)
        if self.schema.step_key is not None:
            has_finer_counter = any(map(may_be_step, keys))
            if belongs_to_latest_step or has_finer_counter:
                return latest_step
            return None

        # No row has a step, so they are counted. A header of settings may come before the first.
        if latest_step is None and not any(map(names_a_measurement, keys)):
            return None
        self._current_run.builder.steps_inferred = True
        rows_so_far = latest_step or 0
        if belongs_to_latest_step:
            return rows_so_far
        return rows_so_far + 1

    def _switch_run(self, row: Row, training_step: int | None) -> None:
        """Remove the fields that name a row's run, and make that run current, creating it if it is new.

        A missing field keeps the current run's value. `training_step` is None for an evaluation or a row that
        has no step.
        """
        keys = self.schema.run_keys + self.schema.label_keys
        current_label = self._current_run.label or ("",) * len(keys)
        label = tuple(
            _as_label(row.pop(key, default)) for key, default in zip(keys, current_label, strict=True)
        )

        if not self._run_by_label:  # The first row labels the run that `__init__` created.
            self._current_run.label = label
            self._run_by_label[label] = self._current_run
        elif label in self._run_by_label:
            self._current_run = self._run_by_label[label]
        elif self._begins_another_run(label, training_step):
            if len(self._runs) == MAX_RUNS:
                raise UnreadableError(f"more than {MAX_RUNS} runs, going by {' and '.join(keys)}")
            self._current_run = self._start_run(label)
            self._run_by_label[label] = self._current_run

    def _begins_another_run(self, label: _Label, training_step: int | None) -> bool:
        """Tell whether a label that has not been seen before is a new run, or the current run resumed.

        A change in a field such as `experiment` is always a new run. A change in an id is one only if the
        steps start over.
        """
        run_key_count = len(self.schema.run_keys)
        if label[:run_key_count] != self._current_run.label[:run_key_count]:
            return True
        return training_step is not None and self._current_run.is_near_start(training_step)

    def _start_run(self, label: _Label) -> _RunRows:
        builder = LogBuilder(self._format, order=self._order)
        builder.add_settings(self._settings)
        run = _RunRows(builder, label)
        self._runs.append(run)
        return run


@lru_cache(maxsize=64)
def _step_and_kind_keys(keys: Names, step_keys: Names) -> tuple[list[str], list[str]]:
    """Pick a row's step fields, and its fields such as `split` that may mark it as an evaluation."""
    return [key for key in step_keys if key in keys], kind_keys(keys)


def _keys_with_numbers(row: Row) -> list[str]:
    """List the fields that hold a number, or an object that may have numbers in it."""
    return [key for key, cell in row.items() if isinstance(cell, dict) or as_number(cell) is not None]


def _is_only_evaluation(keys: Sequence[str]) -> bool:
    has_training_values = any(names_training(key) and is_training_metric(key) for key in keys)
    return any(map(is_evaluation, keys)) and not has_training_values


def _as_label(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.12g}"  # A table's seed 1 is read as 1.0.
    return str(cell)[:LONGEST_LABEL]


def _run_names(labels: list[_Label]) -> list[str | None]:
    """Name each run by its label. The names are None if no field differs, as when there is one run.

    The first field that differs is used if it is unique to each run. Otherwise all differing fields are
    joined, as in `grpo/1`.
    """
    differing_fields = [values for values in zip(*labels, strict=True) if len(set(values)) > 1]
    if not differing_fields:
        return [None] * len(labels)
    if len(set(differing_fields[0])) == len(labels):
        return list(differing_fields[0])
    return ["/".join(values) for values in zip(*differing_fields, strict=True)]
