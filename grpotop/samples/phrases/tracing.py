"""Measures one phrase at every step: its share, when it began to change, and whether it is rewarded."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from grpotop.analysis.onset import onset
from grpotop.follow.slices import Work
from grpotop.model.sample import Phrase
from grpotop.model.series import Series
from grpotop.samples.kept_texts import KeptText
from grpotop.samples.phrases.candidates import Candidate
from grpotop.samples.phrases.corpus import Corpus
from grpotop.samples.phrases.wording import pattern_for

# The values of the thresholds below are our own choice.

# A phrase's advantage is reported only if at least this many groups allow a comparison.
_MIN_GROUPS_FOR_ADVANTAGE = 3


def trace(
    candidate: Candidate, corpus: Corpus, texts_by_step: Mapping[int, Sequence[KeptText]]
) -> Work[Phrase]:
    """Search every step's texts for a phrase, and return its shares, onset, advantage and an example."""
    pattern = re.compile(pattern_for(candidate.words), re.ASCII)
    longest_word = max(candidate.words, key=len)
    share_by_step = {}
    advantage_gaps = []
    for step, texts in texts_by_step.items():
        has_phrase = [_contains_phrase(text, longest_word, pattern) for text in texts]
        share_by_step[step] = sum(has_phrase) / len(texts)
        advantage_gaps += _advantage_gaps(texts, has_phrase)
        yield

    shares = Series.of(share_by_step)
    share_before = float(candidate.has_phrase[corpus.is_early].mean())
    share_after = float(candidate.has_phrase[corpus.is_late].mean())
    advantage = None
    if len(advantage_gaps) >= _MIN_GROUPS_FOR_ADVANTAGE:
        advantage = float(np.mean(advantage_gaps))
    example = _example(candidate, corpus)
    return Phrase(
        text=_as_written(candidate.words, pattern, example),
        pattern=pattern.pattern,
        shares=shares,
        share_before=share_before,
        share_after=share_after,
        onset_step=onset(shares, share_before, share_after),
        advantage=advantage,
        example=example,
    )


def _contains_phrase(text: KeptText, longest_word: str, pattern: re.Pattern[str]) -> bool:
    """Tell whether a completion contains a phrase. A quick test for its longest word comes first."""
    completion = text.completion.lower()
    return longest_word in completion and pattern.search(completion) is not None


def _advantage_gaps(texts: Sequence[KeptText], has_phrase: Sequence[bool]) -> list[float]:
    """Compute the mean advantage with a phrase minus that without it, for each group that has both."""
    with_phrase: dict[int, list[float]] = defaultdict(list)
    without_phrase: dict[int, list[float]] = defaultdict(list)
    for text, has_it in zip(texts, has_phrase, strict=True):
        if math.isfinite(text.advantage):
            side = with_phrase if has_it else without_phrase
            side[text.group].append(text.advantage)

    gaps = []
    for group, having in with_phrase.items():
        lacking = without_phrase[group]
        is_flat = not any(having + lacking)  # All advantages are 0, so the group shows no preference.
        if lacking and not is_flat:
            gaps.append(sum(having) / len(having) - sum(lacking) / len(lacking))
    return gaps


def _example(candidate: Candidate, corpus: Corpus) -> str:
    """Pick the latest completion with a phrase that rose, or the earliest with one that fell."""
    indices = np.flatnonzero(candidate.has_phrase)
    index = int(indices[-1] if candidate.rose else indices[0])
    return corpus.texts[index].completion


def _as_written(words: Sequence[str], pattern: re.Pattern[str], example: str) -> str:
    """Return a phrase with the spacing it has in `example`, such as `</answer>` for `< / answer >`."""
    match = pattern.search(example.lower())
    if match:
        return " ".join(match[0].split())
    return " ".join(words)
