"""Decides whether a file is a training run, at each stage of reading.

A format first asks whether a file's opening rows or its header are worth reading. After the file has been
read, `logs_to_show` makes the final decision. A file that the user named needs less evidence than one that a
search found.
"""

import re
from collections.abc import Collection, Sequence

from grpotop.errors import NotALogError
from grpotop.interpret.sample_fields import holds_samples
from grpotop.interpret.schema import schema_of
from grpotop.interpret.vocabulary import (
    STEP_KEYS,
    TELLTALE_METRICS,
    is_training_metric,
    may_be_step,
    names_a_reward,
    names_a_score,
    names_an_optimiser_metric,
    names_machine_metric,
    words,
)
from grpotop.model.log import Log
from grpotop.parsing import Row, as_number, as_step
from grpotop.trainers.hugging_face import has_arguments

CALLBACK_HEADER_KEY = "grpotop"
"""Our callback opens each launch with a row that has this field."""
SAMPLES_ONLY = "holds samples, not metrics; view 6 shows them once their run's log is opened"

_TRAJECTORY_FIELDS = frozenset({"action", "actions", "observation", "obs", "thought", "done", "terminated"})
# An episode of a game can log a `loss` too, so beside actions only these words show that a model is trained.
_SURE_TRAINING_WORDS = frozenset({"grad", "kl", "lr"})
_COLUMN_NAME = re.compile(r"[^\W\d][\w/@.()%-]*(?: [\w/@()%-]+){0,5}")
# A longer heading is ignored when a table's header is judged. Our own choice.
_LONGEST_JUDGED_HEADING = 40
# Scores with no steps and no optimiser metrics are weak evidence, so this many rows are needed.
_FEWEST_COUNTED_ROWS = 10


def holds_metrics(row: Row) -> bool:
    """Tell whether one row proves a training log: it has our header, a step or a metric such as `loss`."""
    if CALLBACK_HEADER_KEY in row:
        return True
    has_step = any(as_step(row[key]) is not None for key in STEP_KEYS if key in row)
    has_telltale = any(as_number(row[key]) is not None for key in TELLTALE_METRICS.intersection(row))
    return (has_step or has_telltale) and not holds_samples(row)


def are_rows_of_a_log(first_rows: Sequence[Row]) -> bool:
    """Tell whether a file that begins with these objects is worth reading.

    It is if a row holds metrics, the last row has a reward, or some field counts up like a step. A file of
    samples raises `NotALogError`.
    """
    if any(map(holds_metrics, first_rows)):
        return True
    if any(map(holds_samples, first_rows)):
        raise NotALogError(SAMPLES_ONLY)
    if not first_rows:
        return False
    for key, cell in first_rows[-1].items():
        if names_a_reward(key) and as_number(cell) is not None:
            return True
    return schema_of(first_rows).step_key is not None


def is_header_of_a_log(names: Collection[str]) -> bool:
    """Tell whether a table with these columns is worth reading."""
    if len(names) < 2 or holds_samples(dict.fromkeys(names, "")):
        return False
    if any(name in STEP_KEYS or name.lower() in TELLTALE_METRICS for name in names):
        return True
    # A weaker name, such as `episode`, counts only if every cell looks like a column name. Otherwise a
    # console line with commas in it would pass for a header.
    short_names = [name for name in names if len(name) < _LONGEST_JUDGED_HEADING]
    if not all(map(_COLUMN_NAME.fullmatch, short_names)):
        return False
    return any(may_be_step(name) or names_a_reward(name) for name in short_names)


def looks_like_training(log: Log, text_fields: Collection[str]) -> bool:
    """Tell a training log from other things with steps and rewards, such as an agent's episode.

    `text_fields` are those whose text differs from row to row, as a task's name or an answer does.
    """
    names = log.metrics
    resembles_an_episode = any(name.lower() in _TRAJECTORY_FIELDS for name in (*names, *text_fields))
    if resembles_an_episode:
        return any(_SURE_TRAINING_WORDS.intersection(words(name)) for name in names)
    if any(map(names_an_optimiser_metric, names)):
        is_lone_summary = len(log.rows) <= 1 and log.steps_inferred
        return not is_lone_summary

    # With no optimiser metrics, text that differs by row suggests a table of results, one for each task.
    if text_fields:
        return False
    has_score = any(map(names_a_score, names))
    if log.steps_inferred:
        return has_score and len(log.rows) >= _FEWEST_COUNTED_ROWS
    if has_score:
        return True
    is_system_monitor = any(map(names_machine_metric, names))
    return len(log.rows) > 1 and not is_system_monitor


def training_evidence(metrics: Collection[str]) -> tuple[bool, bool]:
    """Return whether there is a training reward, and whether there is an optimiser metric such as a loss.

    The pair is a sort key for the candidates in one file. An RL run has both and ranks highest, a list of
    episodes has only a reward, and supervised training has only a loss.
    """
    names = list(filter(is_training_metric, metrics))
    return any(map(names_a_reward, names)), any(map(names_an_optimiser_metric, names))


def logs_to_show(logs: Sequence[Log], *, is_named: bool, is_json_file: bool) -> tuple[Log, ...]:
    """Pick the logs of one file that should be shown as runs.

    `is_named` says that the user gave the file's path. A file that a search found must also look like
    training, and must not be a JSON file with a single row, which is a summary of results.
    """
    shown = tuple(filter(_shows_a_job, logs))
    if is_named:
        return shown
    is_summary = is_json_file and all(len(log.rows) == 1 for log in shown)
    is_training = any(log.looks_like_training or not log.metrics for log in shown)
    if is_training and not is_summary:
        return shown
    return ()


def _shows_a_job(log: Log) -> bool:
    """Tell whether a log shows that a job ran, even if it has no row yet."""
    if log.format.is_checkpoint or log.format.holds_only_samples:
        return True
    return bool(log.metrics or log.bar or log.ending or has_arguments(log.settings))
