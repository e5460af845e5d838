"""Where the panels of a grid go. As the room shrinks a page holds fewer, so that each can still be read.

The sizes here are our own choices, made by eye.
"""

import math
from collections.abc import Iterable
from itertools import pairwise

from textual.geometry import Region

_LEAST_PANEL_WIDTH = 30
_LEAST_PANEL_HEIGHT = 8
# The one row of panels under a banner may be lower than that.
_LEAST_HEIGHT_UNDER_BANNER = 6
# A chart looks best with about this many cells across for each cell down.
_IDEAL_ASPECT = 3.6

PanelPlaces = dict[int, Region]
"""The place of each panel on a page, by the panel's index, in reading order."""


def place_panels(panel_count: int, selected: int, wanted_banner_height: int, area: Region) -> PanelPlaces:
    """Lay out the page that has the selected panel.

    With a banner, the first panel spans the top of every page.
    """
    if panel_count == 1:
        return {0: area}
    banner_height = _banner_height(wanted_banner_height, area.height)
    places = {}
    first_index = 0
    if banner_height:
        places[0], area = area.split_horizontal(banner_height)
        first_index = 1

    most_columns = max(1, area.width // _LEAST_PANEL_WIDTH)
    most_rows = max(1, area.height // _LEAST_PANEL_HEIGHT)
    page_size = most_columns * most_rows
    page_number = max(0, selected - first_index) // page_size
    page_start = first_index + page_number * page_size
    page = range(page_start, min(page_start + page_size, panel_count))

    possible_row_counts = range(math.ceil(len(page) / most_columns), min(most_rows, len(page)) + 1)
    row_count = min(possible_row_counts, key=lambda rows: _misshapenness(len(page), rows, area))
    places.update(zip(page, _tiles(len(page), row_count, area), strict=True))
    return places


def _banner_height(wanted: int, height: int) -> int:
    """Return the banner's height, or 0 if it would leave no room for a chart and must take its turn."""
    room = height - _LEAST_HEIGHT_UNDER_BANNER
    if room < min(wanted, _LEAST_PANEL_HEIGHT):
        return 0
    two_thirds = 2 * height // 3 + 1
    return min(wanted, room, two_thirds)


def _misshapenness(panel_count: int, row_count: int, area: Region) -> float:
    """Measure how far the panels would be from the ideal shape, in so many rows."""
    panel_width = area.width / math.ceil(panel_count / row_count)
    panel_height = max(1, area.height) / row_count
    return abs(math.log(panel_width / panel_height / _IDEAL_ASPECT))


def _tiles(panel_count: int, row_count: int, area: Region) -> list[Region]:
    """Cut an area into rows of panels. Upper rows matter most, so the lower ones take any extra panels."""
    panels_per_row, extra_panels = divmod(panel_count, row_count)
    row_sizes = [panels_per_row] * (row_count - extra_panels) + [panels_per_row + 1] * extra_panels
    tiles = []
    for row_size, (top, bottom) in zip(row_sizes, _even_parts(area.y, area.bottom, row_count), strict=True):
        for left, right in _even_parts(area.x, area.right, row_size):
            tiles.append(Region.from_corners(left, top, right, bottom))
    return tiles


def _even_parts(start: int, end: int, count: int) -> Iterable[tuple[int, int]]:
    """Return where each of `count` nearly equal parts of a stretch starts and ends."""
    return pairwise(start + (end - start) * part // count for part in range(count + 1))
