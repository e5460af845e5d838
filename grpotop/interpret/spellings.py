"""Finds the metrics that fit a name or a pattern from a trainer's record, however the log spells them."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from msgspec import Struct

from grpotop.trainers.record import Names


class Match(Struct, frozen=True, order=True):
    metric: str
    wildcards: tuple[str, ...]
    """The text in place of each `*` of the pattern."""


class Spellings:
    """An index of a run's metrics by their own names, and by their names before a tracker changed them.

    For example, `train/reward` is also found as `reward`.
    """

    def __init__(self, metric_by_spelling: dict[str, str]) -> None:
        self._metric_by_spelling = metric_by_spelling

    def matches(self, pattern: str) -> list[Match]:
        """Find the metrics that fit a name, or a pattern in which `*` stands for any text."""
        if "*" not in pattern:
            # Home-made tables often have underscores for slashes.
            for spelling in (pattern, pattern.replace("/", "_")):
                if spelling in self._metric_by_spelling:
                    return [Match(self._metric_by_spelling[spelling], ())]
            return []
        regex_matches = filter(None, map(_compiled_pattern(pattern).fullmatch, self._metric_by_spelling))
        return [Match(self._metric_by_spelling[match[0]], match.groups()) for match in regex_matches]

    def has_all(self, patterns: Iterable[str]) -> bool:
        return all(self.matches(pattern) for pattern in patterns)


@lru_cache(maxsize=16)
def spellings_of(metrics: Names) -> Spellings:
    """Index `metrics` by all their spellings. A metric's exact name wins over another's alternative."""
    metric_by_spelling = {metric: metric for metric in metrics}
    for metric in metrics:
        for spelling in (metric.removeprefix("train/"), metric.removeprefix("metrics/"), metric.lower()):
            metric_by_spelling.setdefault(spelling, metric)
    return Spellings(metric_by_spelling)


@lru_cache(maxsize=256)
def metrics_named(patterns: Names, metrics: Names) -> list[str]:
    """List the metrics that fit any of a record's patterns."""
    spellings = spellings_of(metrics)
    return list(dict.fromkeys(match.metric for pattern in patterns for match in spellings.matches(pattern)))


@cache
def _compiled_pattern(pattern: str) -> re.Pattern[str]:
    # `eval_*_reward` names an evaluation set, and must not reach into `eval_rewards/x_reward`.
    wildcard = "([^/]+)" if "_*_" in pattern else "(.+)"
    return re.compile(wildcard.join(map(re.escape, pattern.split("*"))))
