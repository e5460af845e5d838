"""`grpotop` and `grpotop demo`, where they print one frame."""

import pytest

from tests.commands.support import in_subprocess


def test_the_c_locale_gives_ascii(run, samples, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    frame = in_subprocess(samples / "icrm")
    assert (frame.isascii(), "Reward" in frame) == (True, True)


def test_a_pipe_gets_one_plain_frame(samples):
    frame = in_subprocess(samples / "icrm")
    assert "The scorer never pays for the task" in frame
    assert "\x1b" not in frame


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--view", "samples"], "8 samples from step 40"),
        (["--metric", "*_norm", "--metric", "kl"], "grad_norm 0.633"),
    ],
)
def test_a_pane_on_one_thing_in_pure_ascii(samples, options, words):
    frame = in_subprocess(samples / "tiny-grpo", "--once", "--ascii", *options)
    assert (frame.isascii(), words in frame, "Metrics" in frame) == (True, True, False)


def test_the_demo_opens_on_its_replay():
    assert "replay-rollout-env  ● live" in in_subprocess("demo", "--once")


def test_a_bad_path_is_refused_before_textual_loads(tmp_path):
    code = "import sys; from grpotop.cli import main; print(main(), 'textual' in sys.modules)"
    assert in_subprocess(tmp_path / "missing", "--view", "health", code=code) == "2 False\n"
