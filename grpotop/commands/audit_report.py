"""What `grpotop samples --audit` prints about one run, as text or as JSON."""

from collections import defaultdict

from grpotop.commands.json_output.runs import run_json
from grpotop.commands.json_output.values import JsonObject, utf8
from grpotop.formatting import count, printable
from grpotop.model.audit import Answer, Audit, Question, Standing, Tally
from grpotop.model.run import Run
from grpotop.samples.audit.answers import answers_of
from grpotop.samples.audit.totals import advantage_shares, slice_totals


def audit_report(run: Run, audit: Audit) -> str:
    """Write a line for each answer. One that is worth a look has a `!` before it."""
    answers = answers_of(audit)
    width = max(len(_label(answer)) for answer in answers)
    lines = [f"{run.name}: from every sample of {count(len(audit.by_step), 'step')}"]
    section = ""
    for answer in answers:
        if answer.section and answer.section != section:
            lines.append(f"  {answer.section}")
        section = answer.section
        mark = "!" if answer.standing is Standing.NOTABLE else " "
        lines.append(f"{mark} {_label(answer):{width}}  {answer.verdict}")
        what_is_missing = f"    {answer.detail}"
        if answer.standing is Standing.UNKNOWN and answer.showing is None and what_is_missing not in lines:
            lines.append(what_is_missing)
    return "\n".join(map(printable, lines))


def _label(answer: Answer) -> str:
    return f"  {answer.question}" if answer.section else answer.question


def audit_json(run: Run, audit: Audit) -> JsonObject:
    slices: dict[str, JsonObject] = defaultdict(dict)
    for one, total in slice_totals(audit).items():
        scores = {utf8(name): score.mean for name, score in total.scores.items()}
        slices[utf8(one.column)][utf8(one.value)] = {"count": total.count, "scores": scores}
    shares = advantage_shares(audit.by_step.values())
    figures = {
        "inverted": _tally_json(audit.tally(Question.INVERTED)),
        "inconsistent": _tally_json(audit.tally(Question.INCONSISTENT)),
        "right_unpaid": _tally_json(audit.tally(Question.RIGHT_UNPAID)),
        "wrong_paid": _tally_json(audit.tally(Question.WRONG_PAID)),
        "length_correlation": audit.length_correlation(),
        "length_correlation_among_equals": audit.length_correlation(among_equals=True),
        "components": {utf8(name): {"advantage_share": share} for name, share in shares.items()},
        "slices": dict(slices),
    }
    return {**run_json(run), "audit": figures}


def _tally_json(tally: Tally) -> JsonObject:
    return {"count": tally.count, "of": tally.of}
