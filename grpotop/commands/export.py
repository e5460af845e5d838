"""`grpotop export`, which prints every logged value as CSV or JSON, or draws a figure."""

import csv
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from grpotop.analysis.summary import matching_metrics
from grpotop.commands.arguments import StepOption, add_metric_globs, add_paths, parse_steps
from grpotop.commands.json_output.runs import metrics_json, print_json
from grpotop.commands.json_output.values import spell_non_finite
from grpotop.commands.loading import loaded_runs
from grpotop.config import SMOOTHING, load_config
from grpotop.errors import UsageError, warn
from grpotop.files import cause
from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX, StudyRequest
from grpotop.model.series import Series, steps_of_any

# CSV is built this many rows at a time, so that a long run needs little memory. It is our own choice.
_ROWS_PER_BLOCK = 5000
_LEADING_COLUMNS = ("run", "step")
_FORMULA_STARTS = ("=", "+", "-", "@")


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--format", choices=("csv", "json"), default="csv", help="default: csv")
    add_metric_globs(parser)
    parser.add_argument(
        "--steps", type=parse_steps, default=StepOption(), metavar="A:B", help="only these steps"
    )
    parser.add_argument(
        "--figure", type=Path, metavar="FILE", help="draw a figure instead, in a .png, .pdf or .svg file"
    )


def run(options: Namespace) -> int:
    globs = options.metric
    if options.figure:
        _check_figure_can_be_drawn(options.figure)
    study = StudyRequest() if _derived_globs(globs) else None
    with loaded_runs(options.paths, study=study) as runs:
        metrics_by_run = {run: _chosen_metrics(run, globs, options.steps) for run in runs}
        if globs and not any(metrics_by_run.values()):
            raise UsageError(f"no metric matches {', '.join(globs)}")
        if options.figure:
            _save_figure(metrics_by_run, options)
        elif options.format == "json":
            print_json(metrics_json(run, metrics) for run, metrics in metrics_by_run.items())
        else:
            _print_csv(metrics_by_run)
    return 0


def _check_figure_can_be_drawn(path: Path) -> None:
    from grpotop.figure import SUFFIXES, require_matplotlib

    # Without this check, `grpotop export --figure train.log` would overwrite the log.
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(
            f"--figure takes a file name that ends in {', '.join(SUFFIXES)}, and {path} does not"
        )
    require_matplotlib()


def _save_figure(metrics_by_run: Mapping[Run, Mapping[str, Series]], options: Namespace) -> None:
    from grpotop.commands.export_figure import figure_of_runs
    from grpotop.figure import draw_figure

    chosen = None
    if options.metric:
        chosen = {metric: run for run, metrics in metrics_by_run.items() for metric in metrics}
    for run in metrics_by_run:
        _warn_of_problems(run)
    spec = figure_of_runs(list(metrics_by_run), chosen, options.steps, SMOOTHING[load_config().smoothing])
    picture = draw_figure(spec, options.figure.suffix.lower())
    try:
        options.figure.write_bytes(picture)
    except OSError as error:
        raise UsageError(f"{options.figure}: {cause(error)}") from None


def _derived_globs(globs: Sequence[str]) -> list[str]:
    """Return the globs that ask for series derived from the samples."""
    return [glob for glob in globs if glob.startswith(DERIVED_PREFIX)]


def _chosen_metrics(run: Run, globs: Sequence[str], steps: StepOption) -> dict[str, Series]:
    """Return the wanted steps of the metrics that match the globs.

    A metric derived from samples is included only if a glob with the derived prefix matches it. `*` alone
    does not select it.
    """
    names = matching_metrics(run, globs)
    derived_globs = _derived_globs(globs)
    if derived_globs:
        requested_derived_names = matching_metrics(run, derived_globs)
        names = [
            name for name in names if name in requested_derived_names or not name.startswith(DERIVED_PREFIX)
        ]
    return {name: run.metrics[name].between(*steps.bounds) for name in names}


def _print_csv(metrics_by_run: Mapping[Run, Mapping[str, Series]]) -> None:
    """Print a row for each step of each run, a column for each metric, and last the time."""
    names = list(dict.fromkeys(chain.from_iterable(metrics_by_run.values())))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    time_heading = "row_time" if "time" in names else "time"
    writer.writerow([*_LEADING_COLUMNS, *map(_escape_formula, names), time_heading])
    for run, metrics in metrics_by_run.items():
        _warn_of_problems(run)
        for rows in _blocks_of_rows(run, metrics, names):
            writer.writerows(rows)


def _warn_of_problems(run: Run) -> None:
    """Print a run's problems on standard error, since CSV has no field for them."""
    for problem in run.problems:
        warn(f"{run.name}: {problem}")
    if run.steps_inferred:
        warn(f"{run.name}: steps are inferred")


def _blocks_of_rows(
    run: Run, metrics: Mapping[str, Series], names: Sequence[str]
) -> Iterator[list[list[object]]]:
    """Yield a run's rows, a block at a time. A cell is empty where its metric has no value at that step."""
    if not metrics:
        return
    all_steps = steps_of_any(metrics.values())
    for start in range(0, len(all_steps), _ROWS_PER_BLOCK):
        steps = all_steps[start : start + _ROWS_PER_BLOCK]
        cells = np.full((len(steps), len(_LEADING_COLUMNS) + len(names) + 1), "", object)
        cells[:, 0] = _escape_formula(run.name)
        cells[:, 1] = steps
        for column, name in enumerate(names, len(_LEADING_COLUMNS)):
            if name in metrics:
                series = metrics[name].between(steps[0], steps[-1])
                cells[steps.searchsorted(series.steps), column] = spell_non_finite(series.values)
        times = run.clock.values_at(steps, np.nan)
        cells[np.isfinite(times), -1] = times[np.isfinite(times)]
        yield cells.tolist()


def _escape_formula(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet would run as a formula."""
    text = printable(name)
    if text.lstrip().startswith(_FORMULA_STARTS):
        return f"'{text}"
    return text
