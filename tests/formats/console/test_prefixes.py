import pprint
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grpotop.formats.console.prefixes import Line, without_prefixes
from grpotop.jobs.endings.finder import find_ending
from tests import writers
from tests.formats.console.prefixed import (
    MACHINES,
    PREFIXES,
    TIMES,
    after_carriage_returns_too,
    after_line_feeds,
    prefixed,
)
from tests.support import contents, read

ROWS = list(writers.grpo_rows(9))
CRASH = (
    'Traceback (most recent call last):\n  File "/job/train.py", line 9, in <module>\n    trainer.train()\n'
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
)
SETTINGS = pprint.pformat(
    {"actor_rollout_ref": {"rollout": {"n": 8, "name": "x" * 70}}, "trainer": {"save_freq": 5}}
)
IMITATION = "The log said {'loss': 9.9, 'grad_norm': 9.9, 'learning_rate': 1e-06, 'epoch': 0.1}\n"


def with_long_dicts(rows):
    text = ""
    for row in rows:
        bar = writers.bar(row["step"], 20)
        text += f"{bar}\r{' ' * 60}\r{pprint.pformat(writers.without_step(row))}\n{bar}"
    return (writers.bar(0, 20) + text).encode()


CONSOLES = {
    "TRL, ending in its bar": writers.trl_console(ROWS[2::3], 20, noise=IMITATION).removesuffix(b"\n"),
    "TRL, buffered": writers.trl_console(ROWS, 20, burst=3),
    "TRL, with no marks": writers.trl_console(ROWS, 20, marks=False),
    "TRL, with dicts over many lines": with_long_dicts(ROWS),
    "verl": f"{SETTINGS}\n".encode() + writers.verl_console(ROWS),
    "EasyR1": writers.easy_r1_console(ROWS),
    "NeMo-RL": writers.nemo_rl_console(ROWS),
    "AReaL": writers.areal_console(ROWS),
    "SkyRL": writers.sky_rl_console(ROWS),
    "a script's own": writers.home_made(ROWS) + b"[Eval] step 9: reward=0.125 acc=0.5\n",
}
ENDINGS = {
    "none": "",
    "a crash": CRASH,
    "a crash of one rank": "".join(f"[rank1]: {line}" for line in CRASH.splitlines(keepends=True)),
    "a time limit": "slurmstepd: error: *** JOB 9 ON n1 CANCELLED AT 2026-01-01 DUE TO TIME LIMIT ***\n",
    "a crash in a model's code": f"\n```\n{CRASH}```\n",
    "a crash in a printed sample": f"\n[response] see\n{CRASH}[score] 0.0\n",
}


def meaning(data, cuts=()):
    log = read(data, cuts)
    ending = find_ending(log.last_words, Path("train.log"))
    return contents(log), log.bar, log.settings, ending and (ending.cause, ending.evidence, ending.rank)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    console=st.sampled_from(list(CONSOLES)),
    ending=st.sampled_from(list(ENDINGS)),
    prefixes=st.lists(st.sampled_from(list(PREFIXES.values())), min_size=1, max_size=3),
    split=st.sampled_from([after_line_feeds, after_carriage_returns_too]),
    piece_bytes=st.integers(200, 5000),
)
def test_a_prefix_on_every_line_changes_nothing(console, ending, prefixes, split, piece_bytes):
    plain = CONSOLES[console] + ENDINGS[ending].encode()
    data = prefixed(plain, "".join(prefixes), split)
    assert meaning(data, range(piece_bytes, len(data), piece_bytes)) == meaning(plain)


@pytest.mark.parametrize("name", PREFIXES)
def test_no_prefix_hides_the_rows_or_a_crash_on_the_end_of_a_bar(name):
    log = read(prefixed(CONSOLES["TRL, ending in its bar"] + CRASH.encode(), PREFIXES[name]))
    assert log.metrics["reward"].steps.tolist() == [3, 6, 9]
    assert "CUDA out of memory" in find_ending(log.last_words, Path("train.log")).evidence


@pytest.mark.parametrize("name", TIMES)
def test_a_time_says_nothing_of_who_wrote_a_line(name):
    assert without_prefixes(TIMES[name].format(second="07") + "  indented") == Line("  indented")


@pytest.mark.parametrize("name", MACHINES)
def test_a_machines_main_process_is_no_worker(name):
    line = without_prefixes(MACHINES[name].format(second="07") + "  indented")
    assert (line.text, line.process, line.from_worker) == ("  indented", "", False)


def test_stacked_prefixes_tell_processes_apart():
    prefixes = ["node1: ", "node2: ", "node1: [rank3]: ", "node1: (Worker pid=7) "]
    lines = [without_prefixes(f"10:00:01 {prefix}text") for prefix in prefixes]
    assert len({line.speaker for line in lines}) == len(prefixes)
    assert [(line.rank, line.from_worker) for line in lines[2:]] == [(3, False), (None, True)]


@pytest.mark.parametrize(
    "text",
    [
        "[step12] loss=0.5",
        "[3/500] loss=0.5",
        "[Eval] step 3: acc=0.5",
        "Epoch3: loss=0.5",
        "Eval | step 3 | acc 0.5",
        "[prompt] What is 2 + 2?",
        "top1: 0.5",
        "HTTPError429: too many requests",
        "train2.py: error: unrecognized arguments",
        "job-1.sh: line 4: 812 Killed",
        "urllib3.exceptions.MaxRetryError: no answer",
    ],
)
def test_a_scripts_own_first_words_stay(text):
    assert without_prefixes(text) == Line(text)
