"""What was found in a run stays found as the run grows."""

from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from grpotop.analysis.health import examine
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Series
from tests.analysis.health.synthetic import BASE, EXAMPLES, findings_of, healthy, worst_findings
from tests.corpus.labelled import LABELS, labelled_run
from tests.support import run_of

# These findings describe the run as it now stands, so later rows can rightly prove them wrong.
ABOUT_THE_PRESENT = {
    Kind.REWARD_NOT_IMPROVING,  # Reward starts to rise, or turns out to have collapsed.
    Kind.HACKING_SUSPECT,  # The task's score catches up.
    Kind.EVAL_DECLINE,  # The score comes back.
    Kind.SATURATED_COMPONENT,  # The component leaves its best value, or beats it.
    Kind.SLOWDOWN,  # Steps become quick again.
    Kind.LENGTH_RUNAWAY,  # The longer answers turn out to earn more.
    Kind.ENTROPY_COLLAPSE,  # Entropy turns out to settle at a level that is low, but no collapse.
}
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def may_go_away(finding):
    """Tell whether a finding is about the present. Any other is about an event, which stays a fact."""
    if finding.kind is Kind.TRUNCATION_HIGH:  # Unless it is heavy, it is reported only while it goes on.
        return finding.severity < Severity.CRITICAL
    if finding.kind is Kind.DEAD_COMPONENT:  # A component that had never scored may yet begin to.
        return "fell to 0" not in finding.message
    if finding.kind is Kind.LENGTH_COLLAPSE:  # Answers that were always one word may yet grow.
        return "from the first step" in finding.message
    return finding.kind in ABOUT_THE_PRESENT


def findings_up_to(run, step):
    metrics = {name: series.before(step + 1) for name, series in run.metrics.items()}
    health = examine(replace(run, metrics=metrics))
    assert health.errors == {}
    return health.findings


def assert_findings_stay(run, earlier_step, later_step):
    events = {finding.kind for finding in findings_up_to(run, earlier_step) if not may_go_away(finding)}
    assert events <= {finding.kind for finding in findings_up_to(run, later_step)}


real_run = cache(labelled_run)


@SEEDED
@given(st.sampled_from(sorted(LABELS)), st.data())
def test_a_finding_stays_as_a_real_run_grows(name, data):
    run = real_run(name)
    _, last_step = run.extent
    earlier_step = data.draw(st.integers(1, last_step))
    later_step = data.draw(st.integers(earlier_step, last_step))
    assert_findings_stay(run, earlier_step, later_step)


# Each of these is a metric and a value that is trouble for as long as the metric has it.
TROUBLES = [
    ("reward", 0),
    ("rewards/style/mean", 0),
    ("frac_reward_zero_std", 1),
    ("completions/mean_length", 4),
    ("completions/clipped_ratio", 0.9),
    ("kl", 8),
    ("entropy", 4),
    ("grad_norm", 0),
    ("grad_norm", 1e6),
    ("loss", np.nan),
    ("sampling/sampling_logp_difference/mean", 0.5),
]


@SEEDED
@example(seed=0, trouble=("reward", 0), first_row=40, troubled_rows=3, later_rows=3, every=1)
@given(
    seed=st.integers(0, 1000),
    trouble=st.sampled_from(TROUBLES),
    first_row=st.integers(40, 300),
    troubled_rows=st.integers(1, 100),
    later_rows=st.integers(1, 5000),
    every=st.sampled_from([1, 10]),
)
def test_a_finding_stays_after_its_trouble_has_passed(
    seed, trouble, first_row, troubled_rows, later_rows, every
):
    name, value = trouble
    end = first_row + troubled_rows
    metrics = healthy(seed, end + later_rows)
    metrics[name][first_row:end] = value
    assert_findings_stay(run_of(metrics, every=every), every * end, every * (end + later_rows))


@pytest.mark.parametrize(
    "kind", [Kind.REWARD_COLLAPSE, Kind.TRUNCATION_RISING, Kind.KL_BLOWUP, Kind.ZERO_ADVANTAGE]
)
def test_a_finding_does_not_flicker(kind):
    metrics = {**BASE, **EXAMPLES[kind].failing}
    seen = [
        bool(findings_of({name: values[:rows] for name, values in metrics.items()}, kind))
        for rows in range(270, 400, 2)
    ]
    assert seen == sorted(seen)
    assert seen[-1]


def test_one_step_faults_are_found_in_a_long_run():
    metrics = healthy(0, 100_000)
    metrics["grad_norm"][77_777], metrics["kl"][88_888] = 1e6, np.inf
    steps = {finding.kind: finding.start_step for finding in examine(run_of(metrics)).findings}
    assert (steps[Kind.GRAD_SPIKE], steps[Kind.NON_FINITE]) == (77_778, 88_889)


def grown(values, rows):
    """Lengthen a series by repeating its last 20 rows."""
    return np.append(values, np.resize(values[-20:], rows - len(values)))


@pytest.mark.parametrize(
    "kind", sorted(set(EXAMPLES) - {Kind.SLOWDOWN}, key=str), ids=lambda kind: kind.value
)
def test_a_finding_stays_while_its_trouble_goes_on_for_ever(kind):
    metrics = {
        name: grown(np.array(values, float), 20_000)
        for name, values in {**BASE, **EXAMPLES[kind].failing}.items()
    }
    assert kind in worst_findings(metrics)


@pytest.mark.parametrize(
    ("name", "value", "kind"), [("entropy", 4, Kind.ENTROPY_EXPLOSION), ("reward", 0, Kind.REWARD_COLLAPSE)]
)
@pytest.mark.parametrize("rows", [2000, 5000, 40_000])
def test_brief_trouble_is_found_however_long_the_run_gets(name, value, kind, rows):
    metrics = {metric: values[:rows] for metric, values in healthy(3, 40_000).items()}
    metrics[name][1000:1012] = value
    assert (worst_findings(metrics)[kind].start_step, worst_findings(metrics)[kind].severity) == (
        1001,
        Severity.WARNING,
    )


def test_a_collapse_shows_at_once_in_a_long_run_and_after_many_dips():
    metrics = healthy(3, 39_000)
    for start in range(1000, 20_000, 1000):
        metrics["reward"][start : start + 12] = 0
    metrics["reward"][-4:] = 0
    assert worst_findings(metrics)[Kind.REWARD_COLLAPSE].severity is Severity.CRITICAL


@pytest.mark.parametrize("rows", [2000, 5000])
def test_a_kl_that_was_high_from_the_start_is_found_however_long_the_run(rows):
    run = run_of({"reward": np.ones(rows), "kl": np.full(rows, 3.0)})
    spaced = {name: Series(10 * series.steps, series.values) for name, series in run.metrics.items()}
    assert Kind.KL_BLOWUP in [finding.kind for finding in examine(replace(run, metrics=spaced)).findings]
