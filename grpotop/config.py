"""The user's optional `config.toml`."""

import os
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from grpotop.credentials import ends_like_a_credential
from grpotop.errors import UsageError
from grpotop.interpret.roles import CustomRoles
from grpotop.model.finding import Kind
from grpotop.model.terms import Role

THEMES = ("dark", "light")
SMOOTHING = {"auto": 1.0, "high": 3.0, "off": 0.0, "low": 0.4}
"""Each level's strength, in the order in which the key steps through them."""
ROLE_NAMES = (*(role.name.lower() for role in Role), "component")


@dataclass(frozen=True)
class Config:
    roots: tuple[Path, ...] = ()
    theme: str | None = None
    smoothing: str = "auto"
    poll_seconds: float = 1.0
    mute: frozenset[Kind] = frozenset()
    roles: CustomRoles = ()
    slurm: bool = True
    settings: tuple[str, ...] = ()


def config_path() -> Path:
    return user_config_path("grpotop") / "config.toml"


def load_config() -> Config:
    path = config_path()
    if not os.path.isfile(path):
        return Config()
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        return Config(**{key: _field(key, value) for key, value in table.items()})
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None


def _field(key: str, value: object) -> Any:
    try:
        return _PARSERS[_one_of(key, _PARSERS)](value)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _one_of(value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
    return value


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item and "\0" not in item for item in items):
        raise ValueError("must be a string or a list of strings")
    return list(map(str, items))


def poll_seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0.05 <= value <= 3600:
        raise ValueError("must be a number of seconds from 0.05 to 3600")
    return value


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _settings(value: object) -> tuple[str, ...]:
    if secret := next(filter(ends_like_a_credential, _texts(value)), None):
        raise ValueError(f"{secret!r} is named like a credential, and those are never shown")
    return tuple(_texts(value))


def _roles(value: object) -> CustomRoles:
    if not isinstance(value, dict):
        raise ValueError('must be a table, with entries such as reward = "my/score"')
    pairs = []
    for role, names in value.items():
        try:
            pairs += [(_one_of(role, ROLE_NAMES), name) for name in _texts(names)]
        except ValueError as error:
            raise ValueError(f"{role}: {error}") from None
    return tuple(pairs)


_PARSERS: Mapping[str, Callable[[object], object]] = {
    "roots": lambda value: tuple(Path(os.path.expanduser(root)) for root in _texts(value)),
    "theme": lambda value: _one_of(value, THEMES),
    "smoothing": lambda value: _one_of(value, SMOOTHING),
    "poll_seconds": poll_seconds,
    "mute": lambda value: frozenset(
        Kind(_one_of(name, [kind.value for kind in Kind])) for name in _texts(value)
    ),
    "roles": _roles,
    "slurm": _switch,
    "settings": _settings,
}
