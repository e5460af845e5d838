"""The cells inside a chart's axes, and the ways to paint on them. Heights run from 0 to 1."""

from copy import copy
from itertools import pairwise

import numpy as np
from rich.segment import Segment

from grpotop.model.series import Floats, Ints, Mask
from grpotop.widgets.cells import Line
from grpotop.widgets.chart.raster import BLANK_BRAILLE, DOTS_ACROSS, DOTS_DOWN, braille
from grpotop.widgets.theme.palette import Palette

_SPACE = ord(" ")
_UPPER_HALF = ord("▀")
_LOWER_HALF = ord("▄")
_CURSOR = "│"
_RESTART = ord("┊")
_LEVEL_AT_DOT = "⣀⠤⠒⠉"  # From the lowest dot of a cell to its highest.


class CellGrid:
    """A character and two colours for each cell, top row first. A colour is an index into a short list."""

    def __init__(self, width: int, height: int, palette: Palette, main_colour: str) -> None:
        self.width = width
        self.height = height
        self._palette = palette
        self._colours = [palette.background, main_colour]
        self._characters = np.full((height, width), _SPACE, np.int64)
        # Blank cells have the main line's colour, so that they join its segments and cost no bytes to style.
        self._foregrounds = np.ones((height, width), np.int64)
        self._backgrounds = np.zeros((height, width), np.int64)

    @property
    def dots_high(self) -> int:
        return self.height * DOTS_DOWN

    def rows_at(self, heights: Floats) -> Ints:
        rows_from_bottom: Ints = (heights * self.height).astype(np.int64).clip(0, self.height - 1)
        return self.height - 1 - rows_from_bottom

    def row_at(self, height: float) -> int:
        row_from_bottom = min(max(0, int(height * self.height)), self.height - 1)
        return self.height - 1 - row_from_bottom

    def put(self, rows: Ints | int, cells: Ints | int, character: str, colour: str) -> None:
        """Write a character over whatever the given cells hold."""
        self._characters[rows, cells] = ord(character)
        self._foregrounds[rows, cells] = self._index_of(colour)

    def draw_dots(self, columns: Ints, heights: Floats, colour: str) -> None:
        """Draw a separate dot in each of the given dot columns."""
        self.draw_line(columns, heights, np.zeros(len(columns), bool), colour)

    def draw_line(self, columns: Ints, heights: Floats, joined: Mask, colour: str) -> None:
        """Draw a dot in each of the given dot columns, and link those that are `joined` to the one before."""
        ys = (heights * self.height * DOTS_DOWN).astype(np.int64)
        bits = braille(columns, ys, joined, self.width, self.height)
        is_drawn = bits > 0

        # Dots take the place of a half block, so the band's shade moves to the whole cell's background.
        on_band_edge = is_drawn & self._half_blocks()
        self._backgrounds[on_band_edge] = self._foregrounds[on_band_edge]

        # A cell has one colour. Where lines share cells they take turns, so that none hides another.
        is_muted = self._foregrounds == self._index_of(self._palette.muted)
        is_shared = is_drawn & (self._characters > BLANK_BRAILLE) & ~is_muted
        keeps_colour = is_shared & (np.arange(self.width) % 2 == 1)
        self._foregrounds[is_drawn & ~keeps_colour] = self._index_of(colour)
        characters = np.where(is_shared, self._characters, BLANK_BRAILLE) | bits
        self._characters[is_drawn] = characters[is_drawn]

    def shade(self, columns: Ints, low: Floats, high: Floats, colour: str) -> None:
        """Shade a band. Whole cells get a background, and half blocks give its edges twice the resolution."""
        all_columns = np.arange(self.width * DOTS_ACROSS)
        low_by_dot = np.interp(all_columns, columns, low, left=np.inf, right=np.inf)
        high_by_dot = np.interp(all_columns, columns, high, left=-np.inf, right=-np.inf)
        low_by_cell = low_by_dot.reshape(-1, DOTS_ACROSS).min(axis=1)
        high_by_cell = high_by_dot.reshape(-1, DOTS_ACROSS).max(axis=1)

        # Half rows are numbered from the bottom. A band that is off the scale keeps the nearest one.
        half_row_count = 2 * self.height
        half_rows = np.arange(half_row_count)[::-1, None]
        lowest = np.minimum(np.floor(low_by_cell * half_row_count), half_row_count - 1)
        highest = np.maximum(high_by_cell * half_row_count, 0)
        is_inside = (half_rows >= lowest) & (half_rows <= highest) & np.isfinite(low_by_cell)
        has_upper_half = is_inside[0::2]
        has_lower_half = is_inside[1::2]

        shade = self._index_of(colour)
        self._backgrounds[has_upper_half & has_lower_half] = shade
        is_edge = (has_upper_half ^ has_lower_half) & (self._characters == _SPACE)
        self._characters[is_edge] = np.where(has_upper_half, _UPPER_HALF, _LOWER_HALF)[is_edge]
        self._foregrounds[is_edge] = shade

    def draw_guides(self, level_height: float | None, restart_cells: list[int]) -> None:
        """Draw a dashed level and a dotted column at each restart, in the cells that no line goes through."""
        guides = np.zeros_like(self._characters)
        if level_height is not None:
            # It is drawn in dots, at the very height of a line that lies on it.
            dot = min(int(level_height * self.dots_high), self.dots_high - 1)
            guides[self.row_at(level_height), ::2] = ord(_LEVEL_AT_DOT[dot % DOTS_DOWN])
        guides[:, restart_cells] = _RESTART
        is_drawn = (guides > 0) & (self._characters < BLANK_BRAILLE)
        self._characters[is_drawn] = guides[is_drawn]
        self._foregrounds[is_drawn] = self._index_of(self._palette.muted)

    def with_cursor(self, cell: int) -> "CellGrid":
        """Return a copy with the step cursor in one column. This grid stays as it is, for the next frame."""
        grid = copy(self)
        grid._colours = self._colours.copy()
        grid._characters = self._characters.copy()
        grid._foregrounds = self._foregrounds.copy()
        grid._backgrounds = self._backgrounds.copy()

        palette = self._palette
        is_free = (self._characters == _SPACE) | self._half_blocks()
        grid.put(np.flatnonzero(is_free[:, cell]), cell, _CURSOR, palette.text)
        background = palette.highlight if palette.shades else palette.background
        grid._backgrounds[:, cell] = grid._index_of(background)
        return grid

    def lines(self) -> list[Line]:
        """Return the rows as styled text, with one segment for each stretch of cells that look alike."""
        colours = self._colours
        # One number stands for both colours of a cell, so that numpy can find where they change.
        looks = (self._foregrounds * len(colours) + self._backgrounds).ravel()
        starts_segment = np.diff(looks, prepend=-1) != 0
        starts_segment[:: self.width] = True
        segment_looks = looks[starts_segment].tolist()

        styles = {}
        for look in set(segment_looks):
            foreground, background = divmod(look, len(colours))
            styles[look] = self._palette.ink(colours[foreground], on=colours[background])

        text = self._characters.astype("<u4").tobytes().decode("utf-32-le")
        bounds = [*np.flatnonzero(starts_segment).tolist(), len(text)]
        lines: list[Line] = [[] for _ in range(self.height)]
        for (start, end), look in zip(pairwise(bounds), segment_looks, strict=True):
            lines[start // self.width].append(Segment(text[start:end], styles[look]))
        return lines

    def _half_blocks(self) -> Mask:
        is_half_block: Mask = (self._characters == _UPPER_HALF) | (self._characters == _LOWER_HALF)
        return is_half_block

    def _index_of(self, colour: str) -> int:
        if colour not in self._colours:
            self._colours.append(colour)
        return self._colours.index(colour)
