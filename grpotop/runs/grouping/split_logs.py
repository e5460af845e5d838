"""Joins a script's log that is split by subject, as in `train_metrics.jsonl` and `eval_metrics.jsonl`."""

from collections.abc import Hashable, Sequence

from grpotop.collecting import grouped_by
from grpotop.interpret.vocabulary import (
    EVALUATION_WORDS,
    is_evaluation,
    is_evaluation_word,
    is_training_metric,
    names_training,
    words,
)
from grpotop.runs.found_log import FoundLog
from grpotop.runs.group import Group

_SUBJECT_WORDS = EVALUATION_WORDS | {"train", "training", "rollout", "perf", "timing"}
_PLAIN_WORDS = frozenset({"metrics", "log", "logs", "history", "stats"})
_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv")


def join_split_logs(groups: Sequence[Group]) -> None:
    group_of_log = {found: group for group in groups for found in group.logs}
    for namesakes in grouped_by(_name_without_subject, filter(_may_be_a_part, group_of_log)):
        if len(namesakes) == 1:
            continue
        parts = _complementary_parts(namesakes)
        for part in parts[1:]:
            guest = group_of_log[part].current
            if not guest.home.is_output_folder:
                group_of_log[parts[0]].current.absorb(guest)


def _may_be_a_part(found: FoundLog) -> bool:
    is_only_run_in_file = len(found.reading.logs) == 1
    return found.path.suffix in _SUFFIXES and is_only_run_in_file and not found.log.format.is_checkpoint


def _name_without_subject(found: FoundLog) -> Hashable:
    own_words = tuple(word for word in words(found.path.stem) if word not in _SUBJECT_WORDS | _PLAIN_WORDS)
    return found.path.parent, own_words


def _complementary_parts(namesakes: Sequence[FoundLog]) -> list[FoundLog]:
    """Pick the logs that fit together. The first, which has the most training metrics, stands for the run."""

    def importance(found: FoundLog) -> tuple[bool, int]:
        return found.home.is_output_folder, sum(map(is_training_metric, found.log.metrics))

    parts: list[FoundLog] = []
    for found in sorted(namesakes, key=importance, reverse=True):
        if not _could_pass_for_training(found) and all(_complement(found, part) for part in parts):
            parts.append(found)
    return parts


def _could_pass_for_training(found: FoundLog) -> bool:
    """Tell whether an evaluation's file has a plain `reward`, which only the file's name marks as such."""
    if not is_evaluation_word(found.path.stem):
        return False
    return any(names_training(name) and not is_evaluation(name) for name in found.log.metrics)


def _complement(found: FoundLog, other: FoundLog) -> bool:
    """Tell whether two logs have no metric in common but the epoch, and count steps alike."""
    shared_names = found.log.metrics.keys() & other.log.metrics.keys()
    if any(is_training_metric(name) or is_evaluation(name) for name in shared_names):
        return False
    fewer_steps, more_steps = sorted((found.log.last_step or 0, other.log.last_step or 0))
    return more_steps <= 2 * fewer_steps
