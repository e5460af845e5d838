"""Parses the lines of metrics that known trainers print.

Model output shares the console and can imitate them. So a line counts only if it parses to its end, and
nothing stands before it but what launchers, loggers and progress bars put there.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from grpotop.formats.console.prefixes import cleaned, may_precede_metrics, starts_with_prefix
from grpotop.formats.console.python_literals import parse_dict, with_plain_numbers
from grpotop.formats.console.scanning import Triggers
from grpotop.interpret.vocabulary import EPOCH, EVAL_PREFIX, LEARNING_RATE, LOSS, OWN_STEP_KEYS, RUNTIME
from grpotop.parsing import Row
from grpotop.trainers.recognition import DICT_LABELS, PAIRS_LABELS
from grpotop.trainers.record import Counts, Trainer
from grpotop.trainers.trl import TRL

_PAIRS_LABELS = {re.compile(label): trainer for label, trainer in PAIRS_LABELS.items()}
_ANY_PAIRS_LABEL = "|".join(PAIRS_LABELS)
_DICT_LABELS = {re.compile(f"{label.pattern}$"): label for label in DICT_LABELS}
_LONGEST_DICT_LABEL = 60

METRICS_TRIGGERS = Triggers(
    r"\{'[^'\n]{1,200}': '?(?:[-\d]|n[ap]|None|inf|tensor|True|False)", _ANY_PAIRS_LABEL
)

# A dict with no label may be a row of Hugging Face's trainer if it begins like one, or has one of these keys.
_TRAINING_ROW_OPENING = f"{{'{LOSS}': "
_ROW_OPENINGS = (_TRAINING_ROW_OPENING, f"{{'{EVAL_PREFIX}", f"{{'{RUNTIME}': ")
_ROW_KEY = re.compile(f"'(?:{'|'.join(map(re.escape, (EPOCH, LEARNING_RATE, *sorted(OWN_STEP_KEYS))))})': ")

_ROW_START = re.compile(f"{re.escape(_TRAINING_ROW_OPENING)}|(?<![_/])(?:{_ANY_PAIRS_LABEL})")
_LOGGER_DICT_OR_BAR = re.compile(r"INFO |WARNING |\{'|[^|]{0,60}\d%\|")
_MOST_ROWS_ON_A_LINE = 16  # Our own choice. It bounds the work that one line can cause.

_PAIR = re.compile(
    r"(?P<name>(?:(?! - |pid=)[^:]){1,200}):(?P<wrapper>(?:np\.\w+|tensor)\()?"
    r"(?P<value>-?(?:\d+(?:\.\d+)?(?:e[-+]\d\d)?|nan|inf)|True|False)"
    r"(?(wrapper)(?:,[^()]*)?\))(?P<more> - )?"
)
_COLON_AND_NUMBER = re.compile(r":-?\d")
_BOOLEANS = {"True": 1.0, "False": 0.0}


class Form(Enum):
    PAIRS = auto()
    """A step, and then `name:value - name:value`."""
    LABELLED_DICT = auto()
    """A step, and then a dict."""
    BARE_DICT = auto()
    """A dict alone, as Hugging Face's trainer prints it."""


class TrainerLine(Struct, frozen=True):
    form: Form
    trainer: Trainer
    """The trainer that prints such lines."""
    row: Row | None
    """None if the line has the right beginning, but is damaged."""
    step: int | None = None
    counts: Counts = Counts.STEPS
    rest: str = ""
    """Other output that was written onto the end of the line. The row's last value may be cut short."""


def parse_trainer_lines(text: str) -> Iterator[TrainerLine]:
    """Yield each row on a line.

    There can be several, because a resumed job appends its first row to a killed job's partial line.
    """
    for _ in range(_MOST_ROWS_ON_A_LINE):
        line = parse_trainer_line(text)
        if line is None:
            return
        yield line
        if line.row is not None and not line.rest:
            return
        # The row was damaged or interrupted. Go on from the last row that starts on the line, or else from
        # the text that interrupted it.
        row_starts = [match.start() for match in _ROW_START.finditer(text)]
        text = text[row_starts[-1] :] if len(row_starts) > 1 else line.rest


def parse_trainer_line(text: str) -> TrainerLine | None:
    """Parse the first row on a line. Return None if the line is not in any known trainer's format."""
    text = cleaned(text).rstrip(" \t\0")
    before, brace, after = text.partition("{'")
    line = _parse_pairs_line(text, label_ends_by=len(before))
    if line or not brace:
        return line
    return _parse_dict_line(before, brace + after)


def _parse_pairs_line(text: str, label_ends_by: int) -> TrainerLine | None:
    """Parse a line such as `step:12 - actor/kl:0.01 - critic/score:0.5`.

    The `step:12 - ` label must end by the index `label_ends_by`, so that it is not inside a dict.
    """
    for pattern, trainer in _PAIRS_LABELS.items():
        label = pattern.search(text, 0, label_ends_by)
        if not label:
            continue
        pairs = text[label.end() :]
        if "/" in pairs and may_precede_metrics(text[: label.start()]):
            row = _parse_clean_pairs(pairs)
            rest = ""
            if row is None:
                row, rest = _parse_leading_pairs(pairs)
            return TrainerLine(Form.PAIRS, trainer, row or None, int(label[1]), rest=rest)
    return None


def _parse_clean_pairs(text: str) -> Row | None:
    """Parse `name:value - name:value` by splitting, which is fast. Return None if there is other text."""
    row: Row = {}
    for pair in with_plain_numbers(text).split(" - "):
        name, _, value = pair.rpartition(":")
        contains_another_line = (
            name in row or "pid=" in name or (":" in name and _COLON_AND_NUMBER.search(name))
        )
        if not name or contains_another_line:
            return None
        try:
            row[name] = float(value)
        except ValueError:
            if value not in _BOOLEANS:
                return None
            row[name] = _BOOLEANS[value]
    return row


def _parse_leading_pairs(text: str) -> tuple[Row, str]:
    """Parse the pairs at the start of an interrupted line, and return them with the remaining text.

    The last pair is dropped if its number may be incomplete, or may have merged with the other text.
    """
    row: Row = {}
    position = 0
    while True:
        pair = _PAIR.match(text, position)
        if not pair or pair["name"] in row:
            break
        row[pair["name"]] = float(_BOOLEANS.get(pair["value"], pair["value"]))
        position = pair.end()
        if not pair["more"]:
            break
    rest = text[position:]
    last_value_may_be_cut = not rest or rest[0] in "0123456789.e"
    if row and last_value_may_be_cut:
        row.popitem()
    return row, rest


def _parse_dict_line(before: str, text: str) -> TrainerLine | None:
    """Parse a dict, with or without a label such as `Global step 12: ` in the text `before` it."""
    dict_text, rest = _split_after_dict(text)
    for pattern, label in _DICT_LABELS.items():
        match = pattern.search(before[-_LONGEST_DICT_LABEL:])
        if not match or not may_precede_metrics(before.removesuffix(match[0])):
            continue
        row = parse_dict(dict_text)
        # Any script might print a plain label such as `step 12: `, so that also needs a name like
        # `train/loss`.
        if label.distinctive or any("/" in name for name in row or ()):
            return TrainerLine(Form.LABELLED_DICT, DICT_LABELS[label], row, int(match[1]), label.counts, rest)
        return None
    return _parse_bare_dict_line(before, dict_text, rest)


def _parse_bare_dict_line(before: str, dict_text: str, rest: str) -> TrainerLine | None:
    """Parse a dict with no label, if its first key or another key is typical of Hugging Face's trainer."""
    opens_as_a_row = dict_text.startswith(_ROW_OPENINGS)
    if not opens_as_a_row and not _ROW_KEY.search(dict_text):
        return None
    if not may_precede_metrics(before):
        return None
    row = parse_dict(dict_text)
    if row or opens_as_a_row:
        return TrainerLine(Form.BARE_DICT, TRL, row, rest=rest)
    return None


def _split_after_dict(text: str) -> tuple[str, str]:
    """Split a line into a dict and any output that another process or thread wrote directly after it."""
    dict_text, brace, rest = text.partition("}")
    other_output = rest.lstrip(" ")
    if other_output and (starts_with_prefix(other_output) or _LOGGER_DICT_OR_BAR.match(other_output)):
        return dict_text + brace, rest
    return text, ""
