"""The names of a sample's fields, and the shapes that dumps keep them in, all brought to one flat row."""

from collections.abc import Iterable

from grpotop.interpret.sample_fields import (
    COMPLETION_KEYS,
    NESTED_SCORE_KEYS,
    PROMPT_KEYS,
    TOTAL_KEYS,
    TRUTH_KEYS,
)
from grpotop.parsing import Row, as_number


def first_of(row: Row, names: Iterable[str]) -> object:
    for name in names:
        if (cell := row.get(name)) is not None:
            return cell
    return None


def flattened(row: Row) -> list[Row]:
    """A row for each sample, with its prompt, its completion and its scores at the top."""
    if isinstance(traces := row.get("traces"), list):
        return [_from_trace(trace) for trace in traces if isinstance(trace, dict)]
    if "nodes" in row:
        return [_from_trace(row)]
    if isinstance(texts := first_of(row, ("completions", "responses")), list):
        return _from_group(row, texts)
    for key in NESTED_SCORE_KEYS:
        if isinstance(cell := row.get(key), dict):
            row = {**cell, **{name: value for name, value in row.items() if name != key}}
        elif isinstance(cell, list) and len(cell) == 1:
            row[key] = cell[0]
    if first_of(row, COMPLETION_KEYS) is None:
        row = {**row, **_split_conversation(row)}
    return [row]


def _from_group(row: Row, texts: list[object]) -> list[Row]:
    """One prompt, with a list of completions and a list of each score."""
    lists = {key: cell for key, cell in row.items() if isinstance(cell, list) and key not in PROMPT_KEYS}
    lists = {key: cell for key, cell in lists.items() if len(cell) == len(texts)}
    return [
        {**row, **{key: cell[index] for key, cell in lists.items()}, COMPLETION_KEYS[0]: text}
        for index, text in enumerate(texts)
    ]


def _split_conversation(row: Row) -> Row:
    """All that comes before the model's first turn is the prompt."""
    messages = row.get("content", row.get("messages"))
    if isinstance(messages, list) and len(messages) == 1 and isinstance(messages[0], list):
        messages = messages[0]
    if isinstance(messages, list):
        replies = (
            index
            for index, one in enumerate(messages)
            if isinstance(one, dict) and one.get("role") == "assistant"
        )
        start = next(replies, 1)
        return {PROMPT_KEYS[0]: messages[:start], COMPLETION_KEYS[0]: messages[start:]}
    # A summary of turns has no text but what its environment logs.
    steps = row.get("steps")
    turns = [turn for turn in steps if isinstance(turn, dict)] if isinstance(steps, list) else []
    logs = [pair for turn in turns if isinstance(turn.get("logs"), dict) for pair in turn["logs"].items()]
    scores = {
        name: value
        for turn in turns
        if isinstance(turn.get("metrics"), dict)
        for name, value in turn["metrics"].items()
    }
    said = [{"role": name, "content": text} for name, text in logs if name not in PROMPT_KEYS]
    return {**scores, **{name: text for name, text in logs if name in PROMPT_KEYS}, COMPLETION_KEYS[0]: said}


def _from_trace(trace: Row) -> Row:
    """A graph of messages, and each reward with its weight."""
    nodes, rewards = trace.get("nodes"), trace.get("rewards")
    messages = (
        [node.get("message") for node in nodes if isinstance(node, dict)] if isinstance(nodes, list) else []
    )
    row, total = _split_conversation({"messages": messages}), 0.0
    for name, reward in rewards.items() if isinstance(rewards, dict) else ():
        score, weight = (
            (reward.get("score"), reward.get("weight", 1)) if isinstance(reward, dict) else (reward, 1)
        )
        row[name], total = score, total + (as_number(score) or 0) * (as_number(weight) or 0)
    task = trace.get("task")
    data = task.get("data") if isinstance(task, dict) else None
    return {
        **row,
        TOTAL_KEYS[0]: total,
        TRUTH_KEYS[0]: first_of(data, TRUTH_KEYS) if isinstance(data, dict) else None,
    }
