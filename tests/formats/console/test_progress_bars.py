from grpotop.cli import main
from tests import writers
from tests.support import contents, load_one, read, write


def test_the_bar_leads_while_dicts_lag(trl_runs):
    log = read((trl_runs / "c_killed" / "train.log").read_bytes())
    assert (log.last_step, log.bar.step, log.bar.total) == (20, 25, 40)
    assert log.bar.seconds_per_step > 0


def test_carriage_returns_that_became_line_ends(trl_runs):
    data = (trl_runs / "g_buffered_no_eval" / "train.log").read_bytes()
    assert contents(read(data.replace(b"\r", b"\n"))) == contents(read(data))


def test_another_loop_with_the_trainers_total_is_not_a_relaunch():
    inner = "\r  0%|  | 0/100 [00:00<?, ?it/s]\r100%|##| 100/100 [00:01<00:00, 99.0it/s]\n"
    redraw = "\r" + " " * 60 + "\r"
    text = writers.bar(0, 100)
    for row in writers.grpo_rows(9):
        bar = writers.bar(row["step"], 100)
        text += f"{bar}{redraw}{writers.without_step(row)}\n{bar}{inner}"
    log = read(text.encode())
    assert (log.last_step, log.restarts, log.bar.step) == (9, (), 9)


def test_a_bar_with_no_metrics_says_so(tmp_path, capsys):
    assert main(["ls", str(write(tmp_path / "a.log", (writers.bar(1, 9) + writers.bar(2, 9)).encode()))]) == 2
    assert "a progress bar, but no metrics" in capsys.readouterr().err
    run = load_one(write(tmp_path / "b.log", b"Training: 10%|#| 1/10 [00:01<00:09, 1.0it/s]\n"))
    assert "a progress bar, but no metrics" in run.problems[0]
