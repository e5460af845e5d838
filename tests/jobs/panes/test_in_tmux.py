"""A stand-in for TRL's quick start, in a real tmux pane."""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import suppress

import psutil
import pytest

from grpotop.follow.copies import open_log
from grpotop.model.run import State
from grpotop.model.saved_state import SavedState
from tests.support import snapshot_of, wait_for, watching, write

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")

# It prints as Hugging Face's trainer does, up to each step that it is sent.
TRAINER = """
import sys
def bar(step):
    sys.stderr.write(f"\\r{step * 100 // 192:3}%|##  | {step}/192 [00:00<00:10,  2.00s/it]")
print("Loading the model")
step = 0
while (order := open("orders").read()) != "crash":
    for step in range(step + 1, int(order) + 1):
        bar(step)
        if step % 10 == 0:
            sys.stderr.write("\\r" + " " * 50 + "\\r")
            row = {"loss": step / 7, "learning_rate": 1e-6, "reward": step / 200, "epoch": step / 64}
            print({name: f"{value:.4g}" for name, value in row.items()})
            bar(step)
    sys.stderr.flush()
sys.stderr.write("\\n")
raise KeyError("answer")
"""


class Pane:
    def __init__(self, folder):
        self.folder = folder
        self._command = ["tmux", "-u", "-f", os.devnull, "-L", f"grpotop-test-{uuid.uuid4().hex[:8]}"]
        write(folder / "train.py", TRAINER.encode())
        os.mkfifo(folder / "orders")
        self.tmux("new-session", "-d", "-x", "70", "-y", "12", "-c", str(folder), "env PS1='me@node:~$ ' sh")
        self.server = psutil.Process(int(self.tmux("display-message", "-p", "#{pid}")))

    def tmux(self, *words):
        return subprocess.run([*self._command, *words], capture_output=True, encoding="utf-8").stdout

    def text(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def type(self, line):
        wait_for(lambda: self.text().rstrip().endswith("$"))
        self.tmux("send-keys", line, "Enter")

    def launch(self, after=""):
        self.type(f"{sys.executable} train.py {after}")

    def order(self, text):
        """Send the trainer an order, once it is reading its pipe."""

        def opened_pipe():
            with suppress(OSError):
                return os.open(self.folder / "orders", os.O_WRONLY | os.O_NONBLOCK)

        with open(wait_for(opened_pipe), "w") as pipe:
            pipe.write(text)

    def train_to(self, step):
        self.order(str(step))
        wait_for(lambda: f"| {step}/192" in self.text().rstrip().rpartition("\n")[2])


@pytest.fixture
def pane(tmp_path, monkeypatch):
    pane = Pane(tmp_path / "job")
    monkeypatch.setattr(psutil, "pids", lambda: [0, *(one.pid for one in pane.server.children(True))])
    monkeypatch.chdir(write(tmp_path / "elsewhere/empty", b"").parent)
    yield pane
    for process in pane.server.children(recursive=True):  # One in the background would outlive the server.
        with suppress(psutil.Error):
            process.kill()
    pane.tmux("kill-server")


def reward_steps(run):
    return run.metrics["reward"].steps.tolist() if run.metrics else []


def wait_for_run(monitor, condition):
    return wait_for(lambda: next(filter(condition, monitor.snapshot.runs), None))


def console_text(run):
    with open_log(run.consoles[0].path) as file:
        return os.pread(file.fileno(), 1 << 20, 0).decode()


def test_a_run_in_a_pane_is_read_with_its_true_steps(pane):
    pane.launch()
    pane.train_to(109)
    [run] = snapshot_of().runs
    assert (run.progress.state, run.progress.step, run.progress.max_steps) == (State.LIVE, 109, 192)
    assert (reward_steps(run), run.steps_inferred, run.problems) == (list(range(10, 101, 10)), False, ())


def test_a_pane_is_followed_through_a_resize_a_clearing_a_crash_and_a_relaunch(pane):
    pane.type("echo earlier work with reward 0.5")
    pane.launch()
    pane.train_to(45)
    with watching() as monitor:
        pane.tmux("resize-window", "-x", "55", "-y", "8")
        pane.train_to(72)
        wait_for_run(monitor, lambda run: run.progress.step == 72)
        pane.tmux("send-keys", "-R", ";", "clear-history")
        pane.train_to(95)
        wait_for_run(monitor, lambda run: run.progress.step == 95)
        pane.order("crash")
        pane.type("echo later work")
        run = wait_for_run(monitor, lambda run: run.progress.state is State.DIED and run.ending.frame)
        assert (reward_steps(run), run.steps_inferred) == (list(range(10, 91, 10)), False)
        assert run.ending.evidence == "KeyError: 'answer'"
        assert console_text(run).startswith("Loading the model")
        assert "work" not in console_text(run)

        pane.launch()
        pane.train_to(31)
        run = wait_for_run(monitor, lambda run: reward_steps(run) == [10, 20, 30] and run.pids)
        assert (run.progress.state, run.ending, len(monitor.snapshot.runs)) == (State.LIVE, None, 1)


def test_rows_that_have_left_the_history_are_said_to_be_gone(pane):
    pane.launch()
    pane.train_to(100)
    pane.tmux("send-keys", "-R", ";", "clear-history")
    pane.train_to(155)
    [run] = snapshot_of().runs
    assert (reward_steps(run), run.steps_inferred) == (list(range(110, 151, 10)), False)
    assert "rows before step 110" in run.problems[0]


def test_a_pane_joins_the_file_that_gets_the_same_rows(pane):
    pane.type("export PYTHONUNBUFFERED=1")
    pane.launch("| tee train.log")
    pane.order("40")
    wait_for(lambda: pane.text().count("'loss'") == 4 and "40/192" in pane.text())
    [run] = snapshot_of().runs
    assert sorted(source.format for source in run.sources) == ["console", "tmux pane"]


def test_the_users_work_beside_a_trainer_in_the_background_is_not_shown(pane):
    pane.launch("&")
    pane.train_to(15)
    with watching() as monitor:
        pane.tmux("send-keys", "Enter", "echo private work", "Enter")
        wait_for(lambda: pane.text().count("private work") == 2)
        pane.train_to(35)
        run = wait_for_run(monitor, lambda run: 30 in reward_steps(run))
        assert "private" not in console_text(run)


def test_with_tmux_turned_off_the_trainer_is_listed_with_what_to_change(pane):
    pane.launch()
    pane.train_to(30)
    [run] = snapshot_of(tmux=False).runs
    assert (run.name, run.progress.state, run.metrics) == ("train", State.LIVE, {})
    assert "tmux = false" in run.problems[0]


def test_a_pane_that_is_not_the_trainers_terminal_is_not_read(pane):
    other = pane.tmux("new-window", "-d", "-P", "-F", "#{pane_id}", "echo step 1 reward=0.5; cat").strip()
    pane.type(f"export TMUX_PANE={other}")
    pane.launch()
    pane.train_to(30)
    [run] = snapshot_of().runs
    assert (run.metrics, console_is_empty(run)) == ({}, True)


def console_is_empty(run):
    try:
        return not console_text(run)
    except FileNotFoundError:
        return True


def test_a_later_launch_in_the_same_pane_does_not_inherit_notes(pane):
    launches = []
    for _ in range(2):
        pane.launch()
        pane.train_to(30)
        launches += snapshot_of().runs
        pane.order("crash")
    first, second = launches
    assert (first.key, first.is_only_in_a_pane) == (second.key, True)
    state = SavedState().with_label(first, note="blew up")
    assert (state.label_of(first).note, state.label_of(second).note) == ("blew up", "")
