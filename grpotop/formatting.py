"""Formats numbers, durations and untrusted text for display."""

import math
import re

# Control characters, bidirectional overrides and lone surrogates could all corrupt a terminal's display.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Terminals disagree on the width of joined emoji, so joiners and modifiers are removed to leave the parts.
_JOINERS = re.compile("[\u200d\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
# When a file name has a byte that is not UTF-8, Python decodes it as this code point plus the byte.
_SURROGATE_BASE = 0xDC00
_UNDECODED_BYTES = range(0x80, 0x100)
# The `+` and the leading zero in an exponent such as `e+07` only take room.
_PADDED_EXPONENT = re.compile(r"e\+?(-?)0*")

# To keep columns narrow, numbers from this size get an exponent, and long durations drop their hours.
_SMALLEST_WITH_EXPONENT = 1e6
_FEWEST_DAYS_WITHOUT_HOURS = 10


def printable(text: str) -> str:
    """Turn a text into one line that cannot affect a terminal, by spelling out its control characters."""
    return _UNPRINTABLE.sub(_spell_out, _JOINERS.sub("", text))


def _spell_out(match: re.Match[str]) -> str:
    """Return the backslash escape of a matched character, or of the undecodable byte that it represents."""
    character = match[0]
    byte = ord(character) - _SURROGATE_BASE
    if byte in _UNDECODED_BYTES:
        return f"\\x{byte:02x}"
    return character.encode("unicode_escape").decode()


def number(value: float, digits: int = 4) -> str:
    """Format a number to `digits` significant digits.

    A number below a million keeps all of its integer digits, so 123456 is not written as `1.235e5`.
    """
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    if value == 0:
        return "0"  # Python would write a negative zero as `-0`.
    # The half allows for rounding: with four digits, 9999.5 rounds up to five.
    integer_part_exceeds_digits = abs(value) >= 10**digits - 0.5
    if integer_part_exceeds_digits and abs(value) < _SMALLEST_WITH_EXPONENT:
        return f"{value:.0f}"
    return _PADDED_EXPONENT.sub(r"e\1", f"{value:.{digits}g}")


def percent(share: float, digits: int = 3) -> str:
    """Format a fraction as a percentage, such as 0.25 as `25%`."""
    if not math.isfinite(share):
        return number(share)
    return f"{number(share * 100, digits)}%"


def duration(seconds: float) -> str:
    """Write a length of time in at most two units, as in `45s`, `12m`, `4h38m` or `3d4h`."""
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days >= _FEWEST_DAYS_WITHOUT_HOURS:
        return f"{days}d"
    if days:
        return f"{days}d{hours}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    if minutes:
        return f"{minutes}m"
    return f"{seconds}s"


def count(amount: int, noun: str) -> str:
    """Write an amount with its noun, as in `1 run` or `1,200 runs`."""
    plural_ending = "" if amount == 1 else "s"
    return f"{amount:,} {noun}{plural_ending}"


def step_range(first: int, last: int) -> str:
    """Write a range of steps, as in `steps 5-9`, or `step 5` if it has only one."""
    return f"step {first}" if first == last else f"steps {first}-{last}"
