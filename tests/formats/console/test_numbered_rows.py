import pytest

from tests import writers
from tests.support import points, read


def test_an_open_verl_line_counts_only_once_it_has_its_last_key():
    data = writers.verl_console(writers.grpo_rows(2))
    assert (read(data[:-1]).last_step, read(data[:-60]).last_step) == (2, 1)


def test_slime_uses_the_rollouts_counter():
    prefix, text = "(MegatronTrainRayActor pid=1) [2026-04-04 06:31:10] log.py:53 - ", ""
    for rollout in range(2):
        text += f"{prefix}rollout {rollout}: {{'rollout/raw_reward': 0.5}}\n"
        for update in (2 * rollout, 2 * rollout + 1):
            text += f"{prefix}step {update}: {{'train/loss': {update}, 'train/step': {update}}}\n" * 2
    log = read(text.encode())
    assert (points(log.metrics["train/loss"]), log.restarts) == ([(0, 1), (1, 3)], ())


def test_a_verl_relaunch_may_log_fewer_keys():
    short = "".join(f"step:{step} - critic/score/mean:0.5 - actor/lr:1.0\n" for step in (1, 2, 3))
    log = read(
        writers.verl_console(writers.grpo_rows(2)) + short.encode() + b"Final validation metrics: {}\n"
    )
    assert (len(log.metrics["critic/score/mean"]), log.finished) == (3, True)


def test_output_in_the_middle_of_a_line_is_counted_and_gives_no_cut_value():
    lines = writers.verl_console(writers.grpo_rows(3)).splitlines(keepends=True)
    lines[1] = lines[1][: lines[1].index(b"mean_length:") + 13] + b"(Worker pid=3) done\n"
    log = read(b"".join(lines))
    assert (len(log.metrics["actor/reward"]), len(log.metrics["actor/completions/mean_length"])) == (3, 2)
    assert log.problems == ("skipped 1 bad line",)


@pytest.mark.parametrize(("tries", "step"), [(1, 7), (2, 6)])
def test_a_bar_that_outruns_the_rows_does_not_give_the_step(tries, step):
    def bar(count):
        return f"(TaskRunner pid=7) \rTraining Progress: {writers.bar(count, 90).strip()}\n".encode()

    lines = [
        writers.verl_console([{"step": step, "pg_loss": 1, "entropy": 2}]) + bar(tries * step)
        for step in range(1, 7)
    ]
    assert read(b"".join([bar(0), *lines, bar(tries * 7)])).bar.step == step
