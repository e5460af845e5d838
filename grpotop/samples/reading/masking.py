"""Masks API keys in samples. Every text that is kept or shown passes through here when it is read."""

from functools import cache, lru_cache
from typing import Any

from grpotop.credentials import KNOWN_KEY_PATTERN, without_known_keys


def masked_text(text: str) -> str:
    """Mask any API keys of a known format in a sample's text."""
    if _api_key_pattern().search(text.encode(errors="replace")):
        return without_known_keys(text)
    return text


@lru_cache(maxsize=32)
def masked_short_text(text: str) -> str:
    """Mask a text that the next rows probably have too, such as a label or a ground truth."""
    return masked_text(text)


def masked_bytes(data: bytes) -> bytes:
    """Mask any API keys of a known format in UTF-8 data, which is decoded only if it contains one."""
    if _api_key_pattern().search(data):
        return without_known_keys(data.decode(errors="replace")).encode()
    return data


@cache
def _api_key_pattern() -> Any:
    """Compile the API key pattern with RE2, which rules out a text many times faster than `re` does."""
    # The import is deferred because it is needed only when samples are read.
    import re2

    options = re2.Options()
    options.never_capture = True
    return re2.compile(KNOWN_KEY_PATTERN.encode(), options)
