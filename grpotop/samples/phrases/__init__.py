"""Finds the phrases whose share of the completions changed most between the early and the late steps.

The early steps and the late steps are called the two *ends* of the run. `corpus` indexes their texts,
`candidates` picks the phrases whose share changed, `overlaps` removes overlapping phrases, `passages` grows
the others into whole passages, and `tracing` measures those at every step. The slow stages are generators,
which yield wherever they can pause.
"""

from collections.abc import Mapping, Sequence

from grpotop.follow.slices import Work
from grpotop.model.sample import Trends
from grpotop.samples.kept_texts import KeptText
from grpotop.samples.phrases.candidates import find_candidates
from grpotop.samples.phrases.corpus import Corpus
from grpotop.samples.phrases.overlaps import without_overlaps
from grpotop.samples.phrases.passages import passages_of
from grpotop.samples.phrases.tracing import trace
from grpotop.samples.run_ends import early_and_late

# The values of the thresholds below are our own choice.

# The texts of each end are thinned to about these limits, which bound the cost of indexing them.
_MAX_TEXTS_PER_END = 400
_MAX_CHARACTERS_PER_END = 400_000
# Thinning leaves at least this many texts, however long they are.
_MIN_TEXTS_PER_END = 30


def trends(texts_by_step: Mapping[int, Sequence[KeptText]]) -> Work[Trends]:
    """Find the phrases that rose or fell between the first and last fifth of some ascending steps."""
    texts_by_step = {step: texts for step, texts in texts_by_step.items() if texts}
    steps = list(texts_by_step)
    if len(steps) < 2:
        return Trends()
    early_steps, late_steps = early_and_late(steps)

    corpus = Corpus(_sample_texts(texts_by_step, early_steps), _sample_texts(texts_by_step, late_steps))
    yield from corpus.index()
    candidates = yield from find_candidates(corpus)
    phrases = []
    passages = yield from passages_of(without_overlaps(candidates), corpus)
    for candidate in passages:
        phrase = yield from trace(candidate, corpus, texts_by_step)
        phrases.append(phrase)
    return Trends(tuple(phrases), (early_steps[0], early_steps[-1]), (late_steps[0], late_steps[-1]))


def _sample_texts(texts_by_step: Mapping[int, Sequence[KeptText]], steps: Sequence[int]) -> list[KeptText]:
    """Gather the texts of some steps, and thin them evenly if there are too many."""
    texts = [text for step in steps for text in texts_by_step[step]]
    characters = sum(len(text.completion) for text in texts)
    needed_stride = 1 + max(len(texts) // _MAX_TEXTS_PER_END, characters // _MAX_CHARACTERS_PER_END)
    longest_stride = max(1, len(texts) // _MIN_TEXTS_PER_END)
    return texts[:: min(needed_stride, longest_stride)]
