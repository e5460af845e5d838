"""Which of a pane's lines are the trainer's."""

import pytest

from grpotop.jobs.panes.launch_lines import LaunchLines

OWN = ["Loading the model", "{'loss': 0.5, 'epoch': 0.1}"]
EARLIER = ["{'loss': 0.9, 'epoch': 0.9}", "a private note"]


def from_start(lines, programs=("train.py",), age_seconds=60):
    return list(LaunchLines(programs).from_start(lines, age_seconds))


@pytest.mark.parametrize(
    "prompt",
    ["me@node:~/rl$ ", "(venv) [me@node rl]$ ", "$ ", "# ", "➜  rl git:(main) ✗ ", "❯ ", "[10:02:03] rl > "],
)
def test_the_trainers_lines_begin_after_the_last_time_that_its_command_was_typed(prompt):
    typed = f"{prompt}HF_TOKEN=secret python train.py --lr 1"
    assert from_start([typed, *EARLIER, f"{prompt}cat notes", "more", typed, *OWN]) == OWN


def test_a_command_may_go_on_over_several_lines():
    typed = ["me@node:~$ accelerate launch \\", "> train.py \\", "> --hub_token secret"]
    assert from_start([*EARLIER, *typed, *OWN]) == OWN


def test_the_command_may_be_a_script_that_starts_the_trainer():
    assert from_start(["$ ./run.sh", "+ python train.py", *OWN], ("train.py", "run.sh"))[1:] == OWN


def test_an_alias_does_not_bring_back_the_work_since_the_command_was_last_typed_in_full():
    assert from_start(["rl $ python train.py", *EARLIER, "rl $ t", *OWN]) == OWN


def test_the_script_in_a_traceback_or_a_warning_is_no_command():
    lines = [*OWN, '  File "/rl/train.py", line 3, in <module>', "/rl/train.py:3: UserWarning: x > 3 is bad"]
    assert from_start(["$ python train.py", *lines]) == lines


@pytest.mark.parametrize("before", [[], ["$ env; python train.py"]])
def test_with_no_sure_start_only_what_looks_like_training_begins_it(before):
    assert from_start([*before, "a private note", *OWN]) == OWN[1:]


def test_an_earlier_turn_of_a_loop_is_left_out():
    finished = "100%|██████████| 50/50 [20:00<00:00, 24.00s/it]"
    assert from_start(["$ for i in 1 2; do python train.py; done", *EARLIER, finished, *OWN]) == OWN[1:]


def test_the_trainers_lines_end_at_the_next_prompt():
    lines = LaunchLines(["train.py"])
    lines.from_start(["rl $ python train.py"], 60)
    assert lines.before_next_prompt(["KeyError: 1", "rl $ cat notes", "private"]) == ["KeyError: 1"]
