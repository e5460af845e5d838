import json
import re
from dataclasses import replace

import numpy as np
import pytest

from grpotop.analysis.health import CHECKS, examine
from grpotop.cli import main
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Series
from grpotop.model.terms import Role
from tests.support import load_one, run_of, write
from tests.writers import json_lines

ROWS = 400
T = np.linspace(0, 1, ROWS)


def healthy(seed=0, rows=ROWS):
    """Noisy and improving. Batch size, pace, scale and how far noise carries over all vary with the seed."""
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
LATE, BLIP = T > 0.7, np.arange(ROWS) == 300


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
        {"sampling/sampling_logp_difference/mean": 0.01 + 0.3 * LATE},
        {"sampling/sampling_logp_difference/mean": 0.01 + 0.001 * NOISE},
    ),
    Kind.SLOWDOWN: ({"step_time": 10 + 10 * LATE}, {"step_time": 10 + 2 * T}),
}
ONLY_NOTES = {Kind.SATURATED_COMPONENT, Kind.GRAD_SPIKE, Kind.SLOWDOWN}


def found(changes, kind, **options):
    return [one for one in examine(run_of({**BASE, **changes}, **options)).findings if one.kind is kind]


@pytest.mark.parametrize("kind", CHECKS, ids=lambda kind: kind.value)
def test_a_failing_run_and_a_healthy_lookalike(kind):
    failing, lookalike = CASES[kind]
    [finding] = found(failing, kind)
    assert finding.severity is Severity.NOTE if kind in ONLY_NOTES else finding.severity >= Severity.WARNING
    assert found(lookalike, kind) == []


def test_a_finding_has_its_steps_and_can_recover():
    [lasting] = found(spoiled("reward", LATE, 0.1), Kind.REWARD_COLLAPSE, every=10)
    assert (lasting.severity, lasting.active, lasting.end_step) == (Severity.CRITICAL, True, 4000)
    assert lasting.start_step == pytest.approx(2800, abs=50)
    [past] = found(spoiled("reward", (T > 0.5) & (T < 0.7), 0.1), Kind.REWARD_COLLAPSE)
    assert (past.severity, past.active) == (Severity.WARNING, False)


@pytest.mark.parametrize(
    "kind", [Kind.REWARD_COLLAPSE, Kind.TRUNCATION_RISING, Kind.KL_BLOWUP, Kind.ZERO_ADVANTAGE]
)
def test_a_finding_does_not_flicker(kind):
    metrics = {**BASE, **CASES[kind][0]}
    seen = [
        bool(found({name: values[:rows] for name, values in metrics.items()}, kind))
        for rows in range(270, 400, 2)
    ]
    assert seen == sorted(seen)
    assert seen[-1]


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
        worst.append(max((one.severity for run in prefixes for one in examine(run).findings), default=0))
    assert max(worst) <= Severity.NOTE


def test_one_step_faults_are_found_in_a_long_run():
    metrics = healthy(0, 100_000)
    metrics["grad_norm"][77_777], metrics["kl"][88_888] = 1e6, np.inf
    steps = {one.kind: one.start_step for one in examine(run_of(metrics)).findings}
    assert (steps[Kind.GRAD_SPIKE], steps[Kind.NON_FINITE]) == (77_778, 88_889)


def grown(values, rows):
    """Goes on as in its last 20 rows."""
    return np.append(values, np.resize(values[-20:], rows - len(values)))


@pytest.mark.parametrize("kind", sorted(set(CASES) - {Kind.SLOWDOWN}, key=str), ids=lambda kind: kind.value)
def test_a_finding_stays_while_its_trouble_goes_on_for_ever(kind):
    metrics = {
        name: grown(np.array(values, float), 20_000) for name, values in {**BASE, **CASES[kind][0]}.items()
    }
    assert kind in told(metrics)


@pytest.mark.parametrize(
    ("name", "value", "kind"), [("entropy", 4, Kind.ENTROPY_EXPLOSION), ("reward", 0, Kind.REWARD_COLLAPSE)]
)
@pytest.mark.parametrize("rows", [2000, 5000, 40_000])
def test_brief_trouble_is_found_however_long_the_run_gets(name, value, kind, rows):
    metrics = {metric: values[:rows] for metric, values in healthy(3, 40_000).items()}
    metrics[name][1000:1012] = value
    assert (told(metrics)[kind].start_step, told(metrics)[kind].severity) == (1001, Severity.WARNING)


def test_a_collapse_shows_at_once_in_a_long_run_and_after_many_dips():
    metrics = healthy(3, 39_000)
    for start in range(1000, 20_000, 1000):
        metrics["reward"][start : start + 12] = 0
    metrics["reward"][-4:] = 0
    assert told(metrics)[Kind.REWARD_COLLAPSE].severity is Severity.CRITICAL


def test_long_healthy_runs_stay_silent():
    assert [examine(run_of(healthy(seed, 20_000))).alarms for seed in range(25)] == [()] * 25


def test_a_few_zeros_in_a_row_are_chance_where_single_rows_are_often_zero():
    rewards = 1.0 * (np.arange(300) % 8 > 0)
    assert Kind.REWARD_COLLAPSE not in told({"reward": np.append(rewards, np.zeros(6))})
    assert Kind.REWARD_COLLAPSE in told({"reward": np.append(rewards, np.zeros(25))})


def test_an_entropy_explosion_is_critical_only_if_reward_fell():
    exploded = {**BASE, **spoiled("entropy", LATE, 4)}
    assert told(exploded)[Kind.ENTROPY_EXPLOSION].severity is Severity.WARNING
    harmed = {**exploded, **spoiled("reward", LATE, 0.1)}
    assert told(harmed)[Kind.ENTROPY_EXPLOSION].severity is Severity.CRITICAL


def test_the_length_of_areal_is_charted_and_judged_without_the_prompt(tmp_path):
    rows = (
        {
            "step": step,
            "ppo_actor/task_reward/avg": 0.5,
            "ppo_actor/prompt_len/avg": 1000,
            "ppo_actor/seq_len/avg": 1400 if step < 30 else 1020,
        }
        for step in range(60)
    )
    run = load_one(write(tmp_path / "log.jsonl", json_lines(rows)))
    assert run.series(Role.LENGTH).values[[0, -1]].tolist() == [400, 20]
    assert "Length fell from 400 to 20 tokens" in [one.message for one in examine(run).findings]


def test_a_missing_column_of_kl_does_not_show_that_beta_is_zero():
    run = run_of({name: values for name, values in BASE.items() if name != "kl"})
    assert "beta" not in " ".join(examine(run).normal)
    assert "probably" in " ".join(examine(replace(run, checkpoints_only=True)).normal)


def rloo(share_of_flat_batches, gradient):
    """Its KL penalty gives a gradient of about 0.1, and makes the logged share of flat groups 0."""
    is_flat_batch = np.arange(ROWS) % 10 < 10 * share_of_flat_batches
    norms = np.where(is_flat_batch, 0.1, gradient) * np.exp(0.3 * NOISE)
    return {**BASE, "frac_reward_zero_std": ZERO, "reward_std": 0.4 * ~is_flat_batch, "grad_norm": norms}


@pytest.mark.parametrize("settings", [{}, {"normalize_advantages": False, "beta": 0.05}])
def test_flat_groups_that_a_kl_penalty_hides_show_in_the_gradient(settings):
    assert "probably flat" in told(rloo(0.2, 0.1), settings=settings)[Kind.ZERO_ADVANTAGE].message
    assert Kind.ZERO_ADVANTAGE not in told(rloo(0.2, 4), settings=settings)


def test_hidden_flat_groups_are_not_passed_for_want_of_evidence():
    health = examine(run_of(rloo(0, 0.1), settings={"normalize_advantages": False, "beta": 0.05}))
    assert "KL penalty" in health.skipped[Kind.ZERO_ADVANTAGE]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"overlong_filter": True, "mask_truncated_completions": False}, "left out of the loss"),
        ({"overlong_filter": False, "mask_truncated_completions": True}, "scored as if whole"),
        ({}, "Unless --overlong_filter is on"),
    ],
)
def test_ms_swift_masks_cut_off_answers_by_its_own_option(settings, words):
    metrics = {"train_speed(s/it)": ONE, "reward": FLAT, "completions/clipped_ratio": ONE}
    assert words in told(metrics, settings=settings)[Kind.TRUNCATION_HIGH].advice


def test_a_correction_that_must_be_on_already_is_not_advised():
    gap = 0.5 * ONE
    assert "Use " not in told({"rollout/reward_mean": FLAT, "vllm_kl": gap})[Kind.SAMPLER_MISMATCH].advice
    assert "rollout_is=token" in told(verl(rollout_corr__kl=gap))[Kind.SAMPLER_MISMATCH].advice


def test_extreme_values_give_no_error():
    rng = np.random.default_rng(0)
    for rows in (1, 2, 9, 15, 26, 45, 300):
        for pool in ([0], [np.nan], [1e308, -1e308, 0], [1e-300, 1, np.inf], [0, 1]):
            health = examine(run_of({name: rng.choice(pool, rows) for name in BASE}))
            assert len({*health.passed, *health.skipped, *(one.kind for one in health.findings)}) == len(
                CHECKS
            )
            assert health.errors == {}


def test_the_samples(samples):
    def said(name):
        return [(one.severity.label, one.message) for one in examine(load_one(samples / name)).findings]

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
    assert [(one.kind, one.part_of) for one in findings] == [
        (Kind.HACKING_SUSPECT, None),
        (Kind.DEAD_COMPONENT, Kind.HACKING_SUSPECT),
    ]


def test_advice_uses_the_trainers_own_names():
    [finding] = examine(
        run_of({"critic/score/mean": [0] * 5, "response_length/clip_ratio": [1] * 5})
    ).findings
    assert "data.max_response_length" in finding.advice


def test_length_pinned_at_a_cap_shows_truncation_in_eval_rows():
    [finding] = examine(
        run_of({"eval_reward": [0.1] * 6, "eval_completion_length": [256, 256, 250, 256, 256, 256]})
    ).findings
    assert (finding.kind, finding.metric) == (Kind.TRUNCATION_HIGH, "eval_completion_length")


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
    assert short.skipped[Kind.KL_BLOWUP] == "no KL is logged"
    assert "muted" in short.skipped[Kind.NON_FINITE]
    assert len(short.normal) == 2
    supervised = examine(run_of({"loss": FLAT, "grad_norm": FLAT, "entropy": np.exp(-12 * T)}))
    assert (supervised.findings, set(supervised.passed)) == ((), {Kind.NON_FINITE, Kind.GRAD_SPIKE})


@pytest.mark.parametrize(
    ("settings", "severity"), [({"fp16": True}, Severity.NOTE), ({"bf16": True}, Severity.WARNING)]
)
def test_only_fp16_excuses_an_overflowing_gradient(settings, severity):
    run = run_of({**BASE, **spoiled("grad_norm", BLIP, np.inf)}, settings=settings)
    assert [one.severity for one in examine(run).findings if one.kind is Kind.NON_FINITE] == [severity]


def told(metrics, **options):
    """The worst finding of each kind."""
    return {one.kind: one for one in reversed(examine(run_of(metrics, **options)).findings)}


def verl(**changes):
    metrics = {"critic/score/mean": BASE["rewards/accuracy/mean"], "actor/grad_norm": BASE["grad_norm"]}
    return {**metrics, **{name.replace("__", "/"): values for name, values in changes.items()}}


ONE, ZERO = np.ones(ROWS), np.zeros(ROWS)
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
    assert told({**BASE, **changes})[kind].severity >= Severity.WARNING


def test_few_rows_do_where_each_stands_for_many_steps_or_the_change_is_stark():
    rewards = [0.5, 0.52, 0.49, 0.51, 0.5, 0.53, 0.48, 0.5, 0.52, 0.49, 0.5, 0.51, 0.5, 0.49]
    assert Kind.REWARD_NOT_IMPROVING in told({"reward": rewards}, every=10)
    assert Kind.REWARD_NOT_IMPROVING not in told({"reward": rewards})
    assert told({"reward": [*rewards[:8], 0, 0, 0]})[Kind.REWARD_COLLAPSE].start_step == 9


@pytest.mark.parametrize(
    ("metrics", "settings", "advice"),
    [
        (verl(critic__score__mean=ZERO, critic__score__min=ZERO, critic__score__max=ZERO), {}, "easier"),
        (
            verl(critic__score__mean=ONE, critic__advantages__min=ZERO, critic__advantages__max=ZERO),
            {},
            "harder",
        ),
        (verl(actor__grad_norm=ZERO), {}, "too easy, too hard"),
        ({"env/all/reward/total": ZERO, "env/all/by_group/frac_mixed": ZERO}, {}, "easier"),
        (
            {
                "train/agg/all/x/reward/mean": FLAT,
                "train/agg/all/solved_none": 0.05 * ONE,
                "train/agg/all/solved_all": 0.9 * ONE,
            },
            {},
            "harder",
        ),
        (
            {"rollout/raw_reward": 0.1 * FLAT * BLIP, "rollout/zero_std/count_0.0": 31 * ONE},
            {"rollout_batch_size": 32},
            "easier",
        ),
        ({**BASE, "grad_norm": ZERO, "frac_reward_zero_std": ZERO}, {"scale_rewards": "batch"}, "prompts"),
    ],
    ids=["reward range", "advantage range", "gradient", "tinker", "prime-rl", "slime", "spread of the batch"],
)
def test_every_sign_of_no_signal(metrics, settings, advice):
    findings = told(metrics, settings=settings)
    assert (advice in findings[Kind.ZERO_ADVANTAGE].advice, Kind.NO_GRADIENT in findings) == (True, False)


def test_a_share_of_ties_is_truncation_only_at_the_cap():
    ties = {"response_length__clip_ratio": ONE, "response_length__mean": 6 * ONE}
    assert Kind.TRUNCATION_HIGH not in told(verl(**ties, response_length__max=6 * ONE))
    at_cap = told(verl(**ties, response_length__max=6 * ONE), settings={"data.max_response_length": 6})
    assert Kind.TRUNCATION_HIGH in at_cap


@pytest.mark.parametrize(
    ("other", "is_suspect"), [("judge", True), ("incorrect_format_penalty", False), ("tags", False)]
)
def test_one_component_makes_the_gain_while_another_stays_on_the_floor(other, is_suspect):
    floor = 0.1 * (NOISE > 1.5)
    metrics = {"reward": 5 * T + floor, "rewards/wordy/mean": 5 * T, f"rewards/{other}/mean": floor}
    assert (Kind.HACKING_SUSPECT in told(metrics)) is is_suspect


def test_advice_does_not_contradict_itself():
    fallen = {**spoiled("reward", T > 0.3, 0), **spoiled("completions/clipped_ratio", T > 0.3, 1)}
    advice = " ".join(
        one.advice for one in told({**BASE, **fallen, "completions/max_length": 300 * ONE}).values()
    ).lower()
    assert "lower learning_rate" in advice
    assert not re.search(r"raise [^.,]*(learning_rate|max_completion_length)", advice)


def test_advice_names_only_what_would_be_a_change():
    def advice(**settings):
        runaway = {**BASE, **CASES[Kind.LENGTH_RUNAWAY][0]}
        return told(runaway, settings=settings)[Kind.LENGTH_RUNAWAY].advice

    assert ("dr_grpo" in advice(loss_type="grpo"), "dr_grpo" in advice(loss_type="dapo")) == (True, False)
    assert "before step" not in told({**BASE, "grad_norm": np.nan * T})[Kind.NON_FINITE].advice
    short = {"completions/clipped_ratio": ONE, "completions/max_length": 2000 * ONE}
    assert "EOS" in told({**BASE, **short})[Kind.TRUNCATION_HIGH].advice


def test_a_nan_in_kl_alone_is_not_critical():
    assert told({**BASE, **spoiled("kl", LATE, np.nan)})[Kind.NON_FINITE].severity is Severity.WARNING


def test_normal_needs_its_reason():
    def normal(changes, **settings):
        return " ".join(examine(run_of({**BASE, "loss": ZERO, **changes}, settings=settings)).normal)

    assert ("loss of 0" in normal({}), normal({"grad_norm": ZERO}), normal({"grad_norm": np.nan * T})) == (
        True,
        "",
        "",
    )
    assert ("beta=0" in normal({"kl": ZERO}), "beta=0" in normal({"kl": ZERO}, beta=0)) == (False, True)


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


def test_a_short_run_that_rises_and_falls_has_collapsed():
    noise = 0.03 * NOISE[:24]
    reward = np.concatenate([[0.3, 0.35], np.full(16, 0.55), np.full(6, 0.3)]) + noise
    kinds = {one.kind for one in examine(run_of({"reward": reward})).alarms}
    assert kinds == {Kind.REWARD_COLLAPSE}
    assert examine(run_of({"reward": 0.55 + 3 * noise})).alarms == ()


def test_a_component_that_is_stuck_at_a_penalty_is_dead_and_not_at_its_best():
    stuck = {"rewards/style/mean": np.full(ROWS, -0.5)}
    assert [one.message for one in found(stuck, Kind.DEAD_COMPONENT)] == ["style is always -0.5"]
    assert found(stuck, Kind.SATURATED_COMPONENT) == []


@pytest.mark.parametrize(("kl", "is_patient"), [(0.01, True), (1e6, False)])
def test_patience_is_advised_only_where_nothing_else_is_wrong(kl, is_patient):
    findings = examine(run_of({"reward": [0.3, 0.4] * 30, "kl": [kl] * 60})).findings
    [advice] = [one.advice for one in findings if one.kind is Kind.REWARD_NOT_IMPROVING]
    assert ("take 300 steps" in advice) == is_patient


@pytest.mark.parametrize("rows", [2000, 5000])
def test_a_kl_that_was_high_from_the_start_is_found_however_long_the_run(rows):
    run = run_of({"reward": np.ones(rows), "kl": np.full(rows, 3.0)})
    spaced = {name: Series(10 * series.steps, series.values) for name, series in run.metrics.items()}
    assert Kind.KL_BLOWUP in [one.kind for one in examine(replace(run, metrics=spaced)).findings]
