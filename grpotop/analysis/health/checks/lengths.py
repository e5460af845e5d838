"""Checks on the mean length of the completions, in tokens."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Episode, Track, episode_to_report, lasting_severity
from grpotop.analysis.windows import trailing_median
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import median
from grpotop.model.terms import Role

# Both checks follow the median length over this many steps.
_WINDOW_STEPS = 9

# The starting length is the median of this many steps, which is also the fewest that the check needs.
_RUNAWAY_START_STEPS = 15
# Length has run away at this many times its start, if it has also grown by this many tokens.
_RUNAWAY_FACTOR = 2.5
_RUNAWAY_TOKENS = 50
# The runaway continues while length is at least this many times its start.
_STILL_LONG_FACTOR = 1.75
# The finding is dated from the last row at which length was at most this many times its start.
_MODEST_FACTOR = 1.5


@check(Kind.LENGTH_RUNAWAY, priority=45)
def length_runaway(evidence: Evidence) -> Iterator[Draft]:
    """Find completions that have grown several times longer. The finding goes away if reward then rises."""
    length = evidence.require(Role.LENGTH, called="completion length", steps=_RUNAWAY_START_STEPS)
    start_rows = min(length.window(_RUNAWAY_START_STEPS), len(length) // 2)
    start = median(length.values[:start_rows])
    typical = trailing_median(length.values, length.window(_WINDOW_STEPS))
    is_long = typical >= max(_RUNAWAY_FACTOR * start, start + _RUNAWAY_TOKENS)
    episodes = length.sustained(is_long, continues_while=typical >= _STILL_LONG_FACTOR * start)
    if not episodes or _is_growth_rewarded(evidence, episodes[-1]):
        return

    episode = episode_to_report(episodes)
    reached = episode.median_where(typical, is_long)
    modest_rows = np.flatnonzero(typical[: episode.first] <= _MODEST_FACTOR * start)
    if len(modest_rows):
        episode = episode.starting_at(int(modest_rows[-1]))
    message = f"Length grew from {number(start, 3)} to {number(reached, 3)} tokens"
    if evidence.reward_rose:
        message += ", and reward fell as it did"
    elif evidence.optional(Role.REWARD):
        message += " with no gain in reward"
    advice = Advice("Look for repetition in the samples.", told_by=(Witness.SAMPLES,))
    yield Draft.of(episode, lasting_severity(episodes), message, advice)


def _is_growth_rewarded(evidence: Evidence, episode: Episode) -> bool:
    """Tell whether reward rose over the run, and did not fall when the answers grew longer.

    Longer answers that earn more are the hoped-for result in a reasoning run, so they are not reported.
    """
    moment_of_growth = Episode(episode.track, episode.first, episode.first)
    may_be_learning = evidence.reward_rose or evidence.validation_rose or evidence.is_reward_filtered
    return may_be_learning and not evidence.reward_fell_with(moment_of_growth)


# Answers of at most this many tokens from the first step can be reported after this many steps.
_ONE_WORD_TOKENS = 3
_ONE_WORD_STEPS = 5
# A fall is looked for only after this many steps, and if length started at `_LEAST_START_TOKENS` or more.
_COLLAPSE_FEWEST_STEPS = 11
_LEAST_START_TOKENS = 10
# Length has collapsed when it is down to this share of its start.
_COLLAPSED_SHARE = 0.25
# The collapse continues while length is at most this share of its start.
_STILL_SHORT_SHARE = 0.4
# Once length is below that share, a median of only this many rows can confirm the collapse sooner.
_QUICK_ROWS = 3
# While reward rises, answers that keep this many tokens and this share of their start are merely concise.
_CONCISE_TOKENS = 16
_CONCISE_SHARE = 0.15


@check(Kind.LENGTH_COLLAPSE, priority=40)
def length_collapse(evidence: Evidence) -> Iterator[Draft]:
    """Find completions that have shrunk to a fraction of their length, or were always a word long."""
    length = evidence.require(Role.LENGTH, called="completion length", steps=_ONE_WORD_STEPS)
    start = length.peak_start_level
    began_as_one_word = 0 < start <= _ONE_WORD_TOKENS
    if began_as_one_word and length.late_mean <= _ONE_WORD_TOKENS:
        yield _one_word_answers(evidence, length)
        return
    if len(length) < length.window(_COLLAPSE_FEWEST_STEPS):
        raise evidence.too_few_rows()
    if start < _LEAST_START_TOKENS:
        return

    width = length.window(_WINDOW_STEPS)
    typical = trailing_median(length.values, width)
    lowest_typical = np.minimum(typical, trailing_median(length.values, _QUICK_ROWS))
    is_short = typical <= _STILL_SHORT_SHARE * start
    is_collapsed = is_short & (lowest_typical <= _COLLAPSED_SHARE * start)
    episodes = length.sustained(is_collapsed, continues_while=is_short)
    if not episodes:
        return

    episode = episode_to_report(episodes).backdated(width).from_first_where(length.values < start)
    severity = lasting_severity(episodes)
    message = f"Length fell from {number(start, 3)} to {number(episode.settled_level, 3)} tokens"
    is_merely_concise = episode.settled_level > max(_CONCISE_TOKENS, _CONCISE_SHARE * start)
    if is_merely_concise and evidence.reward_rose:
        severity = Severity.NOTE
        message += " while reward rose"
    advice = Advice("Read the samples: the policy may have stopped reasoning.", told_by=(Witness.SAMPLES,))
    yield Draft.of(episode, severity, message, advice)


def _one_word_answers(evidence: Evidence, length: Track) -> Draft:
    """Report answers that were always a few tokens long. That is only a note if reward rose anyway."""
    severity = Severity.WARNING
    if evidence.reward_rose:
        severity = Severity.NOTE
    message = (
        f"Answers have been about {number(length.all_rows.settled_level, 2)} tokens long from the first step"
    )
    advice = Advice(
        "Unless the task wants one word, the model is stopping at once. Check the chat template and the stop "
        "tokens."
    )
    return Draft.of(length.all_rows, severity, message, advice)
