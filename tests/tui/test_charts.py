import gc
import weakref

import pytest
from msgspec.structs import replace

from grpotop.model.terms import Role
from grpotop.tui.charts import role_chart
from tests.support import run_of
from tests.tui.views.support import view_data


def seed(key, rewards):
    return replace(run_of({"reward": rewards}), key=key, name=key)


def line_of_group(*seeds):
    """Chart the seeds as one marked group, and return its line."""
    data = view_data(seeds, marked={run.key: 0 for run in seeds})
    [trace] = role_chart(data, Role.REWARD).chart.traces
    return trace


def test_a_groups_mean_ends_with_a_seed_and_its_band_goes_on():
    line = line_of_group(seed("a", [0, 2]), seed("b", [2, 4, 6]))
    lowest, highest = line.band
    assert line.series.values.tolist() == [1, 3]
    assert lowest.values.tolist() == [0, 2, 6]
    assert highest.values.tolist() == [2, 4, 6]


def test_a_seed_that_has_hardly_begun_does_not_cut_the_mean_short():
    line = line_of_group(seed("a", [9]), seed("b", [2] * 10), seed("c", [4] * 10))
    assert line.series.values.tolist() == [3] * 10


def test_a_group_that_has_not_changed_is_not_averaged_again():
    seeds = [seed("a", [0, 2]), seed("b", [2, 4])]
    assert line_of_group(*seeds).series is line_of_group(*seeds).series


@pytest.mark.parametrize("growing", [0, 1])
def test_old_curves_of_a_live_group_are_let_go(growing):
    seeds = [seed("a", [0, 2]), seed("b", [2, 4])]
    old_curves = [weakref.ref(line_of_group(*seeds).series), weakref.ref(seeds[growing].series(Role.REWARD))]
    seeds[growing] = seed(seeds[growing].key, [1, 2, 3])
    assert len(line_of_group(*seeds).band[0]) == 3
    gc.collect()
    assert [curve() for curve in old_curves] == [None, None]
