"""docs/samples.md shows what `samples --trends` really prints."""

import re
from pathlib import Path

from grpotop.cli import main

PAGE = (Path(__file__).parents[2] / "docs/samples.md").read_text("utf-8")


def test_the_example_is_what_the_command_prints(samples, capfd):
    example = re.search(r"\$ grpotop samples runs/steps --trends\n(.*?)```", PAGE, re.DOTALL)[1]
    assert main(["samples", str(samples / "steps"), "--trends"]) == 0
    assert capfd.readouterr().out == example
