"""Everything that is particular to a trainer, one record each. The rest of grpotop asks here."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from functools import lru_cache

from grpotop.model.terms import Role
from grpotop.trainers import hugging_face
from grpotop.trainers.areal import AREAL
from grpotop.trainers.art import ART
from grpotop.trainers.easy_r1 import EASY_R1
from grpotop.trainers.nemo_rl import NEMO_RL
from grpotop.trainers.open_instruct import OPEN_INSTRUCT
from grpotop.trainers.openrlhf import OPENRLHF
from grpotop.trainers.prime_rl import PRIME_RL
from grpotop.trainers.record import Topic, Trainer
from grpotop.trainers.sky_rl import SKY_RL
from grpotop.trainers.slime import SLIME
from grpotop.trainers.swift import SWIFT
from grpotop.trainers.tinker import TINKER
from grpotop.trainers.trl import TRL
from grpotop.trainers.verl import VERL

# A fork stands before the trainer whose markers it shares.
TRAINERS = (
    SWIFT,
    EASY_R1,
    VERL,
    OPENRLHF,
    NEMO_RL,
    SLIME,
    SKY_RL,
    PRIME_RL,
    AREAL,
    TINKER,
    OPEN_INSTRUCT,
    ART,
    TRL,
)
DEFAULT_TRAINER = TRL
"""Its names are tried first on a run that no marker claims. Home-made logs mostly borrow them."""
_UNKNOWN_TRAINER = Trainer(name="this trainer", markers="", roles={})


def trainer_named(name: str | None) -> Trainer:
    return next((trainer for trainer in TRAINERS if trainer.name == name), _UNKNOWN_TRAINER)


def listed(field: Callable[[Trainer], str]) -> tuple[str, ...]:
    """The names that any trainer lists in one field, for when the trainer is not yet known."""
    return tuple(dict.fromkeys(name for one in (DEFAULT_TRAINER, *TRAINERS) for name in field(one).split()))


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


# `valid_actions` and `dev_mem` are no evaluations.
_EVALUATION = re.compile(r"(?:eval|evaluation|val|validation|test)[_/ -]|(?:valid|dev)/", re.IGNORECASE)
_NOT_EVALUATION = _any_of(listed(lambda trainer: trainer.not_evaluation))
_EPOCH = re.compile(rf"(?:train/|training/)?{hugging_face.EPOCH}", re.IGNORECASE)
_COUNTER = _any_of(listed(lambda trainer: trainer.counters))
_NOT_METRIC = _any_of(listed(lambda trainer: trainer.not_metrics))
_RELATED = [(role, _any_of(names.split())) for one in TRAINERS for role, names in one.related.items()]
_TOPICS = [(topic, _any_of(names.split())) for one in TRAINERS for topic, names in one.topics.items()]


def is_evaluation(metric: str) -> bool:
    """Whether `metric` is measured on held-out data. To ask of a bare word, end it with a slash."""
    return bool(_EVALUATION.match(metric)) and not _NOT_EVALUATION.match(metric)


@lru_cache(maxsize=4096)
def is_training_metric(metric: str) -> bool:
    """False for evaluations, which may come late, and for the epoch, which rides on every row."""
    return not is_evaluation(metric) and not _EPOCH.fullmatch(metric)


def is_counter(metric: str) -> bool:
    return bool(_COUNTER.match(metric))


def is_metric(name: str) -> bool:
    return not _NOT_METRIC.match(name)


@lru_cache(maxsize=4096)
def related_role(metric: str) -> Role | None:
    return next((role for role, pattern in _RELATED if pattern.match(metric)), None)


@lru_cache(maxsize=4096)
def topic_of(metric: str) -> Topic | None:
    return next((topic for topic, pattern in _TOPICS if pattern.match(metric)), None)
