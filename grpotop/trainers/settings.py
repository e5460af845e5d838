"""The training settings that grpotop may keep, and how to find one whatever its trainer calls it.

Configurations hold secrets such as `hub_token`. So text is kept only under the names that the trainers'
records list. A number or a boolean is kept under any name that does not call it a secret.
"""

import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import TypeGuard

from grpotop.console_text import safe_line
from grpotop.credentials import names_a_secret_number
from grpotop.formatting import printable
from grpotop.model.terms import Setting, Settings
from grpotop.trainers import TRAINERS, listed
from grpotop.trainers.record import Knob

# Our own choice. verl's configuration, the largest that we have seen, has about 500 numbers.
_MOST_ENTRIES = 5000
_LONGEST_NAME = 200
_LONGEST_LIST = 16

ALLOWED = tuple(sorted(listed(lambda trainer: trainer.settings)))
_users_own: tuple[str, ...] = ()


def also_allow(names: tuple[str, ...]) -> None:
    """The user's additions, for the whole process. They must be known before any log is read."""
    global _users_own
    _users_own = names


def stored_names(knob_text: str) -> list[str]:
    """`--save-interval` is stored as `save_interval`, and `loss_type="x"` as `loss_type`."""
    return [name.removeprefix("--").partition("=")[0].replace("-", "_") for name in knob_text.split()]


_NAMES = {knob: [name for one in TRAINERS for name in stored_names(one.knobs.get(knob, ""))] for knob in Knob}
FOLDERS = frozenset(
    (*_NAMES[Knob.OUTPUT_FOLDER], *_NAMES[Knob.SAMPLE_FOLDER], *_NAMES[Knob.CHECKPOINT_FOLDER])
)


def allowed_settings(config: Mapping[str, object]) -> dict[str, Setting]:
    """Pick the listed settings, and then all other numbers, from a flat or nested configuration."""
    settings = listed_settings(config)
    for name, value in _entries(config):
        numbers = _as_numbers(value)
        if numbers is not None and name not in settings and not names_a_secret_number(name):
            settings[sys.intern(printable(name))] = numbers  # A sweep's runs all have the same names.
    return settings


def listed_settings(fields: Mapping[str, object]) -> dict[str, Setting]:
    """Pick only the listed settings, from an object whose other numbers may be results."""
    names = (name for name in (*ALLOWED, *_users_own) if name in fields or name.partition(".")[0] in fields)
    found = {name: _as_setting(name, _look_up(fields, name)) for name in names}
    return {name: value for name, value in found.items() if value is not None}


def is_listed(name: str) -> bool:
    return name in ALLOWED or name in _users_own


def short_name(name: str) -> str:
    """`actor_rollout_ref.actor.optim.lr` is `optim.lr`, and `data.train_files` is `train_files`."""
    parts = name.split(".")
    return ".".join(parts[-2:] if len(parts[-1]) < 5 else parts[-1:]).lstrip("_")


def names_of(knob: Knob) -> list[str]:
    return _NAMES[knob]


def setting(settings: Settings, knob: Knob) -> Setting | None:
    return next((settings[name] for name in _NAMES[knob] if name in settings), None)


def positive_setting(settings: Settings, knob: Knob) -> float | None:
    """Trainers write -1 for "not set"."""
    values = (settings.get(name) for name in _NAMES[knob])
    return next((value for value in values if isinstance(value, int | float) and 0 < value < 2**53), None)


def _entries(config: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Yield each value under its dotted name, the shallowest first. Private fields are left out."""
    sections = deque([("", config)])
    entries_left = _MOST_ENTRIES
    while sections:
        prefix, section = sections.popleft()
        for key, value in section.items():
            entries_left -= 1
            if entries_left < 0:
                return
            name = f"{prefix}{key}"
            if str(key).startswith("_") or len(name) > _LONGEST_NAME:
                continue
            if isinstance(value, dict):
                sections.append((f"{name}.", value))
            else:
                yield name, value


def _as_numbers(value: object) -> Setting | None:
    """Return a number, a boolean or a short list of numbers as a setting, and None for anything else."""
    if isinstance(value, list | tuple):
        is_short = 0 < len(value) <= _LONGEST_LIST
        return tuple(value) if is_short and all(map(_is_plain_number, value)) else None
    return value if _is_plain_number(value) else None


def _is_plain_number(value: object) -> TypeGuard[bool | int | float]:
    """NaN would differ from itself, and JSON has no room for a larger integer."""
    if isinstance(value, int):
        return abs(value) < 2**63
    return isinstance(value, float) and math.isfinite(value)


def _look_up(config: Mapping[str, object], name: str) -> object:
    if name in config:
        return config[name]
    section, _, rest = name.partition(".")
    inner = config.get(section)
    return _look_up(inner, rest) if isinstance(inner, Mapping) else None


def _as_setting(name: str, value: object) -> Setting | None:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str) and name in FOLDERS and "://" not in value:
        return printable(value)  # It is looked for on disk, so `runs/max_token=512/a` must stay whole.
    if isinstance(value, str):
        return safe_line(value)  # The address of a model or of data may have a password in it.
    if isinstance(value, bool | int | float):
        return value
    if isinstance(value, list | tuple) and all(isinstance(item, int | float) for item in value):
        return tuple(value)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return safe_line(", ".join(value))
    return None
