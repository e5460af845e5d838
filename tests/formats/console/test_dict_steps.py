import pytest

from tests import writers
from tests.support import contents, points, read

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


@pytest.mark.parametrize("burst", [1, 4])
def test_a_dict_that_two_nodes_print_is_one_row(burst):
    lines = [f"{writers.without_step(row)}\n" for row in writers.grpo_rows(8)]
    text = "".join("".join(lines[start : start + burst]) * 2 for start in range(0, 8, burst))
    assert contents(read(text.encode())) == contents(read("".join(lines).encode()))


def test_a_frozen_runs_equal_rows_are_all_kept():
    line = b"{'loss': 0.0, 'grad_norm': 0.0, 'learning_rate': 1e-06, 'reward': 0.0, 'epoch': 0.0}\n"
    assert len(read(line * 5).rows) == 5


def test_a_row_that_has_lost_its_mark_puts_the_steps_in_doubt():
    data = writers.trl_console(writers.grpo_rows(9), 9, burst=9).replace(b"\r" + b" " * 60, b"", 1)
    log = read(data)
    assert log.steps_inferred and log.problems


def printed(first, last, total=300):
    """The trainer's dicts, with the epoch rounded as it prints it."""
    rows = writers.grpo_rows(last, first, seed=first)
    return "".join(
        f"{ {**writers.without_step(row), 'epoch': round(row['step'] / total, 2)} }\n" for row in rows
    )


def drawn(step, total=300):
    """A bar as W&B's copy of a console keeps it, on a line of its own."""
    return writers.bar(step, total).lstrip("\r") + "\n"


def steps_and_restarts(text):
    log = read(text.encode())
    return log.metrics["reward"].steps.tolist(), log.restarts


def test_a_bar_that_was_redrawn_in_place_above_the_rows_is_no_resume():
    assert steps_and_restarts(drawn(0) + drawn(40) + printed(1, 40)) == (list(range(1, 41)), ())


def test_a_jump_of_the_bar_is_a_resume_if_the_epochs_agree():
    assert steps_and_restarts(drawn(0) + drawn(101) + printed(101, 120)) == (list(range(101, 121)), ())


@pytest.mark.parametrize("other_bar", [drawn(5, total=50), drawn(45, total=50), drawn(7)])
def test_another_bar_among_rows_that_go_on_is_no_restart(other_bar):
    text = drawn(0) + drawn(1) + printed(1, 29) + drawn(30) + printed(30, 40) + other_bar + printed(41, 60)
    assert steps_and_restarts(text) == (list(range(1, 61)), ())


def test_a_new_bar_is_a_restart_when_the_epoch_goes_back():
    def launch(first, last):
        return drawn(0) + "".join(drawn(step) + printed(step, step) for step in range(first, last + 1))

    assert steps_and_restarts(launch(1, 40) + launch(21, 30)) == (list(range(1, 31)), (21,))


def test_a_new_bar_is_a_restart_when_the_first_row_comes_again():
    row = "{'loss': 0.1, 'reward': 0.5, 'learning_rate': 1e-06, 'epoch': 0.0}\n"
    first_step = drawn(0) + drawn(1) + row
    assert steps_and_restarts(first_step + drawn(2) + row + first_step) == ([1], (1,))
