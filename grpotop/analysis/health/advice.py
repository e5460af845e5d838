"""What to do about a run's findings, as one set of changes that do not undo each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from grpotop.analysis.checkpoints import last_before
from grpotop.analysis.knobs import is_on, name_of, own_setting
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.model.ending import Cause
from grpotop.model.finding import Finding, Severity
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.trainers.hugging_face import has_arguments
from grpotop.trainers.record import Knob

# A trainer that has these always stores them, so settings without them are those of one that has not.
_ALWAYS_STORED = (Knob.KL_WEIGHT, Knob.LOSS_TYPE, Knob.SAMPLER_CORRECTION)


@dataclass(frozen=True)
class Advice:
    text: str
    lower: tuple[Knob, ...] = ()
    higher: tuple[Knob, ...] = ()
    use: tuple[Knob, ...] = ()
    not_higher: tuple[Knob, ...] = ()
    """What no other finding may advise to raise, while this one stands."""
    goes_back: bool = False
    """Whether training should resume from before the finding began."""
    if_alone: str = ""
    """A reassurance, which is given only if no finding is more than a note."""


@dataclass(frozen=True)
class Draft:
    """A finding whose advice has yet to be squared with the others'."""

    finding: Finding
    advice: Advice


def advised(run: Run, drafts: Sequence[Draft]) -> list[Finding]:
    """Lowering beats raising, as it is the safer mistake."""
    standing = [one.advice for one in drafts if one.finding.active or one.finding.severity > Severity.NOTE]
    not_higher = {knob for advice in standing for knob in (*advice.lower, *advice.not_higher)}
    if run.ending and run.ending.cause in (Cause.GPU_OOM, Cause.HOST_OOM):
        not_higher |= {Knob.LENGTH_CAP, Knob.GROUP_SIZE}
    back_to = unsound_from(drafts) or 0
    is_calm = all(one.finding.severity is Severity.NOTE for one in drafts)
    findings = []
    for draft in drafts:
        advice = draft.advice
        knobs = {"lower": set(advice.lower), "raise": set(advice.higher) - not_higher, "use": set(advice.use)}
        changes = [f"{verb} {' or '.join(names)}" for verb in knobs if (names := _names(run, knobs[verb]))]
        sentences = [
            advice.if_alone if is_calm else "",
            advice.text,
            _going_back(run, back_to) if advice.goes_back else "",
            _either(changes),
        ]
        findings.append(replace(draft.finding, advice=" ".join(filter(None, sentences))))
    return findings


def unsound_from(drafts: Sequence[Draft]) -> int | None:
    return min((one.finding.start_step for one in drafts if one.advice.goes_back), default=None)


def _names(run: Run, knobs: set[Knob]) -> list[str]:
    return [name_of(run, knob) for knob in Knob if knob in knobs and _would_help(run, knob)]


def _would_help(run: Run, knob: Knob) -> bool:
    """False where this trainer has no such setting, or it is set so already, or it has nothing to act on."""
    trainer, value = trainer_of(run), run_setting(run, knob)
    if knob in _ALWAYS_STORED and has_arguments(run.settings) and own_setting(run, knob) is None:
        return False
    match knob:
        case Knob.LOSS_TYPE:
            return value in trainer.per_sequence_losses
        case Knob.SAMPLER_CORRECTION:
            return not is_on(run, knob)
        case Knob.BF16:
            return value is False
        case Knob.UPPER_CLIP:
            return bool(run.series(Role.CLIP).values.any())
    return True


def _going_back(run: Run, step: int) -> str:
    first_row = run.series(Role.REWARD).steps[:1].tolist() or [run.extent[0]]
    if step <= max(1, first_row[0]):
        return "It was so from the start, so begin again once it is mended."
    if checkpoint := last_before(run, step):
        return f"Resume from {checkpoint.path.name}, the last checkpoint before step {step}."
    if run.checkpoints:
        return f"No checkpoint from before step {step} is on disk, so begin again once it is mended."
    return f"Resume from a checkpoint before step {step}."


def _either(changes: list[str]) -> str:
    text = ", or ".join(changes)
    return f"{text[0].upper()}{text[1:]}." if text else ""
