"""What the words of a metric's name say, where no trainer's record knows the name."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
REWARD_WORDS = frozenset({"reward", "rewards", "rew", "rwd"})
EVALUATION_WORDS = frozenset({"eval", "evaluation", "evaluate", "val", "valid", "validation", "test", "dev"})
_SCORE = REWARD_WORDS | {
    "score",
    "scores",
    "return",
    "returns",
    "acc",
    "accuracy",
    "accuracies",
    "success",
    "correct",
    "pass",
    "win",
}
# Numbers cannot say what a reward function is for, so the words of its name are the only clue.
_OUTCOME = frozenset(
    {"acc", "accuracy", "correct", "correctness", "exact", "em", "solved", "outcome", "success"}
)
_FORM = frozenset({"format", "formatting", "fmt", "tag", "tags", "xml", "xmlcount", "layout", "structure"})
_PENALTY = frozenset({"penalty", "penalties", "penalize", "punish", "punishment", "repetition", "overlong"})
_OPTIMISER = frozenset({"loss", "losses", "grad", "kl", "entropy", "lr", "learning", "advantage", "adv"})


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """In lower case. `avg_responseLen` has three."""
    return tuple(word.lower() for word in _WORD.findall(name[:200]))


def names_a_reward(name: str) -> bool:
    return not REWARD_WORDS.isdisjoint(words(name))


def is_evaluation_word(text: str) -> bool:
    return len(text) < 40 and not EVALUATION_WORDS.isdisjoint(words(text))


def is_chart_band(name: str) -> bool:
    """A table exported from a W&B chart has two such columns beside each metric."""
    return name.endswith(("__MIN", "__MAX"))


def score_words(name: str) -> frozenset[str]:
    """They say what kind of score it is."""
    return _SCORE.intersection(words(name))


def names_a_score(name: str) -> bool:
    """A reward, or another measure of how well a model does."""
    return not _SCORE.isdisjoint(words(name))


def names_an_update(name: str) -> bool:
    """Something that exists only where weights are being changed."""
    return not _OPTIMISER.isdisjoint(words(name))


def names_training(name: str) -> bool:
    return names_a_score(name) or names_an_update(name)


def names_a_penalty(name: str) -> bool:
    return not _PENALTY.isdisjoint(words(name))


def names_form(name: str) -> bool:
    return not _FORM.isdisjoint(words(name))


@lru_cache(maxsize=256)
def names_the_outcome(name: str) -> bool:
    """Whether a reward component says that the task was solved."""
    return not _OUTCOME.isdisjoint(words(name)) and not names_form(name) and not names_a_penalty(name)
