"""Follows each prompt through training, and says whether the model learned to solve it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from grpotop.model.sample import Fate, PromptHistory
from grpotop.model.series import Floats, Ints, Series
from grpotop.samples.curves import best_score
from grpotop.samples.digest import Digest, PromptGroups
from grpotop.samples.labels import distinct_parts

# All are our own choice. Scores are as shares of the best.
MOST_PROMPTS = 3000
_PASS_MARK = 0.5
_LEAST_CHANGE = 0.3  # Between the first third of a prompt's visits and the last.


@dataclass(frozen=True, eq=False)
class _Visits:
    """Arrays with an entry for each time that any prompt was trained on. Scores are shares of the best."""

    keys: Ints
    steps: Ints
    mean_rewards: Floats
    lowest_scores: Floats
    mean_scores: Floats
    highest_scores: Floats


def prompt_histories(digests: Mapping[int, Digest], labels: Mapping[int, str]) -> tuple[PromptHistory, ...]:
    """Tell the history of the most visited prompts, in the order of `Fate`.

    `digests` are by ascending step, and `labels` are by each prompt's key.
    """
    groups_by_step = {step: digest.groups for step, digest in digests.items() if digest.is_whole}
    if not groups_by_step:
        return ()
    visits = _all_visits(groups_by_step, best_score(digests))
    # A group with no label had no text in its dump, so it is only a place in the batch.
    rows_by_key = {key: rows for key, rows in _most_visited(visits.keys).items() if labels.get(key)}
    short_labels = distinct_parts([labels[key] for key in rows_by_key])

    histories = []
    for (key, rows), label in zip(rows_by_key.items(), short_labels, strict=True):
        rewards = Series(visits.steps[rows], visits.mean_rewards[rows])
        histories.append(PromptHistory(key, label, rewards, _fate(visits, rows)))
    fates = list(Fate)
    return tuple(sorted(histories, key=lambda history: fates.index(history.fate)))


def _all_visits(groups_by_step: Mapping[int, PromptGroups], best: float) -> _Visits:
    all_groups = groups_by_step.values()
    return _Visits(
        keys=np.concatenate([groups.keys for groups in all_groups]),
        steps=np.repeat(list(groups_by_step), [len(groups.keys) for groups in all_groups]),
        mean_rewards=np.concatenate([groups.mean_rewards for groups in all_groups]),
        lowest_scores=np.concatenate([groups.lowest_scores for groups in all_groups]) / best,
        mean_scores=np.concatenate([groups.mean_scores for groups in all_groups]) / best,
        highest_scores=np.concatenate([groups.highest_scores for groups in all_groups]) / best,
    )


def _most_visited(keys: Ints) -> dict[int, Ints]:
    """Find the keys that occur most often, each with the rows in which it does."""
    rows_by_key = keys.argsort(kind="stable")
    distinct_keys, starts, counts = np.unique(keys[rows_by_key], return_index=True, return_counts=True)
    ends = starts + counts
    commonest = (-counts).argsort(kind="stable")[:MOST_PROMPTS]
    return {int(distinct_keys[index]): rows_by_key[starts[index] : ends[index]] for index in commonest}


def _fate(visits: _Visits, rows: Ints) -> Fate:
    """Judge one prompt by the rows of its visits."""
    if len(rows) == 1:
        return Fate.SEEN_ONCE
    if visits.highest_scores[rows].max() < _PASS_MARK:
        return Fate.ALWAYS_FAILED
    if visits.lowest_scores[rows].min() >= _PASS_MARK:
        return Fate.ALWAYS_SOLVED

    third = max(1, len(rows) // 3)
    early = visits.mean_scores[rows[:third]].mean()
    late = visits.mean_scores[rows[-third:]].mean()
    if late >= max(_PASS_MARK, early + _LEAST_CHANGE):
        return Fate.LEARNED
    if early >= max(_PASS_MARK, late + _LEAST_CHANGE):
        return Fate.FORGOTTEN
    return Fate.MIXED
