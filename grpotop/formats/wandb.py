"""W&B's `.wandb` files, online or offline."""

import math
import re
from pathlib import Path

from grpotop.formats.base import Reader
from grpotop.formats.binary.leveldb import FILE_HEADER_BYTES, RecordStream
from grpotop.formats.tracked_output import TrackedOutput
from grpotop.interpret.trackers import TrackedRows
from grpotop.model.log import Format, Home, Log
from grpotop.parsing import as_number, as_step
from grpotop.trainers.record import Names

_LAUNCH_FOLDER = re.compile(r"(?:offline-)?run-\d{8}_\d{6}-(?P<run_id>\w+)")


def home_in_launch_folder(path: Path, log: Log) -> Home:
    """Return the home of a file in a launch folder of W&B's or SwanLab's, or else the file itself.

    Each launch has its own folder, `run-DATE_TIME-ID`. Launches with the same id get the same key.
    """
    for folder in (path.parent, path.parent.parent):
        if match := _LAUNCH_FOLDER.fullmatch(folder.name):
            return Home(folder, key=f"{folder.parent}#{match['run_id']}")
    return Home(path)


def is_in_wandb_folder(path: Path) -> bool:
    return bool(_LAUNCH_FOLDER.fullmatch(path.parent.name))


class WandbReader(Reader):
    format = Format(
        "W&B",
        file_names=r".*\.wandb",
        precision=7,
        home_of=home_in_launch_folder,
        binary=True,
        is_tracker=True,
        exits_cleanly_on_crash=True,
        working_folders=slice(2, 3),  # The file is `wandb/LAUNCH/FILE` in the folder that its job ran in.
    )
    interpreter: TrackedRows

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        from grpotop.formats.binary.wandb_records import RecordDecoder  # Protobuf is slow to load.

        self.interpreter = TrackedRows(self.format, extra_settings, record_word="record")
        self._decoder = RecordDecoder()
        self._records = RecordStream()
        self._output = TrackedOutput()

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(b":W&B")

    def begin(self, head: bytes, end: bytes) -> int:
        return FILE_HEADER_BYTES

    def feed(self, data: bytes) -> int:
        from grpotop.formats.binary.wandb_records import UNUSED_RECORD, HistoryRecord

        chunk = self._records.read(data)
        self.interpreter.skipped += chunk.damaged
        for record in map(self._decoder.decode, chunk.payloads):
            if isinstance(record, HistoryRecord):
                step = as_step(record.row.get("_step", record.tracker_step))
                time = as_number(record.row.get("_timestamp")) or math.nan
                self.interpreter.add_tracked(record.row, step, time)
            elif record is None:
                self.interpreter.skipped += 1
            elif record is not UNUSED_RECORD:
                self._output.add(record.output)
                self._update_run(record.config, record.name, record.exit_code)
        return chunk.consumed

    def logs(self) -> tuple[Log, ...]:
        return (self._output.added_to(self.interpreter.log()),)

    def _update_run(self, config: dict[str, object], name: str, exit_code: int | None) -> None:
        """Store whichever of the run's configuration, name and exit code a record has."""
        if config:
            self.interpreter.add_config(config)
        if name:
            self.interpreter.name = name
        if exit_code is not None:
            self.interpreter.finished = exit_code == 0
            self._output.failure = f"W&B recorded the exit code {exit_code}" if exit_code else ""
