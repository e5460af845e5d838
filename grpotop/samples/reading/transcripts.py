"""Reads plain text, or chat messages with reasoning and tool calls, as a list of turns."""

from collections.abc import Sequence

from grpotop.model.sample import Turn
from grpotop.parsing import parse_json
from grpotop.samples.reading.masking import masked_text

_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_STARTS_OF_ENCODED_MESSAGES = ('[{"role"', '{"role"', '{"type":"', '[{"content"', '{"content"')
_CONTENT_TYPES = ("text", "image", "video")
# The value is our own choice.
_MAX_DEPTH = 8  # Real messages nest three deep, so this only guards against malformed input.


def turns_of(cell: object) -> tuple[Turn, ...]:
    """Read a prompt or a completion as a list of turns, with any API keys masked."""
    if _is_plain(cell):
        return (Turn("", masked_text(str(cell))),)
    return tuple(Turn(turn.label, masked_text(turn.text)) for turn in _turns(cell, depth=0))


def unmasked_text(cell: object) -> str:
    """Read a completion that is only to be measured, which spares the search for keys."""
    return str(cell) if _is_plain(cell) else text_of(_turns(cell, depth=0))


def text_of(turns: Sequence[Turn]) -> str:
    return "\n\n".join([turn.text for turn in turns])


def plain_text(cell: object) -> str:
    """Read a prompt or a completion as one string, with any API keys masked."""
    if _is_plain(cell):
        return masked_text(str(cell))
    return text_of(turns_of(cell))


def _is_plain(cell: object) -> bool:
    """Tell whether a cell is ordinary text, rather than messages or a string of JSON-encoded messages."""
    return isinstance(cell, str) and not cell.startswith(_STARTS_OF_ENCODED_MESSAGES)


def _turns(value: object, depth: int) -> list[Turn]:
    """Read a text, a message, a part of a message's content, or a list of any of these."""
    match _decoded_messages(value):
        case None:
            return []
        case _ if depth > _MAX_DEPTH:
            return [Turn("", "…")]
        case list(parts):
            return [turn for part in parts for turn in _turns(part, depth + 1)]
        case {"role": role, **fields}:
            return _turns_of_message(str(role), fields, depth)
        case {"text": str(text)}:
            return [Turn("", text)]
        case {"thinking": str(text)}:
            return [Turn("reasoning", text)]
        case {"type": str(kind)}:
            return [Turn("", f"[{kind}]")]
        case other:
            return [Turn("", str(other))]


def _decoded_messages(value: object) -> object:
    """Parse a string of JSON-encoded messages, and return any other value unchanged.

    A parquet dump encodes messages as JSON when their keys differ, either as a whole list or one by one.
    """
    if not isinstance(value, str) or _is_plain(value):
        return value
    parsed = parse_json(value)
    first = parsed
    if isinstance(parsed, list) and parsed:
        first = parsed[0]
    if isinstance(first, dict) and ("role" in first or first.get("type") in _CONTENT_TYPES):
        return parsed
    return value


def _turns_of_message(role: str, fields: dict[object, object], depth: int) -> list[Turn]:
    """Convert one chat message to turns: its reasoning, then its content, and then its tool calls."""
    speaker = role
    if role == "tool" and fields.get("name"):
        speaker = f"result of {fields['name']}"

    turns = _reasoning(fields)
    parts = _turns(fields.get("content"), depth + 1)
    turns += [part for part in parts if part.label]
    text_content = "\n".join(part.text for part in parts if not part.label)
    if text_content:
        turns.append(Turn(speaker, text_content))
    calls = _parsed_if_json(fields.get("tool_calls"))
    if isinstance(calls, list):
        turns += [Turn("tool call", _call_text(call)) for call in calls]
    return turns or [Turn(speaker, "")]


def _reasoning(fields: dict[object, object]) -> list[Turn]:
    for key in _REASONING_KEYS:
        if fields.get(key):
            return [Turn("reasoning", str(fields[key]))]
    return []


def _call_text(call: object) -> str:
    """Format a tool call as `name(argument=value)`."""
    call = _parsed_if_json(call)
    if not isinstance(call, dict):
        return str(call)
    function = call.get("function") or call
    if not isinstance(function, dict):
        return str(call)
    name = function.get("name", "?")
    return f"{name}({_arguments_text(function.get('arguments'))})"


def _arguments_text(arguments: object) -> str:
    arguments = _parsed_if_json(arguments)
    if not isinstance(arguments, dict):
        return str(arguments or "")
    pairs = []
    for name, value in arguments.items():
        if isinstance(value, str):
            pairs.append(f'{name}="{value}"')  # Unlike `repr`, this lets code keep its line ends.
        elif value is not None:
            pairs.append(f"{name}={value}")
    return ", ".join(pairs)


def _parsed_if_json(value: object) -> object:
    if not isinstance(value, str):
        return value
    parsed = parse_json(value)
    return value if parsed is None else parsed
