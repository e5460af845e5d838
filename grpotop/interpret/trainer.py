"""Detects which trainer wrote a log, and looks up settings and metrics in that trainer's record."""

from collections.abc import Iterable
from functools import lru_cache

from grpotop.interpret.spellings import Spellings, spellings_of
from grpotop.model.run import Run
from grpotop.model.terms import Role, Setting
from grpotop.trainers import TRAINERS
from grpotop.trainers.record import Knob, Names, Topic, Trainer, matches_any
from grpotop.trainers.settings import positive_setting, setting
from grpotop.trainers.trl import TRL
from grpotop.trainers.unknown import EVERYDAY, UNKNOWN_TRAINER

_BY_NAME = {trainer.name: trainer for trainer in TRAINERS}


def detect_trainer(metrics: Iterable[str]) -> Trainer:
    """Find the trainer whose markers are among a log's metrics, or return `UNKNOWN_TRAINER`.

    If several trainers match, one wins over those that it is built on or borrows names from. Next, any other
    trainer wins over TRL, whose names are widely copied. After that, the one with the most markers wins.
    """
    return _detect(tuple(metrics))


@lru_cache(maxsize=256)
def _detect(metrics: Names) -> Trainer:
    spellings = spellings_of(metrics)
    marker_counts = {trainer: _count_markers(trainer, spellings) for trainer in TRAINERS}
    matching_trainers = [trainer for trainer in TRAINERS if marker_counts[trainer]]
    bases = {base for trainer in matching_trainers for base in trainer.lineage[1:]}
    lenders = {trainer.borrows_names_from for trainer in matching_trainers}
    candidates = [trainer for trainer in matching_trainers if trainer not in bases | lenders]
    if not candidates:
        return UNKNOWN_TRAINER
    return max(candidates, key=lambda trainer: (trainer is not TRL, marker_counts[trainer]))


def _count_markers(trainer: Trainer, spellings: Spellings) -> int:
    return sum(spellings.has_all(names) for names in trainer.marker_sets)


def trainer_named(name: str | None) -> Trainer:
    return _BY_NAME.get(name or "", UNKNOWN_TRAINER)


def trainer_of(run: Run) -> Trainer:
    return trainer_named(run.roles.trainer)


def records_of(trainer: Trainer) -> list[Trainer]:
    """List the records that apply to a trainer's logs: its own, its base trainers', and `EVERYDAY`."""
    return [*trainer.lineage, EVERYDAY]


def run_setting(run: Run, knob: Knob) -> Setting | None:
    """Look up a knob's value under the names that the run's trainer has for it."""
    return setting(run.settings, knob, trainer_of(run))


def positive_run_setting(run: Run, knob: Knob) -> float | None:
    """Look up a knob's value, if it is a number above 0."""
    return positive_setting(run.settings, knob, trainer_of(run))


def is_counter(metric: str, trainer: Trainer) -> bool:
    """Tell whether a metric only measures progress, as `epoch` does."""
    return any(matches_any(metric, record.counters) for record in records_of(trainer))


@lru_cache(maxsize=4096)
def related_role(metric: str, trainer: Trainer) -> Role | None:
    """Find the role that a metric is grouped with on screen, as a second KL metric is with `Role.KL`."""
    for record in trainer.lineage:
        for role, patterns in record.related.items():
            if matches_any(metric, patterns):
                return role
    return None


@lru_cache(maxsize=4096)
def topic_of(metric: str, trainer: Trainer) -> Topic | None:
    for record in trainer.lineage:
        for topic, patterns in record.topics.items():
            if matches_any(metric, patterns):
                return topic
    return None
