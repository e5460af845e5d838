"""What the fields of a file's rows are for, judged by their names and by how its first rows behave."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import pairwise

from grpotop.collecting import grouped_by
from grpotop.formats.batch import Row, as_number
from grpotop.formats.rows import STEP_KEYS, TIME_KEYS, as_step, as_timestamp
from grpotop.interpret.vocabulary import is_evaluation_word, names_a_reward, words

_KIND_WORDS = frozenset({"split", "mode", "phase", "type", "event", "stage", "kind", "set", "prefix", "tag"})
_EVALUATION_FLAG = re.compile("(?:is_)?(?:eval|evaluation|val|validation)")
_RUN_KEY = re.compile(
    r"(?:run|arm|experiment|exp|variant|method|algo|algorithm|condition|trial)(?: name| id| label)?|seed"
)
_NOT_COUNTERS = frozenset(
    {
        "per",
        "best",
        "max",
        "min",
        "last",
        "num",
        "n",
        "mean",
        "avg",
        "warmup",
        "save",
        "time",
        "timing",
        "perf",
    }
)
_UPDATE_WORDS = frozenset(
    {"optimizer", "optimiser", "optim", "opt", "micro", "grad", "gradient", "env", "total"}
)
_NAME_KEYS, _VALUE_KEY = ("metric", "metric_name", "name", "key", "tag"), "value"


class _Rank(IntEnum):
    """How surely a name means the step. The first is the surest."""

    GLOBAL = auto()
    STEP = auto()
    LOOP = auto()
    UPDATE = auto()
    TRACKER = auto()
    WEAK = auto()
    """It may as well count something within a row, as an episode's `steps` does."""
    EPOCH = auto()


@dataclass(frozen=True)
class Layout:
    step_keys: tuple[str, ...] = STEP_KEYS
    """The first that a row has is its step."""
    counts_rows: bool = False
    """Whether no field holds the step."""
    epoch_key: str | None = None
    run_keys: tuple[str, ...] = ()
    """Fields that are named for telling runs apart."""
    label_keys: tuple[str, ...] = ()
    """Ids, and other fields of text. They tell runs apart only where the steps start over."""
    text_keys: frozenset[str] = frozenset()
    """Fields whose text differs from row to row."""
    name_key: str | None = None
    """In a long table, the field that says which metric `value` is."""
    value_key: str = _VALUE_KEY
    has_row_per_sample: bool = False


def may_be_step(key: str) -> bool:
    return _rank(key) is not None


def kind_keys(keys: Sequence[str]) -> list[str]:
    """Those that may mark a row as an evaluation."""
    return [
        key for key in keys if _KIND_WORDS.intersection(words(key)[-1:]) or _EVALUATION_FLAG.fullmatch(key)
    ]


def marks_evaluation(key: str, cell: object) -> bool:
    if _EVALUATION_FLAG.fullmatch(key):
        return cell in (True, "True", "true") and (key.startswith("is_") or not isinstance(cell, float))
    return isinstance(cell, str) and is_evaluation_word(cell)


def layout_of(rows: Sequence[Row]) -> Layout:
    training = [row for row in rows if not any(marks_evaluation(key, row[key]) for key in kind_keys([*row]))]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    value_key = next((key for key in keys if key.lower() == _VALUE_KEY), None)
    name_key = next((key for key in keys if key.lower() in _NAME_KEYS and _texts(rows, key)), None)
    name_key = name_key if value_key else None
    run_keys = tuple(key for key in keys if _RUN_KEY.fullmatch(" ".join(words(key))) and _is_label(rows, key))
    parts = _partition(training or rows, (*run_keys, *filter(None, [name_key])))
    step_key = _step_key(max(parts, key=len, default=[]), keys)
    stepped = [row for row in training if step_key is None or step_key in row]
    others = [
        key for key in keys if key not in (*run_keys, *TIME_KEYS, name_key, step_key) and _texts(rows, key)
    ]
    labels = tuple(key for key in others if step_key and _may_tell_runs(stepped, key, step_key))
    ids = [key for key in run_keys if step_key and words(key)[-1] == "id"]
    return Layout(
        step_keys=_with_aliases(step_key, rows),
        counts_rows=step_key is None,
        epoch_key=next((key for key in keys if _rank(key) is _Rank.EPOCH and key != step_key), None),
        run_keys=tuple(key for key in run_keys if key not in ids),
        label_keys=(*ids, *labels),
        text_keys=frozenset(key for key in others if not kind_keys([key]) and not _is_label(rows, key)),
        name_key=name_key,
        value_key=value_key or _VALUE_KEY,
        has_row_per_sample=bool(step_key) and _repeats_rewards(stepped, (*run_keys, *labels, step_key or "")),
    )


def _rank(key: str) -> _Rank | None:
    if key == "_step":
        return _Rank.TRACKER
    found = words(key)
    if key in STEP_KEYS:
        return _Rank.GLOBAL if STEP_KEYS.index(key) < STEP_KEYS.index("step") else _Rank.STEP
    if found[-1:] in (("idx",), ("index",), ("id",), ("num",), ("number",), ("no",), ("count",)):
        found = found[:-1]
    if not 0 < len(found) <= 3 or not _NOT_COUNTERS.isdisjoint(found) or not re.fullmatch(r"[\w/. -]+", key):
        return None
    if found[-1] in ("step", "iteration", "iter", "itr"):
        return _Rank.LOOP if _UPDATE_WORDS.isdisjoint(found) else _Rank.UPDATE
    if found[-1] in (
        "steps",
        "update",
        "updates",
        "batch",
        "round",
        "rollout",
        "episode",
        "it",
        "generation",
    ):
        return _Rank.WEAK
    return _Rank.EPOCH if found[-1] == "epoch" and len(found) == 1 else None


def _step_key(rows: Sequence[Row], keys: Sequence[str]) -> str | None:
    """The best named of those that count. One that is on the rows with the reward comes first."""
    ranks = {key: rank for key in keys if (rank := _rank(key))}
    rewarded = [row for row in rows if any(map(names_a_reward, row))] or rows

    def order(key: str) -> tuple[bool, _Rank, int]:
        is_rare = 2 * sum(key in row for row in rewarded) < len(rewarded)
        return is_rare, ranks[key], STEP_KEYS.index(key) if key in STEP_KEYS else 0

    named = sorted((key for key in ranks if _holds_steps(rows, key)), key=order)
    counting = [key for key in named if _counts(_steps(rows, key), is_weak=ranks[key] >= _Rank.WEAK)]
    if not counting:  # A table may be in any order, and a new log has only one step.
        sure = (key for key in keys if key in STEP_KEYS)
        return next((key for key in named if ranks[key] < _Rank.WEAK), None) or next(sure, None)
    best = counting[0]
    outer = (key for key in counting[1:] if ranks[key] not in (_Rank.TRACKER, _Rank.EPOCH))
    if ranks[best] > _Rank.GLOBAL:
        return next((key for key in outer if _encloses(rows, key, best)), best)
    return best


def _steps(rows: Sequence[Row], key: str) -> list[int]:
    return [step for row in rows if key in row and (step := as_step(row[key])) is not None]


def _holds_steps(rows: Sequence[Row], key: str) -> bool:
    return len(_steps(rows, key)) > 0.7 * sum(as_number(row.get(key)) is not None for row in rows)


def _counts(steps: Sequence[int], *, is_weak: bool) -> bool:
    """It rises, but for restarts. A table may also have its newest row first."""
    rises = sum(before < after for before, after in pairwise(steps))
    falls = sum(before > after for before, after in pairwise(steps))
    if is_weak:
        return rises > 0.85 * (len(steps) - 1) > 0
    return rises > falls or (falls > 1 and not rises)


def _encloses(rows: Sequence[Row], outer: str, inner: str) -> bool:
    """Whether `inner` only counts within each value of `outer`."""
    both = [(as_step(row.get(outer)), as_step(row.get(inner))) for row in rows]
    moves = list(pairwise((one, other) for one, other in both if one is not None and other is not None))
    resets = [after[0] > before[0] for before, after in moves if after[1] < before[1]]
    return len(resets) > 1 and all(resets)


def _with_aliases(step_key: str | None, rows: Sequence[Row]) -> tuple[str, ...]:
    """Rows of another kind may call the step by another name, which is never seen to differ."""
    if step_key is None:
        return STEP_KEYS
    both = [row for row in rows if step_key in row]
    aliases = (
        key
        for key in STEP_KEYS
        if all(as_step(row[key]) == as_step(row[step_key]) for row in both if key in row)
    )
    return tuple(dict.fromkeys((step_key, *aliases)))


def _texts(rows: Sequence[Row], key: str) -> bool:
    cells = [row[key] for row in rows if row.get(key) not in (None, "")]
    return bool(cells) and all(
        isinstance(cell, str) and as_number(cell) is None and not as_timestamp(cell) for cell in cells
    )


def _is_label(rows: Sequence[Row], key: str) -> bool:
    """It has a few short values, each on several rows."""
    cells = [str(row[key]) for row in rows if key in row]
    return len(set(cells)) <= max(1, len(cells) // 2) and all(len(cell) < 120 for cell in cells)


def _partition(rows: Sequence[Row], keys: Sequence[str]) -> list[list[Row]]:
    return grouped_by(lambda row: tuple(str(row.get(key)) for key in keys), rows)


def _may_tell_runs(rows: Sequence[Row], key: str, step_key: str) -> bool:
    """Runs have it on every row, and log the same things. Kinds of row within one run do not."""
    if words(key) in {(word,) for word in _KIND_WORDS} or not all(key in row for row in rows):
        return False
    parts = _partition(rows, [key])
    fields = [set(part[0]) for part in parts]
    is_alike = all(2 * len(one & fields[0]) > len(one | fields[0]) for one in fields)
    return is_alike and _is_label(rows, key) and all(len(set(_steps(part, step_key))) > 1 for part in parts)


def _repeats_rewards(rows: Sequence[Row], keys: Sequence[str]) -> bool:
    """Whether most steps have several rows with unlike rewards."""
    reward = next((key for row in rows for key in row if names_a_reward(key)), "")
    unlike = Counter(
        len({str(row[reward]) for row in part if reward in row}) > 1 for part in _partition(rows, keys)
    )
    return unlike[True] > max(1, unlike[False])
