"""Checks on the share of completions that are cut off at the length cap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.track import FEWEST_ROWS, Episode, Track, lasting_severity, most_telling
from grpotop.analysis.health.windows import (
    delayed,
    first_true,
    last_highest,
    lowest_so_far,
    trailing_mean,
    turning_point,
)
from grpotop.analysis.knobs import name_of, own_setting
from grpotop.analysis.noise import luck_factors, noise_so_far, standard_error
from grpotop.analysis.trend import tenth
from grpotop.formatting import number, percent
from grpotop.interpret.lengths import length_cap
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# The count is wrong if the cut-off answers alone would make the mean length this many times what it is.
_IMPOSSIBLE_LENGTH_FACTOR = 1.5

_HAS_PASSED = Advice("It has passed, but those steps taught less.")
_WRONG_END_TOKEN = Advice(
    "They end on a token that the trainer does not take for the end of sequence. Make the EOS token of the "
    "tokenizer, the chat template and the sampler the same.",
    never_higher=(Knob.LENGTH_CAP,),
)


def _advice_on_the_cap(run: Run) -> Advice:
    """Advise a higher cap, and say what becomes of cut-off answers under this run's settings."""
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


def _is_miscounted(evidence: Evidence, truncation: Track) -> bool:
    """Tell whether answers are far too short, on average, for that share of them to have reached the cap."""
    length = evidence.optional(Role.LENGTH)
    if length is None:
        return False
    cap = length_cap(evidence.run)
    longest = evidence.optional(Role.LENGTH_MAX)
    if cap and not cap.inferred:
        cap_tokens = cap.tokens
    elif longest:
        cap_tokens = longest.late
    else:
        return False
    return truncation.late * cap_tokens > _IMPOSSIBLE_LENGTH_FACTOR * length.late


_HIGH_FEWEST_STEPS = 3
_HIGH_WINDOW_STEPS = 19
# Truncation is heavy from the first share of a whole window, or from the second before a window has filled.
# It stays so down to the third.
_HEAVY_SHARE = 0.4
_HEAVY_SHARE_OF_FEW_ROWS = 0.6
_STILL_HEAVY_SHARE = 0.25
# It is critical from the first of these shares, and down to the second.
_CRITICAL_SHARE = 0.9
_STILL_CRITICAL_SHARE = 0.75
# Lighter truncation counts only while it goes on, and once it has held for two windows. It is a note from the
# first share down to the second, and a warning from the third down to the first.
_LIGHT_SHARE = 0.15
_STILL_LIGHT_SHARE = 0.1
_LIGHT_WARNING_SHARE = 0.25
# Where no truncation is logged, mean length shows it from the first share of the cap, down to the second.
_PINNED_SHARE_OF_CAP = 0.9
_STILL_PINNED_SHARE_OF_CAP = 0.8


@check(
    Kind.TRUNCATION_HIGH,
    priority=50,
    companions={Kind.TRUNCATION_RISING, Kind.LENGTH_RUNAWAY, Kind.DEAD_COMPONENT},
)
def truncation_high(evidence: Evidence) -> Iterator[Draft]:
    """Find that many completions are cut off. It is critical if nearly all are, unless reward still rises."""
    if not evidence.has(Role.TRUNCATION):
        yield from _length_pinned_at_the_cap(evidence)
        return
    truncation = evidence.require(Role.TRUNCATION, called="truncation", steps=_HIGH_FEWEST_STEPS)
    draft = _heavy_truncation(evidence, truncation) or _light_truncation(evidence, truncation)
    if draft:
        yield draft


def _heavy_truncation(evidence: Evidence, truncation: Track) -> Draft | None:
    """Find a stretch, past or present, in which a large share of the completions were cut off."""
    width = truncation.window(_HIGH_WINDOW_STEPS)
    share = trailing_mean(truncation.values, width, least=FEWEST_ROWS)
    whole_window_share = trailing_mean(truncation.values, width)
    is_heavy = (whole_window_share >= _HEAVY_SHARE) | (share >= _HEAVY_SHARE_OF_FEW_ROWS)
    episodes = truncation.sustained(is_heavy, lasts=share >= _STILL_HEAVY_SHARE)
    if not episodes:
        return None
    severity = lasting_severity(episodes)
    is_nearly_all = truncation.holds_now(share >= _CRITICAL_SHARE, lasts=share >= _STILL_CRITICAL_SHARE)
    if is_nearly_all and not evidence.reward_rose:  # Some tasks are done before the cap is reached.
        severity = Severity.CRITICAL
    return _draft_of_high_truncation(evidence, most_telling(episodes), severity)


def _light_truncation(evidence: Evidence, truncation: Track) -> Draft | None:
    """Find a smaller share of cut-off completions that has held for two windows, and still goes on."""
    width = truncation.window(_HIGH_WINDOW_STEPS)
    share = trailing_mean(truncation.values, width)
    two_window_share = trailing_mean(truncation.values, 2 * width)
    is_still_light = share >= _STILL_LIGHT_SHARE
    if not truncation.holds_now(two_window_share >= _LIGHT_SHARE, lasts=is_still_light):
        return None
    episodes = truncation.sustained(share >= _LIGHT_SHARE, lasts=is_still_light)
    severity = Severity.NOTE
    if truncation.holds_now(two_window_share >= _LIGHT_WARNING_SHARE, lasts=share >= _LIGHT_SHARE):
        severity = Severity.WARNING
    return _draft_of_high_truncation(evidence, episodes[-1], severity)


def _draft_of_high_truncation(evidence: Evidence, episode: Episode, severity: Severity) -> Draft:
    """Date an episode from where the share passed half of its mean, and put it in words."""
    episode = episode.backdated_above(episode.mean / 2, episode.track.window(_HIGH_WINDOW_STEPS))
    subject = f"{episode.steps_text}, {percent(episode.mean, 2)} of completions"
    if episode.is_active and _is_miscounted(evidence, episode.track):
        message = f"{subject} were counted as cut off, though most are far shorter than any cap"
        return Draft.of(episode, Severity.WARNING, message, _WRONG_END_TOKEN)
    message = f"{subject} were cut off at the length cap"
    return Draft.of(episode, severity, message, _advice_on_episode(evidence.run, episode))


def _advice_on_episode(run: Run, episode: Episode) -> Advice:
    if episode.is_active:
        return _advice_on_the_cap(run)
    return _HAS_PASSED


def _length_pinned_at_the_cap(evidence: Evidence) -> Iterator[Draft]:
    """Find a mean length close to the cap, which shows truncation in a run that does not log it."""
    length = evidence.require(Role.LENGTH, called="completion length", steps=_HIGH_FEWEST_STEPS)
    cap = length_cap(evidence.run)
    if cap is None:
        raise SkippedError("no truncation is logged, and no length cap is known")
    width = length.window(_HIGH_WINDOW_STEPS)
    share = trailing_mean(length.values, width, least=FEWEST_ROWS) / cap.tokens
    episodes = length.sustained(share >= _PINNED_SHARE_OF_CAP, lasts=share >= _STILL_PINNED_SHARE_OF_CAP)
    if not episodes:
        return
    episode = most_telling(episodes).backdated(width)
    cap_text = "a cap"
    if cap.inferred:
        cap_text = "what looks like a cap"
    message = (
        f"From step {episode.first_step}, mean length was {number(episode.mean, 3)} "
        f"against {cap_text} of {number(cap.tokens)}, so most completions were cut off"
    )
    yield Draft.of(episode, lasting_severity(episodes), message, _advice_on_episode(evidence.run, episode))


@dataclass(frozen=True)
class _Pace:
    """One pace at which truncation can climb: by `least_rise`, in the mean over `steps`."""

    steps: int
    least_rise: float
    can_keep_it_going: bool = True


# A steep climb shows in a narrow window, and a slow one only in a wide one. The narrowest is too noisy to say
# that a climb goes on.
_PACES = (
    _Pace(steps=5, least_rise=0.3, can_keep_it_going=False),
    _Pace(steps=9, least_rise=0.15),
    _Pace(steps=39, least_rise=0.08),
)
# The lowest level so far is a mean over this many more steps than the window, so that it is less lucky.
_EXTRA_STEPS_OF_LOWEST = 4
# The ScaleRL paper saw training become unstable with 10 to 15% of completions cut off.
_UNSTABLE_SHARE = 0.1
# A climb must be this many standard errors, and lasts while the share is this far above its lowest level.
_CLIMB_ERRORS = 5
_LASTING_RISE = 0.06
# A climb is dated from the calmest stretch of this many steps before it. The check needs as many.
_CALM_STEPS = 15
# Its summit is where the mean over this many steps first reaches this share of its highest.
_SUMMIT_STEPS = 9
_SUMMIT_SHARE = 0.95
# The share that it is said to have reached is a mean over at least this many steps.
_REACHED_STEPS = 5


@check(Kind.TRUNCATION_RISING, priority=55, companions={Kind.TRUNCATION_HIGH, Kind.LENGTH_RUNAWAY})
def truncation_rising(evidence: Evidence) -> Iterator[Draft]:
    """Find a share of cut-off completions that has at least doubled from its lowest level."""
    truncation = evidence.require(Role.TRUNCATION, called="truncation", steps=_CALM_STEPS)
    episodes = _climbs(truncation)
    if not episodes:
        return
    climb = _measure_climb(most_telling(episodes))
    episode = climb.episode
    verb = "climbed from"
    if episode.is_active:
        verb = "has climbed since"
    message = (
        f"Truncation {verb} about step {episode.first_step}, "
        f"from {percent(climb.before, 2)} to about {percent(climb.reached, 2)}"
    )
    advice = _advice_on_the_cap(evidence.run)
    if _is_miscounted(evidence, truncation):
        advice = _WRONG_END_TOKEN
    yield Draft.of(episode, lasting_severity(episodes), message, advice)


def _climbs(truncation: Track) -> list[Episode]:
    """Find the episodes in which truncation is well above its lowest earlier level, at any of the paces."""
    values = truncation.values
    row_noise = noise_so_far(values) * luck_factors(len(values))
    begins = np.zeros(len(values), bool)
    lasts = np.zeros(len(values), bool)
    for pace in _PACES:
        width = truncation.window(pace.steps)
        share = trailing_mean(values, width)
        earlier_shares = trailing_mean(values, truncation.window(pace.steps + _EXTRA_STEPS_OF_LOWEST))
        lowest = lowest_so_far(delayed(earlier_shares, width))
        rise = share - lowest
        # Means of few shares are far from normal, so a narrow window gets a wider margin.
        margin = _CLIMB_ERRORS * standard_error(row_noise, width, width) * (1 + 1 / width)
        is_high = (share >= _UNSTABLE_SHARE) & (share >= 2 * lowest)
        begins |= is_high & (rise >= pace.least_rise) & (rise > margin)
        if pace.can_keep_it_going:
            lasts |= rise >= _LASTING_RISE
    return truncation.sustained(begins, lasts)


@dataclass(frozen=True)
class _Climb:
    """A climb in truncation, dated from where it began, with the shares before it and at its top."""

    episode: Episode
    before: float
    reached: float


def _measure_climb(episode: Episode) -> _Climb:
    """Find where the climb that led to an episode began, and the shares before it and at its top.

    The rows from the calmest stretch before the episode to its summit are fitted with a level and a slope.
    """
    truncation = episode.track
    noticed = episode.first
    top = episode.last
    if not episode.is_active:
        top = noticed + int(episode.values.argmax())
    calm_start = _start_of_calmest_stretch(truncation, until=noticed)
    summit = max(noticed, _summit(Episode(truncation, calm_start, top)))
    turn = min(noticed, calm_start + turning_point(truncation.values[calm_start : summit + 1]))
    # A climb begins to show once a tenth of it is done.
    onset = min(noticed, turn + (summit - turn) // 10)

    top_rows = max(truncation.window(_REACHED_STEPS), tenth(top + 1))
    level_before = Episode(truncation, calm_start, turn).mean
    level_at_top = Episode(truncation, max(onset, top - top_rows + 1), top).mean
    return _Climb(episode.starting_at(onset), level_before, level_at_top)


def _start_of_calmest_stretch(truncation: Track, until: int) -> int:
    """Return the first row of the latest stretch with the least truncation, up to the row `until`."""
    width = truncation.window(_CALM_STEPS)
    shares = trailing_mean(truncation.values[: until + 1], width, least=FEWEST_ROWS)
    calm_end = last_highest(-shares)
    return max(0, calm_end - width + 1)


def _summit(climb: Episode) -> int:
    """Return the first row at which a climb is nearly as high as it gets."""
    shares = trailing_mean(climb.values, climb.track.window(_SUMMIT_STEPS), least=1)
    return climb.first + first_true(shares >= _SUMMIT_SHARE * shares.max())
