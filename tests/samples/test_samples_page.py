"""docs/samples.md shows what `samples` really prints."""

import re
from pathlib import Path

import pytest

from grpotop.cli import main

PAGE = (Path(__file__).parents[2] / "docs/samples.md").read_text("utf-8")


@pytest.mark.parametrize("option", ["--trends", "--audit"])
def test_the_example_is_what_the_command_prints(samples, capfd, option):
    example = re.search(rf"\$ grpotop samples runs/steps {option}\n(.*?)```", PAGE, re.DOTALL)[1]
    assert main(["samples", str(samples / "steps"), option]) == 0
    assert capfd.readouterr().out == example
