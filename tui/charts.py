"""How a role or a metric becomes a chart, for one run or for several."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from grpotop.analysis.progress import elapsed_seconds
from grpotop.analysis.trend import tame
from grpotop.analysis.validation import headline_sets, validation_score
from grpotop.formatting import number
from grpotop.interpret.lengths import TERMINATED_ROLES, length_cap
from grpotop.interpret.vocabulary import is_evaluation
from grpotop.memo import remembered
from grpotop.model.finding import Finding, Kind
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role
from grpotop.tui.view_data import ViewData
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Level, Trace
from grpotop.widgets.theme.glyphs import tag
from grpotop.widgets.theme.metric_styles import ROLE_STYLES, style_of

_CAPPED_ROLES = (Role.LENGTH, Role.LENGTH_MAX, Role.TERMINATED)
_EVALUATION_COLOUR = 1
# The marks of more restarts than this would hide the curve. It is our own choice.
_MOST_RESTART_MARKS = 20
# A validation score that exceeds this value, and this many times the reward, is on a scale of its own, such
# as per cent. Both are our own choice.
_LARGEST_SHARE_LIKE_SCORE = 1.5
_LARGEST_SCORE_TO_REWARD_RATIO = 5

_elapsed_seconds = remembered(elapsed_seconds)
_length_cap = remembered(length_cap)


def role_chart(data: ViewData, role: Role, *beside: Role, cap_in_view: bool = False) -> ChartPanel | None:
    """Chart the metric that plays a role. A single run also gets a line for each of the roles `beside`."""
    title = _role_title(data.run, role)
    panel = _metric_panel(data, title, lambda run: run.roles.names.get(role), cap_in_view=cap_in_view)
    if panel is None or data.compared:
        return panel
    metrics = data.run.roles.names
    extra_traces = [_metric_trace(data, data.run, metrics[other]) for other in beside if other in metrics]
    return _with_extra_traces(panel, extra_traces)


def role_charts(data: ViewData, *roles: Role) -> list[ChartPanel | None]:
    return [role_chart(data, role) for role in roles]


def reward_charts(data: ViewData) -> tuple[ChartPanel | None, ChartPanel | None]:
    """Chart the training reward and the validation score. If one scale suits both, they share the first."""
    reward = role_chart(data, Role.REWARD)
    if data.compared:
        return reward, evaluation_chart(data)
    if Role.EVAL_REWARD not in data.run.roles.names:
        return reward, None
    evaluation = evaluation_chart(data)
    if reward is None or evaluation is None:
        return reward, evaluation
    [scores] = evaluation.chart.traces
    if _needs_its_own_scale(scores.series, data.run.series(Role.REWARD)):
        return reward, evaluation
    return _with_extra_traces(reward, [replace(scores, as_points=True)]), None


def evaluation_chart(data: ViewData) -> ChartPanel | None:
    """Chart the validation score, taken from the same sets in every run."""
    sets = headline_sets(data.shown_runs)
    if not sets:
        return None
    traces = {}
    for run in data.shown_runs:
        score = validation_score(run, sets)
        if score:
            label = score.label if is_evaluation(score.label) else f"eval: {score.label}"
            traces[run] = Trace(label, score.series, _EVALUATION_COLOUR, _clock(data, run), is_raw=True)
    if not traces:
        return None
    first_trace = next(iter(traces.values()))
    return _panel(data, Chart(first_trace.label, ()), traces)


def series_chart(
    data: ViewData, title: str, series_of: Callable[[Run], Series], colour: int
) -> ChartPanel | None:
    """Chart a series that is computed from each run, and is none of its metrics."""
    traces = {}
    for run in data.shown_runs:
        series = series_of(run)
        if len(series):
            traces[run] = Trace("", series, colour, _clock(data, run))
    if not traces:
        return None
    return _panel(data, Chart(title, ()), traces)


def metric_chart(data: ViewData, metric: str, title: str | None = None) -> ChartPanel | None:
    """Chart a metric of the selected run, with its counterpart in each run that is compared."""
    return _metric_panel(data, title or metric, lambda run: _counterpart(metric, data.run, run))


def present(panels: Iterable[ChartPanel | None]) -> tuple[ChartPanel, ...]:
    """Leave out the charts for which there was no data."""
    return tuple(panel for panel in panels if panel)


def _role_title(run: Run, role: Role) -> str:
    """Name a role, and say so if its metric is an evaluation, is derived, or was guessed."""
    title = ROLE_STYLES[role].title
    metric = run.roles.names.get(role, "")
    if metric in run.roles.evaluations:
        title += " (eval)"
    if metric.startswith(DERIVED_PREFIX):
        title += " (from samples)"
    if metric in run.roles.guessed:
        title += f"? {metric}"
    return title


def _counterpart(metric: str, source: Run, other: Run) -> str | None:
    """Find the metric of `other` that means what `metric` does in `source`, or else has its name."""
    validation_set = _name_of(metric, source.roles.validation)
    role = source.roles.role_of(metric)
    if validation_set:
        counterpart = other.roles.validation.get(validation_set)
    elif role:
        counterpart = other.roles.names.get(role)
    else:
        counterpart = other.roles.components.get(_name_of(metric, source.roles.components))
    if counterpart:
        return counterpart
    return metric if metric in other.metrics else None


def _name_of(metric: str, metrics_by_name: Mapping[str, str]) -> str:
    """Return the name of the component or the validation set that a metric holds, or else an empty text."""
    for name, candidate in metrics_by_name.items():
        if candidate == metric:
            return name
    return ""


def _needs_its_own_scale(scores: Series, reward: Series) -> bool:
    limit = max(_LARGEST_SHARE_LIKE_SCORE, _LARGEST_SCORE_TO_REWARD_RATIO * _magnitude(reward))
    return _magnitude(scores) > limit


@remembered
def _magnitude(series: Series) -> float:
    return float(np.abs(series.finite().values).max(initial=0))


def _with_extra_traces(panel: ChartPanel, extra_traces: list[Trace]) -> ChartPanel:
    """Add lines to a chart. Each line then gets a letter, which ties it to the legend."""
    if not extra_traces:
        return panel
    traces = [*panel.chart.traces, *extra_traces]
    tagged = tuple(replace(trace, tag=tag(index)) for index, trace in enumerate(traces))
    return replace(panel, chart=replace(panel.chart, traces=tagged))


def _metric_panel(
    data: ViewData, title: str, metric_of: Callable[[Run], str | None], *, cap_in_view: bool = False
) -> ChartPanel | None:
    """Chart one metric of each run on screen. The selected run, if it has one, sets the chart's style."""
    metrics = {}
    for run in data.shown_runs:
        metric = metric_of(run)
        if metric:
            metrics[run] = metric
    if not metrics:
        return None
    lead = data.run if data.run in metrics else next(iter(metrics))
    style = style_of(lead, metrics[lead])
    chart = Chart(
        title=title,
        traces=(),
        as_percent=style.as_percent,
        restarts=lead.restarts[-_MOST_RESTART_MARKS:],
        if_all_zero=style.if_all_zero,
        shows_trend=style is not ROLE_STYLES[Role.LEARNING_RATE],  # A schedule goes up and then down.
    )
    if not data.compared:
        findings = _findings_on(lead, metrics[lead])
        chart = replace(
            chart,
            level=_cap_level(lead, metrics[lead], in_view=cap_in_view),
            onsets=tuple((finding.start_step, finding.severity) for finding in findings),
        )
    return _panel(data, chart, {run: _metric_trace(data, run, metric) for run, metric in metrics.items()})


def _findings_on(run: Run, metric: str) -> list[Finding]:
    """List the findings to mark on a metric's chart."""
    is_total_reward = run.roles.role_of(metric) is Role.REWARD
    findings = []
    for finding in run.health.findings:
        # Suspected hacking is about the total as much as about the component that gives it away.
        is_about_total = is_total_reward and finding.kind is Kind.HACKING_SUSPECT
        if finding.metric == metric or is_about_total:
            findings.append(finding)
    return findings


def _cap_level(run: Run, metric: str, *, in_view: bool) -> Level | None:
    """Return the line that marks the length cap, if the metric is a length and the cap is known."""
    if run.roles.role_of(metric) not in _CAPPED_ROLES:
        return None
    cap = _length_cap(run)
    if not cap:
        return None
    tokens = number(cap.tokens)
    if cap.inferred:
        return Level(cap.tokens, f"cap {tokens} (inferred)", f"cap ~{tokens}", in_view)
    return Level(cap.tokens, f"cap {tokens}", f"cap {tokens}", in_view)


def _metric_trace(data: ViewData, run: Run, metric: str) -> Trace:
    style = style_of(run, metric)
    is_raw = metric in run.roles.evaluations or metric in run.roles.validation.values()
    zero_means = "none ended" if run.roles.role_of(metric) in TERMINATED_ROLES else ""
    return Trace(
        style.label,
        run.metrics[metric],
        style.colour,
        _clock(data, run),
        is_raw=is_raw,
        zero_means=zero_means,
    )


def _clock(data: ViewData, run: Run) -> Series:
    return _elapsed_seconds(run.clock) if data.is_by_time else EMPTY


def _panel(data: ViewData, chart: Chart, traces: Mapping[Run, Trace]) -> ChartPanel:
    """Fill a chart with the trace of the one run, or with a line for each run or group that is compared."""
    if data.compared:
        chart = replace(chart, traces=_compared_traces(data, traces), has_lead=False, has_legend=False)
    else:
        chart = replace(chart, traces=tuple(traces.values()))
    return ChartPanel(chart, data.options, data.choices.cursor)


def _compared_traces(data: ViewData, traces: Mapping[Run, Trace]) -> tuple[Trace, ...]:
    """Give each slot one line in its own colour. The seeds of a group become their mean, within a band."""
    lines = []
    for slot, runs in data.lines.items():
        seeds = [traces[run] for run in runs if run in traces]
        if not seeds:
            continue
        line = replace(seeds[0], label="", colour=slot, tag=tag(slot))
        if len(seeds) > 1:
            band = _seed_band([seed.series for seed in seeds])
            line = replace(line, series=band.mean, band=(band.lowest, band.highest))
        lines.append(line)
    return tuple(lines)


@dataclass(frozen=True)
class _SeedBand:
    """The lowest, the mean and the highest of the seeds that have reached each step."""

    lowest: Series
    mean: Series
    highest: Series


def _seed_band(seeds: Sequence[Series]) -> _SeedBand:
    """Return the band of a group's seeds, and compute it only if one of them has changed.

    The first seed may have finished while the others go on growing. So it remembers only its latest band,
    and refers to the other seeds weakly.
    """
    latest = _latest_band_of(seeds[0])
    key = tuple(map(weakref.ref, seeds))
    if key not in latest:
        latest.clear()
        latest[key] = _compute_seed_band(seeds)
    return latest[key]


@remembered
def _latest_band_of(first_seed: Series) -> dict[tuple[weakref.ref[Series], ...], _SeedBand]:
    """Return the place where a seed keeps its group's band. It lasts as long as the seed does."""
    return {}


def _compute_seed_band(seeds: Sequence[Series]) -> _SeedBand:
    steps = reduce(np.union1d, (seed.steps for seed in seeds))
    values = np.array([np.interp(steps, seed.steps, tame(seed.values)) for seed in seeds])
    has_reached = np.array([(steps >= seed.first_step) & (steps <= seed.last_step) for seed in seeds])
    return _SeedBand(
        lowest=Series(steps, values.min(axis=0, where=has_reached, initial=np.inf)),
        mean=Series(steps, values.mean(axis=0, where=has_reached)),
        highest=Series(steps, values.max(axis=0, where=has_reached, initial=-np.inf)),
    )
