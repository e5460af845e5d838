"""Chooses the column that holds the training step, by its name and by how its values move."""

from collections.abc import Sequence
from itertools import pairwise

from grpotop.interpret.vocabulary import STEP_KEYS, StepRank, names_a_reward, step_rank
from grpotop.parsing import Row, as_number, as_step

# Both are our own choice.
_LEAST_INTEGER_SHARE = 0.7  # Of a column's numbers. The rest may be damaged, or in a row of totals.
_LEAST_RISING_SHARE = 0.85  # Of the rows, in a column whose name is weak evidence.


def choose_step_key(rows: Sequence[Row], keys: Sequence[str]) -> str | None:
    """Choose the field that holds the step in the training rows of one run. Return None if none does."""
    ranks = {key: rank for key in keys if (rank := step_rank(key))}
    candidates = _best_named_first([key for key in ranks if _holds_whole_numbers(rows, key)], ranks, rows)
    counters = [key for key in candidates if _counts_up(steps_in(rows, key), ranks[key])]
    if counters:
        return _outermost(counters, ranks, rows)

    # No field counts up, as in a shuffled table or a log with one row. Choose by the name alone.
    for key in candidates:
        if ranks[key] < StepRank.WEAK:
            return key
    for key in keys:
        if key in STEP_KEYS:
            return key
    return None


def steps_in(rows: Sequence[Row], key: str) -> list[int]:
    """List the values of a field that are valid steps, in the order of the rows."""
    steps = (as_step(row[key]) for row in rows if key in row)
    return [step for step in steps if step is not None]


def step_aliases(step_key: str, rows: Sequence[Row]) -> tuple[str, ...]:
    """List `step_key`, and the other usual step names that never differ from it in the same row.

    Some rows, such as evaluations, may have one of those in place of `step_key`.
    """
    aliases = [step_key]
    for key in STEP_KEYS:
        rows_with_both = [row for row in rows if key in row and step_key in row]
        if key != step_key and all(as_step(row[key]) == as_step(row[step_key]) for row in rows_with_both):
            aliases.append(key)
    return tuple(aliases)


def _holds_whole_numbers(rows: Sequence[Row], key: str) -> bool:
    number_count = sum(as_number(row.get(key)) is not None for row in rows)
    return len(steps_in(rows, key)) > _LEAST_INTEGER_SHARE * number_count


def _best_named_first(keys: list[str], ranks: dict[str, StepRank], rows: Sequence[Row]) -> list[str]:
    """Sort fields by how surely their names mean the step.

    A field that is missing from most of the rows with a reward goes last, whatever its name.
    """
    if len(keys) < 2:
        return keys
    rows_with_reward = [row for row in rows if any(map(names_a_reward, row))] or rows

    def order(key: str) -> tuple[bool, StepRank, int]:
        is_rare = 2 * sum(key in row for row in rows_with_reward) < len(rows_with_reward)
        position_in_step_keys = STEP_KEYS.index(key) if key in STEP_KEYS else 0
        return is_rare, ranks[key], position_in_step_keys

    return sorted(keys, key=order)


def _counts_up(steps: Sequence[int], rank: StepRank) -> bool:
    """Tell whether values behave like steps.

    They must rise more often than they fall, which allows for restarts, or only fall, as in a table with its
    newest row first. Under a weak name, such as `episode`, nearly every row must rise.
    """
    moves = list(pairwise(steps))
    rises = sum(before < after for before, after in moves)
    falls = sum(before > after for before, after in moves)
    if rank >= StepRank.WEAK:
        return rises > _LEAST_RISING_SHARE * len(moves)
    is_newest_first = falls > 1 and rises == 0
    return rises > falls or is_newest_first


def _outermost(counters: list[str], ranks: dict[str, StepRank], rows: Sequence[Row]) -> str:
    """Return the first counter, unless it is an inner loop of another. Then return the outer one.

    For example, if `step` runs from 0 to 3 within each `iteration`, the training step is `iteration`.
    """
    best, *others = counters
    if ranks[best] is StepRank.GLOBAL:
        return best
    for key in others:
        if ranks[key] not in (StepRank.TRACKER, StepRank.EPOCH) and _encloses(rows, outer=key, inner=best):
            return key
    return best


def _encloses(rows: Sequence[Row], *, outer: str, inner: str) -> bool:
    """Tell whether `inner` starts over at least twice, and only when `outer` increases."""
    pairs = []
    for row in rows:
        outer_step = as_step(row.get(outer))
        inner_step = as_step(row.get(inner))
        if outer_step is not None and inner_step is not None:
            pairs.append((outer_step, inner_step))

    resets = 0
    for (outer_before, inner_before), (outer_after, inner_after) in pairwise(pairs):
        if inner_after < inner_before:
            if outer_after <= outer_before:
                return False
            resets += 1
    return resets > 1
