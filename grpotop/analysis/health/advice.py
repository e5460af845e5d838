"""Words the advice for a finding that no diagnosis explains, and says which checkpoint to go back to."""

from msgspec.structs import replace

from grpotop.analysis.checkpoints import last_before, saves_none_before
from grpotop.analysis.health.check import Advice, Witness
from grpotop.analysis.knobs import name_of
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Finding
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_GAP_ROLES = (Role.LOGP_GAP, Role.PROB_GAP, Role.SAMPLER_KL)


def with_advice(
    finding: Finding, advice: Advice, run: Run, unsound_from: int | None, *, is_calm: bool
) -> Finding:
    """Put a finding's advice into words. `is_calm` says that nothing in the run is more than a note."""
    sentences = [advice.text]
    if finding.active and not finding.part_of:
        sentences.append(_unknown_cause_text(advice, run))
    if advice.spoils_checkpoints:
        sentences.append(resume_text(run, unsound_from or 0))
    message = finding.message + advice.reassurance if is_calm else finding.message
    return replace(finding, message=message, advice=" ".join(filter(None, sentences)))


def _unknown_cause_text(advice: Advice, run: Run) -> str:
    """Say that a finding's cause is not known, and name what the run does not log that would help."""
    if not advice.told_by:
        return ""
    missing = [text for witness in advice.told_by if (text := _if_missing(witness, run))]
    if not missing:
        return "The logs do not show the cause."
    if len(missing) > 1:
        missing[-1] = f"and {missing[-1]}"
    return f"The logs do not show the cause. It would help to have {', '.join(missing)}."


def _if_missing(witness: Witness, run: Run) -> str | None:
    """Name a witness if the run lacks it, and otherwise return None."""
    if witness is Witness.SAMPLES:
        return missing_samples_text(run)
    if witness is Witness.KL:
        return None if run.series(Role.KL).values.any() else "the KL from the reference model"
    has_gap = any(role in run.roles.names for role in _GAP_ROLES)
    has_no_separate_sampler = run.settings.get(trainer_of(run).sampler_switch) is False
    if has_gap or has_no_separate_sampler:
        return None
    return "the gap between the sampler's and the trainer's log-probabilities"


def missing_samples_text(run: Run) -> str | None:
    """Name what a run's dumps lack for a diagnosis, or return None if they have all that it needs."""
    if not run.samples or not run.samples.steps:
        if Knob.SAMPLES in trainer_of(run).knobs:
            return f"the completions on disk ({name_of(run, Knob.SAMPLES)})"
        return "the completions on disk"
    if not run.samples.audit.has_ground_truth:
        return "the ground truth in the dumped completions, as a column such as `answer`"
    return None


def resume_text(run: Run, spoilt_step: int) -> str:
    """Say which checkpoint to resume from, given that those from `spoilt_step` on are unusable."""
    first_step, _ = run.extent
    reward = run.series(Role.REWARD)
    if reward:
        first_step = reward.first_step
    if spoilt_step <= max(1, first_step):
        return "It was so from the start, so begin again once it is fixed."
    checkpoint = last_before(run, spoilt_step)
    if checkpoint:
        text = f"Resume from {checkpoint.path.name}, the last checkpoint before step {spoilt_step}."
        return text if checkpoint.has_weights else f"{text} Its weights are not in this folder."
    if run.checkpoints:
        return f"No checkpoint from before step {spoilt_step} is on disk, so begin again once it is fixed."
    if saves_none_before(run, spoilt_step):
        return f"No checkpoint was due before step {spoilt_step}, so begin again once it is fixed."
    return f"If you have a checkpoint from before step {spoilt_step}, go back to it."
