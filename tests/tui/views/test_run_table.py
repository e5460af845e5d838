import pytest
from msgspec.structs import replace

from grpotop.tui.views.content.run_table import RunOrder, RunTable
from tests.support import run_of
from tests.tui.views.support import text_of, view_data

METRICS = {"a": {"reward": [0.1] * 5}, "b": {"loss": [1.0] * 5}, "c": {"reward": [0.9] * 5}}
RUNS = [replace(run_of(metrics), key=name, name=name) for name, metrics in METRICS.items()]


@pytest.mark.parametrize(
    ("order", "keys"),
    [
        (RunOrder(), "abc"),
        (RunOrder(is_reversed=True), "cba"),
        (RunOrder("reward"), "cab"),
        (RunOrder("reward", is_reversed=True), "acb"),
    ],
)
def test_a_run_without_the_sorted_value_comes_last(order, keys):
    assert RunTable(view_data(RUNS), order).sorted_keys() == list(keys)


@pytest.mark.parametrize(
    ("order", "headings"), [(RunOrder(), ["↑run", "reward"]), (RunOrder("step"), ["run", "↓step"])]
)
def test_the_last_column_to_give_way_is_the_sorted_one_or_else_the_reward(order, headings):
    assert text_of(RunTable(view_data(RUNS), order).heading(20)).split() == headings
