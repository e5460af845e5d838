"""Every format and its traits. A file's format is judged by its first bytes, and never by its name.

Most readers are imported on demand, so that a launch pays only for the formats that it meets.
"""

import re

from grpotop.errors import NotALogError
from grpotop.formats import homes
from grpotop.formats.base import AnyReader, DatabaseReader, FolderReader, Format, Reader
from grpotop.formats.batch import Row
from grpotop.formats.document import is_document
from grpotop.formats.json_list import JsonListReader, rows_start, whole_rows
from grpotop.formats.jsonl import (
    SAMPLED_ROWS,
    JsonLinesReader,
    first_objects,
    holds_metrics,
    is_log,
)
from grpotop.formats.trainer_state import TrainerStateReader, history_start
from grpotop.samples.reading.rows import holds_samples

SQLITE = b"SQLite format 3\0"
"""In place of a database's first bytes, give this and then its schema."""
_TRACKIO_RECORD = re.compile(rb'\{"v": ?\d+, ?"kind": ?"\w+", ?"project"')
_NOTEBOOK_FIELD = re.compile(rb'"(?:nbformat"\s*:\s*\d|cells"\s*:\s*\[\s*\{)')
_TRAINING_FIELD = re.compile(rb'(?:step|reward|loss|iter|epoch|score|acc)[^"\n]{0,60}"\s*:', re.IGNORECASE)
_NESTED = re.compile(rb'"\s*:\s*\[\s*"?[-\d\[{nN]|"\d+"\s*:\s*\{')
_JSON_NAMES = r".*(?:metric|log|history|train|stats|reward|curve).*\.json"
_SAMPLES_ONLY = "holds samples, not metrics; view 6 shows them once their run's log is opened"


def _mlflow(head: bytes) -> DatabaseReader | None:
    if not head.startswith(SQLITE) or b"run_uuid" not in head:
        return None
    from grpotop.formats.mlflow import MlflowReader

    return MlflowReader()


def _mlflow_folder(head: bytes) -> FolderReader | None:
    if not (head.startswith(b"artifact_uri: ") and b"\nrun_id: " in head):
        return None
    from grpotop.formats.mlflow import MlflowFolderReader

    return MlflowFolderReader()


def _trackio_inbox(head: bytes) -> FolderReader | None:
    if not _TRACKIO_RECORD.match(head):
        return None
    from grpotop.formats.trackio import TrackioInboxReader

    return TrackioInboxReader()


def _trackio(head: bytes) -> DatabaseReader | None:
    if not head.startswith(SQLITE):
        return None
    from grpotop.formats.trackio import TrackioReader

    return TrackioReader()


def _wandb(head: bytes) -> Reader | None:
    if not head.startswith(b":W&B"):
        return None
    from grpotop.formats.wandb import WandbReader

    return WandbReader()


def _tensorboard(head: bytes) -> Reader | None:
    if head[3:8] != bytes(5) or not any(head[:3]):
        return None
    from grpotop.formats.tensorboard import TensorBoardReader
    from grpotop.formats.tfrecord import is_tfrecord

    return TensorBoardReader() if is_tfrecord(head) else None


def _trainer_state(head: bytes) -> Reader | None:
    return None if history_start(head) is None else TrainerStateReader()


def _notebook(head: bytes) -> Reader | None:
    if not (is_document(head) and _NOTEBOOK_FIELD.search(head)):
        return None
    from grpotop.formats.notebook import NotebookReader

    return NotebookReader()


def _json_list(head: bytes) -> Reader | None:
    if (start := rows_start(head)) is None:
        return None
    objects = [row for row in whole_rows(head[start:])[0][:SAMPLED_ROWS] if isinstance(row, dict)]
    return JsonListReader(objects) if _are_rows(objects) else None


def _json_object(head: bytes) -> Reader | None:
    if not (is_document(head) and _TRAINING_FIELD.search(head) and _NESTED.search(head)):
        return None
    # The first line of JSON Lines may have a list in it too, but it ends as a line does.
    if head.endswith(b"\n") and any(map(holds_metrics, first_objects(head))):
        return None
    from grpotop.formats.json_object import JsonObjectReader

    return JsonObjectReader()


def _json_lines(head: bytes) -> Reader | None:
    objects = first_objects(head)
    return JsonLinesReader(objects) if _are_rows(objects) else None


def _are_rows(objects: list[Row]) -> bool:
    if is_log(objects):
        return True
    if any(map(holds_samples, objects)):
        raise NotALogError(_SAMPLES_ONLY)
    return False


def _table(head: bytes) -> Reader | None:
    from grpotop.formats.dialect import table_dialect
    from grpotop.formats.table import TableReader

    dialect = table_dialect(head)
    return TableReader(dialect, head) if dialect else None


def _console(head: bytes) -> Reader:
    from grpotop.formats.console.reader import ConsoleReader

    return ConsoleReader()


# The first that recognises a file reads it.
FORMATS = (
    Format("MLflow", _mlflow, homes.in_database, r".*\.db", precision=6, binary=True, is_tracker=True),
    Format(
        "MLflow",
        _mlflow_folder,
        homes.own_folder,
        homes.MLFLOW_META,
        precision=6,
        is_tracker=True,
        is_folder=True,
    ),
    Format(
        "Trackio inbox",
        _trackio_inbox,
        homes.in_inbox,
        homes.TRACKIO_FRAGMENT,
        precision=6,
        is_tracker=True,
        is_folder=True,
    ),
    Format("Trackio", _trackio, homes.in_database, r".*\.db", precision=6, binary=True, is_tracker=True),
    Format(
        "W&B",
        _wandb,
        homes.wandb_run,
        r".*\.wandb",
        precision=7,
        binary=True,
        is_tracker=True,
        exits_cleanly_on_crash=True,
        working_folders=slice(2, 3),
    ),
    Format(
        "TensorBoard",
        _tensorboard,
        homes.tensorboard,
        ".*tfevents.*",
        precision=2,
        binary=True,
        is_tracker=True,
    ),
    Format(
        "trainer state", _trainer_state, homes.checkpoint, r".*state.*\.json", precision=8, is_checkpoint=True
    ),
    Format("notebook", _notebook, homes.own_file, r".*\.ipynb", precision=3, rounded=True),
    Format("JSON", _json_list, homes.own_file, _JSON_NAMES, precision=5),
    Format("JSON", _json_object, homes.own_file, _JSON_NAMES, precision=5),
    Format("JSON Lines", _json_lines, homes.metrics_file, r".*\.jsonl", precision=5),
    Format("table", _table, homes.own_file, r".*\.[ct]sv", precision=4, rounded=True),
    Format(
        "console",
        _console,
        homes.wandb_run,
        r".*\.(?:log|out|err|[oe]\d+|log\.\d+)",
        precision=1,
        precision_in_full=3,
        rounded=True,
        is_console=True,
    ),
)


SAMPLES = Format("samples", lambda head: None, homes.dumps, "", precision=0)
"""Dumps of completions. They stand in for a run's log where it has none, and no reader follows them."""


def is_text(head: bytes) -> bool:
    return b"\0" not in head[:64].strip(b"\0")


def reader_for(head: bytes) -> AnyReader:
    if head.startswith(b"PAR1"):
        raise NotALogError(_SAMPLES_ONLY)
    for known in FORMATS:
        if (known.binary or is_text(head)) and (reader := known.reader_for(head)):
            reader.format = known
            return reader
    raise NotALogError("not a training log: it is binary, or text that is not UTF-8")
