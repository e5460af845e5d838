"""Each prompt's fortunes through training."""

from collections.abc import Mapping

import numpy as np

from grpotop.model.sample import Fate, PromptHistory
from grpotop.model.series import Floats, Series
from grpotop.samples.curves import pass_mark
from grpotop.samples.digest import Digest
from grpotop.samples.step import distinct_parts

MOST_PROMPTS = 3000


def prompt_histories(digests: Mapping[int, Digest], labels: Mapping[int, str]) -> tuple[PromptHistory, ...]:
    """Of the most visited prompts, in the order of `Fate`. `digests` are by ascending step."""
    visited = {step: digest.groups for step, digest in digests.items() if digest.is_whole}
    if not visited:
        return ()
    mark, all_groups = pass_mark(digests), visited.values()
    keys = np.concatenate([groups.keys for groups in all_groups])
    steps = np.repeat(list(visited), [len(groups.keys) for groups in all_groups])
    rewards = np.concatenate([groups.mean_rewards for groups in all_groups])
    scores = np.concatenate(
        [(groups.lowest_scores, groups.mean_scores, groups.highest_scores) for groups in all_groups], axis=1
    )
    order = keys.argsort(kind="stable")
    unique, starts, visits = np.unique(keys[order], return_index=True, return_counts=True)
    # Without its text a group is only a place in the batch.
    named = [
        index
        for index in (-visits).argsort(kind="stable")[:MOST_PROMPTS].tolist()
        if labels.get(int(unique[index]))
    ]
    texts = distinct_parts([labels[int(unique[index])] for index in named])
    histories = []
    for index, label in zip(named, texts, strict=True):
        rows = order[starts[index] : starts[index] + visits[index]]
        fate = _fate(*(scores[:, rows] / (2 * mark)))
        histories.append(PromptHistory(int(unique[index]), label, Series(steps[rows], rewards[rows]), fate))
    return tuple(sorted(histories, key=lambda one: list(Fate).index(one.fate)))


def _fate(lowest: Floats, mean: Floats, highest: Floats) -> Fate:
    """Scores are as shares of the best."""
    if len(mean) == 1:
        return Fate.SEEN_ONCE
    if highest.max() < 0.5:
        return Fate.ALWAYS_FAILED
    if lowest.min() >= 0.5:
        return Fate.ALWAYS_SOLVED
    ends = max(1, len(mean) // 3)
    early, late = mean[:ends].mean(), mean[-ends:].mean()
    if late >= max(0.5, early + 0.3):
        return Fate.LEARNED
    return Fate.FORGOTTEN if early >= max(0.5, late + 0.3) else Fate.MIXED
