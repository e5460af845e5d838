"""Checks on the optimiser's numbers. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import Evidence, SkippedError, Track, with_lead
from grpotop.analysis.health.windows import Episode, delayed, episodes, trailing_median
from grpotop.analysis.knobs import name_of
from grpotop.formatting import count, number
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.series import Floats, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Components are left out: one is NaN whenever its function applies to no sample.
_MUST_BE_FINITE = (Role.LOSS, Role.GRAD_NORM, Role.KL, Role.REWARD, Role.ENTROPY)
_HARM = -3  # Standard errors by which reward must fall.


def non_finite(evidence: Evidence) -> Iterator[Draft]:
    run = evidence.run
    names = [run.roles.names[role] for role in _MUST_BE_FINITE if evidence.has(role)]
    if not names:
        raise SkippedError("no loss, gradient norm, KL or reward is logged")
    rows = {name: bad for name in names if len(bad := np.flatnonzero(~np.isfinite(run.metrics[name].values)))}
    if not rows:
        return
    steps = {name: run.metrics[name].steps[bad] for name, bad in rows.items()}
    first = min(steps, key=lambda name: steps[name][0])
    start, end = int(steps[first][0]), int(max(found[-1] for found in steps.values()))
    active = any(bad[-1] >= len(run.metrics[name]) - 3 for name, bad in rows.items())
    roles, is_rare = set(map(run.roles.role_of, rows)), len(rows[first]) < 10 + len(run.metrics[first]) / 50
    is_rare &= 2 * len(rows[first]) < len(run.metrics[first])
    # In fp16, the loss scaler finds its range by overflowing now and then, and skips those steps.
    if roles == {Role.GRAD_NORM} and run_setting(run, Knob.FP16) is True and is_rare:
        severity, advice = Severity.NOTE, Advice("The fp16 loss scaler skips such steps. A few are harmless.")
    elif evidence.has(Role.GRAD_NORM) and roles.isdisjoint((Role.LOSS, Role.GRAD_NORM)):
        severity = Severity.WARNING
        advice = Advice(
            "The loss and the gradient are finite, so the weights are not harmed. Look for an overflow, or "
            "an empty mask, where this value is computed."
        )
    else:
        severity = Severity.CRITICAL if active else Severity.WARNING
        text = "Check the samples for gibberish." if active else "It has passed, but see how reward went on."
        from_start = rows[first][0] == 0
        text = "Check the precision, the attention kernel and the reward's values." if from_start else text
        advice = Advice(
            text,
            () if from_start else (Knob.LEARNING_RATE,),
            use=(Knob.BF16,),
            not_higher=(Knob.LEARNING_RATE,),
            goes_back=active,
        )
    others = [name for name in rows if name != first]
    message = (
        f"{first} is {number(run.metrics[first].values[rows[first][0]])} at step {start}, and not finite in "
        f"{len(rows[first])} of {len(run.metrics[first])} rows"
    ) + (f"; so is {', '.join(others)}" if others else "")
    yield Draft(Finding(Kind.NON_FINITE, severity, first, start, end, active, message, ""), advice)


def kl_blowup(evidence: Evidence) -> Iterator[Draft]:
    kl = evidence.track(Role.KL, 1, "KL")
    floor = 50 if kl.metric == trainer_of(evidence.run).summed_kl else 0.5
    found = [
        _kl_from_start(kl, floor),
        _kl_level(evidence, kl, floor),
        _kl_spikes(kl.metric, evidence.run.metrics[kl.metric].finite(), floor),
    ]
    if any(found):
        yield max(filter(None, found), key=lambda draft: draft.finding.severity)
    elif len(kl) < kl.rows(9):
        raise evidence.too_few()


def _kl_from_start(kl: Track, floor: float) -> Draft | None:
    """Before the first update, the policy is the reference."""
    opening = float(kl.values[:3].min())
    if kl.step(0) > 2 * kl.logging_interval or opening < 4 * floor:
        return None
    is_high = np.append(trailing_median(kl.values, 3)[2:] >= floor, False)
    return kl.finding(
        Kind.KL_BLOWUP,
        Severity.WARNING,
        Episode(0, min(len(kl) - 1, int(is_high.argmin()) + 1)),
        f"KL is {number(float(np.median(kl.values[:3])), 2)} from the first step, where it should be about 0",
        Advice(
            "The reference is not the model that training began with. Check its weights, its precision, and "
            "whether an adapter is switched off for it.",
            not_higher=(Knob.KL_WEIGHT, Knob.LEARNING_RATE),
        ),
    )


def _kl_level(evidence: Evidence, kl: Track, floor: float) -> Draft | None:
    width, lag = kl.rows(5), kl.rows(9)
    level, usual = trailing_median(kl.values, width), delayed(trailing_median(kl.values, kl.rows(21)), lag)
    sudden = (level >= floor) & (level >= 10 * np.fmin(usual, delayed(level, lag))) & ~(usual >= level / 5)
    vast = (level >= 10 * floor) & (level >= 10 * min(kl.start, float(kl.values[0])))
    slow_level = trailing_median(kl.values, kl.rows(15))
    if not (found := episodes(sudden | vast, np.fmax(level, slow_level) >= floor / 2)):
        return None
    shifts = {
        one: evidence.reward_shift(kl.step(one.first - width + 1), kl.step(one.last)) or 0 for one in found
    }
    episode = min(found, key=lambda one: (shifts[one] > _HARM, -level[one.first : one.last + 1].max()))
    levels = level[episode.first : episode.last + 1]
    peak, harmed, helped = float(levels.max()), shifts[episode] <= _HARM, shifts[episode] >= -_HARM
    if harmed:
        severity = Severity.CRITICAL if kl.is_current(episode) else Severity.WARNING
    else:
        is_high = peak >= 4 * floor and (not helped or level[-1] >= 4 * floor)
        severity = Severity.WARNING if is_high else Severity.NOTE
    if severity is Severity.NOTE:  # A harmless jump is over once most of it has gone.
        high = np.flatnonzero(slow_level[: episode.last + 1] >= peak / 4)
        episode = Episode(episode.first, max(episode.first, int(high.max(initial=0))))
    effect = ", and reward fell" if harmed else ", and reward went on rising" if helped else ""
    was = float(np.median(kl.values[max(0, episode.first - 30) : max(1, episode.first - width + 1)]))
    reached, episode = float(np.median(levels[levels >= peak / 3])), with_lead(episode, width)
    message = f"KL jumped from {number(was, 2)} to {number(reached, 2)} around step {kl.step(episode.first)}"
    if reached < 2 * was:  # It was high long before it passed the test.
        episode = Episode(int((kl.values >= reached / 2).argmax()), episode.last)
        message = f"KL has been about {number(reached, 2)} since step {kl.step(episode.first)}"
    return kl.finding(
        Kind.KL_BLOWUP,
        severity,
        episode,
        message + effect,
        Advice("The policy has moved far from the reference.", (Knob.LEARNING_RATE,), (Knob.KL_WEIGHT,))
        if severity > Severity.NOTE
        else Advice("The policy has moved away from the reference. That matters only if reward suffers."),
    )


def _kl_spikes(metric: str, kl: Series, floor: float) -> Draft | None:
    """On the rows as logged, since a spike can be one step long."""
    spikes = np.flatnonzero(kl.values >= 200 * floor)
    if len(spikes) < 3 and kl.values.max() < 20_000 * floor:
        return None
    top, usual = int(kl.values.argmax()), float(np.median(kl.values[:: len(kl) // 2048 + 1]))
    message = (
        f"KL reached {number(kl.values[top], 2)} at step {kl.steps[top]}, where {number(usual, 2)} is usual"
    )
    message += f", and passed {number(200 * floor)} in {count(len(spikes), 'row')}" if len(spikes) > 1 else ""
    start, end, active = int(kl.steps[spikes[0]]), int(kl.steps[spikes[-1]]), bool(spikes[-1] >= len(kl) - 10)
    return Draft(
        Finding(Kind.KL_BLOWUP, Severity.WARNING, metric, start, end, active, message, ""),
        Advice(
            "A few tokens overflow the KL estimator, and such a step follows the penalty and not the reward. "
            "Clamp the log-ratio, or drop the penalty.",
            not_higher=(Knob.KL_WEIGHT, Knob.LEARNING_RATE),
        ),
    )


def grad_spike(evidence: Evidence) -> Iterator[Draft]:
    metric = evidence.track(Role.GRAD_NORM, 9, "gradient norm").metric
    norms = evidence.run.metrics[metric].finite()  # Unreduced, as a spike can be one step long.
    usual = _usual_norms(norms.values)
    spikes = np.flatnonzero(norms.values > 10 * usual)
    if not len(spikes):
        return
    top, sizes = spikes[norms.values[spikes].argmax()], norms.values[spikes] / usual[spikes]
    start, end, top_step = int(norms.steps[spikes[0]]), int(norms.steps[spikes[-1]]), int(norms.steps[top])
    shifts = [evidence.reward_shift(step) for step in {start, top_step}]
    harmed = any(shift is not None and shift <= _HARM - 1 for shift in shifts)
    is_grave = (
        (len(spikes) >= 5 and spikes[-5] >= len(norms) - 20)
        or sizes.max() >= 1e4
        or (sizes >= 1e3).sum() >= 3
    )
    what = "One gradient spike" if len(spikes) == 1 else f"{len(spikes)} gradient spikes, the largest"
    is_harmless = None not in shifts and not is_grave and sizes.max() < 300
    effect = "; reward fell after it" if harmed else ", which did no harm" if is_harmless else ""
    severity = Severity.WARNING if harmed or is_grave else Severity.NOTE
    message = f"{what} of {number(norms.values[top], 3)} at step {top_step}{effect}"
    yield Draft(
        Finding(
            Kind.GRAD_SPIKE, severity, metric, start, end, bool(spikes[-1] >= len(norms) - 10), message, ""
        ),
        Advice(
            f"The norm is usually under {number(usual[top], 2)}, and is logged before "
            f"{name_of(evidence.run, Knob.GRAD_CLIP)} applies.",
            lower=(Knob.LEARNING_RATE,) if severity > Severity.NOTE else (),
        ),
    )


def _usual_norms(norms: Floats) -> Floats:
    """For each row, the 90th percentile of those before. The median would be that of steps with no signal.

    Spikes that come often must not become the usual, so those far above the median are left out of it.
    """
    usual = np.full(len(norms), np.inf)
    row = 7
    while row < len(norms):
        earlier = norms[: row : row // 512 + 1]
        earlier = np.sort(earlier[earlier > 0])
        following = row + max(2, row // 4)
        if len(earlier) >= 5:
            earlier = earlier[earlier < max(1e4, 1e3 * earlier[len(earlier) // 2])]
            usual[row:following] = earlier[int(0.9 * len(earlier))]
        row = following
    # The first rows have none before them, so they are judged by those after, and only for what is vast.
    if len(norms) > 7:
        usual[:7] = np.where(norms[:7] > 1e3 * max(1, usual[7]), usual[7], np.inf)
    return usual
