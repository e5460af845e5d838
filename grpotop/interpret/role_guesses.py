"""Guesses roles for the names that no trainer's record has, from their words and their values.

Every word of a name must be accounted for, so `reward_time` and `prompt_len` get no role.
"""

import math
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from grpotop.interpret.vocabulary import (
    EVALUATION_WORDS,
    REWARD_WORDS,
    is_chart_band,
    is_evaluation,
    names_a_reward,
    names_a_score,
    original_name,
    words,
)
from grpotop.model.run import Roles
from grpotop.model.series import Series
from grpotop.model.terms import Role

_FILLER = {
    "mean",
    "avg",
    "average",
    "train",
    "training",
    "rollout",
    "rollouts",
    "batch",
    "metrics",
    "grpo",
    "rl",
    "episode",
    "ep",
    "group",
    "step",
    "per",
}
"""Words that any name may have without changing its meaning."""
_ADVANTAGE = {"adv", "advantage", "advantages"}
_ANSWER = {
    "response",
    "responses",
    "resp",
    "completion",
    "completions",
    "comp",
    "gen",
    "generation",
    "generated",
    "output",
    "answer",
}
_SHARE = {"frac", "fraction", "ratio", "rate", "share"}
_SPREAD = {"std", "stdev", "stddev"}
_POLICY = {"policy", "pg", "ppo", "actor"}
_LEARNING_RATE_OWNERS = {"policy", "actor", "opt", "optim", "optimizer", "optimiser"}
_PPO_SETTINGS = {"cliprange", "eps", "epsilon", "approx", "ppo"}
_CLIP = {"clip", "clipped"}
_TOKENS = {"token", "tokens"}
_DIVERGENCE = {"div", "divergence"}
_MEMORY = {"memory", "mem"}
_MEMORY_IN_USE = {"used", "usage", "peak", "max", "current", "system", "sys", "perf"}
_MEMORY_UNITS = {"bytes", "mb", "mib", "gb", "gib", "mi", "gi", "b", "percent"}
_HOST = {"cpu", "host", "process", "proc"}
_GPU = {"gpu", "cuda", "device", "allocated", "alloc", "reserved"}
_STATISTIC_WORDS = {
    "len",
    "length",
    "lengths",
    "tokens",
    "truncated",
    "truncation",
    "repetition",
    "std",
    "min",
    "max",
    "median",
    "loss",
    "time",
    "seconds",
    "turns",
    "error",
}
_NOT_HELD_OUT_SCORES = {"format", "best", "worst", "num", "count"}
_COMPONENT_FILLER = REWARD_WORDS | {"mean", "avg", "train", "func", "fn", "components"}
_NOT_COMPONENTS = EVALUATION_WORDS | {
    "std",
    "stdev",
    "stddev",
    "dev",
    "var",
    "variance",
    "min",
    "max",
    "median",
    "best",
    "worst",
    "sum",
    "cumulative",
    "cum",
    "total",
    "overall",
    "time",
    "seconds",
    "s",
    "ms",
    "count",
    "n",
    "num",
    "coef",
    "weight",
    "scale",
    "baseline",
    "margin",
    "margins",
    "gap",
    "diff",
    "delta",
    "range",
    "zero",
    "nonzero",
    "frac",
    "fraction",
    "ema",
    "moving",
    "running",
    "smooth",
    "smoothed",
    "ma",
    "rolling",
    "window",
    "last",
    "final",
    "first",
    "p",
    "q",
    "loss",
    "model",
    "chosen",
    "rejected",
    "schedule",
    "weights",
    "counts",
    "progress",
    "accuracies",
    "norm",
    "normalized",
    "normalised",
    "adv",
    "advantage",
    "positive",
    "negative",
    "pos",
    "neg",
    "unique",
    "ratio",
    "rate",
    "error",
    "wrong",
}

# All of these are our own choice. A metric's range is judged by the first finite values in its first rows.
_FIRST_ROWS = 200
_FIRST_FINITE_VALUES = 20
# These bound what is guessed from names alone.
_MOST_VALIDATION_SETS = 12
_MOST_WORDS_IN_A_COMPONENT = 4
# A "clipped" share is truncation if it correlates this well with the length, over the first rows.
_CORRELATED_ROWS = 300
_FEWEST_CORRELATED_ROWS = 20
_TRUNCATION_CORRELATION = 0.6


@dataclass(frozen=True, eq=False)
class _Rule:
    """Describes the names and the values of the metrics that can play one role."""

    role: Role
    needs: Sequence[Set[str]]
    """A name must have a word from each of these sets."""
    allows: Set[str] = frozenset()
    """Further words that it may have."""
    minimum: float = -math.inf
    maximum: float = math.inf
    """The median of the metric's first values must lie between `minimum` and this."""
    log_needs: Set[str] = frozenset()
    """Some name in the log must have one of these words.

    `clipfrac` is PPO's only beside a word like `ppo`.
    """

    def fits_name(self, name_words: Collection[str], words_in_log: Collection[str]) -> bool:
        """Tell whether a name has every needed word, and no word that the rule does not allow."""
        if any(choices.isdisjoint(name_words) for choices in self.needs):
            return False
        if self.log_needs and self.log_needs.isdisjoint(words_in_log):
            return False
        return _FILLER.union(self.allows, *self.needs).issuperset(name_words)

    def fits_values(self, series: Series) -> bool:
        """Tell whether the metric's first values are in range.

        Later values are ignored, so that a metric keeps its role when it blows up and the checks can see
        that.
        """
        values = series[:_FIRST_ROWS].finite().values[:_FIRST_FINITE_VALUES]
        return not len(values) or self.minimum <= float(np.median(values)) <= self.maximum


# For each role, the first rule that finds a metric wins.
_RULES = (
    _Rule(
        Role.REWARD,
        needs=[REWARD_WORDS],
        allows={"total", "overall", "raw", "env", "task", "all", "final", "combined"},
    ),
    _Rule(Role.REWARD, needs=[{"score", "scores", "return", "returns"}], allows={"total", "overall", "raw"}),
    _Rule(
        Role.REWARD,
        needs=[{"rollout", "rollouts"}, {"acc", "accuracy", "success", "correct"}],
        allows={"answer", "rate"},
        minimum=0,
        maximum=100,
    ),
    _Rule(Role.REWARD_STD, needs=[REWARD_WORDS, _SPREAD], allows={"dev", "total", "derived"}, minimum=0),
    _Rule(Role.REWARD_MIN, needs=[REWARD_WORDS, {"min"}]),
    _Rule(Role.REWARD_MAX, needs=[REWARD_WORDS, {"max"}]),
    _Rule(Role.ADVANTAGE_MIN, needs=[_ADVANTAGE, {"min"}]),
    _Rule(Role.ADVANTAGE_MAX, needs=[_ADVANTAGE, {"max"}]),
    _Rule(Role.ADVANTAGE_STD, needs=[_ADVANTAGE, _SPREAD], allows={"dev"}, minimum=0),
    _Rule(
        Role.ZERO_STD,
        needs=[{"zero"}, {"std", "var", "variance", "adv", "advantage"}, _SHARE],
        allows=REWARD_WORDS | {"groups"},
        minimum=0,
        maximum=1,
    ),
    _Rule(Role.LENGTH, needs=[_ANSWER, {"len", "length", "lengths"}], allows=_TOKENS, minimum=1),
    _Rule(Role.LENGTH, needs=[_ANSWER, {"tokens"}, {"mean", "avg", "average"}], allows={"num"}, minimum=1),
    _Rule(Role.LENGTH, needs=[{"len", "length"}], allows=_TOKENS, minimum=3),
    _Rule(Role.LENGTH_MIN, needs=[_ANSWER, {"len", "length"}, {"min"}], allows=_TOKENS, minimum=0),
    _Rule(Role.LENGTH_MAX, needs=[_ANSWER, {"len", "length"}, {"max"}], allows=_TOKENS, minimum=1),
    _Rule(
        Role.TRUNCATION,
        needs=[{"truncated", "truncation", "trunc"}],
        allows=_ANSWER | _SHARE,
        minimum=0,
        maximum=1,
    ),
    _Rule(Role.TRUNCATION, needs=[_ANSWER, _CLIP], allows=_SHARE | {"len", "length"}, minimum=0, maximum=1),
    _Rule(Role.CLIP, needs=[_POLICY, {"clipfrac"}], minimum=0, maximum=1),
    _Rule(Role.CLIP, needs=[_POLICY, _CLIP, _SHARE], minimum=0, maximum=1),
    _Rule(Role.CLIP, needs=[{"clipfrac"}], minimum=0, maximum=1, log_needs=_PPO_SETTINGS),
    _Rule(Role.CLIP, needs=[_CLIP, _SHARE], minimum=0, maximum=1, log_needs=_PPO_SETTINGS),
    _Rule(
        Role.KL,
        needs=[{"kl"}, {"ref", "reference"}],
        allows={"div", "divergence", "to", "policy"},
        minimum=-1,
    ),
    _Rule(
        Role.KL,
        needs=[{"kl"}, {"loss", "penalty"}],
        allows={"div", "divergence", "policy", "actor"},
        minimum=-1,
    ),
    _Rule(Role.KL, needs=[{"kl"}], allows=_DIVERGENCE, minimum=-1, log_needs={"beta", "ref", "reference"}),
    _Rule(
        Role.ENTROPY,
        needs=[{"entropy"}],
        allows={"token", "policy", "actor", "response"},
        minimum=0,
        maximum=15,
    ),
    _Rule(
        Role.GRAD_NORM,
        needs=[{"grad", "gradient"}, {"norm"}],
        allows={"policy", "actor", "global", "total", "optim"},
        minimum=0,
    ),
    _Rule(Role.LOSS, needs=[{"loss", "losses"}], allows={"total"}),
    _Rule(Role.LOSS, needs=[{"loss"}, {"policy", "pg", "actor", "ppo"}]),
    _Rule(Role.LEARNING_RATE, needs=[{"lr"}], allows=_LEARNING_RATE_OWNERS, minimum=0, maximum=1),
    _Rule(
        Role.LEARNING_RATE,
        needs=[{"learning"}, {"rate"}],
        allows=_LEARNING_RATE_OWNERS,
        minimum=0,
        maximum=1,
    ),
    _Rule(
        Role.STEP_TIME,
        needs=[{"step", "iter", "iteration"}, {"time", "seconds", "sec", "duration"}],
        allows={"s"},
        minimum=0,
    ),
    _Rule(Role.GPU_MEMORY, needs=[_MEMORY, _GPU], allows=_MEMORY_IN_USE | _MEMORY_UNITS),
    _Rule(Role.GPU_MEMORY, needs=[{"vram"}], allows=_GPU | _MEMORY_IN_USE | _MEMORY_UNITS),
    _Rule(Role.HOST_MEMORY, needs=[_MEMORY | {"rss", "ram"}], allows=_HOST | _MEMORY_IN_USE | _MEMORY_UNITS),
)
_AMBIGUOUS_CLIP = _Rule(Role.TRUNCATION, needs=[_CLIP], allows=_SHARE, minimum=0, maximum=1)
_WORDS_IN_RULES = {word for rule in _RULES for choices in rule.needs for word in choices}


def with_guesses(recorded: Roles, metrics: Mapping[str, Series]) -> Roles:
    """Add guesses for the roles, reward components and validation sets that `recorded` lacks.

    The metrics that were added are listed in `guessed`.
    """
    names = _with_guessed_names(recorded, metrics)

    components = dict(recorded.components) or _guessed_components(recorded, metrics, names)
    if Role.REWARD not in names and len(components) == 1:
        # A lone component, such as `accuracy_reward`, is the whole reward.
        _, names[Role.REWARD] = components.popitem()

    validation = recorded.validation or _held_out_scores(tuple(metrics), recorded.evaluations)
    # A log with evaluations alone shows one of them as its reward, and does not show it a second time.
    is_evaluation_the_reward = names.get(Role.REWARD) in validation.values()
    if validation and not is_evaluation_the_reward:
        first_score = next(iter(validation.values()))
        names.setdefault(Role.EVAL_REWARD, first_score)

    roles = replace(recorded, names=names, components=components, validation=validation)
    guessed = _assigned_metrics(roles) - _assigned_metrics(recorded)
    if not guessed:
        return recorded
    return replace(roles, guessed=guessed)


def is_statistic(name: str) -> bool:
    """Tell whether a name is of a statistic, such as a length or a standard deviation, and not of a score."""
    return not _STATISTIC_WORDS.isdisjoint(words(name))


def _guessed_components(
    recorded: Roles, metrics: Mapping[str, Series], names: Mapping[Role, str]
) -> dict[str, str]:
    """Guess the reward components among the metrics that have no role in `names`."""
    candidates = _component_candidates(tuple(metrics), has_trainer=recorded.trainer is not None)
    return {name: metric for name, metric in candidates.items() if metric not in names.values()}


def _assigned_metrics(roles: Roles) -> frozenset[str]:
    return frozenset((*roles.names.values(), *roles.components.values(), *roles.validation.values()))


def _with_guessed_names(recorded: Roles, metrics: Mapping[str, Series]) -> dict[Role, str]:
    """Return the metric for each role, with the first metric that fits a rule in each role that had none.

    If an evaluation's reward was filling in as the reward, a guessed training reward replaces it. If there
    is a length but no truncation, that is guessed last, from how the values correlate.
    """
    names = dict(recorded.names)
    assigned = set(_assigned_metrics(recorded))
    for rule, metric in _fitting_names(tuple(metrics)):
        current_metric = names.get(rule.role)
        replaces_evaluation = rule.role is Role.REWARD and current_metric in recorded.evaluations
        is_role_open = not current_metric or replaces_evaluation
        if not is_role_open or metric in assigned:
            continue
        if not rule.fits_values(metrics[metric]):
            continue
        if replaces_evaluation:
            names[Role.EVAL_REWARD] = names[Role.REWARD]
        names[rule.role] = metric
        assigned.add(metric)

    if Role.LENGTH in names and Role.TRUNCATION not in names:
        truncation = _truncation_by_values(names, metrics)
        if truncation:
            names[Role.TRUNCATION] = truncation
    return names


@lru_cache(maxsize=256)
def _fitting_names(metrics: tuple[str, ...]) -> list[tuple[_Rule, str]]:
    """Pair each rule with the metrics whose names fit it, in rule order and then fewest words first."""
    words_of = {metric: words(original_name(metric)) for metric in metrics}
    words_in_log = set[str]().union(*words_of.values())
    candidates = [metric for metric in metrics if not _WORDS_IN_RULES.isdisjoint(words_of[metric])]
    candidates.sort(key=lambda metric: len(words_of[metric]))
    pairs = []
    for rule in _RULES:
        for metric in candidates:
            if rule.fits_name(words_of[metric], words_in_log):
                pairs.append((rule, metric))
    return pairs


@lru_cache(maxsize=256)
def _held_out_scores(metrics: tuple[str, ...], evaluations: frozenset[str]) -> Mapping[str, str]:
    """Map the name of each evaluation score to its metric.

    Rewards come first, and then the shortest names.
    """
    metric_by_name = {}
    for metric in metrics:
        name = original_name(metric)
        # A W&B export puts the run's name first, as in `my-run - eval/reward`, which hides the prefix.
        is_exported_evaluation = name != metric and is_evaluation(name) and not is_chart_band(metric)
        if (metric in evaluations or is_exported_evaluation) and _is_held_out_score(name):
            metric_by_name[name] = metric
    names = sorted(metric_by_name, key=lambda name: (not names_a_reward(name), len(words(name)), name))
    return {name: metric_by_name[name] for name in names[:_MOST_VALIDATION_SETS]}


def _is_held_out_score(name: str) -> bool:
    return names_a_score(name) and not is_statistic(name) and _NOT_HELD_OUT_SCORES.isdisjoint(words(name))


@lru_cache(maxsize=256)
def _component_candidates(metrics: tuple[str, ...], *, has_trainer: bool) -> Mapping[str, str]:
    """Find the metrics that look like reward components, by name: `{"format": "format_reward"}`."""
    metric_by_name: dict[str, str] = {}
    for metric in filter(names_a_reward, metrics):
        if has_trainer and not metric.startswith(("reward/", "rewards/")):
            continue  # A known trainer has many statistics of its own with "reward" in their names.
        if metric.count("/") > 1 and not names_a_reward(metric.partition("/")[0]):
            continue  # It is the reward on one part of the data, such as `train/hard/reward`.
        name = _component_name(metric)
        if name:
            metric_by_name.setdefault(name, metric)
    return metric_by_name


def _component_name(metric: str) -> str | None:
    """Return `format` for `train/format_reward`, and None for `total_reward` or `reward_std`."""
    own_words = [word for word in words(original_name(metric)) if word not in _COMPONENT_FILLER]
    if _FILLER.issuperset(own_words) or not _NOT_COMPONENTS.isdisjoint(own_words):
        return None
    if len(own_words) > _MOST_WORDS_IN_A_COMPONENT:
        return None
    return "_".join(own_words)


def _truncation_by_values(names: Mapping[Role, str], metrics: Mapping[str, Series]) -> str | None:
    """Find a metric such as `clip_ratio` that is the share of truncated answers.

    The name could also mean the share of tokens that PPO clipped. It is taken for truncation only if it rises
    and falls with the completion length.
    """
    length = metrics[names[Role.LENGTH]][:_CORRELATED_ROWS]
    for metric in _ambiguous_clip_metrics(tuple(metrics)):
        share = metrics[metric][:_CORRELATED_ROWS]
        if (
            metric not in names.values()
            and _AMBIGUOUS_CLIP.fits_values(share)
            and _are_correlated(share, length)
        ):
            return metric
    return None


def _are_correlated(first: Series, second: Series) -> bool:
    if len(first) < _FEWEST_CORRELATED_ROWS or not np.array_equal(first.steps, second.steps):
        return False
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(first.values, second.values)[0, 1] > _TRUNCATION_CORRELATION)


@lru_cache(maxsize=256)
def _ambiguous_clip_metrics(metrics: tuple[str, ...]) -> list[str]:
    return [metric for metric in metrics if _AMBIGUOUS_CLIP.fits_name(words(metric), ())]
