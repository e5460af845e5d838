"""Numbers as spreadsheets write them: with decimal commas, separators, brackets or a percent sign."""

import re
from unicodedata import normalize

NO_DECIMAL_MARK = ""
"""Stands for the decimal mark of an integer, in which any point or comma separates thousands."""

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN_SIGNS = str.maketrans({"−": "-", " ": "", "'": "", "’": ""})
_LONGEST_NUMBER = 40


def bare_number(cell: str) -> str | None:
    """Strip a cell's number formatting, except for points and commas. Return None if it is not a number.

    For example, `(1 234,5%)` becomes `-1234,5`.
    """
    text = normalize("NFKC", cell).strip().translate(_PLAIN_SIGNS)
    # Accounting formats write -1 as (1) or 1-.
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text.strip("()").removesuffix("-")
    text = text.removesuffix("%")
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text):
        return None
    return text


def is_ambiguous(number: str) -> bool:
    """Tell whether a bare number can be read in two ways, as 1,234 can be 1234 or 1.234."""
    return bool(_AMBIGUOUS.fullmatch(number))


def decimal_mark_of(number: str) -> str:
    """Return the last point or comma in a bare number, unless it repeats and so separates thousands."""
    marks = [character for character in number if character in ".,"]
    if marks and marks.count(marks[-1]) == 1:
        return marks[-1]
    return NO_DECIMAL_MARK


def number_value(number: str, decimal_mark: str) -> float:
    """Convert a bare number to a float. Any mark other than `decimal_mark` separates thousands."""
    for mark in ".,":
        if mark != decimal_mark:
            number = number.replace(mark, "")
    return float(number.replace(",", "."))
