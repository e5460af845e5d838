"""The theme and the pinned metrics, which are saved between launches. Read and write errors are ignored."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_state_path

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Preferences:
    theme: str | None = None
    pins: tuple[str, ...] = ()


def load_preferences() -> Preferences:
    """Read `state.json`. Whatever is missing from it, or of the wrong type, gets its default."""
    stored = _read()
    theme = stored.get("theme")
    if not isinstance(theme, str):
        theme = None
    pins = stored.get("pins")
    if not isinstance(pins, list):
        pins = []
    return Preferences(theme, tuple(pin for pin in pins if isinstance(pin, str)))


def remember_theme(theme: str) -> None:
    _write(theme=theme)


def remember_pin(metric: str, *, pinned: bool) -> None:
    """Add or remove one pin. The file is read again first, to keep the pins that another open app saved."""
    pins = [pin for pin in load_preferences().pins if pin != metric]
    if pinned:
        pins.append(metric)
    _write(pins=pins)


def _path() -> Path:
    return user_state_path("grpotop") / "state.json"


def _read() -> dict[str, object]:
    """Return the stored entries, or an empty dict if the file is missing or damaged."""
    try:
        stored = json.loads(_path().read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) else {}


def _write(**changes: object) -> None:
    """Update some entries and keep the rest. The file is replaced atomically, so it is never half written."""
    path = _path()
    temporary_path = path.with_suffix(f".{os.getpid()}.tmp")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_text(json.dumps({**_read(), "version": FORMAT_VERSION, **changes}))
        temporary_path.replace(path)
