"""Explains to the user why samples are missing, are not training samples, or were only partly read."""

from grpotop.analysis.knobs import own_setting
from grpotop.formatting import count
from grpotop.interpret.trainer import trainer_of
from grpotop.interpret.vocabulary import is_evaluation
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX, SampleSummary
from grpotop.model.terms import Role
from grpotop.samples.text import CHARACTERS_FOR_PHRASES
from grpotop.trainers.recognition import SAMPLE_OPTIONS
from grpotop.trainers.record import Knob


def why_not_training(run: Run, step: int) -> str:
    """Explain why the dump written at a logged step does not hold that step's training samples.

    This is for a trainer that writes a dump whenever it logs. Return an empty string if the log gives no
    reason to doubt the dump.
    """
    reward_metric = run.roles.names.get(Role.REWARD)
    if run.steps_inferred or reward_metric is None or reward_metric.startswith(DERIVED_PREFIX):
        return ""
    trainer = trainer_of(run).name
    if _has_validation_score(run, step):
        return f"An evaluation ran at this step, and {trainer} writes its samples over the training ones."

    reward = run.series(Role.REWARD)
    is_within_log = reward.first_step < step <= (run.progress.step or 0)
    if is_within_log and reward.at(step) is None and not is_evaluation(reward_metric):
        return f"Nothing was generated at this step, so {trainer} repeats the last batch."
    return ""


def is_only_evaluated(run: Run, step: int) -> bool:
    """Tell whether a step has a validation score and no training row."""
    if run.steps_inferred:
        return False
    return _has_validation_score(run, step) and run.series(Role.LOSS).at(step) is None


def coverage_text(summary: SampleSummary) -> str:
    """Describe how many of a run's samples its trends are based on."""
    steps = count(len(summary.steps), "step")
    if not summary.is_sampled:
        return f"From all {count(summary.samples_read, 'sample')} of {steps}."

    samples = count(summary.texts_kept, "sample")
    sentences = [f"Phrases and signs of degenerate text come from {samples}, spread evenly over {steps}."]
    if summary.texts_cut:
        sentences.append(
            f"Of {count(summary.texts_cut, 'long one')}, only the first and last "
            f"{CHARACTERS_FOR_PHRASES // 2:,} characters were read, so a change in the middle "
            "would be missed."
        )
    sentences.append("A pattern of your own is counted in the whole of every sample.")
    return " ".join(sentences)


def how_to_get_samples(run: Run) -> str:
    """Tell the user of a run with no samples how its trainer can be made to write them."""
    trainer = trainer_of(run)
    option = trainer.knobs.get(Knob.SAMPLES)
    if option is None:
        known_options = ", ".join(f"{name}: {option}" for name, option in SAMPLE_OPTIONS.items())
        return (
            "No samples were found for this run. Write JSON Lines with a prompt, a response and a reward in "
            "its folder, with the step in a field or in the file's name. "
            f"Some trainers have an option ({known_options})."
        )
    if own_setting(run, Knob.SAMPLES):
        advice = f"{option} is set, but no samples were found on disk."
    else:
        advice = f"This run has no samples on disk. To write them, use {option}."
    return f"{advice} {trainer.samples.caveat}".rstrip()


def _has_validation_score(run: Run, step: int) -> bool:
    return any(run.metrics[metric].at(step) is not None for metric in run.roles.validation.values())
