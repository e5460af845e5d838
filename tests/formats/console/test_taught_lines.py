"""The user's own patterns for lines of metrics."""

import pytest

from grpotop.config import config_path, load_config
from grpotop.errors import UsageError
from grpotop.line_patterns import LinePattern
from tests import writers
from tests.support import points, snapshot_of, write


def run_read_with(tmp_path, text, *patterns):
    path = write(tmp_path / "train.log", text.encode())
    [run] = snapshot_of(path, patterns=tuple(map(LinePattern, patterns))).runs
    return run


def test_named_groups_are_metrics_and_the_step(tmp_path):
    text = "<3> the reward came to 0.5, with 40% right\n"
    text += "\x1b[32m<6>\x1b[0m the reward came to 1e-1, with 5% right\n"
    run = run_read_with(
        tmp_path, text, r"^<(?P<step>\d+)> the reward came to (?P<reward>\S+) with (?P<right>\S+)"
    )
    assert points(run.metrics["reward"]) == [(3, 0.5), (6, 0.1)]
    assert (points(run.metrics["right"]), run.steps_inferred) == ([(3, 0.4), (6, 0.05)], False)


def test_lines_with_no_step_are_counted(tmp_path):
    run = run_read_with(
        tmp_path, "got 1\nlost 2\ngot 3\nlost 4\n", r"got (?P<reward>.*)", r"lost (?P<loss>.*)"
    )
    assert (points(run.metrics["loss"]), run.steps_inferred) == ([(1, 2), (2, 4)], True)


def test_a_line_with_no_step_adds_to_the_trainers_latest_row(tmp_path):
    text = "".join(
        f"{writers.verl_console([row]).decode()}judge said {row['step']}\n" for row in writers.grpo_rows(3)
    )
    run = run_read_with(tmp_path, text, r"judge said (?P<judge>\d+)")
    assert (points(run.metrics["judge"]), run.progress.step) == ([(1, 1), (2, 2), (3, 3)], 3)


def test_a_group_that_is_no_number_is_counted_as_a_bad_line(tmp_path):
    run = run_read_with(tmp_path, "got 1\ngot none\n", r"got (?P<reward>.*)")
    assert run.problems == ("train.log: skipped 1 bad line",)


def test_a_pattern_that_would_backtrack_for_ever_does_not(tmp_path):
    run = run_read_with(tmp_path, "a" * 100_000 + "\naa=1\n", r"^(a+)+=(?P<reward>\d)")
    assert points(run.metrics["reward"]) == [(1, 1)]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(?P<reward>", "not a regular expression"), (r"(?P<step>\d+)", "names no metric")],
)
def test_a_bad_pattern_gets_a_message(pattern, message):
    write(config_path(), f"patterns = ['{pattern}']".encode())
    with pytest.raises(UsageError, match=f"patterns: .*{message}"):
        load_config()
