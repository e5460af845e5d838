"""Which files hold a run's samples, at which steps, and of which launch."""

import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grpotop.interpret.vocabulary import STEP_WORDS, WEAK_STEP_WORDS
from grpotop.samples.finding.dumps import DumpFinder
from grpotop.samples.reading.rows import Scoring
from grpotop.samples.run_dumps import samples_in
from tests import writers
from tests.support import append, load_one, write

STEP_NAMES = [*STEP_WORDS, *WEAK_STEP_WORDS, "global_step", "global_steps", "grpo_step", "update_idx"]


def samples_by_step(path):
    dumps = DumpFinder().find(load_one(path), ())
    return {
        step: [sample for samples, _ in samples_in(dump, Scoring()) for sample in samples]
        for step, dump in dumps.items()
    }


def texts_by_step(path):
    return {step: [one.completion for one in samples] for step, samples in samples_by_step(path).items()}


def sample(text, **fields):
    return {**fields, "prompt": "q", "completion": text, "reward": 1}


def write_log(folder, *launches):
    rows = [row for rows in launches for row in rows]
    write(folder / "metrics.jsonl", writers.json_lines(rows))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    name=st.sampled_from(STEP_NAMES),
    file_name=st.sampled_from(["samples.jsonl", "rollouts/{name}_{step}.jsonl", "{name}_{step}/rank0.jsonl"]),
    steps=st.sets(st.integers(0, 500), min_size=2, max_size=5).map(sorted),
    samples_a_step=st.integers(1, 4),
    has_log=st.booleans(),
)
def test_the_name_of_the_step_changes_nothing(name, file_name, steps, samples_a_step, has_log):
    name_in_paths = name.removesuffix("_idx")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if has_log:
            write_log(folder, writers.grpo_rows(3))
        for step in steps:
            path = folder / file_name.format(name=name_in_paths, step=step)
            path.parent.mkdir(exist_ok=True)
            append(path, writers.json_lines([sample(f"at {step}", **{name: step})] * samples_a_step))
        found = samples_by_step(folder)

    texts_and_rewards = {step: [(one.completion, one.rewards) for one in found[step]] for step in found}
    assert texts_and_rewards == {step: [(f"at {step}", {"reward": 1})] * samples_a_step for step in steps}


def test_a_counter_of_samples_is_not_taken_for_the_step_beside_it(tmp_path):
    write_log(tmp_path, writers.grpo_rows(3))
    rows = [sample("a", episode=index, update=index // 4) for index in range(12)]
    write(tmp_path / "samples.jsonl", writers.json_lines(rows))
    assert texts_by_step(tmp_path) == {step: ["a"] * 4 for step in range(3)}


@pytest.mark.parametrize("name", ["step_{}.jsonl", "{}.jsonl"])
def test_a_counter_within_a_steps_file_is_not_the_step(tmp_path, name):
    write_log(tmp_path, writers.grpo_rows(20))
    for step in (10, 20):
        rows = [sample("a", episode=index) for index in range(3)]
        write(tmp_path / "rollouts" / name.format(step), writers.json_lines(rows))
    assert texts_by_step(tmp_path) == {10: ["a"] * 3, 20: ["a"] * 3}


def test_the_files_of_several_processes_are_joined_by_step(tmp_path):
    write_log(tmp_path, writers.grpo_rows(6))
    for rank in (0, 1):
        rows = [sample(f"rank {rank}", update=step) for step in (5, 6)]
        write(tmp_path / f"samples_rank{rank}.jsonl", writers.json_lines(rows))
    assert texts_by_step(tmp_path) == {5: ["rank 0", "rank 1"], 6: ["rank 0", "rank 1"]}


def test_a_resumed_job_keeps_the_samples_of_its_first_folder(tmp_path):
    for folder, first, last in (("v0-20260101-100000", 1, 27), ("v1-20260101-110000", 21, 24)):
        rows = [{**row, "train_speed(s/it)": 1} for row in writers.grpo_rows(last, first, seed=first)]
        write(tmp_path / folder / "logging.jsonl", writers.json_lines(rows))
        batches = [
            {"step": [str(step)], "prompt": ["q"], "completion": [folder[:2]], "Tags": [1]}
            for step in range(first, last + 1)
        ]
        write(tmp_path / folder / "completions.jsonl", writers.json_lines(batches))
    assert texts_by_step(tmp_path) == {step: ["v0" if step <= 20 else "v1"] for step in range(1, 25)}


def test_a_resume_replaces_even_the_last_two_steps_of_a_file(tmp_path):
    write_log(tmp_path, writers.grpo_rows(4), writers.grpo_rows(5, 3, seed=1))
    rows = [sample("old", step=step) for step in (1, 2, 3, 4)] + [
        sample("new", step=step) for step in (3, 4, 5)
    ]
    write(tmp_path / "samples.jsonl", writers.json_lines(rows))
    assert texts_by_step(tmp_path) == {1: ["old"], 2: ["old"], 3: ["new"], 4: ["new"], 5: ["new"]}


def test_a_late_sample_is_no_relaunch(tmp_path):
    write_log(tmp_path, writers.grpo_rows(3))
    write(tmp_path / "samples.jsonl", writers.json_lines([sample("a", step=step) for step in (1, 2, 3, 2)]))
    assert texts_by_step(tmp_path) == {1: ["a"], 2: ["a", "a"], 3: ["a"]}


def test_steps_that_only_the_launch_before_a_resume_reached_are_left_out(tmp_path):
    write_log(tmp_path, writers.grpo_rows(9), writers.grpo_rows(6, 4, seed=1))
    for step in range(1, 10):
        write(tmp_path / f"rollouts/{step}.jsonl", writers.json_lines([sample("a")]))
    assert list(texts_by_step(tmp_path)) == [1, 2, 3, 4, 5, 6]


def test_a_relaunch_hides_the_later_steps_of_a_launch_whose_log_is_gone(tmp_path):
    write_log(tmp_path, writers.grpo_rows(2))
    for step in range(1, 9):
        text, age_seconds = ("new", 0) if step <= 2 else ("old", 3600)
        write(
            tmp_path / f"rollouts/{step}.jsonl", writers.json_lines([sample(text)]), age_seconds=age_seconds
        )
    assert texts_by_step(tmp_path) == {1: ["new"], 2: ["new"]}


@pytest.mark.parametrize(
    ("clock_lead_seconds", "age_seconds", "steps"),
    [(0, 86_400, []), (8 * 3600, 0, [5, 10])],
    ids=["left from the day before", "logged in another time zone"],
)
def test_dumps_from_before_the_launch_began_are_left_out(tmp_path, clock_lead_seconds, age_seconds, steps):
    last_row_at = time.time() + clock_lead_seconds
    write_log(tmp_path, [{**row, "time": last_row_at + row["step"] - 10} for row in writers.grpo_rows(10)])
    for step in (5, 10):
        write(tmp_path / f"rollouts/{step}.jsonl", writers.json_lines([sample("a")]), age_seconds=age_seconds)
    assert list(texts_by_step(tmp_path)) == steps


def test_a_step_at_the_end_of_a_very_long_line_is_found(tmp_path):
    write_log(tmp_path, writers.grpo_rows(3))
    rows = [{**sample("long " * 20_000), "update": step} for step in (1, 2)]
    write(tmp_path / "samples.jsonl", writers.json_lines(rows))
    assert list(texts_by_step(tmp_path)) == [1, 2]
