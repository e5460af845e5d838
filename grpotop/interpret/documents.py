"""Interprets a file that holds several tables: which are runs, and which only add metrics to one."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

from msgspec import Struct
from msgspec.structs import replace

from grpotop.interpret.agreement import share_most_metrics
from grpotop.interpret.is_a_run import training_evidence
from grpotop.interpret.log_builder import with_problem
from grpotop.interpret.row_sorter import RowSorter
from grpotop.interpret.sample_fields import holds_samples
from grpotop.interpret.schema import FIRST_ROWS
from grpotop.interpret.vocabulary import as_evaluation, is_evaluation_word, names_training, words
from grpotop.model.log import Format, Log
from grpotop.model.terms import Setting, Settings
from grpotop.parsing import Row
from grpotop.trainers.record import Knob, Names
from grpotop.trainers.settings import allowed_settings, listed_settings, names_of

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
_LONGEST_QUOTED_NAME = 60


class NestedTable(Struct, frozen=True, eq=False):
    """A list of rows that was found inside a JSON document."""

    path: Names
    """The keys that lead to it from the top of the document."""
    rows: Iterable[Row]
    """They can be iterated more than once."""

    @property
    def first_rows(self) -> list[Row]:
        return list(islice(self.rows, FIRST_ROWS))

    @property
    def name(self) -> str:
        return "/".join(self.path) or ", ".join(self.first_rows[0])

    def is_in_same_section(self, other: "NestedTable") -> bool:
        """Tell whether both tables are under the same top-level key."""
        return bool(self.path) and self.path[:1] == other.path[:1]


class _TableLog(Struct, frozen=True, eq=False):
    table: NestedTable
    log: Log


def logs_of_tables(
    format: Format, document: Row, tables: Sequence[NestedTable], extra_settings: Names
) -> tuple[Log, ...]:
    """Return a log for each table of a document that is a training run.

    The other tables, such as one of evaluations, only add their metrics to a run. If there are several runs,
    each gets the extra tables under its own top-level key. Tables of samples are ignored.
    """
    tables = [table for table in tables if not holds_samples(table.first_rows[0])]
    settings = _settings_in(document, tables, extra_settings)
    table_logs: list[_TableLog] = []
    for table in tables:
        table_logs += _logs_of_table(table, format, settings, extra_settings)
    if not table_logs:
        return ()

    runs, extras = _runs_and_extras(table_logs)
    if len(runs) == 1:
        return (replace(_with_extras(runs[0].log, extras), position=0),)
    logs = []
    for position, run in enumerate(runs):
        own_extras = [extra for extra in extras if run.table.is_in_same_section(extra.table)]
        log = _with_extras(run.log, own_extras)
        logs.append(replace(log, name=log.name or run.table.name, position=position))
    return tuple(logs)


def _runs_and_extras(table_logs: Sequence[_TableLog]) -> tuple[list[_TableLog], list[_TableLog]]:
    """Split tables into runs and the rest. The runs are the likeliest table and those with like metrics."""
    likeliest = max(table_logs, key=lambda table_log: (likeliness(table_log.log), len(table_log.log.rows)))
    runs = []
    extras = []
    for table_log in table_logs:
        if table_log is likeliest or share_most_metrics(table_log.log, likeliest.log):
            runs.append(table_log)
        else:
            extras.append(table_log)
    return runs, extras


def likeliness(log: Log) -> tuple[bool, bool, bool]:
    """Return a sort key for the logs of one document. The highest is the likeliest to be the RL run."""
    return log.looks_like_training, *training_evidence(log.metrics)


def _logs_of_table(
    table: NestedTable, format: Format, settings: Settings, extra_settings: Names
) -> list[_TableLog]:
    """Interpret one table. Under a key such as `eval`, all of its rows are evaluations."""
    rows = iter(table.rows)
    if any(map(is_evaluation_word, table.path)):
        rows = map(as_evaluation, rows)
    first_rows = list(islice(rows, FIRST_ROWS))
    sorter = RowSorter(format, first_rows, extra_settings)
    sorter.add_settings(settings)
    for row in chain(first_rows, rows):
        sorter.add_object(row)
    return [_TableLog(table, log) for log in sorter.logs() if log.metrics]


def _with_extras(log: Log, extras: Sequence[_TableLog]) -> Log:
    """Add the metrics of other tables to a run's log, or report a problem if their steps do not compare."""
    for extra in extras:
        if _have_comparable_steps(log, extra.log):
            log = replace(log, metrics={**extra.log.metrics, **log.metrics})
        elif any(map(names_training, extra.log.metrics)):
            log = with_problem(
                log, f"left out {extra.table.name[:_LONGEST_QUOTED_NAME]}, whose steps are unknown"
            )
    return log


def _have_comparable_steps(log: Log, other: Log) -> bool:
    """Tell whether both logs have real steps, or both have counted the same number of rows."""
    if log.steps_inferred and other.steps_inferred:
        return len(log.rows) == len(other.rows)
    return not log.steps_inferred and not other.steps_inferred


def _settings_in(document: Row, tables: Sequence[NestedTable], extra_settings: Names) -> Settings:
    """Gather the settings at the top level of a document and in the objects directly under it.

    From an object named like `config`, all allowed settings are kept. Elsewhere only listed names are kept,
    and not those that the rows have too, because a top-level `response_length` is then the final result. The
    learning rate is exempt, since it is commonly both a setting and a metric.
    """
    result_names: set[str] = set()
    for table in tables:
        result_names.update(*table.first_rows)
    result_names.difference_update(names_of(Knob.LEARNING_RATE))

    settings: dict[str, Setting] = {}
    for section_name, section in [("", document), *document.items()]:
        if not isinstance(section, dict):
            continue
        if _SETTINGS_WORDS.intersection(words(section_name)):
            settings.update(allowed_settings(section, extra_settings))
        else:
            listed = listed_settings(section, extra_settings)
            settings.update({name: value for name, value in listed.items() if name not in result_names})
    return settings
