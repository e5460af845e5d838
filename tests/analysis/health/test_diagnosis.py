"""One mistake gives one diagnosis, and a sound run gives none."""

import pytest
from msgspec.structs import replace

from grpotop.analysis.health import examine
from grpotop.analysis.health.rule import RULES
from grpotop.model.diagnosis import RootCause
from grpotop.model.finding import Kind, Severity
from tests.analysis.health.causes.support import GAP, health_of, sound_but, text_of, warned
from tests.analysis.health.synthetic import BASE, FLAT, LATE, ONE, ZERO, T, healthy, spoiled
from tests.support import run_of

CORRUPT_SAMPLER = sound_but(
    reward=FLAT * ~LATE,
    kl=BASE["kl"] + 8 * LATE,
    entropy=BASE["entropy"] + 5 * LATE,
    completions__clipped_ratio=1.0 * LATE,
    frac_reward_zero_std=1.0 * LATE,
    **{GAP: 0.01 + 5 * LATE},
)
TOO_SHORT_A_CAP = {"reward": BASE["reward"], "completions/clipped_ratio": 0.6 * ONE}


def causes(health):
    return [diagnosis.cause for diagnosis in health.diagnoses]


def test_every_cause_has_a_rule_and_a_title():
    assert set(RULES) == set(RootCause)
    assert len({cause.title for cause in RootCause}) == len(RootCause)


@pytest.mark.parametrize("every", [1, 10])
def test_healthy_runs_get_no_diagnosis_at_any_age(every):
    for seed in range(15):
        for rows in (3, 12, 50, 400):
            metrics = {name: values[:rows] for name, values in healthy(seed).items()}
            assert text_of(health_of(metrics, every=every)) == "", (seed, rows)


def test_one_mistake_has_its_symptoms_folded_under_it():
    health = health_of(CORRUPT_SAMPLER)
    [diagnosis] = health.diagnoses
    kinds = {finding.kind for finding in diagnosis.findings}
    assert (diagnosis.cause, diagnosis.severity) == (RootCause.SAMPLER_WEIGHTS, Severity.CRITICAL)
    assert kinds >= {Kind.REWARD_COLLAPSE, Kind.KL_BLOWUP, Kind.TRUNCATION_HIGH, Kind.SAMPLER_MISMATCH}
    assert health.alarms == (diagnosis,)
    assert GAP in diagnosis.metrics


def test_a_symptom_that_came_first_is_not_put_down_to_a_later_cause():
    health = health_of({**CORRUPT_SAMPLER, "rewards/judge/mean": ZERO})
    assert Kind.DEAD_COMPONENT not in {finding.kind for finding in health.diagnoses[0].findings}
    assert "dead_component" in [concern.name for concern in health.concerns]


def test_two_mistakes_give_two_diagnoses():
    health = health_of({**CORRUPT_SAMPLER, "learning_rate": 1e-6 * (T < 0.9)})
    assert causes(health) == [RootCause.SAMPLER_WEIGHTS, RootCause.NOT_UPDATING]


def test_a_diagnosis_needs_no_finding():
    health = health_of({"reward": FLAT[:6], "loss": FLAT[:6], "learning_rate": ZERO[:6]})
    assert health.findings == ()
    assert [(alarm.name, alarm.severity) for alarm in health.alarms] == [("not_updating", Severity.WARNING)]


def test_a_muted_cause_leaves_its_symptoms():
    health = health_of(TOO_SHORT_A_CAP, muted={RootCause.LENGTH_CAP})
    assert [alarm.name for alarm in health.alarms] == ["truncation_high"]


def test_muting_a_symptom_mutes_the_cause_that_rests_on_it():
    assert health_of(TOO_SHORT_A_CAP, muted={Kind.TRUNCATION_HIGH}).alarms == ()


def test_a_muted_symptom_is_still_evidence():
    metrics = {**BASE, **spoiled("kl", T > 0.68, 8), **spoiled("reward", LATE, 0.1)}
    assert causes(health_of(metrics, muted={Kind.KL_BLOWUP})) == [RootCause.LEARNING_RATE_HIGH]


@pytest.mark.parametrize(
    ("text", "is_quoted"),
    [
        ("Failed to load weights for layers.3.mlp", True),
        ("Tokenizer parallelism is off", False),
        ("load_weights is deprecated, and will not load weights in future", False),
    ],
)
def test_only_a_warning_that_bears_on_the_cause_is_quoted(text, is_quoted):
    assert (text in text_of(health_of(CORRUPT_SAMPLER, warnings=warned(text, 120)))) is is_quoted


def test_a_dollar_in_a_log_is_not_taken_for_a_setting():
    health = health_of(BASE, valueless=frozenset({"rewards/$cost/mean"}))
    assert "$cost never gives a score" in text_of(health)


def test_a_rule_that_raises_is_reported_and_hides_no_other(monkeypatch):
    broken = replace(RULES[RootCause.SCORER], suspect=lambda case: 1 / 0)
    monkeypatch.setitem(RULES, RootCause.SCORER, broken)
    health = examine(run_of(TOO_SHORT_A_CAP))
    assert (list(health.errors), causes(health)) == ([RootCause.SCORER], [RootCause.LENGTH_CAP])
