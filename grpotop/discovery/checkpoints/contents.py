"""Inspects one checkpoint's folder. Weight files are recognised by name, and are never opened."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Struct, field

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, open_regular, read_at
from grpotop.follow.trainer_states import is_whole_state
from grpotop.formats.trainer_state import STATE_NAME
from grpotop.interpret.vocabulary import NOISY_METRICS
from grpotop.parsing import Row, parse_json
from grpotop.trainers.recognition import CHECKPOINT_DONE_MARKERS, CHECKPOINT_REMAINS

_DONE_MARKERS = frozenset(CHECKPOINT_DONE_MARKERS)
_BOOKKEEPING_FILES = frozenset(CHECKPOINT_REMAINS)
_WEIGHTS = re.compile(
    r"""(?!optim) (?: .*\.(?:safetensors|distcp|gguf)
                    | .*(?:model|adapter|weights|policy|consolidated|checkpoint|ckpt).*
                      \.(?:bin|pth?|ckpt|msgpack|h5|npz)
                    | weights )""",
    re.VERBOSE,
)
# Subfolders that hold another model, such as the critic, or state that is needed only to resume.
_NOT_THE_POLICY = re.compile(r"critic|value|ref(?:_\w+)?|optim\w*|global_step\d+")
# Matches `model-00001-of-00004.safetensors` and `model_world_size_8_rank_0.pt`.
_SHARD = re.compile(r"(?P<name>.+?)(?:-\d{5}-of-|_world_size_)(?P<count>\d{1,5})(?:_rank_\d+)?\.\w+")

# The values of the thresholds below are our own choice.

# How many levels of folders below a checkpoint are searched for weights.
_MAX_WEIGHTS_DEPTH = 4
_STATE_TAIL_BYTES = 64 << 10  # How much of the end of a trainer state is searched for its last row.
_FLAT_JSON_OBJECT = re.compile(rb"\{[^{}]*\}")


class CheckpointContents(Struct, frozen=True):
    path: Path
    saved_at: float
    has_weights: bool
    is_marked_done: bool
    """Whether the checkpoint has a file that the trainer writes last, which shows that saving finished."""
    is_emptied: bool
    """Whether the trainer has deleted everything in the checkpoint except bookkeeping files."""
    last_row: Mapping[str, object]
    """The last training row in the checkpoint's trainer state. Empty if there is none to be read."""


class _StateSummary(Struct, frozen=True):
    """What a checkpoint's `trainer_state.json` shows."""

    is_complete: bool
    """Whether the trainer has finished writing the file."""
    last_row: Row = field(default_factory=dict)


def inspect_checkpoint(folder: Path) -> CheckpointContents:
    """Find out when a checkpoint was saved, whether saving finished, and whether it has weights."""
    names = set(os.listdir(folder))
    state = _StateSummary(is_complete=False)
    if STATE_NAME in names:
        state_path = folder / STATE_NAME
        state = _summarise_state(state_path, Stamp.of(os.stat(state_path)))
    # A relaunch that saves over a checkpoint changes the times of its files, but not of its folder.
    weights_saved_at = _weights_saved_at(folder, _MAX_WEIGHTS_DEPTH)
    return CheckpointContents(
        path=folder,
        saved_at=weights_saved_at or os.stat(folder).st_mtime,
        has_weights=weights_saved_at is not None,
        is_marked_done=state.is_complete or not _DONE_MARKERS.isdisjoint(names),
        is_emptied=bool(names) and names <= _BOOKKEEPING_FILES,
        last_row=state.last_row,
    )


def _weights_saved_at(folder: Path, depth_left: int) -> float | None:
    """Return the modification time of the policy's weights in or below a folder, or None if it has none."""
    with os.scandir(folder) as scan:
        entries = list(scan)
    weights = _find_complete_weights(entries)
    if weights:
        return weights.stat().st_mtime
    if depth_left == 0:
        return None

    for entry in entries:
        if entry.is_dir() and not _NOT_THE_POLICY.fullmatch(entry.name):
            with suppress(PermissionError):
                saved_at = _weights_saved_at(Path(entry.path), depth_left - 1)
                if saved_at is not None:
                    return saved_at
    return None


def _find_complete_weights(entries: Iterable[os.DirEntry[str]]) -> os.DirEntry[str] | None:
    """Find a non-empty weights file that is either unsharded or one of a complete set of shards."""
    shards_found: Counter[str] = Counter()
    for entry in entries:
        if not _WEIGHTS.fullmatch(entry.name) or not entry.is_file() or entry.stat().st_size == 0:
            continue
        shard = _SHARD.fullmatch(entry.name)
        if not shard:
            return entry
        shards_found[shard["name"]] += 1
        if shards_found[shard["name"]] >= int(shard["count"]):
            return entry
    return None


@lru_cache(maxsize=1024)
def _summarise_state(state: Path, stamp: Stamp) -> _StateSummary:
    """Read a trainer state. `stamp` is part of the cache key, so a rewritten file is read again."""
    if not is_whole_state(state):
        return _StateSummary(is_complete=False)
    return _StateSummary(is_complete=True, last_row=_last_training_row(state, stamp.size))


def _last_training_row(state: Path, size: int) -> Row:
    """Return the last training row of a trainer state, or an empty row if none can be read."""
    try:
        with open_regular(state) as file:
            tail = read_at(file, size - _STATE_TAIL_BYTES, _STATE_TAIL_BYTES)
    except UnreadableError:
        return {}
    for text in reversed(_FLAT_JSON_OBJECT.findall(tail)):
        row = parse_json(text)
        # Only a training row has one of these metrics. An evaluation or the final summary has none.
        if isinstance(row, dict) and not row.keys().isdisjoint(NOISY_METRICS):
            return row
    return {}
