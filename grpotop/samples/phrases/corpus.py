"""Indexes the phrases of the early and the late texts. A phrase is an n-gram, stored as a hash."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from grpotop.follow.slices import Work
from grpotop.model.series import Ints, Mask, distinct
from grpotop.samples.kept_texts import KeptText
from grpotop.samples.text import tokens

# The values of the thresholds below are our own choice.

LONGEST_PHRASE = 4  # In tokens.
_HASH_MULTIPLIER = 1_000_003  # A prime above the number of distinct tokens that a corpus has.


class Corpus:
    """The texts of both ends of a run. Phrase hashes are valid only within one corpus."""

    def __init__(self, early: Sequence[KeptText], late: Sequence[KeptText]) -> None:
        self.texts = [*early, *late]
        self.is_late = np.arange(len(self.texts)) >= len(early)
        self.is_early = ~self.is_late
        self.completion_phrases: list[Ints] = []
        """For each text, the sorted hashes of the phrases in its completion."""
        self._prompt_phrases: dict[int, Ints] = {}
        self._token_numbers: dict[str, int] = defaultdict(count(1).__next__)

    def index(self) -> Work[None]:
        """Hash the phrases of every completion and prompt. This must finish before any lookup."""
        for text in self.texts:
            self.completion_phrases.append(self._phrases_in(text.completion))
            if text.group not in self._prompt_phrases:
                self._prompt_phrases[text.group] = self._phrases_in(text.prompt)
            yield

    def in_completions(self, phrases: Ints) -> Mask:
        """Return a phrase-by-text matrix that is True where the text's completion contains the phrase."""
        return np.array([_are_among(phrases, own) for own in self.completion_phrases]).T

    def in_prompts(self, phrases: Ints) -> Mask:
        """Return a phrase-by-text matrix that is True where the text's prompt contains the phrase."""
        return np.array([_are_among(phrases, self._prompt_phrases[text.group]) for text in self.texts]).T

    def words_of(self, phrase: int, containing_text: KeptText) -> tuple[str, ...]:
        """Recover a phrase's tokens by finding its hash in a text that contains it."""
        words = tokens(containing_text.completion.lower())
        for length, hashes in enumerate(self._hashes_by_length(words), start=1):
            starts = np.flatnonzero(hashes == phrase)
            if len(starts):
                return tuple(words[starts[0] : starts[0] + length])
        return ()

    def _phrases_in(self, text: str) -> Ints:
        return distinct(np.concatenate(self._hashes_by_length(tokens(text.lower()))))

    def _hashes_by_length(self, words: Sequence[str]) -> list[Ints]:
        """Return an array of hashes for each n-gram length, from 1 up, each in the order of the text."""
        numbers = np.array([self._token_numbers[word] for word in words], np.int64)
        hashes = [numbers]
        for length in range(1, LONGEST_PHRASE):
            shorter_ngrams = hashes[-1][:-1]
            next_tokens = numbers[length:]
            hashes.append(shorter_ngrams * _HASH_MULTIPLIER + next_tokens)
        return hashes


def _are_among(phrases: Ints, sorted_hashes: Ints) -> Mask:
    """Do what `np.isin` does, but quickly, since the hashes are sorted."""
    if not len(sorted_hashes):
        return np.zeros(len(phrases), bool)
    indices = np.minimum(sorted_hashes.searchsorted(phrases), len(sorted_hashes) - 1)
    is_found: Mask = sorted_hashes[indices] == phrases
    return is_found
