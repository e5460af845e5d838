"""Lists every format's reader, and chooses one for a file by its content, never by its name.

The readers' modules are imported at every launch, so they postpone slow imports until they read a file.
"""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from grpotop.callback import LOG_NAME
from grpotop.errors import NotALogError
from grpotop.formats.base import SQLITE, AnyReader, FolderReader
from grpotop.formats.console import CONSOLE
from grpotop.formats.file_names import name_before_rotation, unpacked_name
from grpotop.formats.json_lines import JsonLinesReader
from grpotop.formats.json_list import JsonListReader
from grpotop.formats.json_object import JsonObjectReader
from grpotop.formats.mlflow import MlflowFolderReader, MlflowReader
from grpotop.formats.notebook import NotebookReader
from grpotop.formats.swanlab import SwanLabReader
from grpotop.formats.table import TableReader
from grpotop.formats.tensorboard import TensorBoardReader, output_folder_of_events
from grpotop.formats.trackio import TrackioInboxReader, TrackioReader
from grpotop.formats.trainer_state import TrainerStateReader
from grpotop.formats.wandb import WandbReader
from grpotop.interpret.is_a_run import SAMPLES_ONLY
from grpotop.line_patterns import LinePattern
from grpotop.trainers.recognition import BACKUP_FILES
from grpotop.trainers.record import Names

READERS: tuple[type[AnyReader], ...] = (
    MlflowReader,
    MlflowFolderReader,
    TrackioInboxReader,
    TrackioReader,
    WandbReader,
    SwanLabReader,
    TensorBoardReader,
    TrainerStateReader,
    NotebookReader,
    JsonListReader,
    JsonObjectReader,
    JsonLinesReader,
    TableReader,
)
"""The first reader that recognises a file is used, so specific ones come first. Other text is a console."""

_FOLDER_READERS = [reader for reader in READERS if issubclass(reader, FolderReader)]
_FILE_FORMATS = [CONSOLE, *(reader.format for reader in READERS if reader not in _FOLDER_READERS)]
_USUAL_NAME = re.compile("|".join(format.file_names for format in _FILE_FORMATS))
_IDENTIFIES_FOLDER = re.compile("|".join(reader.format.file_names for reader in _FOLDER_READERS))
_NEVER_A_LOG = re.compile(
    r"""\..* | debug(?:-\w+)?\.log | (?:tokenizer.*|vocab|.*config|.*\.index|.*\.table)\.json | merges\.txt
    | .*-(?:wal|shm|journal) | .*\.(?:
        safetensors|bin|pt|pth|ckpt|distcp|gguf|onnx|h5|np[yz]|pkl|pickle|model|arrow|parquet
        |py[cio]?|sh|[ch](?:pp|c)?|cuh?|rs|go|[jt]sx?|java|so[.\d]*|[ao]|lock|toml|ya?ml|md|rst|tex|html?|css
        |png|jpe?g|gif|svg|webp|pdf|mp[34]|wav|flac|zip|tar|tgz|bz2|whl|jinja|sw[op]|tmp|part)""",
    re.VERBOSE | re.IGNORECASE,
)
_BACKUP = re.compile("|".join(BACKUP_FILES))
IS_UTF_16 = "it is UTF-16 text, as PowerShell writes; save it as UTF-8"
UNRELATED_DATABASE = "a SQLite database, but not a tracker's"
_PARQUET = b"PAR1"
_TEXT_SAMPLE_BYTES = 64


def reader_for(head: bytes, extra_settings: Names = (), patterns: Sequence[LinePattern] = ()) -> AnyReader:
    """Make the reader for a file that begins with `head`, or raise `NotALogError`."""
    if head.startswith(_PARQUET):
        raise NotALogError(SAMPLES_ONLY)
    for reader in READERS:
        if (reader.format.binary or is_text(head)) and reader.recognises(head):
            return reader(head, extra_settings)
    if head.startswith(SQLITE):
        raise NotALogError(UNRELATED_DATABASE)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise NotALogError(IS_UTF_16)
    if not is_text(head):
        raise NotALogError("not a training log: it is binary, or text that is not UTF-8")
    from grpotop.formats.console.reader import ConsoleReader  # Its patterns are slow to compile.

    return ConsoleReader(head, extra_settings, patterns)


def is_text(head: bytes) -> bool:
    """Tell whether a file is text. NUL bytes before or after the text may come from a network file system."""
    return b"\0" not in head[:_TEXT_SAMPLE_BYTES].strip(b"\0")


def may_be_log(name: str) -> bool:
    """Tell whether a search should open a file of this name at all."""
    name = unpacked_name(name)
    return not _NEVER_A_LOG.fullmatch(name) and not _BACKUP.fullmatch(name)


def has_usual_name(name: str) -> bool:
    """Tell whether a file has a name that logs commonly have, so that a search should open it first."""
    return bool(_USUAL_NAME.fullmatch(name_before_rotation(name)))


def is_one_log(folder: Path, names: Sequence[str]) -> bool:
    """Tell whether the files of a folder are together one log."""
    return any(reader.is_its_folder(folder, names) for reader in _FOLDER_READERS)


def stands_for_folder(name: str) -> bool:
    """Tell whether a file of this name, such as `meta.yaml`, identifies the format of its whole folder."""
    return bool(_IDENTIFIES_FOLDER.fullmatch(name))


def run_folder(file: Path) -> Path | None:
    """Guess from a log's path alone which folder holds the rest of its run. Return None if it is unclear."""
    if file.suffix in (".wandb", ".swanlab") or file.name == LOG_NAME:
        return file.parent
    return output_folder_of_events(file)
