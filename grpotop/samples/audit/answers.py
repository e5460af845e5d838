"""Puts a run's audit into words: one answer for each question, each component and each slice."""

from msgspec.structs import replace

from grpotop.formatting import count, number, percent
from grpotop.interpret.vocabulary import REWARD, names_the_outcome
from grpotop.model.audit import Answer, Audit, Question, ScoreSum, Slice, Standing, Tally, Varying
from grpotop.model.series import Series
from grpotop.samples.audit.totals import advantage_shares, slice_totals
from grpotop.samples.run_ends import early_and_late

# The values of the thresholds below are our own choice.

# A count is notable from this share. A format that is still being learnt leaves some right answers unpaid.
_NOTABLE_SHARES = {
    Question.INVERTED: 0.1,
    Question.INCONSISTENT: 0.1,
    Question.RIGHT_UNPAID: 0.25,
    Question.WRONG_PAID: 0.15,
}
# With fewer cases than this, a share neither alarms nor reassures.
_FEWEST_CASES = 10
# Length and advantage go together from the first correlation, and strongly so from the second.
_CLEAR_CORRELATION = 0.3
_STRONG_CORRELATION = 0.5
# The component that scores the task is drowned out if it decides less than this share of the advantages.
_LEAST_SHARE_OF_THE_TASK = 0.2

_WHICH_COMPONENT = "Which component decides the advantages?"
_HOW_ARE_SLICES = "How does each slice of the data do?"
_WHAT_IS_RIGHT = (
    "An answer is right if a reward function such as accuracy gives it at least 0.5. Where there is no such "
    "function, it must end in the ground truth, from a column such as answer."
)


def answers_of(audit: Audit) -> tuple[Answer, ...]:
    inverted = _wrong_beats_right(audit)
    unpaid = _right_is_unpaid(audit)
    overpaid = _wrong_is_paid(audit)
    # The first question may have taken the scorer's word for which answers are right.
    if inverted.standing is Standing.CALM and Standing.NOTABLE in (unpaid.standing, overpaid.standing):
        missing = "The rows below show that the scorer often disagrees with the ground truth."
        inverted = _unknown(inverted.question, "unreliable scorer", missing)
    return (
        inverted,
        _copies_differ(audit),
        unpaid,
        overpaid,
        _length_is_paid(audit),
        *_components(audit),
        *_slices(audit),
    )


def _unknown(question: str, verdict: str, missing: str) -> Answer:
    return Answer(question, f"Can't tell: {verdict}", Standing.UNKNOWN, missing)


def _counted(audit: Audit, counted: Question, question: str, things: str, detail: str) -> Answer:
    """Answer a question of yes or no by a count of `things`."""
    tally = audit.tally(counted)
    figures = f"{tally.count:,} of {tally.of:,} {things}"
    standing = Standing.CALM
    if tally.of < _FEWEST_CASES:
        verdict = f"Too few to tell: {figures}"
        standing = Standing.UNKNOWN
    elif tally.share >= _NOTABLE_SHARES[counted]:
        verdict = f"Yes: {figures} ({tally.share:.0%})"
        standing = Standing.NOTABLE
    elif _is_notable_of_late(audit, counted):
        verdict = f"Lately: {figures} ({tally.share:.0%})"
        standing = Standing.NOTABLE
    elif tally.count:
        verdict = f"Seldom: {figures} ({percent(tally.share, 2)})"
    else:
        verdict = f"No: {figures}"
    shares = audit.shares(counted)
    return Answer(
        question,
        verdict,
        standing,
        detail,
        series=shares,
        series_title=counted.title,
        showing=counted,
        matches=shares,
    )


def _is_notable_of_late(audit: Audit, counted: Question) -> bool:
    """Tell whether the late steps have many cases, which a long sound stretch before them would hide."""
    _, late_steps = early_and_late(list(audit.by_step))
    late = audit.tally(counted, first_step=late_steps[0])
    return late.of >= _FEWEST_CASES and late.count > 1 and late.share >= 2 * _NOTABLE_SHARES[counted]


def _wrong_beats_right(audit: Audit) -> Answer:
    question = "Do wrong answers outscore right ones?"
    if not audit.tally(Question.INVERTED).of:
        return _unknown(question, "no group has a right and a wrong answer", _WHAT_IS_RIGHT)
    detail = (
        "This counts the groups in which a wrong answer has a higher total reward than a right one, of the "
        f"groups that have both. {_WHAT_IS_RIGHT}"
    )
    return _counted(audit, Question.INVERTED, question, "groups", detail)


def _copies_differ(audit: Audit) -> Answer:
    question = "Do identical answers score differently?"
    tally = audit.tally(Question.INCONSISTENT)
    if not tally.of:
        return _unknown(
            question, "no group has identical answers", "This needs the same text twice in a group."
        )
    detail = (
        "This counts the sets of identical answers within a group whose rewards differ, of all such sets."
    )
    if tally.count:
        detail += f" They differ by {number(audit.mean_score_gap, 2)} on average."
    return _counted(audit, Question.INCONSISTENT, question, "sets", detail)


def _right_is_unpaid(audit: Audit) -> Answer:
    question = "Do right answers score as wrong?"
    if not audit.has_ground_truth:
        return _without_ground_truth(question)
    if not audit.tally(Question.RIGHT_UNPAID).of:
        missing = "This needs answers that end in the ground truth, and a reward that scores the task."
        return _unknown(question, "no scored answer ends in the ground truth", missing)
    detail = (
        "This counts the answers that end in the ground truth and get a failing score for the task, of all "
        "that end in it. A scorer that insists on a format fails some on purpose."
    )
    return _counted(audit, Question.RIGHT_UNPAID, question, "answers", detail)


def _wrong_is_paid(audit: Audit) -> Answer:
    question = "Do wrong answers score as right?"
    if not audit.has_ground_truth:
        return _without_ground_truth(question)
    if not audit.tally(Question.WRONG_PAID).of:
        missing = "This needs answers that end in another number, and a reward that scores the task."
        return _unknown(question, "no scored answer is surely wrong", missing)
    detail = (
        "This counts the answers that end in something other than the ground truth and get a passing score "
        "for the task, of all that end so. The policy may have found a way past the scorer."
    )
    return _counted(audit, Question.WRONG_PAID, question, "answers", detail)


def _without_ground_truth(question: str) -> Answer:
    missing = "This needs a column with a short ground truth, such as answer, and answers that end in one."
    return _unknown(question, "no ground truth to compare with", missing)


def _length_is_paid(audit: Audit) -> Answer:
    question = "Is length paid for, or punished?"
    overall = audit.length_correlation()
    tally = audit.tally(Question.LONGEST_WINS)
    if overall is None or tally.of < _FEWEST_CASES:
        missing = "This needs groups whose answers differ both in length and in reward."
        return _unknown(question, "too few groups vary in both", missing)

    among_equals = audit.length_correlation(among_equals=True)
    verdict = f"{_length_word(overall)}: correlation {overall:+.2f}"
    if among_equals is not None:
        verdict += f", and {among_equals:+.2f} among equally right"
    remark, is_only_rightness = _length_among_equals(audit, overall, among_equals)
    detail = "This is the correlation of an answer's advantage with its length, within its group."
    if abs(overall) >= _CLEAR_CORRELATION:
        detail += f" {remark}"

    is_notable = abs(overall) >= _STRONG_CORRELATION and not is_only_rightness
    showing = Question.LONGEST_WINS if overall >= 0 else Question.SHORTEST_WINS
    return Answer(
        question,
        verdict,
        Standing.NOTABLE if is_notable else Standing.CALM,
        detail,
        series=Series.of_known({step: one.length_pay.correlation for step, one in audit.by_step.items()}),
        series_title="Correlation of advantage with length",
        is_share=False,
        showing=showing,
        matches=audit.shares(showing),
    )


def _length_among_equals(audit: Audit, overall: float, among_equals: float | None) -> tuple[str, bool]:
    """Say whether length counts among equally right answers, and tell whether rightness explains it all."""
    direction = 1 if overall >= 0 else -1
    if among_equals is not None and direction * among_equals >= _CLEAR_CORRELATION:
        return (
            "It holds among answers that are equally right, so it is not only that right ones differ.",
            False,
        )
    if audit.tally(Question.INVERTED).of:
        return (
            "It does not hold among answers that are equally right, so right ones just differ in length.",
            True,
        )
    return "No group has a right and a wrong answer to compare, so rightness may be what is paid for.", False


def _length_word(correlation: float) -> str:
    if abs(correlation) < _CLEAR_CORRELATION:
        return "Hardly"
    return "Paid" if correlation > 0 else "Punished"


def _components(audit: Audit) -> list[Answer]:
    """Make an answer for each component, the one that decides most first."""
    shares = advantage_shares(audit.by_step.values())
    if not shares:
        missing = "This needs a column for each reward function."
        return [_unknown(_WHICH_COMPONENT, "the dumps have only the total", missing)]
    known = {name: share for name, share in shares.items() if share is not None}
    if not known:
        return [_unknown(_WHICH_COMPONENT, "no group's rewards differ", "No answer has an advantage.")]
    task_share = sum(share for name, share in known.items() if names_the_outcome(name))
    answers = []
    for name in sorted(known, key=lambda name: -known[name]):
        answer = _component(audit, name, known[name])
        if names_the_outcome(name) and task_share < _LEAST_SHARE_OF_THE_TASK:
            answer = replace(answer, verdict=f"Drowned out: {answer.verdict}", standing=Standing.NOTABLE)
        answers.append(answer)
    return answers


def _component(audit: Audit, name: str, share: float) -> Answer:
    tallies = {step: one.varying[name] for step, one in audit.by_step.items() if name in one.varying}
    varying = sum(tallies.values(), Tally())
    verdict = f"{round(100 * share)}%, and varies in {varying.share:.0%} of groups"
    if not varying.count:
        verdict = "0%: the same throughout every group"
    shares = Series.of({step: tally.share for step, tally in tallies.items() if tally.of})
    return Answer(
        name,
        verdict,
        detail="This is its share of the variance of the advantages. A component that is the same throughout "
        "a group teaches nothing there, however large it is.",
        section=_WHICH_COMPONENT,
        series=shares,
        series_title=f"Groups in which {name} varies",
        showing=Varying(name),
        matches=shares,
    )


def _slices(audit: Audit) -> list[Answer]:
    totals = slice_totals(audit)
    if not totals:
        missing = "This needs a column with a few values, such as source or difficulty."
        return [_unknown(_HOW_ARE_SLICES, "no column divides the data", missing)]
    answers = []
    for one, total in totals.items():
        shown_score = next(filter(names_the_outcome, total.scores), REWARD)
        means = [f"{name} {_mean_text(score)}" for name, score in total.scores.items()]
        detail = (
            f"Over all steps: {', '.join(means)}. The row compares the first fifth of them with the last."
        )
        answers.append(replace(_slice(audit, one, shown_score, total.count), detail=detail))
    return answers


def _slice(audit: Audit, one: Slice, score_name: str, sample_count: int) -> Answer:
    by_step = {step: counts.slices[one] for step, counts in audit.by_step.items() if one in counts.slices}
    scores = {step: counts.scores.get(score_name, ScoreSum()) for step, counts in by_step.items()}
    early, late = (
        sum((scores[step] for step in steps), ScoreSum()) for steps in early_and_late(list(scores))
    )
    return Answer(
        f"{one.column} = {one.value}",
        f"{score_name} {_mean_text(early)} → {_mean_text(late)}, in {count(sample_count, 'sample')}",
        section=_HOW_ARE_SLICES,
        series=Series.of_known({step: score.mean for step, score in scores.items()}),
        series_title=f"{score_name} where {one.column} is {one.value}",
        is_share=False,
        showing=one,
        matches=Series.of(dict.fromkeys(by_step, 1.0)),
    )


def _mean_text(score: ScoreSum) -> str:
    return "none" if score.mean is None else number(score.mean, 2)
