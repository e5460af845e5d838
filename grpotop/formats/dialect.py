"""How a table is written: its delimiter, its header and its numbers."""

import csv
import re
from dataclasses import dataclass
from unicodedata import normalize

from grpotop.formats.layout import may_be_step
from grpotop.formats.limits import MAX_RECORD_BYTES
from grpotop.formats.rows import STEP_KEYS, TIME_KEYS
from grpotop.interpret.vocabulary import names_a_reward
from grpotop.samples.reading.rows import holds_samples
from grpotop.trainers.hugging_face import TELLTALE_METRICS, from_notebook

csv.field_size_limit(MAX_RECORD_BYTES)

_TITLE_LINES = 12
_NAME = re.compile(r"[^\W\d][\w/@.()%-]*(?: [\w/@()%-]+){0,5}")
NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?")
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is above a thousand, or below two.
_SPREADSHEET_SIGNS = str.maketrans({"−": "-", " ": "", "'": "", "’": ""})


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal_mark: str | None
    """None where the start of the file does not settle it."""


def table_dialect(head: bytes) -> Dialect | None:
    """How to read `head`, if it is the start of a table of metrics."""
    lines = decoded(head).splitlines(keepends=True)
    lines = [line for line in lines if line.strip(",; \t\r\n")]
    for index, line in enumerate(lines[:_TITLE_LINES]):
        if "%|" in line or "': " in line:  # A progress bar, or a printed dict.
            continue
        for delimiter in "\t;,|":
            if delimiter in line and is_header(_cells(line, delimiter)):
                marks = _decimal_marks(lines[index + 1 :], delimiter)
                if marks is not None:
                    default = "." if delimiter == "," and not marks else None
                    return Dialect(delimiter, marks.pop() if len(marks) == 1 else default)
    return None


def decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\0", "?")  # Python 3.10's csv refuses NUL.


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.strip("\r\n")], delimiter=delimiter, skipinitialspace=True))


def column_key(heading: str) -> str:
    """Steps and times are known in any letter case. Other columns keep their names."""
    name = from_notebook(heading.strip())
    plain = name.lower().replace(" ", "_")
    return plain if plain in STEP_KEYS or plain in TIME_KEYS else name


def is_header(cells: list[str]) -> bool:
    keys = {column_key(cell) for cell in cells} - {""}
    known = keys.intersection(STEP_KEYS) or TELLTALE_METRICS.intersection(key.lower() for key in keys)
    if not known and all(_NAME.fullmatch(key) for key in keys if len(key) < 40):  # Unlike a console's line.
        known = {key for key in keys if len(key) < 40 and (may_be_step(key) or names_a_reward(key))}
    return len(keys) > 1 and bool(known) and not holds_samples(dict.fromkeys(keys, ""))


def _decimal_marks(lines: list[str], delimiter: str) -> set[str] | None:
    """The decimal marks that `lines` can be seen to use. None if no numbers follow the header."""
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return None
    numbers = [[text for cell in row if NUMBER.fullmatch(text := bare_number(cell))] for row in rows]
    if rows and not any(len(found) > 1 for found in numbers[:5]):
        return None
    plain = {decimal_mark_of(text) for found in numbers for text in found if not EITHER_WAY.fullmatch(text)}
    return plain - {""}


def bare_number(cell: str) -> str:
    """Without what a spreadsheet's number formats add. Accounting formats write -1 as (1) or 1-."""
    text = normalize("NFKC", cell).strip().translate(_SPREADSHEET_SIGNS)
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text.strip("()").removesuffix("-")
    return text.removesuffix("%")


def decimal_mark_of(text: str) -> str:
    """The last mark in a number, unless it repeats, as only a thousands separator does."""
    marks = [character for character in text if character in ".,"]
    return marks[-1] if marks and marks.count(marks[-1]) == 1 else ""
