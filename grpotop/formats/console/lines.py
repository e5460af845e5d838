"""The shapes of metrics lines and progress bars on a console.

Model output shares the console and can imitate them. So a line counts only if it parses to its end,
and nothing stands before it but what loggers, Ray and progress bars put there.
"""

import ast
import re
import warnings
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

import orjson

from grpotop.console_text import without_escapes
from grpotop.formats.console.prefixes import cleaned, is_only_prefixes, may_precede_metrics
from grpotop.parsing import Row, clock_seconds
from grpotop.trainers import TRAINERS
from grpotop.trainers.record import Counts

DICT_OPENINGS = ("{'loss': ", "{'eval_", "{'train_runtime': ")
"""How the rows that Hugging Face's trainer prints begin. Other dicts are rows only with a `_DICT_KEY`."""
_DICT_KEY = re.compile(r"'(?:epoch|learning_rate|global_step|step)': ")
_PAIRS_LABELS = [re.compile(one.console.pairs_label) for one in TRAINERS if one.console.pairs_label]
_DICT_LABELS = {
    re.compile(f"{label.pattern}$"): label for one in TRAINERS for label in one.console.dict_labels
}
_BAR = re.compile(
    r"%\|[^|]*\| *(?P<step>\d{1,12})/(?P<total>\d{1,12}) \[(?P<elapsed>[\d:]+)<[^,\]]*, *"
    r"(?:(?P<rate>\d+(?:\.\d+)?)|\?) ?(?P<unit>\w*/\w+)[^\]]*\] *(?P<nested>\x1b\[A)?"
)
_BAR_LABELS = "|".join(one.console.bar_label for one in TRAINERS if one.console.bar_label)
_TRAINING_LABEL = re.compile(rf"(?:Train(?:ing)?(?: Progress)?|{_BAR_LABELS}): *$")
_WRAPPED = re.compile(r"(?:np\.\w+|tensor)\(([^,()]*)[^()]*\)")
_PAIR = re.compile(
    r"(?P<name>(?:(?! - |pid=)[^:]){1,200}):(?P<wrapper>(?:np\.\w+|tensor)\()?"
    r"(?P<value>-?(?:\d+(?:\.\d+)?(?:e[-+]\d\d)?|nan|inf)|True|False)(?(wrapper)[^()]*\))(?P<more> - )?"
)
_NAME_WITH_VALUE = re.compile(r":-?\d")
# What another process or thread may write before a dict's line has ended.
_INTRUDER = re.compile(r" *(?:\(\w[^()]*pid=|\[rank\d|INFO |WARNING |\{'|[^|]{0,60}\d%\|)")
_NOT_JSON = re.compile(r"(?<=: )(None|True|False|nan|-?inf)(?=[,}])")
_AS_JSON = {"None": "null", "True": "true", "False": "false"}
_MAX_PARSED_CHARACTERS = 1 << 20

# A bad escape in a printed string must not make Python's parser write to the user's terminal.
warnings.filterwarnings("ignore", module="<console log>")


class Shape(Enum):
    PAIRS = auto()
    """A step, and then `name:value - name:value`."""
    LABELLED_DICT = auto()
    TRAINER_DICT = auto()
    """A dict printed by Hugging Face's trainer."""


@dataclass(frozen=True)
class MetricsLine:
    shape: Shape
    row: Row | None
    """None where the line has the right beginning, and is damaged."""
    step: int | None = None
    counts: Counts = Counts.STEPS
    rest: str = ""
    """Other output that landed on its end. The last value may have been cut."""


@dataclass(frozen=True)
class BarLine:
    step: int
    total: int
    elapsed_seconds: float
    seconds_per_step: float | None
    labelled: bool
    """Whether it calls itself the training bar."""


def parse_line(line: str) -> MetricsLine | None:
    line = cleaned(line).rstrip(" \t\0")
    brace = line.find("{'")
    for pattern in _PAIRS_LABELS:
        match = pattern.search(line, 0, len(line) if brace < 0 else brace)
        if match and may_precede_metrics(line[: match.start()]) and "/" in line[match.end() :]:
            text = line[match.end() :]
            row, rest = (row, "") if (row := _pairs_row(text)) else _leading_pairs(text)
            return MetricsLine(Shape.PAIRS, row, int(match[1]), rest=rest)
    if brace < 0:
        return None
    before, text, rest = line[:brace], line[brace:], ""
    if (end := text.find("}") + 1) and _INTRUDER.match(text, end):
        text, rest = text[:end], text[end:]
    for pattern, label in _DICT_LABELS.items():
        if (match := pattern.search(before[-60:])) and may_precede_metrics(before.removesuffix(match[0])):
            row = dict_row(text)
            if label.distinctive or (row and any("/" in key for key in row)):
                return MetricsLine(Shape.LABELLED_DICT, row, int(match[1]), label.counts, rest)
            return None
    opens_as_trainers = text.startswith(DICT_OPENINGS)
    if (opens_as_trainers or _DICT_KEY.search(text)) and may_precede_metrics(before):
        row = dict_row(text)
        return MetricsLine(Shape.TRAINER_DICT, row, rest=rest) if row or opens_as_trainers else None
    return None


def parse_bar(line: str) -> BarLine | None:
    """A bar that could be the trainer's: not nested under another, and not named for another task."""
    start = line.find("%|", 0, 2048)
    labelled = _calls_itself_training(line[:start].rstrip("0123456789")) if start >= 0 else None
    match = None if labelled is None else _BAR.match(line, start)
    if not match or match["nested"]:
        return None
    rate = float(match["rate"] or 0)
    seconds_per_step = (rate if match["unit"].startswith("s/") else 1 / rate) if rate else None
    elapsed_seconds = clock_seconds(match["elapsed"])
    return BarLine(int(match["step"]), int(match["total"]), elapsed_seconds, seconds_per_step, bool(labelled))


@lru_cache(maxsize=64)
def _calls_itself_training(before: str) -> bool | None:
    """None if what stands before a bar names another task."""
    before = without_escapes(before)
    label = _TRAINING_LABEL.search(before)
    return bool(label) if is_only_prefixes(before[: label.start()] if label else before) else None


def unwrapped(text: str) -> str:
    """With plain numbers for numpy's and torch's."""
    return _WRAPPED.sub(r"\1", text) if "(" in text else text


def _pairs_row(text: str) -> Row | None:
    row: Row = {}
    for pair in unwrapped(text).split(" - "):
        name, _, value = pair.rpartition(":")
        if (
            name in row or "pid=" in name or (":" in name and _NAME_WITH_VALUE.search(name))
        ):  # Two lines that have run together.
            return None
        try:
            row[name] = float(value)
        except ValueError:
            if value not in ("True", "False"):
                return None
            row[name] = value == "True"
    return None if "" in row else row


def _leading_pairs(text: str) -> tuple[Row | None, str]:
    """The pairs as far as they go, and what follows."""
    row: Row = {}
    position = 0
    while (pair := _PAIR.match(text, position)) and pair["name"] not in row:
        row[pair["name"]] = float({"True": 1, "False": 0}.get(pair["value"], pair["value"]))
        position = pair.end()
        if not pair["more"]:
            break
    rest = text[position:]
    if row and rest[:1] in "0123456789.e":  # Its digits and the value's have run together.
        row.popitem()
    return row or None, rest


def dict_row(text: str) -> Row | None:
    """A printed dict of numbers is JSON but for its quotes and a few words."""
    if '"' not in text:
        plain = unwrapped(text)
        plain = _NOT_JSON.sub(lambda word: _AS_JSON.get(word[0], f'"{word[0]}"'), plain)
        try:
            row: Row = orjson.loads(plain.replace("'", '"'))
        except orjson.JSONDecodeError:
            pass
        else:
            return row
    if len(text) > _MAX_PARSED_CHARACTERS:
        return None
    try:
        tree = ast.parse(text, "<console log>", "eval").body  # A syntax tree; nothing is evaluated.
        found = _literal(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return found if isinstance(found, dict) else None


def _literal(node: ast.expr) -> object:
    match node:
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {str(key.value): _literal(value) for key, value in pairs if isinstance(key, ast.Constant)}
        case ast.Constant(value):
            return value
        case ast.Name("nan" | "inf" as name):
            return float(name)
        case ast.UnaryOp(ast.USub(), operand) if isinstance(amount := _literal(operand), int | float):
            return -amount
        case ast.Call(args=[first, *_]):
            return _literal(first)
    return None
