"""Lays out the panels of a grid in pages. A smaller area holds fewer panels, so that each stays readable.

A *banner* is a first panel that spans the full width at the top of every page. The sizes here were chosen by
eye.
"""

import math
from collections.abc import Iterable
from itertools import pairwise

from textual.geometry import Region

_LEAST_PANEL_WIDTH = 30
_LEAST_PANEL_HEIGHT = 8
# Under a banner, a single row of panels may be shorter than the usual minimum.
_LEAST_HEIGHT_UNDER_BANNER = 6
# A chart looks best with about this many cells across for each cell down.
_IDEAL_ASPECT = 3.6

PanelPlaces = dict[int, Region]
"""The place of each panel on a page, by the panel's index, in reading order."""


def place_panels(panel_count: int, selected: int, wanted_banner_height: int, area: Region) -> PanelPlaces:
    """Return the region of each panel on the page that holds the panel at index `selected`.

    If `wanted_banner_height` is not 0 and there is room, the first panel is a banner.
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
    row_count = min(possible_row_counts, key=lambda rows: _aspect_error(len(page), rows, area))
    places.update(zip(page, _tiles(len(page), row_count, area), strict=True))
    return places


def _banner_height(wanted: int, height: int) -> int:
    """Return the banner's height, or 0 if there is no room for both a banner and a row of charts.

    With 0, the first panel is laid out like any other.
    """
    room = height - _LEAST_HEIGHT_UNDER_BANNER
    if room < min(wanted, _LEAST_PANEL_HEIGHT):
        return 0
    two_thirds = 2 * height // 3 + 1
    return min(wanted, room, two_thirds)


def _aspect_error(panel_count: int, row_count: int, area: Region) -> float:
    """Measure how far the panels' aspect ratio would be from the ideal, with `row_count` rows."""
    panel_width = area.width / math.ceil(panel_count / row_count)
    panel_height = max(1, area.height) / row_count
    return abs(math.log(panel_width / panel_height / _IDEAL_ASPECT))


def _tiles(panel_count: int, row_count: int, area: Region) -> list[Region]:
    """Divide an area into rows of panels.

    If the panels do not divide evenly, the lower rows get one more each. That leaves the first panels, which
    are the most important, wider.
    """
    panels_per_row, extra_panels = divmod(panel_count, row_count)
    row_sizes = [panels_per_row] * (row_count - extra_panels) + [panels_per_row + 1] * extra_panels
    tiles = []
    for row_size, (top, bottom) in zip(row_sizes, _split_evenly(area.y, area.bottom, row_count), strict=True):
        for left, right in _split_evenly(area.x, area.right, row_size):
            tiles.append(Region.from_corners(left, top, right, bottom))
    return tiles


def _split_evenly(start: int, end: int, count: int) -> Iterable[tuple[int, int]]:
    """Split a range into `count` nearly equal parts, and return the start and the end of each."""
    return pairwise(start + (end - start) * part // count for part in range(count + 1))
