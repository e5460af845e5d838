"""Works out what the fields of a file's rows are for, from their names and from its first rows."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise

from msgspec import Struct
from msgspec.structs import replace

from grpotop.collecting import grouped_by
from grpotop.interpret.step_column import choose_step_key, step_aliases, steps_in
from grpotop.interpret.trainer import detect_trainer
from grpotop.interpret.vocabulary import (
    STEP_KEYS,
    TIME_KEYS,
    StepRank,
    is_kind_word,
    kind_keys,
    marks_evaluation,
    names_a_reward,
    step_rank,
    words,
)
from grpotop.parsing import Row, as_number, as_timestamp
from grpotop.trainers.recognition import ROW_WRAPPERS
from grpotop.trainers.record import Names, Trainer
from grpotop.trainers.unknown import UNKNOWN_TRAINER

FIRST_ROWS = 300
"""How many rows from the start of a JSON file decide its schema. Our own choice."""
LONGEST_LABEL = 120

_RUN_KEY = re.compile(
    r"(?:run|arm|experiment|exp|variant|method|algo|algorithm|condition|trial)(?: name| id| label)?|seed"
)
_METRIC_NAME_KEYS = ("metric", "metric_name", "name", "key", "tag")
_VALUE_KEY = "value"
# With two rows for each step, half of the rows repeat a step. Our own choice.
_LEAST_REPEATED_SHARE = 0.45


class LongTable(Struct, frozen=True):
    """The fields of a table that has one row for each value, such as `step,metric,value`."""

    name_key: str
    value_key: str


class Schema(Struct, frozen=True):
    """What each field of a file's rows is for."""

    trainer: Trainer = UNKNOWN_TRAINER
    wrapper: str | None = None
    """The field that holds an object with all the metrics."""
    step_key: str | None = None
    """None if no field holds the step, so that rows must be counted."""
    step_keys: Names = STEP_KEYS
    """`step_key` and its aliases. A row's step comes from the first of these that it has."""
    epoch_key: str | None = None
    run_keys: Names = ()
    """Fields such as `experiment` or `seed`. Each distinct value is a separate run."""
    label_keys: Names = ()
    """Ids and other text fields. A new value is a separate run only if the steps start over with it."""
    text_keys: frozenset[str] = frozenset()
    """Fields whose text differs from row to row."""
    long_table: LongTable | None = None
    has_row_per_sample: bool = False
    """Whether each step has several rows with a reward, which must be averaged."""


def schema_of(first_rows: Sequence[Row]) -> Schema:
    """Work out a file's schema from its first rows."""
    wrapper = _wrapper_of(first_rows)
    rows = [unwrapped(row, wrapper) for row in first_rows]
    keys = _keys_of(rows)
    training_rows = _training_rows(rows, keys)
    long_table = _long_table(rows, keys)
    run_keys = tuple(key for key in keys if _is_named_for_runs(key) and _is_label(rows, key))

    # Steps count up only within one run, and in a long table only within one metric. So the step field is
    # chosen from the longest such group of rows.
    separating_keys = (*run_keys, long_table.name_key) if long_table else run_keys
    longest_group = max(_split_by(training_rows or rows, separating_keys), key=len, default=[])
    step_key = choose_step_key(longest_group, keys)

    known_keys = {*separating_keys, *TIME_KEYS, step_key}
    other_text_keys = [key for key in keys if key not in known_keys and _holds_text(rows, key)]
    schema = Schema(
        trainer=detect_trainer(keys),
        wrapper=wrapper,
        epoch_key=_epoch_key(keys, step_key),
        run_keys=run_keys,
        text_keys=_free_text_keys(rows, other_text_keys),
        long_table=long_table,
    )
    if step_key is None:
        return schema
    rows_with_step = [row for row in training_rows if step_key in row]
    schema = _with_labels(schema, rows_with_step, step_key, other_text_keys)
    return replace(
        schema,
        step_key=step_key,
        step_keys=step_aliases(step_key, rows),
        has_row_per_sample=_has_row_per_sample(rows_with_step, step_key, schema.run_keys + schema.label_keys),
    )


def unwrapped(row: Row, wrapper: str | None) -> Row:
    """Move the fields under `wrapper` to the top level: `{"data": {"a": 1}}` gives `{"a": 1}`."""
    if wrapper is None:
        return row
    wrapped = row.get(wrapper)
    if not isinstance(wrapped, dict):
        return row
    flat = {**row, **wrapped}
    del flat[wrapper]
    if None in wrapped.values():
        # The trainer that wraps its metrics writes them with orjson, which turns NaN into null.
        flat.update({key: float("nan") for key, cell in wrapped.items() if cell is None and "/" in key})
    return flat


def _keys_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(rows)))


def _wrapper_of(rows: Sequence[Row]) -> str | None:
    """Find the field whose object holds all of a row's metrics, as in `{"step": 1, "data": {...}}`.

    A field in `ROW_WRAPPERS` counts if its metrics are from a trainer that wraps them so, or if the rows have
    nothing else but a step and a time.
    """
    for key in ROW_WRAPPERS:
        wrapped_objects = [cell for row in rows if isinstance(cell := row.get(key), dict)]
        if not wrapped_objects:
            continue
        trainer = detect_trainer(_keys_of(wrapped_objects))
        is_trainers_wrapper = any(record.row_wrapper == key for record in trainer.lineage)
        if is_trainers_wrapper or set(_keys_of(rows)) <= {key, *STEP_KEYS, *TIME_KEYS}:
            return key
    return None


def _training_rows(rows: Sequence[Row], keys: Sequence[str]) -> list[Row]:
    """Drop the rows that a field such as `split` marks as evaluations."""
    kinds = kind_keys(keys)
    return [row for row in rows if not any(marks_evaluation(key, row.get(key)) for key in kinds)]


def _long_table(rows: Sequence[Row], keys: Sequence[str]) -> LongTable | None:
    """Detect a table with one row for each value, by a `value` field and a text field such as `metric`."""
    value_keys = [key for key in keys if key.lower() == _VALUE_KEY]
    if not value_keys:
        return None
    for key in keys:
        if key.lower() in _METRIC_NAME_KEYS and _holds_text(rows, key):
            return LongTable(name_key=key, value_key=value_keys[0])
    return None


def _epoch_key(keys: Sequence[str], step_key: str | None) -> str | None:
    for key in keys:
        if step_rank(key) is StepRank.EPOCH and key != step_key:
            return key
    return None


def _free_text_keys(rows: Sequence[Row], text_keys: Sequence[str]) -> frozenset[str]:
    """Pick the fields whose text is different in most rows, or long, such as a question or an answer."""
    kinds = kind_keys(text_keys)
    return frozenset(key for key in text_keys if key not in kinds and not _is_label(rows, key))


def _with_labels(schema: Schema, rows: Sequence[Row], step_key: str, text_keys: Sequence[str]) -> Schema:
    """Fill in `label_keys`, and move ids such as `run_id` there from `run_keys`.

    A resumed job gets a new id, so a new id alone does not mean a new run.
    """
    id_keys = [key for key in schema.run_keys if words(key)[-1] == "id"]
    label_keys = [key for key in text_keys if _may_tell_runs_apart(rows, key, step_key)]
    run_keys = tuple(key for key in schema.run_keys if key not in id_keys)
    return replace(schema, run_keys=run_keys, label_keys=(*id_keys, *label_keys))


def _is_named_for_runs(key: str) -> bool:
    return bool(_RUN_KEY.fullmatch(" ".join(words(key))))


def _holds_text(rows: Sequence[Row], key: str) -> bool:
    """Tell whether a field has text, and never a number or a date."""
    has_text = False
    for row in rows:
        cell = row.get(key)
        if cell is None or cell == "":
            continue
        if not isinstance(cell, str) or as_number(cell) is not None or as_timestamp(cell):
            return False
        has_text = True
    return has_text


def _is_label(rows: Sequence[Row], key: str) -> bool:
    """Tell whether a field has a few short values, each on several rows."""
    cells = [str(row[key]) for row in rows if key in row]
    has_few_values = len(set(cells)) <= max(1, len(cells) // 2)
    return has_few_values and all(len(cell) < LONGEST_LABEL for cell in cells)


def _split_by(rows: Sequence[Row], keys: Sequence[str]) -> list[list[Row]]:
    return grouped_by(lambda row: tuple(str(row.get(key)) for key in keys), rows)


def _may_tell_runs_apart(rows: Sequence[Row], key: str, step_key: str) -> bool:
    """Tell whether a text field may name runs, as `model` may, rather than kinds of row, as `phase` does.

    Every row must have the field, and the rows for each value must have similar fields and at least two
    steps.
    """
    if is_kind_word(key) or not all(key in row for row in rows) or not _is_label(rows, key):
        return False
    groups = _split_by(rows, [key])
    for group in groups:
        if not _share_most_fields(group[0], groups[0][0]):
            return False
        if len(set(steps_in(group, step_key))) < 2:
            return False
    return True


def _share_most_fields(row: Row, other: Row) -> bool:
    return 2 * len(row.keys() & other.keys()) > len(row.keys() | other.keys())


def _has_row_per_sample(rows: Sequence[Row], step_key: str, run_keys: Names) -> bool:
    """Tell whether about half or more of the rows with a reward repeat the step of the row before."""
    reward_keys = [key for key in _keys_of(rows) if names_a_reward(key)]
    if not reward_keys:
        return False
    rows_with_reward = [row for row in rows if reward_keys[0] in row]
    repeats = 0
    for run_rows in _split_by(rows_with_reward, run_keys):
        repeats += sum(before == after for before, after in pairwise(steps_in(run_rows, step_key)))
    return repeats > max(1, _LEAST_REPEATED_SHARE * len(rows_with_reward))
