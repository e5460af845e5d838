import pytest

from grpotop.errors import UnreadableError
from tests.support import points, read
from tests.writers import json_lines


@pytest.mark.parametrize(
    ("row", "metric", "max_steps"),
    [
        ({"step": 7, "data": {"critic/score/mean": 0.5}}, "critic/score/mean", None),
        ({"step": 7, "reward": {"overall": 0.5}}, "reward/overall", None),
        ({"reward": 0.5, "global_step/max_steps": "7/200", "elapsed_time": "1m 18s"}, "reward", 200),
        ({"current_steps": 7, "total_steps": 300, "loss": 0.5, "reward": None}, "loss", 300),
        ({"global_step": 7.0, "timestamp": "2026-01-02T03:04:05Z", "reward": "0.5"}, "reward", None),
        ({"step": 7, "time": 1787000000.0, "env/all/reward/total": 0.5}, "env/all/reward/total", None),
    ],
    ids=["verl", "EasyR1", "ms-swift", "LLaMA-Factory", "home-made", "tinker"],
)
def test_each_trainers_row(row, metric, max_steps):
    log = read(json_lines([row]))
    assert {name: points(series) for name, series in log.metrics.items()} == {metric: [(7, 0.5)]}
    assert log.settings.get("max_steps") == max_steps


def test_swifts_closing_summary_is_not_a_step():
    rows = [{"loss": 1, "global_step/max_steps": "5/9"}, {"global_step": 6, "log_history": [{"step": 5}]}]
    assert read(json_lines(rows)).last_step == 5


def test_bad_lines_are_counted_and_a_row_after_a_stump_is_kept():
    log = read(b'{"step": 1, "a": 1}\r\n\r\nnonsense\n{"step": 2, "a{"step": 2, "a": 2}\n{"step": 3, "a": 3}')
    assert points(log.metrics["a"]) == [(1, 1), (2, 2), (3, 3)]
    assert log.problems == ("skipped 2 bad lines",)


def test_rows_with_no_step_are_counted_and_called_inferred():
    log = read(json_lines([{"loss": 3}, {"eval_loss": 9}, {"loss": 2}]))
    assert (points(log.metrics["loss"]), log.steps_inferred) == ([(1, 3), (2, 2)], True)


def test_a_dump_of_samples_is_not_metrics():
    with pytest.raises(UnreadableError, match="samples"):
        read(json_lines([{"input": "a", "output": "b", "score": 1, "step": 3}]))


def test_a_header_of_settings_is_not_a_row():
    log = read(json_lines([{"steps": 1000, "learning_rate": 1e-6, "api_key": "x"}, {"step": 1, "loss": 2}]))
    assert (set(log.metrics), log.last_step, log.settings) == ({"loss"}, 1, {"learning_rate": 1e-6})


def test_a_row_marked_as_an_evaluation_keeps_to_itself():
    log = read(
        json_lines([{"step": 1, "loss": 1}, {"step": 2, "loss": 2}, {"step": 1, "loss": 9, "split": "eval"}])
    )
    assert (points(log.metrics["loss"]), points(log.metrics["eval_loss"])) == ([(1, 1), (2, 2)], [(1, 9)])


def test_a_data_set_with_a_steps_column_is_not_a_log():
    assert (
        read(json_lines({"question": "?", "steps": steps, "answer": 4} for steps in (3, 1, 2))).metrics == {}
    )


def test_null_is_nan_only_where_the_writer_turns_nan_into_null():
    log = read(json_lines([{"step": 1, "kl": None, "data": {"actor/grad_norm": None, "actor/pg_loss": 1}}]))
    assert (str(points(log.metrics["actor/grad_norm"])), "kl" in log.metrics) == ("[(1, nan)]", False)
