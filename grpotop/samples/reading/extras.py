"""Keeps the columns of a dump that are no text, score or ground truth, such as the source of a prompt."""

from collections.abc import Iterable
from functools import lru_cache

from grpotop.credentials import ends_like_a_credential, names_a_secret_number
from grpotop.model.sample import Extra
from grpotop.parsing import Row
from grpotop.samples.reading.masking import masked_short_text, masked_text

# The values of the limits below are our own choice.

# A longer list holds a number for each token, or the like.
_LONGEST_LIST = 20
# A text of up to this length is probably a label, which comes again in many rows.
_LONGEST_LABEL = 200


def extras_of(row: Row, names: Iterable[str]) -> dict[str, Extra]:
    """Gather some cells of a row, with any keys masked. An object's fields are named as in `info.source`."""
    extras: dict[str, Extra] = {}
    for name in names:
        cell = row[name]
        cells = {name: cell}
        if isinstance(cell, dict):
            cells = {f"{name}.{key}": inner for key, inner in cell.items()}
        for full_name, value in cells.items():
            extra = _as_extra(value)
            if extra is not None and not _names_a_secret(full_name, isinstance(extra, str)):
                extras[full_name] = extra
    return extras


def _as_extra(cell: object) -> Extra | None:
    """Return a number or a text as it is, and a short list of those as a text. Return None for all else."""
    if isinstance(cell, str):
        return masked_short_text(cell) if len(cell) <= _LONGEST_LABEL else masked_text(cell)
    if isinstance(cell, int | float):
        return cell
    if not isinstance(cell, list) or not 0 < len(cell) <= _LONGEST_LIST:
        return None
    is_flat = all(isinstance(item, str | int | float) for item in cell)
    return masked_text(", ".join(map(str, cell))) if is_flat else None


@lru_cache(maxsize=256)
def _names_a_secret(name: str, is_text: bool) -> bool:
    return ends_like_a_credential(name) if is_text else names_a_secret_number(name)


def extra_text(value: Extra) -> str:
    """Write an extra column's value as its dump would, so that `2.0` and `2` are the same."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
