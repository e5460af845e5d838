"""Converts the various row layouts of dumps to one layout: a flat row for each sample."""

from collections.abc import Iterable
from typing import Any

from grpotop.interpret.sample_fields import (
    COMPLETION_KEYS,
    COMPLETION_LIST_KEYS,
    NESTED_SCORE_KEYS,
    PROMPT_KEYS,
    TOTAL_KEYS,
    TRACES_KEY,
    TRUTH_KEYS,
    conversation_in,
)
from grpotop.parsing import Row, as_number

# The column names that a flat row uses for values that had no column of their own.
_PROMPT = PROMPT_KEYS[0]
_COMPLETION = COMPLETION_KEYS[0]
_TOTAL = TOTAL_KEYS[0]
_TRUTH = TRUTH_KEYS[0]


def first_of(row: Row, names: Iterable[str]) -> object:
    """Return the value of the first of `names` that the row has and that is not None, or else None."""
    for name in names:
        cell = row.get(name)
        if cell is not None:
            return cell
    return None


def flattened(row: Row) -> list[Row]:
    """Return a flat row for each sample in a dump's row, with text and scores at the top level.

    The row may be a list of traces, one trace, a prompt with a list of completions, a single sample, a
    conversation, or the summaries of an agent's turns.
    """
    if isinstance(row.get(TRACES_KEY), list):
        return [_from_trace(trace) for trace in _objects_in(row[TRACES_KEY])]
    if "nodes" in row:
        return [_from_trace(row)]
    completions = first_of(row, COMPLETION_LIST_KEYS)
    if isinstance(completions, list):
        return _from_group(row, completions)

    row = _with_scores_lifted(row)
    if first_of(row, COMPLETION_KEYS) is not None:
        return [row]
    messages = conversation_in(row)
    if isinstance(messages, list):
        return [{**row, **_from_conversation(messages)}]
    return [{**row, **_from_turn_summaries(_objects_in(row.get("steps")))}]


def is_flat(row: Row) -> bool:
    """Tell whether `flattened` would return this row as it is, and any other with the same types of cell."""
    if any(isinstance(row.get(key), list) for key in NESTED_SCORE_KEYS):
        return False
    flat_rows = flattened(row)
    return len(flat_rows) == 1 and flat_rows[0] is row


def _with_scores_lifted(row: Row) -> Row:
    """Move nested scores to the top level.

    For example, `{"rewards": {"format": 1}}` becomes `{"format": 1}`, and `{"rewards": [1]}` becomes
    `{"rewards": 1}`.
    """
    for key in NESTED_SCORE_KEYS:
        cell = row.get(key)
        if isinstance(cell, dict):
            other_cells = {name: value for name, value in row.items() if name != key}
            row = {**cell, **other_cells}
        elif isinstance(cell, list) and len(cell) == 1:
            row = {**row, key: cell[0]}
    return row


def _from_group(row: Row, completions: list[object]) -> list[Row]:
    """Split a row that has one prompt, a list of completions, and a list of each score."""
    columns = {}
    for key, cell in row.items():
        if isinstance(cell, list) and len(cell) == len(completions) and key not in PROMPT_KEYS:
            columns[key] = cell
    rows = []
    for index, completion in enumerate(completions):
        own_cells = {key: cells[index] for key, cells in columns.items()}
        rows.append({**row, **own_cells, _COMPLETION: completion})
    return rows


def _from_conversation(messages: list[object]) -> Row:
    """Split a conversation at the assistant's first turn, into a prompt and a completion."""
    if len(messages) == 1 and isinstance(messages[0], list):
        messages = messages[0]  # It was written as a batch of one.
    prompt_length = 1  # If no message is marked as the assistant's, the first one is the prompt.
    for index, message in enumerate(messages):
        if isinstance(message, dict) and message.get("role") == "assistant":
            prompt_length = index
            break
    return {_PROMPT: messages[:prompt_length], _COMPLETION: messages[prompt_length:]}


def _from_turn_summaries(turns: list[Row]) -> Row:
    """Merge an agent's turns into one row: scores from their `metrics`, and text from their `logs`."""
    row: Row = {}
    messages = []
    for turn in turns:
        row.update(_as_object(turn.get("metrics")))
        for name, text in _as_object(turn.get("logs")).items():
            if name in PROMPT_KEYS:
                row[name] = text
            else:
                messages.append({"role": name, "content": text})
    return {**row, _COMPLETION: messages}


def _from_trace(trace: Row) -> Row:
    """Flatten a trace, which has a graph of messages, a task, and each reward with its weight."""
    row = _from_conversation([node.get("message") for node in _objects_in(trace.get("nodes"))])
    total = 0.0
    for name, reward in _as_object(trace.get("rewards")).items():
        if not isinstance(reward, dict):
            reward = {"score": reward}
        row[name] = reward.get("score")
        weight = as_number(reward.get("weight", 1)) or 0
        total += weight * (as_number(row[name]) or 0)
    task = _as_object(trace.get("task"))
    truth = first_of(_as_object(task.get("data")), TRUTH_KEYS)
    return {**row, _TOTAL: total, _TRUTH: truth}


def _as_object(cell: object) -> dict[str, Any]:
    """Return a cell if it is a dict, and otherwise an empty dict."""
    return cell if isinstance(cell, dict) else {}


def _objects_in(cell: object) -> list[Row]:
    """Return the dicts in a cell if it is a list, and otherwise an empty list."""
    if not isinstance(cell, list):
        return []
    return [item for item in cell if isinstance(item, dict)]
