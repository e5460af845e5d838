"""What one checkpoint's folder holds. Weights are known by their files' names, and never opened."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, open_regular, read_at
from grpotop.follow.trainer_states import is_whole_state
from grpotop.formats.base import HEAD_BYTES
from grpotop.formats.trainer_state import STATE_NAME
from grpotop.interpret.vocabulary import NOISY_METRICS
from grpotop.parsing import Row, parse_json
from grpotop.trainers.recognition import CHECKPOINT_DONE_MARKERS, CHECKPOINT_REMAINS

_DONE_MARKERS = frozenset(CHECKPOINT_DONE_MARKERS)
_REMAINS = frozenset(CHECKPOINT_REMAINS)
_WEIGHTS = re.compile(
    r"""(?!optim) (?: .*\.(?:safetensors|distcp|gguf)
                    | .*(?:model|adapter|weights|policy|consolidated|checkpoint|ckpt).*
                      \.(?:bin|pth?|ckpt|msgpack|h5|npz)
                    | weights )""",
    re.VERBOSE,
)
# These hold other models, or state that only a resume can use.
_NOT_THE_POLICY = re.compile(r"critic|value|ref(?:_\w+)?|optim\w*|global_step\d+")
_SHARD = re.compile(r"(?P<name>.+?)(?:-\d{5}-of-|_world_size_)(?P<count>\d{1,5})(?:_rank_\d+)?\.\w+")
_DEEPEST_WEIGHTS = 4  # Folders below the checkpoint's own. Our own choice.
_FLAT_OBJECT = re.compile(rb"\{[^{}]*\}")


@dataclass(frozen=True)
class CheckpointContents:
    path: Path
    saved_at: float
    has_weights: bool
    is_marked_done: bool
    """Whether it has a file that its trainer writes last."""
    is_only_remains: bool
    """Whether its trainer has deleted all of it but some bookkeeping."""
    last_row: Mapping[str, object]
    """The last training row of its own history. Empty if it has no trainer state."""


def checkpoint_contents(folder: Path) -> CheckpointContents:
    names = set(os.listdir(folder))
    last_row = None
    if STATE_NAME in names:
        state = folder / STATE_NAME
        last_row = _last_training_row(state, Stamp.of(os.stat(state)))
    has_whole_state = last_row is not None
    # A relaunch that saves over a checkpoint changes the times of its files, but not of its folder.
    weights_saved_at = _weights_saved_at(folder, _DEEPEST_WEIGHTS)
    return CheckpointContents(
        path=folder,
        saved_at=weights_saved_at or os.stat(folder).st_mtime,
        has_weights=weights_saved_at is not None,
        is_marked_done=has_whole_state or not _DONE_MARKERS.isdisjoint(names),
        is_only_remains=bool(names) and names <= _REMAINS,
        last_row=last_row or {},
    )


def _weights_saved_at(folder: Path, depth_left: int) -> float | None:
    """Find the policy's weights in or below a folder, and return their time. Return None if it has none."""
    with os.scandir(folder) as scan:
        entries = list(scan)
    weights = _file_of_whole_weights(entries)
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


def _file_of_whole_weights(entries: Iterable[os.DirEntry[str]]) -> os.DirEntry[str] | None:
    """Find a file of weights that stands alone, or one whose fellow shards are all there."""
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
def _last_training_row(state: Path, stamp: Stamp) -> Row | None:
    """Read the last training row from the end of a trainer state.

    Return None if the file is not whole, and an empty row if it has no training row.
    """
    if not is_whole_state(state):
        return None
    try:
        with open_regular(state) as file:
            end = read_at(file, stamp.size - HEAD_BYTES, HEAD_BYTES)
    except UnreadableError:
        return {}
    for text in reversed(_FLAT_OBJECT.findall(end)):
        row = parse_json(text)
        if isinstance(row, dict) and not row.keys().isdisjoint(NOISY_METRICS):
            return row
    return {}
