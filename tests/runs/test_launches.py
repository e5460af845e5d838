"""A run has a list of launches, each with its steps, its settings and its ending."""

from grpotop.model.ending import Cause
from tests import writers
from tests.jobs.test_endings import OOM, traceback
from tests.support import load_one, write


def spans(run):
    return [(launch.first_step, launch.last_step) for launch in run.launches]


def swift_rows(last, first=1, seed=0):
    """ms-swift writes its step as `12/40`."""
    rows = writers.grpo_rows(last, first, seed=seed)
    return writers.json_lines(
        {**writers.without_step(row), "global_step/max_steps": f"{row['step']}/40", "memory(GiB)": 9.5}
        for row in rows
    )


def test_a_run_that_was_never_resumed_has_one_launch(tmp_path):
    run = load_one(write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(20))))
    assert (spans(run), run.restarts) == ([(1, 20)], ())


def test_each_launch_keeps_its_own_steps_and_settings(tmp_path):
    rows = [
        {"config": {"temperature": 1.0}},
        *writers.grpo_rows(25),
        {"config": {"temperature": 2.5}},
        *writers.grpo_rows(40, 21, seed=1),
    ]
    run = load_one(write(tmp_path / "metrics.jsonl", writers.json_lines(rows)))
    assert spans(run) == [(1, 25), (21, 40)]
    assert [launch.settings["temperature"] for launch in run.launches] == [1.0, 2.5]
    assert (run.settings["temperature"], run.restarts) == (2.5, (21,))


def test_an_ending_belongs_to_the_launch_that_it_stopped(tmp_path):
    first = list(writers.grpo_rows(25))
    second = list(writers.grpo_rows(40, 21, seed=1))
    crashed = writers.trl_console(first, 100) + traceback(OOM).encode()
    write(tmp_path / "slurm-1.out", crashed, age_seconds=9000)
    write(tmp_path / "slurm-2.out", writers.trl_console(second, 100), age_seconds=1000)
    write(tmp_path / "out/metrics.jsonl", writers.json_lines([*first, *second]), age_seconds=1000)

    run = load_one(tmp_path)

    assert spans(run) == [(1, 25), (21, 40)]
    assert (run.launches[0].ending.cause, run.launches[1].ending, run.ending) == (Cause.GPU_OOM, None, None)


def test_a_resume_into_a_new_launch_folder_is_the_same_run(tmp_path):
    write(tmp_path / "output/v0-20260101-100000/logging.jsonl", swift_rows(25), age_seconds=9000)
    write(tmp_path / "output/v1-20260101-120000/logging.jsonl", swift_rows(40, 21, seed=1), age_seconds=1000)

    run = load_one(tmp_path)

    assert spans(run) == [(1, 25), (21, 40)]
    assert [launch.output_folder.name[:2] for launch in run.launches] == ["v0", "v1"]
    assert run.metrics["reward"].steps.tolist() == list(range(1, 41))
