"""TensorBoard's event files."""

import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grpotop.formats.base import Reader
from grpotop.interpret.trackers import TrackedPoints, is_from_hugging_face, with_end_noted, without_sections
from grpotop.interpret.vocabulary import REWARD
from grpotop.model.log import Format, Home, Log
from grpotop.parsing import parse_json
from grpotop.trainers.hugging_face import about_the_model
from grpotop.trainers.record import Names

# Hugging Face's trainer writes to `OUTPUT/runs/DATE_HOST`, and logs its configuration as text.
_RUNS_FOLDER = "runs"
_DATED_FOLDER = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d")
_ARGUMENTS_TAG = b"args/text_summary"
_MODEL_TAG = b"model_config/text_summary"


class _ChartLine(Struct, frozen=True):
    """One line of a chart written by `SummaryWriter.add_scalars`.

    Each line gets its own folder and event file. The file has only the chart's tag, so the line's name must
    be taken from the folder.
    """

    writer_folder: Path
    name: str


def _chart_line(path: Path, log: Log) -> _ChartLine | None:
    """Return the chart line that an event file holds, or None if `add_scalars` did not write the file."""
    tag = log.only_tag
    if not tag:
        return None
    folder = path.parent
    # PyTorch names the folder `TAG_LINE`, and tensorboardX `TAG/LINE`.
    prefix = tag.replace("/", "_") + "_"
    if folder.name.startswith(prefix):
        return _ChartLine(folder.parent, f"{tag}/{folder.name.removeprefix(prefix)}")
    tag_parts = tuple(tag.split("/"))
    if len(folder.parents) > len(tag_parts) and folder.parent.parts[-len(tag_parts) :] == tag_parts:
        return _ChartLine(folder.parents[len(tag_parts)], f"{tag}/{folder.name}")
    return None


def _with_line_name(path: Path, log: Log) -> Log:
    """Rename the only metric of an `add_scalars` file to `TAG/LINE`. Other logs are returned unchanged."""
    line = _chart_line(path, log)
    if line is None:
        return log
    [series] = log.metrics.values()
    return replace(log, metrics={line.name: series})


def _home(path: Path, log: Log) -> Home:
    """Return the trainer's output folder as the home of an event file, or else the writer's folder.

    A plain `SummaryWriter` also writes to `runs/`, in whatever folder the script ran in. So the parent of
    `runs/` counts as an output folder only if the log looks like a trainer's.
    """
    line = _chart_line(path, log)
    folder = line.writer_folder if line else path.parent
    is_from_trainer = is_from_hugging_face(log)
    if folder.name == _RUNS_FOLDER and is_from_trainer:
        return Home(folder.parent, is_output_folder=True)
    is_dated_rl_run = _DATED_FOLDER.match(folder.name) and REWARD in log.metrics
    if folder.parent.name == _RUNS_FOLDER and (is_from_trainer or is_dated_rl_run):
        return Home(folder.parent.parent, is_output_folder=True)
    return Home(folder)


def output_folder_of_events(file: Path) -> Path | None:
    """Guess a run's output folder from the path of an event file, without reading the file."""
    if "tfevents" in file.name and file.parent.parent.name == _RUNS_FOLDER:
        return file.parents[2]
    return None


class TensorBoardReader(Reader):
    format = Format(
        "TensorBoard",
        file_names=".*tfevents.*",
        precision=2,
        home_of=_home,
        named_by_place=_with_line_name,
        binary=True,
        is_tracker=True,
    )
    interpreter: TrackedPoints

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        from grpotop.formats.binary.events import EventDecoder  # Protobuf is slow to load.

        self.interpreter = TrackedPoints(self.format, extra_settings, record_word="record")
        self._decoder = EventDecoder()

    @staticmethod
    def recognises(head: bytes) -> bool:
        # A quick test before the slow import. The file starts with its first record's length, as eight
        # little-endian bytes. That length is above 0 and below 16 MB, so only its first three bytes are used.
        if not any(head[:3]) or head[3:8] != bytes(5):
            return False
        from grpotop.formats.binary.tfrecord import is_tfrecord

        return is_tfrecord(head)

    def feed(self, data: bytes) -> int:
        events = self._decoder.decode(data)
        self.interpreter.skipped += events.damaged
        for tag, text in events.texts:
            self._read_config_text(tag, text)
        if len(events.scalars):
            columns = (events.scalars[name].copy() for name in ("tag", "step", "time", "value"))
            self.interpreter.add_points(self._decoder.tag_names, *columns)
        return events.consumed

    def logs(self) -> tuple[Log, ...]:
        log = self.interpreter.log()
        if len(log.metrics) == 1:
            log = replace(log, only_tag=next(iter(log.metrics)))
        return (with_end_noted(without_sections(log)),)

    def _read_config_text(self, tag: bytes, text: bytes) -> None:
        """Take the settings from a text summary, if it has the trainer's arguments or the model's config."""
        if tag not in (_ARGUMENTS_TAG, _MODEL_TAG):
            return
        config = parse_json(text)
        if isinstance(config, dict):
            self.interpreter.add_config(about_the_model(config) if tag == _MODEL_TAG else config)
