"""Colours for each theme and colour depth. The line colours follow Okabe and Ito's colour-blind-safe set."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

from rich.style import Style
from textual.color import Color

from grpotop.model import Severity, State


class Depth(Enum):
    TRUE_COLOUR = auto()
    COLOURS_256 = auto()
    COLOURS_16 = auto()
    NONE = auto()


@dataclass(frozen=True, eq=False)
class Palette:
    dark: bool
    background: str
    text: str
    muted: str
    border: str
    highlight: str
    """The background of a selected row, and of the cursor's column."""
    accent: str
    good: str
    warning: str
    critical: str
    lines: tuple[str, ...]
    shades: tuple[str, ...] = ()
    """A background for each line's band. Without them, raw extremes are drawn as dots."""
    colourless: bool = False

    def ink(self, colour: str, *, on: str | None = None, bold: bool = False, reverse: bool = False) -> Style:
        return _style(
            colour,
            on or self.background,
            bold,
            reverse,
            self.colourless and colour in (self.muted, self.border),
        )

    @property
    def plain(self) -> Style:
        return self.ink(self.text)

    @property
    def strong(self) -> Style:
        return self.ink(self.text, bold=True)

    @property
    def heading(self) -> Style:
        return self.ink(self.accent, bold=True)

    @property
    def quiet(self) -> Style:
        return self.ink(self.muted)

    def line(self, index: int) -> str:
        return self.lines[index % len(self.lines)]

    def of_severity(self, severity: Severity) -> str:
        return {Severity.NOTE: self.muted, Severity.WARNING: self.warning, Severity.CRITICAL: self.critical}[
            severity
        ]

    def of_state(self, state: State) -> str:
        colours = {
            State.LIVE: self.good,
            State.STALLED: self.warning,
            State.DIED: self.critical,
            State.FINISHED: self.accent,
        }
        return colours.get(state, self.muted)


_DARK = Palette(
    dark=True,
    background="#0f1218",
    text="#d8dde6",
    muted="#8590a0",
    border="#3a4352",
    highlight="#2b3444",
    accent="#56b4e9",
    good="#2fcf9b",
    warning="#f0b030",
    critical="#ff7043",
    lines=("#56b4e9", "#f0a020", "#2fcf9b", "#e08cc0", "#f0e442", "#ff7f4d", "#9d9dff", "#c8c8c8"),
)
_LIGHT = Palette(
    dark=False,
    background="#fcfcfa",
    text="#1f2430",
    muted="#5f6775",
    border="#b4bac4",
    highlight="#dde3ec",
    accent="#0072b2",
    good="#007a58",
    warning="#9a6400",
    critical="#c03a00",
    lines=("#0072b2", "#b36b00", "#007a58", "#b0478a", "#7d7500", "#c8480a", "#5555cc", "#444444"),
)
# These are the values from which the sixteen ANSI colours are chosen, so none shifts to a neighbour.
_DARK_16 = Palette(
    True, "#000000", "#ffffff", "#aaaaaa", "#555555", "#555555", "#55ffff", "#55ff55", "#ffff55", "#ff5555",
    ("#55ffff", "#ffff55", "#55ff55", "#ff55ff", "#ffffff", "#ff5555"),
)  # fmt: skip
_LIGHT_16 = Palette(
    False, "#ffffff", "#000000", "#555555", "#555555", "#aaaaaa", "#0000aa", "#00aa00", "#aa5500", "#aa0000",
    ("#0000aa", "#aa5500", "#00aa00", "#aa00aa", "#000000", "#aa0000"),
)  # fmt: skip


@lru_cache
def palette_for(theme: str, depth: Depth, ascii_only: bool = False) -> Palette:
    if ascii_only:  # The edges of a band are half blocks.
        return replace(palette_for(theme, depth), shades=())
    dark = theme != "light"
    if depth in (Depth.COLOURS_16, Depth.NONE):
        return replace(_DARK_16 if dark else _LIGHT_16, colourless=depth is Depth.NONE)
    base = _DARK if dark else _LIGHT
    if depth is Depth.COLOURS_256:  # Its colour cube has no faint tints, but its greys are fine.
        background, shade, highlight, border, muted = (
            ("#121212", "#303030", "#444444", "#4e4e4e", "#949494")
            if dark
            else ("#ffffff", "#e4e4e4", "#d0d0d0", "#b2b2b2", "#626262")
        )
        shades = (shade,) * len(base.lines)
        return replace(
            base, background=background, shades=shades, highlight=highlight, border=border, muted=muted
        )
    paper = Color.parse(base.background)
    return replace(base, shades=tuple(paper.blend(Color.parse(line), 0.18).hex for line in base.lines))


@lru_cache(maxsize=1024)
def _style(colour: str, background: str, bold: bool, reverse: bool, dim: bool) -> Style:
    return Style(
        color=colour, bgcolor=background, dim=dim or None, bold=bold or None, reverse=reverse or None
    )
