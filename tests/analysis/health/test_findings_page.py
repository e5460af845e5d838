"""docs/findings.md describes every kind of finding, and shows what `check` really prints."""

import re
from pathlib import Path

from grpotop.cli import main
from grpotop.model.finding import Kind

PAGE = (Path(__file__).parents[3] / "docs/findings.md").read_text("utf-8")


def test_every_kind_has_a_row():
    section = PAGE.partition("## What each finding means")[2]
    documented = set(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE))
    kinds = {kind.value for kind in Kind}
    assert not kinds - documented, "Add a row for this kind to a table in docs/findings.md."
    assert not documented - kinds, "docs/findings.md has a row for a kind that does not exist."


def test_the_example_is_what_check_prints(samples, capsys):
    example = re.search(r"\$ grpotop check demo/(\S+)\n(.*?)```", PAGE, re.DOTALL)
    main(["check", str(samples / example[1])])
    assert capsys.readouterr().out == example[2], "Put this output in the example in docs/findings.md."
