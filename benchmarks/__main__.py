"""Measures the installed grpotop beside W&B LEET, in real tmux at 160x45.

python -m benchmarks [--work FOLDER] [--repeats N] [CASE...]
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks.logs import JSON_LINES, KINDS, SPIKE, Logs, append, rows, wandb_file
from benchmarks.pane import BRAILLE, Pane

OTHER_PACKAGES = ("wandb==0.32.0", "tensorboardX", "pyarrow", "duckdb")
BIG = 100_000
DUCKDB_COUNT = """
import sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
query = "SELECT count(*) FROM read_parquet(?) WHERE regexp_matches(completion, ?, 'i')"
print(duckdb.execute(query, [sys.argv[1] + "/completions/*.parquet", sys.argv[2]]).fetchone()[0])
"""


class Bench:
    def __init__(self, work, repeats):
        self.repeats, self.python = repeats, work / "others" / "bin" / "python"
        self.program = shutil.which("grpotop") or sys.exit("Install grpotop first, and put it on PATH.")
        self._wandb = self.python.with_name("wandb")
        if not self._wandb.exists():
            subprocess.run([sys.executable, "-m", "venv", work / "others"], check=True)
            subprocess.run([self.python, "-m", "pip", "install", "-q", *OTHER_PACKAGES], check=True)
        own_folders = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR")
        self._environment = {
            **os.environ,
            **dict.fromkeys(own_folders, str(work / "settings")),
            "COLORTERM": "truecolor",
            "WANDB_MODE": "offline",
            "WANDB_ERROR_REPORTING": "false",
        }
        self.logs = Logs(work / "logs", self.python, self._environment)

    def command_cpu(self, *command):
        """The median of the seconds of CPU that it takes, and what it prints."""
        seconds = []
        for _ in range(self.repeats):
            before = sum(os.times()[2:4])
            done = subprocess.run(command, env=self._environment, capture_output=True, text=True, check=True)
            seconds.append(sum(os.times()[2:4]) - before)
        return median(seconds), done.stdout

    def grpotop(self, folder, *options):
        return Pane([self.program, folder, *options], self._environment)

    def leet(self, folder):
        """Open LEET on `wandb/`, where it takes far less time and memory than on the run's own folder."""
        return Pane([self._wandb, "leet", folder / "wandb"], self._environment)

    def leet_on_one_run(self, folder):
        """Open LEET on the run's own folder, where `n` and `N` turn the pages of its charts at once."""
        return Pane([self._wandb, "leet", wandb_file(folder).parent], self._environment)

    def medians(self, *trials, repeats=None):
        """Each trial opens a pane and measures it. They take turns, so that all meet the same load."""
        results = [[] for _ in trials]
        for _ in range(repeats or self.repeats):
            for found, (viewer, folder, measure) in zip(results, trials, strict=True):
                warm(folder)
                with viewer(folder) as pane:
                    found.append(measure(pane))
        return [[median(column) for column in zip(*found, strict=True)] for found in results]


def warm(folder):
    """Read the logs once, so that every trial finds them in the page cache."""
    for path in islice(folder.rglob("*.*"), 1000):
        if path.is_file():
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass


def report(work, ours, unit, theirs=None, target=""):
    against = f"{theirs:9.3g} {ours / theirs:6.2f}x" if theirs else " " * 17
    print(f"{work:58} {ours:9.3g} {unit:5} {against}  {target}", flush=True)


def first_chart(pane):
    return pane.seconds_until(BRAILLE, pane.started)


def opening(pane):
    seconds = first_chart(pane)
    pane.wait_until_idle()
    return seconds, pane.megabytes(), pane.cpu_seconds()


def key_milliseconds(pane, *keys):
    return 1000 * median(pane.repaint_seconds(key) for key in keys * (12 // len(keys)))


def launch(bench):
    small = bench.logs.run("trainer state", 763)
    trials = (bench.grpotop, small, opening), (bench.leet, bench.logs.run(".wandb", 763), opening)
    ours, theirs = bench.medians(*trials, repeats=10 * bench.repeats)
    report("Launch to first chart, 763 steps", ours[0], "s", theirs[0], "<= 0.75x")
    report("Peak memory, 763 steps", ours[1], "MB", theirs[1], "<= 0.62x")


def load(bench):
    trials = [(bench.grpotop, bench.logs.run(kind, BIG), opening) for kind in KINDS]
    *results, theirs = bench.medians(*trials, (bench.leet, bench.logs.run(".wandb", BIG), opening))
    for kind, ours, limit in zip(KINDS, results, (0.13, 0.2, 0.2, 0.35), strict=True):
        report(f"CPU to load 100,000 x 30, {kind}", ours[2], "s", theirs[2], f"<= {limit}x")
        report(f"Peak memory for it, {kind}", ours[1], "MB", theirs[1], "<= 0.5x")


def keys(bench):
    def ours(pane):
        first_chart(pane)
        loading = 1000 * median(pane.repaint_seconds("Down") for _ in range(4))
        pane.wait_until_idle()
        metric = key_milliseconds(pane, "Down")
        pane.repaint_seconds("1")
        return loading, metric, key_milliseconds(pane, "S-Left")

    def theirs(pane):
        opening(pane)
        return (key_milliseconds(pane, "n", "N"),)

    big = bench.logs.run(".wandb", BIG)
    trials = (bench.grpotop, big, ours), (bench.leet_on_one_run, big, theirs)
    (loading, metric, cursor), (page,) = bench.medians(*trials)
    report("Key to repaint, next metric", metric, "ms", page, "<= 1.5x")
    report("Key to repaint, cursor move on the overview", cursor, "ms", page, "<= 1.5x")
    report("Key to repaint, while loading", loading, "ms", target="< 150")


def following(bench, viewer, steps):
    """CPU at rest, then CPU, delay and bytes while a step arrives every two seconds."""
    folder = bench.logs.scratch_copy(bench.logs.unfinished_wandb(steps))
    delays, sizes = [], []

    def feed():
        for row in rows(steps + 15, steps + 1):
            offset = random.random()  # At a steady beat, appends would keep time with the viewer's polling.
            time.sleep(offset)
            moment = time.monotonic()
            append(wandb_file(folder), [row])
            time.sleep(2 - offset)
            output = pane.since(moment)
            sizes.append(sum(len(data) for _, data in output) / 1000)
            delays.append(next((when - moment for when, data in output if len(data) > 400), 2))

    with viewer(folder) as pane:
        opening(pane)
        idle = pane.cpu_share(lambda: time.sleep(20))
        return 100 * idle, 100 * pane.cpu_share(feed), median(delays), median(sizes)


def live(bench):
    small, big = (following(bench, bench.grpotop, steps) for steps in (1000, BIG))
    leet_small, leet_big = (following(bench, bench.leet, steps) for steps in (1000, BIG))
    report("CPU, a step every 2 s, at 1,000 steps", small[1], "%", leet_small[1], "<= 0.4x")
    report("CPU, a step every 2 s, at 100,000 steps", big[1], "%", leet_big[1], "<= 0.4x")
    report("  the second against the first", big[1], "%", small[1], "<= 2x")
    report("Idle CPU, on an unfinished run", big[0], "%", leet_big[0], "< 1")
    report("Append to screen", small[2], "s", target="<= 0.3")
    report("Bytes to the terminal for one step", small[3], "KB", leet_small[3], "< 10")


def polling(bench):
    """A write through a hard link in another folder makes no event, like one from another host."""
    folder = bench.logs.scratch_copy(bench.logs.run("JSON Lines", 1000))
    link = folder.with_name("link")
    link.unlink(missing_ok=True)
    link.hardlink_to(folder / JSON_LINES)
    delays = []
    with bench.grpotop(folder) as pane:
        opening(pane)
        for row in rows(1012, 1001):
            moment = time.monotonic()
            append(link, [row])
            time.sleep(1.63)
            delays.append(next((when - moment for when, data in pane.since(moment) if len(data) > 400), 2))
    report("Append to screen with no file events, the slowest", max(delays), "s", target="<= 1.5")


def breadth(bench):
    def measure(pane):
        seconds = first_chart(pane)
        pane.wait_until_idle()
        return seconds, key_milliseconds(pane, "Down"), 100 * pane.cpu_share(lambda: time.sleep(10))

    folders = {
        "one small run": bench.logs.run("trainer state", 763),
        "200 runs": bench.logs.tree(200),
        "2,000 metrics": bench.logs.run("JSON Lines", 763, 2000),
        "200,000 files": bench.logs.home(200_000),
    }
    small, *others = bench.medians(*((bench.grpotop, folder, measure) for folder in folders.values()))
    for name, found in zip(list(folders)[1:], others, strict=True):
        report(f"First chart, {name}, against one small run", found[0], "s", small[0], "<= 1.5x")
        report("  next metric", found[1], "ms", small[1])
        report("  idle CPU", found[2], "%", target="< 1")


def tree(bench):
    def loading(runs):
        def measure(pane):
            while not pane.screen().startswith(f" exp{runs // 2}/out "):
                time.sleep(0.05)
            newest = time.monotonic() - pane.started
            pane.wait_until_idle()
            return newest, pane.cpu_seconds(), key_milliseconds(pane, "Down")

        return bench.grpotop, bench.logs.old_runs(runs), measure

    def every_3_seconds(act):
        for row in rows(10):
            act(row)
            time.sleep(3)

    small, big = bench.medians(loading(200), loading(2000))
    report("CPU to load 2,000 runs, against 200", big[1], "s", small[1], "<= 12 s")
    report("  the newest is on screen", big[0], "s", target="<= 2")
    report("  next metric", big[2], "ms", small[2])
    folder = bench.logs.scratch_copy(bench.logs.old_runs(2000))
    other = [
        sys.executable,
        "-c",
        "import sys, time; file = open(sys.argv[1], 'w'); time.sleep(2)",
        folder.with_name("other"),
    ]
    with bench.grpotop(folder) as pane:
        opening(pane)
        time.sleep(40)  # Until it has been round the new folders once.
        beside = pane.cpu_share(lambda: every_3_seconds(lambda row: subprocess.Popen(other)))
        report("  CPU beside an unrelated process that writes", 100 * beside, "%", target="<= 2")
        (folder / "live").mkdir()
        logging = pane.cpu_share(
            lambda: every_3_seconds(lambda row: append(folder / "live" / JSON_LINES, [row]))
        )
        report("  CPU while a new run logs every 3 s", 100 * logging, "%", target="<= 5")
    seconds, _ = bench.command_cpu(bench.program, "status", bench.logs.old_runs(1000))
    report("CPU for status on 1,000 runs", seconds, "s", target="<= 2")


def console(bench):
    def measure(pane):
        first_chart(pane)
        seconds = pane.seconds_until(re.compile(rb"finished"), pane.started)
        return seconds, pane.megabytes()

    small, big = bench.medians(
        *((bench.grpotop, bench.logs.noisy_console(size), measure) for size in (50, 500))
    )
    report("A 500 MB console log, launch included", 500 / big[0], "MB/s", target=">= 50")
    report("  peak memory, against 50 MB of log", big[1], "MB", small[1], "about 1x")


def million(bench):
    def measure(pane):
        found = opening(pane)
        return *found, f"peak {SPIKE:.0f}" in pane.screen()

    trials = ((bench.grpotop, bench.logs.run("JSON Lines", steps), measure) for steps in (BIG, 10 * BIG))
    small, big = bench.medians(*trials, repeats=1)
    report("CPU for 1,000,000 steps, against 100,000", big[2], "s", small[2], "<= 10x")
    report("  peak memory", big[1], "MB", small[1], "<= 10x")
    report("  the planted spike is on screen", big[3], "", target="1")


def endurance(bench):
    """Each step is appended once the one before it has been drawn."""
    folder = bench.logs.scratch_copy(bench.logs.run("JSON Lines", 1000))
    sizes = []
    with bench.grpotop(folder, "--poll-seconds", "0.05") as pane:
        opening(pane)
        for row in rows(12_000, 1001):
            pane.output.clear()
            append(folder / JSON_LINES, [row])
            while not any(len(data) > 400 for _, data in pane.output):
                time.sleep(0.005)
            if row["step"] in (2000, 12_000):
                sizes.append(pane.megabytes("VmRSS"))
    report("Memory growth over 10,000 updates (their data is 2.6 MB)", sizes[1] - sizes[0], "MB")


def samples(bench):
    def measure(pane):
        seconds = pane.seconds_until(re.compile("“".encode()), pane.started)
        pane.seconds_until(re.compile(b"Fell"), pane.started)  # With one row, the keys would move nothing.
        reading = [pane.repaint_seconds(key) for key in ("Down", "Up") * 10]
        pane.wait_until_idle()
        return seconds, 1000 * median(reading), 1000 * max(reading), pane.megabytes(), pane.cpu_seconds()

    def on_trends(folder):
        return bench.grpotop(folder, "--view", "trends")

    folder = bench.logs.with_samples(500)
    [(seconds, usual_key, slowest_key, megabytes, cpu)] = bench.medians((on_trends, folder, measure))
    report("2 GB of samples: launch to the first phrases", seconds, "s", target="<= 2")
    report("  key to repaint while they are read", usual_key, "ms", target="< 50")
    report("  the slowest of 20", slowest_key, "ms")
    report("  peak memory", megabytes, "MB", target="< 300")
    report("  CPU to read them all", cpu, "s")
    for pattern in ("wait, let", r"\b(wait|hmm)\b.{0,20}check"):
        ours, printed = bench.command_cpu(
            bench.program, "samples", folder, "--trends", "--match", pattern, "--json"
        )
        theirs, counted = bench.command_cpu(bench.python, "-c", DUCKDB_COUNT, folder, pattern)
        shares = json.loads(printed)["runs"][0]["matches"]["shares"]
        assert round(512 * sum(shares)) == int(counted)
        report(f"  CPU to count {pattern}, against DuckDB", ours, "s", theirs, "<= 2x")


def audit(bench):
    def measure(pane):
        seconds = pane.seconds_until(re.compile(b"correlation"), pane.started)
        reading = [pane.repaint_seconds(key) for key in ["Down"] * 6 + ["Up"] * 6 + ["Down", "Up"] * 4]
        pane.wait_until_idle()
        return seconds, 1000 * median(reading), 1000 * max(reading), pane.megabytes()

    def on_audit(folder):
        return bench.grpotop(folder, "--view", "audit")

    folder = bench.logs.with_samples(500)
    [(seconds, usual_key, slowest_key, megabytes)] = bench.medians((on_audit, folder, measure))
    report("2 GB of samples: launch to the audit's first figures", seconds, "s", target="<= 2")
    report("  key to repaint while they are read", usual_key, "ms", target="< 50")
    report("  the slowest of 20", slowest_key, "ms")
    report("  peak memory", megabytes, "MB", target="< 300")
    ours, printed = bench.command_cpu(bench.program, "samples", folder, "--audit", "--json")
    theirs, computed = bench.command_cpu(bench.python, Path(__file__).with_name("duckdb_audit.py"), folder)
    found = json.loads(printed)["runs"][0]["audit"]
    figures = [*found["inverted"].values(), *found["inconsistent"].values(), found["length_correlation"]]
    figures.append(found["components"]["accuracy"]["advantage_share"])
    for figure, expected in zip(figures, json.loads(computed), strict=True):
        assert abs(figure - expected) < 1e-4, (figures, computed)
    report("  CPU for the whole audit, against DuckDB", ours, "s", theirs, "<= 2x")


CASES = {
    case.__name__: case
    for case in (
        launch,
        load,
        keys,
        live,
        polling,
        breadth,
        tree,
        console,
        million,
        endurance,
        samples,
        audit,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "grpotop-benchmarks"))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    bench = Bench(options.work.resolve(), options.repeats)
    print(f"{'Work':58} {'grpotop':>9} {'':5} {'LEET':>9} {'ratio':>7}  target")
    for name in options.cases or CASES:
        CASES[name](bench)
