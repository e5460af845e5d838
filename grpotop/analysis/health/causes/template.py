"""A chat template or an end token that does not fit the model, the sampler or the reward."""

from grpotop.analysis.health.case import Case
from grpotop.analysis.health.checks.truncation import is_miscounted
from grpotop.analysis.health.quoting import fraction_text, quoted
from grpotop.analysis.health.rule import LONG_ANSWERS, NO_LEARNING, Suspect, rule
from grpotop.formatting import number
from grpotop.interpret.vocabulary import names_form, names_the_outcome
from grpotop.model.audit import Question
from grpotop.model.diagnosis import Certainty, RootCause
from grpotop.model.finding import Kind
from grpotop.model.terms import Role

# A habit of the answers is evidence if this share of them have it, and at least this many.
_HABIT_SHARE = 0.5
_FEWEST_ANSWERS = 8
# Answers that finish early show a missing stop only if at least this share of all answers are cut off.
_NEVER_ENDING_SHARE = 0.9
_ANSWERED_EARLY_SHARE = 0.3
# If a model that solves this share of its tasks within the cap could stop, it would do so more often than
# this.
_SOLVED_SHARE = 0.15
_ENDED_SHARE = 0.005
# The model is stopping at once if its answers have no more tokens than this, with the end token.
_EMPTY_ANSWER_TOKENS = 1.5

_MAKE_END_TOKENS_AGREE = (
    "Make the EOS token of the tokenizer, the end of turn in the chat template and the sampler's stop tokens "
    "agree. A longer cap will not help."
)


@rule(
    RootCause.TEMPLATE,
    symptoms={*LONG_ANSWERS, *NO_LEARNING, Kind.LENGTH_COLLAPSE, Kind.DEGENERATE_TEXT, Kind.NO_GRADIENT},
    mimics={RootCause.LENGTH_CAP, RootCause.NOT_UPDATING, RootCause.SCORER, RootCause.TOO_HARD},
    warning=r"chat.template|\beos\b|eos_token|stop.token",
)
def template(case: Case) -> Suspect | None:
    """Suspect the template if answers run past their end, stop at once, or lack a tag of the prompt's."""
    return (
        _past_the_end_token(case)
        or _end_token_not_recognised(case)
        or _going_on_after_answering(case)
        or _right_but_never_ending(case)
        or _stopping_at_once(case)
        or _tag_is_in_the_prompt(case)
    )


def _is_a_habit(case: Case, question: Question, least_share: float = _HABIT_SHARE) -> bool:
    tally = case.audit.tally(question)
    return tally.count >= _FEWEST_ANSWERS and tally.share >= least_share


def _past_the_end_token(case: Case) -> Suspect | None:
    cut_off = case.alarm(Kind.TRUNCATION_HIGH)
    if cut_off is None or not _is_a_habit(case, Question.PAST_END_TOKEN):
        return None
    token = case.audit.example(Question.PAST_END_TOKEN)
    tally = case.audit.tally(Question.PAST_END_TOKEN)
    return Suspect(
        step=cut_off.start_step,
        message="Answers run on past their end token",
        evidence=[
            f"{fraction_text(tally)} of the answers that were read go on after {token}.",
            quoted(cut_off),
        ],
        advice=_MAKE_END_TOKENS_AGREE,
        metrics=[cut_off.metric, Question.PAST_END_TOKEN.metric],
        certainty=Certainty.SHOWN,
        rests_on=Kind.TRUNCATION_HIGH,
    )


def _end_token_not_recognised(case: Case) -> Suspect | None:
    """Suspect answers that count as cut off although they are far shorter than the cap."""
    cut_off = case.alarm(Kind.TRUNCATION_HIGH, Kind.TRUNCATION_RISING)
    truncation = case.track(Role.TRUNCATION)
    length = case.track(Role.LENGTH)
    if not (
        cut_off and cut_off.active and truncation and length and is_miscounted(case.evidence, truncation)
    ):
        return None
    return Suspect(
        step=cut_off.start_step,
        message="Answers end on a token that the trainer does not take for the end of sequence",
        evidence=[quoted(cut_off), f"Their mean length is only {number(length.late_mean, 3)} tokens."],
        advice=_MAKE_END_TOKENS_AGREE,
        metrics=[truncation.metric, length.metric],
        certainty=Certainty.SHOWN,
        rests_on=Kind.TRUNCATION_HIGH,
    )


def _going_on_after_answering(case: Case) -> Suspect | None:
    """Suspect answers that have never stopped, though they answer early. Dumps often leave end tokens out."""
    cut_off = case.alarm(Kind.TRUNCATION_HIGH)
    truncation = case.track(Role.TRUNCATION)
    if cut_off is None or truncation is None or truncation.start_level < _NEVER_ENDING_SHARE:
        return None
    if not _is_a_habit(case, Question.ANSWERED_EARLY, _ANSWERED_EARLY_SHARE):
        return None
    tally = case.audit.tally(Question.ANSWERED_EARLY)
    return Suspect(
        step=cut_off.start_step,
        message="Answers do not stop when they are finished",
        evidence=[
            f"{fraction_text(tally)} of the answers that were read give a final answer in their first half.",
            quoted(cut_off),
        ],
        advice=_MAKE_END_TOKENS_AGREE,
        metrics=[cut_off.metric, Question.ANSWERED_EARLY.metric],
        rests_on=Kind.TRUNCATION_HIGH,
    )


def _right_but_never_ending(case: Case) -> Suspect | None:
    """Suspect answers that never stop although they score, since those cannot be short of room."""
    cut_off = case.alarm(Kind.TRUNCATION_HIGH)
    truncation = case.track(Role.TRUNCATION)
    if cut_off is None or truncation is None or 1 - truncation.all_rows.mean > _ENDED_SHARE:
        return None
    if case.task_name is None or not names_the_outcome(case.task_name):
        return None
    score = case.components[case.task_name]
    if score.early_mean < _SOLVED_SHARE or score.values.max() > 1:
        return None
    return Suspect(
        step=cut_off.start_step,
        message="Answers do not stop when they are finished",
        evidence=[
            quoted(cut_off),
            f"Yet {case.task_name} was {number(score.early_mean, 2)} from the start, so the cap leaves room "
            "to answer.",
        ],
        advice=_MAKE_END_TOKENS_AGREE,
        metrics=[cut_off.metric, score.metric],
        rests_on=Kind.TRUNCATION_HIGH,
    )


def _stopping_at_once(case: Case) -> Suspect | None:
    too_short = case.alarm(Kind.LENGTH_COLLAPSE)
    length = case.track(Role.LENGTH)
    if too_short is None or length is None or length.peak_start_level > _EMPTY_ANSWER_TOKENS:
        return None
    return Suspect(
        step=too_short.start_step,
        message="The model ends its turn before it has said anything",
        evidence=[quoted(too_short)],
        advice="Print one prompt as the sampler gets it. It must end with the opening of the assistant's "
        "turn, and not with an end token. Then check the stop tokens.",
        metrics=case.metrics(Role.LENGTH, Role.REWARD),
        rests_on=Kind.LENGTH_COLLAPSE,
    )


def _tag_is_in_the_prompt(case: Case) -> Suspect | None:
    """Suspect a format reward that never scores, if the prompt already has the tag that it may want."""
    dead = [name for name, track in case.components.items() if names_form(name) and not track.values.any()]
    if not dead or not _is_a_habit(case, Question.UNOPENED_TAG):
        return None
    tag = case.audit.example(Question.UNOPENED_TAG)
    tally = case.audit.tally(Question.UNOPENED_TAG)
    return Suspect(
        step=case.first_step,
        message=f"{dead[0]} wants a tag that the chat template has already put in the prompt",
        evidence=[
            f"{tag} stands at the end of the prompts, and {fraction_text(tally)} of the answers that were "
            "read do not write it again.",
            f"{dead[0]} is always 0.",
        ],
        advice="Make the reward accept an answer that has no opening tag, or take the tag out of the "
        "template.",
        metrics=[case.components[dead[0]].metric, Question.UNOPENED_TAG.metric],
        rests_on=Kind.DEAD_COMPONENT,
    )
