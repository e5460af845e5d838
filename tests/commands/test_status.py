"""`grpotop status`"""

from tests.commands.support import in_subprocess


def test_status_is_one_line_and_loads_no_textual(samples):
    code = "import sys; from grpotop.cli import main; main(); assert 'textual' not in sys.modules"
    line = in_subprocess("status", samples / "icrm", code=code)
    assert line == "icrm  quiet  150/1328  reward 4.926  warning: faulty scorer (likely)\n"
