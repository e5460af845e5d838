"""docs/findings.md describes every kind of finding."""

import re
from pathlib import Path

from grpotop.model.finding import Kind

PAGE = (Path(__file__).parents[3] / "docs/findings.md").read_text("utf-8")


def test_every_kind_has_a_row():
    section = PAGE.partition("## What each finding means")[2]
    documented = set(re.findall(r"^\| `(\w+)`(?:, .*?)? \|", section, re.MULTILINE))
    kinds = {kind.value for kind in Kind}
    assert not kinds - documented, "Add a row for this kind to a table in docs/findings.md."
    assert not documented - kinds, "docs/findings.md has a row for a kind that does not exist."


def test_the_words_that_lists_use_can_be_looked_up():
    missing = [kind.title for kind in Kind if kind.title not in PAGE.replace("_", " ")]
    assert not missing, "Put the title after the kind in docs/findings.md."
