"""Picks the phrases whose share moved by more than chance, the prompts, or the texts' length explain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grpotop.follow.slices import Work
from grpotop.model.series import Floats, Ints, Mask
from grpotop.samples.phrases.corpus import Corpus

# All are our own choice.
_LEAST_CHANGE = 0.2
_LEAST_STANDARD_ERRORS = 3.0
_INDEPENDENT_TEXTS_A_GROUP = 3  # The answers to one prompt are much alike, however many they are.
_MOST_SHORTLISTED = 400
_SLICES_OF_COUNTING = 8  # One sort of all the phrases would hold up the keys.
_LONG_TEXT_CHARACTERS = 3000
_FEWEST_WORDS_OF_A_HABIT = 3
# A phrase echoes its prompts if they account for this much of its change, or for this many of its holders.
_ECHOED_SHARE_OF_CHANGE = 0.5
_ECHOED_SHARE_OF_HOLDERS = 0.8
_SHARE_OF_A_TEMPLATE = 0.9  # What this many of the prompts have says nothing of any one of them.
# These rank the phrases.
_WEIGHT_OF_A_FALL = 0.7
_BONUS_FOR_A_WORD = 0.06
_BONUS_FOR_A_TOKEN = 0.02


@dataclass(frozen=True, eq=False)
class Candidate:
    words: tuple[str, ...]
    holders: Mask
    """Which of the corpus's texts have it."""
    change: float
    """Its share of the late texts, less its share of the early ones."""

    @property
    def rose(self) -> bool:
        return self.change > 0


@dataclass(frozen=True, eq=False)
class _Shares:
    """Arrays with an entry for each of some phrases: its hash, and the share of each end that has it."""

    phrases: Ints
    early: Floats
    late: Floats


class _Ends:
    """Compares the two ends of a corpus, in whatever is true of some of its texts."""

    def __init__(self, corpus: Corpus) -> None:
        self._weights = np.where(corpus.is_late, 1 / corpus.is_late.sum(), -1 / corpus.is_early.sum())
        late_count = _count_independent_texts(corpus, corpus.is_late)
        early_count = _count_independent_texts(corpus, corpus.is_early)
        self._variance_factor = 1 / late_count + 1 / early_count

    def change(self, holders: Mask) -> float:
        """Return the share of the late texts that are holders, less the share of the early ones."""
        return float(self._weights @ holders)

    def noise(self, holders: Mask) -> float:
        """Return the largest change that chance would explain."""
        mean_share = float(np.abs(self._weights) @ holders) / 2
        variance = max(0.0, mean_share * (1 - mean_share) * self._variance_factor)
        return _LEAST_STANDARD_ERRORS * math.sqrt(variance)


def find_candidates(corpus: Corpus) -> Work[list[Candidate]]:
    """List the phrases that truly rose or fell, the most telling first."""
    shares = yield from _shares_that_moved(corpus)
    changes_at_equal_length = _changes_at_equal_length(shares, corpus)
    shortlist = _shortlist(shares, changes_at_equal_length)
    in_completions = corpus.in_completions(shares.phrases[shortlist])
    yield
    in_prompts = corpus.in_prompts(shares.phrases[shortlist])

    ends = _Ends(corpus)
    candidates = []
    for index, holders, prompted in zip(shortlist, in_completions, in_prompts, strict=True):
        change = ends.change(holders)
        noise = ends.noise(holders)
        if abs(change) < noise or _echoes_prompts(holders, prompted, ends):
            continue
        words = corpus.words_of(shares.phrases[index], holder=corpus.texts[holders.argmax()])
        length_explains_it = changes_at_equal_length[index] < max(noise, _LEAST_CHANGE)
        is_new_habit = shares.early[index] == 0 and len(words) >= _FEWEST_WORDS_OF_A_HABIT
        if (is_new_habit or not length_explains_it) and not _is_only_numbers(words):
            candidates.append(Candidate(words, holders, change))
        yield
    return sorted(candidates, key=lambda candidate: (-_interest(candidate), candidate.words))


def _shares_that_moved(corpus: Corpus) -> Work[_Shares]:
    """Count every phrase at both ends, and keep those whose share changed enough."""
    hashes = np.concatenate(corpus.completion_phrases)
    is_from_late_text = np.repeat(corpus.is_late, [len(own) for own in corpus.completion_phrases])
    slices = []
    for remainder in range(_SLICES_OF_COUNTING):
        is_in_slice = hashes % _SLICES_OF_COUNTING == remainder
        phrases, places, holders = np.unique(hashes[is_in_slice], return_inverse=True, return_counts=True)
        late_holders = np.bincount(places, weights=is_from_late_text[is_in_slice], minlength=len(phrases))
        early = (holders - late_holders) / corpus.is_early.sum()
        late = late_holders / corpus.is_late.sum()
        has_moved = np.abs(late - early) >= _LEAST_CHANGE
        slices.append(_Shares(phrases[has_moved], early[has_moved], late[has_moved]))
        yield
    return _Shares(
        phrases=np.concatenate([shares.phrases for shares in slices]),
        early=np.concatenate([shares.early for shares in slices]),
        late=np.concatenate([shares.late for shares in slices]),
    )


def _changes_at_equal_length(shares: _Shares, corpus: Corpus) -> Floats:
    """Estimate how far each phrase would have moved its own way if both ends had texts of one length.

    Longer texts hold more of every phrase, so the longer end is reckoned as if it were cut to the other.
    """
    growth = _mean_length(corpus, corpus.is_late) / _mean_length(corpus, corpus.is_early)
    early = _shares_when_cut(shares.early, int(corpus.is_early.sum()), kept_part=growth)
    late = _shares_when_cut(shares.late, int(corpus.is_late.sum()), kept_part=1 / growth)
    directions = np.sign(shares.late - shares.early)
    changes: Floats = directions * (late - early)
    return changes


def _mean_length(corpus: Corpus, end: Mask) -> float:
    """Return the mean length of one end's texts. All short ones count alike, as a habit lengthens them."""
    lengths = np.array([len(text.completion) for text in corpus.texts])
    return max(_LONG_TEXT_CHARACTERS, float(lengths[end].mean()))


def _shares_when_cut(shares: Floats, text_count: int, kept_part: float) -> Floats:
    """Estimate the shares that would be left if only a part of each text were kept."""
    if kept_part >= 1:
        return shares
    # If all the texts have a phrase, that shows only that under one in as many lacks it.
    lacking = np.maximum(1 - shares, 0.5 / text_count)
    return 1 - lacking**kept_part


def _shortlist(shares: _Shares, changes_at_equal_length: Floats) -> Ints:
    """Pick the places of the phrases that moved most. One that no early text has counts in full."""
    promise = np.where(shares.early == 0, shares.late, changes_at_equal_length)
    return promise.argsort()[::-1][:_MOST_SHORTLISTED]


def _count_independent_texts(corpus: Corpus, end: Mask) -> int:
    groups = {text.group for text, is_in_end in zip(corpus.texts, end, strict=True) if is_in_end}
    return min(int(end.sum()), _INDEPENDENT_TEXTS_A_GROUP * len(groups))


def _echoes_prompts(holders: Mask, prompted: Mask, ends: _Ends) -> bool:
    """Tell whether the prompts changed as a phrase did, or it comes only where its own prompt has it."""
    if ends.change(prompted) / ends.change(holders) > _ECHOED_SHARE_OF_CHANGE:
        return True
    is_in_template = prompted.mean() >= _SHARE_OF_A_TEMPLATE
    return not is_in_template and bool(prompted[holders].mean() > _ECHOED_SHARE_OF_HOLDERS)


def _is_only_numbers(words: Sequence[str]) -> bool:
    return all(word.isdigit() or word in ".,…" for word in words)


def _interest(candidate: Candidate) -> float:
    """Rate a phrase. A new habit says more than a lost one, and a whole phrase more than a part of it."""
    size = abs(candidate.change)
    if not candidate.rose:
        size *= _WEIGHT_OF_A_FALL
    true_words = sum(word[0].isalpha() for word in candidate.words)
    return size * (1 + _BONUS_FOR_A_WORD * true_words + _BONUS_FOR_A_TOKEN * len(candidate.words))
