"""True colour is used where the terminal, or tmux, says that it has it."""

import os
import pty
import subprocess
import sys

import pytest

from grpotop.tui.true_colour import detecting_true_colour
from tests.support import write

WHAT_IT_IS = b"\x1b[?62;22c"
PROGRAM = """
import os, sys
from grpotop.tui.true_colour import detecting_true_colour
with detecting_true_colour(may_ask_tmux=True):
    print(os.environ.get("COLORTERM"), sys.stdin.readline().strip(), file=sys.stderr)
"""


@pytest.fixture(autouse=True)
def as_after_ssh(monkeypatch):
    for name in ("COLORTERM", "TMUX", "LC_TERMINAL", "TERM_PROGRAM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        (b"\x1bP1$r0;38:2::1:2:3m\x1b\\", "truecolor"),
        (b"\x1bP1$r0;38;2;1;2;3m\x1b\\", "truecolor"),
        (b"\x1bP1$r0;38:5:16m\x1b\\", "None"),
        (b"", "None"),
    ],
)
def test_the_terminal_is_asked_and_later_keys_are_kept(answer, found):
    terminal, its_line = pty.openpty()
    program = subprocess.Popen(
        [sys.executable, "-c", PROGRAM], stdin=its_line, stdout=its_line, stderr=subprocess.PIPE
    )
    assert b"$qm" in os.read(terminal, 100)
    os.write(terminal, answer + WHAT_IT_IS + b"keys\n")
    assert program.communicate(timeout=20)[1].decode() == f"{found} keys\n"
    os.close(terminal)
    os.close(its_line)


@pytest.mark.parametrize(("features", "found"), [("256,RGB,title", "truecolor"), ("256,title", None)])
def test_in_tmux_its_client_decides(features, found, private_home, monkeypatch):
    write(private_home / "bin/tmux", f"#!/bin/sh\necho {features}\n".encode()).chmod(0o755)
    monkeypatch.setenv("TMUX", "socket,1,0")
    monkeypatch.setenv("LC_TERMINAL", "iTerm2")
    with detecting_true_colour(may_ask_tmux=True):
        assert os.environ.get("COLORTERM") == found
    assert "COLORTERM" not in os.environ
