"""The grid of terminal cells inside a chart's axes, and the ways to draw on it.

A *row* counts cells from the top, and a *cell* counts them from the left. A braille character divides a cell
into dots, and a *column* counts those dots from the left. A *height* is a fraction of the grid's height, from
0 at the bottom to 1 at the top.
"""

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
_LEVEL_CHARACTERS = "⣀⠤⠒⠉"  # A horizontal line at each of a cell's four dot heights, lowest first.


class CellGrid:
    """A character, a foreground and a background for each cell. Colours are indices into `_colours`."""

    def __init__(self, width: int, height: int, palette: Palette, main_colour: str) -> None:
        self.width = width
        self.height = height
        self._palette = palette
        self._colours = [palette.background, main_colour]
        self._characters = np.full((height, width), _SPACE, np.int64)
        # Blank cells get the main line's colour (index 1). They then merge into that line's segments, and
        # need no escape sequences of their own.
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
        self._foregrounds[rows, cells] = self._colour_index(colour)

    def draw_dots(self, columns: Ints, heights: Floats, colour: str) -> None:
        """Draw a separate dot in each of the given dot columns."""
        self.draw_line(columns, heights, np.zeros(len(columns), bool), colour)

    def draw_line(self, columns: Ints, heights: Floats, joined: Mask, colour: str) -> None:
        """Draw a dot at each column and height, connected to the previous dot where `joined` is true."""
        ys = (heights * self.height * DOTS_DOWN).astype(np.int64)
        bits = braille(columns, ys, joined, self.width, self.height)
        is_drawn = bits > 0

        # Braille replaces the half block at a band's edge, so the band's colour becomes the cell's
        # background.
        on_band_edge = is_drawn & self._half_block_mask()
        self._backgrounds[on_band_edge] = self._foregrounds[on_band_edge]

        # A cell has only one foreground colour. Where two lines share cells, their dots are merged and the
        # colour alternates from cell to cell, so that both stay visible. Muted dots are simply overwritten.
        is_muted = self._foregrounds == self._colour_index(self._palette.muted)
        is_shared = is_drawn & (self._characters > BLANK_BRAILLE) & ~is_muted
        keeps_colour = is_shared & (np.arange(self.width) % 2 == 1)
        self._foregrounds[is_drawn & ~keeps_colour] = self._colour_index(colour)
        characters = np.where(is_shared, self._characters, BLANK_BRAILLE) | bits
        self._characters[is_drawn] = characters[is_drawn]

    def shade(self, columns: Ints, low_heights: Floats, high_heights: Floats, colour: str) -> None:
        """Shade the band between two heights, which are given for each of the dot columns.

        A cell that is fully inside the band gets a background colour. A cell that is half inside gets a half
        block (`▀` or `▄`), which doubles the vertical resolution of the band's edges.
        """
        is_inside = self._half_cells_in_band(columns, low_heights, high_heights)
        has_upper_half = is_inside[0::2]
        has_lower_half = is_inside[1::2]

        shade = self._colour_index(colour)
        self._backgrounds[has_upper_half & has_lower_half] = shade
        is_edge = (has_upper_half ^ has_lower_half) & (self._characters == _SPACE)
        self._characters[is_edge] = np.where(has_upper_half, _UPPER_HALF, _LOWER_HALF)[is_edge]
        self._foregrounds[is_edge] = shade

    def _half_cells_in_band(self, columns: Ints, low_heights: Floats, high_heights: Floats) -> Mask:
        """Return which half cells a band covers. The mask has two rows for each grid row, top first."""
        low_by_cell, high_by_cell = self._band_by_cell(columns, low_heights, high_heights)
        has_band = np.isfinite(low_by_cell)

        # Half rows are numbered from the bottom. A band outside the scale still covers the nearest half row.
        half_row_count = 2 * self.height
        lowest_half_row = np.minimum(np.floor(low_by_cell * half_row_count), half_row_count - 1)
        highest_half_row = np.maximum(high_by_cell * half_row_count, 0)
        # Comparing a column of row numbers with a row of limits gives the whole grid.
        half_rows = np.arange(half_row_count)[::-1].reshape(-1, 1)
        is_inside: Mask = (half_rows >= lowest_half_row) & (half_rows <= highest_half_row) & has_band
        return is_inside

    def _band_by_cell(
        self, columns: Ints, low_heights: Floats, high_heights: Floats
    ) -> tuple[Floats, Floats]:
        """Return a band's lowest and highest height in each column of cells. Both are infinite beyond it."""
        all_columns = np.arange(self.width * DOTS_ACROSS)
        low_by_column = np.interp(all_columns, columns, low_heights, left=np.inf, right=np.inf)
        high_by_column = np.interp(all_columns, columns, high_heights, left=-np.inf, right=-np.inf)
        low_by_cell = low_by_column.reshape(-1, DOTS_ACROSS).min(axis=1)
        high_by_cell = high_by_column.reshape(-1, DOTS_ACROSS).max(axis=1)
        return low_by_cell, high_by_cell

    def draw_guides(self, level_height: float | None, restart_cells: list[int]) -> None:
        """Draw a dashed horizontal line at the level, and a dotted vertical line at each restart.

        Cells that a data line passes through are left unchanged.
        """
        guides = np.zeros_like(self._characters)
        if level_height is not None:
            # The level is drawn in braille, so that it aligns exactly with a data line at the same value.
            dot = min(int(level_height * self.dots_high), self.dots_high - 1)
            guides[self.row_at(level_height), ::2] = ord(_LEVEL_CHARACTERS[dot % DOTS_DOWN])
        guides[:, restart_cells] = _RESTART
        is_drawn = (guides > 0) & (self._characters < BLANK_BRAILLE)
        self._characters[is_drawn] = guides[is_drawn]
        self._foregrounds[is_drawn] = self._colour_index(self._palette.muted)

    def with_cursor(self, cell: int) -> "CellGrid":
        """Return a copy with the step cursor drawn at `cell`. This grid is unchanged, so it can be cached."""
        grid = copy(self)
        grid._colours = self._colours.copy()
        grid._characters = self._characters.copy()
        grid._foregrounds = self._foregrounds.copy()
        grid._backgrounds = self._backgrounds.copy()

        palette = self._palette
        is_free = (self._characters == _SPACE) | self._half_block_mask()
        grid.put(np.flatnonzero(is_free[:, cell]), cell, _CURSOR, palette.text)
        background = palette.highlight if palette.shades else palette.background
        grid._backgrounds[:, cell] = grid._colour_index(background)
        return grid

    def lines(self) -> list[Line]:
        """Return the rows as styled text, with one segment for each run of cells with the same colours."""
        colours = self._colours
        # Both colours of a cell are packed into one integer, so that numpy can find where either changes.
        colour_pairs = (self._foregrounds * len(colours) + self._backgrounds).ravel()
        starts_segment = np.diff(colour_pairs, prepend=-1) != 0
        starts_segment[:: self.width] = True
        segment_colour_pairs = colour_pairs[starts_segment].tolist()

        styles = {}
        for colour_pair in set(segment_colour_pairs):
            foreground, background = divmod(colour_pair, len(colours))
            styles[colour_pair] = self._palette.ink(colours[foreground], on=colours[background])

        # Decoding the code points as UTF-32 converts the whole grid to one string in a single call.
        text = self._characters.astype("<u4").tobytes().decode("utf-32-le")
        bounds = [*np.flatnonzero(starts_segment).tolist(), len(text)]
        lines: list[Line] = [[] for _ in range(self.height)]
        for (start, end), colour_pair in zip(pairwise(bounds), segment_colour_pairs, strict=True):
            lines[start // self.width].append(Segment(text[start:end], styles[colour_pair]))
        return lines

    def _half_block_mask(self) -> Mask:
        is_half_block: Mask = (self._characters == _UPPER_HALF) | (self._characters == _LOWER_HALF)
        return is_half_block

    def _colour_index(self, colour: str) -> int:
        """Return a colour's index in `_colours`, adding the colour if it is new."""
        if colour not in self._colours:
            self._colours.append(colour)
        return self._colours.index(colour)
