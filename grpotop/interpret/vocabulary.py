"""Works out what a name means from its words, for names that no trainer's record has.

Rows, consoles and samples all ask here whether a name is a step, a time, an evaluation, a reward or another
training metric.
"""

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum, auto
from functools import lru_cache

from grpotop.trainers.recognition import NOT_METRICS, PROGRAMS, TRAINERS_STEP_KEYS
from grpotop.trainers.record import matches_any

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_LONGEST_NAME = 200
_LONGEST_LABEL = 40  # Longer text is a message or an answer, whatever words it has.


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """Split a name into lower-case words: `avg_responseLen` gives `avg`, `response` and `len`."""
    return tuple(word.lower() for word in _WORD.findall(name[:_LONGEST_NAME]))


def _has_any(name: str, wanted: frozenset[str]) -> bool:
    return not wanted.isdisjoint(words(name))


# Names that Hugging Face's trainer made usual, and that most scripts have taken over.

LOSS = "loss"
REWARD = "reward"
EPOCH = "epoch"
LEARNING_RATE = "learning_rate"
EVAL_PREFIX = "eval_"
TELLTALE_METRICS = frozenset({LOSS, "train/loss", "grad_norm", "reward_std"})
"""A file with one of these is a training log and not a data set, even if it has no step."""
NOISY_METRICS = ("grad_norm", LOSS, REWARD)
"""Metrics that vary so much between steps that a value identifies its row. The most reliable is first."""
RUNNING_TOTALS = ("num_tokens", EPOCH)
"""Metrics that only grow during a run, and so show how far it had got."""
UNREPEATED_METRICS = ("grad_norm", "num_tokens")
"""Metrics that in practice never have the same value at two steps, unless it is a round number."""

# The summary that closes a run.
RUNTIME = "train_runtime"
MEAN_LOSS = "train_loss"
STEPS_PER_SECOND = "train_steps_per_second"


def is_closing(row: Mapping[str, object]) -> bool:
    """Tell whether a row is the summary that Hugging Face's trainer logs after the last step.

    The summary has `train_runtime` and no `loss`. When tokens are counted, training rows have both.
    """
    return row.get(RUNTIME) is not None and row.get(LOSS) is None


# Steps.

_GLOBAL_STEP_KEYS = (*TRAINERS_STEP_KEYS, "global_step", "global_steps", "current_steps")
_PLAIN_STEP_KEYS = ("step", "Step", "train_step", "grpo_step")
TRACKER_STEP_KEY = "_step"
STEP_KEYS = (*_GLOBAL_STEP_KEYS, *_PLAIN_STEP_KEYS, TRACKER_STEP_KEY)
"""The names that always mean the step, the best first. Others are judged by their values too."""
OWN_STEP_KEYS = frozenset(STEP_KEYS) - {TRACKER_STEP_KEY}
"""The step names that a trainer writes itself, without the counter that a tracker or an export adds."""
STEP_LIMIT_KEYS = ("total_steps", "max_steps")

STEP_WORDS = ("step", "iteration", "iter", "itr")
"""A name that ends in one of these counts the iterations of a loop."""
WEAK_STEP_WORDS = ("steps", "update", "updates", "batch", "round", "rollout", "episode", "it", "generation")
"""These may count training steps, or something else, such as the `steps` that an episode took."""
STEP_COUNTERS = ("step", "iter", "update", "batch")
LOOP_COUNTERS = ("round", "rollout", "episode")
"""With `STEP_COUNTERS`, the words that a printed line may count, as in `Update 12`, the likeliest first."""
COUNTER_OF_WORD = {
    **{counter: counter for counter in (*STEP_COUNTERS, *LOOP_COUNTERS, EPOCH)},
    **dict.fromkeys(("iteration", "itr", "it"), "iter"),
    "ep": "episode",
}
"""Maps each spelling of a counter to its standard one, such as `itr` to `iter`."""
_INDEX_WORDS = frozenset({"idx", "index", "id", "num", "number", "no", "count"})
_NOT_COUNTER_WORDS = frozenset(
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
_UPDATE_COUNTER_WORDS = frozenset(
    {"optimizer", "optimiser", "optim", "opt", "micro", "grad", "gradient", "env", "total"}
)
_MOST_WORDS_IN_A_COUNTER = 3
_PLAIN_NAME = re.compile(r"[\w/. -]+")


class StepRank(IntEnum):
    """How surely a name means the training step. The lowest is the surest."""

    GLOBAL = auto()
    STEP = auto()
    LOOP = auto()
    UPDATE = auto()
    """It counts something finer than a step, such as `optimizer_step`."""
    TRACKER = auto()
    WEAK = auto()
    EPOCH = auto()


@lru_cache(maxsize=4096)
def step_rank(name: str) -> StepRank | None:
    """Say how surely a name means the step. Return None if it cannot."""
    if name == TRACKER_STEP_KEY:
        return StepRank.TRACKER
    if name in _GLOBAL_STEP_KEYS:
        return StepRank.GLOBAL
    if name in _PLAIN_STEP_KEYS:
        return StepRank.STEP

    counter_words = _counter_words(name)
    if not counter_words:
        return None
    if counter_words[-1] in STEP_WORDS:
        return StepRank.LOOP if _UPDATE_COUNTER_WORDS.isdisjoint(counter_words) else StepRank.UPDATE
    if counter_words[-1] in WEAK_STEP_WORDS:
        return StepRank.WEAK
    if counter_words == (EPOCH,):
        return StepRank.EPOCH
    return None


def _counter_words(name: str) -> tuple[str, ...]:
    """Return the words that say what a name counts, such as `batch` for `batch_idx`.

    The result is empty for a name that cannot be a counter, such as `max_steps` or `time_per_step`.
    """
    name_words = words(name)
    if name_words and name_words[-1] in _INDEX_WORDS:
        name_words = name_words[:-1]
    if len(name_words) > _MOST_WORDS_IN_A_COUNTER or not _PLAIN_NAME.fullmatch(name):
        return ()
    if not _NOT_COUNTER_WORDS.isdisjoint(name_words):
        return ()
    return name_words


def may_be_step(name: str) -> bool:
    return step_rank(name) is not None


# Times.

TIME_KEYS = ("_timestamp", "timestamp", "wall_time", "time", "recorded_at")
ELAPSED_TIME_KEY = "elapsed_time"
_MACHINE_METRIC = re.compile(
    "tim(?:e|ing)|second|duration|latency|gpu|cpu|mem|util|throughput", re.IGNORECASE
)
_TIMER_WORDS = frozenset({"time", "timing", "seconds"})
# A timer with one of these words has another unit, or is a statistic, so it is no part of one step.
_NOT_TIMER_WORDS = frozenset({"ms", "per", "ratio", "min", "max", "mean", "slowest", "total"})


def names_machine_metric(name: str) -> bool:
    """Tell whether a metric measures the machine, as a time or a memory does, and not what is learnt."""
    return bool(_MACHINE_METRIC.search(name))


def names_a_timer(name: str) -> bool:
    """Tell whether a metric is the time in seconds that some part of a step took."""
    return _has_any(name, _TIMER_WORDS) and not _has_any(name, _NOT_TIMER_WORDS)


# Rewards, scores and other signs of training.

REWARD_WORDS = frozenset({"reward", "rewards", "rew", "rwd"})
COMMONEST_TRAINING_WORDS = (REWARD, LOSS, "score", "acc")
"""A short list of words for metrics, so that searching a whole console for them is quick."""
_MEAN_WORDS = frozenset({"mean", "avg", "average"})
_MEASURE_WORDS = frozenset({"score", "scores", "return", "returns", "acc", "accuracy", "accuracies"})
_SCORE_WORDS = REWARD_WORDS | _MEASURE_WORDS | {"success", "correct", "pass", "win"}
_OPTIMISER_METRIC_WORDS = frozenset(
    {"loss", "losses", "grad", "kl", "entropy", "lr", "learning", "advantage", "adv"}
)
_SETTING_WORDS = frozenset({"lr", "learning", "coef", "weight"})
# Numbers cannot say what a reward function is for, so the words of its name are the only clue.
_OUTCOME_WORDS = frozenset(
    {"acc", "accuracy", "correct", "correctness", "exact", "em", "solved", "outcome", "success"}
)
_FORM_WORDS = frozenset(
    {"format", "formatting", "fmt", "tag", "tags", "xml", "xmlcount", "layout", "structure"}
)
_PENALTY_WORDS = frozenset(
    {"penalty", "penalties", "penalize", "punish", "punishment", "repetition", "overlong"}
)

_LENGTH_WORDS = frozenset({"length", "len", "brevity", "concise", "conciseness", "verbosity", "tokens"})
_REWARD_ENDING = re.compile(r"(?:_reward)?(?:_func|_fn)?$")


def without_reward_ending(name: str) -> str:
    """Drop an ending such as `_reward_func`, unless that is the whole name."""
    return _REWARD_ENDING.sub("", name) or name


def names_a_reward(name: str) -> bool:
    return _has_any(name, REWARD_WORDS)


def names_an_average(name: str) -> bool:
    return _has_any(name, _MEAN_WORDS)


def score_words(name: str) -> frozenset[str]:
    """Return the words of a name that say what kind of score it is."""
    return _SCORE_WORDS.intersection(words(name))


def names_a_score(name: str) -> bool:
    """Tell whether a name is that of a reward, or of another measure of how well a model does."""
    return _has_any(name, _SCORE_WORDS)


def names_an_optimiser_metric(name: str) -> bool:
    """Tell whether a name is that of an optimiser metric, such as a loss, a gradient norm or a KL."""
    return _has_any(name, _OPTIMISER_METRIC_WORDS)


def names_training(name: str) -> bool:
    """Tell whether a name is that of a score or an optimiser metric."""
    return names_a_score(name) or names_an_optimiser_metric(name)


def names_a_measurement(name: str) -> bool:
    """Tell whether a name is of something that training measures, unlike `learning_rate` or `kl_coef`."""
    return names_training(name) and not _has_any(name, _SETTING_WORDS)


def names_a_penalty(name: str) -> bool:
    return _has_any(name, _PENALTY_WORDS)


def names_form(name: str) -> bool:
    """Tell whether a reward component rewards the format of an answer, as `xmlcount_reward` does."""
    return _has_any(name, _FORM_WORDS)


@lru_cache(maxsize=256)
def names_the_outcome(name: str) -> bool:
    """Tell whether a reward component says that the task was solved."""
    if without_reward_ending(name).lower() == "answer":  # Beside other words, it says what is measured.
        return True
    return _has_any(name, _OUTCOME_WORDS) and not names_form(name) and not names_a_penalty(name)


def names_length(name: str) -> bool:
    """Tell whether a reward component rewards or punishes the length of an answer."""
    return _has_any(name, _LENGTH_WORDS)


@lru_cache(maxsize=256)
def possible_task_scores(components: tuple[str, ...]) -> tuple[str, ...]:
    """Pick the reward components that may score the task itself.

    Those are the ones named for the outcome, or else all that are not about form, length or a penalty.
    """
    outcomes = tuple(filter(names_the_outcome, components))
    if outcomes:
        return outcomes
    return tuple(
        name for name in components if not (names_form(name) or names_length(name) or names_a_penalty(name))
    )


# The names of scripts, functions and consoles.

LAUNCHERS = ("torchrun", "accelerate", "deepspeed")
"""The programs that start a training script on several GPUs."""
_LETTERS = re.compile("[a-z]+")
_TRAINING_PROGRAM_WORD = re.compile(
    "|".join((r"(?:train|finetun|ppo|dapo|rloo|grpo(?!top))\w*", r"\w*grpo", "rlhf", "sft", *PROGRAMS))
)


def program_words(text: str) -> list[str]:
    """Split a command or the name of a script into runs of letters, in lower case."""
    return _LETTERS.findall(text.lower())


def names_a_training_program(text: str) -> bool:
    """Tell whether the name of a script, a function or a command suggests training, as `run_grpo.py` does."""
    return any(map(_TRAINING_PROGRAM_WORD.fullmatch, program_words(text)))


# Evaluations.

_SURE_EVALUATION_WORDS = frozenset({"eval", "evaluation", "evaluate", "validation"})
_EVALUATION_PREFIXES = _SURE_EVALUATION_WORDS | {"val", "test"}
EVALUATION_WORDS = _EVALUATION_PREFIXES | {"valid", "dev"}
_EVALUATED_WORDS = REWARD_WORDS | _MEASURE_WORDS | {LOSS}
_AVERAGE_WORDS = _MEAN_WORDS | {"total", "std"}
_SEPARATOR = re.compile(r"([_/ -])")
_EPOCH_METRIC = re.compile(rf"(?:train/|training/)?{EPOCH}", re.IGNORECASE)
_KIND_WORDS = frozenset({"split", "mode", "phase", "type", "event", "stage", "kind", "set", "prefix", "tag"})
_EVALUATION_FLAG = re.compile("(?:is_)?(?:eval|evaluation|val|validation)")


def is_evaluation_word(text: str) -> bool:
    """Tell whether a short label, such as a split or a file's name, says that it is an evaluation."""
    return len(text) < _LONGEST_LABEL and _has_any(text, EVALUATION_WORDS)


@lru_cache(maxsize=4096)
def is_evaluation(metric: str) -> bool:
    """Tell whether a metric's name says that it is measured on held-out data.

    Once a run's trainer is known, `Roles.evaluations` has the answer, with that trainer's exceptions.
    """
    # The separators are kept, so `valid/length` gives "valid", "/" and "length".
    parts = _SEPARATOR.split(metric.lower())
    if len(parts) == 1:
        return False
    if parts[0] in _EVALUATION_PREFIXES or "/eval/" in metric:
        return True
    if parts[0] in EVALUATION_WORDS:
        # `valid/length` and `valid_reward` are evaluations, but `valid_actions` and `dev_mem` are not.
        return parts[1] == "/" or _is_plain_measure(words(metric)[1:])
    # `reward_eval` and `loss/val` are evaluations. `loss_val` may be a value, and `reward/test` a component.
    ends_as_evaluation = parts[-1] in _SURE_EVALUATION_WORDS or parts[-2:] == ["/", "val"]
    return ends_as_evaluation and _is_plain_measure(words(metric)[:-1])


def _is_plain_measure(name_words: Iterable[str]) -> bool:
    """Tell whether some words name a reward, a score or a loss, and nothing more."""
    other_words = set(name_words) - _AVERAGE_WORDS
    return bool(other_words) and other_words <= _EVALUATED_WORDS


@lru_cache(maxsize=4096)
def is_training_metric(metric: str) -> bool:
    """Tell whether a metric is logged only by training steps, so is neither an evaluation nor the epoch.

    The epoch is excluded because evaluation rows have it too.
    """
    return not is_evaluation(metric) and not _EPOCH_METRIC.fullmatch(metric)


def is_kind_word(key: str) -> bool:
    """Tell whether a field's whole name is one word for a kind of row, such as `split` or `mode`."""
    return len(words(key)) == 1 and words(key)[0] in _KIND_WORDS


def kind_keys(keys: Iterable[str]) -> list[str]:
    """Pick the fields that may mark a row as an evaluation, such as `data_split` or `is_eval`."""
    return [
        key for key in keys if _KIND_WORDS.intersection(words(key)[-1:]) or _EVALUATION_FLAG.fullmatch(key)
    ]


def marks_evaluation(key: str, cell: object) -> bool:
    """Tell whether a field from `kind_keys` marks an evaluation, as `split="val"` or `is_eval=True` does."""
    if not _EVALUATION_FLAG.fullmatch(key):
        return isinstance(cell, str) and is_evaluation_word(cell)
    if isinstance(cell, float) and not key.startswith("is_"):
        return False  # In a column that is only called `val`, 1.0 is a value.
    return cell in (True, "True", "true")


def as_evaluation(row: Mapping[str, object]) -> dict[str, object]:
    """Put `eval_` before an evaluation's metrics, so that its `reward` is not the training reward."""
    return {key if _needs_no_eval_prefix(key) else EVAL_PREFIX + key: cell for key, cell in row.items()}


def _needs_no_eval_prefix(key: str) -> bool:
    """Tell whether a field is a time, a step, a step limit, the epoch, or already named as an evaluation."""
    return key in TIME_KEYS or key in STEP_LIMIT_KEYS or not is_training_metric(key) or may_be_step(key)


# Names that trackers and their exports add.


@lru_cache(maxsize=4096)
def is_metric(name: str) -> bool:
    """Tell whether a name in a tracker is a real metric, that is, in no trainer's `not_metrics`."""
    return not matches_any(name, NOT_METRICS)


def from_table_heading(heading: str) -> str:
    """Convert a heading of Hugging Face's notebook table, such as `Training Loss`, to the metric's name."""
    if heading == "Training Loss":
        return LOSS
    if heading == "Validation Loss":
        return EVAL_PREFIX + LOSS
    return heading.replace(" / ", "/")
