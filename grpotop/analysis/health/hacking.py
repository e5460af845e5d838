"""The check for reward that rises without the task being done. `docs/findings.md` gives the thresholds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.components import is_penalty, never_scores
from grpotop.analysis.health.evidence import Evidence, Track
from grpotop.analysis.health.validation import declines, validation_tracks
from grpotop.analysis.health.windows import Episode, turning_point
from grpotop.analysis.knobs import name_of
from grpotop.formatting import number, percent
from grpotop.interpret.vocabulary import names_form, names_the_outcome
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import Run
from grpotop.model.sample import Phrase
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Both are our own choice.
_ROWS_SINCE_A_TURN = 20
_LEFT_AFTER_A_FALL = 0.75


class _Suspect(NamedTuple):
    """What should have risen with the reward, or should not have."""

    track: Track
    fate: str
    sound_until: int = -1
    """The step up to which it was still rising, if it ever was."""


def hacking_suspect(evidence: Evidence) -> Iterator[Draft]:
    run, reward = evidence.run, evidence.track(Role.REWARD, 20, "reward")
    has_validation = any(len(track) >= 6 for track in validation_tracks(evidence).values())
    repetition = evidence.maybe(Role.REPETITION, 5)
    components = evidence.components(20) if run.roles.components or not (has_validation or repetition) else {}
    if turn := _turn_against_the_task(reward, components):
        reward, found = turn
        onset_step = reward.step(0)
    else:
        if not reward.rose or any(
            names_the_outcome(name) and _really_rose(track) for name, track in components.items()
        ):
            return
        suspect = _left_behind(reward, components) or _fallen_set(evidence) or _loops(repetition)
        if not suspect:
            return
        found, onset_step = suspect, max(reward.step(_onset(reward)), suspect.sound_until + 1)
    track, fate = found.track, found.fate
    length = evidence.maybe(Role.LENGTH)
    growth = length.late / length.early if length and length.early > 0 else 1.0
    side_effect = (
        " and length more than doubled" if growth > 2 else " and length halved" if growth < 0.5 else ""
    )
    onset = int(track.steps.searchsorted(onset_step))
    weights = f", or rebalance {name_of(run, Knob.REWARD_WEIGHTS)}" if len(components) > 1 else ""
    phrase = _paid_phrase(run)
    habit = (
        f". “{phrase.text}” rose from {percent(phrase.share_before, 2)} to {percent(phrase.share_after, 2)} "
        "of completions"
        if phrase
        else ""
    )
    draft = track.finding(
        Kind.HACKING_SUSPECT,
        Severity.WARNING,
        Episode(min(onset, len(track) - 1), len(track) - 1),
        f"Reward rose from {number(reward.early, 2)} to {number(reward.late, 2)} while "
        f"{fate}{side_effect}{habit}",
        Advice(
            "The policy may be earning reward without solving the task. Read the best-rewarded samples, then "
            f"mend the reward that pays for them{weights}.",
            not_higher=(Knob.LENGTH_CAP, Knob.LEARNING_RATE),
            goes_back=True,
        ),
    )
    yield replace(draft, finding=replace(draft.finding, pattern=phrase.pattern)) if phrase else draft


def _turn_against_the_task(reward: Track, components: Mapping[str, Track]) -> tuple[Track, _Suspect] | None:
    """Find a task score that rose, and has fallen since while reward went on rising.

    Returns the reward from that turn on, and the score. The steps before the turn were honest learning.
    """
    for name, track in components.items():
        if not names_the_outcome(name) or track.peak_row is None:
            continue
        turn = track.step(track.peak_row)
        later, later_reward = track.since(turn), reward.since(turn)
        if min(len(later), len(later_reward)) < _ROWS_SINCE_A_TURN:
            continue
        if (
            later_reward.rose
            and later.fell
            and later.early > 0
            and later.late < _LEFT_AFTER_A_FALL * later.early
        ):
            fate = f"{name} fell from {number(later.early, 2)} to {number(later.late, 2)}"
            return later_reward, _Suspect(later, fate)
    return None


def _paid_phrase(run: Run) -> Phrase | None:
    """The most telling of those that rose, unless it loses within its groups."""
    phrases = run.samples.trends.phrases if run.samples else ()
    risen = [one for one in phrases if one.share_after > one.share_before and (one.advantage or 0) >= 0]
    return next((one for one in risen if (one.advantage or 0) >= 0.3), None) or next(iter(risen), None)


def _loops(repetition: Track | None) -> _Suspect | None:
    """No task is done better by saying the same thing over and over."""
    if not repetition or repetition.late < repetition.early + 0.4:
        return None
    return _Suspect(repetition, f"repeated text rose to {percent(repetition.late, 2)}")


def _really_rose(track: Track) -> bool:
    return track.scores[-1] > 3 and track.late > track.early and not _is_near_floor(track)


def _is_near_floor(track: Track) -> bool:
    """Going by the best that it has scored in one row, or by 1, which a share can reach."""
    best = float(track.values.max())
    return track.late <= 0.15 * best or (track.late <= 0.05 and track.late < 0.8 * best)


def _left_behind(reward: Track, components: Mapping[str, Track]) -> _Suspect | None:
    """A component that fell, or that stayed near its floor while another made nearly all the gain."""
    gains = {name: max(0.0, track.late - track.early) for name, track in components.items()}
    winner = max(gains, key=lambda name: gains[name], default="")
    # Components may be weighted, or may overlap, so it is held against their gains and against the total's.
    shares = [
        gains.get(winner, 0) / (gain or 1) for gain in (sum(gains.values()), reward.late - reward.early)
    ]
    has_one_winner = any(0.85 < share < 1.1 for share in shares) and components[winner].rose
    has_outcome = any(map(names_the_outcome, components))
    for name, track in sorted(components.items(), key=lambda pair: not names_the_outcome(pair[0])):
        if name == winner and gains[name]:
            continue
        could_be_task = names_the_outcome(name) or not (
            has_outcome or names_form(name) or is_penalty(name, track)
        )
        telling_drop = 0.25 if names_the_outcome(name) or has_one_winner else 0.5
        if not could_be_task:
            continue
        if track.fell and track.early > 0 and track.late < (1 - telling_drop) * track.early:
            return _Suspect(track, f"{name} fell from {number(track.early, 2)} to {number(track.late, 2)}")
        if never_scores(track) and (names_the_outcome(name) or has_one_winner):
            return _Suspect(track, f"{name} stayed {'near ' if track.values.any() else ''}0")
        if has_one_winner and _is_near_floor(track):
            return _Suspect(track, f"{name} stayed near 0, as {winner} made the gain")
    return None


def _fallen_set(evidence: Evidence) -> _Suspect | None:
    """One benchmark among several may fall for other reasons."""
    fallen = [one for one in declines(evidence) if one.track.late < 0.75 * one.track.early]
    if 2 * len(fallen) <= len(validation_tracks(evidence)):
        return None
    name, track = fallen[0].name, fallen[0].track
    if track.peak_row is None:
        return _Suspect(track, f"{name} fell from {number(track.early, 2)} to {number(track.late, 2)}")
    fate = f"{name} fell from {number(fallen[0].high, 2)} to {number(track.late, 2)}"
    return _Suspect(track, fate, sound_until=track.step(track.peak_row))


def _onset(reward: Track) -> int:
    """Where the rise began, going by the rows up to its middle."""
    middle = int((reward.values >= (reward.early + reward.late) / 2).argmax())
    clear = int((reward.scores > 5).argmax())
    return turning_point(reward.values[: max(middle, clear) + 1])
