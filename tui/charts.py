"""Functions that build the chart of a role or a metric, for the selected run or all compared runs."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from grpotop.analysis.comparison.measures import equivalent_metric
from grpotop.analysis.comparison.seed_band import seed_band
from grpotop.analysis.trend import recent_mean
from grpotop.analysis.validation import headline_sets, validation_score
from grpotop.formatting import number
from grpotop.interpret.lengths import TERMINATED_ROLES, length_cap
from grpotop.interpret.vocabulary import is_evaluation
from grpotop.memo import remembered
from grpotop.model.finding import Finding, Kind
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.model.x_unit import XUnit
from grpotop.tui.view_data import ViewData, clock_of
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Level, Trace
from grpotop.widgets.theme.glyphs import tag
from grpotop.widgets.theme.metric_styles import ROLE_STYLES, style_of

_CAPPED_ROLES = (Role.LENGTH, Role.LENGTH_MAX, Role.TERMINATED)
_EVALUATION_COLOUR = 1
# Only the latest restarts are marked on a chart, because many more marks would hide the curve.
_MAX_RESTART_MARKS = 20
# A validation score gets its own chart if it exceeds both this value and this multiple of the reward. An
# example is an accuracy of 62 per cent beside a reward of 0.6. Both limits are our own choice.
_MAX_FRACTION_LIKE_SCORE = 1.5
_MAX_SCORE_TO_REWARD_RATIO = 5

_length_cap = remembered(length_cap)


def role_chart(
    data: ViewData, role: Role, *extra_roles: Role, cap_in_view: bool = False
) -> ChartPanel | None:
    """Chart the metric that has `role`, or return None if no shown run logs it.

    Unless runs are being compared, the chart also gets a line for each of `extra_roles`. `cap_in_view`
    extends the y axis of a length chart to include the length cap.
    """
    title = _role_title(data.run, role)
    panel = _metric_panel(data, title, lambda run: run.roles.names.get(role), cap_in_view=cap_in_view)
    if panel is None or data.compared:
        return panel
    metrics = data.run.roles.names
    extra_traces = [
        _metric_trace(data, data.run, metrics[other]) for other in extra_roles if other in metrics
    ]
    return _with_extra_traces(panel, extra_traces)


def role_charts(data: ViewData, *roles: Role) -> list[ChartPanel | None]:
    return [role_chart(data, role) for role in roles]


def reward_charts(data: ViewData) -> tuple[ChartPanel | None, ChartPanel | None]:
    """Return the chart of the training reward and the chart of the validation score. Either may be None.

    For a single run whose two series have a similar scale, the validation scores are drawn as points on the
    reward chart, and the second chart is None.
    """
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
    """Chart the validation score of each shown run, using the same validation sets for all of them."""
    sets = headline_sets(data.shown_runs)
    if not sets:
        return None
    traces = {}
    for run in _charted_runs(data):
        score = validation_score(run, sets)
        if score:
            label = score.label if is_evaluation(score.label) else f"eval: {score.label}"
            traces[run] = Trace(
                label, score.series, _EVALUATION_COLOUR, clock_of(run, data.x_unit), is_raw=True
            )
    if not any(run in traces for run in data.shown_runs):
        return None
    first_trace = next(iter(traces.values()))
    return _panel(data, Chart(first_trace.label, ()), traces)


def series_chart(
    data: ViewData, title: str, series_of: Callable[[Run], Series], colour: int
) -> ChartPanel | None:
    """Chart a derived series, such as tokens per second, which `series_of` computes for each shown run."""
    traces = {}
    for run in _charted_runs(data):
        series = series_of(run)
        if len(series):
            traces[run] = Trace("", series, colour, clock_of(run, data.x_unit))
    if not any(run in traces for run in data.shown_runs):
        return None
    return _panel(data, Chart(title, ()), traces)


def metric_chart(data: ViewData, metric: str, title: str | None = None) -> ChartPanel | None:
    """Chart a metric of the selected run, together with the equivalent metric of each compared run."""
    return _metric_panel(data, title or metric, lambda run: equivalent_metric(metric, data.run, run))


def present(panels: Iterable[ChartPanel | None]) -> tuple[ChartPanel, ...]:
    """Drop the None entries, which stand for charts that had no data."""
    return tuple(panel for panel in panels if panel)


def _charted_runs(data: ViewData) -> list[Run]:
    """List the shown runs, and then the baseline if it can be placed on the x axis."""
    baseline = data.baseline
    if baseline and (data.x_unit is XUnit.STEPS or len(clock_of(baseline, data.x_unit)) > 1):
        return [*data.shown_runs, baseline]
    return data.shown_runs


def _role_title(run: Run, role: Role) -> str:
    """Return a role's chart title, noting if its metric is an evaluation, is derived or was guessed."""
    title = ROLE_STYLES[role].title
    metric = run.roles.names.get(role, "")
    if metric in run.roles.evaluations:
        title += " (eval)"
    if metric.startswith(DERIVED_PREFIX):
        title += " (from samples)"
    if metric in run.roles.guessed:
        title += f"? {metric}"
    return title


def _needs_its_own_scale(scores: Series, reward: Series) -> bool:
    limit = max(_MAX_FRACTION_LIKE_SCORE, _MAX_SCORE_TO_REWARD_RATIO * _largest_magnitude(reward))
    return _largest_magnitude(scores) > limit


@remembered
def _largest_magnitude(series: Series) -> float:
    return float(np.abs(series.finite().values).max(initial=0))


def _with_extra_traces(panel: ChartPanel, extra_traces: list[Trace]) -> ChartPanel:
    """Add lines to a chart, and tag every line with the letter that identifies it in the legend."""
    if not extra_traces:
        return panel
    traces = [*panel.chart.traces, *extra_traces]
    tagged = tuple(replace(trace, tag=tag(index)) for index, trace in enumerate(traces))
    return replace(panel, chart=replace(panel.chart, traces=tagged))


def _metric_panel(
    data: ViewData, title: str, metric_of: Callable[[Run], str | None], *, cap_in_view: bool = False
) -> ChartPanel | None:
    """Chart the metric that `metric_of` names for each shown run, or return None if no run has one.

    The style and the restart marks come from the selected run or, if it lacks the metric, from the first run
    that has it. The length cap and the findings are marked only when a single run is shown.
    """
    metrics = {}
    for run in _charted_runs(data):
        metric = metric_of(run)
        if metric:
            metrics[run] = metric
    if not any(run in metrics for run in data.shown_runs):
        return None
    main_run = data.run if data.run in metrics else next(iter(metrics))
    style = style_of(main_run, metrics[main_run])
    chart = Chart(
        title=title,
        traces=(),
        as_percent=style.as_percent,
        restarts=main_run.restarts[-_MAX_RESTART_MARKS:],
        if_all_zero=style.if_all_zero,
        # A learning rate warms up and then decays on a schedule, so a trend arrow would mean nothing.
        shows_trend=style is not ROLE_STYLES[Role.LEARNING_RATE],
    )
    if not data.compared:
        findings = _findings_on(main_run, metrics[main_run])
        chart = replace(
            chart,
            level=_cap_level(main_run, metrics[main_run], in_view=cap_in_view),
            corner_note=_recent_mean_note(main_run, metrics[main_run]),
            onsets=tuple((finding.start_step, finding.severity) for finding in findings),
        )
    return _panel(data, chart, {run: _metric_trace(data, run, metric) for run, metric in metrics.items()})


def _recent_mean_note(run: Run, metric: str) -> str:
    """Return a note such as `recent mean 0.42` for the chart of the reward, and "" for any other."""
    if run.roles.role_of(metric) is not Role.REWARD:
        return ""
    mean = recent_mean(run.metrics[metric])
    return "" if mean is None else f"recent mean {number(mean, 3)}"


def _findings_on(run: Run, metric: str) -> list[Finding]:
    """List the findings to mark on a metric's chart."""
    is_total_reward = run.roles.role_of(metric) is Role.REWARD
    findings = []
    for finding in run.health.findings:
        # A finding of suspected reward hacking names one component, but it also concerns the total.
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
    """Make the line for one metric of one run. Evaluation metrics are drawn without smoothing."""
    style = style_of(run, metric)
    is_raw = metric in run.roles.evaluations or metric in run.roles.validation.values()
    zero_means = "none ended" if run.roles.role_of(metric) in TERMINATED_ROLES else ""
    return Trace(
        style.label,
        run.metrics[metric],
        style.colour,
        clock_of(run, data.x_unit),
        restarts=run.restarts[-_MAX_RESTART_MARKS:],
        is_raw=is_raw,
        zero_means=zero_means,
    )


def _panel(data: ViewData, chart: Chart, traces: Mapping[Run, Trace]) -> ChartPanel:
    """Put the runs' traces into `chart`, and attach the current chart options and step cursor."""
    if data.baseline and data.baseline in traces:
        chart = replace(chart, baseline=traces[data.baseline])
    if data.compared:
        chart = replace(chart, traces=_compared_traces(data, traces), has_lead=False, has_legend=False)
    else:
        chart = replace(chart, traces=(traces[data.run],))
    return ChartPanel(chart, data.options, data.choices.cursor)


def _compared_traces(data: ViewData, traces: Mapping[Run, Trace]) -> tuple[Trace, ...]:
    """Make one line for each comparison slot, in the slot's colour and tagged with its letter.

    Runs that share a slot are the seeds of one group. They are drawn as their mean, with a band from their
    minimum to their maximum.
    """
    lines = []
    for slot, runs in data.runs_by_slot.items():
        seeds = [traces[run] for run in runs if run in traces]
        if not seeds:
            continue
        line = replace(seeds[0], label="", colour=slot, tag=tag(slot), is_selected=data.run in runs)
        if len(seeds) > 1:
            band = seed_band([seed.series for seed in seeds])
            line = replace(line, series=band.mean, band=(band.lowest, band.highest))
        lines.append(line)
    return tuple(lines)
