"""Two generic records: the names that all trainers share, and the fallback for an unknown trainer."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from grpotop.model.terms import Role
from grpotop.trainers import TRAINERS
from grpotop.trainers.record import Knob, Names, Trainer
from grpotop.trainers.trl import TRL

_Key = TypeVar("_Key")

EVERYDAY = Trainer(
    name="any trainer",
    markers=(),
    roles={
        Role.REWARD: ("reward",),
        Role.EVAL_REWARD: ("eval_reward",),
        Role.REWARD_STD: ("reward_std",),
        Role.KL: ("kl",),
        Role.ENTROPY: ("entropy",),
        Role.GRAD_NORM: ("grad_norm",),
        Role.LOSS: ("loss",),
        Role.LEARNING_RATE: ("learning_rate", "lr"),
        Role.STEP_TIME: ("step_time",),
    },
    counters=("epoch",),
    knob_aliases={
        Knob.LEARNING_RATE: ("learning_rate", "lr"),
        Knob.LENGTH_CAP: ("max_tokens",),
        Knob.GROUP_SIZE: ("group_size",),
        Knob.TEMPERATURE: ("temperature",),
        Knob.SEED: ("seed",),
        Knob.OUTPUT_FOLDER: ("output_dir",),
        Knob.STEP_LIMIT: ("max_steps",),
    },
)
"""Names that mean the same whoever logs them. They fill the gaps in every trainer's record."""


def _merged(tables: Iterable[Mapping[_Key, Names]]) -> dict[_Key, Names]:
    """Merge mappings by joining the tuples of names under each key, in order and without repeats."""
    merged: dict[_Key, Names] = {}
    for table in tables:
        for key, names in table.items():
            merged[key] = tuple(dict.fromkeys((*merged.get(key, ()), *names)))
    return merged


def _unambiguous_roles(trainer: Trainer) -> dict[Role, Names]:
    """Return a trainer's roles without the patterns and ambiguous names, which are unsafe in other logs."""
    return {
        role: tuple(name for name in names if "*" not in name and name not in trainer.ambiguous)
        for role, names in trainer.roles.items()
    }


def _setting_names(trainer: Trainer) -> dict[Knob, Names]:
    return {knob: trainer.setting_names(knob) for knob in Knob}


UNKNOWN_TRAINER = Trainer(
    name="this trainer",
    markers=(),
    roles=_merged(map(_unambiguous_roles, TRAINERS)),
    components=TRL.components,
    related=_merged(trainer.related for trainer in TRAINERS),
    topics=_merged(trainer.topics for trainer in TRAINERS),
    counters=tuple(name for trainer in TRAINERS for name in trainer.counters),
    not_evaluation=TRL.not_evaluation,
    knob_aliases=_merged(map(_setting_names, TRAINERS)),
)
"""The record for a log with no trainer's markers.

It has the names of all trainers, because home-made scripts copy them, most often from TRL.
"""
