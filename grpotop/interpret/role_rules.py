"""The names and the values that a metric must have to be guessed to play each role.

Every word of a name must be accounted for, so `reward_time` and `prompt_len` get no role.
"""

import math
from collections.abc import Collection, Sequence, Set

from msgspec import Struct

from grpotop.interpret.vocabulary import REWARD_WORDS
from grpotop.model.series import Series, median
from grpotop.model.terms import Role

FILLER_WORDS = {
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

# These are our own choice. A metric's range is judged by the first finite values in its first rows.
_FIRST_ROWS = 200
_FIRST_FINITE_VALUES = 20


class RoleRule(Struct, frozen=True, eq=False):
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
        return FILLER_WORDS.union(self.allows, *self.needs).issuperset(name_words)

    def fits_values(self, series: Series) -> bool:
        """Tell whether the metric's first values are in range.

        Later values are ignored, so that a metric keeps its role when it blows up and the checks can see
        that.
        """
        values = series[:_FIRST_ROWS].finite().values[:_FIRST_FINITE_VALUES]
        return not len(values) or self.minimum <= median(values) <= self.maximum


# For each role, the first rule that finds a metric wins.
ROLE_RULES = (
    RoleRule(
        Role.REWARD,
        needs=[REWARD_WORDS],
        allows={"total", "overall", "raw", "env", "task", "all", "final", "combined"},
    ),
    RoleRule(
        Role.REWARD, needs=[{"score", "scores", "return", "returns"}], allows={"total", "overall", "raw"}
    ),
    RoleRule(
        Role.REWARD,
        needs=[{"rollout", "rollouts"}, {"acc", "accuracy", "success", "correct"}],
        allows={"answer", "rate"},
        minimum=0,
        maximum=100,
    ),
    RoleRule(Role.REWARD_STD, needs=[REWARD_WORDS, _SPREAD], allows={"dev", "total", "derived"}, minimum=0),
    RoleRule(Role.REWARD_MIN, needs=[REWARD_WORDS, {"min"}]),
    RoleRule(Role.REWARD_MAX, needs=[REWARD_WORDS, {"max"}]),
    RoleRule(Role.ADVANTAGE_MIN, needs=[_ADVANTAGE, {"min"}]),
    RoleRule(Role.ADVANTAGE_MAX, needs=[_ADVANTAGE, {"max"}]),
    RoleRule(Role.ADVANTAGE_STD, needs=[_ADVANTAGE, _SPREAD], allows={"dev"}, minimum=0),
    RoleRule(
        Role.ZERO_STD,
        needs=[{"zero"}, {"std", "var", "variance", "adv", "advantage"}, _SHARE],
        allows=REWARD_WORDS | {"groups"},
        minimum=0,
        maximum=1,
    ),
    RoleRule(Role.LENGTH, needs=[_ANSWER, {"len", "length", "lengths"}], allows=_TOKENS, minimum=1),
    RoleRule(Role.LENGTH, needs=[_ANSWER, {"tokens"}, {"mean", "avg", "average"}], allows={"num"}, minimum=1),
    RoleRule(Role.LENGTH, needs=[{"len", "length"}], allows=_TOKENS, minimum=3),
    RoleRule(Role.LENGTH_MIN, needs=[_ANSWER, {"len", "length"}, {"min"}], allows=_TOKENS, minimum=0),
    RoleRule(Role.LENGTH_MAX, needs=[_ANSWER, {"len", "length"}, {"max"}], allows=_TOKENS, minimum=1),
    RoleRule(
        Role.TRUNCATION,
        needs=[{"truncated", "truncation", "trunc"}],
        allows=_ANSWER | _SHARE,
        minimum=0,
        maximum=1,
    ),
    RoleRule(
        Role.TRUNCATION, needs=[_ANSWER, _CLIP], allows=_SHARE | {"len", "length"}, minimum=0, maximum=1
    ),
    RoleRule(Role.CLIP, needs=[_POLICY, {"clipfrac"}], minimum=0, maximum=1),
    RoleRule(Role.CLIP, needs=[_POLICY, _CLIP, _SHARE], minimum=0, maximum=1),
    RoleRule(Role.CLIP, needs=[{"clipfrac"}], minimum=0, maximum=1, log_needs=_PPO_SETTINGS),
    # This is PPO's own term. For the share of cut-off answers, people write "ratio" or "clipped".
    RoleRule(Role.CLIP, needs=[{"clip"}, {"fraction"}], minimum=0, maximum=1),
    RoleRule(Role.CLIP, needs=[_CLIP, _SHARE], minimum=0, maximum=1, log_needs=_PPO_SETTINGS),
    RoleRule(
        Role.KL,
        needs=[{"kl"}, {"ref", "reference"}],
        allows={"div", "divergence", "to", "policy"},
        minimum=-1,
    ),
    RoleRule(
        Role.KL,
        needs=[{"kl"}, {"loss", "penalty"}],
        allows={"div", "divergence", "policy", "actor"},
        minimum=-1,
    ),
    RoleRule(Role.KL, needs=[{"kl"}], allows=_DIVERGENCE, minimum=-1, log_needs={"beta", "ref", "reference"}),
    RoleRule(Role.KL, needs=[{"kl"}, {"logps", "logprobs"}], allows=_DIVERGENCE, minimum=-1),
    RoleRule(
        Role.ENTROPY,
        needs=[{"entropy"}],
        allows={"token", "policy", "actor", "response"},
        minimum=0,
        maximum=15,
    ),
    RoleRule(
        Role.GRAD_NORM,
        needs=[{"grad", "gradient"}, {"norm"}],
        allows={"policy", "actor", "global", "total", "optim", "raw"},
        minimum=0,
    ),
    RoleRule(Role.LOSS, needs=[{"loss", "losses"}], allows={"total"}),
    RoleRule(Role.LOSS, needs=[{"loss"}, {"policy", "pg", "actor", "ppo"}]),
    RoleRule(Role.LEARNING_RATE, needs=[{"lr"}], allows=_LEARNING_RATE_OWNERS, minimum=0, maximum=1),
    RoleRule(
        Role.LEARNING_RATE,
        needs=[{"learning"}, {"rate"}],
        allows=_LEARNING_RATE_OWNERS,
        minimum=0,
        maximum=1,
    ),
    RoleRule(
        Role.STEP_TIME,
        needs=[{"step", "iter", "iteration"}, {"time", "seconds", "sec", "duration"}],
        allows={"s"},
        minimum=0,
    ),
    RoleRule(Role.GPU_MEMORY, needs=[_MEMORY, _GPU], allows=_MEMORY_IN_USE | _MEMORY_UNITS),
    RoleRule(Role.GPU_MEMORY, needs=[{"vram"}], allows=_GPU | _MEMORY_IN_USE | _MEMORY_UNITS),
    RoleRule(
        Role.HOST_MEMORY, needs=[_MEMORY | {"rss", "ram"}], allows=_HOST | _MEMORY_IN_USE | _MEMORY_UNITS
    ),
)
AMBIGUOUS_CLIP = RoleRule(Role.TRUNCATION, needs=[_CLIP], allows=_SHARE, minimum=0, maximum=1)
WORDS_IN_RULES = {word for rule in ROLE_RULES for choices in rule.needs for word in choices}
