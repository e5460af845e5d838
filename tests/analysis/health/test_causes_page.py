"""docs/causes.md describes every cause, and shows what `check` really prints."""

import re
from pathlib import Path

from grpotop.cli import main
from grpotop.model.diagnosis import RootCause

PAGE = (Path(__file__).parents[3] / "docs/causes.md").read_text("utf-8")


def test_every_cause_has_a_section():
    documented = re.findall(r"^### `(\w+)`", PAGE, re.MULTILINE)
    assert sorted(documented) == sorted(cause.value for cause in RootCause)


def test_the_examples_are_what_check_prints(samples, causes, capsys):
    examples = re.findall(r"\$ grpotop check (demo|causes)/(\S+)\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    for folder, name, shown in examples:
        main(["check", str((samples if folder == "demo" else causes) / name)])
        output = capsys.readouterr().out
        assert output == shown, f"Put this output in docs/causes.md:\n{output}"
        assert folder == "demo" or f": {name}. " in output
