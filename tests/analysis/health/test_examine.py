"""All the checks together: what they find, skip and leave alone, and the order in which it is told."""

import json

import numpy as np
import pytest

from grpotop.analysis.health import examine
from grpotop.analysis.health.check import CHECKS, check
from grpotop.cli import main
from grpotop.model.finding import Kind, Severity
from tests.analysis.health.synthetic import (
    BASE,
    BLIP,
    EXAMPLES,
    FLAT,
    ONE,
    T,
    findings_of,
    healthy,
    spoiled,
    stretches,
    worst_findings,
)
from tests.support import load_one, run_of, write
from tests.writers import json_lines


@pytest.mark.parametrize("kind", EXAMPLES, ids=lambda kind: kind.value)
def test_a_failing_run_and_a_healthy_lookalike(kind):
    example = EXAMPLES[kind]
    [finding] = findings_of(example.failing, kind)
    assert (finding.severity is Severity.NOTE) is example.is_only_a_note
    false_alarms = [finding.message for finding in findings_of(example.lookalike, kind)]
    assert not false_alarms, (
        f"The {kind.value} check must find nothing in its lookalike run, but it reported {false_alarms}. "
        "Make the check stricter, or correct the lookalike in EXAMPLES in tests/analysis/health/synthetic.py."
    )


def test_every_check_has_an_example():
    missing = set(CHECKS) - set(EXAMPLES)
    assert not missing, "Add a failing run and a lookalike to EXAMPLES in tests/analysis/health/synthetic.py."


@pytest.mark.parametrize(("every", "averaged"), [(1, False), (5, False), (5, True), (20, False), (20, True)])
def test_healthy_runs_stay_silent_however_often_they_log(every, averaged):
    worst = []
    for seed in range(200):
        metrics = {name: values.reshape(-1, every) for name, values in healthy(seed, 600).items()}
        metrics = {name: rows.mean(axis=1) if averaged else rows[:, -1] for name, rows in metrics.items()}
        lengths = {min(rows, 600 // every) for rows in (5, 12, 25, 40, 70, 120, 200, 350, 600)}
        prefixes = (
            run_of({name: values[:rows] for name, values in metrics.items()}, every=every) for rows in lengths
        )
        worst.append(
            max((finding.severity for run in prefixes for finding in examine(run).findings), default=0)
        )
    assert max(worst) <= Severity.NOTE


def test_long_healthy_runs_stay_silent():
    assert [examine(run_of(healthy(seed, 20_000))).alarms for seed in range(25)] == [()] * 25


def test_extreme_values_give_no_error():
    rng = np.random.default_rng(0)
    for rows in (1, 2, 9, 15, 26, 45, 300):
        for pool in ([0], [np.nan], [1e308, -1e308, 0], [1e-300, 1, np.inf], [0, 1]):
            health = examine(run_of({name: rng.choice(pool, rows) for name in BASE}))
            found = [finding.kind for finding in health.findings]
            assert {*health.passed, *health.skipped, *found} == set(CHECKS)
            assert health.errors == {}


def test_the_samples(samples):
    def said(name):
        return [
            (finding.severity.label, finding.message)
            for finding in examine(load_one(samples / name)).findings
        ]

    assert said("icrm")[0] == (
        "warning",
        "Reward rose from 1.9 to 4.6 while accuracy_reward stayed 0 and length more than doubled",
    )
    assert said("rollout-env")[0] == (
        "warning",
        "Truncation has climbed since about step 556, from 9.8% to about 32%",
    )
    assert said("negotiation")[0] == ("warning", "successful_no_deal_reward_func is always 0")
    assert said("negotiation")[1][1].startswith("Reward has not improved")
    assert said("triton-kernels")[0] == ("note", "One gradient spike of 61.9 at step 51, which did no harm")
    assert {severity for severity, _ in said("supergames")} == {"note"}


def test_related_findings_are_one_story(samples):
    findings = examine(load_one(samples / "icrm")).findings
    assert [(finding.kind, finding.part_of) for finding in findings] == [
        (Kind.HACKING_SUSPECT, None),
        (Kind.DEAD_COMPONENT, Kind.HACKING_SUSPECT),
    ]


def test_what_was_not_checked_is_listed():
    short = examine(
        run_of(
            {
                "reward": [1, 2, 3],
                "loss": [0, -1, 0],
                "clip_ratio/region_mean": [0, 0, 0],
                "rewards/a/mean": [1, 2, 3],
                "reward_std": [1] * 3,
            }
        ),
        muted={Kind.NON_FINITE},
    )
    assert short.skipped[Kind.REWARD_NOT_IMPROVING] == "too early to tell"
    assert short.skipped[Kind.KL_BLOWUP] == "no KL was recognised"
    assert "muted" in short.skipped[Kind.NON_FINITE]
    assert len(short.normal) == 2
    supervised = examine(run_of({"loss": FLAT, "grad_norm": FLAT, "entropy": np.exp(-12 * T)}))
    assert (supervised.findings, set(supervised.passed)) == ((), {Kind.NON_FINITE, Kind.GRAD_SPIKE})


def test_muting_a_check_does_not_make_a_short_run_healthy():
    health = examine(run_of({"reward": [1, 2, 3]}), muted=set(Kind))
    assert health.unassessed == "too early to tell"


ALARMS = {
    "KL from the first step": ({"kl": 3000 + 0 * T}, Kind.KL_BLOWUP),
    "one vast row of KL": (spoiled("kl", BLIP, 1e7), Kind.KL_BLOWUP),
    "one vast gradient": (spoiled("grad_norm", BLIP, 5e8), Kind.GRAD_SPIKE),
    "one-token answers": ({"completions/mean_length": 1.2 * ONE, "reward": FLAT}, Kind.LENGTH_COLLAPSE),
    "length gone in two rows": (
        {"completions/mean_length": np.where(T < 0.004, 300, 12)},
        Kind.LENGTH_COLLAPSE,
    ),
    "entropy gone in two rows": (
        {"entropy": np.where(T < 0.004, 0.8, 0.03), "reward": FLAT},
        Kind.ENTROPY_COLLAPSE,
    ),
    "truncation reaching 14%": (
        {"completions/clipped_ratio": np.clip(T - 0.3, 0.02, 0.14)},
        Kind.TRUNCATION_RISING,
    ),
    "truncation for half the run": ({"completions/clipped_ratio": 0.7 * (T < 0.5)}, Kind.TRUNCATION_HIGH),
}


@pytest.mark.parametrize(("changes", "kind"), ALARMS.values(), ids=ALARMS)
def test_levels_and_sizes_count(changes, kind):
    assert worst_findings({**BASE, **changes})[kind].severity >= Severity.WARNING


def test_few_rows_do_where_each_stands_for_many_steps_or_the_change_is_stark():
    rewards = [0.5, 0.52, 0.49, 0.51, 0.5, 0.53, 0.48, 0.5, 0.52, 0.49, 0.5, 0.51, 0.5, 0.49]
    assert Kind.REWARD_NOT_IMPROVING in worst_findings({"reward": rewards}, every=10)
    assert Kind.REWARD_NOT_IMPROVING not in worst_findings({"reward": rewards})
    assert worst_findings({"reward": [*rewards[:8], 0, 0, 0]})[Kind.REWARD_COLLAPSE].start_step == 9


@pytest.mark.parametrize(
    ("metrics", "why"),
    [({"loss": FLAT}, "no reward was found"), ({"reward": [1, 2]}, "too early"), (BASE, None)],
)
def test_a_run_that_was_not_understood_is_not_assessed(tmp_path, capsys, metrics, why):
    rows = [
        {"step": step, **dict(zip(metrics, map(float, row), strict=True))}
        for step, row in enumerate(zip(*metrics.values(), strict=True))
    ]
    path = str(write(tmp_path / "log.jsonl", json_lines(rows)))
    main(["check", path])
    text = capsys.readouterr().out
    assert (f"not assessed: {why}" in text) is bool(why)
    assert not why or "no findings" not in text
    main(["check", path, "--json"])
    assert json.loads(capsys.readouterr().out)["runs"][0]["assessed"] is (why is None)


@pytest.mark.parametrize(
    ("name", "values", "kind", "is_part"),
    [
        ("completions/clipped_ratio", stretches((0, 200), (1, 200)), Kind.TRUNCATION_HIGH, True),
        ("completions/clipped_ratio", 0.5 * ONE, Kind.TRUNCATION_HIGH, False),
        ("entropy", stretches((0.5, 100), (4, 100), (0.5, 200)), Kind.ENTROPY_EXPLOSION, True),
        ("entropy", stretches((0.5, 50), (4, 20), (0.5, 330)), Kind.ENTROPY_EXPLOSION, False),
    ],
    ids=["a consequence", "trouble that was there before", "a companion", "trouble that was long over"],
)
def test_what_is_part_of_a_collapse(name, values, kind, is_part):
    findings = worst_findings({"reward": stretches((1, 200), (0, 200)), name: values})
    assert (findings[kind].part_of is Kind.REWARD_COLLAPSE) is is_part


def test_what_begins_after_a_finding_is_over_is_not_part_of_it():
    reward = stretches((1, 100), (0, 30), (1, 270))
    later = {
        "completions/mean_length": stretches((300, 300), (5, 20), (300, 80)),
        "grad_norm": 1 + 50.0 * BLIP,
    }
    findings = worst_findings({"reward": reward, **later})
    assert (findings[Kind.LENGTH_COLLAPSE].part_of, findings[Kind.GRAD_SPIKE].part_of) == (None, None)


def test_a_run_without_metrics_is_not_assessed():
    assert examine(run_of({})).unassessed == "nothing is logged yet"


def test_every_kind_has_a_check_or_is_about_the_job():
    about_the_job = {Kind.DIED, Kind.STALLED, Kind.TIME_LIMIT_NEAR}
    missing = set(Kind) - set(CHECKS) - about_the_job
    assert not missing, "Write a function with @check for this kind in grpotop/analysis/health/checks/."


def test_a_kind_cannot_have_two_checks():
    with pytest.raises(ValueError, match="kl_blowup already has a check"):
        check(Kind.KL_BLOWUP, priority=1)(lambda evidence: iter(()))


def test_the_reason_for_skipping_non_finite_names_every_metric_that_it_checks():
    health = examine(run_of({"completions/mean_length": 100 * ONE}))
    assert health.skipped[Kind.NON_FINITE] == "no loss, gradient norm, KL, reward or entropy was recognised"
