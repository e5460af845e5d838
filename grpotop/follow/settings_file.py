"""Reads the YAML file in which a tracker keeps a run's settings."""

from functools import lru_cache
from pathlib import Path

import yaml

from grpotop.errors import UnreadableError
from grpotop.files import open_regular, read_at
from grpotop.model.terms import Settings
from grpotop.trainers.record import Names
from grpotop.trainers.settings import allowed_settings

# A trainer's whole configuration takes a few tens of kilobytes. The limit is our own choice.
_MOST_BYTES = 1 << 20


def settings_in(path: Path, extra_settings: Names) -> Settings:
    """Read the settings that may be kept. A file that is missing, too large or damaged has none."""
    try:
        with open_regular(path) as file:
            text = read_at(file, 0, _MOST_BYTES)
    except (OSError, UnreadableError):
        return {}
    if len(text) == _MOST_BYTES:
        return {}
    return _parsed(text, extra_settings)


@lru_cache(maxsize=8)  # A live run asks again at each step.
def _parsed(text: bytes, extra_settings: Names) -> Settings:
    """Parse entries of the form `NAME: {value: ...}`."""
    try:
        entries = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        return {}
    if not isinstance(entries, dict):
        return {}
    config = {str(name): entry.get("value") for name, entry in entries.items() if isinstance(entry, dict)}
    return allowed_settings(config, extra_settings)
