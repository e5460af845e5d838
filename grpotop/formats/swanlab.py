"""SwanLab's `.swanlab` files, online or offline."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from grpotop.formats.base import Reader
from grpotop.formats.binary.leveldb import FILE_HEADER_BYTES, RecordStream
from grpotop.formats.tracked_output import TrackedOutput
from grpotop.formats.wandb import home_in_launch_folder
from grpotop.interpret.batch import check_metric_count
from grpotop.interpret.trackers import TrackedPoints, without_sections
from grpotop.model.log import Format, Log
from grpotop.trainers.record import Names

if TYPE_CHECKING:
    from grpotop.formats.binary.swanlab_records import OtherRecord, ScalarRecord

# SwanLab's own readings of the machine have such names. Their steps count readings, not training steps.
_SYSTEM_METRICS = "__swanlab__"


class SwanLabReader(Reader):
    format = Format(
        "SwanLab",
        file_names=r".*\.swanlab",
        precision=7,
        home_of=home_in_launch_folder,
        settings_file="files/config.yaml",
        binary=True,
        is_tracker=True,
        exits_cleanly_on_crash=True,
        working_folders=slice(2, 3),  # The file is `swanlog/LAUNCH/FILE` in the folder that its job ran in.
    )
    interpreter: TrackedPoints

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        self.interpreter = TrackedPoints(self.format, extra_settings, record_word="record")
        self._records = RecordStream()
        self._tag_of_name: dict[str, int] = {}
        self._run_name: str | None = None
        self._output = TrackedOutput()

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(b":SWL")

    def begin(self, head: bytes, end: bytes) -> int:
        return FILE_HEADER_BYTES

    def feed(self, data: bytes) -> int:
        # This is imported late because protobuf is slow to load.
        from grpotop.formats.binary.swanlab_records import ScalarRecord, decode_record

        chunk = self._records.read(data)
        self.interpreter.skipped += chunk.damaged
        scalars = []
        for record in map(decode_record, chunk.payloads):
            if record is None:
                self.interpreter.skipped += 1
            elif not isinstance(record, ScalarRecord):
                self._update_run(record)
            elif not record.name.startswith(_SYSTEM_METRICS):
                scalars.append(record)
        if scalars:
            self._add_scalars(scalars)
        return chunk.consumed

    def logs(self) -> tuple[Log, ...]:
        log = replace(without_sections(self.interpreter.log()), name=self._run_name)
        return (self._output.added_to(log),)

    def _add_scalars(self, scalars: "list[ScalarRecord]") -> None:
        names, steps, times, values = zip(*scalars, strict=True)
        tags = [self._tag_of_name.setdefault(name, len(self._tag_of_name)) for name in names]
        check_metric_count(len(self._tag_of_name))
        self.interpreter.add_points(
            list(self._tag_of_name), np.array(tags), np.array(steps), np.array(times), np.array(values)
        )

    def _update_run(self, record: "OtherRecord") -> None:
        self._run_name = record.run_name or self._run_name
        self._output.add(record.output)
        if record.has_succeeded is not None:
            self.interpreter.finished = record.has_succeeded
            self._output.failure = "" if record.has_succeeded else "SwanLab recorded that the job failed"
