"""The name of the step's column changes nothing."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests import writers
from tests.support import contents, read

STEP_NAMES = [
    *("Step", "global_step", "global_steps", "train/global_step", "training_step", "rl_step", "stepIndex"),
    *("iteration", "iter", "itr", "update", "round", "episode", "batch"),
]
WRITERS = {
    "JSON Lines": writers.json_lines,
    "table": writers.table,
    "JSON list": lambda rows: json.dumps(rows, indent=1).encode(),
}


def with_step_named(name, rows):
    return [{name: row["step"], **writers.without_step(row)} for row in rows]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    name=st.sampled_from(STEP_NAMES),
    format_name=st.sampled_from(sorted(WRITERS)),
    first_step=st.integers(0, 500),
    interval=st.sampled_from([1, 2, 5, 10]),
    row_count=st.integers(3, 30),
)
def test_the_name_of_the_steps_column_changes_nothing(name, format_name, first_step, interval, row_count):
    rows = list(writers.grpo_rows(first_step + interval * (row_count - 1), first_step))[::interval]
    written = WRITERS[format_name]

    renamed = read(written(with_step_named(name, rows)))
    usual = read(written(with_step_named("step", rows)))

    assert contents(renamed) == contents(usual)
    assert renamed.metrics["reward"].steps.tolist() == [row["step"] for row in rows]
