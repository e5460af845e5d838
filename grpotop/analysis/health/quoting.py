"""Sentences of evidence that several rules share. Each is None if the run lacks what it would quote."""

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.check import Draft
from grpotop.analysis.health.track import Track
from grpotop.formatting import number, percent
from grpotop.model.audit import Tally
from grpotop.model.terms import Role


def quoted(symptom: Draft | None) -> str | None:
    """Quote a symptom's own message as a sentence."""
    return f"{symptom.message}." if symptom else None


def from_to(track: Track) -> str:
    """Give a track's early and late levels, as in "from 0.26 to 0.7"."""
    return f"from {number(track.early_mean, 2)} to {number(track.late_mean, 2)}"


def fraction_text(tally: Tally) -> str:
    """Write a tally as in "105 of 181 (58%)"."""
    return f"{tally.count:,} of {tally.of:,} ({percent(tally.share, 2) if tally.share < 1 else '100%'})"


def flat_reward_text(case: Case, since_step: int = 0) -> str | None:
    """Say that reward has gone nowhere since a step, if that is so."""
    reward = case.track(Role.REWARD)
    if reward is None:
        return None
    reward = reward.since(since_step)
    if len(reward) < 2 or reward.has_gained or reward.fell:
        return None
    return f"Reward has stayed at about {number(reward.all_rows.mean, 2)}."
