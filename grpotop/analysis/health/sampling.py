"""Checks on the policy's entropy, and on the sampler. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import Evidence, SkippedError, most_telling, with_lead
from grpotop.analysis.health.windows import (
    Episode,
    change_point,
    delayed,
    episodes,
    level_where,
    trailing_mean,
    trailing_median,
)
from grpotop.analysis.trend import change
from grpotop.formatting import number
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Kind, Severity
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# The range in which each measure of the gap between sampler and trainer is sound.
_SOUND_RANGES = {
    Role.PROB_GAP: (-np.inf, 0.01),
    Role.SAMPLER_KL: (-0.1, 0.1),
    Role.LOGP_GAP: (-np.inf, 0.1),
    Role.SAMPLING_RATIO: (0.5, 2.0),
}


def entropy_collapse(evidence: Evidence) -> Iterator[Draft]:
    entropy = evidence.track(Role.ENTROPY, 15, "entropy")
    width, start = entropy.rows(15), entropy.high_start
    # The mean keeps a run with a mix of very high and very low rows from passing for a collapsed one.
    level = np.fmax(trailing_median(entropy.values, width), trailing_mean(entropy.values, width) / 1.5)
    found = episodes((level <= 0.15 * start) & (level < 0.2), level <= 0.3 * start)
    found = [episode for episode in found if entropy.settled(episode) < 0.2]
    if start < 0.1 or not found:
        return
    episode = most_telling(entropy, found)
    since = change(
        evidence.run.series(Role.REWARD).between(entropy.step(episode.first), entropy.step(episode.last))
    )
    still_learning = bool(since and since.significant and since.amount > 0)
    reward = evidence.maybe(Role.REWARD)
    # A model that has learnt a task with one right answer is sure of it.
    has_learnt = bool(
        reward and reward.rose and reward.settled(reward.whole) >= 0.7 * max(1, reward.values.max())
    )
    low = entropy.values[max(0, episode.first - width + 1) : episode.first + 1] <= 0.3 * start
    episode = Episode(episode.first - int(low.sum()) + 1, episode.last)
    yield entropy.finding(
        Kind.ENTROPY_COLLAPSE,
        Severity.NOTE if still_learning or has_learnt else entropy.severity(found),
        episode,
        f"Entropy fell from {number(start, 2)} at the start, and from step {entropy.step(episode.first)} "
        f"was about {number(entropy.settled(episode), 2)}",
        Advice(
            "With little left to explore, reward tends to level off.",
            higher=(Knob.UPPER_CLIP, Knob.TEMPERATURE, Knob.KL_WEIGHT),
            not_higher=(Knob.LEARNING_RATE,),
        ),
    )


def entropy_explosion(evidence: Evidence) -> Iterator[Draft]:
    entropy = evidence.track(Role.ENTROPY, 11, "entropy")
    width = entropy.rows(9)
    level = trailing_median(entropy.values, width)
    # Entropy often dips and creeps back, so the start counts as much as the lowest stretch.
    lowest = np.fmin.accumulate(delayed(trailing_median(entropy.values, entropy.rows(15)), width))
    start = float(np.median(entropy.values[: entropy.rows(5)]))
    base = (np.where(np.isnan(lowest), start, lowest) + entropy.start) / 2
    # Near-uniform sampling is gibberish, whatever came before.
    begins = ((level >= 2.5 * base) & (level >= base + 0.6)) | (level >= 6)
    lasting = np.fmax(level, trailing_mean(entropy.values, 3 * width))
    if not (found := episodes(begins, lasting >= np.minimum(5, base + 0.3))):
        return
    episode = max(found, key=lambda one: (entropy.is_current(one), level[one.first : one.last + 1].sum()))
    was, episode = float(base[episode.first]), with_lead(episode, width)
    now = level_where(level, begins, episode)
    reached = episode.first + int((level[episode.first :] >= now).argmax())
    earlier = max(0, episode.first - 3 * width)
    if was < 5:
        episode = Episode(earlier + change_point(entropy.values[earlier : reached + 1]), episode.last)
    step = entropy.step(episode.first)
    harmed = (evidence.reward_shift(step, entropy.step(episode.last)) or 0) <= -3
    message = f"Entropy rose from {number(was, 2)} to {number(now, 2)} around step {step}"
    if was >= 5:
        message = f"Entropy is {number(now, 2)} from the first step, which is close to sampling at random"
    yield entropy.finding(
        Kind.ENTROPY_EXPLOSION,
        Severity.CRITICAL if harmed and entropy.is_current(episode) else Severity.WARNING,
        episode,
        message + (", and reward fell" if harmed else ""),
        Advice(
            "Check the samples for gibberish, and drop any entropy bonus.",
            lower=(Knob.LEARNING_RATE, Knob.UPPER_CLIP),
            not_higher=(Knob.TEMPERATURE, Knob.LENGTH_CAP),
        ),
    )


def sampler_mismatch(evidence: Evidence) -> Iterator[Draft]:
    roles = [role for role in _SOUND_RANGES if evidence.has(role)]
    if not roles:
        raise SkippedError("no gap between sampler and trainer is logged")
    for role in roles:
        gap, (low, high) = evidence.track(role, 5, "gap"), _SOUND_RANGES[role]
        width = gap.rows(9 if len(gap) >= 9 else 5)
        level = trailing_median(gap.values, width)
        inner_low, inner_high = (0.6, 1.7) if role is Role.SAMPLING_RATIO else (0.75 * low, 0.75 * high)
        if not (
            found := episodes((level < low) | (level > high), (level < inner_low) | (level > inner_high))
        ):
            continue
        episode = most_telling(gap, found)
        typical = float(np.median(level[episode.first : episode.last + 1]))
        bound = f"below {number(low)}" if typical < inner_low else f"above {number(high)}"
        message = (
            f"Sampler and trainer disagree: {gap.metric} went {bound}, and is typically {number(typical, 2)}"
        )
        advice = Advice(
            "Give sampler and trainer the same precision. A low top_p or top_k also widens the gap.",
            use=(Knob.SAMPLER_CORRECTION,),
        )
        is_by_sequence = Knob.RATIO_MODE in trainer_of(evidence.run).knobs
        if role is Role.SAMPLING_RATIO and is_by_sequence and evidence.has(Role.LOGP_GAP):
            message = (
                "The sampling correction is discarding gradient: its ratio is typically "
                f"{number(typical, 2)}, although the gap for each token is small"
            )
            advice = Advice("The ratio is a product over all tokens of an answer.", use=(Knob.RATIO_MODE,))
        yield gap.finding(
            Kind.SAMPLER_MISMATCH, gap.severity(found), with_lead(episode, width), message, advice
        )
        return
