"""What one checkpoint's folder holds. Weights are known by their files' names, and never opened."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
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
# Its groups are the name that all shards share, and how many there should be.
_SHARD = re.compile(r"(.+?)(?:-\d{5}-of-|_world_size_)(\d{1,5})(?:_rank_\d+)?\.\w+")
_DEEPEST_WEIGHTS = 4
_FLAT_OBJECT = re.compile(rb"\{[^{}]*\}")


@dataclass(frozen=True)
class CheckpointContents:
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
    # A relaunch that saves over a checkpoint changes the times of its files, but not of its folder.
    weights_saved_at = next(_times_of_weights(folder, _DEEPEST_WEIGHTS), None)
    return CheckpointContents(
        saved_at=weights_saved_at or os.stat(folder).st_mtime,
        has_weights=weights_saved_at is not None,
        is_marked_done=last_row is not None or not _DONE_MARKERS.isdisjoint(names),
        is_only_remains=bool(names) and names <= _REMAINS,
        last_row=last_row or {},
    )


def _times_of_weights(folder: Path, depth_left: int) -> Iterator[float]:
    """Yield when each whole set of weights under a folder was written. A set that lacks a shard is none."""
    with os.scandir(folder) as scan:
        entries = list(scan)
    shards_found: Counter[str] = Counter()
    for entry in entries:
        if not _WEIGHTS.fullmatch(entry.name) or not entry.is_file() or entry.stat().st_size == 0:
            continue
        if shard := _SHARD.fullmatch(entry.name):
            shards_found[shard[1]] += 1
            if shards_found[shard[1]] < int(shard[2]):
                continue
        yield entry.stat().st_mtime
    for entry in entries:
        if depth_left and entry.is_dir() and not _NOT_THE_POLICY.fullmatch(entry.name):
            with suppress(PermissionError):
                yield from _times_of_weights(Path(entry.path), depth_left - 1)


@lru_cache(maxsize=1024)
def _last_training_row(state: Path, stamp: Stamp) -> Row | None:
    """Read the last training row of a trainer state, which may have none. Return None if it is not whole."""
    if not is_whole_state(state):
        return None
    with suppress(UnreadableError), open_regular(state) as file:
        for text in reversed(_FLAT_OBJECT.findall(read_at(file, stamp.size - HEAD_BYTES, HEAD_BYTES))):
            row = parse_json(text)
            if isinstance(row, dict) and not row.keys().isdisjoint(NOISY_METRICS):
                return row
    return {}
