"""What holds for every reader."""

import json
import random
import re
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grpotop.errors import UnreadableError
from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import LogFile
from tests import writers
from tests.support import append, contents, points, read

ROWS = [*writers.grpo_rows(30), *writers.grpo_rows(40, 21, seed=1)]
ROWS[5]["loss"] = float("nan")
MADE = {
    "state": writers.trainer_state([{**row, "note": 'a }, {"b"]} é'} for row in ROWS]),
    "state on one line": writers.trainer_state(ROWS, indent=None),
    "json lines": writers.json_lines(ROWS[:9]) + b'{"step": 10, "lo' + writers.json_lines(ROWS[9:]),
    "table": writers.table(ROWS).replace(b"\n", b"\r\n"),
    "verl": writers.verl_console(ROWS),
    "buffered console": writers.trl_console(ROWS[:30], 30, burst=7),
    "console without marks": writers.trl_console(ROWS[:30], 30, burst=7, marks=False),
    "tensorboard": writers.tensorboard(ROWS[:9]) + b"damage" + writers.tensorboard(ROWS[9:], as_tensor=True),
    "wandb": writers.wandb(ROWS * 3),
    "home-made lines": writers.home_made(ROWS),
    "glued lines": writers.verl_console(ROWS).replace(b"\n", b"(Worker pid=3) done\n"),
    "broken dicts": writers.trl_console(ROWS[:30], 30).replace(b", 're", b",\n 're"),
    "json list": json.dumps(ROWS, indent=1).encode(),
    "json sequence": "\n".join(json.dumps(row, indent=1) for row in ROWS).encode(),
    "EasyR1": writers.easy_r1_console(ROWS),
    "NeMo-RL": writers.nemo_rl_console(ROWS[:30], 8),
    "AReaL": writers.areal_console(ROWS),
    "SkyRL": writers.sky_rl_console(ROWS),
}
DOCUMENTS = {
    "notebook": writers.notebook([ROWS[:30]], [writers.home_made(ROWS).decode()]),
    "json object": json.dumps({"train": ROWS, "eval": {"step": [5, 9], "reward": [1, 2]}}).encode(),
}
TEXT = [name for name in MADE if name not in ("tensorboard", "wandb")]
REAL = [
    "*/train.log",
    "a_full/**/*tfevents*",
    "a_full/**/*.wandb",
    "a_full/**/output.log",
    "c_resume/**/*.json",
]


def read_as_it_grows(path, data, cuts):
    """Write `data` to a file in the pieces between `cuts`, and have the file followed after each."""
    source = LogFile(path, ReadOptions())
    for start, end in pairwise([0, *cuts, len(data)]):
        append(path, data[start:end])
        while source.poll():
            pass
    return source.result.logs[0]


def assert_cuts_do_not_matter(data, seed):
    rng, whole = random.Random(seed), read(data)
    assert whole.metrics
    for pieces in (1, 7, 400):
        cut = read(data, sorted(rng.sample(range(len(data)), pieces)))
        assert contents(cut) == contents(whole)
        assert (cut.bar, cut.settings, cut.finished) == (whole.bar, whole.settings, whole.finished)


@pytest.mark.parametrize("name", MADE | DOCUMENTS)
def test_pieces_give_the_same_as_the_whole(name):
    assert_cuts_do_not_matter((MADE | DOCUMENTS)[name], seed=0)


@pytest.mark.parametrize("name", MADE | DOCUMENTS)
@settings(derandomize=True, max_examples=8, deadline=None, database=None)
@given(shares=st.lists(st.floats(0, 1), min_size=1, max_size=3))
def test_a_file_that_is_cut_anywhere_and_then_completed_reads_the_same(tmp_path_factory, name, shares):
    data = (MADE | DOCUMENTS)[name]
    cuts = sorted(int(share * len(data)) for share in shares)
    grown = read_as_it_grows(tmp_path_factory.mktemp("grown") / "log", data, cuts)
    whole = read_as_it_grows(tmp_path_factory.mktemp("whole") / "log", data, [])
    assert whole.metrics
    assert contents(grown) == contents(whole)


@pytest.mark.parametrize(
    ("name", "last_bytes"), [("buffered console", b"}\n"), ("AReaL", "│".encode() + b"(?=\n)")]
)
def test_a_pause_that_looks_like_the_end_of_the_file_changes_nothing(tmp_path, name, last_bytes):
    data = MADE[name]
    cut = re.search(last_bytes, data).end()
    assert contents(read_as_it_grows(tmp_path / "log", data, [cut])) == contents(read(data))


@pytest.mark.parametrize("name", MADE)
def test_a_byte_at_a_time_gives_the_same_as_the_whole(name):
    data = MADE[name]
    assert contents(read(data, range(2500))) == contents(read(data))


@pytest.mark.parametrize("name", MADE)
def test_the_last_row_arrives(name):
    # Some of the logs have only the first launch, which ends at step 30.
    assert read(MADE[name]).last_step in (30, 40), "Does the reader need a `finish` method?"


@pytest.mark.parametrize("name", TEXT)
def test_windows_line_ends_change_nothing(name):
    data = MADE[name].replace(b"\r\n", b"\n")
    assert contents(read(data.replace(b"\n", b"\r\n"))) == contents(read(data))


@pytest.mark.parametrize("pattern", REAL)
def test_pieces_of_real_logs_give_the_same_as_the_whole(trl_runs, pattern):
    paths = sorted(trl_runs.glob(pattern))
    assert paths
    for path in paths:
        assert_cuts_do_not_matter(path.read_bytes(), 0)


@pytest.mark.parametrize(
    "name",
    ["state", "json lines", "table", "verl", "tensorboard", "home-made lines", "json list", "json sequence"],
)
def test_a_restart_replaces_the_rows_from_its_step_on(name):
    log = read(MADE[name])
    reward = log.metrics["actor/reward" if name == "verl" else "reward"]
    assert reward.steps.tolist() == list(range(1, 41))
    assert reward.at(21) == pytest.approx(ROWS[30]["reward"])
    assert (log.restarts, log.replaced_rows) == ((21,), 10)


@pytest.mark.parametrize("name", MADE)
def test_damaged_bytes_give_a_log_or_a_refusal(name):
    rng, outcomes = random.Random(name), []
    for _ in range(40):
        data = bytearray(MADE[name])
        for _ in range(3):
            start = rng.randrange(len(data))
            data[start : start + rng.randrange(40)] = rng.choice(
                [b"", bytes(30), rng.randbytes(9), b"9" * 400]
            )
        try:
            outcomes.append(read(bytes(data)).metrics)
        except UnreadableError:
            continue
    assert sum(map(bool, outcomes)) > 20
    assert all((one.steps[1:] > one.steps[:-1]).all() for metrics in outcomes for one in metrics.values())


def mangled(value, rng):
    """Valid JSON in which any part may have become something else."""
    if rng.random() < 0.03:
        return rng.choice([None, "", "7", -1, 1e400, True, [], {}, [[]], [{}], {"1": {}}, [[1, 2]], 10**30])
    if isinstance(value, dict):
        return {key: mangled(item, rng) for key, item in value.items()}
    return [mangled(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", [*DOCUMENTS, "json list"])
def test_json_of_any_shape_gives_a_log_or_a_refusal(name):
    rng, outcomes = random.Random(name), []
    for _ in range(60):
        with suppress(UnreadableError):
            outcomes.append(
                read(json.dumps(mangled(json.loads((MADE | DOCUMENTS)[name]), rng)).encode()).metrics
            )
    assert sum(map(bool, outcomes)) > 30


def test_late_eval_rows_and_a_second_writer_are_not_restarts():
    rows = [
        {"step": 1, "reward": 1, "length": 5, "time/step": 9},
        {"step": 2, "reward": 2, "length": 5, "time/step": 9},
        {"step": 3, "reward": 3, "length": 5, "time/step": 9},
        {"step": 1, "loss": 1, "grad_norm": 1, "time/step": 8},
        {"step": 2, "eval_reward": 7, "epoch": 1},
        {"step": 2, "loss": 2, "grad_norm": 1, "time/step": 8},
    ]
    log = read(writers.json_lines(rows))
    assert log.restarts == ()
    assert points(log.metrics["reward"]) == [(1, 1), (2, 2), (3, 3)]
    assert points(log.metrics["eval_reward"]) == [(2, 7)]


def test_records_of_one_step_merge_and_the_later_wins():
    log = read(writers.json_lines([{"step": 1, "a": 1, "b": 1}, {"step": 1, "a": 2}]))
    assert (points(log.metrics["a"]), points(log.metrics["b"])) == ([(1, 2)], [(1, 1)])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (writers.json_lines([{"step": 1, **{f"m{index}": 1 for index in range(20_001)}}]), "20,000 metrics"),
        (b'{"step": 1, "a": ' + b'{"a": ' * 40 + b"1" + b"}" * 41 + b"\n", "nested more than 32"),
    ],
    ids=["metrics", "nesting"],
)
def test_input_past_the_limits_is_refused(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(b'{"step": 0, "loss": 1}\n' + data)
