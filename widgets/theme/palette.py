"""Colours for each theme and colour depth. The line colours follow Okabe and Ito's colour-blind-safe set."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from grpotop.model.run import Severity, State


class Depth(Enum):
    TRUE_COLOUR = auto()
    COLOURS_256 = auto()
    COLOURS_16 = auto()
    NONE = auto()


@dataclass(frozen=True, eq=False)
class Palette:
    """A theme's colours, as the styles that a canvas draws with."""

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
    seed_shades: tuple[str, ...] = ()
    """The same for bands that lie beside each other, which must differ."""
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


_DARK = Theme(
    "dark",
    primary="#56b4e9",
    foreground="#d8dde6",
    background="#0f1218",
    success="#2fcf9b",
    warning="#f0b030",
    error="#ff7043",
    variables={
        "foreground-muted": "#8590a0",
        "border-blurred": "#3a4352",
        "block-cursor-background": "#2b3444",
    },
)
_LIGHT = Theme(
    "light",
    dark=False,
    primary="#0072b2",
    foreground="#1f2430",
    background="#fcfcfa",
    success="#007a58",
    warning="#9a6400",
    error="#c03a00",
    variables={
        "foreground-muted": "#5f6775",
        "border-blurred": "#b4bac4",
        "block-cursor-background": "#dde3ec",
    },
)
_LINES = {
    "dark": ("#56b4e9", "#f0a020", "#2fcf9b", "#e08cc0", "#f0e442", "#ff7f4d", "#9d9dff", "#c8c8c8"),
    "light": ("#0072b2", "#b36b00", "#007a58", "#b0478a", "#7d7500", "#c8480a", "#5555cc", "#444444"),
}


def _variant(theme: Theme, muted: str, border: str, highlight: str, **colours: Any) -> Theme:
    variables = {"foreground-muted": muted, "border-blurred": border, "block-cursor-background": highlight}
    return replace(theme, variables=variables, **colours)


# The 256-colour cube has no faint tints, but its greys are fine.
_THEMES_256 = {
    "dark": _variant(_DARK, "#949494", "#4e4e4e", "#444444", background="#121212"),
    "light": _variant(_LIGHT, "#626262", "#b2b2b2", "#d0d0d0", background="#ffffff"),
}
_SEED_SHADES_256 = {  # The darkest hues there are too loud for a background.
    "dark": ("#444444", "#262626", "#3a3a3a", "#303030"),
    "light": ("#d0d0d0", "#eeeeee", "#dadada", "#e4e4e4"),
}
_SHADES_256 = {"dark": "#303030", "light": "#e4e4e4"}
# These are the values from which the sixteen ANSI colours are chosen, so none shifts to a neighbour.
_THEMES_16 = {
    "dark": _variant(
        _DARK, "#aaaaaa", "#555555", "#555555", background="#000000", foreground="#ffffff",
        primary="#55ffff", success="#55ff55", warning="#ffff55", error="#ff5555",
    ),
    "light": _variant(
        _LIGHT, "#555555", "#555555", "#aaaaaa", background="#ffffff", foreground="#000000",
        primary="#0000aa", success="#00aa00", warning="#aa5500", error="#aa0000",
    ),
}  # fmt: skip
_LINES_16 = {
    "dark": ("#55ffff", "#ffff55", "#55ff55", "#ff55ff", "#ffffff", "#ff5555"),
    "light": ("#0000aa", "#aa5500", "#00aa00", "#aa00aa", "#000000", "#aa0000"),
}


def theme_for(name: str, depth: Depth) -> Theme:
    if depth is Depth.TRUE_COLOUR:
        return _DARK if name == _DARK.name else _LIGHT
    return _THEMES_256[name] if depth is Depth.COLOURS_256 else _THEMES_16[name]


@lru_cache
def palette_for(name: str, depth: Depth, ascii_only: bool = False) -> Palette:
    theme = theme_for(name, depth)
    lines = _LINES[name] if depth in (Depth.TRUE_COLOUR, Depth.COLOURS_256) else _LINES_16[name]
    shades: tuple[str, ...] = ()
    if depth is Depth.TRUE_COLOUR:
        shades = tuple(
            Color.parse(str(theme.background)).blend(Color.parse(line), 0.18).hex for line in lines
        )
    elif depth is Depth.COLOURS_256:
        shades = (_SHADES_256[name],) * len(lines)
    return Palette(
        background=str(theme.background),
        text=str(theme.foreground),
        muted=theme.variables["foreground-muted"],
        border=theme.variables["border-blurred"],
        highlight=theme.variables["block-cursor-background"],
        accent=theme.primary,
        good=str(theme.success),
        warning=str(theme.warning),
        critical=str(theme.error),
        lines=lines,
        shades=() if ascii_only else shades,  # The edges of a band are half blocks.
        seed_shades=_SEED_SHADES_256[name] if depth is Depth.COLOURS_256 else shades,
        colourless=depth is Depth.NONE,
    )


@lru_cache(maxsize=1024)
def _style(colour: str, background: str, bold: bool, reverse: bool, dim: bool) -> Style:
    return Style(
        color=colour, bgcolor=background, dim=dim or None, bold=bold or None, reverse=reverse or None
    )
