"""Guesses roles for the names that no trainer's record has, from their words and their values."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from grpotop.interpret.reward_parts import parts_of_reward
from grpotop.interpret.role_rules import AMBIGUOUS_CLIP, FILLER_WORDS, ROLE_RULES, WORDS_IN_RULES, RoleRule
from grpotop.interpret.vocabulary import (
    EVALUATION_WORDS,
    REWARD_WORDS,
    is_training_metric,
    names_a_reward,
    names_a_score,
    words,
)
from grpotop.model.run import Roles
from grpotop.model.series import Series
from grpotop.model.terms import Role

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

# All of these are our own choice.
# These bound what is guessed from names alone.
_MOST_VALIDATION_SETS = 12
_MOST_WORDS_IN_A_COMPONENT = 4
# A "clipped" share is truncation if it correlates this well with the length, over the first rows.
_CORRELATED_ROWS = 300
_FEWEST_CORRELATED_ROWS = 20
_TRUNCATION_CORRELATION = 0.6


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
    """Guess the reward components among the metrics that have no role in `names`, by name and by value."""
    candidates = _component_candidates(tuple(metrics), has_trainer=recorded.trainer is not None)
    components = {name: metric for name, metric in candidates.items() if metric not in names.values()}
    if recorded.trainer is None and Role.REWARD in names:
        unassigned = [
            metric for metric in filter(is_training_metric, metrics) if metric not in names.values()
        ]
        for metric in parts_of_reward(metrics[names[Role.REWARD]], metrics, unassigned):
            if metric not in components.values():
                components[metric] = metric
    return components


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
def _fitting_names(metrics: tuple[str, ...]) -> list[tuple[RoleRule, str]]:
    """Pair each rule with the metrics whose names fit it, in rule order and then fewest words first."""
    words_of = {metric: words(metric) for metric in metrics}
    words_in_log = set[str]().union(*words_of.values())
    candidates = [metric for metric in metrics if not WORDS_IN_RULES.isdisjoint(words_of[metric])]
    candidates.sort(key=lambda metric: len(words_of[metric]))
    pairs = []
    for rule in ROLE_RULES:
        for metric in candidates:
            if rule.fits_name(words_of[metric], words_in_log):
                pairs.append((rule, metric))
    return pairs


@lru_cache(maxsize=256)
def _held_out_scores(metrics: tuple[str, ...], evaluations: frozenset[str]) -> Mapping[str, str]:
    """Map the name of each evaluation score to its metric.

    Rewards come first, and then the shortest names.
    """
    names = [metric for metric in metrics if metric in evaluations and _is_held_out_score(metric)]
    names.sort(key=lambda name: (not names_a_reward(name), len(words(name)), name))
    return {name: name for name in names[:_MOST_VALIDATION_SETS]}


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
    own_words = [word for word in words(metric) if word not in _COMPONENT_FILLER]
    if FILLER_WORDS.issuperset(own_words) or not _NOT_COMPONENTS.isdisjoint(own_words):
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
            and AMBIGUOUS_CLIP.fits_values(share)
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
    return [metric for metric in metrics if AMBIGUOUS_CLIP.fits_name(words(metric), ())]
