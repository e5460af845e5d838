"""The figure that `grpotop export --figure` draws: a chart for each metric, a line for each configuration."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct

from grpotop.analysis.comparison.labels import labels_of
from grpotop.analysis.comparison.measures import equivalent_metric
from grpotop.analysis.comparison.seed_band import seed_band
from grpotop.analysis.comparison.seeds import seed_groups
from grpotop.analysis.validation import headline_sets, validation_score
from grpotop.commands.arguments import StepOption
from grpotop.errors import UsageError
from grpotop.figure import MOST_PANELS, FigureLine, FigurePanel, FigureSpec
from grpotop.model.run import Run
from grpotop.model.series import Series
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


class _Curve(Struct, frozen=True):
    """What one run has for one chart."""

    series: Series
    is_evaluation: bool


_CurveOfRun = Callable[[Run], _Curve | None]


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
    for y_label, curve_of in charts.items():
        lines = [
            _line(group, curve_of, label, style, steps)
            for style, (group, label) in enumerate(zip(groups, line_labels.labels, strict=True))
        ]
        if any(lines):
            panels.append(FigurePanel(y_label, tuple(filter(None, lines))))
    return FigureSpec(tuple(panels), line_labels.heading, smoothing=smoothing)


def _charts_of(metrics: Mapping[str, Run]) -> dict[str, _CurveOfRun]:
    return {metric: partial(_curve_like, metric, run) for metric, run in metrics.items()}


def _main_charts(runs: Sequence[Run]) -> dict[str, _CurveOfRun]:
    """Choose the reward, its components and the other main metrics, or the loss if there is none of them."""
    charts: dict[str, _CurveOfRun] = {}
    for role, y_label in _MAIN_ROLES.items():
        if role is Role.EVAL_REWARD:
            charts |= _validation_charts(y_label, runs)
        elif any(role in run.roles.names for run in runs):
            charts[y_label] = partial(_curve_with_role, role)
        if role is Role.REWARD:
            charts |= _component_charts(runs)
    return charts or {"Loss": partial(_curve_with_role, Role.LOSS)}


def _component_charts(runs: Sequence[Run]) -> dict[str, _CurveOfRun]:
    names = list(dict.fromkeys(name for run in runs for name in run.roles.components))
    if len(names) == 1:
        return {}  # It would only repeat the total.
    return {name: partial(_curve_of_component, name) for name in names[:_MOST_COMPONENTS]}


def _validation_charts(y_label: str, runs: Sequence[Run]) -> dict[str, _CurveOfRun]:
    """Chart the score on the sets that the runs share. With none shared, each choice gets a chart."""
    validated = [run for run in runs if Role.EVAL_REWARD in run.roles.names]
    shared_sets = headline_sets(validated)
    if shared_sets and all(len(run.roles.validation) == 1 for run in validated):
        return {y_label: partial(_validation_curve, shared_sets)}
    choices = [shared_sets or headline_sets([run]) for run in validated]
    return {f"{y_label} on {', '.join(sets)}": partial(_validation_curve, sets) for sets in choices}


def _validation_curve(sets: tuple[str, ...], run: Run) -> _Curve | None:
    score = validation_score(run, sets)
    return _Curve(score.series, is_evaluation=True) if score else None


def _curve_like(metric: str, source: Run, run: Run) -> _Curve | None:
    return _curve(equivalent_metric(metric, source, run), run)


def _curve_with_role(role: Role, run: Run) -> _Curve | None:
    return _curve(run.roles.names.get(role), run)


def _curve_of_component(name: str, run: Run) -> _Curve | None:
    return _curve(run.roles.components.get(name), run)


def _curve(metric: str | None, run: Run) -> _Curve | None:
    return _Curve(run.metrics[metric], metric in run.roles.evaluations) if metric else None


def _line(
    seeds: Sequence[Run], curve_of: _CurveOfRun, label: str, style: int, steps: StepOption
) -> FigureLine | None:
    """Make the line of one configuration, or return None if no seed has the metric in those steps."""
    series_by_run = {}
    is_evaluation = False
    for run in seeds:
        curve = curve_of(run)
        if curve and len(series := curve.series.between(*steps.bounds).finite()):
            series_by_run[run] = series
            is_evaluation = curve.is_evaluation
    if not series_by_run:
        return None
    if len(series_by_run) == 1:
        [(run, series)] = series_by_run.items()
        return FigureLine(label, series, style, is_raw=is_evaluation, restarts=run.restarts)
    band = seed_band(list(series_by_run.values()))
    return FigureLine(label, band.mean, style, (band.lowest, band.highest), is_raw=is_evaluation)
