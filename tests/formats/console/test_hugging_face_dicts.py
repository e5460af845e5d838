from tests import writers
from tests.support import contents, points, read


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
