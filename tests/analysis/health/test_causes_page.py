"""docs/causes.md describes every cause."""

import re
from pathlib import Path

from grpotop.model.diagnosis import RootCause

PAGE = (Path(__file__).parents[3] / "docs/causes.md").read_text("utf-8")


def test_every_cause_has_a_section():
    documented = re.findall(r"^### `(\w+)`", PAGE, re.MULTILINE)
    assert sorted(documented) == sorted(cause.value for cause in RootCause)
