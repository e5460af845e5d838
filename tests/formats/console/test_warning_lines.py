"""Repeated warnings are counted as one, whatever their numbers and prefixes."""

import pytest

from grpotop.formats.console.warning_lines import WarningCounter


def counted(*blocks):
    counter = WarningCounter()
    for block in blocks:
        counter.add(block.encode())
    return [(warning.text, warning.count, warning.line) for warning in counter.warnings.values()]


def test_numbers_and_prefixes_make_no_difference():
    assert counted(
        "Loading the model\n[rank0]: Reward server timed out after 30.1 s\n",
        "(Worker pid=4711) Reward server timed out after 7 s\r\n",
        "2026-03-02 10:00:01 Reward server timed out after 120 s\n",
    ) == [("Reward server timed out after 30.1 s", 3, 2)]


def test_the_place_that_warned_is_left_out():
    [(text, _, _)] = counted("/env/torch/checkpoint.py:85: UserWarning: None of the inputs have gradients\n")
    assert text == "UserWarning: None of the inputs have gradients"


def test_the_copies_that_ray_leaves_out_are_counted():
    line = "(Worker pid=1) WARNING the input prompt is too long"
    [(_, count, _)] = counted(f"{line}\n{line} [repeated 7x across cluster]\n")
    assert count == 8


@pytest.mark.parametrize(
    "line",
    [
        "{'loss': 0.1, 'reward': 0.5, 'rewards/error/mean': 0.0, 'timeout': 0}",
        "Generation KL Error: 0.001",
        '    raise ValueError("could not parse the answer")',
        "│ I failed to find the answer to this question │",
        "Saving the model to disk",
    ],
)
def test_metrics_code_and_answers_are_no_warnings(line):
    assert counted(f"{line}\n{line}\n") == []


def test_a_credential_is_masked():
    token = "hf_" + "a1B2" * 9
    [(text, _, _)] = counted(f"WARNING could not log in with token={token}\n")
    assert token not in text


def test_a_flood_of_different_warnings_keeps_the_frequent_one():
    names = [a + b + c for a in "abcdefghijklmnop" for b in "abcdefghijklmnop" for c in "abcdefghijklmnop"]
    flood = "".join(f"WARNING could not find {name}\n" for name in names)
    warnings = counted("WARNING the judge is down\n" * 5 + flood)
    assert len(warnings) < len(names)
    assert warnings[0][1] == 5
