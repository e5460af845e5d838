"""Limits on length that cut off sound answers, or the prompts."""

import re

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.check import Draft
from grpotop.analysis.health.quoting import quoted
from grpotop.analysis.health.rule import LONG_ANSWERS, NO_LEARNING, Suspect, rule
from grpotop.analysis.knobs import own_setting, setting_name
from grpotop.formatting import number, percent
from grpotop.interpret.lengths import length_cap as cap_of
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.ending import Cause
from grpotop.model.finding import Kind
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Text is no longer sound at this entropy, in nats for each token. Fluent models stay below 2.
_ENTROPY_OF_NONSENSE = 2.5
# If more than this share of the answers are cut off, none is known to be able to end.
_NEVER_ENDING_SHARE = 0.99
# Being cut off costs reward if their changes from row to row have a correlation of at most this.
_COSTS_REWARD = -0.2
# From this share, the cap can explain why a run does not learn.
_CRIPPLING_SHARE = 0.35
_SIGNS_OF_UNSOUND_TEXT = (Kind.DEGENERATE_TEXT, Kind.ENTROPY_EXPLOSION, Kind.NON_FINITE)
_SIGNS_OF_A_BAD_TURN = (Kind.REWARD_COLLAPSE, Kind.KL_BLOWUP, Kind.HACKING_SUSPECT, Kind.LENGTH_RUNAWAY)


@rule(
    RootCause.LENGTH_CAP,
    symptoms={*LONG_ANSWERS, *NO_LEARNING, Kind.NO_GRADIENT, Kind.LENGTH_COLLAPSE},
    mimics={RootCause.NOT_UPDATING, RootCause.SCORER, RootCause.TOO_HARD},
)
def length_cap(case: Case) -> Suspect | None:
    """Suspect the cap if many answers are cut off, and nothing shows those answers to have gone wrong."""
    cut_off = case.alarm(Kind.TRUNCATION_HIGH)
    if cut_off is None or not _are_answers_sound(case, cut_off):
        return None
    cap = cap_of(case.run)
    cap_text = None
    if cap:
        cap_text = f"The logged length goes no higher than {number(cap.tokens)} tokens."
        if not cap.inferred:
            cap_text = f"{case.setting_text(Knob.LENGTH_CAP)}."
    masking_text = None
    if own_setting(case.run, Knob.MASK_TRUNCATED):
        masking_text = (
            f"{setting_name(case.run, Knob.MASK_TRUNCATED)} is on, so those answers give no gradient."
        )
    return Suspect(
        step=cut_off.start_step,
        message="The length cap cuts answers off before they finish",
        evidence=[quoted(cut_off), cap_text, masking_text],
        advice=_advice_on_the_cap(case, cut_off),
        metrics=[cut_off.metric, *case.metrics(Role.LENGTH, Role.REWARD)],
        rests_on=Kind.TRUNCATION_HIGH,
        until_step=None if cut_off.active else cut_off.end_step,
        is_mild=_leaves_room_to_learn(case),
    )


def _leaves_room_to_learn(case: Case) -> bool:
    """Tell whether enough answers get through for the cap to be no reason for a lack of progress."""
    truncation = case.track(Role.TRUNCATION)
    if truncation is not None and truncation.all_rows.mean < _CRIPPLING_SHARE:
        return True
    return case.task_score is not None and case.task_score.rose


def _are_answers_sound(case: Case, cut_off: Draft) -> bool:
    """Tell whether the answers that reach the cap are ones that the user would want to be longer.

    They are if the cap was too low for the model from the start, or if they grew as the task was learnt.
    """
    unsound = case.alarm(*_SIGNS_OF_UNSOUND_TEXT)
    if unsound and (unsound.active or unsound.start_step <= cut_off.start_step + case.slack):
        return False
    entropy = case.track(Role.ENTROPY)
    if entropy is not None and entropy.start_level >= _ENTROPY_OF_NONSENSE:
        return False
    if case.is_from_the_start(cut_off.start_step) or case.set_since(Knob.LENGTH_CAP) > case.first_step:
        return True
    if unsound or case.alarm(*_SIGNS_OF_A_BAD_TURN):
        return False
    if case.evidence.validation_rose:
        return True
    # Answers that grow because length is paid for lose nothing by being cut off, whereas sound ones do.
    task = case.task_score
    return (
        task is not None
        and task.rose
        and task.moves_with(case.evidence.track(cut_off.metric)) <= _COSTS_REWARD
    )


def _advice_on_the_cap(case: Case, cut_off: Draft) -> str:
    ending = case.run.ending
    if ending and ending.cause in (Cause.GPU_OOM, Cause.HOST_OOM):
        return (
            "The job ran out of memory, so a longer cap will not fit. Ask for shorter answers, or penalise "
            "long ones."
        )
    if not cut_off.active:
        return "Fewer are cut off now. If you do not want the cap to teach short answers, raise $LENGTH_CAP."
    advice = "Raise $LENGTH_CAP, or ask for shorter answers."
    truncation = case.track(Role.TRUNCATION)
    has_dumps = case.run.samples is not None and bool(case.run.samples.steps)
    if truncation is not None and truncation.all_rows.mean > _NEVER_ENDING_SHARE and not has_dumps:
        advice += (
            " Hardly any answer has ended, which a wrong end token causes too. $SAMPLES would show which "
            "it is."
        )
    return advice


# Prompts are being cut if this share of them have exactly the greatest length that is allowed.
_SHARE_AT_THE_LIMIT = 0.1
# Where the limit is not known, the longest prompt must have had one length for this many rows.
_FEWEST_ROWS_AT_ONE_LENGTH = 5
_PROMPT_TOO_LONG = r"(?:prompt|input).{0,60}(?:too long|exceed|truncat)|truncat.{0,40}prompt"
# A warning of that sort is a diagnosis by itself once it has come this many times for each step.
_WARNINGS_PER_STEP = 1
_FEWEST_WARNINGS = 5

_MAKE_ROOM_FOR_PROMPTS = (
    "Raise $PROMPT_CAP and the sampler's context, or filter the long prompts out of the data."
)


@rule(
    RootCause.PROMPTS_CUT,
    symptoms={Kind.REWARD_NOT_IMPROVING, Kind.ZERO_ADVANTAGE},
    mimics={RootCause.TOO_HARD},
    warning=_PROMPT_TOO_LONG,
)
def prompts_cut(case: Case) -> Suspect | None:
    """Suspect the limit on prompts if many of them fill it, or if the console keeps saying so."""
    return _prompts_at_the_limit(case) or _warnings_of_long_prompts(case)


def _prompts_at_the_limit(case: Case) -> Suspect | None:
    share = case.track(Role.PROMPT_TRUNCATION)
    longest = case.track(Role.PROMPT_LENGTH_MAX)
    if share is None or longest is None or not _SHARE_AT_THE_LIMIT <= share.all_rows.mean < 1:
        return None
    # The share counts ties for the longest prompt in a batch. Those were cut only if they are at the limit.
    limit = case.setting(Knob.PROMPT_CAP)
    if limit is None:
        is_at_a_limit = len(longest) >= _FEWEST_ROWS_AT_ONE_LENGTH and not longest.noise
        limit_text = f"The longest prompt of every batch has exactly {number(longest.values[0])} tokens."
    else:
        is_at_a_limit = longest.all_rows.settled_level >= limit
        limit_text = (
            f"{case.setting_text(Knob.PROMPT_CAP)}, and the longest prompts have exactly that length."
        )
    if not is_at_a_limit or (limit is None and not _is_round(longest.values[0])):
        return None
    return Suspect(
        step=share.step(0),
        message="Many prompts are cut off, so the model does not see the whole question",
        evidence=[f"{percent(share.all_rows.mean, 2)} of prompts fill their limit.", limit_text],
        advice=_MAKE_ROOM_FOR_PROMPTS,
        metrics=[share.metric, *case.metrics(Role.REWARD)],
        certainty=Certainty.LIKELY if limit is None else Certainty.SHOWN,
        stands_alone=True,
    )


def _is_round(tokens: float) -> bool:
    """Tell whether a length looks like a limit that somebody chose, such as 512 or 1,000."""
    return tokens % 64 == 0 or tokens % 100 == 0


def _warnings_of_long_prompts(case: Case) -> Suspect | None:
    warning = case.warning_about(re.compile(_PROMPT_TOO_LONG, re.IGNORECASE))
    if warning is None or warning.count < max(_FEWEST_WARNINGS, _WARNINGS_PER_STEP * case.last_step):
        return None
    return Suspect(
        step=case.step_of(warning),
        message="Some prompts are too long for their limit",
        evidence=[],  # The warning itself is quoted.
        advice=_MAKE_ROOM_FOR_PROMPTS,
        stands_alone=True,
    )
