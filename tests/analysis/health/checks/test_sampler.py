import re

from grpotop.model.finding import Kind
from tests.analysis.health.synthetic import (
    BASE,
    LATE,
    NOISE,
    ONE,
    case,
    cases,
    report,
    stretches,
    verl,
)


@cases(
    case(
        "the probabilities differ",
        verl(training__rollout_probs_diff_mean=0.004 + 0.03 * LATE),
        "281-400.*went from 0.004 to 0.034",
    ),
    case("a KL estimate is negative", verl(rollout_corr__kl=-0.5 * ONE), "is typically 0.5"),
    case("a KL estimate is merely noisy", verl(rollout_corr__kl=0.01 * NOISE), "passed"),
    case(
        "the gap is barely sound again",
        verl(rollout_corr__kl=stretches((0.2, 50), (0.09, 350))),
        "400, active",
    ),
    case("it shows within five rows", verl(rollout_corr__kl=[0.5] * 5), "warning, 1-5"),
    case(
        "only the ratio of whole answers is wild",
        {**BASE, "sampling/importance_sampling_ratio/mean": 0.1 * ONE},
        "discarding gradient",
    ),
    case(
        "nothing shows that each token's gap is small",
        {"completions/mean_length": ONE, "sampling/importance_sampling_ratio/mean": 0.1 * ONE},
        "is typically 0.1, and not near 1.*different probabilities",
    ),
)
def test_sampler_mismatch(metrics, options, expected):
    assert re.search(expected, report(Kind.SAMPLER_MISMATCH, metrics, **options))
