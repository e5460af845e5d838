"""The user's optional `config.toml`."""

import os
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from platformdirs import user_config_path

from grpotop.credentials import ends_like_a_credential
from grpotop.errors import UsageError
from grpotop.interpret.roles import CustomRoles
from grpotop.line_patterns import LinePattern
from grpotop.model.diagnosis import RootCause
from grpotop.model.finding import Kind
from grpotop.model.terms import Role

THEMES = ("dark", "light")
SMOOTHING = {"auto": 1.0, "high": 3.0, "off": 0.0, "low": 0.4}
"""The strength of each smoothing level, in the order in which the smoothing key cycles through them."""
ROLE_NAMES = (*(role.name.lower() for role in Role), "component")
# Faster polling would keep a core busy, and slower polling would not be live. We chose both limits.
_SHORTEST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 3600


class Config(Struct, frozen=True):
    """The contents of `config.toml`. Each field is a key of that file."""

    roots: tuple[Path, ...] = ()
    theme: str | None = None
    smoothing: str = "auto"
    poll_seconds: float = 1.0
    mute: frozenset[Kind | RootCause] = frozenset()
    roles: CustomRoles = ()
    slurm: bool = True
    tmux: bool = True
    settings: tuple[str, ...] = ()
    patterns: tuple[LinePattern, ...] = ()


def config_path() -> Path:
    return user_config_path("grpotop") / "config.toml"


def load_config() -> Config:
    """Read `config.toml`, if there is one. A mistake in it raises a `UsageError` that names the key."""
    path = config_path()
    if not os.path.isfile(path):
        return Config()
    try:
        table = _read_toml(path)
        return Config(**{key: _parse_entry(key, value) for key, value in table.items()})
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    # Most users have no such file, so the parser is imported only here.
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(path.read_text("utf-8-sig"))  # Some editors begin a file with a byte order mark.


def _parse_entry(key: str, value: object) -> Any:
    """Check and convert the value of one key. Each parser raises a `ValueError` that says what is wrong."""
    try:
        parse = _PARSERS[_one_of(key, _PARSERS)]
        return parse(value)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _one_of(value: object, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`, and raise `ValueError` otherwise."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
    return value


def _strings(value: object) -> list[str]:
    """Parse a string or a list of strings. Empty strings are refused, as is NUL, which no path can hold."""
    items = value if isinstance(value, list) else [value]
    strings = []
    for item in items:
        if not isinstance(item, str) or not item or "\0" in item:
            raise ValueError("must be a string or a list of strings")
        strings.append(item)
    return strings


def _roots(value: object) -> tuple[Path, ...]:
    return tuple(Path(os.path.expanduser(root)) for root in _strings(value))


def poll_seconds(value: object) -> float:
    """Validate and return a polling interval, from `config.toml` or from the command line."""
    message = f"must be a number of seconds from {_SHORTEST_POLL_SECONDS} to {_LONGEST_POLL_SECONDS}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(message)
    if not _SHORTEST_POLL_SECONDS <= value <= _LONGEST_POLL_SECONDS:
        raise ValueError(message)
    return value


def _muted(value: object) -> frozenset[Kind | RootCause]:
    """Parse the names of kinds of finding, and of causes."""
    by_name: dict[str, Kind | RootCause] = {kind.value: kind for kind in Kind}
    by_name.update({cause.value: cause for cause in RootCause})
    return frozenset(by_name[_one_of(name, list(by_name))] for name in _strings(value))


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _setting_names(value: object) -> tuple[str, ...]:
    """Parse the names of extra settings to show, and refuse names such as `hub_token`."""
    names = _strings(value)
    for name in names:
        if ends_like_a_credential(name):
            raise ValueError(f"{name!r} is named like a credential, and those are never shown")
    return tuple(names)


def _roles(value: object) -> CustomRoles:
    """Turn the `[roles]` table into pairs of a role and a metric. One role may have several metrics."""
    if not isinstance(value, dict):
        raise ValueError('must be a table, with entries such as reward = "my/score"')
    pairs = []
    for role, metrics in value.items():
        try:
            for metric in _strings(metrics):
                pairs.append((_one_of(role, ROLE_NAMES), metric))
        except ValueError as error:
            raise ValueError(f"{role}: {error}") from None
    return tuple(pairs)


_PARSERS: Mapping[str, Callable[[object], object]] = {
    "roots": _roots,
    "theme": lambda value: _one_of(value, THEMES),
    "smoothing": lambda value: _one_of(value, SMOOTHING),
    "poll_seconds": poll_seconds,
    "mute": _muted,
    "roles": _roles,
    "slurm": _boolean,
    "tmux": _boolean,
    "settings": _setting_names,
    "patterns": lambda value: tuple(map(LinePattern, _strings(value))),
}
