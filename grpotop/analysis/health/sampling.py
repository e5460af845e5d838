"""Checks on the policy's entropy, and on the sampler. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.evidence import Evidence, SkippedError, most_telling, with_lead
from grpotop.analysis.health.windows import delayed, episodes, trailing_median
from grpotop.formatting import number
from grpotop.model import Finding, Kind, Role, Severity

# The range in which each measure of the gap between sampler and trainer is sound.
_SOUND_RANGES = {
    Role.PROB_GAP: (-np.inf, 0.01),
    Role.SAMPLER_KL: (-0.1, 0.1),
    Role.LOGP_GAP: (-np.inf, 0.1),
    Role.SAMPLING_RATIO: (0.5, 2.0),
}


def entropy_collapse(evidence: Evidence) -> Iterator[Finding]:
    entropy = evidence.track(Role.ENTROPY, 25, "entropy")
    level, start = trailing_median(entropy.values, 15), float(np.median(entropy.values[:9]))
    found = episodes((level <= 0.15 * start) & (level < 0.2), level <= 0.3 * start)
    if start < 0.1 or not found:
        return
    episode = with_lead(most_telling(entropy, found), 7)
    lowest = float(np.nanmin(level[episode.first : episode.last + 1]))
    still_learning = (
        evidence.reward_shift(entropy.step((episode.first + episode.last) // 2), entropy.step(episode.last))
        or 0
    ) > 3
    yield entropy.finding(
        Kind.ENTROPY_COLLAPSE,
        Severity.WARNING if entropy.is_current(episode) and not still_learning else Severity.NOTE,
        episode,
        f"Entropy fell from {number(start, 2)} to {number(lowest, 2)} by step {entropy.step(episode.first)}",
        "With little left to explore, reward tends to level off. Raise $UPPER_CLIP, "
        "$TEMPERATURE or $KL_WEIGHT.",
    )


def entropy_explosion(evidence: Evidence) -> Iterator[Finding]:
    entropy = evidence.track(Role.ENTROPY, 25, "entropy")
    level = trailing_median(entropy.values, 9)
    # Entropy often dips and creeps back, so the start counts as much as the lowest stretch.
    start = float(np.median(entropy.values[:9]))
    base = (np.fmin.accumulate(delayed(trailing_median(entropy.values, 15), 9)) + start) / 2
    if not (found := episodes((level >= 2.5 * base) & (level >= base + 0.6), level >= base + 0.3)):
        return
    episode = most_telling(entropy, found)
    peak, was = float(level[episode.first : episode.last + 1].max()), float(base[episode.first])
    episode = with_lead(episode, 5)
    harmed = (evidence.reward_shift(entropy.step(episode.first), entropy.step(episode.last)) or 0) <= -3
    yield entropy.finding(
        Kind.ENTROPY_EXPLOSION,
        Severity.CRITICAL if harmed and entropy.is_current(episode) else Severity.WARNING,
        episode,
        f"Entropy rose from {number(was, 2)} to {number(peak, 2)} after step {entropy.step(episode.first)}"
        + (", and reward fell" if harmed else ""),
        "Check the samples for gibberish. Lower $LEARNING_RATE or $UPPER_CLIP, and any entropy bonus.",
    )


def sampler_mismatch(evidence: Evidence) -> Iterator[Finding]:
    roles = [role for role in _SOUND_RANGES if evidence.has(role)]
    if not roles:
        raise SkippedError("no gap between sampler and trainer is logged")
    for role in roles:
        gap, (low, high) = evidence.track(role, 5, "gap"), _SOUND_RANGES[role]
        level = trailing_median(gap.values, 9 if len(gap) >= 9 else 5)
        inner_low, inner_high = (0.6, 1.7) if role is Role.SAMPLING_RATIO else (0.75 * low, 0.75 * high)
        if found := episodes((level < low) | (level > high), (level < inner_low) | (level > inner_high)):
            episode = most_telling(gap, found)
            typical = float(np.median(level[episode.first : episode.last + 1]))
            bound = f"below {number(low)}" if typical < inner_low else f"above {number(high)}"
            yield gap.finding(
                Kind.SAMPLER_MISMATCH,
                Severity.WARNING if gap.is_current(episode) else Severity.NOTE,
                with_lead(episode, 8 if episode.first < 9 else 4),
                f"Sampler and trainer disagree: {gap.metric} went {bound}, and is "
                f"typically {number(typical, 2)}",
                "Review $SAMPLER_CORRECTION, and give sampler and trainer the same precision. "
                "A low top_p or top_k also widens the gap.",
            )
            return
