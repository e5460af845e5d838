"""Files that look like training and could not be read are never dropped in silence."""

import json

import pytest

from grpotop.cli import main
from tests import writers
from tests.support import snapshot_of, write

ODD_LINES = "".join(
    f"<{step}> the reward came to 0.{step} hf_{'a1B' * 12}\n" for step in range(1, 20)
).encode()


@pytest.fixture
def tree(tmp_path):
    write(tmp_path / "good/job-1.out", writers.home_made(writers.grpo_rows(20)))
    return tmp_path


def reasons(tree):
    return {file.path.name: file.reason for file in snapshot_of(tree).unread}


def test_the_reason_shows_a_line_that_seems_to_hold_metrics_and_names_the_setting(tree):
    write(tree / "odd/job-2.out", ODD_LINES)
    reason = reasons(tree)["job-2.out"]
    assert "“<1> the reward came to 0.1 ***”" in reason and "patterns" in reason


def test_a_job_that_only_began_and_a_log_in_utf_16_are_listed(tree):
    write(tree / "jobs/slurm-3.out", b"Starting GRPO training\n")
    write(tree / "jobs/slurm-3.err", b"Loading the trainer\n")
    write(tree / "jobs/train.log", writers.home_made(writers.grpo_rows(20)).decode().encode("utf-16"))
    assert list(reasons(tree)) == ["train.log", "slurm-3.out"]


def test_other_files_and_a_listed_jobs_other_stream_are_not(tree):
    write(tree / "good/job-1.err", b"The trainer warns\n")
    write(tree / "build.log", b"gcc -O2 main.c\n")
    write(tree / "train.out", b"")
    write(tree / "notes.txt", ODD_LINES)
    assert reasons(tree) == {}


@pytest.mark.parametrize("command", ["ls", "check"])
def test_the_commands_count_them_and_list_them_in_json(tree, command, capfd):
    paths = [write(tree / f"odd/job-{number}.out", ODD_LINES) for number in range(2, 7)]
    main([command, str(tree)])
    assert "5 files that look like training were not read" in capfd.readouterr().out
    main([command, "--json", str(tree)])
    assert [file["path"] for file in json.loads(capfd.readouterr().out)["unread"]] == list(map(str, paths))
