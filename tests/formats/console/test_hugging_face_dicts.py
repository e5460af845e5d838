import pytest

from tests import writers
from tests.support import contents, points, read, wait_for, watching


def test_imitations_are_not_data():
    real = "{'loss': 0.1, 'grad_norm': 1.0, 'learning_rate': 1e-06, 'epoch': 0.1}\n"
    fakes = (
        f"The log said {real}{{'loss': 9.9, 'epoch': 9.9}}\n{{'loss': 9.9, 'reward': 9.9, 'epoch': 9.9}}\n"
    )
    fakes += "I print step:99 - critic/score/mean:9.9 - actor/lr:1.0\nstep:98 - critic/score/mean:9.9\n"
    log = read((real + fakes + real).encode())
    assert points(log.metrics["loss"]) == [(1, 0.1), (2, 0.1)]
    assert set(log.metrics) == {"loss", "grad_norm", "learning_rate", "epoch"}


def test_a_runtime_on_every_row_is_not_the_end():
    rows = [{**row, "train_runtime": 2.0 * row["step"]} for row in writers.grpo_rows(9)]
    for data in (writers.trl_console(rows, 100), writers.trainer_state(rows), writers.tensorboard(rows)):
        assert (read(data).last_step, read(data).finished) == (9, False)


def test_stray_prints_change_neither_the_rows_nor_the_total():
    noise = "{'step': 3, 'reward': 0.5, 'ok': 1}\n[response] Total steps = 12\n"
    log = read(b'{"config": 1}\n' + writers.trl_console(writers.grpo_rows(20), 100, noise=noise))
    assert (len(log.metrics["reward"]), log.restarts, log.settings, log.bar.total) == (20, (), {}, 100)


def test_a_dict_with_a_step_and_no_word_of_training_is_no_row():
    debug = b"10:00:01 meta info: {'pad_token_id': 7, 'validate': True, 'global_steps': 3}\n"
    data = writers.verl_console(writers.grpo_rows(3))
    assert contents(read(debug + data + debug)) == contents(read(data))


def bar(step):
    return f"\r 10%|#   | {step}/60 [00:01<00:08,  6.61it/s]"


def printed_row(step):
    row = {"loss": step / 7, "grad_norm": step / 9, "learning_rate": 1e-6, "epoch": step / 60}
    return f"\r{' ' * 46}\r{row}\n"


@pytest.mark.parametrize("steps", [(1, 2, 3, 4, 5), (1, 5, 10, 15, 20)])
def test_a_row_is_kept_if_its_bar_is_stale_and_the_redraw_comes_late(tmp_path, steps):
    *earlier_steps, late_step, last_step = steps
    path = tmp_path / "train.log"
    start = "".join(printed_row(step) + bar(step) for step in earlier_steps)
    path.write_text(bar(0) + start + printed_row(late_step))
    with watching(path) as monitor:

        def run_with_row(step):
            return next((run for run in monitor.snapshot.runs if run.metrics["loss"].at(step)), None)

        wait_for(lambda: run_with_row(late_step))
        with path.open("a") as file:
            file.write(bar(late_step) + printed_row(last_step) + bar(last_step))
        run = wait_for(lambda: run_with_row(last_step))
    assert (run.metrics["loss"].steps.tolist(), run.problems) == (list(steps), ())


def test_a_step_that_was_assumed_is_corrected_by_the_redraw(tmp_path):
    path = tmp_path / "train.log"
    path.write_text(bar(0) + printed_row(10) + bar(10) + bar(18) + printed_row(20))
    with watching(path) as monitor:

        def logged_steps():
            return [run.metrics["loss"].steps.tolist() for run in monitor.snapshot.runs]

        wait_for(lambda: logged_steps() == [[10, 18]])
        with path.open("a") as file:
            file.write(bar(20))
        assert wait_for(lambda: logged_steps() == [[10, 20]])
