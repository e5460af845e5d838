"""How a role or a metric becomes a chart, for one run or for several."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from grpotop.analysis.progress import elapsed_seconds
from grpotop.analysis.trend import tame
from grpotop.analysis.validation import headline_sets, validation_score
from grpotop.formatting import number
from grpotop.interpret.lengths import TERMINATED_ROLES, Cap, length_cap
from grpotop.memo import remembered
from grpotop.model.run import Finding, Kind, Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role
from grpotop.trainers import is_evaluation
from grpotop.tui.view_data import ViewData
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Level, Trace
from grpotop.widgets.theme.glyphs import tag
from grpotop.widgets.theme.metric_styles import ROLE_STYLES, style_of

_CAPPED_ROLES = (Role.LENGTH, Role.LENGTH_MAX, Role.TERMINATED)
_elapsed = remembered(elapsed_seconds)
_cap = remembered(length_cap)


def role_chart(data: ViewData, role: Role, *beside: Role, cap_in_view: bool = False) -> ChartPanel | None:
    """One run gets the roles `beside` as further lines. Compared runs get one line each."""
    title = ROLE_STYLES[role].title
    if is_evaluation(data.run.roles.names.get(role, "")):
        title += " (eval)"
    if data.run.roles.names.get(role, "").startswith(DERIVED_PREFIX):
        title += " (from samples)"
    if (name := data.run.roles.names.get(role)) in data.run.roles.guessed:
        title += f"? {name}"
    panel = _metric_panel(data, title, lambda run: run.roles.names.get(role), cap_in_view=cap_in_view)
    others = [data.run.roles.names[other] for other in beside if other in data.run.roles.names]
    return (
        _with_traces(panel, [_trace(data, data.run, one) for one in others])
        if panel and not data.compared
        else panel
    )


def role_charts(data: ViewData, *roles: Role) -> list[ChartPanel | None]:
    return [role_chart(data, role) for role in roles]


def reward_charts(data: ViewData) -> tuple[ChartPanel | None, ChartPanel | None]:
    """Training reward and validation. Where one scale suits both, they share the first chart."""
    reward, evaluation = role_chart(data, Role.REWARD), evaluation_chart(data)
    if Role.EVAL_REWARD not in data.run.roles.names and not data.compared:
        return reward, None
    if not reward or not evaluation or data.compared:
        return reward, evaluation
    [scores] = evaluation.chart.traces
    if _size(scores.series) > max(1.5, 5 * _size(data.run.series(Role.REWARD))):  # In per cent.
        return reward, evaluation
    return _with_traces(reward, [replace(scores, as_points=True)]), None


def evaluation_chart(data: ViewData) -> ChartPanel | None:
    """Of the same sets in every run."""
    sets = headline_sets(data.shown_runs)
    scores = {run: score for run in data.shown_runs if sets and (score := validation_score(run, sets))}
    if not scores:
        return None
    label = next(iter(scores.values())).label
    label = label if is_evaluation(label) else f"eval: {label}"
    traces = {
        run: Trace(label, score.series, 1, _clock(data, run), is_raw=True) for run, score in scores.items()
    }
    return _panel(data, Chart(label, ()), traces)


def series_chart(
    data: ViewData, title: str, series_of: Callable[[Run], Series], colour: int
) -> ChartPanel | None:
    """For a series that is computed, and no metric."""
    found = {run: series for run in data.shown_runs if len(series := series_of(run))}
    traces = {run: Trace("", series, colour, _clock(data, run)) for run, series in found.items()}
    return _panel(data, Chart(title, ()), traces) if traces else None


def metric_chart(data: ViewData, metric: str, title: str | None = None) -> ChartPanel | None:
    """Other runs are matched by role, by component or validation set, and then by name."""
    roles = data.run.roles
    role = roles.role_of(metric)
    component = next((name for name, own in roles.components.items() if own == metric), "")
    held_out = next((name for name, own in roles.validation.items() if own == metric), "")

    def counterpart(run: Run) -> str | None:
        if held_out:
            found = run.roles.validation.get(held_out)
        else:
            found = run.roles.names.get(role) if role else run.roles.components.get(component)
        return found or (metric if metric in run.metrics else None)

    return _metric_panel(data, title or metric, counterpart, cap_in_view=False)


def present(panels: Iterable[ChartPanel | None]) -> tuple[ChartPanel, ...]:
    return tuple(panel for panel in panels if panel)


def _with_traces(panel: ChartPanel, others: list[Trace]) -> ChartPanel:
    if not others:
        return panel
    traces = (replace(trace, tag=tag(index)) for index, trace in enumerate([*panel.chart.traces, *others]))
    return replace(panel, chart=replace(panel.chart, traces=tuple(traces)))


def _metric_panel(
    data: ViewData, title: str, metric_of: Callable[[Run], str | None], *, cap_in_view: bool
) -> ChartPanel | None:
    metrics = {run: metric for run in data.shown_runs if (metric := metric_of(run))}
    if not metrics:
        return None
    lead = data.run if data.run in metrics else next(iter(metrics))
    style = style_of(lead, metrics[lead])
    findings = [] if data.compared else _findings_on(lead, metrics[lead])
    has_cap = lead.roles.role_of(metrics[lead]) in _CAPPED_ROLES and not data.compared
    cap = _cap(lead) if has_cap else None
    chart = Chart(
        title=title,
        traces=(),
        as_percent=style.as_percent,
        level=_cap_level(cap, cap_in_view) if cap else None,
        restarts=lead.restarts[-20:],
        onsets=tuple((finding.start_step, finding.severity) for finding in findings),
        if_all_zero=style.if_all_zero,
        shows_trend=style is not ROLE_STYLES[Role.LEARNING_RATE],  # A schedule goes up and then down.
    )
    return _panel(data, chart, {run: _trace(data, run, metric) for run, metric in metrics.items()})


def _panel(data: ViewData, chart: Chart, traces: dict[Run, Trace]) -> ChartPanel:
    """`chart` with the trace of the one run, or with a line for each run or group that is compared."""
    if not data.compared:
        return ChartPanel(replace(chart, traces=tuple(traces.values())), data.options, data.choices.cursor)
    lines = []
    for slot, runs in data.lines.items():
        if seeds := [traces[run] for run in runs if run in traces]:
            line = replace(seeds[0], label="", colour=slot, tag=tag(slot))
            if len(seeds) > 1:
                low, mean, high = _over_seeds(tuple(seed.series for seed in seeds))
                line = replace(line, series=mean, band=(low, high))
            lines.append(line)
    chart = replace(chart, traces=tuple(lines), has_lead=False, has_legend=False)
    return ChartPanel(chart, data.options, data.choices.cursor)


@lru_cache(maxsize=256)
def _over_seeds(seeds: tuple[Series, ...]) -> tuple[Series, Series, Series]:
    """The lowest, the mean and the highest of the seeds that have reached each step."""
    steps = reduce(np.union1d, (seed.steps for seed in seeds))
    values = np.array([np.interp(steps, seed.steps, tame(seed.values)) for seed in seeds])
    reached = np.array([(steps >= seed.first_step) & (steps <= seed.last_step) for seed in seeds])
    return (
        Series(steps, values.min(axis=0, where=reached, initial=np.inf)),
        Series(steps, values.mean(axis=0, where=reached)),
        Series(steps, values.max(axis=0, where=reached, initial=-np.inf)),
    )


@remembered
def _size(series: Series) -> float:
    return float(np.abs(series.finite().values).max(initial=0))


def _findings_on(run: Run, metric: str) -> list[Finding]:
    """Suspected hacking is about the total as much as about the component that gives it away."""
    is_total = run.roles.role_of(metric) is Role.REWARD
    return [
        one
        for one in run.health.findings
        if one.metric == metric or (is_total and one.kind is Kind.HACKING_SUSPECT)
    ]


def _cap_level(cap: Cap, in_view: bool) -> Level:
    tokens = number(cap.tokens)
    labels = (f"cap {tokens} (inferred)", f"cap ~{tokens}") if cap.inferred else (f"cap {tokens}",) * 2
    return Level(cap.tokens, *labels, in_view)


def _clock(data: ViewData, run: Run) -> Series:
    return _elapsed(run.clock) if data.is_by_time else EMPTY


def _trace(data: ViewData, run: Run, metric: str) -> Trace:
    style = style_of(run, metric)
    zero_means = "none ended" if run.roles.role_of(metric) in TERMINATED_ROLES else ""
    is_raw = is_evaluation(metric) or metric in run.roles.validation.values()
    return Trace(
        style.label,
        run.metrics[metric],
        style.colour,
        _clock(data, run),
        is_raw=is_raw,
        zero_means=zero_means,
    )
