"""A JSON object that holds lists of rows, or a list for each metric."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from grpotop.formats.base import Log
from grpotop.formats.batch import Row, as_number
from grpotop.formats.document import DocumentReader
from grpotop.formats.free_rows import FreeRows, as_evaluation
from grpotop.formats.jsonl import SAMPLED_ROWS
from grpotop.formats.layout import layout_of
from grpotop.formats.limits import MAX_RUNS
from grpotop.formats.rows import as_step
from grpotop.interpret.vocabulary import (
    is_evaluation_word,
    names_a_reward,
    names_an_update,
    names_training,
    words,
)
from grpotop.model.terms import Setting
from grpotop.samples.reading.rows import holds_samples
from grpotop.trainers import is_training_metric
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import allowed_settings, listed_settings, names_of

_MAX_DEPTH = 3
_SETTINGS_WORDS = frozenset(
    {
        "config",
        "configuration",
        "cfg",
        "settings",
        "args",
        "arguments",
        "params",
        "hparams",
        "hyperparameters",
    }
)


@dataclass(frozen=True, eq=False)
class _Table:
    path: tuple[str, ...]
    rows: list[Row]

    @property
    def name(self) -> str:
        return "/".join(self.path) or ", ".join(self.rows[0])


class JsonObjectReader(DocumentReader):
    def logs_in(self, document: Row) -> tuple[Log, ...]:
        """Tables with much the same fields are runs. Others add their metrics, if their steps are known."""
        tables = list(_tables(document, ()))[:MAX_RUNS]
        self.settings.update(_settings_in(document, tables))
        found = [(table, log) for table in tables for log in self._read(table) if log.metrics]
        if not found:
            return ()
        main = max((log for _, log in found), key=_worth)
        runs = [(table, log) for table, log in found if log is main or log.shares_most_metrics(main)]
        logs = []
        for position, (table, log) in enumerate(runs):
            others = (
                pair for pair in found if pair not in runs and (len(runs) == 1 or _beside(table, pair[0]))
            )
            for other_table, other in others:
                log = _with_metrics_of(log, other, other_table.name)
            name = log.name or (table.name if len(runs) > 1 else None)
            logs.append(replace(log, name=name, position=position))
        return tuple(logs)

    def _read(self, table: _Table) -> tuple[Log, ...]:
        rows = (
            list(map(as_evaluation, table.rows)) if any(map(is_evaluation_word, table.path)) else table.rows
        )
        reader = FreeRows(layout_of(rows[:SAMPLED_ROWS]))
        reader.format, reader.settings = self.format, self.settings
        for row in rows:
            reader.take_or_count(row)
        reader.flush()
        return reader.logs()


def _worth(log: Log) -> tuple[bool, bool, bool, int]:
    """Episodes have rewards too, so the list with a loss is the likelier one."""
    names = list(filter(is_training_metric, log.metrics))
    return (
        log.looks_like_training,
        any(map(names_an_update, names)),
        any(map(names_a_reward, names)),
        len(log.rows),
    )


def _beside(one: _Table, other: _Table) -> bool:
    return bool(one.path) and one.path[:1] == other.path[:1]


def _with_metrics_of(log: Log, other: Log, name: str) -> Log:
    same_rows = log.steps_inferred and other.steps_inferred and len(log.rows) == len(other.rows)
    if same_rows or not (log.steps_inferred or other.steps_inferred):
        return replace(log, metrics={**other.metrics, **log.metrics})
    if any(map(names_training, other.metrics)):
        return replace(log, problems=(*log.problems, f"left out {name[:60]}, whose steps are unknown"))
    return log


def _tables(value: Row, path: tuple[str, ...]) -> Iterator[_Table]:
    if value and all(as_step(key) is not None and isinstance(row, dict) for key, row in value.items()):
        yield _Table(path, [{"step": key, **row} for key, row in value.items() if isinstance(row, dict)])
        return
    by_length: dict[int, dict[str, list[object]]] = defaultdict(dict)
    points: list[Row] = []
    for key, item in value.items():
        if isinstance(item, dict) and len(path) < _MAX_DEPTH:
            yield from _tables(item, (*path, key))
        elif not isinstance(item, list) or not item:
            continue
        elif series := _points(key, item):
            points += series
        elif all(isinstance(row, dict) for row in item):
            if not holds_samples(item[0]):
                yield _Table((*path, key), item)
        elif any(as_number(cell) is not None for cell in item):
            by_length[len(item)][key] = item
    if points:
        yield _Table(path, sorted(points, key=lambda point: as_step(point["step"]) or 0))
    for columns in by_length.values():
        yield _Table(
            path, [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        )


def _points(name: str, items: list[object]) -> list[Row]:
    """A metric that is kept as pairs of a step and a value."""
    pairs = [
        (item.get("step"), item.get("value")) if isinstance(item, dict) and "value" in item else item
        for item in items
    ]
    points: list[Row] = [
        {"step": pair[0], name: pair[1]}
        for pair in pairs
        if isinstance(pair, list | tuple) and len(pair) == 2 and type(pair[0]) is int
    ]
    return points if len(points) == len(items) == len({point["step"] for point in points}) else []


def _settings_in(document: Row, tables: list[_Table]) -> dict[str, Setting]:
    """Gather the settings at the top of a document and in its sections.

    Outside a section that is named for settings, a field that the rows have too is a result, such as the last
    `response_length`. Only the learning rate is commonly both.
    """
    logged = {key for table in tables for row in table.rows[:SAMPLED_ROWS] for key in row}
    logged.difference_update(names_of(Knob.LEARNING_RATE))
    settings: dict[str, Setting] = {}
    for name, section in [("", document), *document.items()]:
        if not isinstance(section, dict):
            continue
        if _SETTINGS_WORDS.isdisjoint(words(name)):
            settings.update({key: one for key, one in listed_settings(section).items() if key not in logged})
        else:
            settings.update(allowed_settings(section))
    return settings
