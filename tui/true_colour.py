"""Finds out whether the terminal shows true colour, which SSH hides by not passing `COLORTERM` on."""

import os
import re
import select
import subprocess
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager

_VARIABLE = "COLORTERM"
_TRUE_COLOUR_TERMS = re.compile(r"kitty|ghostty|alacritty|wezterm|foot|contour|-direct")
_TRUE_COLOUR_PROGRAMS = ("iTerm2", "iTerm.app", "vscode", "WezTerm")
# The question sets a colour, and asks which colour is set (DECRQSS). Then it asks what the terminal is, which
# every terminal answers, so that the wait ends even if the first part is not understood. Last, it erases
# whatever such a terminal has printed of it.
_QUESTION = b"\x1b[38;2;1;2;3m\x1bP$qm\x1b\\\x1b[0m\x1b[c\r\x1b[K"
_COLOUR_IN_ANSWER = re.compile(rb"38[:;]2[:;]+(?:\d[:;])?1[:;]2[:;]3")
_END_OF_ANSWER = re.compile(rb"\x1b\[\?[\d;]*c")
# This allows for a slow connection to the other side of the world. It is our own choice.
_TIMEOUT_SECONDS = 1.0


@contextmanager
def detecting_true_colour(*, may_ask_tmux: bool) -> Iterator[None]:
    """Set `COLORTERM`, from which Rich and Textual take the colour depth, if the terminal has true colour."""
    is_found = not os.environ.get(_VARIABLE) and _has_true_colour(may_ask_tmux=may_ask_tmux)
    if is_found:
        os.environ[_VARIABLE] = "truecolor"
    try:
        yield
    finally:
        if is_found:
            del os.environ[_VARIABLE]


def _has_true_colour(*, may_ask_tmux: bool) -> bool:
    if "TMUX" in os.environ:
        return may_ask_tmux and _tmux_says_yes()
    term = os.environ.get("TERM", "")
    # Behind another multiplexer, such as GNU screen, the variables describe a terminal that we do not reach.
    if term.startswith(("screen", "tmux")):
        return False
    programs = (os.environ.get("LC_TERMINAL"), os.environ.get("TERM_PROGRAM"))
    if _TRUE_COLOUR_TERMS.search(term) or any(program in _TRUE_COLOUR_PROGRAMS for program in programs):
        return True
    return term.startswith("xterm") and _terminal_says_yes()


def _tmux_says_yes() -> bool:
    """Ask tmux whether the terminal that is attached to it has true colour."""
    command = ["tmux", "display-message", "-p", "#{client_termfeatures}"]
    try:
        answer = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return b"RGB" in answer.stdout


def _terminal_says_yes() -> bool:
    """Ask the terminal itself, unless keys have been typed ahead, which would be read with its answer."""
    keyboard = sys.stdin.fileno()
    settings = termios.tcgetattr(keyboard)
    try:
        tty.setcbreak(keyboard, termios.TCSANOW)
        if _has_input(keyboard, 0):
            return False
        os.write(sys.stdout.fileno(), _QUESTION)
        return bool(_COLOUR_IN_ANSWER.search(_read_answer(keyboard)))
    finally:
        termios.tcsetattr(keyboard, termios.TCSANOW, settings)


def _read_answer(keyboard: int) -> bytes:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    answer = b""
    while not _END_OF_ANSWER.search(answer) and time.monotonic() < deadline:
        # One byte is read at a time, so that a key which follows the answer is left for the app.
        if _has_input(keyboard, deadline - time.monotonic()):
            answer += os.read(keyboard, 1)
    return answer


def _has_input(descriptor: int, seconds: float) -> bool:
    readable, _, _ = select.select([descriptor], [], [], max(0.0, seconds))
    return bool(readable)
