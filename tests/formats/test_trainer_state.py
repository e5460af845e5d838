import json
import math

from tests import writers
from tests.support import points, read


def test_only_numbers_are_points():
    rows = [
        {"step": 1, "loss": math.nan, "kl": None, "text": "1.5", "completions": ["NaN"], "flag": True},
        {"step": 2, "loss": -math.inf, "kl": 0.5},
        {"step": 2, "eval_loss": 3},
        {"step": 2, "train_runtime": 9.0},
    ]
    log = read(writers.trainer_state(rows, save_steps=50, hub_token="secret"))
    assert set(log.metrics) == {"loss", "kl", "eval_loss", "train_runtime"}
    assert str(points(log.metrics["loss"])) == "[(1, nan), (2, -inf)]"
    assert points(log.metrics["kl"]) == [(2, 0.5)]
    assert log.settings == {"max_steps": 1000, "save_steps": 50}
    assert log.finished


def test_an_empty_history_is_a_run_with_no_rows():
    log = read(writers.trainer_state([]))
    assert (log.metrics, log.problems, log.bar.step) == ({}, (), 0)


def test_a_cut_file_gives_its_whole_rows_and_says_so():
    data = writers.trainer_state(writers.grpo_rows(10))
    log = read(data[: data.index(b'"step": 4')])
    assert (log.last_step, log.problems) == (3, ("the file is cut short",))


def test_a_damaged_row_is_skipped_and_counted():
    data = writers.trainer_state(writers.grpo_rows(5)).replace(b'"step": 3', b'"step": ???')
    log = read(data)
    assert (log.rows.steps.tolist(), log.problems) == ([1, 2, 4, 5], ("skipped 1 bad row",))


def test_a_byte_order_mark_and_a_bare_list_are_read():
    rows = list(writers.grpo_rows(3))
    assert read(b"\xef\xbb\xbf" + writers.trainer_state(rows)).problems == ()
    assert read(json.dumps(rows, indent=1).encode()).last_step == 3
