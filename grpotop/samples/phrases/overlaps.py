"""Gathers the pieces of one habit, such as "let me" and "me check", so that it is listed only once."""

from collections.abc import Sequence
from dataclasses import dataclass

from grpotop.samples.phrases.candidates import Candidate
from grpotop.samples.phrases.corpus import LONGEST_PHRASE

# All are our own choice.
_MOST_RISING = 8
_MOST_FALLING = 5
_MOST_FALLING_LONE_WORDS = 2  # When prose gives way to something else, all the commonest words fall.
_SHARED_HOLDERS_OF_A_HABIT = 0.7
_WORDS_OF_A_TELLING_OVERLAP = 2  # Any two phrases may have one word in common.


@dataclass
class _Habit:
    pieces: list[Candidate]

    @property
    def lead(self) -> Candidate:
        """The most telling of its pieces, under which it is listed."""
        return self.pieces[0]


def without_overlaps(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Keep the best piece of each of the best few habits. The candidates come with the best first."""
    habits: list[_Habit] = []
    for candidate in candidates:
        same_direction = [habit for habit in habits if habit.lead.rose == candidate.rose]
        own_habit = _habit_of(candidate, same_direction)
        if own_habit:
            own_habit.pieces.append(candidate)
        elif _has_room(candidate, same_direction) and not _overlaps_a_lead(candidate, habits):
            habits.append(_Habit([candidate]))
    return [habit.lead for habit in habits]


def _habit_of(candidate: Candidate, habits: Sequence[_Habit]) -> _Habit | None:
    for habit in habits:
        if _is_piece_of(candidate, habit):
            return habit
    return None


def _is_piece_of(candidate: Candidate, habit: _Habit) -> bool:
    """Tell whether a phrase has the words of a habit's lead, or adjoins the habit in much the same texts."""
    lead = habit.lead
    if _either_contains_the_other(candidate, lead) or set(candidate.words) == set(lead.words):
        return True
    shared_holders = (candidate.holders & lead.holders).sum()
    if shared_holders < _SHARED_HOLDERS_OF_A_HABIT * candidate.holders.sum():
        return False
    return any(_overlap(candidate, piece, least_words=1) for piece in habit.pieces)


def _has_room(candidate: Candidate, same_direction: Sequence[_Habit]) -> bool:
    """Tell whether the list can take one more habit that moved as this phrase did."""
    if candidate.rose:
        return len(same_direction) < _MOST_RISING
    lone_words = sum(len(habit.lead.words) == 1 for habit in same_direction)
    if len(candidate.words) == 1 and lone_words >= _MOST_FALLING_LONE_WORDS:
        return False
    return len(same_direction) < _MOST_FALLING


def _overlaps_a_lead(candidate: Candidate, habits: Sequence[_Habit]) -> bool:
    return any(_overlap(candidate, habit.lead, _WORDS_OF_A_TELLING_OVERLAP) for habit in habits)


def _overlap(one: Candidate, other: Candidate, least_words: int) -> bool:
    """Tell whether one of two phrases contains the other, or ends as the other begins."""
    if _either_contains_the_other(one, other):
        return True
    for length in range(least_words, LONGEST_PHRASE):
        if one.words[-length:] == other.words[:length] or other.words[-length:] == one.words[:length]:
            return True
    return False


def _either_contains_the_other(one: Candidate, other: Candidate) -> bool:
    one_text = f" {' '.join(one.words)} "
    other_text = f" {' '.join(other.words)} "
    return one_text in other_text or other_text in one_text
