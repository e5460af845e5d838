"""The endings that compression and rotation add to the name of a log."""

import re

_COMPRESSION_ENDING = re.compile(r"\.(?:gz|xz|zst)$")
# A longer number is a job's id, as in `train.log.48213`.
_ROTATION_ENDING = re.compile(r"(?<=[a-z])[.-](?:\d{1,3}|20\d\d-?\d\d-?\d\d[\d_-]{0,9})$")
_ROTATED_SUFFIXES = (".log", ".out", ".err", ".txt", ".jsonl")


def unpacked_name(name: str) -> str:
    """Return `train.log` for `train.log.gz`."""
    return _COMPRESSION_ENDING.sub("", name)


def name_before_rotation(name: str) -> str:
    """Return `train.log` for `train.log.1`, `train.log.2.gz` and `train.log-20260302`."""
    name = unpacked_name(name)
    original = _ROTATION_ENDING.sub("", name)
    return original if original.endswith(_ROTATED_SUFFIXES) else name


def names_of_earlier_part(name: str) -> list[str]:
    """List the names that the part before a rotated log may have, as `train.log.2` is for `train.log.1`."""
    original = name_before_rotation(name)
    number = unpacked_name(name).removeprefix(original).lstrip(".") or "0"
    if not original.endswith(_ROTATED_SUFFIXES) or not number.isdecimal():
        return []
    earlier = f"{original}.{int(number) + 1}"
    return [earlier, f"{earlier}.gz"]
