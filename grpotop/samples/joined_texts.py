"""Lays some texts end to end in one array of characters, so that numpy can split and compare their words.

This is several times quicker than making a string of each word.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from grpotop.model.series import Ints, Mask

_Hashes = NDArray[np.uint32]
_HASH_BITS = 32
_HASH_BASE = 0x9E3779B1  # Any large odd number would do.


class Spans(Struct, frozen=True, eq=False):
    """Some stretches of the joined texts, in order. None crosses from one text into the next."""

    starts: Ints
    ends: Ints
    text_indices: Ints

    def where(self, is_kept: Mask) -> "Spans":
        return Spans(self.starts[is_kept], self.ends[is_kept], self.text_indices[is_kept])


class JoinedTexts:
    """Some texts with a line break before and after each. A mask has an entry for each character."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.joined = "\n".join(["", *texts, ""])
        self._text_starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
        self._codes = np.frombuffer(self.joined.encode("utf-32-le", errors="surrogatepass"), "<u4")
        self._code_indices = self._codes.astype(np.intp)
        self._distinct_codes = np.flatnonzero(np.bincount(self._code_indices))

    def matching(self, pattern: str) -> Mask:
        """Mark the characters that match a regular expression for a single character."""
        distinct_characters = "".join(map(chr, self._distinct_codes.tolist()))
        is_match = np.zeros(self._distinct_codes[-1] + 1, bool)
        is_match[list(map(ord, re.findall(pattern, distinct_characters)))] = True
        return is_match.take(self._code_indices)

    def split(self, *, joining: Mask, alone: Mask, longest: int | None = None) -> Spans:
        """Make a span of each run of `joining` characters, and of each character that stands `alone`.

        A run of more than `longest` characters is cut into parts of that length.
        """
        is_inside = joining | alone
        joins_previous = joining & np.roll(joining, 1)
        spans = self._spans(is_inside, joins_previous)
        if longest is None:
            return spans
        too_long = spans.where(spans.ends - spans.starts > longest)
        if not len(too_long.starts):
            return spans
        for start, end in zip(too_long.starts, too_long.ends, strict=True):
            joins_previous[start:end:longest] = False
        return self._spans(is_inside, joins_previous)

    def count(self, spans: Spans) -> Ints:
        """Count the spans in each text."""
        return np.diff(spans.starts.searchsorted(self._text_starts))

    def count_distinct(self, spans: Spans) -> Ints:
        """Count the spans in each text, but only once if they have the same characters.

        Spans are compared by their hashes, so a count may now and then be too low by one.
        """
        # Each key is a text's index followed by the top of a hash. Sorting keeps each text's keys in place.
        index_bits = len(self.texts).bit_length()
        keys = spans.text_indices.astype(np.uint32) << (_HASH_BITS - index_bits)
        keys |= self._hashes(spans) >> index_bits
        keys.sort()
        repeats = np.flatnonzero(keys[1:] == keys[:-1])
        return self.count(spans) - np.bincount(spans.text_indices[repeats], minlength=len(self.texts))

    def _spans(self, is_inside: Mask, joins_previous: Mask) -> Spans:
        starts = np.flatnonzero(is_inside & ~joins_previous)
        ends = np.flatnonzero(is_inside & ~np.roll(joins_previous, -1)) + 1
        counts = np.diff(starts.searchsorted(self._text_starts))
        return Spans(starts, ends, np.repeat(np.arange(len(self.texts)), counts))

    def _hashes(self, spans: Spans) -> _Hashes:
        """Compute each span's polynomial hash, scaled so that it does not depend on the span's place."""
        sums = self._running_hashes.take(spans.ends - 1) - self._running_hashes.take(spans.starts - 1)
        hashes: _Hashes = sums * self._powers.take(len(self._codes) - spans.starts)
        return hashes

    @cached_property
    def _running_hashes(self) -> _Hashes:
        return np.cumsum(self._codes * self._powers[: len(self._codes)], dtype=np.uint32)

    @property
    def _powers(self) -> _Hashes:
        return _powers_of_base(2 ** len(self._codes).bit_length())


@cache
def _powers_of_base(count: int) -> _Hashes:
    return np.cumprod(np.full(count, _HASH_BASE, np.uint32), dtype=np.uint32)
