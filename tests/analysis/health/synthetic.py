"""A made-up healthy run, ways to spoil it, and ways to ask what the checks then find."""

import numpy as np
import pytest

from grpotop.analysis.health import examine
from grpotop.model.finding import Kind
from tests.support import run_of

ROWS = 400
T = np.linspace(0, 1, ROWS)


def healthy(seed=0, rows=ROWS):
    """Make a noisy run that improves. Its batch size, pace, scale and kind of noise vary with the seed."""
    rng = np.random.default_rng(seed)
    skill = 1 - np.exp(-np.arange(rows) / rng.uniform(60, 300))
    batch, carry = rng.choice([8, 16, 64, 256]), rng.uniform(0, 0.5)

    def drift(size):
        return size * np.convolve(rng.normal(size=rows), carry ** np.arange(9))[:rows]

    def rate(chance):
        return rng.binomial(batch, np.clip(chance, 0.001, 0.999)) / batch

    accuracy = rate(rng.uniform(0.1, 0.4) + rng.uniform(0.25, 0.45) * skill + drift(0.05))
    style = rate(0.5 + 0.5 * skill)
    return {
        "reward": accuracy + 0.5 * style,
        "rewards/accuracy/mean": accuracy,
        "rewards/style/mean": style,
        "frac_reward_zero_std": rate(0.15 + 0.3 * skill),
        "completions/mean_length": 300 * (1 + rng.uniform(-0.4, 1) * skill) * np.exp(drift(0.12)),
        "completions/clipped_ratio": rate(rng.uniform(0, 0.08) + drift(0.01)),
        "kl": rng.uniform(0.005, 0.2) * skill * np.exp(drift(0.5)),
        "entropy": (1 - rng.uniform(0.2, 0.7) * skill) * np.exp(drift(0.1)),
        "grad_norm": 10 ** rng.uniform(-2, 2)
        * np.exp(drift(0.4))
        * np.where(rng.random(rows) < 0.2, 0.001, 1),
        "loss": drift(0.05),
        "sampling/sampling_logp_difference/mean": 0.015 * np.exp(drift(0.3)),
    }


BASE = healthy(3)
NOISE = np.random.default_rng(1).normal(size=ROWS)
FLAT = 0.5 + 0.05 * NOISE - 0.02 * T
LATE = T > 0.7
BLIP = np.arange(ROWS) == 300


def spoiled(name, where, value):
    return {name: np.where(where, value, BASE[name])}


# For each kind: what makes the run fail, and what only looks like it.
CASES = {
    Kind.NON_FINITE: (spoiled("grad_norm", LATE, np.nan), spoiled("rewards/style/mean", BLIP, np.nan)),
    Kind.REWARD_COLLAPSE: (spoiled("reward", LATE, 0.1), spoiled("reward", BLIP, 0)),
    Kind.REWARD_NOT_IMPROVING: ({"reward": FLAT}, {"reward": FLAT + np.minimum(0.5, 20 * T)}),
    Kind.HACKING_SUSPECT: (
        {"rewards/accuracy/mean": 0.4 - 0.3 * T + 0.02 * NOISE},
        {"rewards/style/mean": 0 * T},
    ),
    Kind.DEGENERATE_TEXT: (
        {"samples/repeated_text": 0.02 + 0.6 * LATE},
        {"samples/other_script": 0.9 + 0.02 * NOISE},
    ),
    Kind.DEAD_COMPONENT: (
        spoiled("rewards/style/mean", LATE, 0),
        {"rewards/size/mean": np.minimum(0, T - 0.5)},
    ),
    Kind.SATURATED_COMPONENT: (
        spoiled("rewards/style/mean", LATE, 1),
        {"rewards/style/mean": 0.9 + 0.02 * NOISE},
    ),
    Kind.ZERO_ADVANTAGE: (
        spoiled("frac_reward_zero_std", LATE, 1),
        {"frac_reward_zero_std": 1.0 * (NOISE > 0)},
    ),
    Kind.NO_GRADIENT: (
        spoiled("grad_norm", LATE, 0),
        {**spoiled("grad_norm", LATE, 0), **spoiled("frac_reward_zero_std", LATE, 1)},
    ),
    Kind.EVAL_DECLINE: (
        {"eval_a_reward": 0.3 + 0.3 * T, "eval_b_reward": 0.6 - np.maximum(0, T - 0.6) + 0.02 * NOISE},
        {"eval_a_reward": 0.5 + 0.1 * NOISE, "eval_completions/mean_length": 900 - 800 * T},
    ),
    Kind.TRUNCATION_HIGH: (
        {"completions/clipped_ratio": [1] * 4},
        spoiled("completions/clipped_ratio", BLIP, 1),
    ),
    Kind.TRUNCATION_RISING: (
        {"completions/clipped_ratio": 0.03 + np.maximum(0, T - 0.7)},
        {"completions/clipped_ratio": 0.3 - 0.25 * T},
    ),
    Kind.LENGTH_RUNAWAY: (
        {"completions/mean_length": 200 + 1500 * T**2, "reward": FLAT},
        {"completions/mean_length": 200 + 1500 * T**2},
    ),
    Kind.LENGTH_COLLAPSE: (
        spoiled("completions/mean_length", LATE, 4),
        {"completions/mean_length": 1150 - 670 * T},
    ),
    Kind.KL_BLOWUP: (spoiled("kl", LATE, 8), {"kl": np.where(BLIP, 50, 1e-5 * 10 ** (4 * T))}),
    Kind.GRAD_SPIKE: (
        spoiled("grad_norm", BLIP, 50 * BASE["grad_norm"].max()),
        {"grad_norm": np.where(NOISE > 0.5, 140, 0.004)},
    ),
    Kind.ENTROPY_COLLAPSE: ({"entropy": np.exp(-12 * T), "reward": FLAT}, {"entropy": 1.4 - 0.9 * T}),
    Kind.ENTROPY_EXPLOSION: (
        {"entropy": 0.5 + 30 * np.maximum(0, T - 0.7) ** 2},
        {"entropy": 0.3 + np.abs(T - 0.4)},
    ),
    Kind.SAMPLER_MISMATCH: (
        {"sampling/sampling_logp_difference/mean": 0.02 + 0.3 * LATE},
        spoiled("sampling/sampling_logp_difference/mean", BLIP, 5),
    ),
    Kind.SLOWDOWN: ({"step_time": 10 + 10 * LATE}, {"step_time": 10 + 2 * T}),
}
ONLY_NOTES = {Kind.SATURATED_COMPONENT, Kind.GRAD_SPIKE, Kind.SLOWDOWN}


def findings_of(changes, kind, **options):
    """Examine the healthy run with some metrics replaced, and return the findings of one kind."""
    return [
        finding
        for finding in examine(run_of({**BASE, **changes}, **options)).findings
        if finding.kind is kind
    ]


def worst_findings(metrics, **options):
    """Examine a run with these metrics, and return the worst finding of each kind."""
    return {finding.kind: finding for finding in reversed(examine(run_of(metrics, **options)).findings)}


def verl(**changes):
    metrics = {"critic/score/mean": BASE["rewards/accuracy/mean"], "actor/grad_norm": BASE["grad_norm"]}
    return {**metrics, **{name.replace("__", "/"): values for name, values in changes.items()}}


ONE = np.ones(ROWS)
ZERO = np.zeros(ROWS)


def stretches(*levels_and_rows, noise=0):
    """Make a series from pairs of a level and its number of rows, with this much noise added."""
    values = np.concatenate([np.full(rows, float(level)) for level, rows in levels_and_rows])
    return values + noise * np.random.default_rng(2).normal(size=len(values))


def report(kind, metrics, **options):
    """Write what one check says of a run: its findings as `check` would print them, or why it has none."""
    health = examine(run_of(metrics, **options))
    assert health.errors == {}
    if kind in health.passed:
        return "passed"
    if kind in health.skipped:
        return f"skipped: {health.skipped[kind]}"
    lines = []
    for finding in health.findings:
        if finding.kind is kind:
            state = "active" if finding.active else "recovered"
            steps = f"{finding.start_step}-{finding.end_step}"
            lines.append(f"{finding.severity.label}, {steps}, {state}: {finding.message}. {finding.advice}")
    return "\n".join(lines)


def case(why, metrics, expected, **options):
    """Describe a run that needs one clause of a check. `expected` is a pattern that its report must have."""
    return pytest.param(metrics, options, expected, id=why)


def cases(*all_cases):
    return pytest.mark.parametrize(("metrics", "options", "expected"), all_cases)
