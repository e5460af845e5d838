"""The trainer states of one output folder, followed as one source."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from grpotop.errors import UnreadableError
from grpotop.follow.files import Stamp, open_regular, read_at
from grpotop.follow.log_file import LogFile
from grpotop.follow.tail import HEAD_BYTES
from grpotop.formats.reading import COPY_SECONDS, Reading
from grpotop.formats.rows import parse_json
from grpotop.formats.trainer_state import closing_fields, history_start
from grpotop.model.terms import Settings
from grpotop.trainers.hugging_face import ARGUMENTS_NAME, MODEL_FILES, TIMING_KEYS, about_the_model
from grpotop.trainers.settings import allowed_settings

_COMPARED_BYTES = 4096
_PAUSE_FACTOR = 2  # Times the next longest gap. Our own choice.


@dataclass(frozen=True)
class _StateFile:
    path: Path
    stamp: Stamp
    whole: bool
    history_offset: int
    history_bytes: int

    @property
    def modified_at(self) -> float:
        return self.stamp.modified_ns / 1e9

    def history(self, offset: int, length: int) -> bytes:
        with open_regular(self.path) as file:
            return read_at(file, self.history_offset + offset, length)


class TrainerStates(LogFile):
    """Reads the newest complete state in the folder at `path`. The monitor's thread sets `candidates`."""

    def __init__(self, path: Path, *, live: bool) -> None:
        super().__init__(path, live=live)
        self.candidates: tuple[Path, ...] = ()
        self._states: list[_StateFile] = []  # The newest first.
        self._chosen: _StateFile | None = None
        self._doubt: str | None = None
        self._args: tuple[_StateFile | None, Settings] = None, {}

    def _choose_file(self) -> Path:
        known = {state.path: state for state in self._states}
        found = [state for path in self.candidates if (state := _examine(path, known.get(path)))]
        found.sort(
            key=lambda state: (state.whole, state.stamp.modified_ns, state.history_bytes), reverse=True
        )
        if found != self._states:
            self._chosen, self._doubt = _current(found) if found else (None, None)
            self._states = found
        if not self._chosen:
            raise FileNotFoundError
        return self._chosen.path

    def _complete(self, reading: Reading) -> Reading:
        if self._chosen and self._args[0] is not self._chosen:
            self._args = (
                self._chosen,
                {**_model_beside(self._chosen.path), **_settings_beside(self._chosen.path)},
            )
        # Trackers are given the same arguments. Only the state knows a limit that they leave unset.
        arguments = {name: value for name, value in self._args[1].items() if value != -1}
        doubts = (self._doubt,) if self._doubt else ()
        logs = tuple(
            replace(log, settings={**log.settings, **arguments}, problems=(*log.problems, *doubts))
            for log in reading.logs
        )
        return replace(
            reading, logs=logs, usual_gap_seconds=self._save_interval() or reading.usual_gap_seconds
        )

    def _save_interval(self) -> float | None:
        match self._states:
            case [newest, previous, *_] if newest is self._chosen and previous.whole:
                gap = newest.modified_at - previous.modified_at
                if gap > COPY_SECONDS and newest.history_bytes > previous.history_bytes:
                    return gap
        return None


def _examine(path: Path, known: _StateFile | None) -> _StateFile | None:
    try:
        stamp = Stamp.of(os.stat(path))
        if known and known.whole and known.stamp == stamp:
            return known
        with open_regular(path) as file:
            head, end = read_at(file, 0, HEAD_BYTES), read_at(file, stamp.size - HEAD_BYTES, HEAD_BYTES)
    except (FileNotFoundError, NotADirectoryError, UnreadableError):
        return None  # The weights are saved first, and rotation removes whole folders.
    start = history_start(head)
    whole = start is not None and closing_fields(end) is not None
    after_history = len(end) - end.rfind(b"}", 0, max(0, end.rfind(b"]")))
    return _StateFile(path, stamp, whole, start or 0, max(0, stamp.size - after_history - (start or 0)))


class _Choice(NamedTuple):
    state: _StateFile
    doubt: str | None = None


def _current(states: list[_StateFile]) -> _Choice:
    """Choose the newest state, unless a copy has shuffled the times and a longer one is the same launch."""
    newest = states[0]
    longer = [state for state in states if state.whole and state.history_bytes > newest.history_bytes]
    if not longer:
        return _Choice(newest)
    length = min(_COMPARED_BYTES, newest.history_bytes)
    start = newest.history_bytes - length
    last_rows = newest.history(start, length)
    longer.sort(key=lambda state: -state.history_bytes)
    longest = next((state for state in longer if state.history(start, length) == last_rows), None)
    if not longest:
        return _Choice(newest)
    # A relaunch can repeat every value, but not how long each step took.
    is_timed = any(key in last_rows for key in TIMING_KEYS)
    if is_timed or newest.modified_at - longest.modified_at < COPY_SECONDS:
        return _Choice(longest)
    facts = f"{newest.path.parent.name} is newer than {longest.path.parent.name}, which continues its history"
    if _were_written_in_one_go(states):
        return _Choice(longest, f"{facts}; they are taken for a copy, and the longer is shown")
    return _Choice(newest, f"{facts}; it is taken for a relaunch, and the shorter is shown")


def _were_written_in_one_go(states: list[_StateFile]) -> bool:
    """Say whether they came at a steady pace, as in a copy. A relaunch leaves a pause."""
    gaps = sorted(newer.modified_at - older.modified_at for newer, older in pairwise(states))
    return len(gaps) >= 2 and gaps[-1] <= _PAUSE_FACTOR * gaps[-2]


def _settings_beside(state: Path) -> Settings:
    """The state at an output folder's root has no arguments beside it, but the checkpoints do."""
    beside = state.with_name(ARGUMENTS_NAME)
    for path in (beside, *state.parent.glob(f"checkpoint-*/{ARGUMENTS_NAME}")):
        try:
            with open_regular(path) as file:
                from grpotop.formats.training_args import training_args  # zipfile is slow to load.

                return training_args(file)
        except (OSError, UnreadableError):
            continue
    return {}


def _model_beside(state: Path) -> Settings:
    for name in MODEL_FILES:
        with suppress(OSError, UnreadableError), open_regular(state.with_name(name)) as file:
            if isinstance(config := parse_json(read_at(file, 0, HEAD_BYTES)), dict):
                return allowed_settings(about_the_model(config))
    return {}


def is_whole_state(path: Path) -> bool:
    state = _examine(path, None)
    return bool(state and state.whole)
