"""Follows the `trainer_state.json` files of one output folder's checkpoints as a single source."""

import os
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, open_regular, read_at
from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import LogFile
from grpotop.formats.base import HEAD_BYTES
from grpotop.formats.trainer_state import ARGUMENTS_NAME, CHECKPOINT_FOLDER, closing_fields, history_start
from grpotop.interpret.launches import COPY_SECONDS
from grpotop.interpret.log_builder import with_problem
from grpotop.model.reading import Reading
from grpotop.model.terms import Settings
from grpotop.parsing import Row, parse_json
from grpotop.trainers.hugging_face import about_the_model
from grpotop.trainers.settings import NOT_SET, allowed_settings

_MODEL_FILES = ("config.json", "adapter_config.json")
_TIMING_KEYS = (b'"step_time"', b'"train_speed', b'_runtime"')
"""Fields whose values no two launches share."""
# Two histories are compared over this many bytes, at the end of the shorter. Our own choice.
_COMPARED_BYTES = 4096
# A gap between saves is a pause if it is more than this many times the next longest gap. Our own choice.
_PAUSE_FACTOR = 2


class _StateFile(Struct, frozen=True):
    """One `trainer_state.json`, and where in the file its history, the list of logged rows, lies."""

    path: Path
    stamp: Stamp
    is_whole: bool
    """False while the file is being written, or if it was truncated."""
    history_offset: int
    history_bytes: int

    def read_history(self, offset: int, length: int) -> bytes:
        with open_regular(self.path) as file:
            return read_at(file, self.history_offset + offset, length)

    def seconds_after(self, other: "_StateFile") -> float:
        return self.stamp.modified_at - other.stamp.modified_at


class _ChosenState(Struct, frozen=True):
    state: _StateFile
    doubt: str | None = None
    """A message for the user, if the choice between two states was a guess."""


class TrainerStates(LogFile):
    """Reads the newest complete state in the folder at `path`. The monitor's thread sets `candidates`."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.candidates: tuple[Path, ...] = ()
        self._states: list[_StateFile] = []
        """Complete states come before half-written ones, and then the newest comes first."""
        self._chosen: _ChosenState | None = None
        self._arguments: Settings | None = None
        """The settings in the files beside the chosen state, once they have been read."""

    def _choose_file(self) -> Path:
        """Examine the candidates, choose again if any has changed, and return the chosen state's path."""
        known = {state.path: state for state in self._states}
        examined = [_examine(path, known.get(path)) for path in self.candidates]
        states = [state for state in examined if state is not None]
        states.sort(
            key=lambda state: (state.is_whole, state.stamp.modified_ns, state.history_bytes), reverse=True
        )
        if states != self._states:
            chosen = _choose_state(states) if states else None
            if chosen != self._chosen:
                self._arguments = None
            self._chosen = chosen
            self._states = states
        if not self._chosen:
            raise FileNotFoundError
        return self._chosen.state.path

    def _with_data_from_other_files(self, reading: Reading) -> Reading:
        """Add the settings saved beside the state, any doubt about its choice, and the time between saves."""
        assert self._chosen
        if self._arguments is None:
            self._arguments = self._settings_beside(self._chosen.state.path)
        logs = [replace(log, settings={**log.settings, **self._arguments}) for log in reading.logs]
        if self._chosen.doubt:
            logs = [with_problem(log, self._chosen.doubt) for log in logs]
        usual_gap = self._seconds_between_saves(self._chosen.state) or reading.usual_gap_seconds
        return replace(reading, logs=tuple(logs), usual_gap_seconds=usual_gap)

    def _settings_beside(self, state: Path) -> Settings:
        settings = allowed_settings(_model_beside(state), self._options.extra_settings)
        settings.update(allowed_settings(_arguments_beside(state), self._options.extra_settings))
        # An unset argument, such as `max_steps`, must not overwrite the value that the state itself holds.
        return {name: value for name, value in settings.items() if value != NOT_SET}

    def _seconds_between_saves(self, chosen: _StateFile) -> float | None:
        """Measure the time between the last two saves. Return None if the files' times do not show it."""
        if len(self._states) < 2:
            return None
        newest, previous = self._states[:2]
        is_next_save = (
            newest == chosen and previous.is_whole and newest.history_bytes > previous.history_bytes
        )
        if is_next_save and newest.seconds_after(previous) > COPY_SECONDS:
            return newest.seconds_after(previous)
        return None


def is_whole_state(path: Path) -> bool:
    state = _examine(path, None)
    return state is not None and state.is_whole


def _examine(path: Path, known: _StateFile | None) -> _StateFile | None:
    """Locate the history in a state file by reading both of its ends. Return None if the file is missing.

    `known` is the result of the previous call. It is reused if the file was complete and has not changed.
    """
    try:
        stamp = Stamp.of(os.stat(path))
        if known and known.is_whole and known.stamp == stamp:
            return known
        with open_regular(path) as file:
            head = read_at(file, 0, HEAD_BYTES)
            end = read_at(file, stamp.size - HEAD_BYTES, HEAD_BYTES)
    except (FileNotFoundError, NotADirectoryError, UnreadableError):
        return None  # A new checkpoint gets its state after its weights, and old checkpoints are deleted.
    start = history_start(head)
    history_offset = start or 0
    history_end = stamp.size - _bytes_after_history(end)
    return _StateFile(
        path=path,
        stamp=stamp,
        is_whole=start is not None and closing_fields(end) is not None,
        history_offset=history_offset,
        history_bytes=max(0, history_end - history_offset),
    )


def _bytes_after_history(end: bytes) -> int:
    """Count the bytes from the closing brace of the history's last row to the end of the file.

    `end` is the last part of the file, as in `..."step": 40}], "max_steps": 100}`. If it shows no last row,
    all of it is counted.
    """
    closing_bracket = end.rfind(b"]")
    if closing_bracket < 0:
        return len(end)
    closing_brace = end.rfind(b"}", 0, closing_bracket)
    if closing_brace < 0:
        return len(end)
    return len(end) - closing_brace


def _choose_state(states: list[_StateFile]) -> _ChosenState:
    """Choose the state to show. `states` are sorted with the newest complete one first.

    That first state is chosen unless an older file has a longer history that continues it. Then either the
    checkpoints were copied, which reorders their times, or the job was relaunched and has repeated the same
    values. The longer history is chosen for a copy, and the newer for a relaunch.
    """
    newest = states[0]
    longer_states = [
        state for state in states if state.is_whole and state.history_bytes > newest.history_bytes
    ]
    if not longer_states:
        return _ChosenState(newest)

    length = min(_COMPARED_BYTES, newest.history_bytes)
    start = newest.history_bytes - length
    last_rows = newest.read_history(start, length)
    continuations = [state for state in longer_states if state.read_history(start, length) == last_rows]
    if not continuations:
        return _ChosenState(newest)
    longest = max(continuations, key=lambda state: state.history_bytes)

    # A relaunch can repeat every value, but not how long each step took.
    has_same_timings = any(key in last_rows for key in _TIMING_KEYS)
    if has_same_timings or newest.seconds_after(longest) < COPY_SECONDS:
        return _ChosenState(longest)
    facts = f"{newest.path.parent.name} is newer than {longest.path.parent.name}, which continues its history"
    if _were_written_without_pause(states):
        return _ChosenState(longest, f"{facts}; they are taken for a copy, and the longer is shown")
    return _ChosenState(newest, f"{facts}; it is taken for a relaunch, and the shorter is shown")


def _were_written_without_pause(states: list[_StateFile]) -> bool:
    """Tell whether the files' times are evenly spread, as after a copy. A relaunch leaves one long gap."""
    gaps = sorted(newer.seconds_after(older) for newer, older in pairwise(states))
    return len(gaps) >= 2 and gaps[-1] <= _PAUSE_FACTOR * gaps[-2]


def _arguments_beside(state: Path) -> Row:
    """Read the training arguments. The state at an output folder's root has none, but its checkpoints do."""
    paths = [state.with_name(ARGUMENTS_NAME)]
    if not CHECKPOINT_FOLDER.fullmatch(state.parent.name):
        paths += state.parent.glob(f"checkpoint-*/{ARGUMENTS_NAME}")
    for path in paths:
        with suppress(OSError, UnreadableError), open_regular(path) as file:
            from grpotop.formats.binary.training_args import training_args  # zipfile is slow to load.

            return training_args(file)
    return {}


def _model_beside(state: Path) -> Row:
    """Read the facts about the model from the configuration file beside a state."""
    for name in _MODEL_FILES:
        with suppress(OSError, UnreadableError), open_regular(state.with_name(name)) as file:
            config = parse_json(read_at(file, 0, HEAD_BYTES))
            if isinstance(config, dict):
                return about_the_model(config)
    return {}
