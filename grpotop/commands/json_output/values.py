"""Converts texts and numbers to values that strict JSON can hold."""

import math
import os
from pathlib import Path

import numpy as np

from grpotop.model.sample import Extra
from grpotop.model.series import Floats
from grpotop.model.terms import Setting

JsonObject = dict[str, object]

_WORDS_FOR_INFINITIES = {math.inf: "Infinity", -math.inf: "-Infinity"}


def utf8(text: str | Path) -> str:
    """Escape the characters that are not valid UTF-8. File names may contain them, but JSON may not."""
    return os.fspath(text).encode(errors="backslashreplace").decode()


def spell_non_finite(values: Floats) -> Floats | list[float | str]:
    """Replace NaN and the infinities with words, since strict JSON has no such numbers."""
    if np.isfinite(values).all():
        return values
    return [spelled_out(value) for value in values.tolist()]


def spelled_out(value: float) -> float | str:
    return "NaN" if math.isnan(value) else _WORDS_FOR_INFINITIES.get(value, value)


def setting_json(value: Setting | None) -> object:
    if isinstance(value, tuple):
        return [setting_json(item) for item in value]
    if isinstance(value, float):
        return spelled_out(value)
    return None if value is None else extra_json(value)


def extra_json(value: Extra) -> Extra:
    """Make a value that JSON can hold. A whole number of more than 64 bits becomes text."""
    if isinstance(value, str) or (isinstance(value, int) and value.bit_length() >= 64):
        return utf8(str(value))
    return value
