"""Turns the text and the cells of a log into JSON values, numbers, steps and times."""

import json
import math
import re
from datetime import datetime

import orjson

from grpotop.limits import MAX_STEP

Row = dict[str, object]
"""One record of a log: its cells by name."""
BOM = b"\xef\xbb\xbf"
EARLIEST_TIMESTAMP = 1e9
"""September 2001 in Unix seconds. A smaller number is treated as a duration, not a timestamp."""

_LATEST_TIMESTAMP = 1e10  # This is in the year 2286. A larger number may be in milliseconds.
_NON_FINITE = frozenset({"NaN", "Infinity", "-Infinity"})
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST_DURATION_TEXT = 40
_CLOCK_TEXT = re.compile(r"\d{1,6}(:\d\d){1,2}")
_STRING_OR_OTHER_TEXT = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*"?)|[^"]+')


def parse_json(data: bytes | str) -> object:
    """Parse JSON as Python writes it, with NaN and Infinity. Return None if it is not JSON."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    # orjson is fast but strict. The standard library's parser also accepts NaN and Infinity.
    text = data if isinstance(data, str) else data.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_number(cell: object, *, lenient: bool = True) -> float | None:
    """Return the number in a cell, or None if it has none.

    With `lenient`, booleans and quoted numbers such as `"0.5"` count as numbers. Without it, the only strings
    that count are `NaN`, `Infinity` and `-Infinity`, which strict JSON can only write in quotes.
    """
    if isinstance(cell, str):
        if not lenient and cell not in _NON_FINITE:
            return None
    elif not isinstance(cell, int | float) or (isinstance(cell, bool) and not lenient):
        return None
    try:
        return float(cell)
    except ValueError:
        return None
    except OverflowError:  # The cell is an integer that is too large for a float.
        return -math.inf if str(cell).startswith("-") else math.inf


def mean_of(cell: object) -> float | None:
    """Return the mean of a list of numbers, and None for anything else."""
    if not isinstance(cell, list) or not cell:
        return None
    total = 0.0
    for item in cell:
        number = as_number(item, lenient=False)
        if number is None:
            return None
        total += number
    return total / len(cell)


def as_step(cell: object) -> int | None:
    """Return the step in a cell such as 10, 10.0, "10" or "10/200", or None."""
    if type(cell) is int:
        return cell if 0 <= cell <= MAX_STEP else None
    if isinstance(cell, str):
        cell = cell.partition("/")[0]
    value = as_number(cell)
    if value is not None and 0 <= value <= MAX_STEP and value.is_integer():
        return int(value)
    return None


def as_timestamp(cell: object) -> float | None:
    """Return the Unix seconds in a cell that holds seconds, milliseconds or an ISO date, or None."""
    value = as_number(cell)
    if value is not None:
        for seconds in (value, value / 1000):
            if EARLIEST_TIMESTAMP <= seconds < _LATEST_TIMESTAMP:
                return seconds
        return None
    try:
        return datetime.fromisoformat(str(cell).replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        return None


def clock_seconds(text: str) -> float:
    """Return the seconds in a duration such as `1:02:03` or `1h 2m 3s`, or NaN."""
    if _CLOCK_TEXT.fullmatch(text):
        seconds = 0.0
        for part in text.split(":"):
            seconds = 60 * seconds + int(part)
        return seconds
    parts = re.findall(r"(\d{1,9})([dhms])", text[:_LONGEST_DURATION_TEXT])
    if not parts:
        return math.nan
    return sum(int(amount) * _SECONDS_IN[unit] for amount, unit in parts)


def setting_from_text(text: str) -> object:
    """Parse a setting's value from the text that a trainer printed for it.

    `None` gives None. Booleans, numbers, and lists or dicts in JSON syntax give their values, as for `True`,
    `1e-06` and `[0.9, 0.95]`. Any other text, such as `cosine`, `inf` or `['a']`, is returned unchanged.
    """
    if text == "None":
        return None
    # Python prints `True` and `False`, which JSON accepts only in lower case.
    json_text = _STRING_OR_OTHER_TEXT.sub(_lower_unless_quoted, text)
    value = parse_json(json_text)
    if value is None:  # The text is not JSON.
        return text
    return value


def _lower_unless_quoted(match: re.Match[str]) -> str:
    if match["string"]:
        return match[0]
    return match[0].lower()
