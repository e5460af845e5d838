"""Which reader a file needs, judged by its first bytes and never by its name."""

from grpotop.errors import NotALogError
from grpotop.readers.base import Reader
from grpotop.readers.console import ConsoleReader
from grpotop.readers.jsonl import JsonLinesReader, first_objects, holds_samples, is_log
from grpotop.readers.table import TableReader, table_dialect
from grpotop.readers.trainer_state import TrainerStateReader, history_start

SQLITE_MAGIC = b"SQLite format 3\0"
_SAMPLES_ONLY = "holds samples, not metrics; view 6 shows them once their run's log is opened"


def reader_for(head: bytes) -> Reader:
    """The readers of binary formats are imported on demand, as protobuf is slow to load."""
    if head.startswith(b":W&B"):
        from grpotop.readers.wandb import WandbReader

        return WandbReader()
    if head[3:8] == bytes(5) and any(head[:3]):
        from grpotop.readers.tfrecord import is_tfrecord

        if is_tfrecord(head):
            from grpotop.readers.tensorboard import TensorBoardReader

            return TensorBoardReader()
    if head.startswith(b"PAR1"):
        raise NotALogError(_SAMPLES_ONLY)
    if b"\0" in head[:64].strip(b"\0"):
        raise NotALogError("not a training log: it is binary, or text that is not UTF-8")
    return _text_reader(head)


def _text_reader(head: bytes) -> Reader:
    if history_start(head) is not None:
        return TrainerStateReader()
    objects = first_objects(head)
    if is_log(objects):
        return JsonLinesReader(objects)
    if any(map(holds_samples, objects)):
        raise NotALogError(_SAMPLES_ONLY)
    if dialect := table_dialect(head):
        return TableReader(dialect)
    return ConsoleReader()
