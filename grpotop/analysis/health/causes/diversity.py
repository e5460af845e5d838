"""Groups whose answers are copies of each other, and so give little to choose between."""

import math

import numpy as np

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.difficulty import Difficulty, difficulty_of, went_flat_at_once
from grpotop.analysis.health.flat_groups import flatness, share_of_flat_groups
from grpotop.analysis.health.quoting import quoted
from grpotop.analysis.health.rule import NO_LEARNING, Suspect, rule
from grpotop.analysis.health.track import Track
from grpotop.analysis.windows import trailing_mean
from grpotop.formatting import number, percent
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.finding import Kind
from grpotop.model.series import EMPTY
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Sampling is nearly greedy if one of these settings is above 0 and at most this. A temperature may also be 0.
_GREEDY_SETTINGS = {Knob.TEMPERATURE: 0.35, Knob.TOP_K: 2, Knob.TOP_P: 0.35}
# Such a setting is blamed once this share of the groups score alike, over this many steps.
_FLAT_SHARE = 0.35
_WINDOW_STEPS = 9

# If each answer is sampled once and used twice, half of them are duplicates.
_DUPLICATE_SHARE = 0.45
# Short answers repeat by chance. These many nats for a whole answer, or else tokens, make that unlikely.
_NATS_OF_A_VARIED_ANSWER = 3
_TOKENS_OF_A_VARIED_ANSWER = 30
# The start of a run is its first this many steps. Later on, a policy that has learnt may rightly repeat
# itself.
_START_STEPS = 10

# Token counts share a factor by chance about once in this many runs, at the fewest rows that are accepted.
_ODDS_AGAINST_A_SHARED_FACTOR = 4000
# Cut-off answers all have one length, so this share of them rules the test on token counts out.
_MOST_TRUNCATION = 0.5
# Prompts differ in difficulty, but hardly ever so much that this share of groups are flat at a middling
# reward.
_NEARLY_ALL_FLAT = 0.95
# Groups differ from each other if the rewards between these quantiles span this share of a full score.
_USUAL_RANGE = (0.1, 0.9)
_LEAST_RANGE = 0.15

_LARGEST_SMALL_GROUP = 2

_CHECK_THE_SEEDS = (
    "Give each sample, and each rank, its own seed. Check too that the sampler really gets $TEMPERATURE, "
    "since a model's own defaults can replace it."
)


@rule(
    RootCause.NO_DIVERSITY,
    symptoms={*NO_LEARNING, Kind.ENTROPY_COLLAPSE, Kind.KL_BLOWUP, Kind.GRAD_SPIKE, Kind.REWARD_COLLAPSE},
    mimics={RootCause.LEARNING_RATE_HIGH, RootCause.NOT_UPDATING, RootCause.TOO_HARD, RootCause.TOO_EASY},
    warning=r"generation_config|do_sample|temperature|greedy",
)
def no_diversity(case: Case) -> Suspect | None:
    """Suspect sampling that gives a group the same answer several times."""
    return (
        _greedy_setting(case)
        or _duplicates_in_dumps(case)
        or _token_counts_share_a_factor(case)
        or _small_groups(case)
        or _flat_at_a_middling_reward(case)
    )


def _greedy_setting(case: Case) -> Suspect | None:
    """Suspect a setting for nearly greedy sampling, if groups do score alike or hold copies."""
    knob = next((knob for knob in _GREEDY_SETTINGS if _is_greedy(case, knob)), None)
    if knob is None:
        return None
    first_step = case.set_since(knob)
    duplicates = _duplicates(case).since(first_step)
    flat = _flat_groups(case).since(first_step)
    no_signal = case.alarm(Kind.ZERO_ADVANTAGE)
    if _highest_level(duplicates) >= _DUPLICATE_SHARE:
        effect, metric = _duplicates_text(duplicates.all_rows.mean), duplicates.metric
    elif no_signal:
        effect, metric = f"{no_signal.message}.", no_signal.metric
    elif _highest_level(flat) >= _FLAT_SHARE:
        effect, metric = f"Up to {percent(_highest_level(flat), 2)} of groups had equal rewards.", flat.metric
    else:
        return None
    return Suspect(
        step=first_step,
        message="Sampling is nearly greedy, so a group's answers are much the same",
        evidence=[f"{case.setting_text(knob)}.", effect],
        advice=f"Raise ${knob.name}. Most recipes sample freely, at a temperature of about 1.",
        metrics=[metric, *case.metrics(Role.ENTROPY, Role.REWARD)],
    )


def _is_greedy(case: Case, knob: Knob) -> bool:
    value = case.setting(knob)
    if value is None:
        return False
    return 0 < value <= _GREEDY_SETTINGS[knob] or (value == 0 and knob is Knob.TEMPERATURE)


def _duplicates(case: Case) -> Track:
    return case.track(Role.DUPLICATES) or Track.of("", EMPTY)


def _flat_groups(case: Case) -> Track:
    groups = share_of_flat_groups(case.run)
    return Track.of(groups.metric, groups.series) if groups else Track.of("", EMPTY)


def _highest_level(shares: Track) -> float:
    """Return the highest mean of a window of shares, or 0 if there are too few."""
    width = shares.window(_WINDOW_STEPS)
    if len(shares) < width:
        return 0.0
    return float(np.nanmax(trailing_mean(shares.values, width)))


def _duplicates_text(share: float) -> str:
    return f"{percent(share, 2)} of the dumped answers are identical to another in their group."


def _duplicates_in_dumps(case: Case) -> Suspect | None:
    """Suspect copies that were there from the start, among answers too varied to repeat by chance."""
    duplicates = _duplicates(case)
    if len(duplicates) < 2 or not _are_answers_varied(case):
        return None
    at_start = duplicates.values[: max(2, duplicates.row(duplicates.step(0) + _START_STEPS))]
    if at_start.min() < _DUPLICATE_SHARE:
        return None
    temperature = case.setting(Knob.TEMPERATURE)
    return Suspect(
        step=case.first_step,
        message="A group's answers are copies of each other",
        evidence=[
            _duplicates_text(duplicates.all_rows.mean),
            None
            if temperature is None
            else f"{case.setting_text(Knob.TEMPERATURE)}, which does not explain that.",
        ],
        advice=_CHECK_THE_SEEDS,
        metrics=[duplicates.metric, _flat_groups(case).metric, *case.metrics(Role.REWARD)],
        certainty=Certainty.SHOWN,
    )


def _are_answers_varied(case: Case) -> bool:
    """Tell whether the model's first answers were long or uncertain enough not to repeat by chance."""
    length = case.track(Role.LENGTH)
    entropy = case.track(Role.ENTROPY)
    if length is None:
        return False
    if length.start_level >= _TOKENS_OF_A_VARIED_ANSWER:
        return True
    return entropy is not None and entropy.start_level * length.start_level >= _NATS_OF_A_VARIED_ANSWER


def _token_counts_share_a_factor(case: Case) -> Suspect | None:
    """Suspect copies if every count of tokens is a multiple of some part of the group size.

    If each answer is used four times, every step has a multiple of four tokens. This needs no dumps.
    """
    tokens = case.track(Role.TOKENS)
    group_size = case.setting(Knob.GROUP_SIZE)
    truncation = case.track(Role.TRUNCATION)
    if tokens is None or not group_size or (tokens.values % 1).any() or tokens.values.max() > 2**53:
        return None
    if truncation is not None and truncation.all_rows.mean >= _MOST_TRUNCATION:
        return None
    factor = math.gcd(*tokens.values.astype(np.int64).tolist())
    is_rounded = factor % 5 == 0  # A log that keeps four digits makes multiples of ten.
    if factor < 2 or is_rounded or group_size % factor:
        return None
    different_counts = len(np.unique(np.diff(tokens.values)))
    flat = _flat_groups(case)
    if different_counts * math.log(factor) < math.log(_ODDS_AGAINST_A_SHARED_FACTOR) or not flat.values.any():
        return None
    return Suspect(
        step=case.first_step,
        message="A group's answers are copies of each other",
        evidence=[
            f"{tokens.metric} is a multiple of {factor} in all {len(tokens)} rows, as it is when each "
            f"answer is used {factor} times.",
            f"{percent(flat.all_rows.mean, 2)} of groups had equal rewards.",
        ],
        advice=f"Turn on $SAMPLES to see the copies. {_CHECK_THE_SEEDS}",
        metrics=[flat.metric, *case.metrics(Role.REWARD)],
    )


def _small_groups(case: Case) -> Suspect | None:
    no_signal = case.alarm(Kind.ZERO_ADVANTAGE)
    group_size = case.setting(Knob.GROUP_SIZE)
    if no_signal is None or group_size is None or group_size > _LARGEST_SMALL_GROUP:
        return None
    if difficulty_of(case.run, no_signal.start_step, no_signal.end_step) is not Difficulty.UNKNOWN:
        return None
    return Suspect(
        step=no_signal.start_step,
        message="The groups are too small to hold both good and bad answers",
        evidence=[f"{case.setting_text(Knob.GROUP_SIZE)}.", quoted(no_signal)],
        advice="Raise $GROUP_SIZE. Most recipes use 8 or more.",
        metrics=[no_signal.metric, *case.metrics(Role.REWARD)],
        rests_on=Kind.ZERO_ADVANTAGE,
    )


def _flat_at_a_middling_reward(case: Case) -> Suspect | None:
    """Suspect copies if groups were flat from the start or became so at once, though only some are right."""
    no_signal = case.alarm(Kind.ZERO_ADVANTAGE)
    reward = case.track(Role.REWARD)
    if no_signal is None or reward is None:
        return None
    first_step = no_signal.start_step
    if case.is_from_the_start(first_step):
        if len(_duplicates(case)):
            return None  # The dumps would have shown any copies.
    elif not went_flat_at_once(case.run, first_step):
        return None
    reward = reward.since(first_step)
    flat = Track.of("", flatness(case.run).series).since(first_step)
    if not len(reward) or reward.has_gained or flat.values.mean() < _NEARLY_ALL_FLAT:
        return None
    lowest, highest = np.quantile(reward.values, _USUAL_RANGE)
    if highest - lowest < _LEAST_RANGE * max(1, abs(highest)):
        return None  # The groups are all wrong, or all right.
    return Suspect(
        step=no_signal.start_step,
        message="A group's answers are probably copies of each other",
        evidence=[
            quoted(no_signal),
            f"Yet groups differ from each other: reward ranged from {number(reward.values.min(), 2)} to "
            f"{number(reward.values.max(), 2)}.",
        ],
        advice=f"The dumps of $SAMPLES show whether they are. {_CHECK_THE_SEEDS}",
        metrics=[no_signal.metric, reward.metric],
        rests_on=Kind.ZERO_ADVANTAGE,
    )
