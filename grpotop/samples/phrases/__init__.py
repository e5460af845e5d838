"""Finds the phrases whose share of the completions changed most between the early steps and the late ones.

`corpus` indexes the texts of both ends, `candidates` picks the phrases that moved, `overlaps` keeps one of
each habit's pieces, and `tracing` follows those through every step. The long stages are generators, which
yield wherever they can pause.
"""

from collections.abc import Mapping, Sequence

from grpotop.follow.slices import Work
from grpotop.model.sample import Trends
from grpotop.samples.digest import KeptText
from grpotop.samples.phrases.candidates import find_candidates
from grpotop.samples.phrases.corpus import Corpus
from grpotop.samples.phrases.overlaps import without_overlaps
from grpotop.samples.phrases.tracing import onset, trace

__all__ = ["onset", "trends"]

# All are our own choice.
_PARTS_OF_A_RUN = 5  # The first and the last are compared.
_MOST_TEXTS_AN_END = 400
_MOST_CHARACTERS_AN_END = 400_000
_FEWEST_TEXTS_AN_END = 30  # However long they are.


def trends(texts_by_step: Mapping[int, Sequence[KeptText]]) -> Work[Trends]:
    """Compare the first fifth of some steps with the last. They are given in ascending order."""
    texts_by_step = {step: texts for step, texts in texts_by_step.items() if texts}
    steps = list(texts_by_step)
    if len(steps) < 2:
        return Trends()
    steps_an_end = max(1, len(steps) // _PARTS_OF_A_RUN)
    early_steps = steps[:steps_an_end]
    late_steps = steps[-steps_an_end:]

    corpus = Corpus(_pooled(texts_by_step, early_steps), _pooled(texts_by_step, late_steps))
    yield from corpus.index()
    candidates = yield from find_candidates(corpus)
    phrases = []
    for candidate in without_overlaps(candidates):
        phrase = yield from trace(candidate, corpus, texts_by_step)
        phrases.append(phrase)
    return Trends(tuple(phrases), (early_steps[0], early_steps[-1]), (late_steps[0], late_steps[-1]))


def _pooled(texts_by_step: Mapping[int, Sequence[KeptText]], steps: Sequence[int]) -> list[KeptText]:
    """Gather the texts of some steps, and thin them evenly if there are too many."""
    texts = [text for step in steps for text in texts_by_step[step]]
    characters = sum(len(text.completion) for text in texts)
    needed_stride = 1 + max(len(texts) // _MOST_TEXTS_AN_END, characters // _MOST_CHARACTERS_AN_END)
    longest_stride = max(1, len(texts) // _FEWEST_TEXTS_AN_END)
    return texts[:: min(needed_stride, longest_stride)]
