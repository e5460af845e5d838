"""Numbers as spreadsheets write them: with decimal commas, separators, brackets or a percent sign."""

import re
from unicodedata import normalize

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN_SIGNS = str.maketrans({"−": "-", " ": "", "'": "", "’": ""})
_LONGEST_NUMBER = 40


def bare_number(cell: str) -> str | None:
    """Remove what a number format adds to a cell, but for its marks. Return None if it is no number."""
    text = normalize("NFKC", cell).strip().translate(_PLAIN_SIGNS)
    # Accounting formats write -1 as (1) or 1-.
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text.strip("()").removesuffix("-")
    text = text.removesuffix("%")
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text):
        return None
    return text


def is_ambiguous(number: str) -> bool:
    """Tell whether a bare number reads two ways, as 1,234 is either above a thousand or below two."""
    return bool(_AMBIGUOUS.fullmatch(number))


def decimal_mark_of(number: str) -> str:
    """Return the last mark in a bare number, unless it repeats, as only a thousands separator does."""
    marks = [character for character in number if character in ".,"]
    if marks and marks.count(marks[-1]) == 1:
        return marks[-1]
    return ""


def number_value(number: str, decimal_mark: str) -> float:
    for mark in ".,":
        if mark != decimal_mark:
            number = number.replace(mark, "")
    return float(number.replace(",", "."))
