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
_NOT_SCORES = {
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

# All of these are our own choice.
_FIRST_ROWS = 200
_FIRST_FINITE_VALUES = 20
_MOST_VALIDATION_SETS = 12
_MOST_WORDS_IN_A_COMPONENT = 4
_CORRELATED_ROWS = 300
_FEWEST_CORRELATED_ROWS = 20
_TRUNCATION_CORRELATION = 0.6


@dataclass(frozen=True, eq=False)
class _Rule:
    role: Role
    needs: Sequence[Set[str]]
    """A name must have a word from each of these sets."""
    allows: Set[str] = frozenset()
    """Further words that it may have."""
    least: float = -math.inf
    most: float = math.inf
    beside: Set[str] = frozenset()
    """Some other metric must have one of these words, where the name alone could mean several things."""

    def fits_name(self, name_words: Collection[str], words_in_log: Collection[str]) -> bool:
        if any(choices.isdisjoint(name_words) for choices in self.needs):
            return False
        if self.beside and self.beside.isdisjoint(words_in_log):
            return False
        return _FILLER.union(self.allows, *self.needs).issuperset(name_words)

    def fits_values(self, series: Series) -> bool:
        """Judge by the first values, so that a run that breaks later keeps the role that would show it."""
        values = series[:_FIRST_ROWS].finite().values[:_FIRST_FINITE_VALUES]
        return not len(values) or self.least <= float(np.median(values)) <= self.most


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
        least=0,
        most=100,
    ),
    _Rule(Role.REWARD_STD, needs=[REWARD_WORDS, _SPREAD], allows={"dev", "total", "derived"}, least=0),
    _Rule(Role.REWARD_MIN, needs=[REWARD_WORDS, {"min"}]),
    _Rule(Role.REWARD_MAX, needs=[REWARD_WORDS, {"max"}]),
    _Rule(Role.ADVANTAGE_MIN, needs=[_ADVANTAGE, {"min"}]),
    _Rule(Role.ADVANTAGE_MAX, needs=[_ADVANTAGE, {"max"}]),
    _Rule(Role.ADVANTAGE_STD, needs=[_ADVANTAGE, _SPREAD], allows={"dev"}, least=0),
    _Rule(
        Role.ZERO_STD,
        needs=[{"zero"}, {"std", "var", "variance", "adv", "advantage"}, _SHARE],
        allows=REWARD_WORDS | {"groups"},
        least=0,
        most=1,
    ),
    _Rule(Role.LENGTH, needs=[_ANSWER, {"len", "length", "lengths"}], allows=_TOKENS, least=1),
    _Rule(Role.LENGTH, needs=[_ANSWER, {"tokens"}, {"mean", "avg", "average"}], allows={"num"}, least=1),
    _Rule(Role.LENGTH, needs=[{"len", "length"}], allows=_TOKENS, least=3),
    _Rule(Role.LENGTH_MIN, needs=[_ANSWER, {"len", "length"}, {"min"}], allows=_TOKENS, least=0),
    _Rule(Role.LENGTH_MAX, needs=[_ANSWER, {"len", "length"}, {"max"}], allows=_TOKENS, least=1),
    _Rule(
        Role.TRUNCATION,
        needs=[{"truncated", "truncation", "trunc"}],
        allows=_ANSWER | _SHARE,
        least=0,
        most=1,
    ),
    _Rule(Role.TRUNCATION, needs=[_ANSWER, _CLIP], allows=_SHARE | {"len", "length"}, least=0, most=1),
    _Rule(Role.CLIP, needs=[_POLICY, {"clipfrac"}], least=0, most=1),
    _Rule(Role.CLIP, needs=[_POLICY, _CLIP, _SHARE], least=0, most=1),
    _Rule(Role.CLIP, needs=[{"clipfrac"}], least=0, most=1, beside=_PPO_SETTINGS),
    _Rule(Role.CLIP, needs=[_CLIP, _SHARE], least=0, most=1, beside=_PPO_SETTINGS),
    _Rule(
        Role.KL, needs=[{"kl"}, {"ref", "reference"}], allows={"div", "divergence", "to", "policy"}, least=-1
    ),
    _Rule(
        Role.KL,
        needs=[{"kl"}, {"loss", "penalty"}],
        allows={"div", "divergence", "policy", "actor"},
        least=-1,
    ),
    _Rule(Role.KL, needs=[{"kl"}], allows=_DIVERGENCE, least=-1, beside={"beta", "ref", "reference"}),
    _Rule(
        Role.ENTROPY, needs=[{"entropy"}], allows={"token", "policy", "actor", "response"}, least=0, most=15
    ),
    _Rule(
        Role.GRAD_NORM,
        needs=[{"grad", "gradient"}, {"norm"}],
        allows={"policy", "actor", "global", "total", "optim"},
        least=0,
    ),
    _Rule(Role.LOSS, needs=[{"loss", "losses"}], allows={"total"}),
    _Rule(Role.LOSS, needs=[{"loss"}, {"policy", "pg", "actor", "ppo"}]),
    _Rule(Role.LEARNING_RATE, needs=[{"lr"}], allows=_LEARNING_RATE_OWNERS, least=0, most=1),
    _Rule(
        Role.LEARNING_RATE,
        needs=[{"learning"}, {"rate"}],
        allows=_LEARNING_RATE_OWNERS,
        least=0,
        most=1,
    ),
    _Rule(
        Role.STEP_TIME,
        needs=[{"step", "iter", "iteration"}, {"time", "seconds", "sec", "duration"}],
        allows={"s"},
        least=0,
    ),
)
_BARE_CLIP = _Rule(Role.TRUNCATION, needs=[_CLIP], allows=_SHARE, least=0, most=1)
_WORDS_IN_RULES = {word for rule in _RULES for choices in rule.needs for word in choices}


def with_guesses(recorded: Roles, metrics: Mapping[str, Series]) -> Roles:
    """Fill the gaps in the roles that the records gave, and mark what was guessed."""
    names = _with_guessed_names(recorded, metrics)

    components = dict(recorded.components)
    if not components:
        candidates = _component_candidates(tuple(metrics), has_trainer=recorded.trainer is not None)
        components = {name: metric for name, metric in candidates.items() if metric not in names.values()}
    if Role.REWARD not in names and len(components) == 1:
        _, names[Role.REWARD] = components.popitem()

    validation = recorded.validation or _held_out_scores(tuple(metrics), recorded.evaluations)
    if validation and names.get(Role.REWARD) not in validation.values():
        names.setdefault(Role.EVAL_REWARD, next(iter(validation.values())))

    roles = replace(recorded, names=names, components=components, validation=validation)
    guessed = _placed_metrics(roles) - _placed_metrics(recorded)
    if not guessed:
        return recorded
    return replace(roles, guessed=guessed)


def is_statistic(name: str) -> bool:
    """Tell whether something logged for a validation set is a length, a spread or the like, and no score."""
    return not _NOT_SCORES.isdisjoint(words(name))


def _placed_metrics(roles: Roles) -> frozenset[str]:
    return frozenset((*roles.names.values(), *roles.components.values(), *roles.validation.values()))


def _with_guessed_names(recorded: Roles, metrics: Mapping[str, Series]) -> dict[Role, str]:
    """Give each role that has no metric the first that a rule finds for it."""
    names = dict(recorded.names)
    taken = set(_placed_metrics(recorded))
    for rule, metric in _fitting_names(tuple(metrics)):
        holder = names.get(rule.role)
        is_held_by_stand_in = rule.role is Role.REWARD and holder in recorded.evaluations
        if holder and not is_held_by_stand_in:
            continue
        if metric in taken or not rule.fits_values(metrics[metric]):
            continue
        if holder:
            names[Role.EVAL_REWARD] = holder
        names[rule.role] = metric
        taken.add(metric)

    if Role.LENGTH in names and Role.TRUNCATION not in names:
        truncation = _truncation_by_values(names, metrics)
        if truncation:
            names[Role.TRUNCATION] = truncation
    return names


@lru_cache(maxsize=256)
def _fitting_names(metrics: tuple[str, ...]) -> list[tuple[_Rule, str]]:
    """Pair each rule with the names that fit it, those with the fewest words first."""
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
    """Find the evaluations that are scores. Rewards come first, and then the plainest names."""
    metric_by_name = {}
    for metric in metrics:
        name = original_name(metric)
        is_exported_evaluation = name != metric and is_evaluation(name) and not is_chart_band(metric)
        if (metric in evaluations or is_exported_evaluation) and _is_held_out_score(name):
            metric_by_name[name] = metric
    names = sorted(metric_by_name, key=lambda name: (not names_a_reward(name), len(words(name)), name))
    return {name: metric_by_name[name] for name in names[:_MOST_VALIDATION_SETS]}


def _is_held_out_score(name: str) -> bool:
    return names_a_score(name) and not is_statistic(name) and _NOT_HELD_OUT_SCORES.isdisjoint(words(name))


@lru_cache(maxsize=256)
def _component_candidates(metrics: tuple[str, ...], *, has_trainer: bool) -> Mapping[str, str]:
    """Find metrics such as `format_reward`: a reward, and a word or two for what it pays."""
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
    """Return the words that say what a reward pays for, or None if it is a total or a statistic."""
    own_words = [word for word in words(original_name(metric)) if word not in _COMPONENT_FILLER]
    if _FILLER.issuperset(own_words) or not _NOT_COMPONENTS.isdisjoint(own_words):
        return None
    if len(own_words) > _MOST_WORDS_IN_A_COMPONENT:
        return None
    return "_".join(own_words)


def _truncation_by_values(names: Mapping[Role, str], metrics: Mapping[str, Series]) -> str | None:
    """Find a share that is only called "clipped". If it moves with the length, it counts answers."""
    length = metrics[names[Role.LENGTH]][:_CORRELATED_ROWS]
    for metric in _bare_clips(tuple(metrics)):
        share = metrics[metric][:_CORRELATED_ROWS]
        if metric not in names.values() and _BARE_CLIP.fits_values(share) and _move_together(share, length):
            return metric
    return None


def _move_together(first: Series, second: Series) -> bool:
    if len(first) < _FEWEST_CORRELATED_ROWS or not np.array_equal(first.steps, second.steps):
        return False
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(first.values, second.values)[0, 1] > _TRUNCATION_CORRELATION)


@lru_cache(maxsize=256)
def _bare_clips(metrics: tuple[str, ...]) -> list[str]:
    return [metric for metric in metrics if _BARE_CLIP.fits_name(words(metric), ())]
