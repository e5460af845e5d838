"""The figure that `grpotop export --figure` draws: a chart for each metric, a line for each configuration."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from grpotop.analysis.comparison.labels import labels_of
from grpotop.analysis.comparison.measures import equivalent_metric
from grpotop.analysis.comparison.seed_band import seed_band
from grpotop.analysis.comparison.seeds import seed_groups
from grpotop.commands.arguments import StepOption
from grpotop.errors import UsageError
from grpotop.figure import MOST_PANELS, FigureLine, FigurePanel, FigureSpec
from grpotop.model.run import Run
from grpotop.model.terms import Role

_MAIN_ROLES = {
    Role.REWARD: "Reward",
    Role.EVAL_REWARD: "Validation score",
    Role.LENGTH: "Completion length",
    Role.TRUNCATION: "Share of completions cut off",
    Role.KL: "KL to the reference",
    Role.ENTROPY: "Entropy",
}
_MOST_COMPONENTS = 6
_MOST_LINES = 28  # Beyond this, the styles of the lines would repeat.

_MetricOfRun = Callable[[Run], str | None]


def figure_of_runs(
    runs: Sequence[Run], chosen: Mapping[str, Run] | None, steps: StepOption, smoothing: float
) -> FigureSpec:
    """Describe the figure. `chosen` maps each wanted metric to a run that has it. None means the usual."""
    groups = seed_groups([run for run in runs if run.metrics])
    if len(groups) > _MOST_LINES:
        raise UsageError(f"a figure can show {_MOST_LINES} configurations, and these runs are {len(groups)}")
    if chosen and len(chosen) > MOST_PANELS:
        raise UsageError(f"a figure can show {MOST_PANELS} metrics, and --metric matches {len(chosen)}")

    charts = _main_charts(runs) if chosen is None else _charts_of(chosen)
    line_labels = labels_of(groups)
    panels = []
    for y_label, metric_of in charts.items():
        lines = [
            _line(group, metric_of, label, style, steps)
            for style, (group, label) in enumerate(zip(groups, line_labels.labels, strict=True))
        ]
        if any(lines):
            panels.append(FigurePanel(y_label, tuple(filter(None, lines))))
    return FigureSpec(tuple(panels), line_labels.heading, smoothing=smoothing)


def _charts_of(metrics: Mapping[str, Run]) -> dict[str, _MetricOfRun]:
    return {metric: partial(equivalent_metric, metric, run) for metric, run in metrics.items()}


def _main_charts(runs: Sequence[Run]) -> dict[str, _MetricOfRun]:
    """Choose the reward, its components and the other main metrics, or the loss if there is none of them."""
    charts: dict[str, _MetricOfRun] = {}
    for role, y_label in _MAIN_ROLES.items():
        if any(role in run.roles.names for run in runs):
            charts[y_label] = partial(_metric_with_role, role)
        if role is Role.REWARD:
            charts |= _component_charts(runs)
    return charts or {"Loss": partial(_metric_with_role, Role.LOSS)}


def _component_charts(runs: Sequence[Run]) -> dict[str, _MetricOfRun]:
    names = list(dict.fromkeys(name for run in runs for name in run.roles.components))
    if len(names) == 1:
        return {}  # It would only repeat the total.
    return {name: partial(_metric_of_component, name) for name in names[:_MOST_COMPONENTS]}


def _metric_with_role(role: Role, run: Run) -> str | None:
    return run.roles.names.get(role)


def _metric_of_component(name: str, run: Run) -> str | None:
    return run.roles.components.get(name)


def _line(
    seeds: Sequence[Run], metric_of: _MetricOfRun, label: str, style: int, steps: StepOption
) -> FigureLine | None:
    """Make the line of one configuration, or return None if no seed has the metric in those steps."""
    all_series = []
    is_evaluation = False
    for run in seeds:
        metric = metric_of(run)
        if metric and len(series := run.metrics[metric].between(*steps.bounds).finite()):
            all_series.append(series)
            is_evaluation = metric in run.roles.evaluations
    if not all_series:
        return None
    if len(all_series) == 1:
        return FigureLine(label, all_series[0], style, is_raw=is_evaluation, restarts=seeds[0].restarts)
    band = seed_band(all_series)
    return FigureLine(label, band.mean, style, (band.lowest, band.highest), is_raw=is_evaluation)
