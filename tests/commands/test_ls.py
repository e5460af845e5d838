import pytest

from grpotop.cli import main
from grpotop.model.diagnosis import RootCause
from tests.support import write


def test_runs_sort_by_their_numbers_and_ls_gives_a_recent_mean(sweep, capfd):
    main(["ls", str(sweep / "grid")])
    heading, *rows = capfd.readouterr().out.splitlines()
    assert [row.partition("_")[0] for row in rows[::3]] == [
        f"lr0.{n}" for n in ("0001", "0005", "0005", "002", "002", "01")
    ]
    assert ("RECENT REWARD" in heading, rows[0].split()[3]) == (True, "0.6458")


def test_a_cause_that_many_jobs_share_is_told_once(run, tmp_path):
    for job in range(1, 5):
        write(tmp_path / f"slurm-{job}.out", f"job{job}.sh: line 8: torchrun: command not found\n".encode())
    _, output, _ = run("ls", tmp_path)
    assert output.count("command not found") == 1
    assert "The same ended 3 other runs: slurm-2, slurm-3, slurm-4" in output


def test_each_run_has_its_worst_diagnosis(run, causes):
    _, output, _ = run("ls", causes / "learning_rate_high")
    assert RootCause.LEARNING_RATE_HIGH.title in output


@pytest.mark.parametrize("command", ["ls", "status", "compare"])
def test_a_cause_is_the_one_that_check_names_with_the_samples(run, samples, command):
    assert "warning: reward hacked" in run(command, samples / "steps")[1].replace("_", " ")
