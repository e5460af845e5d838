"""Building a log from rows."""

from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st

from grpotop.formats.trainer_state import TrainerStateReader
from grpotop.interpret.log_builder import LogBuilder

STEPS = st.integers(-1, 5) | st.sampled_from([2.0, 2.5, "3/9", None, True, 10**30])
OTHER_FIELDS = st.sampled_from(
    [{"loss": 0.5}, {"loss": 0.25, "global_step": 4}, {"train_runtime": 9.0}, {"loss": 1.0, "time": 2e9}]
)
ROWS = st.builds(lambda step, fields: {"step": step, **fields}, STEPS, OTHER_FIELDS)


def contents(builder):
    log = builder.log()
    every_series = {"rows": log.rows, **log.metrics}
    points = {name: (series.steps.tolist(), series.values.tobytes()) for name, series in every_series.items()}
    return points, log.finished, log.settings, log.problems


@given(st.lists(ROWS, max_size=8))
def test_rows_give_the_same_log_together_as_one_by_one(rows):
    together = LogBuilder(TrainerStateReader.format)
    together.add_all(deepcopy(rows))
    one_by_one = LogBuilder(TrainerStateReader.format)
    for row in deepcopy(rows):
        if one_by_one.add(row) is None:
            one_by_one.skipped += 1
    assert contents(together) == contents(one_by_one)
