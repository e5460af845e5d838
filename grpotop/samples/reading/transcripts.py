"""Plain text, or chat messages with reasoning and tool calls, as a list of turns."""

from grpotop.model.sample import Turn
from grpotop.parsing import parse_json
from grpotop.samples.reading.masking import masked_text

_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_MAX_DEPTH = 8


def turns_of(value: object) -> list[Turn]:
    """Read a prompt or a completion as turns, with any keys in it masked."""
    return [Turn(turn.label, masked_text(turn.text)) for turn in _turns(value, 0)]


def _turns(value: object, depth: int) -> list[Turn]:
    match _decoded(value):
        case None:
            return []
        case _ if depth > _MAX_DEPTH:
            return [Turn("", "…")]
        case list(parts):
            return [turn for part in parts for turn in _turns(part, depth + 1)]
        case {"role": role, **rest}:
            return _message(str(role), rest, depth)
        case {"text": str(text)}:
            return [Turn("", text)]
        case {"thinking": str(text)}:
            return [Turn("reasoning", text)]
        case {"type": str(kind)}:
            return [Turn("", f"[{kind}]")]
        case other:
            return [Turn("", str(other))]


def text_of(turns: list[Turn]) -> str:
    return turns[0].text if len(turns) == 1 else "\n\n".join(turn.text for turn in turns)


def _decoded(value: object) -> object:
    """Messages with unlike keys are stored as JSON in a string, whole or one by one."""
    if isinstance(value, str) and value.startswith(
        ('[{"role"', '{"role"', '{"type":"', '[{"content"', '{"content"')
    ):
        found = parse_json(value)
        first = found[0] if isinstance(found, list) and found else found
        if isinstance(first, dict) and ("role" in first or first.get("type") in ("text", "image", "video")):
            return found
    return value


def _message(role: str, fields: dict[object, object], depth: int) -> list[Turn]:
    turns = [Turn("reasoning", str(fields[key])) for key in _REASONING_KEYS if fields.get(key)][:1]
    label = f"result of {fields['name']}" if role == "tool" and fields.get("name") else role
    parts = _turns(fields.get("content"), depth + 1)
    turns += [part for part in parts if part.label]
    if said := "\n".join(part.text for part in parts if not part.label):
        turns.append(Turn(label, said))
    calls = fields.get("tool_calls")
    calls = parse_json(calls) if isinstance(calls, str) else calls
    turns += [Turn("tool call", _call_text(call)) for call in (calls if isinstance(calls, list) else ())]
    return turns or [Turn(label, "")]


def _call_text(call: object) -> str:
    """`name(argument=value)`."""
    call = parse_json(call) or call if isinstance(call, str) else call
    function = call.get("function") or call if isinstance(call, dict) else None
    if not isinstance(function, dict):
        return str(call)
    arguments = function.get("arguments")
    arguments = parse_json(arguments) or arguments if isinstance(arguments, str) else arguments
    if isinstance(arguments, dict):
        arguments = ", ".join(
            f"{name}={_literal(value)}" for name, value in arguments.items() if value is not None
        )
    return f"{function.get('name', '?')}({arguments or ''})"


def _literal(value: object) -> str:
    """Code that is passed to a tool keeps its line ends."""
    return f'"{value}"' if isinstance(value, str) else str(value)
