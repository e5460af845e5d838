"""Ways to read, load and watch that many tests share."""

import os
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from grpotop.config import Config
from grpotop.formats.registry import reader_for
from grpotop.interpret.roles import assign_roles
from grpotop.model.run import Run
from grpotop.model.sample import SampleSummary
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.monitor import Monitor
from grpotop.samples.joining import with_samples

DERIVED_ROLES = {
    "samples/repeated_text": Role.REPETITION,
    "samples/other_script": Role.OTHER_SCRIPT,
    "samples/duplicates": Role.DUPLICATES,
}


def read(data, cuts=()):
    """The log in `data`, which is offered to its reader in the pieces between `cuts`."""
    reader = reader_for(data[:65536])
    offset = reader.begin(data[:65536], data[-65536:])
    for end in (*cuts, len(data)):
        if end > offset:
            offset += reader.feed(data[offset:end])
    reader.finish(data[offset:])
    return reader.logs()[0]


def points(series):
    return list(zip(series.steps.tolist(), series.values.tolist(), strict=True))


def contents(log_or_run):
    """Comparable with `==`, NaN included."""
    metrics = {name: (one.steps.tolist(), one.values.tobytes()) for name, one in log_or_run.metrics.items()}
    return metrics, log_or_run.restarts, log_or_run.problems, log_or_run.steps_inferred


def write(path, data, *, age_seconds=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    if age_seconds is not None:
        os.utime(path, (time.time() - age_seconds,) * 2)
    return path


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def snapshot_of(*paths, **config):
    names = [str(path) for path in paths]
    with closing(Monitor(names, Config(**config), live=False, with_health=False)) as monitor:
        return monitor.load()


def load(*paths):
    return snapshot_of(*paths).runs


def load_one(*paths):
    [run] = load(*paths)
    return run


def run_of(metrics, *, every=1, settings=None):
    """A run from lists of values by name."""
    series = {
        name: Series(every * np.arange(1, len(values) + 1), np.array(values, float))
        for name, values in metrics.items()
    }
    logged = {name: one for name, one in series.items() if name not in DERIVED_ROLES}
    derived = {name: one for name, one in series.items() if name in DERIVED_ROLES}
    run = Run("key", "run", Path("run"), metrics=logged, roles=assign_roles(logged), settings=settings or {})
    summary = SampleSummary(curves=derived, roles={DERIVED_ROLES[name]: name for name in derived})
    return with_samples(run, summary) if derived else run


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return found


def live_monitor(*paths, poll_seconds=0.05):
    monitor = Monitor([str(path) for path in paths], Config(poll_seconds=poll_seconds), live=True)
    monitor.load()
    return monitor


@contextmanager
def watching(*paths, **options):
    with closing(live_monitor(*paths, **options)) as monitor:
        monitor.start(lambda: None)
        yield monitor
