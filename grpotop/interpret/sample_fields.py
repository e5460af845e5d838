"""The names of a sample's fields, and the test for whether a row is a sample."""

from grpotop.interpret.vocabulary import STEP_WORDS, names_a_reward, words
from grpotop.parsing import Row
from grpotop.trainers import recognition

PROMPT_KEYS = (*recognition.PROMPT_COLUMNS, "prompt_text", "question", "query", "problem", "instruction")
COMPLETION_KEYS = (
    *recognition.COMPLETION_COLUMNS,
    "response",
    "generation",
    "completion_text",
    "response_text",
    "generated_text",
    "model_output",
)
ADVANTAGE_KEYS = recognition.ADVANTAGE_COLUMNS
TOTAL_KEYS = ("reward", *recognition.TOTAL_COLUMNS, "rewards")
TRUTH_KEYS = (*recognition.GROUND_TRUTH_COLUMNS, "ground_truth", "gold", "answer", "target", "label")
GROUP_KEYS = recognition.GROUP_COLUMNS
NESTED_SCORE_KEYS = (
    "rewards",
    "reward_components",
    "reward_breakdown",
    "scores",
    *recognition.NESTED_SCORE_COLUMNS,
)
"""Objects that hold a score for each reward function."""
COMPLETION_LIST_KEYS = ("completions", "responses")
"""Lists that hold all the completions of a group."""
TRACES_KEY = "traces"
"""A list that holds the trajectories of a group, each as a graph of messages."""
_CONVERSATION_KEYS = ("content", "messages")
TEXT_KEYS = frozenset({*PROMPT_KEYS, *COMPLETION_KEYS, *COMPLETION_LIST_KEYS, *_CONVERSATION_KEYS})
"""All the fields in which a row may keep its prompt or its completion."""
_TRAJECTORY_KEYS = (TRACES_KEY, "traj_idx")

_BOOKKEEPING_WORDS = frozenset(
    {
        *STEP_WORDS,
        *("epoch", "id", "idx", "index", "uid", "rank", "seed", "version", "time", "timestamp"),
        *("len", "length", "lengths", "tokens", "turns", "mask", "count", "num", "n"),
        *("entropy", "kl", "logprob", "logprobs", "logp", "temperature", "truncated", "finished"),
        *("advantage", "advantages", "gold", "answer"),
        *("difficulty", "level", "source", "category", "subject"),
    }
)
"""A sample's field with one of these words, such as `prompt_id` or `num_tokens`, is not a score."""


def may_be_reward_column(name: str) -> bool:
    """Tell whether a numeric field of a sample may be a score. A reward function can have almost any name."""
    return names_a_reward(name) or _BOOKKEEPING_WORDS.isdisjoint(words(name))


def holds_samples(row: Row) -> bool:
    """Tell whether a row has a prompt and a completion, a scored conversation, or an agent's trajectory."""
    if _has_text(row, PROMPT_KEYS) and _has_text(row, COMPLETION_KEYS + COMPLETION_LIST_KEYS):
        return True
    if isinstance(conversation_in(row), list) and any(map(names_a_reward, row)):
        return True
    return not row.keys().isdisjoint(_TRAJECTORY_KEYS)


def conversation_in(row: Row) -> object:
    """Return the cell in which a row would keep its prompt and completion as one list of messages."""
    return next((row[key] for key in _CONVERSATION_KEYS if key in row), None)


def _has_text(row: Row, keys: tuple[str, ...]) -> bool:
    return any(isinstance(row.get(key), str | list) for key in keys)
