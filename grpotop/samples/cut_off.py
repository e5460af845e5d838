"""Tells which of a step's answers were cut off at the length cap. Few dumps say so themselves."""

from msgspec import Struct

from grpotop.interpret.lengths import length_cap
from grpotop.interpret.trainer import trainer_of
from grpotop.interpret.vocabulary import words
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.sample import Sample, SamplePage
from grpotop.model.terms import Role

_REASON_WORDS = ({"finish", "reason"}, {"stop", "reason"}, {"stop", "condition"})
_REASONS_FOR_A_CUT = frozenset({"length", "max_tokens", "max_length", "truncated"})
_FLAG_WORDS = ({"truncated"}, {"is", "truncated"})
# The log's share is taken to be of the dumped samples if it makes a whole number of them, to within this.
_ROUNDING = 0.05


class CutOff(Struct, frozen=True):
    """The samples of a page that were cut off, by their indices."""

    indices: frozenset[int] = frozenset()
    is_guess: bool = False


def cut_off_in(page: SamplePage, run: Run) -> CutOff:
    """Find the answers that were cut off, by a column of the dump or else by the share that the log gives.

    The log counts tokens and the dump has only text, so taking the longest texts for that share is a guess.
    """
    share = None if page.step is None or page.caveat else run.series(Role.TRUNCATION).at(page.step)
    # Where the longest answers count as cut off even below the cap, only a step at the cap has any.
    if share and trainer_of(run).truncation_counts_ties and not _reached_the_cap(run, page.step or 0):
        share = None
    return _cut_off_given(page, share)


def _reached_the_cap(run: Run, step: int) -> bool:
    cap = length_cap(run)
    return cap is not None and (run.series(Role.LENGTH_MAX).at(step) or 0) >= cap.tokens


@remembered
def _cut_off_given(page: SamplePage, share: float | None) -> CutOff:
    samples = page.samples
    said = [_says_it_was_cut(sample) for sample in samples]
    if any(answer is not None for answer in said):
        return CutOff(frozenset(index for index, is_cut in enumerate(said) if is_cut))

    if share is None or not 0 < share <= 1:
        return CutOff()
    cut_count = round(share * len(samples))
    if abs(cut_count - share * len(samples)) > _ROUNDING:
        return CutOff()  # The logged share is a mean over other samples too.
    longest_first = sorted(range(len(samples)), key=lambda index: -len(samples[index].completion))
    return CutOff(frozenset(longest_first[:cut_count]), is_guess=share < 1)


def _says_it_was_cut(sample: Sample) -> bool | None:
    for name, value in sample.extras.items():
        name_words = set(words(name.rpartition(".")[2]))
        if name_words in _REASON_WORDS:
            return str(value).lower() in _REASONS_FOR_A_CUT
        if name_words in _FLAG_WORDS and not isinstance(value, str):
            return bool(value)
    return None
