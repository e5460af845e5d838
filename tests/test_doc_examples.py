"""Every `$ grpotop` example in the docs shows what the command really prints.

To write the real output into the pages, run `UPDATE_DOCS=1 pytest -n 0 tests/test_doc_examples.py`.
"""

import os
import re
import shlex
import zipfile
from pathlib import Path

import pytest

from grpotop.cli import main
from grpotop.demo import BUNDLE
from tests.conftest import unpack

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^\$ grpotop (.*)\n((?:.*\n)*?)```", re.MULTILINE)
EXAMPLES = [
    pytest.param(page, command, shown, id=f"{page.name}: {command}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for command, shown in EXAMPLE.findall(page.read_text("utf-8"))
]
# The folder in which the examples seem to be run.
SHOWN_FOLDER = "/data"
# An age such as `2s` or `3d04h` depends on when the test runs, and so does the padding after it.
AGE = re.compile(r"\b(AGE|\d+[smhd](\d+[mh])?)\b *")


@pytest.fixture
def example_folder(request, tmp_path, monkeypatch):
    """Holds the folders that the command names. They are unpacked afresh, so that their runs' states hold."""
    command = request.getfixturevalue("command")
    if "demo" in command:
        with zipfile.ZipFile(BUNDLE) as bundle:
            bundle.extractall(tmp_path / "demo")
    for archive in ("causes", "sweep", "crash", "trl-runs"):
        if f"{archive}/" in command:
            unpack(archive, tmp_path / archive)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("page", "command", "shown"), EXAMPLES)
def test_an_example_is_what_the_command_prints(page, command, shown, example_folder, capfd):
    assert main(shlex.split(command)) in (0, 1)
    printed = capfd.readouterr().out.replace(str(example_folder), SHOWN_FOLDER)
    if os.environ.get("UPDATE_DOCS"):
        prompt = f"$ grpotop {command}\n"
        page.write_text(
            page.read_text("utf-8").replace(f"{prompt}{shown}```", f"{prompt}{printed}```"), "utf-8"
        )
    else:
        assert AGE.sub("", printed) == AGE.sub("", shown)
    if command.startswith("check causes/"):
        assert f": {Path(command).name}. " in printed
