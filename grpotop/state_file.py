"""Reads and changes `state.json`, which holds the user's own notes and choices.

Several grpotops may share the file. So each change is made under a lock, to what the file then holds.
A new file is written in full before it replaces the old, and one that cannot be understood is set aside.
"""

import fcntl
import itertools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_state_path

from grpotop.model.saved_state import BaselineChoice, RunLabel, SavedState

FORMAT_VERSION = 2
"""Version 1 has only `theme` and `pins`. It is read as it is, and keys that are not known are kept."""

StateChange = Callable[[SavedState], SavedState]
_Entries = dict[str, Any]
_Value = TypeVar("_Value")


def state_path() -> Path:
    return Path(os.path.realpath(user_state_path("grpotop") / "state.json"))


def load_state() -> SavedState:
    """Read the file. Raise `OSError` if it cannot be opened, and `ValueError` if it cannot be understood."""
    return _state_from(_read_entries(state_path()))


def change_state(change: StateChange) -> Path | None:
    """Apply a change to the file, or raise `OSError` and leave the file as it was.

    If the old file could not be understood, it is set aside, and its new path is returned.
    """
    path = state_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        set_aside_at = None
        try:
            entries = _read_entries(path)
            state = _state_from(entries)
        except ValueError:
            set_aside_at = _set_aside(path)
            entries = {}
            state = SavedState()
        _replace_file(path, json.dumps(_with_unknown_keys(_entries_of(change(state)), entries), indent=1))
    return set_aside_at


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.with_suffix(".lock").open("ab") as lock:
        with suppress(OSError):  # Some cluster file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.unreadable-{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _replace_file(path: Path, text: str) -> None:
    temporary_path = path.with_suffix(f".{os.uname().nodename}.{os.getpid()}.tmp")
    try:
        with temporary_path.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _read_entries(path: Path) -> _Entries:
    try:
        return _checked(json.loads(path.read_bytes()), dict)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _state_from(entries: _Entries) -> SavedState:
    baseline = None
    if entries.get("baseline") is not None:
        stored = _checked(entries["baseline"], dict)
        baseline = BaselineChoice(frozenset(_texts(stored, "ids")), _texts(stored, "paths"))
    theme = entries.get("theme")
    return SavedState(
        theme=None if theme is None else _checked(theme, str),
        pins=_texts(entries, "pins"),
        baseline=baseline,
        labels=tuple(
            _label_from(_checked(stored, dict)) for stored in _checked(entries.get("runs", []), list)
        ),
    )


def _label_from(stored: _Entries) -> RunLabel:
    until_after = stored.get("hidden_until_after")
    if isinstance(until_after, int):  # Tools such as jq write a whole number without its decimal point.
        until_after = float(until_after)
    return RunLabel(
        ids=frozenset(_texts(stored, "ids")),
        name=_checked(stored.get("name", ""), str),
        note=_checked(stored.get("note", ""), str),
        is_hidden=_checked(stored.get("hidden", False), bool),
        hidden_until_after=None if until_after is None else _checked(until_after, float),
    )


def _entries_of(state: SavedState) -> _Entries:
    baseline = None
    if state.baseline:
        baseline = {"ids": sorted(state.baseline.ids), "paths": state.baseline.paths}
    runs = [
        {
            "ids": sorted(label.ids),
            "name": label.name,
            "note": label.note,
            "hidden": label.is_hidden,
            "hidden_until_after": label.hidden_until_after,
        }
        for label in state.labels
    ]
    return {
        "version": FORMAT_VERSION,
        "theme": state.theme,
        "pins": state.pins,
        "baseline": baseline,
        "runs": runs,
    }


def _with_unknown_keys(entries: _Entries, old_entries: _Entries) -> _Entries:
    """Carry over what a later version of grpotop has added to the file, or to the entry of a run."""
    old_runs_by_id = {run_id: old for old in old_entries.get("runs", []) for run_id in old.get("ids", [])}
    runs = []
    for run in entries["runs"]:
        old_runs = [old_runs_by_id[run_id] for run_id in run["ids"] if run_id in old_runs_by_id]
        runs.append({**old_runs[0], **run} if old_runs else run)
    return {**old_entries, **entries, "runs": runs}


def _texts(entries: _Entries, key: str) -> tuple[str, ...]:
    return tuple(_checked(text, str) for text in _checked(entries.get(key, []), list))


def _checked(value: object, kind: type[_Value]) -> _Value:
    if not isinstance(value, kind):
        raise ValueError(f"it has a value of type {type(value).__name__} in place of a {kind.__name__}")
    return value
