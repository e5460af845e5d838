"""Sends the cells that changed straight to the terminal.

Textual resends each changed row from its widget's left edge, and spells out the whole style of every
segment. Over a slow link that is several times the bytes for one new step. It still does every full
repaint, from the same lines.
"""

from collections.abc import Iterable
from functools import lru_cache

from rich.color import ColorSystem
from rich.style import Style

from grpotop.widgets.cells import Line

_Look = tuple[str, str, str]
_RESET: _Look = ("", "", "")


def escape_sequences(patches: Iterable[tuple[int, int, Line]], colours: ColorSystem) -> str:
    """Each patch is a column, a row, and the segments to write there."""
    out, current = ["\x1b[0m"], _RESET
    for x, y, line in patches:
        out.append(f"\x1b[{y + 1};{x + 1}H")
        for text, style, _ in line:
            look = _look(style, colours) if style else _RESET
            if look != current:
                out.append(_switch(current, look))
                current = look
            out.append(text)
    return "".join(out) + "\x1b[0m"


@lru_cache(maxsize=1024)
def _look(style: Style, colours: ColorSystem) -> _Look:
    """The codes for a style's attributes, its colour and its background."""
    attributes = [
        code for code, is_on in (("1", style.bold), ("2", style.dim), ("7", style.reverse)) if is_on
    ]
    ink = style.color.downgrade(colours).get_ansi_codes() if style.color else ("39",)
    paper = style.bgcolor.downgrade(colours).get_ansi_codes(foreground=False) if style.bgcolor else ("49",)
    return ";".join(attributes), ";".join(ink), ";".join(paper)


@lru_cache(maxsize=1024)
def _switch(old: _Look, new: _Look) -> str:
    if new == _RESET:
        return "\x1b[0m"
    codes = [code for before, code in zip(old[1:], new[1:], strict=True) if code != before]
    if old[0] != new[0]:
        codes += ["22;27"] * bool(old[0]) + [new[0]] * bool(new[0])
    return f"\x1b[{';'.join(codes)}m"
