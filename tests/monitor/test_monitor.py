"""What clusters do to files. After each fault, the live view must equal a fresh read."""

import errno
import itertools
import os
import random
import shutil
import threading
import time
from contextlib import closing

import pytest

from grpotop import files
from grpotop.discovery.folders import Folder
from grpotop.errors import UsageError
from grpotop.follow.log_file import LogFile
from grpotop.model.run import State
from grpotop.monitor import worker_pool
from tests import writers
from tests.support import append, contents, live_monitor, load, load_one, wait_for, watching, write

FORMATS = {
    "metrics.jsonl": writers.json_lines,
    "metrics.csv": writers.table,
    "verl.log": writers.verl_console,
    "trl.log": lambda rows: writers.trl_console(rows, 1000).removesuffix(b"\n"),
    "events.out.tfevents.1": writers.tensorboard,
    "run.wandb": writers.wandb,
    "trainer_state.json": writers.trainer_state,
}
CANCELLED = b"*** JOB 1 ON node CANCELLED AT 2026-01-01T00:00:00 ***\n"
STREAMS = [name for name in FORMATS if name != "trainer_state.json"]


def made(name, last, seed=0):
    return FORMATS[name](list(writers.grpo_rows(last, seed=seed)))


def shown(monitor):
    return [contents(run) for run in monitor.snapshot.runs]


def catch_up(monitor, folder, step):
    fresh = load(folder)
    assert [run.extent[1] for run in fresh] == [step]
    wait_for(lambda: shown(monitor) == [contents(run) for run in fresh])


def by_rename(path, data):
    write(path.with_name(".draft"), data).replace(path)


def by_deleting(path, data):
    path.unlink()
    time.sleep(0.15)
    write(path, data)


def by_deleting_the_folder(path, data):
    shutil.rmtree(path.parent)
    time.sleep(0.15)
    write(path, data)


@pytest.mark.parametrize("replace", [by_rename, write, by_deleting, by_deleting_the_folder])
@pytest.mark.parametrize("name", FORMATS)
def test_a_file_that_is_replaced(tmp_path, name, replace):
    path = write(tmp_path / "run" / name, made(name, 30))
    with watching(tmp_path) as monitor:
        for last, seed in ((40, 0), (10, 1), (60, 2), (60, 3)):
            replace(path, made(name, last, seed))
            catch_up(monitor, tmp_path, last)


@pytest.mark.parametrize("name", FORMATS)
def test_an_emptied_or_missing_file_keeps_its_data_and_says_so(tmp_path, name):
    path = write(tmp_path / name, made(name, 30))
    with watching(tmp_path) as monitor:
        for harm, words in ((lambda: path.write_bytes(b""), "emptied"), (path.unlink, "gone")):
            harm()
            wait_for(lambda: words in str(monitor.snapshot.runs[0].problems))  # noqa: B023
            assert monitor.snapshot.runs[0].extent == (1, 30)


@pytest.mark.parametrize("where", ["tail", "middle"])
@pytest.mark.parametrize(
    ("name", "filler"), [*((name, b"\0") for name in STREAMS), *((name, b"\xff") for name in STREAMS[-2:])]
)
def test_bytes_that_arrive_late_at_the_same_size_and_time(tmp_path, name, where, filler):
    start, whole = len(made(name, 20)), made(name, 30)
    length = len(whole) - start if where == "tail" else 900
    path = write(tmp_path / name, whole[:start] + filler * length + whole[start + length :], age_seconds=9)
    with watching(tmp_path) as monitor:
        before = path.stat()
        with path.open("r+b") as file:
            file.write(whole)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        catch_up(monitor, tmp_path, 30)
        assert monitor.snapshot.runs[0].problems == ()


@pytest.mark.parametrize("name", STREAMS)
def test_a_resumed_job_appends_to_a_partial_line(tmp_path, name):
    kept, whole = made(name, 20), made(name, 30)
    path = write(tmp_path / name, whole[: len(kept) + (250 if name.endswith(".log") else 30)])
    with watching(tmp_path) as monitor:
        rest = writers.wandb(writers.grpo_rows(30, 21), path.stat().st_size) if name == "run.wandb" else None
        append(path, rest or whole[len(kept) :])
        catch_up(monitor, tmp_path, 30)
        # In a table, nothing shows where the partial line ends and the next row begins.
        rows = 29 if name == "metrics.csv" else 30
        assert {len(series) for series in monitor.snapshot.runs[0].metrics.values()} == {rows}


def test_only_new_bytes_are_read(tmp_path, monkeypatch):
    path, sizes, pread = write(tmp_path / "metrics.jsonl", made("metrics.jsonl", 9000)), [], os.pread
    with closing(live_monitor(tmp_path)) as monitor:
        monkeypatch.setattr(
            files.os, "pread", lambda *words: sizes.append(len(data := pread(*words))) or data
        )
        append(path, writers.json_lines(writers.grpo_rows(9001, 9001)))
        monitor.start(lambda: None)  # In mid-write, a new time with the old size would look like a rewrite.
        wait_for(lambda: monitor.snapshot.runs[0].progress.step == 9001)
    assert sum(sizes) < path.stat().st_size / 20


@pytest.mark.parametrize("number", [errno.ESTALE, errno.EIO, errno.EACCES])
def test_a_read_that_fails_for_a_while(tmp_path, monkeypatch, number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    path = write(tmp_path / "metrics.jsonl", made("metrics.jsonl", 10))
    with watching(tmp_path) as monitor:
        with monkeypatch.context() as patch:
            patch.setattr(files.os, "pread", fail)
            path.write_bytes(made("metrics.jsonl", 20))
            wait_for(lambda: os.strerror(number)[1:] in str(monitor.snapshot.runs[0].problems))
            assert monitor.snapshot.runs[0].progress.step == 10
        catch_up(monitor, tmp_path, 20)


def test_a_read_that_hangs_holds_up_no_other_run(tmp_path, monkeypatch):
    stuck, fine = (write(tmp_path / name / "metrics.jsonl", made("metrics.jsonl", 10)) for name in "ab")
    release, pread, inode = threading.Event(), os.pread, stuck.stat().st_ino

    def hang(descriptor, *words):
        if os.fstat(descriptor).st_ino == inode:
            release.wait()
        return pread(descriptor, *words)

    monkeypatch.setattr(worker_pool, "_HUNG_SECONDS", 0.4)
    with watching(tmp_path) as monitor:
        monkeypatch.setattr(files.os, "pread", hang)
        stuck.write_bytes(made("metrics.jsonl", 15))
        wait_for(lambda: "not returning" in str(monitor.snapshot.runs[0].problems))
        fine.write_bytes(made("metrics.jsonl", 20))
        wait_for(lambda: [run.progress.step for run in monitor.snapshot.runs] == [10, 20])
        release.set()
        wait_for(
            lambda: (
                [(run.progress.step, run.problems) for run in monitor.snapshot.runs] == [(15, ()), (20, ())]
            )
        )


def test_a_file_event_brings_new_rows_without_a_poll(tmp_path):
    path, steps = write(tmp_path / "metrics.jsonl", made("metrics.jsonl", 5)), itertools.count(6)

    def log_a_step_and_look():
        """The watcher takes a moment to start, and misses what comes before."""
        step = next(steps)
        append(path, writers.json_lines(writers.grpo_rows(step, step)))
        return monitor.snapshot.runs[0].progress.step > 100

    with watching(tmp_path, poll_seconds=3600) as monitor:
        assert wait_for(log_a_step_and_look)


def test_an_old_log_takes_its_turn_ahead_of_a_thousand_folders(tmp_path, monkeypatch):
    def count(poll):
        return lambda source: polls.append(source.path) or poll(source)

    polls = []
    path = write(tmp_path / "run/metrics.jsonl", made("metrics.jsonl", 5), age_seconds=9000)
    for number in range(1000):
        (tmp_path / str(number)).mkdir()
        os.utime(tmp_path / str(number), (writers.START,) * 2)
    with watching(tmp_path):
        monkeypatch.setattr(Folder, "poll", count(Folder.poll))
        monkeypatch.setattr(LogFile, "poll", count(LogFile.poll))
        wait_for(lambda: len(polls) > 200)
    assert polls[:200].count(path) > 5


def test_nothing_is_read_during_a_pause(tmp_path):
    path = write(tmp_path / "metrics.jsonl", made("metrics.jsonl", 5))
    with watching(tmp_path) as monitor:
        monitor.pause(seconds=60)
        time.sleep(0.3)  # For the read that was under way.
        append(path, writers.json_lines(writers.grpo_rows(6, 6)))
        time.sleep(0.5)
        assert monitor.snapshot.runs[0].progress.step == 5
        monitor.resume()
        catch_up(monitor, tmp_path, 6)


def test_polling_carries_on_when_inotify_is_exhausted(tmp_path, monkeypatch):
    attempts = []

    def refuse(*_, **__):
        attempts.append(1)
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("watchfiles.watch", refuse)
    with watching(tmp_path) as monitor:
        wait_for(lambda: attempts)
        write(tmp_path / "new" / "deep" / "metrics.jsonl", made("metrics.jsonl", 5))
        catch_up(monitor, tmp_path, 5)


@pytest.mark.parametrize("skew_seconds", [-7200, 7200])
def test_skewed_file_times_do_not_decide_what_is_live(tmp_path, skew_seconds):
    path = write(tmp_path / "metrics.jsonl", made("metrics.jsonl", 5), age_seconds=skew_seconds)
    with watching(tmp_path) as monitor:
        assert monitor.snapshot.runs[0].progress.state is State.QUIET
        write(path, made("metrics.jsonl", 6), age_seconds=skew_seconds)
        wait_for(lambda: monitor.snapshot.runs[0].progress.state is State.LIVE)
        assert monitor.snapshot.runs[0].progress.updated_at == pytest.approx(time.time(), abs=60)


def test_checkpoints_rotate_without_a_gap(tmp_path):
    write(tmp_path / "checkpoint-10/trainer_state.json", made("trainer_state.json", 10))
    with watching(tmp_path) as monitor:
        for step in (20, 30):
            data = made("trainer_state.json", step)
            path = write(tmp_path / f"checkpoint-{step}/trainer_state.json", data[: len(data) // 3])
            shutil.rmtree(tmp_path / f"checkpoint-{step - 10}")
            time.sleep(0.2)
            assert monitor.snapshot.runs[0].extent == (1, step - 10)
            path.write_bytes(data)
            catch_up(monitor, tmp_path, step)


def test_a_folder_made_again_with_other_files_drops_the_old_launch(tmp_path):
    write(tmp_path / "run/events.out.tfevents.1", made("events.out.tfevents.1", 30))
    with watching(tmp_path) as monitor:
        shutil.rmtree(tmp_path / "run")
        write(tmp_path / "run/events.out.tfevents.2", made("events.out.tfevents.1", 5, seed=1))
        catch_up(monitor, tmp_path, 5)


@pytest.mark.parametrize("seed", range(6))
def test_wipes_and_relaunches_leave_what_a_fresh_read_gives(tmp_path, seed):
    def launch(last, turn):
        """With any mix of files, and as often as not the same values as the launch before."""
        rows = [
            {**row, "epoch": row["step"] / 1000} for row in writers.grpo_rows(last, seed=rng.randrange(2))
        ]
        files = {
            f"checkpoint-{last - 2}/trainer_state.json": writers.trainer_state(rows[:-2]),
            "metrics.jsonl": writers.json_lines(rows),
            f"runs/Jan01_00-00-0{turn}_host/events.out.tfevents.{turn}": writers.tensorboard(rows),
            "train.log": writers.trl_console(rows, 1000) + rng.choice([b"", CANCELLED]),
        }
        for name in rng.sample(sorted(files), rng.randint(1, 4)):
            write(tmp_path / "out" / name, files[name])

    def told(runs):
        return [
            (contents(run), run.progress.step, run.ending, {one.path for one in run.sources}) for run in runs
        ]

    rng = random.Random(seed)
    launch(50, 0)
    with watching(tmp_path) as monitor:
        for turn in range(1, 5):
            shutil.rmtree(tmp_path / "out")
            time.sleep(rng.choice([0, 0.2]))
            launch(rng.randint(5, 60), turn)
            fresh = told(load(tmp_path))
            assert wait_for(lambda fresh=fresh: told(monitor.snapshot.runs) == fresh)


def test_an_endless_line_is_skipped_and_the_rest_is_read(tmp_path):
    data = made("metrics.jsonl", 10).replace(b'"step": 5}', b"1" * (17 << 20))
    run = load_one(write(tmp_path / "metrics.jsonl", data))
    assert (len(run.metrics["loss"]), run.problems[-1]) == (
        9,
        "metrics.jsonl: skipped a record longer than 16 MB",
    )


def test_watching_leaves_the_files_as_they_were(trl_runs):
    def fingerprint():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in trl_runs.rglob("*")
        }

    before = fingerprint()
    with watching(trl_runs) as monitor:
        time.sleep(0.3)
        assert len(monitor.snapshot.runs) == 10
    assert fingerprint() == before


def test_a_folder_that_cannot_be_listed_is_reported_and_passed_over(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if os.fspath(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    for name in ("locked", "open"):
        write(tmp_path / name / "metrics.jsonl", made("metrics.jsonl", 5))
    monkeypatch.setattr(os, "scandir", scandir)
    with watching(tmp_path) as monitor:
        assert [run.name for run in monitor.snapshot.runs] == ["open"]
        assert monitor.snapshot.notices == (f"{tmp_path / 'locked'}: permission denied",)


def test_a_fresh_console_with_no_rows_is_waited_for_and_an_old_one_is_not(tmp_path):
    path = tmp_path / "train.log"
    path.write_text("Loading the model\n")
    with watching(path) as monitor:
        wait_for(lambda: monitor.snapshot.settled)
        monitor.require_logs()
        os.utime(path, (writers.START, writers.START))
        with pytest.raises(UsageError, match="no metrics"):
            monitor.require_logs()
