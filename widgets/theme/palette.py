"""The colours of each theme, at each colour depth that a terminal may have."""

from enum import Enum, IntEnum, auto
from functools import cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import replace
from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from grpotop.model.finding import Severity
from grpotop.model.run import State

# A band's colour is the background, blended with this fraction of its line's colour.
_SHADE_STRENGTH = 0.18
# More bands than this overlap into one mass, even if each has its own tint.
_MOST_TINTED_BANDS = 3


class Depth(Enum):
    """How many colours a terminal can show."""

    TRUE_COLOUR = auto()
    COLOURS_256 = auto()
    COLOURS_16 = auto()
    NONE = auto()


class LineColour(IntEnum):
    """Indices into `Palette.lines`. The names match the colours on terminals with more than 16 of them."""

    BLUE = 0
    ORANGE = 1
    GREEN = 2
    PINK = 3
    YELLOW = 4
    RED = 5
    VIOLET = 6
    GREY = 7


class Palette(Struct, frozen=True, eq=False, dict=True):
    """A theme's colours, and the styles that a canvas draws with."""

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
    most_seed_bands: int = 1
    """How many groups' bands can be told apart in one chart. With more, only the selected group has one."""
    colourless: bool = False

    def ink(self, colour: str, *, on: str | None = None, bold: bool = False, reverse: bool = False) -> Style:
        """Return the style for text in `colour`. Without colours, muted and border text is drawn dim."""
        is_dim = self.colourless and colour in (self.muted, self.border)
        return _style(colour, on or self.background, bold, reverse, is_dim)

    @cached_property
    def plain(self) -> Style:
        return self.ink(self.text)

    @cached_property
    def strong(self) -> Style:
        return self.ink(self.text, bold=True)

    @cached_property
    def heading(self) -> Style:
        return self.ink(self.accent, bold=True)

    @cached_property
    def quiet(self) -> Style:
        return self.ink(self.muted)

    def line(self, index: int) -> str:
        """Return the colour of a chart's line. The colours repeat when they run out."""
        return self.lines[index % len(self.lines)]

    def shade(self, index: int) -> str:
        return self.shades[index % len(self.shades)]

    def of_severity(self, severity: Severity) -> str:
        colours = {
            Severity.NOTE: self.muted,
            Severity.WARNING: self.warning,
            Severity.CRITICAL: self.critical,
        }
        return colours[severity]

    def of_state(self, state: State) -> str:
        colours = {
            State.LIVE: self.good,
            State.STALLED: self.warning,
            State.DIED: self.critical,
            State.FINISHED: self.accent,
        }
        return colours.get(state, self.muted)


@lru_cache(maxsize=1024)
def _style(colour: str, background: str, bold: bool, reverse: bool, dim: bool) -> Style:
    """Make a style. Attributes that are off are left unset, so that they do not override another style's."""
    return Style(
        color=colour, bgcolor=background, dim=dim or None, bold=bold or None, reverse=reverse or None
    )


# The line colours follow Okabe and Ito's set, which people with colour blindness can tell apart.
_TRUE_COLOUR = {
    "dark": Palette(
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
    ),
    "light": Palette(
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
    ),
}

# Even the darkest hues of the 256 colours are too bright for a background, so the shade is the grey
# next to the background's.
_COLOURS_256 = {
    "dark": replace(
        _TRUE_COLOUR["dark"],
        background="#1c1c1c",
        muted="#949494",
        border="#4e4e4e",
        highlight="#3a3a3a",
        shades=("#262626",),
    ),
    "light": replace(
        _TRUE_COLOUR["light"],
        background="#ffffff",
        muted="#626262",
        border="#b2b2b2",
        highlight="#d0d0d0",
        shades=("#eeeeee",),
    ),
}

# These are the reference RGB values of the sixteen ANSI colours, so each converts to the intended one.
_COLOURS_16 = {
    "dark": Palette(
        background="#000000",
        text="#ffffff",
        muted="#aaaaaa",
        border="#555555",
        highlight="#555555",
        accent="#55ffff",
        good="#55ff55",
        warning="#ffff55",
        critical="#ff5555",
        lines=("#55ffff", "#ffff55", "#55ff55", "#ff55ff", "#ffffff", "#ff5555"),
    ),
    "light": Palette(
        background="#ffffff",
        text="#000000",
        muted="#555555",
        border="#555555",
        highlight="#aaaaaa",
        accent="#0000aa",
        good="#00aa00",
        warning="#aa5500",
        critical="#aa0000",
        lines=("#0000aa", "#aa5500", "#00aa00", "#aa00aa", "#000000", "#aa0000"),
    ),
}


@lru_cache
def palette_for(theme_name: str, depth: Depth, ascii_only: bool = False) -> Palette:
    """Return a theme's palette. The same arguments give the same object, which caches rely on."""
    match depth:
        case Depth.TRUE_COLOUR:
            palette = _with_blended_shades(_TRUE_COLOUR[theme_name])
        case Depth.COLOURS_256:
            palette = _COLOURS_256[theme_name]
        case Depth.COLOURS_16:
            palette = _COLOURS_16[theme_name]
        case Depth.NONE:
            palette = replace(_COLOURS_16[theme_name], colourless=True)
    if ascii_only:  # The edges of a band are half blocks, which ASCII lacks.
        return replace(palette, shades=())
    return palette


def _with_blended_shades(palette: Palette) -> Palette:
    background = Color.parse(palette.background)
    shades = tuple(background.blend(Color.parse(line), _SHADE_STRENGTH).hex for line in palette.lines)
    return replace(palette, shades=shades, most_seed_bands=_MOST_TINTED_BANDS)


def theme_for(theme_name: str, depth: Depth) -> Theme:
    """Return the same colours as a Textual theme, for what Textual draws: prompts, toasts and the like."""
    palette = palette_for(theme_name, depth)
    return Theme(
        theme_name,
        dark=theme_name == "dark",
        primary=palette.accent,
        foreground=palette.text,
        background=palette.background,
        success=palette.good,
        warning=palette.warning,
        error=palette.critical,
        variables={
            "foreground-muted": palette.muted,
            "border-blurred": palette.border,
            "block-cursor-background": palette.highlight,
        },
    )
