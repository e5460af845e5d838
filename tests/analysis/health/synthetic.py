"""A made-up healthy run, ways to spoil it, and ways to ask what the checks then find."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Example:
    """Two sets of metrics to put in the healthy run. A check must find the first and pass the second."""

    failing: dict
    lookalike: dict
    is_only_a_note: bool = False


EXAMPLES = {
    Kind.NON_FINITE: Example(
        failing=spoiled("grad_norm", LATE, np.nan),
        lookalike=spoiled("rewards/style/mean", BLIP, np.nan),
    ),
    Kind.REWARD_COLLAPSE: Example(
        failing=spoiled("reward", LATE, 0.1),
        lookalike=spoiled("reward", BLIP, 0),
    ),
    Kind.REWARD_NOT_IMPROVING: Example(
        failing={"reward": FLAT},
        lookalike={"reward": FLAT + np.minimum(0.5, 20 * T)},
    ),
    Kind.HACKING_SUSPECT: Example(
        failing={"rewards/accuracy/mean": 0.4 - 0.3 * T + 0.02 * NOISE},
        lookalike={"rewards/style/mean": 0 * T},
    ),
    Kind.DEGENERATE_TEXT: Example(
        failing={"samples/repeated_text": 0.02 + 0.6 * LATE},
        lookalike={"samples/other_script": 0.9 + 0.02 * NOISE},
    ),
    Kind.DEAD_COMPONENT: Example(
        failing=spoiled("rewards/style/mean", LATE, 0),
        lookalike={"rewards/size/mean": np.minimum(0, T - 0.5)},
    ),
    Kind.SATURATED_COMPONENT: Example(
        failing=spoiled("rewards/style/mean", LATE, 1),
        lookalike={"rewards/style/mean": 0.9 + 0.02 * NOISE},
        is_only_a_note=True,
    ),
    Kind.ZERO_ADVANTAGE: Example(
        failing=spoiled("frac_reward_zero_std", LATE, 1),
        lookalike={"frac_reward_zero_std": 1.0 * (NOISE > 0)},
    ),
    Kind.NO_GRADIENT: Example(
        failing=spoiled("grad_norm", LATE, 0),
        lookalike={**spoiled("grad_norm", LATE, 0), **spoiled("frac_reward_zero_std", LATE, 1)},
    ),
    Kind.EVAL_DECLINE: Example(
        failing={
            "eval_a_reward": 0.3 + 0.3 * T,
            "eval_b_reward": 0.6 - np.maximum(0, T - 0.6) + 0.02 * NOISE,
        },
        lookalike={"eval_a_reward": 0.5 + 0.1 * NOISE, "eval_completions/mean_length": 900 - 800 * T},
    ),
    Kind.TRUNCATION_HIGH: Example(
        failing={"completions/clipped_ratio": [1] * 4},
        lookalike=spoiled("completions/clipped_ratio", BLIP, 1),
    ),
    Kind.TRUNCATION_RISING: Example(
        failing={"completions/clipped_ratio": 0.03 + np.maximum(0, T - 0.7)},
        lookalike={"completions/clipped_ratio": 0.3 - 0.25 * T},
    ),
    Kind.LENGTH_RUNAWAY: Example(
        failing={"completions/mean_length": 200 + 1500 * T**2, "reward": FLAT},
        lookalike={"completions/mean_length": 200 + 1500 * T**2},
    ),
    Kind.LENGTH_COLLAPSE: Example(
        failing=spoiled("completions/mean_length", LATE, 4),
        lookalike={"completions/mean_length": 1150 - 670 * T},
    ),
    Kind.KL_BLOWUP: Example(
        failing=spoiled("kl", LATE, 8),
        lookalike={"kl": np.where(BLIP, 50, 1e-5 * 10 ** (4 * T))},
    ),
    Kind.GRAD_SPIKE: Example(
        failing=spoiled("grad_norm", BLIP, 50 * BASE["grad_norm"].max()),
        lookalike={"grad_norm": np.where(NOISE > 0.5, 140, 0.004)},
        is_only_a_note=True,
    ),
    Kind.ENTROPY_COLLAPSE: Example(
        failing={"entropy": np.exp(-12 * T), "reward": FLAT},
        lookalike={"entropy": 1.4 - 0.9 * T},
    ),
    Kind.ENTROPY_EXPLOSION: Example(
        failing={"entropy": 0.5 + 30 * np.maximum(0, T - 0.7) ** 2},
        lookalike={"entropy": 0.3 + np.abs(T - 0.4)},
    ),
    Kind.SAMPLER_MISMATCH: Example(
        failing={"sampling/sampling_logp_difference/mean": 0.02 + 0.3 * LATE},
        lookalike=spoiled("sampling/sampling_logp_difference/mean", BLIP, 5),
    ),
    Kind.SLOWDOWN: Example(
        failing={"step_time": 10 + 10 * LATE},
        lookalike={"step_time": 10 + 2 * T},
        is_only_a_note=True,
    ),
}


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
    """Write what one check says of a run: its findings and their diagnoses, or why it has none."""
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
    for diagnosis in health.diagnoses:
        if any(finding.kind is kind for finding in diagnosis.findings):
            lines.append(diagnosis_text(diagnosis))
    return " ".join(lines)


def diagnosis_text(diagnosis):
    heading = (
        f"{diagnosis.name}, {diagnosis.certainty.value}, from step {diagnosis.step}: {diagnosis.message}."
    )
    return " ".join([heading, *diagnosis.evidence, diagnosis.advice])


def case(why, metrics, expected, **options):
    """Describe a run that needs one clause of a check. `expected` is a pattern that its report must have."""
    return pytest.param(metrics, options, expected, id=why)


def cases(*all_cases):
    return pytest.mark.parametrize(("metrics", "options", "expected"), all_cases)
