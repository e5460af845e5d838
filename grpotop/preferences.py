"""What the app remembers between launches. Losing it is never worth an error."""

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
    stored = _read()
    theme, pins = stored.get("theme"), stored.get("pins")
    return Preferences(
        theme=theme if isinstance(theme, str) else None,
        pins=tuple(pin for pin in pins if isinstance(pin, str)) if isinstance(pins, list) else (),
    )


def remember_theme(theme: str) -> None:
    _write(theme=theme)


def remember_pin(metric: str, *, pinned: bool) -> None:
    """Changes that one pin in the file as it is now, so that panes do not undo each other."""
    others = [pin for pin in load_preferences().pins if pin != metric]
    _write(pins=[*others, metric] if pinned else others)


def _path() -> Path:
    return user_state_path("grpotop") / "state.json"


def _read() -> dict[str, object]:
    try:
        stored = json.loads(_path().read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) else {}


def _write(**changes: object) -> None:
    path = _path()
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps({**_read(), "version": FORMAT_VERSION, **changes}))
        draft.replace(path)
