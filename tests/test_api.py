"""`grpotop.load()`, and the tables that it builds."""

import doctest
import json
import math
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import grpotop
from grpotop.cli import main
from grpotop.config import config_path
from tests import writers
from tests.support import write

pytestmark = pytest.mark.filterwarnings("error::grpotop.ReadWarning")

MANUAL = Path(__file__).parents[1] / "docs/python.md"


def write_log(folder, rows=None):
    return write(folder / "metrics.jsonl", writers.json_lines(rows or writers.grpo_rows(5)))


def test_the_examples_in_the_manual_print_what_they_show(samples, tmp_path, monkeypatch):
    shutil.copytree(samples, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testfile(str(MANUAL), module_relative=False, encoding="utf-8")
    assert outcome.attempted > 10
    assert outcome.failed == 0


@pytest.mark.filterwarnings("ignore::grpotop.ReadWarning")
def test_it_gives_what_export_prints(trl_runs, capfd):
    runs = grpotop.load(trl_runs)
    assert main(["export", str(trl_runs), "--format", "json"]) == 0
    exported = json.loads(capfd.readouterr().out)["runs"]
    for run, printed in zip(runs, exported, strict=True):
        assert (run.name, run.state, run.step) == (printed["name"], printed["state"], printed["step"])
        assert (run.roles, list(run.problems)) == (printed["roles"], printed["problems"])
        assert list(run.metrics) == list(printed["metrics"])
        for name, series in printed["metrics"].items():
            assert run.metrics[name].steps.tolist() == series["steps"]
            np.testing.assert_array_equal(run.metrics[name].values, list(map(float, series["values"])))


def test_it_finds_what_check_finds_in_the_samples_too(samples, printed_json):
    [run] = grpotop.load(samples / "steps")
    [printed] = printed_json("check", samples / "steps")["runs"]
    assert [vars(finding) for finding in run.findings] == printed["findings"]
    assert "degenerate_text" in [finding.kind for finding in run.findings]


def test_it_gives_the_samples_that_the_command_prints(samples, printed_json):
    frame = grpotop.load(samples / "steps")[0].samples_to_pandas()
    [printed] = printed_json("samples", samples / "steps")["runs"]
    for column in ("step", "prompt", "completion", "reward", "advantage"):
        assert frame[column].tolist() == [sample[column] for sample in printed["samples"]]


def test_paths_may_be_strings_paths_lists_or_left_out(tmp_path, private_home, monkeypatch):
    first, second = write_log(private_home / "a"), write_log(private_home / "b")
    monkeypatch.chdir(private_home)
    for paths in [(first, str(second)), ([first, second],), (private_home.glob("[ab]"),), ("~",), ()]:
        assert [run.name for run in grpotop.load(*paths)] == ["a", "b"]


def test_runs_are_a_sequence_that_names_index_too(tmp_path):
    for name in "abc":
        write_log(tmp_path / name)
    runs = grpotop.load(tmp_path)
    assert runs["c"] is runs[-1] is runs[np.int64(2)]
    assert ("b" in runs, runs[0] in runs, "d" in runs) == (True, True, False)
    assert runs[1:].to_pandas()["run"].unique().tolist() == ["b", "c"]
    assert list(runs[:0].to_pandas()) == ["run", "step", "time"]
    with pytest.raises(KeyError, match="no run is named 'd'; the names are a, b, c"):
        runs["d"]


def test_the_table_has_a_row_for_each_step_and_nan_where_nothing_was_logged(tmp_path):
    rows = [{"step": step, "time": writers.START + step, "reward": step / 10, "loss": 1} for step in (1, 2)]
    write_log(tmp_path / "a", rows)
    write_log(tmp_path / "b", [{"step": 5, "reward": 0.5, "kl": 0.25}])
    frame = grpotop.load(tmp_path).to_pandas()
    assert list(frame.columns[:3]) == ["run", "step", "time"]
    assert frame.fillna(-1).to_dict("list") == {
        "run": ["a", "a", "b"],
        "step": [1, 2, 5],
        "time": [writers.START + 1, writers.START + 2, -1],
        "reward": [0.1, 0.2, 0.5],
        "loss": [1, 1, -1],
        "kl": [-1, -1, 0.25],
    }


def test_a_metric_named_like_a_leading_column_keeps_its_values(tmp_path):
    write_log(tmp_path / "a", [{"step": step, "reward": 0.5, "time": 9 - step / 2} for step in (1, 2, 3)])
    frame = grpotop.load(tmp_path).to_pandas()
    assert frame["time_"].tolist() == [8.5, 8.0, 7.5]
    assert all(map(math.isnan, frame["time"]))


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("missing", "missing: no such file"),
        ("empty", "no runs found in"),
        ("notes.txt", "not a training log"),
        ("a\0b", "null byte"),
        ("", "no such file"),
        ([], "the list of paths is empty"),
        (["good", "missing"], "missing: no such file"),
    ],
)
def test_a_bad_path_raises_load_error_and_leaves_no_thread(tmp_path, monkeypatch, path, words):
    (tmp_path / "empty").mkdir()
    write(tmp_path / "notes.txt", b"hello\n")
    write_log(tmp_path / "good")
    monkeypatch.chdir(tmp_path)
    threads_before = set(threading.enumerate())
    with pytest.raises(grpotop.LoadError, match=words):
        grpotop.load(path)
    assert set(threading.enumerate()) <= threads_before


def test_a_mistake_in_the_configuration_raises_load_error(tmp_path):
    write(config_path(), b"theme = 3")
    with pytest.raises(grpotop.LoadError, match=r"config\.toml: theme"):
        grpotop.load(write_log(tmp_path))


def test_an_interrupt_leaves_no_thread(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("grpotop.runs.stored_run.assemble", interrupt)
    threads_before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        grpotop.load(write_log(tmp_path))
    assert set(threading.enumerate()) <= threads_before


def test_whatever_was_not_read_is_told_in_one_warning(tmp_path):
    log = write_log(tmp_path / "damaged", writers.grpo_rows(20))
    log.write_bytes(log.read_bytes().replace(b'"step": 3}', b'"step'))
    notes = write(tmp_path / "notes.txt", b"hello\n")
    (tmp_path / "empty").mkdir()
    with pytest.warns(grpotop.ReadWarning) as caught:
        runs = grpotop.load(log, notes, tmp_path / "empty")
    [warning] = caught
    assert warning.filename == __file__
    assert len(runs.problems) == 3
    for words in ("notes.txt: not a training log", "damaged: metrics.jsonl: ", "empty: no runs found"):
        assert words in str(warning.message)
        assert words in repr(runs)


def test_a_step_whose_samples_cannot_be_read_is_told(samples, tmp_path):
    shutil.copytree(samples / "tiny-grpo", tmp_path / "run")
    [run] = grpotop.load(tmp_path)
    dump = tmp_path / "run/completions/completions_00013.parquet"
    dump.write_bytes(dump.read_bytes()[:500])
    with pytest.warns(grpotop.ReadWarning, match="step 13: the file is half written"):
        steps = set(run.samples_to_pandas()["step"])
    assert steps & {11, 13, 15} == {11, 15}


def test_a_run_with_no_samples_gives_an_empty_table_and_a_warning(tmp_path):
    [run] = grpotop.load(write_log(tmp_path))
    with pytest.warns(grpotop.ReadWarning):
        frame = run.samples_to_pandas()
    assert (len(frame), "completion" in frame) == (0, True)


def test_no_credential_is_shown(tmp_path):
    token = "hf_" + "aB3dE6gH9j" * 3 + "kLmN"
    rows = list(writers.grpo_rows(5))
    write(tmp_path / "trainer_state.json", writers.trainer_state(rows, hub_token=token))
    batch = {"step": ["1"], "prompt": ["p"], "completion": [f"use {token}"], "advantages": [0.0]}
    write(tmp_path / "completions.jsonl", writers.json_lines([batch]))
    [run] = grpotop.load(tmp_path)
    [completion] = run.samples_to_pandas()["completion"]
    assert completion.startswith("use ")
    assert token not in f"{completion} {vars(run)}"


def test_a_hostile_name_stays_text(tmp_path):
    write_log(tmp_path / os.fsdecode(b"a\x1b[2J\xff"))
    runs = grpotop.load(tmp_path)
    for text in (repr(runs), repr(runs[0]), runs.to_pandas()["run"][0]):
        assert r"a\x1b[2J\xff" in text


def test_without_pandas_the_rest_works_and_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    runs = grpotop.load(write_log(tmp_path))
    assert runs[0].step == 5
    for method in (runs.to_pandas, runs[0].to_pandas, runs[0].samples_to_pandas):
        with pytest.raises(ImportError, match=r"grpotop\[pandas\]"):
            method()


def test_it_prints_nothing_and_leaves_the_process_as_it_was(samples):
    code = """
import csv, gc, os, signal, sys, threading

def state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    memory = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
    return dict(os.environ), os.getcwd(), handlers, memory, csv.field_size_limit(), threading.enumerate()

before, modules_before = state(), set(sys.modules)
import grpotop
packages = {name.partition(".")[0] for name in set(sys.modules) - modules_before}
assert packages - sys.stdlib_module_names == {"grpotop"}, packages
assert len(grpotop.load(sys.argv[1])) == 8
assert state() == before
assert {"textual", "plotext", "pandas"}.isdisjoint(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code, samples], capture_output=True, text=True)
    assert (done.stderr, done.stdout, done.returncode) == ("", "", 0)
