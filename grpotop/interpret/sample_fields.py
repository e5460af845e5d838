"""The names of a sample's fields, and the test for whether a row is a sample."""

from grpotop.interpret.vocabulary import names_a_reward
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
_TRAJECTORY_KEYS = ("traces", "traj_idx")


def holds_samples(row: Row) -> bool:
    """Tell whether a row has a prompt and a completion, a scored conversation, or an agent's trajectory."""
    if _has_text(row, PROMPT_KEYS) and _has_text(row, COMPLETION_KEYS + COMPLETION_LIST_KEYS):
        return True
    is_conversation = isinstance(row.get("content", row.get("messages")), list)
    if is_conversation and any(map(names_a_reward, row)):
        return True
    return not row.keys().isdisjoint(_TRAJECTORY_KEYS)


def _has_text(row: Row, keys: tuple[str, ...]) -> bool:
    return any(isinstance(row.get(key), str | list) for key in keys)
