"""The check for a reward that rises without the task being done."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.checks.components import is_penalty, never_scores
from grpotop.analysis.health.checks.validation import POINTS_TO_JUDGE_BY_NOISE, declines, validation_tracks
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import CLEAR_SLOPE, Track
from grpotop.analysis.noise import SIGNIFICANT
from grpotop.analysis.windows import first_true, turning_point
from grpotop.formatting import number, percent
from grpotop.interpret.vocabulary import names_form, names_the_outcome
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import Run
from grpotop.model.sample import Phrase
from grpotop.model.terms import Role

_FEWEST_STEPS = 20
_FEWEST_REPETITION_STEPS = 5
# A task score that rose and then fell is judged only once it has this many rows since its peak.
_FEWEST_ROWS_SINCE_PEAK = 20
# A score is suspect if it has lost this share of its early level.
_SUSPECT_LOSS = 0.25
# A component must lose this larger share if its name does not show that it scores the task, and no other
# single component accounts for the gain in reward.
_SUSPECT_LOSS_IF_UNSURE = 0.5
# A component is the "winner" if its share of the gain is between these limits. Noise can push it above 1.
_WINNER_LEAST_SHARE = 0.85
_WINNER_MOST_SHARE = 1.1
# A score is near its floor if it has ended at no more than this share of its best row.
_FLOOR_SHARE_OF_BEST = 0.15
# A score this low is near its floor too, since a success rate could reach 1. The exception is a score that is
# still at `_NEAR_BEST_SHARE` of its best row, which may simply have a small scale.
_FLOOR_SCORE = 0.05
_NEAR_BEST_SHARE = 0.8
# Repeated text is suspect once its share of the completions is up by this much.
_REPETITION_RISE = 0.4
# A phrase is preferred as evidence if completions that have it get this mean advantage.
_WELL_PAID_ADVANTAGE = 0.3

_ADVICE = Advice(
    "The policy may be earning reward without solving the task. Read the best-rewarded samples.",
    told_by=(Witness.SAMPLES,),
    spoils_checkpoints=True,
)


class _Suspicion(Struct, frozen=True):
    """A metric that should have risen with the reward and did not, or that rose and should not have."""

    track: Track
    description: str
    """What the metric did, as a clause that can follow "while", such as "accuracy stayed 0"."""
    peak_step: int | None = None
    """The step up to which the metric was still rising, or None if it never rose."""


class _Hack(Struct, frozen=True):
    """A suspicious metric, the stretch of the reward that rose meanwhile, and the step at which it began."""

    suspicion: _Suspicion
    reward: Track
    onset_step: int


@check(
    Kind.HACKING_SUSPECT,
    priority=90,
    companions={
        Kind.LENGTH_RUNAWAY,
        Kind.LENGTH_COLLAPSE,
        Kind.TRUNCATION_HIGH,
        Kind.TRUNCATION_RISING,
        Kind.DEAD_COMPONENT,
        Kind.EVAL_DECLINE,
        Kind.ENTROPY_COLLAPSE,
        Kind.DEGENERATE_TEXT,
    },
)
def hacking_suspect(evidence: Evidence) -> Iterator[Draft]:
    """Find a reward that rises while the task's score or validation does not, or while the text loops.

    The finding goes away if the task's score catches up.
    """
    reward = evidence.require(Role.REWARD, called="reward", steps=_FEWEST_STEPS)
    components = {}
    if evidence.run.roles.components or not _has_other_evidence(evidence):
        components = evidence.require_components(steps=_FEWEST_STEPS)
    hack = _hack_after_learning(reward, components) or _hack_throughout(evidence, reward, components)
    if hack is None:
        return

    track = hack.suspicion.track
    onset_row = min(track.row(hack.onset_step), len(track) - 1)
    episode = track.episode_from_row(onset_row)
    message = (
        f"Reward rose from {number(hack.reward.early_mean, 2)} to {number(hack.reward.late_mean, 2)} "
        f"while {hack.suspicion.description}{_length_remark(evidence)}"
    )
    draft = Draft.of(episode, Severity.WARNING, message, _ADVICE)
    yield _with_rewarded_phrase(draft, evidence.run)


def _has_other_evidence(evidence: Evidence) -> bool:
    """Tell whether validation scores or the completions' text could show a hack, without any components."""
    if any(len(track) >= POINTS_TO_JUDGE_BY_NOISE for track in validation_tracks(evidence).values()):
        return True
    return evidence.optional(Role.REPETITION, steps=_FEWEST_REPETITION_STEPS) is not None


def _hack_after_learning(reward: Track, components: Mapping[str, Track]) -> _Hack | None:
    """Find a task's score that rose honestly, and has fallen since its peak while reward went on rising."""
    for name, component in components.items():
        if not names_the_outcome(name) or component.peak_row is None:
            continue
        peak_step = component.step(component.peak_row)
        later_score = component.since(peak_step)
        later_reward = reward.since(peak_step)
        if min(len(later_score), len(later_reward)) < _FEWEST_ROWS_SINCE_PEAK:
            continue
        if later_reward.rose and _fell_significantly_by(later_score, _SUSPECT_LOSS):
            suspicion = _Suspicion(
                later_score, _fall_text(name, later_score.early_mean, later_score.late_mean)
            )
            return _Hack(suspicion, later_reward, later_reward.step(0))
    return None


def _hack_throughout(evidence: Evidence, reward: Track, components: Mapping[str, Track]) -> _Hack | None:
    """Find a reward that rose over the whole run while a component or validation fell, or text looped."""
    if not reward.rose:
        return None
    outcomes = [track for name, track in components.items() if names_the_outcome(name)]
    if any(_rose_above_floor(outcome) for outcome in outcomes):  # The task is being learnt.
        return None
    suspicion = (
        _component_left_behind(reward, components)
        or _fallen_validation_set(evidence)
        or _rising_repetition(evidence)
    )
    if suspicion is None:
        return None
    onset_step = _first_step_of_rise(reward)
    if suspicion.peak_step is not None:
        onset_step = max(onset_step, suspicion.peak_step + 1)
    return _Hack(suspicion, reward, onset_step)


def _component_left_behind(reward: Track, components: Mapping[str, Track]) -> _Suspicion | None:
    """Find a component that could be the task's score, and that fell or stayed near 0.

    The typical case is a format reward that makes all of the gain while accuracy stays at 0.
    """
    gains = {name: max(0.0, track.late_mean - track.early_mean) for name, track in components.items()}
    if not gains:
        return None
    leader = max(gains, key=lambda name: gains[name])
    winner = None
    if components[leader].rose and _accounts_for_the_gain(leader, gains, reward):
        winner = leader
    for name in _possible_task_scores(components):
        if name == leader and gains[name] > 0:
            # The component that gained most cannot be the one left behind.
            continue
        description = _describe_lack_of_progress(name, components[name], winner)
        if description:
            return _Suspicion(components[name], description)
    return None


def _accounts_for_the_gain(name: str, gains: Mapping[str, float], reward: Track) -> bool:
    """Tell whether the component `name` accounts for nearly all of the gain in reward.

    Components may be weighted or may overlap, so its gain is compared both with the sum of all components'
    gains and with the gain of the total reward. Either match is enough.
    """
    for total_gain in (sum(gains.values()), reward.late_mean - reward.early_mean):
        if total_gain and _WINNER_LEAST_SHARE < gains[name] / total_gain < _WINNER_MOST_SHARE:
            return True
    return False


def _possible_task_scores(components: Mapping[str, Track]) -> list[str]:
    """List the components that are named for the outcome, or else all but format rewards and penalties."""
    outcomes = [name for name in components if names_the_outcome(name)]
    if outcomes:
        return outcomes
    others = []
    for name, track in components.items():
        if not names_form(name) and not is_penalty(name, track):
            others.append(name)
    return others


def _describe_lack_of_progress(name: str, component: Track, winner: str | None) -> str | None:
    """Describe how a component fell or stayed near 0, or return None if it did neither.

    `winner` names the component that accounts for all of the gain, if one does. With no winner, a component
    that is not named for the outcome counts only if it fell a long way.
    """
    is_strong_evidence = names_the_outcome(name) or winner is not None
    least_loss = _SUSPECT_LOSS_IF_UNSURE
    if is_strong_evidence:
        least_loss = _SUSPECT_LOSS
    if _fell_significantly_by(component, least_loss):
        return _fall_text(name, component.early_mean, component.late_mean)
    if not is_strong_evidence:
        return None
    if not component.values.any():
        return f"{name} stayed 0"
    if never_scores(component):
        return f"{name} stayed near 0"
    if winner is not None and _is_near_floor(component):
        return f"{name} stayed near 0, as {winner} made the gain"
    return None


def _fallen_validation_set(evidence: Evidence) -> _Suspicion | None:
    """Find the validation set that fell most, provided that more than half of the sets fell.

    A minority of the sets may fall for reasons other than a hack.
    """
    fallen = [decline for decline in declines(evidence) if _is_down_by(decline.track, _SUSPECT_LOSS)]
    if len(fallen) <= len(validation_tracks(evidence)) / 2:
        return None
    worst = fallen[0]
    track = worst.track
    if track.peak_row is None:
        return _Suspicion(track, _fall_text(worst.name, track.early_mean, track.late_mean))
    return _Suspicion(track, _fall_text(worst.name, worst.high, track.late_mean), track.step(track.peak_row))


def _rising_repetition(evidence: Evidence) -> _Suspicion | None:
    """Find a large rise in the share of completions that repeat themselves."""
    repetition = evidence.optional(Role.REPETITION, steps=_FEWEST_REPETITION_STEPS)
    if repetition is None or repetition.late_mean < repetition.early_mean + _REPETITION_RISE:
        return None
    return _Suspicion(repetition, f"repeated text rose to {percent(repetition.late_mean, 2)}")


def _fell_significantly_by(score: Track, share: float) -> bool:
    """Tell whether a positive score has fallen beyond its noise, and by over `share` of its early level."""
    return score.fell and score.early_mean > 0 and _is_down_by(score, share)


def _is_down_by(score: Track, share: float) -> bool:
    """Tell whether a score's late mean is below its early mean by more than `share` of the early mean."""
    return score.late_mean < (1 - share) * score.early_mean


def _rose_above_floor(score: Track) -> bool:
    """Tell whether a score has a rising slope, and has ended above both its start and its floor."""
    has_risen = score.slope_scores[-1] > SIGNIFICANT and score.late_mean > score.early_mean
    return has_risen and not _is_near_floor(score)


def _is_near_floor(score: Track) -> bool:
    """Tell whether a score has ended near 0, compared with its own best row or with a full score of 1."""
    best = float(score.values.max())
    if score.late_mean <= _FLOOR_SHARE_OF_BEST * best:
        return True
    return score.late_mean <= _FLOOR_SCORE and score.late_mean < _NEAR_BEST_SHARE * best


def _first_step_of_rise(reward: Track) -> int:
    """Find the step at which reward began to rise.

    A plateau after the rise would distort the fit. So the fit stops once reward has both made half of its
    gain and shown a clear slope.
    """
    halfway = first_true(reward.values >= (reward.early_mean + reward.late_mean) / 2)
    clear = first_true(reward.slope_scores > CLEAR_SLOPE)
    return reward.step(turning_point(reward.values[: max(halfway, clear) + 1]))


def _fall_text(name: str, high: float, low: float) -> str:
    return f"{name} fell from {number(high, 2)} to {number(low, 2)}"


def _length_remark(evidence: Evidence) -> str:
    """Return a clause about any large change of length, since that is a common way to game a reward."""
    length = evidence.optional(Role.LENGTH)
    if length is None or length.early_mean <= 0:
        return ""
    if length.late_mean > 2 * length.early_mean:
        return " and length more than doubled"
    if length.late_mean < length.early_mean / 2:
        return " and length halved"
    return ""


def _with_rewarded_phrase(draft: Draft, run: Run) -> Draft:
    """Add to a draft the phrase that the reward seems to favour, if the completions have one."""
    phrase = rewarded_phrase(run)
    if phrase is None:
        return draft
    rise = f"from {percent(phrase.share_before, 2)} to {percent(phrase.share_after, 2)} of completions"
    return replace(draft, message=f"{draft.message}. “{phrase.text}” rose {rise}", pattern=phrase.pattern)


def rewarded_phrase(run: Run) -> Phrase | None:
    """Choose a phrase that became more common, preferably one whose completions get a high advantage.

    Failing that, any such phrase is accepted unless its advantage is negative.
    """
    if run.samples is None:
        return None
    risen = [phrase for phrase in run.samples.trends.phrases if phrase.share_after > phrase.share_before]
    return _first_with_advantage(risen, _WELL_PAID_ADVANTAGE) or _first_with_advantage(
        risen, least_advantage=0
    )


def _first_with_advantage(phrases: list[Phrase], least_advantage: float) -> Phrase | None:
    for phrase in phrases:
        advantage = phrase.advantage or 0
        if advantage >= least_advantage:
            return phrase
    return None
