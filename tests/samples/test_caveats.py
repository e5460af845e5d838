"""What the user is told where samples are missing."""

from grpotop.cli import main
from tests import writers
from tests.support import write


def test_an_option_that_is_set_already_is_not_advised(tmp_path, capfd):
    header = {"grpotop": 1, "settings": {"log_completions": True}}
    write(tmp_path / "grpotop.jsonl", writers.json_lines([header, *writers.grpo_rows(5)]))
    assert main(["samples", str(tmp_path)]) == 2
    assert "log_completions=True is set, but" in capfd.readouterr().err
