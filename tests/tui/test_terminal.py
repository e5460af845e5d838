"""The app from end to end, in real tmux."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest
from rich.console import Console
from rich.text import Text

from tests import writers
from tests.support import append, wait_for, write

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


@pytest.fixture
def tmux():
    command = ["tmux", "-u", "-f", os.devnull, "-L", f"grpotop-test-{uuid.uuid4().hex[:8]}"]

    def tmux(*words):
        return subprocess.run([*command, *words], capture_output=True, encoding="utf-8").stdout

    yield tmux
    tmux("kill-server")


def start(tmux, folder, before="", program=("-m", "grpotop")):
    """Open the app on a small run, and return its process. Its shell goes on to show how it ended."""
    write(folder / "checkpoint-10/trainer_state.json", writers.trainer_state(writers.grpo_rows(10)))
    app = shlex.join([sys.executable, "-X", "utf8", *program, str(folder)])
    script = f'{before}{app}; echo "exit $?"; stty -a; read end'
    tmux("new-session", "-d", "-x", "120", "-y", "35", "sh", "-c", script)
    see(tmux, "step 10/1000")
    return psutil.Process(int(tmux("display-message", "-p", "#{pane_pid}"))).children()[0]


def see(tmux, text):
    """Wait until a text is on screen, and return the screen."""

    def screen_with_text():
        screen = tmux("capture-pane", "-p")
        return screen if text in screen else None

    try:
        return wait_for(screen_with_text)
    except AssertionError:
        pytest.fail(f"never saw {text!r} on:\n{tmux('capture-pane', '-p')}")


def assert_terminal_is_restored(tmux, screen):
    """Check that lines can be edited and the cursor shows, with no alternate screen and no mouse reports."""
    assert "-icanon" not in screen
    assert tmux("display-message", "-p", "#{alternate_on}#{cursor_flag}#{mouse_any_flag}") == "010\n"


def test_a_new_checkpoint_arrives_on_screen(tmux, tmp_path):
    start(tmux, tmp_path)
    write(tmp_path / "checkpoint-20/trainer_state.json", writers.trainer_state(writers.grpo_rows(20)))
    assert "Reward" in see(tmux, "step 20/1000")


def test_keys_typed_ahead_stay_in_order(tmux, tmp_path):
    start(tmux, tmp_path)
    tmux("send-keys", "g", "9", "BSpace", "7", "Enter", "Left", "/", "k", "l", "Enter", "L", "3")
    see(tmux, "step 6, log")
    assert "Metrics at step 6 /kl" in see(tmux, "╭ Length")


def test_a_byte_that_is_not_utf8_costs_no_key(tmux, tmp_path):
    start(tmux, tmp_path)
    tmux("send-keys", "-H", "e9", "32")
    assert see(tmux, "Reward spread")


def test_a_toast_is_not_patched_over(tmux, tmp_path):
    start(tmux, tmp_path)
    tmux("send-keys", "x")
    see(tmux, "Neither times nor tokens")
    tmux("send-keys", "PageDown", "L")
    assert "Neither times nor tokens" in see(tmux, "log\n")


def test_suspending_and_redrawing(tmux, tmp_path):
    write(tmp_path / "checkpoint-10/trainer_state.json", writers.trainer_state(writers.grpo_rows(10)))
    tmux("new-session", "-d", "-x", "120", "-y", "35", "bash", "--norc", "+o", "history")
    tmux("send-keys", shlex.join([sys.executable, "-X", "utf8", "-m", "grpotop", str(tmp_path)]), "Enter")
    see(tmux, "Truncated")
    tmux("send-keys", "C-z")
    assert "Truncated" not in see(tmux, "Stopped")
    tmux("send-keys", "fg", "Enter")
    see(tmux, "Truncated")
    terminal = Path(tmux("display-message", "-p", "#{pane_tty}").strip())
    wait_for(lambda: terminal.write_text("\x1b[2J") and "Truncated" not in tmux("capture-pane", "-p"))
    tmux("send-keys", "C-l")
    assert see(tmux, "Truncated")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM])
def test_a_signal_restores_the_terminal(tmux, tmp_path, number):
    app = start(tmux, tmp_path)
    tmux("send-keys", "2")
    see(tmux, "Reward spread")
    app.send_signal(number)
    screen = see(tmux, "icanon")
    assert f"exit {128 + number}" in screen
    assert_terminal_is_restored(tmux, screen)


@pytest.mark.parametrize("target", ["tui.views.rewards.RewardsView.charts", "tui.app.Grpotop.finish_key"])
def test_a_crash_exits_with_2(tmux, tmp_path, target):
    sabotage = f"from unittest.mock import patch; patch('grpotop.{target}', lambda *_: 1 / 0).start()"
    code = f"{sabotage}; import grpotop.__main__"
    start(tmux, tmp_path, program=("-c", code))
    tmux("send-keys", "2")
    assert "exit 2" in see(tmux, "icanon")


def test_patched_cells_equal_a_full_repaint(tmux, tmp_path):
    def cells():
        """Return each character below the header, with its style."""
        text = Text.from_ansi(tmux("capture-pane", "-p", "-e", "-N"))
        segments = [segment for line in text.split()[1:] for segment in line.render(Console())]
        return [(character, str(style)) for text, style, _ in segments for character in text]

    start(tmux, tmp_path, "COLORTERM=truecolor ")
    tmux("send-keys", "Left", "Left", "s", "L", "2", "Down", "1", "Left")
    see(tmux, "Metrics at step 7")
    tmux("send-keys", "Left", "o")
    see(tmux, "outliers clipped")

    def settled_cells():
        before = cells()
        time.sleep(0.3)
        return before == cells() and before

    patched = wait_for(settled_cells)
    tmux("send-keys", "?")
    see(tmux, "change view")
    tmux("send-keys", "?")
    assert wait_for(lambda: cells() == patched)


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_a_tiny_terminal_and_quitting_leave_all_in_order(tmux, tmp_path, key):
    start(tmux, tmp_path)
    for width, height in (("1", "1"), ("130", "40")):
        tmux("resize-window", "-x", width, "-y", height)
        tmux("send-keys", "4")
    see(tmux, "Loss")
    tmux("send-keys", "8")  # Its pane has the focus, and is drawn again as it loses that.
    see(tmux, "┏ Runs")
    tmux("send-keys", key)
    screen = see(tmux, "icanon")
    assert "─" not in screen
    assert "exit 0" in screen
    assert "Traceback" not in screen
    assert_terminal_is_restored(tmux, screen)


RUN_THE_APP_AND_REPORT_WHAT_IT_CHANGED = """
import gc, os, signal, sys, threading
from textual.drivers import linux_driver
from grpotop.cli import main

def process_state():
    return {
        "handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        "size": [os.environ.get("COLUMNS"), os.environ.get("LINES")],
        "collector": [gc.isenabled(), gc.get_freeze_count() > frozen_at_first],
        "decoder": linux_driver.getincrementaldecoder,
        "stand-ins": [name for name in ("PIL", "plotext._doc.doc") if name in sys.modules],
    }

frozen_at_first = gc.get_freeze_count()
before = process_state()
main(sys.argv[1:])
for thread in threading.enumerate():
    if "hang-up" in thread.name:
        thread.join()
print("changed:", [name for name, value in process_state().items() if value != before[name]])
"""


def test_the_app_leaves_its_process_as_it_found_it(tmux, tmp_path):
    start(tmux, tmp_path, "COLUMNS=50 LINES=20 ", program=("-c", RUN_THE_APP_AND_REPORT_WHAT_IT_CHANGED))
    tmux("send-keys", "2")
    see(tmux, "Reward spread")
    tmux("send-keys", "q")
    assert "changed: []" in see(tmux, "changed:")


@pytest.mark.parametrize("before", ["", "trap '' HUP; "])
def test_a_dropped_connection_leaves_no_process(tmux, tmp_path, before):
    app = start(tmux, tmp_path, before)
    tmux("kill-server")

    def has_ended():
        try:
            return app.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(has_ended)


def test_keys_come_from_the_terminal_while_a_log_is_piped_in(tmux, tmp_path):
    log = write(tmp_path / "train.log", writers.home_made(writers.grpo_rows(10)))
    script = f'tail -f -n +1 {log} | {{ {sys.executable} -X utf8 -m grpotop -; echo "exit $?"; }}; read end'
    tmux("new-session", "-d", "-x", "120", "-y", "35", "sh", "-c", script)
    see(tmux, "step 10/500")
    append(log, writers.home_made(writers.grpo_rows(20, 11)))
    see(tmux, "step 20/500")
    tmux("send-keys", "9")
    see(tmux, "[Step 20/500]")
    tmux("send-keys", "q")
    see(tmux, "exit 0")
