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

# The names of one run's files may differ only in these two sets of words.
_SUBJECT_WORDS = EVALUATION_WORDS | {"train", "training", "rollout", "perf", "timing"}
_GENERIC_WORDS = frozenset({"metrics", "log", "logs", "history", "stats"})
_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv")


def join_split_logs(groups: Sequence[Group]) -> None:
    """Join the files in a folder whose names differ only by subject, and whose metrics do not overlap."""
    group_of_log = {found: group for group in groups for found in group.logs}
    for similarly_named in grouped_by(_name_without_subject, filter(_may_be_a_part, group_of_log)):
        if len(similarly_named) == 1:
            continue
        parts = _complementary_parts(similarly_named)
        for part in parts[1:]:
            guest = group_of_log[part].current
            if not guest.home.is_output_folder:
                group_of_log[parts[0]].current.absorb(guest)


def _may_be_a_part(found: FoundLog) -> bool:
    is_only_run_in_file = len(found.reading.logs) == 1
    return found.path.suffix in _SUFFIXES and is_only_run_in_file and not found.log.format.is_checkpoint


def _name_without_subject(found: FoundLog) -> Hashable:
    """Return a key that the parts of one log share, such as `a_train.csv` and `a_eval_metrics.csv`."""
    own_words = tuple(word for word in words(found.path.stem) if word not in _SUBJECT_WORDS | _GENERIC_WORDS)
    return found.path.parent, own_words


def _complementary_parts(similarly_named: Sequence[FoundLog]) -> list[FoundLog]:
    """Pick the logs that can all be parts of one log. The first of them is the one that the others join.

    That first log is one in an output folder if possible, and then the one with the most training metrics.
    """

    def importance(found: FoundLog) -> tuple[bool, int]:
        return found.home.is_output_folder, sum(map(is_training_metric, found.log.metrics))

    parts: list[FoundLog] = []
    for found in sorted(similarly_named, key=importance, reverse=True):
        if not _could_pass_for_training(found) and all(_are_complementary(found, part) for part in parts):
            parts.append(found)
    return parts


def _could_pass_for_training(found: FoundLog) -> bool:
    """Tell whether an evaluation file has a metric that looks like a training metric.

    An example is a plain `reward` in `eval.jsonl`. If that file were merged, its reward would be shown as the
    training reward.
    """
    if not is_evaluation_word(found.path.stem):
        return False
    return any(names_training(name) and not is_evaluation(name) for name in found.log.metrics)


def _are_complementary(found: FoundLog, other: FoundLog) -> bool:
    """Tell whether two logs share no training or evaluation metric, and end at comparable steps.

    They may share a counter such as the epoch. The last steps must be within a factor of two.
    """
    shared_names = found.log.metrics.keys() & other.log.metrics.keys()
    if any(is_training_metric(name) or is_evaluation(name) for name in shared_names):
        return False
    fewer_steps, more_steps = sorted((found.log.last_step or 0, other.log.last_step or 0))
    return more_steps <= 2 * fewer_steps
