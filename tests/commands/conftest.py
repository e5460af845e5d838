import pytest

from grpotop.cli import main


@pytest.fixture
def run(capfd):
    """Run a command in this process, and return its exit code, its output and its errors."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capfd.readouterr()

    return run
