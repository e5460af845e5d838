"""Picks the training settings that grpotop may keep, and finds one whatever its trainer calls it.

Configurations hold secrets such as `hub_token`. So text is kept only under the names that the trainers'
records list. A number or a boolean is kept under any name that does not call it a secret.
"""

import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cache
from typing import TypeGuard

from grpotop.console_text import safe_line
from grpotop.credentials import names_a_secret_number
from grpotop.formatting import printable
from grpotop.model.terms import Setting, Settings
from grpotop.trainers.recognition import TEXT_SETTINGS
from grpotop.trainers.record import Knob, Names, Trainer
from grpotop.trainers.unknown import EVERYDAY, UNKNOWN_TRAINER

# Our own choice. verl's configuration, the largest that we have seen, has about 500 numbers.
_MOST_ENTRIES = 5000
_LONGEST_NAME = 200
_LONGEST_LIST = 16
_SHORTEST_CLEAR_NAME = 5  # `lr` and `n` say too little without their section.
_LARGEST_EXACT_NUMBER = 2**53

NOT_SET = -1
"""What trainers write for a number that has no value."""
STEP_LIMIT = "max_steps"
"""The setting under which a run's number of steps is kept, wherever in a log it was found."""
BATCHES_IN_EPOCH = "batches_in_epoch"
"""The setting under which the number of batches in the training data is kept, if a console announces it."""


@cache
def names_of(knob: Knob, trainer: Trainer = UNKNOWN_TRAINER) -> Names:
    """List the settings that may hold a knob's value. For an unknown trainer, those of any trainer count."""
    records = (*trainer.lineage, EVERYDAY)
    return tuple(dict.fromkeys(name for record in records for name in record.setting_names(knob)))


FOLDERS = frozenset(
    (
        *names_of(Knob.OUTPUT_FOLDER),
        *names_of(Knob.SAMPLE_FOLDER),
        *names_of(Knob.CHECKPOINT_FOLDER),
        *names_of(Knob.RESUME),
    )
)
"""The settings whose values are paths."""


def setting(settings: Settings, knob: Knob, trainer: Trainer = UNKNOWN_TRAINER) -> Setting | None:
    """Return a knob's value, from the first of its names that is in `settings`."""
    for name in names_of(knob, trainer):
        if name in settings:
            return settings[name]
    return None


def positive_setting(settings: Settings, knob: Knob, trainer: Trainer = UNKNOWN_TRAINER) -> float | None:
    """Return a knob's value if it is a number above 0, which rules out `NOT_SET`."""
    for name in names_of(knob, trainer):
        value = settings.get(name)
        if isinstance(value, int | float) and 0 < value < _LARGEST_EXACT_NUMBER:
            return value
    return None


def allowed_settings(config: Mapping[str, object], extra_names: Names = ()) -> dict[str, Setting]:
    """Pick the settings that are safe to keep from a flat or nested configuration.

    Those are the settings that a trainer's record lists, the user's `extra_names`, and all other numbers
    whose names do not suggest a secret.
    """
    settings = listed_settings(config, extra_names)
    for name, value in _flattened(config):
        numbers = _as_numbers(value)
        if numbers is not None and name not in settings and not names_a_secret_number(name):
            settings[sys.intern(printable(name))] = numbers  # Interned, since many runs share the names.
    return settings


def listed_settings(fields: Mapping[str, object], extra_names: Names = ()) -> dict[str, Setting]:
    """Pick only the settings that a trainer's record or `extra_names` lists.

    Use this for an object that is not known to be a configuration, since its other numbers may be results.
    """
    if not fields:
        return {}
    settings = {}
    for name in (*TEXT_SETTINGS, *extra_names):
        if name not in fields and name.partition(".")[0] not in fields:
            continue
        value = _as_setting(name, _look_up(fields, name))
        if value is not None:
            settings[name] = value
    return settings


def is_listed(name: str, extra_names: Names = ()) -> bool:
    return name in TEXT_SETTINGS or name in extra_names


def short_name(name: str) -> str:
    """Shorten a dotted name: `actor.optim.lr` to `optim.lr`, and `data.train_files` to `train_files`."""
    parts = name.split(".")
    kept_parts = 1 if len(parts[-1]) >= _SHORTEST_CLEAR_NAME else 2
    return ".".join(parts[-kept_parts:]).lstrip("_")


def _flattened(config: Mapping[str, object]) -> Iterator[tuple[str, object]]:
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
        if is_short and all(map(_is_plain_number, value)):
            return tuple(value)
    elif _is_plain_number(value):
        return value
    return None


def _is_plain_number(value: object) -> TypeGuard[bool | int | float]:
    """Tell whether a value is a finite float or an integer that fits in 64 bits.

    NaN is unequal to itself, which would make settings differ, and larger integers do not survive JSON.
    """
    if isinstance(value, int):
        return abs(value) < 2**63
    return isinstance(value, float) and math.isfinite(value)


def _look_up(config: Mapping[str, object], name: str) -> object:
    """Look up a dotted name, such as `optim.lr`, as one key or else as a path through nested objects."""
    if name in config:
        return config[name]
    section, _, rest = name.partition(".")
    inner = config.get(section)
    return _look_up(inner, rest) if isinstance(inner, Mapping) else None


def _as_setting(name: str, value: object) -> Setting | None:
    """Convert a value to a setting, with any credentials in its text masked. Return None for other types."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str) and name in FOLDERS and "://" not in value:
        return printable(value)  # Masking would break a path such as `runs/max_token=512/a`.
    if isinstance(value, str):
        return safe_line(value)  # The address of a model or of data may have a password in it.
    if isinstance(value, bool | int | float):
        return value
    if isinstance(value, list | tuple) and all(isinstance(item, int | float) for item in value):
        return tuple(value)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return safe_line(", ".join(value))
    return None
