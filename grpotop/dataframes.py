"""Builds pandas tables of runs and samples. pandas is optional, so it is imported only when one is built."""

from collections.abc import Collection, Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.sample import Sample, SamplePage
from grpotop.model.series import steps_of_any

if TYPE_CHECKING:
    import pandas

_METRIC_COLUMN_TYPES = {"run": str, "step": np.int64, "time": np.float64}
_SAMPLE_COLUMNS = ("run", "step", "prompt", "completion", "ground_truth", "reward", "advantage")


def metrics_frame(runs: Sequence[Run]) -> "pandas.DataFrame":
    """Build a table with a row for each step of each run. A metric is NaN where it was not logged."""
    _require_pandas()
    import pandas

    frames = [pandas.DataFrame(_metric_columns(run)) for run in runs if run.metrics]
    if not frames:
        return pandas.DataFrame(columns=list(_METRIC_COLUMN_TYPES)).astype(_METRIC_COLUMN_TYPES)
    return pandas.concat(frames, ignore_index=True)


def samples_frame(run: Run, pages: Iterable[SamplePage]) -> "pandas.DataFrame":
    """Build a table with a row for each sample, and a column for each reward function."""
    _require_pandas()
    import pandas

    rows = []
    for page in pages:
        rows += [_sample_row(run, page.step, sample) for sample in page.samples]
    frame = pandas.DataFrame(rows) if rows else pandas.DataFrame(columns=list(_SAMPLE_COLUMNS))
    return frame.astype({"step": np.int64, "reward": np.float64, "advantage": np.float64})


def _require_pandas() -> None:
    try:
        import_module("pandas")
    except ImportError as error:
        advice = "run `pip install pandas`, or install grpotop as `grpotop[pandas]`"
        raise ImportError(f"this needs pandas, which is optional: {advice}", name="pandas") from error


def _metric_columns(run: Run) -> dict[str, object]:
    """Build one run's columns: its name, every step that has a value, the time, and each metric."""
    steps = steps_of_any(run.metrics.values())
    columns: dict[str, object] = {
        "run": printable(run.name),
        "step": steps,
        "time": run.clock.values_at(steps, np.nan),
    }
    for name, series in run.metrics.items():
        columns[_unused_name(printable(name), columns)] = series.values_at(steps, np.nan)
    return columns


def _unused_name(name: str, taken: Collection[str]) -> str:
    """Append underscores until a name is unused, so that a metric named `time` gets its own column."""
    while name in taken:
        name += "_"
    return name


def _sample_row(run: Run, step: int | None, sample: Sample) -> dict[str, object]:
    row: dict[str, object] = {
        "run": printable(run.name),
        "step": step,
        "prompt": _valid_unicode(sample.prompt),
        "completion": _valid_unicode(sample.completion),
        "ground_truth": sample.ground_truth and _valid_unicode(sample.ground_truth),
        "reward": sample.reward,
        "advantage": sample.advantage,
    }
    for name, score in sample.rewards.items():
        row[f"rewards/{printable(name)}"] = score
    for name, value in sample.extras.items():
        row[_unused_name(printable(name), row)] = _valid_unicode(value) if isinstance(value, str) else value
    return row


def _valid_unicode(text: str) -> str:
    """Escape lone surrogates, which pandas rejects when it stores strings in Arrow."""
    return text.encode(errors="backslashreplace").decode()
