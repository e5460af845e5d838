"""Picks the phrases whose share changed by more than chance, the prompts or text length can explain."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from grpotop.follow.slices import Work
from grpotop.model.series import Floats, Ints, Mask
from grpotop.samples.phrases.corpus import Corpus
from grpotop.samples.phrases.wording import means_nothing

# The values of the thresholds below are our own choice.

# A phrase's share of the texts must change by at least this much, and by this many standard errors.
_MIN_CHANGE = 0.2
_MIN_STANDARD_ERRORS = 3.0
# The answers to one prompt are similar, so a group counts as at most this many independent texts.
_INDEPENDENT_TEXTS_PER_GROUP = 3
# Only this many phrases get the more costly tests.
_SHORTLIST_SIZE = 400
# Phrases are counted in batches, because sorting them all at once would delay the app's response to keys.
_COUNTING_BATCHES = 8
# The correction for text length treats any mean length below this as equal to it.
_LONG_TEXT_CHARACTERS = 3000
# A phrase of this many tokens that no early text has is kept even if longer texts could explain it.
_MIN_NEW_PHRASE_WORDS = 3
# A phrase merely echoes the prompts if its change in the prompts is over this share of its change in the
# completions, or if over this share of the completions that have it also have it in their prompt.
_ECHOED_SHARE_OF_CHANGE = 0.5
_ECHOED_SHARE_OF_TEXTS = 0.8
# A phrase in this share of the prompts is part of the prompt template, and is exempt from the second rule.
_TEMPLATE_SHARE = 0.9
# The weights of `_ranking_score`.
_FALL_WEIGHT = 0.7
_BONUS_PER_WORD = 0.06
_BONUS_PER_TOKEN = 0.02


class Candidate(Struct, frozen=True, eq=False):
    """A phrase whose share of the completions changed between the two ends of a run."""

    words: tuple[str, ...]
    has_phrase: Mask
    """For each text of the corpus, whether its completion contains the phrase."""
    change: float
    """The phrase's share of the late texts minus its share of the early texts."""

    @property
    def rose(self) -> bool:
        return self.change > 0


class _Shares(Struct, frozen=True, eq=False):
    """Parallel arrays of phrase hashes, and the share of early and of late texts that contain each."""

    phrases: Ints
    early: Floats
    late: Floats


class _EndComparison:
    """Compares how often a phrase occurs in the early and in the late texts of a corpus."""

    def __init__(self, corpus: Corpus) -> None:
        # The dot product of these weights with a mask is the mask's late share minus its early share.
        self._weights = np.where(corpus.is_late, 1 / corpus.is_late.sum(), -1 / corpus.is_early.sum())
        late_count = _count_independent_texts(corpus, corpus.is_late)
        early_count = _count_independent_texts(corpus, corpus.is_early)
        self._variance_factor = 1 / late_count + 1 / early_count

    def change(self, has_phrase: Mask) -> float:
        """Return the share of late texts that contain a phrase, minus the share of early texts that do."""
        return float(self._weights @ has_phrase)

    def noise(self, has_phrase: Mask) -> float:
        """Return the largest change that chance could explain, from the standard error of two proportions."""
        mean_share = float(np.abs(self._weights) @ has_phrase) / 2
        variance = max(0.0, mean_share * (1 - mean_share) * self._variance_factor)
        return _MIN_STANDARD_ERRORS * math.sqrt(variance)


def find_candidates(corpus: Corpus) -> Work[list[Candidate]]:
    """List the phrases that rose or fell significantly, the highest ranked first.

    A phrase is rejected if its change is within the noise, if it echoes the prompts, if it is only numbers
    or means nothing, or if a change in text length explains it.
    """
    shares = yield from _shares_that_moved(corpus)
    changes_at_equal_length = _changes_at_equal_length(shares, corpus)
    shortlist = _shortlist(shares, changes_at_equal_length)
    in_completions = corpus.in_completions(shares.phrases[shortlist])
    yield
    in_prompts = corpus.in_prompts(shares.phrases[shortlist])

    ends = _EndComparison(corpus)
    candidates = []
    for index, has_phrase, prompt_has_phrase in zip(shortlist, in_completions, in_prompts, strict=True):
        change = ends.change(has_phrase)
        noise = ends.noise(has_phrase)
        if abs(change) < noise or _echoes_prompts(has_phrase, prompt_has_phrase, ends):
            continue
        words = corpus.words_of(shares.phrases[index], containing_text=corpus.texts[has_phrase.argmax()])
        length_explains_it = changes_at_equal_length[index] < max(noise, _MIN_CHANGE)
        is_new_phrase = shares.early[index] == 0 and len(words) >= _MIN_NEW_PHRASE_WORDS
        is_telling = not _is_only_numbers(words) and not means_nothing(words)
        if is_telling and (is_new_phrase or not length_explains_it):
            candidates.append(Candidate(words, has_phrase, change))
        yield
    return sorted(candidates, key=lambda candidate: (-_ranking_score(candidate), candidate.words))


def _shares_that_moved(corpus: Corpus) -> Work[_Shares]:
    """Compute every phrase's share at both ends, and keep those that changed by at least `_MIN_CHANGE`."""
    hashes = np.concatenate(corpus.completion_phrases)
    is_from_late_text = np.repeat(corpus.is_late, [len(own) for own in corpus.completion_phrases])
    batches = []
    for remainder in range(_COUNTING_BATCHES):
        is_in_batch = hashes % _COUNTING_BATCHES == remainder
        phrases, indices, counts = np.unique(hashes[is_in_batch], return_inverse=True, return_counts=True)
        late_counts = np.bincount(indices, weights=is_from_late_text[is_in_batch], minlength=len(phrases))
        early = (counts - late_counts) / corpus.is_early.sum()
        late = late_counts / corpus.is_late.sum()
        has_moved = np.abs(late - early) >= _MIN_CHANGE
        batches.append(_Shares(phrases[has_moved], early[has_moved], late[has_moved]))
        yield
    return _Shares(
        phrases=np.concatenate([shares.phrases for shares in batches]),
        early=np.concatenate([shares.early for shares in batches]),
        late=np.concatenate([shares.late for shares in batches]),
    )


def _changes_at_equal_length(shares: _Shares, corpus: Corpus) -> Floats:
    """Estimate each phrase's change in share if the texts at both ends were equally long.

    Longer texts contain more of every phrase, so the end with longer texts is treated as if they were cut to
    the other end's length. A result is positive if it has the same direction as the observed change.
    """
    growth = _mean_length(corpus, corpus.is_late) / _mean_length(corpus, corpus.is_early)
    early = _shares_when_cut(shares.early, int(corpus.is_early.sum()), kept_fraction=growth)
    late = _shares_when_cut(shares.late, int(corpus.is_late.sum()), kept_fraction=1 / growth)
    directions = np.sign(shares.late - shares.early)
    changes: Floats = directions * (late - early)
    return changes


def _mean_length(corpus: Corpus, end: Mask) -> float:
    """Return the mean length of one end's texts, but at least `_LONG_TEXT_CHARACTERS`.

    A short text grows noticeably just by gaining a stock phrase, and correcting for that would hide the
    phrase.
    """
    lengths = np.array([len(text.completion) for text in corpus.texts])
    return max(_LONG_TEXT_CHARACTERS, float(lengths[end].mean()))


def _shares_when_cut(shares: Floats, text_count: int, kept_fraction: float) -> Floats:
    """Estimate each phrase's share if only `kept_fraction` of each text were kept.

    This assumes that a phrase is equally likely anywhere in a text.
    """
    if kept_fraction >= 1:
        return shares
    # A phrase found in every text is treated as missing from half a text, or no cut could lower its share.
    lacking = np.maximum(1 - shares, 0.5 / text_count)
    return 1 - lacking**kept_fraction


def _shortlist(shares: _Shares, changes_at_equal_length: Floats) -> Ints:
    """Return the indices of the phrases that changed most. A new phrase gets no length correction."""
    priority = np.where(shares.early == 0, shares.late, changes_at_equal_length)
    return priority.argsort()[::-1][:_SHORTLIST_SIZE]


def _count_independent_texts(corpus: Corpus, end: Mask) -> int:
    """Estimate the effective sample size of one end, given that texts of one group are similar."""
    groups = {text.group for text, is_in_end in zip(corpus.texts, end, strict=True) if is_in_end}
    return min(int(end.sum()), _INDEPENDENT_TEXTS_PER_GROUP * len(groups))


def _echoes_prompts(has_phrase: Mask, prompt_has_phrase: Mask, ends: _EndComparison) -> bool:
    """Tell whether the prompts explain a phrase's change.

    They do if the phrase changed similarly in the prompts, or if it occurs mostly in completions whose own
    prompt contains it.
    """
    if ends.change(prompt_has_phrase) / ends.change(has_phrase) > _ECHOED_SHARE_OF_CHANGE:
        return True
    is_in_template = prompt_has_phrase.mean() >= _TEMPLATE_SHARE
    return not is_in_template and bool(prompt_has_phrase[has_phrase].mean() > _ECHOED_SHARE_OF_TEXTS)


def _is_only_numbers(words: Sequence[str]) -> bool:
    return all(word.isdigit() or word in ".,…" for word in words)


def _ranking_score(candidate: Candidate) -> float:
    """Score a phrase by the size of its change, favouring rises over falls and longer phrases."""
    size = abs(candidate.change)
    if not candidate.rose:
        size *= _FALL_WEIGHT
    alphabetic_words = sum(word[0].isalpha() for word in candidate.words)
    return size * (1 + _BONUS_PER_WORD * alphabetic_words + _BONUS_PER_TOKEN * len(candidate.words))
