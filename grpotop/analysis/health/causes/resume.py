"""A resume that lost the trained weights, or changed a setting for the worse."""

import numpy as np
from msgspec import Struct

from grpotop.analysis.comparison.settings import setting_text
from grpotop.analysis.health.case import Case
from grpotop.analysis.health.quoting import quoted
from grpotop.analysis.health.rule import RUIN, Suspect, rule
from grpotop.analysis.health.track import Track
from grpotop.analysis.noise import SIGNIFICANT, compare
from grpotop.analysis.relaunches import Relaunch
from grpotop.formatting import count, number
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.finding import Kind
from grpotop.model.series import Floats
from grpotop.model.terms import Role

# A metric is compared over this many steps on each side of a resume, and its noise is measured over three
# times as many.
_SIDE_STEPS = 10
_NOISE_SIDES = 3
_FEWEST_STEPS_AFTER = 3
# Reward has dropped if it has lost this share of its size. With a second sign, this many errors are enough.
_LEAST_LOSS = 0.1
_ERRORS_WITH_A_SECOND_SIGN = 2
# One component is a second sign if it drops by this many errors. There are several, hence the wider margin.
_ERRORS_OF_A_COMPONENT = 4
# Reward is back at its start if it has lost this share of what the run had gained.
_SHARE_OF_GAIN_LOST = 0.6
# KL has been reset if its first row is down to this share of a level that was at least this high.
_KL_SHARE_LEFT = 0.15
_LEAST_KL_TO_RESET = 2e-3
# A symptom that begins within this many steps of a changed setting is put down to it.
_STEPS_TO_TAKE_EFFECT = 10
_SETTINGS_IN_MESSAGE = 1
_MOST_SETTINGS_QUOTED = 6

_HARMS = RUIN - {Kind.SLOWDOWN, Kind.SATURATED_COMPONENT, Kind.REWARD_NOT_IMPROVING, Kind.HACKING_SUSPECT}


class _Shift(Struct, frozen=True):
    """A metric's means on the two sides of a resume."""

    track: Track
    before: float
    after: float
    z_score: float
    first_after: float

    def text(self, name: str) -> str:
        return f"{name} went from {number(self.before, 2)} before it to {number(self.after, 2)} after it."


class _Signs(Struct, frozen=True):
    """What the reward and the KL did at a resume."""

    reward: _Shift | None
    has_reward_dropped: bool
    kl_reset: _Shift | None
    """The KL's shift, if it went back to about 0."""
    lost_components: dict[str, _Shift]


@rule(
    RootCause.RESUME,
    symptoms={*RUIN, Kind.SAMPLER_MISMATCH},
    mimics=set(RootCause),
    warning=r"(?:missing|unexpected) keys|\bresum|\b(?:load|restor).*(?:checkpoint|adapter|optimizer)",
)
def resume(case: Case) -> Suspect | None:
    """Suspect the first resume at which something went wrong."""
    for relaunch in case.relaunches:
        has_rows_before = relaunch.step > case.first_step + case.slack
        suspect = _trouble_at(relaunch, case) if has_rows_before else None
        if suspect:
            return suspect
    return None


def _trouble_at(relaunch: Relaunch, case: Case) -> Suspect | None:
    signs = _signs_at(relaunch, case)
    other_evidence, other_metrics = _other_trouble_at(relaunch, case)
    if not (signs.has_reward_dropped or signs.kl_reset or other_evidence):
        return None

    evidence = [f"The run was resumed, and its first new row is at step {relaunch.step}."]
    if relaunch.changes:
        evidence.append(f"The resume changed {_changes_text(relaunch, _MOST_SETTINGS_QUOTED)}.")
    shift_evidence, shift_metrics = _evidence_of(signs, has_other_evidence=bool(other_evidence))
    message, advice = _what_went_wrong(relaunch, signs)
    return Suspect(
        step=relaunch.step,
        message=message,
        evidence=[*evidence, *shift_evidence, *other_evidence],
        advice=advice,
        metrics=[*case.metrics(Role.REWARD), *shift_metrics, *other_metrics],
        certainty=Certainty.SHOWN if signs.kl_reset and signs.has_reward_dropped else Certainty.LIKELY,
        spoils_checkpoints=signs.has_reward_dropped,
    )


def _evidence_of(signs: _Signs, *, has_other_evidence: bool) -> tuple[list[str], list[str]]:
    """Quote the signs, and name the metrics to chart. Components are quoted only if nothing else shows."""
    evidence = []
    if signs.reward and (signs.has_reward_dropped or signs.kl_reset):
        evidence.append(signs.reward.text("Reward"))
    kl = signs.kl_reset
    if kl:
        evidence.append(
            f"KL from the reference fell from {number(kl.before, 2)} to {number(kl.first_after, 2)}."
        )
        return evidence, [kl.track.metric]
    if has_other_evidence:
        return evidence, []
    evidence += [component.text(name) for name, component in signs.lost_components.items()]
    return evidence, [component.track.metric for component in signs.lost_components.values()]


def _signs_at(relaunch: Relaunch, case: Case) -> _Signs:
    kl = _shift_at(relaunch.step, case.track(Role.KL))
    if kl and (kl.before < _LEAST_KL_TO_RESET or kl.first_after > _KL_SHARE_LEFT * kl.before):
        kl = None
    lost_components = {}
    for name, track in case.components.items():
        shift = _shift_at(relaunch.step, track)
        if shift and len(case.components) > 1 and _has_dropped(shift, _ERRORS_OF_A_COMPONENT):
            lost_components[name] = shift

    reward = _shift_at(relaunch.step, case.track(Role.REWARD))
    has_second_sign = kl or lost_components or relaunch.changes
    needed_errors = _ERRORS_WITH_A_SECOND_SIGN if has_second_sign else SIGNIFICANT
    return _Signs(reward, reward is not None and _has_dropped(reward, needed_errors), kl, lost_components)


def _what_went_wrong(relaunch: Relaunch, signs: _Signs) -> tuple[str, str]:
    """Choose the message and the advice that fit the signs."""
    is_back_at_start = signs.reward is not None and _is_back_at_start(signs.reward)
    is_surely_lost = signs.kl_reset is not None and signs.has_reward_dropped
    if relaunch.changes and not is_surely_lost:
        return (
            f"The run went wrong when a resume changed {_changes_text(relaunch, _SETTINGS_IN_MESSAGE)}",
            "Put back what was changed, unless you meant this to happen.",
        )
    if is_surely_lost or (is_back_at_start and (signs.kl_reset or signs.has_reward_dropped)):
        return (
            "The resume did not load the trained weights",
            "Check that it loads the checkpoint's weights, and its adapter if it has one.",
        )
    if signs.kl_reset:
        return (
            "The resume lost the trained weights, or made them the reference",
            "Check that the policy is loaded from the checkpoint, and the reference from the first model.",
        )
    return (
        "The run went wrong at a resume",
        "Compare the two launches' settings, code and data, and see that the optimiser's state was loaded.",
    )


def _shift_at(step: int, track: Track | None) -> _Shift | None:
    """Compare a track on the two sides of a step. Return None if either side is too short."""
    if track is None:
        return None
    row = track.row(step)
    width = max(1, round(_SIDE_STEPS / track.logging_interval))
    before = track.values[max(0, row - _NOISE_SIDES * width) : row]
    after = track.values[row : row + _NOISE_SIDES * width]
    if len(before) < 2 or len(after) * track.logging_interval < _FEWEST_STEPS_AFTER:
        return None
    z_score = compare(before[-width:], after[:width], _noise_on_both_sides(before, after))
    return _Shift(track, float(before[-width:].mean()), float(after[:width].mean()), z_score, float(after[0]))


def _noise_on_both_sides(before: Floats, after: Floats) -> float:
    """Estimate the noise of one row, leaving out the jump between two stretches and the trend within each."""
    changes = [np.diff(side) for side in (before, after) if len(side) > 1]
    scatter = np.concatenate([side - side.mean() if len(side) > 2 else side for side in changes])
    return float(np.sqrt(np.mean(scatter**2) / 2))


def _has_dropped(reward: _Shift, needed_errors: float) -> bool:
    return reward.z_score <= -needed_errors and reward.before - reward.after >= _LEAST_LOSS * abs(
        reward.before
    )


def _is_back_at_start(reward: _Shift) -> bool:
    """Tell whether reward lost most of what the run had gained, but not far more than that."""
    gain = reward.before - reward.track.early_mean
    loss = reward.before - reward.after
    return gain > 0 and _SHARE_OF_GAIN_LOST * gain <= loss <= gain / _SHARE_OF_GAIN_LOST


def _changes_text(relaunch: Relaunch, most_settings: int) -> str:
    """List the first few changes, as in "temperature from 1 to 2.5, and 3 more settings"."""
    changes = []
    for name, (old, new) in list(relaunch.changes.items())[:most_settings]:
        changes.append(f"{name} from {setting_text(old)} to {setting_text(new)}")
    if len(relaunch.changes) > most_settings:
        changes.append(count(len(relaunch.changes) - most_settings, "more setting"))
    return ", and ".join(changes)


def _other_trouble_at(relaunch: Relaunch, case: Case) -> tuple[list[str | None], list[str]]:
    """Gather the evidence and the metrics of any other cause or symptom that began with a resume."""
    for suspect in case.suspects.values():
        if abs(suspect.step - relaunch.step) <= case.slack:
            # A cause that is only likely may be an effect of the resume, so only its evidence is given.
            verdict = f"{suspect.message}." if suspect.certainty is Certainty.SHOWN else None
            return [verdict, *suspect.evidence[:1]], list(suspect.metrics)
    steps_allowed = _STEPS_TO_TAKE_EFFECT if relaunch.changes else case.slack
    symptoms = []
    for kind in Kind:
        symptom = case.alarm(kind) if kind in _HARMS else None
        if symptom and -case.slack <= symptom.start_step - relaunch.step <= steps_allowed:
            symptoms.append(symptom)
    return [quoted(symptom) for symptom in symptoms[:2]], [symptom.metric for symptom in symptoms[:2]]
