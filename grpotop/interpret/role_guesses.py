"""Roles for the names that no trainer's record has, from their whole words and their values.

Every word of a name must be accounted for, so `reward_time` and `prompt_len` get no role.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from grpotop.interpret.vocabulary import (
    EVALUATION_WORDS,
    REWARD_WORDS,
    is_chart_band,
    names_a_reward,
    names_a_score,
    words,
)
from grpotop.model.run import Roles
from grpotop.model.series import Floats, Series
from grpotop.model.terms import Role
from grpotop.trainers import is_evaluation

_PLAIN = "mean avg average train training rollout rollouts batch metrics grpo rl episode ep group step per"
_REWARD = " ".join(REWARD_WORDS)
_ADVANTAGE = "adv advantage advantages"
_ANSWER = "response responses resp completion completions comp gen generation generated output answer"
_SHARE = "frac fraction ratio rate share"
_NOT_SCORES = """
    len length lengths tokens truncated truncation repetition std min max median loss time seconds turns error
"""
_STATISTICS = """
    std stdev stddev dev var variance min max median best worst sum cumulative cum total overall time seconds
    s ms count n num coef weight scale baseline margin margins gap diff delta range zero nonzero frac fraction
    ema moving running smooth smoothed ma rolling window last final first p q loss model chosen rejected
    schedule weights counts progress accuracies norm normalized normalised
    adv advantage positive negative pos neg unique ratio rate error wrong
"""


@dataclass(frozen=True)
class _Rule:
    role: Role
    needs: tuple[str, ...]
    """Lists of words. A name must have one from each."""
    allows: str = ""
    least: float = -math.inf
    most: float = math.inf
    beside: str = ""
    """Words of which some other metric must have one, where this name alone could mean several things."""

    def fits(self, found: Collection[str], others: Collection[str]) -> bool:
        needed = [set(choices.split()) for choices in self.needs]
        is_explained = set(f"{_PLAIN} {self.allows}".split()).union(*needed).issuperset(found)
        has_evidence = not self.beside or not set(self.beside.split()).isdisjoint(others)
        return is_explained and has_evidence and all(not choices.isdisjoint(found) for choices in needed)

    def admits(self, values: Floats) -> bool:
        """Going by the first values: a run that breaks later must not lose the role that would show it."""
        finite = values[np.isfinite(values)][:20]
        return not len(finite) or self.least <= float(np.median(finite)) <= self.most


# For each role, the first rule that finds a metric wins.
_RULES = (
    _Rule(Role.REWARD, (_REWARD,), "total overall raw env task all final combined"),
    _Rule(Role.REWARD, ("score scores return returns",), "total overall raw"),
    _Rule(Role.REWARD, ("rollout rollouts", "acc accuracy success correct"), "answer rate", 0, 100),
    _Rule(Role.REWARD_STD, (_REWARD, "std stdev stddev"), "dev total", 0),
    _Rule(Role.REWARD_MIN, (_REWARD, "min")),
    _Rule(Role.REWARD_MAX, (_REWARD, "max")),
    _Rule(Role.ADVANTAGE_MIN, (_ADVANTAGE, "min")),
    _Rule(Role.ADVANTAGE_MAX, (_ADVANTAGE, "max")),
    _Rule(Role.ADVANTAGE_STD, (_ADVANTAGE, "std stdev stddev"), "dev", 0),
    _Rule(Role.ZERO_STD, ("zero", "std var variance adv advantage", _SHARE), f"{_REWARD} groups", 0, 1),
    _Rule(Role.LENGTH, (_ANSWER, "len length lengths"), "token tokens", 1),
    _Rule(Role.LENGTH, (_ANSWER, "tokens", "mean avg average"), "num", 1),
    _Rule(Role.LENGTH, ("len length",), "token tokens", 3),
    _Rule(Role.LENGTH_MIN, (_ANSWER, "len length", "min"), "token tokens", 0),
    _Rule(Role.LENGTH_MAX, (_ANSWER, "len length", "max"), "token tokens", 1),
    _Rule(Role.TRUNCATION, ("truncated truncation trunc",), f"{_SHARE} {_ANSWER}", 0, 1),
    _Rule(Role.TRUNCATION, (_ANSWER, "clip clipped"), f"{_SHARE} len length", 0, 1),
    _Rule(Role.CLIP, ("policy pg ppo actor", "clipfrac"), "", 0, 1),
    _Rule(Role.CLIP, ("policy pg ppo actor", "clip clipped", _SHARE), "", 0, 1),
    _Rule(Role.CLIP, ("clipfrac",), "", 0, 1, beside="cliprange eps epsilon approx ppo"),
    _Rule(Role.CLIP, ("clip clipped", _SHARE), "", 0, 1, beside="cliprange eps epsilon approx ppo"),
    _Rule(Role.KL, ("kl", "ref reference"), "div divergence to policy", -1),
    _Rule(Role.KL, ("kl", "loss penalty"), "div divergence policy actor", -1),
    _Rule(Role.KL, ("kl",), "div divergence", -1, beside="beta ref reference"),
    _Rule(Role.ENTROPY, ("entropy",), "token policy actor response", 0, 15),
    _Rule(Role.GRAD_NORM, ("grad gradient", "norm"), "policy actor global total optim", 0),
    _Rule(Role.LOSS, ("loss losses",), "total"),
    _Rule(Role.LOSS, ("loss", "policy pg actor ppo")),
    _Rule(Role.LEARNING_RATE, ("lr",), "policy actor optim", 0, 1),
    _Rule(Role.LEARNING_RATE, ("learning", "rate"), "policy actor optim", 0, 1),
    _Rule(Role.STEP_TIME, ("step iter iteration", "time seconds sec duration"), "s", 0),
)
_BARE_CLIP = _Rule(Role.TRUNCATION, ("clip clipped",), _SHARE, 0, 1)


def with_guesses(roles: Roles, metrics: Mapping[str, Series]) -> Roles:
    names, components = dict(roles.names), dict(roles.components)
    taken = {*names.values(), *components.values(), *roles.validation.values()}
    for rule, name in _candidates(tuple(metrics)):
        is_open = rule.role not in names or (rule.role is Role.REWARD and is_evaluation(names[rule.role]))
        if (
            is_open
            and name not in names.values()
            and name not in taken
            and rule.admits(metrics[name].values[:200])
        ):
            if rule.role in names:  # An evaluation was standing in for it.
                names[Role.EVAL_REWARD] = names[rule.role]
            names[rule.role] = name
    if (
        Role.LENGTH in names
        and Role.TRUNCATION not in names
        and (found := _truncation_by_values(names, metrics))
    ):
        names[Role.TRUNCATION] = found
    if not components:
        parts = _parts(tuple(metrics), roles.trainer is not None)
        components = {short: name for short, name in parts if name not in names.values()}
    if Role.REWARD not in names and len(components) == 1:
        names[Role.REWARD] = components.popitem()[1]
    validation = dict(roles.validation) or dict(_held_out_scores(tuple(metrics)))
    if validation and Role.EVAL_REWARD not in names and names.get(Role.REWARD) not in validation.values():
        names[Role.EVAL_REWARD] = next(iter(validation.values()))
    guessed = frozenset({*names.values(), *components.values(), *validation.values()} - taken)
    return Roles(roles.trainer, names, components, validation, guessed) if guessed else roles


@lru_cache(maxsize=256)
def _candidates(metrics: tuple[str, ...]) -> list[tuple[_Rule, str]]:
    """For each rule, the names with the fewest words come first."""
    spoken = {name: words(original_name(name)) for name in metrics}
    everywhere = {word for found in spoken.values() for word in found}
    known = {word for rule in _RULES for choices in rule.needs for word in choices.split()}
    ordered = sorted(
        (name for name in metrics if not known.isdisjoint(spoken[name])), key=lambda name: len(spoken[name])
    )
    return [(rule, name) for rule in _RULES for name in ordered if rule.fits(spoken[name], everywhere)]


@lru_cache(maxsize=256)
def _held_out_scores(metrics: tuple[str, ...]) -> list[tuple[str, str]]:
    """Rewards come first, and then the plainest names."""
    names = {original_name(name): name for name in metrics if not is_chart_band(name)}
    scores = [
        name for name in names if is_evaluation(name) and names_a_score(name) and not is_statistic(name)
    ]
    scores = [name for name in scores if {"format", "best", "worst", "num", "count"}.isdisjoint(words(name))]
    scores.sort(key=lambda name: (not names_a_reward(name), len(words(name)), name))
    return [(name, names[name]) for name in scores[:12]]


@lru_cache(maxsize=256)
def _parts(metrics: tuple[str, ...], has_trainer: bool) -> list[tuple[str, str]]:
    """Names such as `format_reward`: a reward, and a word or two for what it pays."""
    parts: dict[str, str] = {}
    for name in filter(names_a_reward, metrics):
        found = words(original_name(name))
        own = [word for word in found if word not in f"{_REWARD} mean avg train func fn components".split()]
        is_part = EVALUATION_WORDS.union(_STATISTICS.split()).isdisjoint(own)
        is_by_subset = name.count("/") > 1 and not names_a_reward(name.partition("/")[0])
        if has_trainer and not name.startswith(("reward/", "rewards/")):
            continue  # A known trainer has many statistics of its own with "reward" in their names.
        if is_part and not is_by_subset and len(own) <= 4 and not set(own) <= set(_PLAIN.split()):
            parts.setdefault("_".join(own), name)
    return list(parts.items())


def is_statistic(name: str) -> bool:
    """Of what is logged for a validation set, a length or a rate of truncation is no score."""
    return not set(_NOT_SCORES.split()).isdisjoint(words(name))


def _truncation_by_values(names: Mapping[Role, str], metrics: Mapping[str, Series]) -> str | None:
    """A share that is only called "clipped" is one of answers if it moves with their length."""
    length = metrics[names[Role.LENGTH]][:300]
    for name in _bare_clips(tuple(metrics)):
        share = metrics[name][:300]
        is_comparable = len(share) >= 20 and np.array_equal(share.steps, length.steps)
        if is_comparable and name not in names.values() and _BARE_CLIP.admits(share.values):
            with np.errstate(all="ignore"):
                if np.corrcoef(share.values, length.values)[0, 1] > 0.6:
                    return name
    return None


@lru_cache(maxsize=256)
def _bare_clips(metrics: tuple[str, ...]) -> list[str]:
    return [name for name in metrics if _BARE_CLIP.fits(words(name), ())]


def original_name(name: str) -> str:
    """W&B's exports put the run's name first."""
    return name.rpartition(" - ")[2]
