"""Checks on completion length and truncation. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import (
    Evidence,
    SkippedError,
    Track,
    from_onset,
    most_telling,
    with_lead,
)
from grpotop.analysis.health.windows import (
    Episode,
    delayed,
    episodes,
    holds_now,
    level_where,
    luck_factor,
    trailing_mean,
    trailing_median,
    trailing_noise,
    turning_point,
)
from grpotop.analysis.knobs import name_of, own_setting
from grpotop.analysis.trend import tenth
from grpotop.formatting import number, percent
from grpotop.interpret.lengths import length_cap
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Kind, Severity
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_HAS_PASSED = Advice("It has passed, but those steps taught less.")
_WRONG_END_TOKEN = Advice(
    "They end on a token that the trainer does not take for the end of sequence. Make the EOS token of the "
    "tokenizer, the chat template and the sampler the same.",
    not_higher=(Knob.LENGTH_CAP,),
)


def _about_the_cap(evidence: Evidence) -> Advice:
    run = evidence.run
    is_masked = own_setting(run, Knob.MASK_TRUNCATED)
    if is_masked:
        text = "Cut-off answers are left out of the loss, so their tokens are wasted."
    elif is_masked is None and Knob.MASK_TRUNCATED in trainer_of(run).knobs:
        text = (
            f"Unless {name_of(run, Knob.MASK_TRUNCATED)} is on, which these logs do not show, cut-off "
            "answers count like any other. A penalty on overlong ones teaches the model to stop."
        )
    else:
        text = "Cut-off answers are scored as if whole. A penalty on overlong ones teaches the model to stop."
    return Advice(text, higher=(Knob.LENGTH_CAP,))


def _is_miscounted(evidence: Evidence, truncated: Track) -> bool:
    """If that share really had the cap's length, the mean would be far higher."""
    length = evidence.maybe(Role.LENGTH)
    longest = evidence.maybe(Role.LENGTH_MAX)
    cap = length_cap(evidence.run)
    limit = cap.tokens if cap and not cap.inferred else longest.late if longest else 0
    return bool(length and truncated.late * limit > 1.5 * length.late)


def truncation_high(evidence: Evidence) -> Iterator[Draft]:
    if not evidence.has(Role.TRUNCATION):
        yield from _length_pinned(evidence)
        return
    truncated = evidence.track(Role.TRUNCATION, 3, "truncation")
    width = truncated.rows(19)
    share, settled = trailing_mean(truncated.values, width, least=3), trailing_mean(truncated.values, width)
    found = episodes((share >= 0.6) | (settled >= 0.4), share >= 0.25)
    if found:
        episode, is_nearly_all = most_telling(truncated, found), holds_now(share >= 0.9, share >= 0.75)
        reward = evidence.maybe(Role.REWARD)
        is_nearly_all &= not (reward and reward.rose)  # Some tasks are done before the cap.
        severity = Severity.CRITICAL if is_nearly_all else truncated.severity(found)
    elif holds_now(trailing_mean(truncated.values, 2 * width) >= 0.15, share >= 0.1):
        episode = episodes(settled >= 0.15, share >= 0.1)[-1]
        is_large = holds_now(trailing_mean(truncated.values, 2 * width) >= 0.25, share >= 0.15)
        severity = Severity.WARNING if is_large else Severity.NOTE
    else:
        return
    episode = from_onset(truncated, episode, width, truncated.mean(episode) / 2)
    until = "" if truncated.is_current(episode) else f" to {truncated.step(episode.last)}"
    told = (
        f"From step {truncated.step(episode.first)}{until}, {percent(truncated.mean(episode), 2)} of "
        "completions"
    )
    if truncated.is_current(episode) and _is_miscounted(evidence, truncated):
        message = f"{told} were counted as cut off, though most are far shorter than any cap"
        yield truncated.finding(Kind.TRUNCATION_HIGH, Severity.WARNING, episode, message, _WRONG_END_TOKEN)
    else:
        message = f"{told} were cut off at the length cap"
        advice = _HAS_PASSED if until else _about_the_cap(evidence)
        yield truncated.finding(Kind.TRUNCATION_HIGH, severity, episode, message, advice)


def _length_pinned(evidence: Evidence) -> Iterator[Draft]:
    length = evidence.track(Role.LENGTH, 3, "completion length")
    cap, width = length_cap(evidence.run), length.rows(19)
    if not cap:
        raise SkippedError("no truncation is logged, and no length cap is known")
    filled = trailing_mean(length.values, width, least=3) / cap.tokens
    found = episodes(filled >= 0.9, filled >= 0.8)
    if found:
        episode = with_lead(most_telling(length, found), width)
        limit = f"{'what looks like ' if cap.inferred else ''}a cap of {number(cap.tokens)}"
        yield length.finding(
            Kind.TRUNCATION_HIGH,
            length.severity(found),
            episode,
            f"From step {length.step(episode.first)}, mean length was {number(length.mean(episode), 3)} "
            f"against {limit}, so most completions were cut off",
            _about_the_cap(evidence) if length.is_current(episode) else _HAS_PASSED,
        )


def truncation_rising(evidence: Evidence) -> Iterator[Draft]:
    truncated = evidence.track(Role.TRUNCATION, 15, "truncation")
    values, calm_rows = truncated.values, truncated.rows(15)
    begins, lasts = np.zeros(len(values), bool), np.zeros(len(values), bool)
    scatter = trailing_noise(values) * luck_factor(len(values))
    for steps, least_rise in ((5, 0.3), (9, 0.15), (39, 0.08)):
        width = truncated.rows(steps)
        share = trailing_mean(values, width)
        lowest = np.fmin.accumulate(delayed(trailing_mean(values, truncated.rows(steps + 4)), width))
        rise, error = share - lowest, scatter * np.sqrt(2 / width) * (1 + 1 / width)
        begins |= (rise >= least_rise) & (share >= np.maximum(0.1, 2 * lowest)) & (rise > 5 * error)
        lasts |= (rise >= 0.06) & (steps > 5)
    if not (found := episodes(begins, lasts)):
        return
    episode = most_telling(truncated, found)
    calmest = int(np.nanargmin(trailing_mean(values[: episode.first + 1], calm_rows, least=3)[::-1]))
    calm_from = max(0, episode.first - calmest - calm_rows + 1)
    active = truncated.is_current(episode)
    top = episode.last if active else episode.first + int(values[episode.first : episode.last + 1].argmax())
    climb = trailing_mean(values[calm_from : top + 1], truncated.rows(9), least=1)
    summit = max(episode.first, calm_from + int((climb >= 0.95 * climb.max()).argmax()))
    turn = min(episode.first, calm_from + turning_point(values[calm_from : summit + 1]))
    # Where a tenth of the climb is done, and it shows.
    onset = min(episode.first, turn + (summit - turn) // 10)
    before = float(values[calm_from : turn + 1].mean())
    now = float(values[max(onset, top + 1 - max(truncated.rows(5), tenth(top + 1))) : top + 1].mean())
    yield truncated.finding(
        Kind.TRUNCATION_RISING,
        truncated.severity(found),
        Episode(onset, episode.last),
        f"Truncation {'has ' if active else ''}climbed {'since' if active else 'from'} about step "
        f"{truncated.step(onset)}, from {percent(before, 2)} to about {percent(now, 2)}",
        _WRONG_END_TOKEN if _is_miscounted(evidence, truncated) else _about_the_cap(evidence),
    )


def length_runaway(evidence: Evidence) -> Iterator[Draft]:
    length = evidence.track(Role.LENGTH, 15, "completion length")
    typical = trailing_median(length.values, length.rows(9))
    start = float(np.median(length.values[: min(length.rows(15), len(length) // 2)]))
    is_long = (typical >= 2.5 * start) & (typical >= start + 50)
    found = episodes(is_long, typical >= 1.75 * start)
    reward = evidence.maybe(Role.REWARD)
    if not found or (
        reward and reward.rose and (evidence.reward_shift(length.step(found[-1].first)) or 0) > -3
    ):
        return  # Longer answers that earn more are what reasoning runs hope for.
    episode = most_telling(length, found)
    settled = level_where(typical, is_long, episode)
    modest = np.flatnonzero(typical[: episode.first] <= 1.5 * start)
    episode = Episode(int(modest[-1]) if len(modest) else episode.first, episode.last)
    yield length.finding(
        Kind.LENGTH_RUNAWAY,
        length.severity(found),
        episode,
        f"Length grew from {number(start, 3)} to {number(settled, 3)} tokens"
        + (" with no gain in reward" if reward else ""),
        Advice(
            "Look for repetition in the samples, and try a length penalty.",
            use=(Knob.LOSS_TYPE,),
            not_higher=(Knob.LENGTH_CAP,),
        ),
    )


def length_collapse(evidence: Evidence) -> Iterator[Draft]:
    length, reward = evidence.track(Role.LENGTH, 5, "completion length"), evidence.maybe(Role.REWARD)
    if 0 < length.high_start <= 3 and length.late <= 3:
        yield length.finding(
            Kind.LENGTH_COLLAPSE,
            Severity.NOTE if reward and reward.rose else Severity.WARNING,
            length.whole,
            f"Answers have been about {number(length.settled(length.whole), 2)} tokens long from the first "
            "step",
            Advice(
                "Unless the task wants one word, the model is stopping at once. Check the chat template and "
                "the stop tokens."
            ),
        )
        return
    if len(length) < length.rows(11):
        raise evidence.too_few()
    width, start = length.rows(9), length.high_start
    typical = trailing_median(length.values, width)
    is_low = typical <= 0.4 * start
    is_collapsed = is_low & (np.minimum(typical, trailing_median(length.values, 3)) <= 0.25 * start)
    if start < 10 or not (found := episodes(is_collapsed, is_low)):
        return
    episode = with_lead(most_telling(length, found), width)
    settled = length.settled(episode)
    paid_off = bool(reward and reward.rose and settled > max(16, 0.15 * start))
    yield length.finding(
        Kind.LENGTH_COLLAPSE,
        Severity.NOTE if paid_off else length.severity(found),
        episode,
        f"Length fell from {number(start, 3)} to {number(settled, 3)} tokens"
        + (" while reward rose" if paid_off else ""),
        Advice(
            "Read the samples: the policy may have stopped reasoning. See whether a length penalty or a "
            "format reward pays for short answers.",
            not_higher=(Knob.LENGTH_CAP,),
        ),
    )
