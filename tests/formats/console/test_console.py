import math
import pprint
import re

import pytest

from grpotop.cli import main
from tests import writers
from tests.support import contents, load_one, points, read, write

ODD = list(range(1, 40, 2))
FIVES = list(range(5, 41, 5))


@pytest.mark.parametrize(
    ("case", "steps"),
    [
        ("a_full", ODD),
        ("a_pty", ODD),
        ("b_default", FIVES),
        ("c_killed", ODD[:10]),
        ("c_resume", ODD),
        ("d_two_procs", ODD[:10]),
        ("e_old_stack", FIVES),
        ("g_buffered_no_eval", list(range(1, 41))),
    ],
)
def test_true_steps_are_recovered(trl_runs, case, steps):
    log = read((trl_runs / case / "train.log").read_bytes())
    assert log.metrics["reward"].steps.tolist() == steps
    assert not log.steps_inferred
    assert 9.9 not in log.metrics["loss"].values


def test_the_bar_leads_while_dicts_lag(trl_runs):
    log = read((trl_runs / "c_killed" / "train.log").read_bytes())
    assert (log.last_step, log.bar.step, log.bar.total) == (20, 25, 40)
    assert log.bar.seconds_per_step > 0


def test_carriage_returns_that_became_line_ends(trl_runs):
    data = (trl_runs / "g_buffered_no_eval" / "train.log").read_bytes()
    assert contents(read(data.replace(b"\r", b"\n"))) == contents(read(data))


def test_without_bars_steps_are_inferred(trl_runs):
    log = read((trl_runs / "f_on_policy_no_tqdm" / "train.log").read_bytes())
    assert (len(log.metrics["reward"]), log.steps_inferred) == (20, True)


@pytest.mark.parametrize(("burst", "inferred"), [(1, False), (6, True)])
def test_without_marks_rows_are_fitted_to_the_bars(burst, inferred):
    rows = list(writers.grpo_rows(200))[9::10]
    log = read(writers.trl_console(rows, 200, burst=burst, marks=False))
    assert points(log.metrics["reward"]) == [(row["step"], row["reward"]) for row in rows]
    assert log.steps_inferred is inferred


def test_a_scripts_own_tqdm_writes_do_not_shift_the_steps():
    blank, text = "\r" + " " * 40 + "\r", writers.bar(0, 20)
    for step in range(1, 21):
        text += f"{writers.bar(step, 20)}{blank}scored a batch\n{writers.bar(step, 20)}"
        if step % 5 == 0:
            text += (
                f"{blank}{{'loss': {step}, 'learning_rate': 1e-06, 'epoch': 0.1}}\n{writers.bar(step, 20)}"
            )
    assert points(read(text.encode()).metrics["loss"]) == [(5, 5), (10, 10), (15, 15), (20, 20)]


def test_every_spelling_of_a_number():
    line = (
        "{'loss': '2.433e+04', 'a': nan, 'b': None, 'c': np.float64(-0.5), 'd': -inf, 'e': "
        "[\"it's\"], 'epoch': 1}"
    )
    values = {name: series.at(None) for name, series in read(line.encode()).metrics.items()}
    assert math.isnan(values.pop("a"))
    assert values == {"loss": 24330, "c": -0.5, "d": -math.inf, "epoch": 1}


def test_imitations_are_not_data():
    real = "{'loss': 0.1, 'grad_norm': 1.0, 'learning_rate': 1e-06, 'epoch': 0.1}\n"
    fakes = (
        f"The log said {real}{{'loss': 9.9, 'epoch': 9.9}}\n{{'loss': 9.9, 'reward': 9.9, 'epoch': 9.9}}\n"
    )
    fakes += "I print step:99 - critic/score/mean:9.9 - actor/lr:1.0\nstep:98 - critic/score/mean:9.9\n"
    log = read((real + fakes + real).encode())
    assert points(log.metrics["loss"]) == [(1, 0.1), (2, 0.1)]
    assert set(log.metrics) == {"loss", "grad_norm", "learning_rate", "epoch"}


def test_verl():
    prefix = "\x1b[2m\x1b[36m(TaskRunner pid=12)\x1b[0m "
    text = (
        f"{prefix}step:0 - val-core/a/b/reward/mean@1:0.25\n"
        f"{prefix}step:1 - actor/lr(1e-4):np.float64(0.01) - a/ok:True - training/global_step:1"
        "\x1b[32m [repeated 7x across cluster]\x1b[0m\n"
        f"{prefix}Training Progress:   1%|          | 1/100 [00:30<49:30, 30.00s/it]\n"
    )
    log = read(text.encode())
    found = {name: points(series) for name, series in log.metrics.items()}
    assert found == {
        "val-core/a/b/reward/mean@1": [(0, 0.25)],
        "actor/lr(1e-4)": [(1, 0.01)],
        "a/ok": [(1, 1)],
    }
    assert (log.bar.total, log.bar.seconds_per_step) == (100, 30)


def test_an_open_verl_line_counts_only_once_it_has_its_last_key():
    data = writers.verl_console(writers.grpo_rows(2))
    assert (read(data[:-1]).last_step, read(data[:-60]).last_step) == (2, 1)


def test_openrlhf_and_swift():
    text = "INFO 08-13 10:00:00 ppo_trainer.py:547] ✨ Global step 7: {'reward': 0.5, 'policy_loss': 0.01}\n"
    text += (
        "INFO 08-13 10:00:01 ppo_trainer.py:600] ✨ Evaluation completed, global_step 7, "
        "eval_metrics: {'eval_x_pass1': 0.2}\n"
    )
    log = read(text.encode())
    assert (points(log.metrics["reward"]), points(log.metrics["eval_x_pass1"])) == ([(7, 0.5)], [(7, 0.2)])
    swift = read(b"{'loss': 0.5, 'reward': 1.0, 'epoch': 0.1, 'global_step/max_steps': '15/200'}\n")
    assert (swift.last_step, swift.settings, swift.steps_inferred) == (15, {"max_steps": 200}, False)


def test_slime_uses_the_rollouts_counter():
    prefix, text = "(MegatronTrainRayActor pid=1) [2026-04-04 06:31:10] log.py:53 - ", ""
    for rollout in range(2):
        text += f"{prefix}rollout {rollout}: {{'rollout/raw_reward': 0.5}}\n"
        for update in (2 * rollout, 2 * rollout + 1):
            text += f"{prefix}step {update}: {{'train/loss': {update}, 'train/step': {update}}}\n" * 2
    log = read(text.encode())
    assert (points(log.metrics["train/loss"]), log.restarts) == ([(0, 1), (1, 3)], ())


def test_a_runtime_on_every_row_is_not_the_end():
    rows = [{**row, "train_runtime": 2.0 * row["step"]} for row in writers.grpo_rows(9)]
    for data in (writers.trl_console(rows, 100), writers.trainer_state(rows), writers.tensorboard(rows)):
        assert (read(data).last_step, read(data).finished) == (9, False)


def test_stray_prints_change_neither_the_rows_nor_the_total():
    noise = "{'step': 3, 'reward': 0.5, 'ok': 1}\n[response] Total steps = 12\n"
    log = read(b'{"config": 1}\n' + writers.trl_console(writers.grpo_rows(20), 100, noise=noise))
    assert (len(log.metrics["reward"]), log.restarts, log.settings, log.bar.total) == (20, (), {}, 100)


def test_another_loop_with_the_trainers_total_is_not_a_relaunch():
    inner = "\r  0%|  | 0/100 [00:00<?, ?it/s]\r100%|##| 100/100 [00:01<00:00, 99.0it/s]\n"
    redraw = "\r" + " " * 60 + "\r"
    text = writers.bar(0, 100)
    for row in writers.grpo_rows(9):
        bar = writers.bar(row["step"], 100)
        text += f"{bar}{redraw}{writers.without_step(row)}\n{bar}{inner}"
    log = read(text.encode())
    assert (log.last_step, log.restarts, log.bar.step) == (9, (), 9)


@pytest.mark.parametrize(
    "prefix", ["trainer-1  | ", "12:01:02 | INFO | ", "Dec 31 14:00:00 ", "123.4s 55 ", "0: "]
)
def test_prefixes_that_other_programs_add(prefix):
    text = "".join(f"{prefix}{writers.without_step(row)}\n" for row in writers.grpo_rows(3))
    assert len(read(text.encode()).metrics["reward"]) == 3


def test_a_verl_relaunch_may_log_fewer_keys():
    short = "".join(f"step:{step} - critic/score/mean:0.5 - actor/lr:1.0\n" for step in (1, 2, 3))
    log = read(
        writers.verl_console(writers.grpo_rows(2)) + short.encode() + b"Final validation metrics: {}\n"
    )
    assert (len(log.metrics["critic/score/mean"]), log.finished) == (3, True)


@pytest.mark.parametrize(
    "glued",
    ["(Worker pid=3) done", "WARNING 03-02 10:41:10 a.py:1] b - c", " 50%|## | 1/2 [00:01<00:01, 1.0it/s]"],
)
def test_other_output_on_the_end_of_a_line_costs_nothing(glued):
    for data in (writers.verl_console(writers.grpo_rows(5)), writers.trl_console(writers.grpo_rows(5), 5)):
        ends = rb"(?<=[\d}])\n"
        assert contents(read(re.sub(ends, glued.encode() + b"\n", data))) == contents(read(data))


def test_output_in_the_middle_of_a_line_is_counted_and_gives_no_cut_value():
    lines = writers.verl_console(writers.grpo_rows(3)).splitlines(keepends=True)
    lines[1] = lines[1][: lines[1].index(b"mean_length:") + 13] + b"(Worker pid=3) done\n"
    log = read(b"".join(lines))
    assert (len(log.metrics["actor/reward"]), len(log.metrics["actor/completions/mean_length"])) == (3, 2)
    assert log.problems == ("skipped 1 bad line",)


@pytest.mark.parametrize("escape", [b"", b"^[", b"#033"])
def test_colours_that_lost_their_escape(escape):
    data = writers.verl_console(writers.grpo_rows(3))
    assert contents(read(data.replace(b"\x1b", escape))) == contents(read(data))


@pytest.mark.parametrize("burst", [1, 4])
def test_a_dict_that_two_nodes_print_is_one_row(burst):
    lines = [f"{writers.without_step(row)}\n" for row in writers.grpo_rows(8)]
    text = "".join("".join(lines[start : start + burst]) * 2 for start in range(0, 8, burst))
    assert contents(read(text.encode())) == contents(read("".join(lines).encode()))


def test_a_frozen_runs_equal_rows_are_all_kept():
    line = b"{'loss': 0.0, 'grad_norm': 0.0, 'learning_rate': 1e-06, 'reward': 0.0, 'epoch': 0.0}\n"
    assert len(read(line * 5).rows) == 5


def test_a_pretty_printed_dict_is_a_row():
    text = "".join(f"{pprint.pformat(writers.without_step(row))}\n" for row in writers.grpo_rows(3))
    assert len(read(text.encode()).metrics["reward"]) == 3


def test_a_row_that_has_lost_its_mark_puts_the_steps_in_doubt():
    data = writers.trl_console(writers.grpo_rows(9), 9, burst=9).replace(b"\r" + b" " * 60, b"", 1)
    log = read(data)
    assert log.steps_inferred and log.problems


def test_settings_dumps_pass_the_allow_list():
    config = {
        "actor_rollout_ref": {"rollout": {"n": 8, "text": "a {" + " word" * 30 + "}"}},
        "data": {"max_response_length": 512},
    }
    lines = pprint.pformat({**config, "wandb_key": "secret"}).splitlines()
    dump = "".join(f"(TaskRunner pid=7) {line}\n(Worker pid=8) loading\n" for line in lines)
    assert read(dump.encode()).settings == {"actor_rollout_ref.rollout.n": 8, "data.max_response_length": 512}
    dump = "----- arguments -----\n  lr ....... 1e-06\n  use_tis .... False\n  wandb_key ... x\n--- end ---\n"
    assert read(dump.encode()).settings == {"lr": 1e-6, "use_tis": False}


def test_a_settings_dump_outlasts_its_own_processs_stderr():
    config = {"actor_rollout_ref": {"rollout": {"n": 8, "pad": "x" * 70}}, "trainer": {"save_freq": 5}}
    tag = "(TaskRunner pid=7) "
    stderr = (
        f'{tag}a.py:4: UserWarning: {{\n{tag}  warnings.warn("a")\n{tag}  "key": {{}},\n{tag}\rMap: 0%|\n'
    )
    dump = "".join(f"{tag}{line}{stderr}" for line in pprint.pformat(config).splitlines()[1:])
    first = f"{tag}{pprint.pformat(config).splitlines()[0]}\n"
    assert read((first + dump).encode()).settings == {
        "actor_rollout_ref.rollout.n": 8,
        "trainer.save_freq": 5,
    }


@pytest.mark.parametrize(("tries", "step"), [(1, 7), (2, 6)])
def test_a_bar_that_outruns_the_rows_does_not_give_the_step(tries, step):
    def bar(count):
        return f"(TaskRunner pid=7) \rTraining Progress: {writers.bar(count, 90).strip()}\n".encode()

    lines = [
        writers.verl_console([{"step": step, "pg_loss": 1, "entropy": 2}]) + bar(tries * step)
        for step in range(1, 7)
    ]
    assert read(b"".join([bar(0), *lines, bar(tries * 7)])).bar.step == step


def test_a_bar_with_no_metrics_says_so(tmp_path, capsys):
    assert main(["ls", str(write(tmp_path / "a.log", (writers.bar(1, 9) + writers.bar(2, 9)).encode()))]) == 2
    assert "a progress bar, but no metrics" in capsys.readouterr().err
    run = load_one(write(tmp_path / "b.log", b"Training: 10%|#| 1/10 [00:01<00:09, 1.0it/s]\n"))
    assert "a progress bar, but no metrics" in run.problems[0]
