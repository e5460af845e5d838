"""Follows each prompt through training, and says whether the model learned to solve it."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from grpotop.limits import MAX_PROMPTS
from grpotop.model.sample import Fate, PromptHistory
from grpotop.model.series import Floats, Ints, Series
from grpotop.samples.curves import best_score
from grpotop.samples.digest import Digest, PromptGroups
from grpotop.samples.labels import distinct_parts

# The values of the thresholds below are our own choice.

# A sample is right if it reaches this share of the best score.
_PASS_MARK = 0.5
# A prompt is learned or forgotten only if its mean score, as a share of the best, changes by this much
# between the first third of its visits and the last third.
_LEAST_CHANGE = 0.3


class _Visits(Struct, frozen=True, eq=False):
    """Arrays with an entry for each visit, which is one prompt trained on at one step.

    Scores are given as shares of the best score.
    """

    keys: Ints
    steps: Ints
    mean_rewards: Floats
    lowest_scores: Floats
    mean_scores: Floats
    highest_scores: Floats


def prompt_histories(digests: Mapping[int, Digest], labels: Mapping[int, str]) -> tuple[PromptHistory, ...]:
    """Build the reward history of each of the most visited prompts, sorted in the order of `Fate`.

    `digests` must be in step order, and `labels` maps each prompt's key to its label.
    """
    groups_by_step = {step: digest.groups for step, digest in digests.items() if digest.is_whole}
    if not groups_by_step:
        return ()
    visits = _all_visits(groups_by_step, best_score(digests))
    # A group without a label has no prompt text to recognise it by, so it cannot be followed across steps.
    rows_by_key = {key: rows for key, rows in _most_visited(visits.keys).items() if labels.get(key)}
    short_labels = distinct_parts([labels[key] for key in rows_by_key])

    histories = []
    for (key, rows), label in zip(rows_by_key.items(), short_labels, strict=True):
        rewards = Series(visits.steps[rows], visits.mean_rewards[rows])
        histories.append(PromptHistory(key, label, rewards, _classify_prompt(visits, rows)))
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
    """Map each of the most frequent keys to the indices at which it occurs."""
    rows_by_key = keys.argsort(kind="stable")
    distinct_keys, starts, counts = np.unique(keys[rows_by_key], return_index=True, return_counts=True)
    ends = starts + counts
    commonest = (-counts).argsort(kind="stable")[:MAX_PROMPTS]
    return {int(distinct_keys[index]): rows_by_key[starts[index] : ends[index]] for index in commonest}


def _classify_prompt(visits: _Visits, rows: Ints) -> Fate:
    """Classify one prompt by how its scores changed. `rows` are the indices of its visits, in order."""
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
