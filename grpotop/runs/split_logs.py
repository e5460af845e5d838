"""A script's log that is split by subject, as in `train_metrics.jsonl` and `eval_metrics.jsonl`."""

from collections.abc import Hashable, Iterable, Iterator

from grpotop.collecting import grouped_by
from grpotop.interpret.vocabulary import EVALUATION_WORDS, is_evaluation_word, names_training, words
from grpotop.runs.found_log import FoundLog
from grpotop.trainers import is_evaluation, is_training_metric

_SUBJECTS = EVALUATION_WORDS | {"train", "training", "rollout", "perf", "timing"}
_PLAIN_WORDS = frozenset({"metrics", "log", "logs", "history", "stats"})
_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv")


def split_logs(logs: Iterable[FoundLog]) -> Iterator[list[FoundLog]]:
    """The parts of each such log. The first is the one that stands for the run."""
    candidates = (
        found
        for found in logs
        if found.path.suffix in _SUFFIXES
        and len(found.reading.logs) == 1
        and not found.log.format.is_checkpoint
    )
    for alike in grouped_by(_name_without_subject, candidates):
        if len(alike) == 1:
            continue
        parts: list[FoundLog] = []
        for found in sorted(alike, key=_standing, reverse=True):
            if not _could_pass_for_training(found) and all(_complement(found, other) for other in parts):
                parts.append(found)
        if len(parts) > 1:
            yield parts


def _name_without_subject(found: FoundLog) -> Hashable:
    own_words = (
        word for word in words(found.path.stem) if word not in _SUBJECTS and word not in _PLAIN_WORDS
    )
    return found.path.parent, tuple(own_words)


def _standing(found: FoundLog) -> tuple[bool, int]:
    return found.home.is_output_folder, sum(map(is_training_metric, found.log.metrics))


def _could_pass_for_training(found: FoundLog) -> bool:
    """An evaluation's `reward`, which only the file's name marks as such."""
    names = found.log.metrics
    return is_evaluation_word(found.path.stem) and any(
        names_training(name) and not is_evaluation(name) for name in names
    )


def _complement(one: FoundLog, other: FoundLog) -> bool:
    """They have no metric in common, and count steps alike."""
    shared = one.log.metrics.keys() & other.log.metrics.keys()
    fewer, more = sorted(found.log.last_step or 0 for found in (one, other))
    return more <= 2 * fewer and not any(is_training_metric(name) or is_evaluation(name) for name in shared)
