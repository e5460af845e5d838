"""Keeps keys out of samples. Every prompt, completion and ground truth passes through here as it is read."""

from functools import cache
from typing import Any

from grpotop.credentials import KNOWN_KEY_PATTERN, without_known_keys


def masked_text(text: str) -> str:
    """Mask the keys of a known shape in a sample's text."""
    if _key_finder().search(text.encode(errors="replace")):
        return without_known_keys(text)
    return text


def masked_bytes(data: bytes) -> bytes:
    """Mask the keys of a known shape in UTF-8, which is decoded only if it holds one."""
    if _key_finder().search(data):
        return without_known_keys(data.decode(errors="replace")).encode()
    return data


@cache
def _key_finder() -> Any:
    """Compile the keys' shapes with RE2, which rules out a text many times faster than Python does."""
    import re2  # Most launches read no samples.

    options = re2.Options()
    options.never_capture = True
    return re2.compile(KNOWN_KEY_PATTERN.encode(), options)
