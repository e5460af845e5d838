"""Puts the checks' advice into words, so that no finding's advice conflicts with another's."""

from collections.abc import Collection, Sequence

from grpotop.analysis.checkpoints import last_before
from grpotop.analysis.health.check import Advice, Draft
from grpotop.analysis.knobs import is_on, name_of, own_setting
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.model.ending import Cause
from grpotop.model.finding import Severity
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.trainers.hugging_face import has_arguments
from grpotop.trainers.record import Knob

# A trainer that supports one of these knobs always saves it with its training arguments. If the arguments
# lack the knob, the trainer does not support it.
_ALWAYS_STORED = (Knob.KL_WEIGHT, Knob.LOSS_TYPE, Knob.SAMPLER_CORRECTION)
_OUT_OF_MEMORY = (Cause.GPU_OOM, Cause.HOST_OOM)
_KNOBS_THAT_COST_MEMORY = (Knob.LENGTH_CAP, Knob.GROUP_SIZE)


def advice_text(advice: Advice, run: Run, all_drafts: Sequence[Draft]) -> str:
    """Write the advice of one finding. `all_drafts` is everything found in the run, to avoid conflicts."""
    sentences = []
    if all(draft.severity is Severity.NOTE for draft in all_drafts):
        sentences.append(advice.reassurance)
    sentences.append(advice.text)
    if advice.spoils_checkpoints:
        sentences.append(_resume_text(run, first_spoilt_step(all_drafts) or 0))
    sentences.append(_changes_text(advice, run, _knobs_not_to_raise(run, all_drafts)))
    return " ".join(sentence for sentence in sentences if sentence)


def first_spoilt_step(drafts: Sequence[Draft]) -> int | None:
    """Return the earliest start of a finding that makes later checkpoints unusable, or None."""
    return min((draft.start_step for draft in drafts if draft.advice.spoils_checkpoints), default=None)


def _knobs_not_to_raise(run: Run, drafts: Sequence[Draft]) -> set[Knob]:
    """Collect the knobs that no advice may suggest raising.

    These are the knobs that a finding wants lowered or not raised, and those that cost memory if the run ran
    out of it. Notes that have recovered do not count. When two findings disagree, lowering is the safer
    advice.
    """
    knobs: set[Knob] = set()
    for draft in drafts:
        if draft.active or draft.severity > Severity.NOTE:
            knobs.update(draft.advice.lower, draft.advice.never_higher)
    if run.ending and run.ending.cause in _OUT_OF_MEMORY:
        knobs.update(_KNOBS_THAT_COST_MEMORY)
    return knobs


def _changes_text(advice: Advice, run: Run, not_to_raise: set[Knob]) -> str:
    """Write the settings to change as one sentence, such as "Lower learning_rate, or raise beta."."""
    knobs_by_verb: dict[str, Collection[Knob]] = {
        "lower": advice.lower,
        "raise": set(advice.higher) - not_to_raise,
        "use": advice.use,
    }
    changes = []
    for verb, knobs in knobs_by_verb.items():
        in_fixed_order = [knob for knob in Knob if knob in knobs]
        names = [name_of(run, knob) for knob in in_fixed_order if _could_help(run, knob)]
        if names:
            changes.append(f"{verb} {' or '.join(names)}")
    if not changes:
        return ""
    sentence = ", or ".join(changes)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _could_help(run: Run, knob: Knob) -> bool:
    """Tell whether changing a knob could help in this run.

    It cannot if the trainer lacks the knob, if the knob is already set as advised, or if it would have no
    effect, as with the upper clip limit in a run that never clips.
    """
    would_be_stored = knob in _ALWAYS_STORED and has_arguments(run.settings)
    if would_be_stored and own_setting(run, knob) is None:
        return False
    match knob:
        case Knob.LOSS_TYPE:
            return run_setting(run, knob) in trainer_of(run).per_sequence_losses
        case Knob.SAMPLER_CORRECTION:
            return not is_on(run, knob)
        case Knob.BF16:
            return run_setting(run, knob) is False
        case Knob.UPPER_CLIP:
            return bool(run.series(Role.CLIP).values.any())
    return True


def _resume_text(run: Run, spoilt_step: int) -> str:
    """Say which checkpoint to resume from, given that those from `spoilt_step` on are unusable."""
    first_step, _ = run.extent
    reward = run.series(Role.REWARD)
    if reward:
        first_step = reward.first_step
    if spoilt_step <= max(1, first_step):
        return "It was so from the start, so begin again once it is mended."
    checkpoint = last_before(run, spoilt_step)
    if checkpoint:
        return f"Resume from {checkpoint.path.name}, the last checkpoint before step {spoilt_step}."
    if run.checkpoints:
        return f"No checkpoint from before step {spoilt_step} is on disk, so begin again once it is mended."
    return f"Resume from a checkpoint before step {spoilt_step}."
