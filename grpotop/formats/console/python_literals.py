"""Parses numbers and dicts as Python prints them. Nothing is evaluated."""

import ast
import re
import warnings

import orjson

from grpotop.parsing import Row

_WRAPPED_NUMBER = re.compile(r"(?:np\.\w+|tensor)\(([^,()]*)(?:,[^()]*)?\)")
_NOT_JSON = re.compile(r"(?<=: )(None|True|False|nan|-?inf)(?=[,}])")
_AS_JSON = {
    "None": "null",
    "True": "true",
    "False": "false",
    "nan": '"nan"',
    "inf": '"inf"',
    "-inf": '"-inf"',
}
_MOST_PARSED_CHARACTERS = 1 << 20  # A syntax tree takes far more memory than its text. Our own choice.
_SOURCE_NAME = "<console log>"

# A bad escape in a printed string must not make Python's parser write to the user's terminal.
warnings.filterwarnings("ignore", module=_SOURCE_NAME)


def with_plain_numbers(text: str) -> str:
    """Turn `np.float64(0.5)` and `tensor(0.5, device='cuda:0')` into `0.5`."""
    if "(" not in text:
        return text
    return _WRAPPED_NUMBER.sub(r"\1", text)


def parse_dict(text: str) -> Row | None:
    """Parse a printed dict. Return None if the text is anything else."""
    row = _parse_as_json(text)
    if row is None:
        return _parse_as_python(text)
    return row


def _parse_as_json(text: str) -> Row | None:
    """Parse a dict by converting it to JSON, which is much faster than Python's parser.

    A dict of numbers differs from JSON only in its quotes and in words such as `None` and `nan`.
    """
    if '"' in text:
        return None
    json_text = _NOT_JSON.sub(lambda word: _AS_JSON[word[0]], with_plain_numbers(text)).replace("'", '"')
    try:
        value = orjson.loads(json_text)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def _parse_as_python(text: str) -> Row | None:
    if len(text) > _MOST_PARSED_CHARACTERS:
        return None
    try:
        value = _value_of(ast.parse(text, _SOURCE_NAME, "eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, dict) else None


def _value_of(node: ast.expr) -> object:
    """Return the dict, number or text that a syntax tree spells out, and None for anything else."""
    match node:
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {str(key.value): _value_of(value) for key, value in pairs if isinstance(key, ast.Constant)}
        case ast.Constant(value):
            return value
        case ast.Name("nan" | "inf" as name):
            return float(name)
        case ast.UnaryOp(ast.USub(), operand):
            amount = _value_of(operand)
            return -amount if isinstance(amount, int | float) else None
        case ast.Call(args=[wrapped, *_]):  # Such as `np.float64(0.5)`.
            return _value_of(wrapped)
    return None
