"""The phrases whose share of the completions changed most between the early steps and the late ones.

The work is cut into slices: each function here is a generator that yields whenever it can pause.
"""

import re
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from grpotop.model.sample import Phrase, Trends
from grpotop.model.series import Floats, Ints, Mask, Series
from grpotop.samples.digest import KeptText
from grpotop.samples.text import tokens

# All our own choice.
_LONGEST_PHRASE, _TEXTS_AN_END, _CHARACTERS_AN_END = 4, 400, 400_000
_FEWEST_TEXTS_AN_END = 30
_LONG_TEXT_CHARACTERS = 3000
_FEWEST_WORDS_OF_A_HABIT = 3
_LEAST_CHANGE, _LEAST_STANDARD_ERRORS = 0.2, 3.0
_CANDIDATES, _MOST_RISING, _MOST_FALLING = 400, 8, 5
_MULTIPLIER = 1_000_003

Texts = Mapping[int, Sequence[KeptText]]
"""By ascending step."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    words: tuple[str, ...]
    holders: Mask
    change: float
    score: float

    @property
    def spaced(self) -> str:
        return f" {' '.join(self.words)} "


class _Corpus:
    """The texts of both ends, with every run of up to four tokens as a hash."""

    def __init__(self, early: list[KeptText], late: list[KeptText]) -> None:
        self.texts, self.is_late = [*early, *late], np.arange(len(early) + len(late)) >= len(early)
        self._numbers: dict[str, int] = defaultdict(count(1).__next__)
        self.completions: list[Ints] = []
        self.prompts: dict[int, Ints] = {}

    def index(self) -> Generator[None, None, None]:
        for text in self.texts:
            self.completions.append(np.unique(np.concatenate(self._hashes(tokens(text.completion.lower())))))
            if text.group not in self.prompts:
                self.prompts[text.group] = np.unique(
                    np.concatenate(self._hashes(tokens(text.prompt.lower())))
                )
            yield

    def words_of(self, phrase: int, holder: int) -> tuple[str, ...]:
        found = tokens(self.texts[holder].completion.lower())
        for length, hashes in enumerate(self._hashes(found), 1):
            if (hashes == phrase).any():
                start = int((hashes == phrase).argmax())
                return tuple(found[start : start + length])
        return ()

    def _hashes(self, words: list[str]) -> list[Ints]:
        single = np.array([self._numbers[word] for word in words], np.int64)
        runs = [single]
        for length in range(1, _LONGEST_PHRASE):
            runs.append(runs[-1][:-1] * _MULTIPLIER + single[length:])
        return runs


def trends(texts: Texts) -> Generator[None, None, Trends]:
    steps = [step for step, kept in texts.items() if kept]
    if len(steps) < 2:
        return Trends()
    ends = max(1, len(steps) // 5)
    early, late = (_pooled([texts[step] for step in part]) for part in (steps[:ends], steps[-ends:]))
    corpus = _Corpus(early, late)
    yield from corpus.index()
    candidates = yield from _candidates(corpus)
    phrases = []
    for candidate in _without_overlaps(candidates):
        phrases.append((yield from _traced(candidate, corpus, {step: texts[step] for step in steps})))
    return Trends(tuple(phrases), (steps[0], steps[ends - 1]), (steps[-ends], steps[-1]))


def _pooled(steps: list[Sequence[KeptText]]) -> list[KeptText]:
    texts = [text for kept in steps for text in kept]
    characters = sum(len(text.completion) for text in texts)
    stride = max(len(texts) // _TEXTS_AN_END, characters // _CHARACTERS_AN_END) + 1
    return texts[:: max(1, min(stride, len(texts) // _FEWEST_TEXTS_AN_END))]


def _candidates(corpus: _Corpus) -> Generator[None, None, list[_Candidate]]:
    is_late, groups = corpus.is_late, np.array([text.group for text in corpus.texts])
    weights = np.where(is_late, 1 / is_late.sum(), -1 / (~is_late).sum())
    phrases, own_changes = yield from _likely_phrases(corpus)
    in_completions = np.array([_has(hashes, phrases) for hashes in corpus.completions]).T
    yield
    in_prompts = np.array([_has(corpus.prompts[text.group], phrases) for text in corpus.texts]).T
    # The answers to one prompt are much alike, so they count as a few, however many they are.
    counts = [min(side.sum(), 3 * len(set(groups[side].tolist()))) for side in (is_late, ~is_late)]
    candidates = []
    for index, phrase in enumerate(phrases.tolist()):
        holders, prompted = in_completions[index], in_prompts[index]
        change, share = float(weights @ holders), float(np.abs(weights) @ holders) / 2
        least = _LEAST_STANDARD_ERRORS * np.sqrt(share * (1 - share) * (1 / counts[0] + 1 / counts[1]))
        if abs(change) < least:
            continue
        # It is an echo if the prompts changed as it did, or if it comes only where its own prompt has it.
        follows_prompts = float(weights @ prompted) / change > 0.5
        if follows_prompts or (prompted[holders].mean() > 0.8 and prompted.mean() < 0.9):
            continue
        words = corpus.words_of(phrase, int(holders.argmax()))
        length_explains_it = own_changes[index] < max(least, _LEAST_CHANGE)
        is_new_habit = not holders[~is_late].any() and len(words) >= _FEWEST_WORDS_OF_A_HABIT
        if length_explains_it and not is_new_habit:
            continue
        if not all(word.isdigit() or word in ".,…" for word in words):
            candidates.append(_Candidate(words, holders, change, _score(words, change)))
        yield
    return sorted(candidates, key=lambda one: (-one.score, one.words))


def _growth_in_length(corpus: _Corpus) -> float:
    """Return how many times longer the late texts are. Short ones count alike, as a habit lengthens them."""
    lengths = np.array([len(text.completion) for text in corpus.texts])
    early, late = (
        max(_LONG_TEXT_CHARACTERS, lengths[side].mean()) for side in (~corpus.is_late, corpus.is_late)
    )
    return float(late / early)


def _likely_phrases(corpus: _Corpus) -> Generator[None, None, tuple[Ints, Floats]]:
    """Give the phrases worth a closer look, sorted, and how far each moved at equal length.

    Longer texts hold more of every phrase. One that no early text has is looked at all the same.
    """
    phrases, early, late = yield from _shares(corpus)
    growth = _growth_in_length(corpus)
    early_when_cut = _shares_when_cut(early, int((~corpus.is_late).sum()), kept_part=growth)
    late_when_cut = _shares_when_cut(late, int(corpus.is_late.sum()), kept_part=1 / growth)
    own_changes = np.sign(late - early) * (late_when_cut - early_when_cut)
    promise = np.where(early == 0, late, own_changes)
    likely = promise.argsort()[::-1][:_CANDIDATES]
    likely = likely[phrases[likely].argsort()]
    return phrases[likely], own_changes[likely]


def _shares_when_cut(shares: Floats, text_count: int, kept_part: float) -> Floats:
    """Give the shares that would be left if only a part of each text were kept."""
    if kept_part >= 1:
        return shares
    lacking = np.maximum(1 - shares, 0.5 / text_count)  # That all have it is known only so well.
    return 1 - lacking**kept_part


def _shares(corpus: _Corpus) -> Generator[None, None, tuple[Ints, Floats, Floats]]:
    """Give each phrase whose share changed enough, with its early share and its late share."""
    hashes = np.concatenate(corpus.completions)
    from_late_text = np.repeat(corpus.is_late, [len(one) for one in corpus.completions])
    phrases, early_shares, late_shares = [], [], []
    for part in range(8):  # One sort of them all would be too long a slice.
        chosen = hashes % 8 == part
        unique, inverse, holders = np.unique(hashes[chosen], return_inverse=True, return_counts=True)
        late_holders = np.bincount(inverse, from_late_text[chosen], len(unique))
        early = (holders - late_holders) / (~corpus.is_late).sum()
        late = late_holders / corpus.is_late.sum()
        changed = np.abs(late - early) >= _LEAST_CHANGE
        phrases.append(unique[changed])
        early_shares.append(early[changed])
        late_shares.append(late[changed])
        yield
    return np.concatenate(phrases), np.concatenate(early_shares), np.concatenate(late_shares)


def _has(hashes: Ints, phrases: Ints) -> Mask:
    """Both are sorted."""
    if not len(hashes):
        return np.zeros(len(phrases), bool)
    found: Mask = hashes[np.minimum(hashes.searchsorted(phrases), len(hashes) - 1)] == phrases
    return found


def _score(words: tuple[str, ...], change: float) -> float:
    """A new habit says more than a lost one, and a longer phrase more than a part of it."""
    lettered = sum(word[0].isalpha() for word in words)
    return abs(change) * (1 if change > 0 else 0.7) * (1 + 0.06 * lettered + 0.02 * len(words))


def _without_overlaps(candidates: list[_Candidate]) -> list[_Candidate]:
    """Pieces of one habit are one row, under the best of them."""
    rows: list[list[_Candidate]] = []
    for candidate in candidates:
        rivals = [row for row in rows if (row[0].change > 0) == (candidate.change > 0)]
        if row := next((row for row in rivals if _belongs(candidate, row)), None):
            row.append(candidate)
        elif _has_room(candidate, rivals) and not any(_overlap(candidate, row[0], 2) for row in rows):
            rows.append([candidate])
    return [row[0] for row in rows]


def _has_room(candidate: _Candidate, rivals: list[list[_Candidate]]) -> bool:
    """When prose gives way to something else, all the commonest words fall. Two of them tell that."""
    if candidate.change > 0:
        return len(rivals) < _MOST_RISING
    lone_words = sum(len(row[0].words) == 1 for row in rivals)
    return len(rivals) < _MOST_FALLING and (len(candidate.words) > 1 or lone_words < 2)


def _holds(one: _Candidate, other: _Candidate) -> bool:
    """Whether either is a part of the other."""
    return one.spaced in other.spaced or other.spaced in one.spaced


def _belongs(candidate: _Candidate, row: list[_Candidate]) -> bool:
    lead = row[0]
    if _holds(candidate, lead) or set(candidate.words) == set(lead.words):
        return True
    both = (candidate.holders & lead.holders).sum()
    if both < 0.7 * candidate.holders.sum():
        return False
    return any(_overlap(candidate, other, 1) for other in row)


def _overlap(one: _Candidate, other: _Candidate, least_words: int) -> bool:
    """Whether one holds the other, or ends as the other begins."""
    if _holds(one, other):
        return True
    pairs = ((one.words, other.words), (other.words, one.words))
    return any(
        first[-length:] == second[:length]
        for first, second in pairs
        for length in range(least_words, _LONGEST_PHRASE)
    )


def _pattern(words: tuple[str, ...]) -> str:
    """In the syntax that Python and RE2 share. RE2's word boundaries know only ASCII."""

    def is_word(character: str) -> bool:
        return character.isascii() and character.isalnum()

    pattern = r"\b" if is_word(words[0][0]) else ""
    for index, word in enumerate(words):
        if index:
            pattern += r"\s+" if is_word(words[index - 1][-1]) and is_word(word[0]) else r"\s*"
        pattern += re.escape(word)
    return pattern + (r"\b" if is_word(words[-1][-1]) else "")


def _traced(candidate: _Candidate, corpus: _Corpus, texts: Texts) -> Generator[None, None, Phrase]:
    """The phrase at every step."""
    pattern, longest = _pattern(candidate.words), max(candidate.words, key=len)
    search = re.compile(pattern, re.ASCII).search
    shares, gaps = [], []
    for kept in texts.values():
        lowered = (text.completion.lower() for text in kept)
        holds = [longest in text and search(text) is not None for text in lowered]
        shares.append(sum(holds) / len(holds))
        gaps += _advantage_gaps(kept, holds)
        yield
    series = Series(np.array(list(texts), np.int64), np.array(shares))
    before, after = (float(candidate.holders[side].mean()) for side in (~corpus.is_late, corpus.is_late))
    holders = [text for text, holds in zip(corpus.texts, candidate.holders, strict=True) if holds]
    example = holders[-1 if candidate.change > 0 else 0].completion
    shown = search(example.lower())
    return Phrase(
        text=" ".join(shown[0].split()) if shown else " ".join(candidate.words),
        pattern=pattern,
        shares=series,
        share_before=before,
        share_after=after,
        onset_step=onset(series, before, after),
        advantage=float(np.mean(gaps)) if len(gaps) >= 3 else None,
        example=example,
    )


def _advantage_gaps(texts: Sequence[KeptText], holds: list[bool]) -> list[float]:
    """For each group in which only some have the phrase, how much better those did."""
    sides: dict[int, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for text, has_it in zip(texts, holds, strict=True):
        if np.isfinite(text.advantage):
            sides[text.group][has_it].append(text.advantage)
    return [
        sum(having) / len(having) - sum(lacking) / len(lacking)
        for lacking, having in sides.values()
        if lacking and having and any([*lacking, *having])
    ]


def onset(shares: Series, before: float, after: float) -> int:
    """The step from which it is, on the whole, more than a quarter of the way from `before` to `after`."""
    progress = np.clip((shares.values - before) / ((after - before) or 1), 0, 0.5) - 0.25
    return int(shares.steps[progress[::-1].cumsum()[::-1].argmax()])
