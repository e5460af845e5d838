"""Checks on the share of completions that are cut off at the length cap."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.track import FEWEST_ROWS, Episode, Track, episode_to_report, lasting_severity
from grpotop.analysis.noise import luck_factors, noise_so_far, standard_error
from grpotop.analysis.trend import tenth
from grpotop.analysis.windows import (
    delayed,
    first_true,
    last_highest,
    lowest_so_far,
    trailing_mean,
    turning_point,
)
from grpotop.formatting import number, percent
from grpotop.interpret.lengths import length_cap
from grpotop.model.finding import Kind, Severity
from grpotop.model.terms import Role

# The logged share of cut-off answers must be wrong if those answers alone would make the mean length over
# this many times the logged mean.
_IMPOSSIBLE_LENGTH_FACTOR = 1.5

_HAS_PASSED = Advice("It has passed, but those steps taught less.")
_SEE_WHY_THEY_GO_ON = Advice(
    "Read some that were cut off. A longer cap helps only if they were on their way to an answer.",
    told_by=(Witness.SAMPLES, Witness.SAMPLER_GAP),
)


def is_miscounted(evidence: Evidence, truncation: Track) -> bool:
    """Tell whether the mean length is far too short for the logged share of answers to have hit the cap.

    For example, 90% cannot have reached a cap of 1,024 tokens if the mean is 200. The trainer is then
    counting answers as cut off because it does not recognise their end token.
    """
    length = evidence.optional(Role.LENGTH)
    if length is None:
        return False
    cap = length_cap(evidence.run)
    longest = evidence.optional(Role.LENGTH_MAX)
    if cap and not cap.inferred:
        cap_tokens = cap.tokens
    elif longest:
        cap_tokens = longest.late_mean
    else:
        return False
    return truncation.late_mean * cap_tokens > _IMPOSSIBLE_LENGTH_FACTOR * length.late_mean


_HIGH_FEWEST_STEPS = 3
_HIGH_WINDOW_STEPS = 19
# Truncation is heavy when this share of the completions in a full window are cut off.
_HEAVY_SHARE = 0.4
# Before the first window has filled, the mean is noisier and must reach this share.
_HEAVY_SHARE_OF_FEW_ROWS = 0.6
# Heavy truncation continues until the share falls below this.
_STILL_HEAVY_SHARE = 0.25
# Truncation is critical from this share, until it falls below `_STILL_CRITICAL_SHARE`.
_CRITICAL_SHARE = 0.9
_STILL_CRITICAL_SHARE = 0.75
# Light truncation is a note once the mean over two windows reaches this share, until one window's mean falls
# below `_STILL_LIGHT_SHARE`. It is reported only while it continues.
_LIGHT_SHARE = 0.15
_STILL_LIGHT_SHARE = 0.1
# Light truncation is a warning from this share, until it falls below `_LIGHT_SHARE`.
_LIGHT_WARNING_SHARE = 0.25
# Where no truncation is logged, it is inferred once the mean length reaches this share of the cap, and until
# the mean falls below `_STILL_PINNED_SHARE_OF_CAP`.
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
    truncation = evidence.require(Role.TRUNCATION, called="truncation", steps=1)
    if len(truncation) < _HIGH_FEWEST_STEPS:
        is_nearly_all = truncation.values >= _CRITICAL_SHARE
        if not evidence.has_held_throughout(truncation, is_nearly_all, steps=_HIGH_FEWEST_STEPS):
            raise evidence.too_few_rows()
        yield _high_truncation_draft(evidence, truncation.all_rows, Severity.WARNING)
        return
    draft = _heavy_truncation(evidence, truncation) or _light_truncation(evidence, truncation)
    if draft:
        yield draft


def _heavy_truncation(evidence: Evidence, truncation: Track) -> Draft | None:
    """Find a stretch, past or present, in which a large share of the completions were cut off."""
    width = truncation.window(_HIGH_WINDOW_STEPS)
    share = trailing_mean(truncation.values, width, min_rows=FEWEST_ROWS)
    has_full_window = np.arange(1, len(truncation) + 1) >= width
    heavy_share = np.where(has_full_window, _HEAVY_SHARE, _HEAVY_SHARE_OF_FEW_ROWS)
    episodes = truncation.sustained(share >= heavy_share, continues_while=share >= _STILL_HEAVY_SHARE)
    if not episodes:
        return None

    severity = lasting_severity(episodes)
    is_nearly_all_cut_off = truncation.is_sustained_now(
        share >= _CRITICAL_SHARE, continues_while=share >= _STILL_CRITICAL_SHARE
    )
    # A rising reward shows that the model learns anyway, as when it gives its answer before it is cut off.
    if is_nearly_all_cut_off and not evidence.reward_rose:
        severity = Severity.CRITICAL
    return _high_truncation_draft(evidence, episode_to_report(episodes), severity)


def _light_truncation(evidence: Evidence, truncation: Track) -> Draft | None:
    """Find a smaller share of cut-off completions that has held for two windows, and still goes on."""
    width = truncation.window(_HIGH_WINDOW_STEPS)
    share = trailing_mean(truncation.values, width)
    two_window_share = trailing_mean(truncation.values, 2 * width)
    is_still_light = share >= _STILL_LIGHT_SHARE
    if not truncation.is_sustained_now(two_window_share >= _LIGHT_SHARE, continues_while=is_still_light):
        return None
    episodes = truncation.sustained(share >= _LIGHT_SHARE, continues_while=is_still_light)
    severity = Severity.NOTE
    if truncation.is_sustained_now(
        two_window_share >= _LIGHT_WARNING_SHARE, continues_while=share >= _LIGHT_SHARE
    ):
        severity = Severity.WARNING
    return _high_truncation_draft(evidence, episodes[-1], severity)


def _high_truncation_draft(evidence: Evidence, episode: Episode, severity: Severity) -> Draft:
    """Date an episode from where the share passed half of its mean, and put it in words."""
    episode = episode.backdated_above(episode.mean / 2, episode.track.window(_HIGH_WINDOW_STEPS))
    subject = f"{episode.steps_text}, {percent(episode.mean, 2)} of completions"
    if episode.is_active and is_miscounted(evidence, episode.track):
        message = f"{subject} were counted as cut off, though most are far shorter than any cap"
        return Draft.of(episode, Severity.WARNING, message, Advice("Check the end tokens."))
    message = f"{subject} were cut off at the length cap"
    return Draft.of(episode, severity, message, _advice_on(episode))


def _advice_on(episode: Episode) -> Advice:
    if episode.is_active:
        return _SEE_WHY_THEY_GO_ON
    return _HAS_PASSED


def _length_pinned_at_the_cap(evidence: Evidence) -> Iterator[Draft]:
    """Find a mean length close to the cap, which shows truncation in a run that does not log it."""
    length = evidence.require(Role.LENGTH, called="completion length", steps=_HIGH_FEWEST_STEPS)
    cap = length_cap(evidence.run)
    if cap is None:
        raise SkippedError("no truncation was recognised, and no length cap is known")
    width = length.window(_HIGH_WINDOW_STEPS)
    share = trailing_mean(length.values, width, min_rows=FEWEST_ROWS) / cap.tokens
    episodes = length.sustained(
        share >= _PINNED_SHARE_OF_CAP, continues_while=share >= _STILL_PINNED_SHARE_OF_CAP
    )
    if not episodes:
        return
    episode = episode_to_report(episodes).backdated(width)
    cap_text = "a cap"
    if cap.inferred:
        cap_text = "what looks like a cap"
    message = (
        f"{episode.steps_text}, mean length was {number(episode.mean, 3)} "
        f"against {cap_text} of {number(cap.tokens)}, so most completions were cut off"
    )
    yield Draft.of(episode, lasting_severity(episodes), message, _advice_on(episode))


class _ClimbTest(Struct, frozen=True):
    """One test for a climb: the mean share over `steps` is `least_rise` above its lowest earlier level."""

    steps: int
    least_rise: float
    can_continue_episode: bool = True


# A steep climb shows in a narrow window, and a slow climb only in a wide one. The narrowest window can start
# an episode, but is too noisy to keep one going.
_CLIMB_TESTS = (
    _ClimbTest(steps=5, least_rise=0.3, can_continue_episode=False),
    _ClimbTest(steps=9, least_rise=0.15),
    _ClimbTest(steps=39, least_rise=0.08),
)
# The lowest earlier level is a mean over this many more steps than the window, so that a few lucky rows do
# not set it.
_EXTRA_STEPS_OF_LOWEST = 4
# The ScaleRL paper saw training become unstable with 10 to 15% of completions cut off.
_UNSTABLE_SHARE = 0.1
# A climb must be more than this many standard errors.
_CLIMB_ERRORS = 5
# A climb continues while the share is this far above its lowest earlier level.
_LASTING_RISE = 0.06
# A climb is measured from the lowest earlier stretch of this many steps. The check needs as many steps.
_BASELINE_STEPS = 15
# A climb's summit is where the mean over this many steps first reaches `_SUMMIT_SHARE` of its maximum.
_SUMMIT_STEPS = 9
_SUMMIT_SHARE = 0.95
# The share that the message gives for the top of a climb is a mean over at least this many steps.
_REACHED_STEPS = 5


@check(Kind.TRUNCATION_RISING, priority=55, companions={Kind.TRUNCATION_HIGH, Kind.LENGTH_RUNAWAY})
def truncation_rising(evidence: Evidence) -> Iterator[Draft]:
    """Find a share of cut-off completions that has at least doubled from its lowest level."""
    truncation = evidence.require(Role.TRUNCATION, called="truncation", steps=_BASELINE_STEPS)
    episodes = _climbs(truncation)
    if not episodes:
        return
    climb = _measure_climb(episode_to_report(episodes))
    episode = climb.episode
    verb = "climbed from"
    if episode.is_active:
        verb = "has climbed since"
    message = (
        f"Truncation {verb} about step {episode.first_step}, "
        f"from {percent(climb.before, 2)} to about {percent(climb.reached, 2)}"
    )
    yield Draft.of(episode, lasting_severity(episodes), message, _advice_on(episode))


def _climbs(truncation: Track) -> list[Episode]:
    """Find the episodes in which truncation is well above its lowest earlier level, by any `_ClimbTest`."""
    values = truncation.values
    row_noise = noise_so_far(values) * luck_factors(len(values))
    starts_when = np.zeros(len(values), bool)
    continues_while = np.zeros(len(values), bool)
    for climb_test in _CLIMB_TESTS:
        width = truncation.window(climb_test.steps)
        share = trailing_mean(values, width)
        earlier_shares = trailing_mean(values, truncation.window(climb_test.steps + _EXTRA_STEPS_OF_LOWEST))
        lowest = lowest_so_far(delayed(earlier_shares, width))
        rise = share - lowest
        # Means of few shares are far from normal, so a narrow window gets a wider margin.
        margin = _CLIMB_ERRORS * standard_error(row_noise, width, width) * (1 + 1 / width)
        is_high = (share >= _UNSTABLE_SHARE) & (share >= 2 * lowest)
        starts_when |= is_high & (rise >= climb_test.least_rise) & (rise > margin)
        if climb_test.can_continue_episode:
            continues_while |= rise >= _LASTING_RISE
    return truncation.sustained(starts_when, continues_while)


class _Climb(Struct, frozen=True):
    """A climb in truncation, dated from where it began, with the shares before it and at its top."""

    episode: Episode
    before: float
    reached: float


def _measure_climb(episode: Episode) -> _Climb:
    """Find where the climb that led to an episode began, and the shares before it and at its top.

    A flat line and then a ramp are fitted to the rows from the lowest earlier stretch to the summit.
    """
    truncation = episode.track
    detected_row = episode.first
    top = episode.last
    if not episode.is_active:
        top = detected_row + int(episode.values.argmax())
    baseline_start = _start_of_lowest_stretch(truncation, until=detected_row)
    summit = max(detected_row, _summit(Episode(truncation, baseline_start, top)))
    turn = min(detected_row, baseline_start + turning_point(truncation.values[baseline_start : summit + 1]))
    # The climb is dated a tenth of the way up the ramp, where it starts to be visible.
    onset = min(detected_row, turn + (summit - turn) // 10)

    top_rows = max(truncation.window(_REACHED_STEPS), tenth(top + 1))
    level_before = Episode(truncation, baseline_start, turn).mean
    level_at_top = Episode(truncation, max(onset, top - top_rows + 1), top).mean
    # A ramp fits a sudden step badly, and would date it too early.
    has_left_baseline = truncation.values > level_before + (level_at_top - level_before) / 10
    return _Climb(episode.starting_at(onset).from_first_where(has_left_baseline), level_before, level_at_top)


def _start_of_lowest_stretch(truncation: Track, until: int) -> int:
    """Return the first row of the latest stretch with the least truncation, up to the row `until`."""
    width = truncation.window(_BASELINE_STEPS)
    shares = trailing_mean(truncation.values[: until + 1], width, min_rows=FEWEST_ROWS)
    last_row = last_highest(-shares)
    return max(0, last_row - width + 1)


def _summit(climb: Episode) -> int:
    """Return the first row at which a climb is nearly as high as it gets."""
    shares = trailing_mean(climb.values, climb.track.window(_SUMMIT_STEPS), min_rows=1)
    return climb.first + first_true(shares >= _SUMMIT_SHARE * shares.max())
