"""Whether a file that nobody named is a training log, or only something else with steps and rewards."""

import re
from collections.abc import Collection

from grpotop.formats.base import Log
from grpotop.interpret.vocabulary import names_a_score, names_an_update, words

# What an agent's trajectory has on each row.
_EPISODE_FIELDS = frozenset({"action", "actions", "observation", "obs", "thought", "done", "terminated"})
_SURE_WORDS = frozenset({"grad", "kl", "lr"})
_MACHINE = re.compile("time|second|duration|latency|gpu|cpu|mem|util|throughput", re.IGNORECASE)
_LEAST_COUNTED_ROWS = 10  # Our own choice.


def looks_like_training(log: Log, text_fields: Collection[str]) -> bool:
    """`text_fields` are those whose text differs from row to row, as a task's name or an answer does."""
    names = log.metrics
    if not _EPISODE_FIELDS.isdisjoint(name.lower() for name in (*names, *text_fields)):
        return any(not _SURE_WORDS.isdisjoint(words(name)) for name in names)
    if any(map(names_an_update, names)):
        return len(log.rows) > 1 or not log.steps_inferred
    if text_fields:
        return False
    if log.steps_inferred:
        return len(log.rows) >= _LEAST_COUNTED_ROWS and any(map(names_a_score, names))
    return any(map(names_a_score, names)) or (len(log.rows) > 1 and not any(map(_MACHINE.search, names)))
