from itertools import combinations, product

import pytest
from textual.geometry import Region

from grpotop.widgets.panes.grid_layout import place_panels


@pytest.mark.parametrize("banner_height", [0, 5, 30])
def test_a_page_has_the_selected_panel_and_fills_its_area_exactly(banner_height):
    for panel_count, width, height in product([1, 2, 7, 20], [10, 80, 200], [3, 14, 50]):
        area = Region(0, 2, width, height)
        for selected in range(panel_count):
            places = place_panels(panel_count, selected, banner_height, area)
            assert selected in places
            assert all(area.contains_region(place) for place in places.values())
            assert sum(place.area for place in places.values()) == area.area
            assert not any(first.overlaps(second) for first, second in combinations(places.values(), 2))


def test_a_banner_is_on_every_page():
    places = place_panels(20, 19, 5, Region(0, 0, 80, 24))
    assert places[0] == Region(0, 0, 80, 5)
    assert 1 not in places
