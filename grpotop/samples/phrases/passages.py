"""Grows each phrase into the longest passage that its completions share, so that a habit is listed once."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np
from msgspec import Struct

from grpotop.follow.slices import Work
from grpotop.samples.phrases.candidates import Candidate
from grpotop.samples.phrases.corpus import LONGEST_PHRASE, Corpus
from grpotop.samples.phrases.wording import PUNCTUATION, pattern_for
from grpotop.samples.text import tokens

# The values of the thresholds below are our own choice.

# A passage grows for as long as this share of the texts that have the phrase have the passage too.
_SHARED_BY = 0.8
_MOST_TOKENS = 24
# Growth is judged by this many texts, by this many places in each, and by this much text on each side.
_MOST_TEXTS = 60
_MOST_PLACES = 8
_CONTEXT_CHARACTERS = 300

_SENTENCE_ENDS = frozenset(".!?。")


class _Place(Struct, frozen=True):
    """One place at which a text has a phrase, with the tokens on each side, the nearest first."""

    text_index: int
    before: tuple[str, ...]
    after: tuple[str, ...]


def passages_of(candidates: Sequence[Candidate], corpus: Corpus) -> Work[list[Candidate]]:
    """Grow the candidates, which come best first, and leave out each that is part of another."""
    passages: list[Candidate] = []
    for candidate in candidates:
        passage = yield from _grown(candidate, corpus)
        if not any(_are_one_habit(passage, other) for other in passages):
            passages.append(passage)
    return passages


def _are_one_habit(first: Candidate, second: Candidate) -> bool:
    """Tell whether two passages moved the same way, and one has all of the other, or a whole phrase of it."""
    shorter, longer = sorted((first.words, second.words), key=len)
    length = min(len(shorter), LONGEST_PHRASE)
    return first.rose == second.rose and not _runs_of(shorter, length).isdisjoint(_runs_of(longer, length))


def _runs_of(words: tuple[str, ...], length: int) -> set[tuple[str, ...]]:
    return {words[start : start + length] for start in range(len(words) - length + 1)}


def _grown(candidate: Candidate, corpus: Corpus) -> Work[Candidate]:
    places = yield from _places_of(candidate, corpus)
    needed_texts = _SHARED_BY * _count_texts(places)
    words, places = _grown_to_one_side(candidate.words, places, needed_texts, is_forwards=True)
    words, _ = _grown_to_one_side(words, places, needed_texts, is_forwards=False)
    words = _without_outer_punctuation(words)
    if words == candidate.words:
        return candidate
    pattern = re.compile(pattern_for(words), re.ASCII)
    has_passage = np.zeros(len(corpus.texts), bool)
    for index, text in enumerate(corpus.texts):
        has_passage[index] = pattern.search(text.completion.lower()) is not None
        yield
    return Candidate(words, has_passage, candidate.change) if has_passage.any() else candidate


def _places_of(candidate: Candidate, corpus: Corpus) -> Work[list[_Place]]:
    """Find a phrase in some texts from the end of the run at which it is common."""
    pattern = re.compile(pattern_for(candidate.words), re.ASCII)
    end = corpus.is_late if candidate.rose else corpus.is_early
    indices = np.flatnonzero(candidate.has_phrase & end).tolist()
    places = []
    for index in indices[:: 1 + len(indices) // _MOST_TEXTS]:
        text = corpus.texts[index].completion.lower()
        for match in islice(pattern.finditer(text), _MOST_PLACES):
            before = tokens(text[max(0, match.start() - _CONTEXT_CHARACTERS) : match.start()])
            after = tokens(text[match.end() : match.end() + _CONTEXT_CHARACTERS])
            places.append(_Place(index, tuple(reversed(before)), tuple(after)))
        yield
    return places


def _grown_to_one_side(
    words: tuple[str, ...], places: list[_Place], needed_texts: float, *, is_forwards: bool
) -> tuple[tuple[str, ...], list[_Place]]:
    """Add tokens to one side of a phrase, and return it with the places that still have all of it."""
    for distance in range(_MOST_TOKENS - len(words)):
        places_by_token = defaultdict(list)
        for place in places:
            side = place.after if is_forwards else place.before
            if distance < len(side):
                places_by_token[side[distance]].append(place)
        if not places_by_token:
            break
        text_counts = {token: _count_texts(found) for token, found in places_by_token.items()}
        token = max(text_counts, key=text_counts.__getitem__)
        longer = (*words, token) if is_forwards else (token, *words)
        edge = longer[-2:] if is_forwards else longer[:2]
        if text_counts[token] < needed_texts or _ends_a_loop(longer, edge):
            break
        words = longer
        places = places_by_token[token]
    return words, places


def _count_texts(places: Sequence[_Place]) -> int:
    return len({place.text_index for place in places})


def _ends_a_loop(words: tuple[str, ...], edge: tuple[str, ...]) -> bool:
    """Tell whether a passage repeats itself, and may stop growing at `edge`. A sentence is finished first."""
    repeats = len(_runs_of(words, LONGEST_PHRASE)) < len(words) - LONGEST_PHRASE + 1
    return repeats and (_SENTENCE_ENDS.isdisjoint(words) or not _SENTENCE_ENDS.isdisjoint(edge))


def _without_outer_punctuation(words: tuple[str, ...]) -> tuple[str, ...]:
    kept = [index for index, word in enumerate(words) if word not in PUNCTUATION]
    return words[kept[0] : kept[-1] + 1] if kept else words
