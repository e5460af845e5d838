"""The two causes of a gap between the sampler and the trainer. How the gap moves tells them apart.

A gap that was once small shows that the arithmetic agrees, so a later one must come from the weights.
"""

import re

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.check import Draft
from grpotop.analysis.health.quoting import flat_reward_text, quoted
from grpotop.analysis.health.rule import (
    LONG_ANSWERS,
    NO_LEARNING,
    RUIN,
    SIGNS_OF_A_BROKEN_MODEL,
    Suspect,
    rule,
)
from grpotop.analysis.health.sampler_gap import Gap, expected_gap, gaps_of, is_stale_by_design
from grpotop.analysis.health.track import Episode
from grpotop.analysis.knobs import is_on
from grpotop.analysis.windows import first_true
from grpotop.formatting import number
from grpotop.interpret.trainer import trainer_of
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.finding import Kind
from grpotop.model.series import median
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# A gap has grown if it is this many times what arithmetic gave in the first row. This is less than the check
# asks for, because the first row of a sparse log already has some of the growth.
_GROWTH_FACTOR = 3
# A gap has jumped if one row takes it to at least this share of the level at which it settles.
_JUMP_SHARE = 0.5
# A gap that is not huge still shows other weights, if one row takes it to this many times the highest before.
_LEAP_FACTOR = 20
# A sync shows as a fall by this factor in one row, after this many rows in which the gap was notable. It
# takes this many such falls to show a schedule.
_RESET_FACTOR = 10
_ROWS_BEFORE_A_RESET = 3
_FEWEST_RESETS = 2
# A policy has clearly moved once it has this KL from its reference.
_MOVED_KL = 0.01

_NO_SETTING_HELPS = "No training setting will fix this."


@rule(
    RootCause.SAMPLER_WEIGHTS,
    symptoms={*RUIN, Kind.SAMPLER_MISMATCH},
    mimics=set(RootCause),
    warning=r"weights?\b.*(?:load|sync|updat|missing|not found|unexpected)|(?:load|sync|updat).*\bweights?\b",
)
def sampler_weights(case: Case) -> Suspect | None:
    """Suspect a sampler whose gap was huge before any update, jumped at a sync, or has grown since."""
    return _synced_too_seldom(case) or _lasting_mismatch(case)


def _synced_too_seldom(case: Case) -> Suspect | None:
    """Suspect a gap that keeps growing and falling back, in a run that is not meant to be asynchronous."""
    gaps = gaps_of(case.evidence)
    if not gaps or is_stale_by_design(case.run) or len(gaps[0].track) <= _ROWS_BEFORE_A_RESET:
        return None
    track = gaps[0].track
    measure = gaps[0].measure
    lowest_before = sliding_window_view(track.values[:-1], _ROWS_BEFORE_A_RESET).min(axis=1)
    after = np.abs(track.values[_ROWS_BEFORE_A_RESET:])
    is_reset = (lowest_before >= measure.notable) & (lowest_before >= _RESET_FACTOR * after)
    reset_steps = track.steps[_ROWS_BEFORE_A_RESET:][is_reset]
    if len(reset_steps) < _FEWEST_RESETS or track.values.max() < measure.limit:
        return None
    advice = "Sync the weights more often."
    if not is_on(case.run, Knob.SAMPLER_CORRECTION):
        advice += " If the delay is meant, use $SAMPLER_CORRECTION."
    return Suspect(
        step=track.step(first_true(track.values >= measure.notable)),
        message="The sampler gets new weights too seldom",
        evidence=[
            f"Its {measure.called} to the trainer grows to as much as {number(track.values.max(), 2)}, and "
            f"then falls back to almost nothing, as at steps {reset_steps[0]} and {reset_steps[1]}."
        ],
        advice=advice,
        metrics=[track.metric, *case.metrics(Role.REWARD)],
        rests_on=Kind.SAMPLER_MISMATCH,
        is_mild=not case.alarm(*SIGNS_OF_A_BROKEN_MODEL),
    )


def _lasting_mismatch(case: Case) -> Suspect | None:
    mismatch = case.alarm(Kind.SAMPLER_MISMATCH)
    gap = _gap_behind(mismatch, case) if mismatch else None
    if mismatch is None or gap is None:
        return None
    episode = _episode_of(mismatch, gap)
    if episode.settled_level >= gap.measure.huge and gap.first_value >= gap.measure.huge:
        return _wrong_from_the_start(case, gap)
    if not _has_grown(case, gap, episode):
        return None
    if _has_leapt(case, gap, episode):
        return _changed_at_a_sync(case, gap, episode)
    if _came_with_a_collapse(case, gap, episode):
        return None
    is_jump = episode.values[0] >= _JUMP_SHARE * episode.settled_level
    if is_jump and episode.settled_level >= gap.measure.huge:
        return _changed_at_a_sync(case, gap, episode)
    return _left_behind(case, gap, episode)


def _gap_behind(mismatch: Draft, case: Case) -> Gap | None:
    """Return the gap that a finding is about or, for one about the sampling ratio, any that is logged."""
    gaps = gaps_of(case.evidence)
    return min(gaps, key=lambda gap: gap.track.metric != mismatch.metric, default=None)


def _episode_of(mismatch: Draft, gap: Gap) -> Episode:
    track = gap.track
    last = max(0, track.row(mismatch.end_step + 1) - 1)
    return Episode(track, min(track.row(mismatch.start_step), last), last)


def _has_grown(case: Case, gap: Gap, episode: Episode) -> bool:
    if episode.settled_level >= gap.measure.huge:
        return episode.settled_level >= _GROWTH_FACTOR * gap.first_value
    expected = median(expected_gap(case.evidence, gap)[episode.rows])
    return episode.settled_level >= max(_GROWTH_FACTOR * expected, gap.measure.notable)


def _has_leapt(case: Case, gap: Gap, episode: Episode) -> bool:
    """Tell whether the gap went from a quiet level to its final one at once, with no broken policy."""
    if episode.first == 0 or case.alarm(Kind.NON_FINITE, Kind.ENTROPY_EXPLOSION, Kind.KL_BLOWUP):
        return False
    # The first row of a sparse log may be a mean of sound steps and broken ones.
    reached = float(episode.values[:2].max())
    highest_before = float(gap.track.values[: episode.first].max())
    return reached >= max(
        _JUMP_SHARE * episode.settled_level, _LEAP_FACTOR * highest_before, gap.measure.limit
    )


def _came_with_a_collapse(case: Case, gap: Gap, episode: Episode) -> bool:
    """Tell whether the policy broke down as the gap grew. A sampler with old weights would hide that."""
    if case.alarm(Kind.NON_FINITE):
        return True
    is_huge_at_once = episode.values[:2].max() >= gap.measure.huge
    return not is_huge_at_once and case.alarm(Kind.REWARD_COLLAPSE) is not None


def _wrong_from_the_start(case: Case, gap: Gap) -> Suspect:
    first_step = gap.track.step(0)
    when = "before any update" if first_step <= 1 else "in the first row"
    return Suspect(
        step=first_step,
        message="The sampler does not have the trainer's weights",
        evidence=[
            f"Its {gap.measure.called} to the trainer was already {number(gap.first_value, 2)} {when}. "
            f"Arithmetic alone gives under {number(gap.measure.limit)}.",
            quoted(case.alarm(Kind.DEGENERATE_TEXT)),
        ],
        advice="Check that the sampler loads the same model and adapter as the trainer, and that the "
        f"weight sync reaches every layer. {_NO_SETTING_HELPS}",
        metrics=[gap.track.metric, *case.metrics(Role.REWARD), *_metric_of(case.alarm(Kind.DEGENERATE_TEXT))],
        certainty=Certainty.SHOWN,
        rests_on=Kind.SAMPLER_MISMATCH,
        spoils_checkpoints=True,
    )


def _metric_of(symptom: Draft | None) -> list[str]:
    return [symptom.metric] if symptom else []


def _changed_at_a_sync(case: Case, gap: Gap, episode: Episode) -> Suspect:
    is_huge = episode.settled_level >= gap.measure.huge
    if is_huge:
        # The first row of a sparse log may be a mean of sound steps and broken ones.
        episode = episode.starting_at(episode.first + first_true(episode.values >= gap.measure.huge))
    before = float(gap.track.values[max(0, episode.first - 1)])
    return Suspect(
        step=episode.first_step,
        message="A weight sync gave the sampler the wrong weights",
        evidence=[
            f"Its {gap.measure.called} to the trainer jumped from {number(before, 2)} to "
            f"{number(episode.values[0], 2)} at step {episode.first_step}. No update moves a policy that far "
            "from a sampler that follows it.",
            quoted(case.alarm(Kind.REWARD_COLLAPSE)),
        ],
        advice="Check the weight sync: the names, shapes and sharding of the tensors, and any merging of an "
        f"adapter, waking from sleep or restart of the sampler. {_NO_SETTING_HELPS}",
        metrics=[gap.track.metric, *case.metrics(Role.REWARD)],
        certainty=Certainty.SHOWN if is_huge else Certainty.LIKELY,
        rests_on=Kind.SAMPLER_MISMATCH,
        until_step=None if episode.is_active else episode.last_step,
        spoils_checkpoints=episode.is_active,
    )


def _left_behind(case: Case, gap: Gap, episode: Episode) -> Suspect:
    kl = case.track(Role.KL)
    flat_reward = flat_reward_text(case, episode.first_step)
    kl_text = None
    if kl and flat_reward and kl.late_mean >= max(_MOVED_KL, _GROWTH_FACTOR * kl.early_mean):
        kl_text = f"The trainer's policy did move: its KL rose to {number(kl.late_mean, 2)}."
    return Suspect(
        step=episode.first_step,
        message="The sampler is not getting the new weights",
        evidence=[
            f"Its {gap.measure.called} to the trainer grew from {number(gap.first_value, 2)} to "
            f"{number(episode.settled_level, 2)} as training went on.",
            flat_reward,
            kl_text,
        ],
        advice="Check that the weight sync runs after every update, and that it clears the sampler's cache. "
        "Updates that are too small for the sampler's precision are lost in the same way.",
        metrics=[gap.track.metric, *case.metrics(Role.REWARD), *(case.metrics(Role.KL) if kl_text else ())],
        rests_on=Kind.SAMPLER_MISMATCH,
        until_step=None if episode.is_active else episode.last_step,
    )


# Caching is what lets a model see its own earlier tokens while it generates.
_CACHE_IS_OFF = r"caching is incompatible|use_cache\S* is incompatible"
# With that warning, generation is suspect if at least this share of the answers never end.
_NEVER_ENDING_SHARE = 0.98


@rule(
    RootCause.SAMPLER_NUMERICS,
    symptoms={
        *LONG_ANSWERS,
        *NO_LEARNING,
        Kind.SAMPLER_MISMATCH,
        Kind.GRAD_SPIKE,
        Kind.KL_BLOWUP,
        Kind.ENTROPY_EXPLOSION,
        Kind.REWARD_COLLAPSE,
        Kind.NO_GRADIENT,
    },
    mimics={
        RootCause.LEARNING_RATE_HIGH,
        RootCause.NOT_UPDATING,
        RootCause.LENGTH_CAP,
        RootCause.SCORER,
        RootCause.TOO_HARD,
    },
    warning=_CACHE_IS_OFF,
)
def sampler_numerics(case: Case) -> Suspect | None:
    """Suspect the arithmetic if the gap is too large but level, or if it grew before a collapse."""
    if RootCause.SAMPLER_WEIGHTS in case.suspects:
        return None
    mismatch = case.alarm(Kind.SAMPLER_MISMATCH)
    if mismatch is None:
        return _generating_without_a_cache(case)
    gap = _gap_behind(mismatch, case)
    if gap and gap.track.metric != mismatch.metric and Knob.RATIO_MODE in trainer_of(case.run).knobs:
        return _ratio_of_whole_answers(case, mismatch, gap)
    collapse = case.alarm(Kind.REWARD_COLLAPSE, Kind.NON_FINITE, Kind.ENTROPY_EXPLOSION)
    if (
        collapse
        and collapse.start_step <= mismatch.start_step
        and not case.is_from_the_start(mismatch.start_step)
    ):
        return None  # The arithmetic of a broken policy disagrees too, so the gap is only a consequence.

    advice = "Give both the same precision and attention kernel, and the same temperature, top-p and top-k."
    if not is_on(case.run, Knob.SAMPLER_CORRECTION):
        advice += " Until then, use $SAMPLER_CORRECTION."
    timing = "It has been so since the first row, so the weight sync is probably not to blame."
    if not case.is_from_the_start(mismatch.start_step):
        timing = f"The gap opened at step {mismatch.start_step}."
    return Suspect(
        step=mismatch.start_step,
        message="The sampler and the trainer compute different probabilities from the same weights",
        evidence=[quoted(mismatch), timing, quoted(collapse)],
        advice=advice,
        metrics=[mismatch.metric, *case.metrics(Role.REWARD), *_metric_of(collapse)],
        rests_on=Kind.SAMPLER_MISMATCH,
        until_step=None if mismatch.active else mismatch.end_step,
        is_mild=collapse is None and not case.alarm(Kind.GRAD_SPIKE, Kind.NO_GRADIENT),
    )


def _ratio_of_whole_answers(case: Case, mismatch: Draft, gap: Gap) -> Suspect:
    """Explain an extreme sampling ratio beside a small gap for each token."""
    return Suspect(
        step=mismatch.start_step,
        message="The sampling correction is discarding gradient",
        evidence=[
            quoted(mismatch),
            f"The {gap.measure.called} for each token is only {number(gap.track.all_rows.settled_level, 2)}, "
            "but the ratio is a product over all the tokens of an answer.",
        ],
        advice="Use $RATIO_MODE. A low $TOP_P or $TOP_K also lowers the ratio.",
        metrics=[mismatch.metric, gap.track.metric],
        is_mild=not case.alarm(Kind.NO_GRADIENT),
        rests_on=Kind.SAMPLER_MISMATCH,
        until_step=None if mismatch.active else mismatch.end_step,
    )


def _generating_without_a_cache(case: Case) -> Suspect | None:
    """Suspect the trainer's own generation if it warns of its cache, and no answer ends or scores."""
    cut_off = case.alarm(Kind.TRUNCATION_HIGH)
    truncation = case.track(Role.TRUNCATION)
    no_signal = case.alarm(Kind.ZERO_ADVANTAGE)
    if not (cut_off and truncation and no_signal and case.warning_about(re.compile(_CACHE_IS_OFF, re.I))):
        return None
    if truncation.all_rows.mean < _NEVER_ENDING_SHARE:
        return None
    return Suspect(
        step=cut_off.start_step,
        message="Generation inside the trainer is broken",
        evidence=[quoted(cut_off), quoted(no_signal)],
        advice="Read a few completions. If they are nonsense, turn $GRADIENT_CHECKPOINTING off, or sample "
        "with a separate engine.",
        metrics=[cut_off.metric, no_signal.metric],
        rests_on=Kind.TRUNCATION_HIGH,
    )
