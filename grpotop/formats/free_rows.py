"""Rows whose fields their writer chose freely, sorted into runs and put on steps."""

from dataclasses import replace
from functools import lru_cache

from grpotop.errors import UnreadableError
from grpotop.formats.base import Log, Reader, Recorder
from grpotop.formats.batch import Row, as_number, mean_of
from grpotop.formats.history import History
from grpotop.formats.layout import Layout, kind_keys, marks_evaluation, may_be_step
from grpotop.formats.likeness import looks_like_training
from grpotop.formats.limits import MAX_RUNS
from grpotop.formats.rows import LIMIT_KEYS, STEP_LIMIT, TIME_KEYS, RowRecorder
from grpotop.interpret.vocabulary import names_training, words
from grpotop.trainers import is_evaluation, is_training_metric
from grpotop.trainers.hugging_face import EVAL_PREFIX, is_closing
from grpotop.trainers.settings import allowed_settings, listed_settings

_ROW_PER_SAMPLE = "it has several rewards for each step, and only the last is shown"
_Label = tuple[str, ...]


class EpochSteps:
    """Adds up steps that start over with each epoch."""

    def __init__(self) -> None:
        self.starts_over: bool | None = None
        """None until a second epoch has begun."""
        self._offsets: dict[float, int] = {}
        self._last: tuple[float, int] | None = None

    def total(self, step: int, epoch: float | None) -> int:
        if epoch is None or epoch % 1:
            return step + (self._offsets.get(self._last[0], 0) if self._last else 0)
        if self._last and epoch > self._last[0]:
            last_epoch, last_step = self._last
            self.starts_over = step < last_step or (bool(self.starts_over) and step == last_step)
            if self.starts_over:
                self._offsets[epoch] = self._offsets.get(last_epoch, 0) + last_step + (1 if step == 0 else 0)
        self._last = epoch, step
        return step + self._offsets.get(epoch, 0)


class RunRows(RowRecorder):
    """The rows of one run in a file."""

    def __init__(self, label: _Label, *, in_any_order: bool) -> None:
        super().__init__()
        self.history = History(in_any_order=in_any_order)
        self.label, self.epochs = label, EpochSteps()
        self.step: int | None = None
        """Of its latest training row."""
        self.first_step: int | None = None

    def is_near_start(self, step: int) -> bool:
        """Another run begins there. A resumed one, whose id is new too, goes on further in."""
        if self.first_step is None or self.step is None:
            return False
        return step <= self.first_step + (self.step - self.first_step) / 10


class FreeRows(Recorder):
    """Its own settings and problems are the file's, and go to every run in it."""

    in_any_order = False

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.run = RunRows((), in_any_order=self.in_any_order)
        """The one that got the latest row."""
        self._runs = [self.run]
        self._by_label: dict[_Label, RunRows] = {}

    @property
    def has_rows(self) -> bool:
        return any(len(run.history.rows) for run in self._runs)

    def take(self, row: Row) -> bool:
        """Returns False if the row has no place."""
        layout = self.layout
        if layout.name_key and isinstance(name := row.pop(layout.name_key, None), str):
            row[name] = row.pop(layout.value_key, None)
        if isinstance(row.get("rewards"), list):  # Those of a group.
            row["rewards"] = mean_of(row["rewards"])
        step_keys, kinds = _fields(tuple(row), layout.step_keys)
        is_marked = any(marks_evaluation(key, row[key]) for key in kinds)
        step = self.run.pop_step(row, step_keys)
        if layout.run_keys or layout.label_keys:
            self._choose_run(row, step, may_begin=not is_marked)
        if is_marked:
            row = as_evaluation({key: cell for key, cell in row.items() if key not in kinds})
        if step is None and (step := self._step_for(row)) is None:
            return False
        if step_keys and layout.epoch_key:
            step = self.run.epochs.total(step, as_number(row.get(layout.epoch_key)))
        if not is_marked:
            self.run.step = step
            self.run.first_step = step if self.run.first_step is None else self.run.first_step
        self.run.add(row, step)
        return True

    def take_or_count(self, row: Row) -> None:
        """Where a row may also hold settings, or a message."""
        config = row.get("settings", row.get("config"))
        if isinstance(config, dict) and not any(key in row for key in self.layout.step_keys):
            self.settings.update(allowed_settings(config))
        elif self.take(row):
            return
        elif self.run.step is None:
            self.settings.update(listed_settings(row))
        elif any(as_number(cell) is not None for key, cell in row.items() if names_training(key)):
            self.skipped += 1

    def flush(self) -> None:
        for run in self._runs:
            run.flush()

    def logs(self) -> tuple[Log, ...]:
        file, names = self.snapshot(), _names([run.label for run in self._runs])
        problems = (*file.problems, _ROW_PER_SAMPLE) if self.layout.has_row_per_sample else file.problems
        logs = []
        for position, (run, name) in enumerate(zip(self._runs, names, strict=True)):
            run.format = self.format
            log = run.snapshot()
            settings = {**file.settings, **log.settings}
            if run.epochs.starts_over and STEP_LIMIT in log.settings:
                del settings[STEP_LIMIT]  # It is one epoch's.
            logs.append(
                replace(
                    log,
                    settings=settings,
                    problems=problems,
                    name=name,
                    position=position,
                    looks_like_training=looks_like_training(log, self.layout.text_keys),
                )
            )
        return tuple(logs)

    def _step_for(self, row: Row) -> int | None:
        """For a row that gives none."""
        numbers = [key for key, cell in row.items() if isinstance(cell, dict) or as_number(cell) is not None]
        has_training_values = any(names_training(key) and is_training_metric(key) for key in numbers)
        follows_a_step = is_closing(row) or (any(map(is_evaluation, numbers)) and not has_training_values)
        if not self.layout.counts_rows:
            return self.run.step if follows_a_step or any(map(may_be_step, numbers)) else None
        if self.run.step is None and not any(map(_is_measured, numbers)):
            return None
        self.run.steps_inferred = True
        return self.run.step or 0 if follows_a_step else (self.run.step or 0) + 1

    def _choose_run(self, row: Row, step: int | None, *, may_begin: bool) -> None:
        keys, named = (*self.layout.run_keys, *self.layout.label_keys), len(self.layout.run_keys)
        latest = self.run.label or ("",) * len(keys)
        label = tuple(_text(row.pop(key, before)) for key, before in zip(keys, latest, strict=True))
        if label in self._by_label:
            self.run = self._by_label[label]
            return
        starts_over = may_begin and step is not None and self.run.is_near_start(step)
        if not self._by_label:
            self.run.label = label
        elif starts_over or label[:named] != latest[:named]:
            if len(self._runs) == MAX_RUNS:
                raise UnreadableError(f"more than {MAX_RUNS} runs, going by {' and '.join(keys)}")
            self.run = RunRows(label, in_any_order=self.in_any_order)
            self._runs.append(self.run)
        else:
            return
        self._by_label[label] = self.run


class FreeRowsReader(FreeRows, Reader):
    @property
    def provisional(self) -> bool:
        """More rows may show another layout."""
        return True


def as_evaluation(row: Row) -> Row:
    """A bare `reward` would be taken for the training reward."""
    return {key if _keeps_name(key) else EVAL_PREFIX + key: cell for key, cell in row.items()}


def _keeps_name(key: str) -> bool:
    return key in TIME_KEYS or key in LIMIT_KEYS or not is_training_metric(key) or may_be_step(key)


def _is_measured(key: str) -> bool:
    """Unlike the `learning_rate` or `kl_coef` of a header."""
    return names_training(key) and not {"lr", "learning", "coef", "weight"}.intersection(words(key))


@lru_cache(maxsize=64)
def _fields(keys: tuple[str, ...], step_keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    return [key for key in step_keys if key in keys], kind_keys(keys)


def _text(cell: object) -> str:
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell)[:120]


def _names(labels: list[_Label]) -> list[str | None]:
    """The first field that tells the runs apart, or else all that differ. A lone run needs no name."""
    differing = [column for column in zip(*labels, strict=True) if len(set(column)) > 1]
    if not differing:
        return [None] * len(labels)
    telling = [column for column in differing[:1] if len(set(column)) == len(labels)] or differing
    return ["/".join(parts) for parts in zip(*telling, strict=True)]
