"""Reads a run's dumps as samples, using the run's log to score them. Pages and studies share this."""

from collections.abc import Iterator

from grpotop.analysis.comparison.measures import reward_functions
from grpotop.analysis.reward_weights import reward_weights
from grpotop.errors import UnreadableError
from grpotop.interpret.trainer import run_setting
from grpotop.limits import MAX_DUMP_BYTES
from grpotop.model.run import Run
from grpotop.model.sample import Sample
from grpotop.model.terms import Role
from grpotop.samples.caveats import is_only_evaluated, why_not_training
from grpotop.samples.reading.batch import SampleBatch
from grpotop.samples.reading.dump import Dump, DumpKind
from grpotop.samples.reading.row_batches import TOO_LARGE
from grpotop.samples.reading.rows import Scoring, alike_training_rows
from grpotop.trainers.record import Knob

# Weights are rounded to this many significant digits. A fitted weight moves a little with each new step, and
# any change of weight makes the study read all the dumps again.
_WEIGHT_DIGITS = 3
# A weight cannot be fitted for a component that is always 0, for example. It then counts as unweighted.
_DEFAULT_WEIGHT = 1.0


def scoring_of(run: Run) -> Scoring:
    """Gather what a run's log and settings say about how its reward functions add up."""
    components = reward_functions(run)
    listed_weights = run_setting(run, Knob.REWARD_WEIGHTS)
    return Scoring(
        components=tuple(sorted(components)),
        weights=tuple(_fitted_weights(run).items()) if components else (),
        listed_weights=listed_weights if isinstance(listed_weights, tuple) else (),
    )


def _fitted_weights(run: Run) -> dict[str, float]:
    """Return the weights with which the logged components sum to the reward. Empty if none fit."""
    fit = reward_weights(run)
    if fit is None or not fit.sums_to_reward:
        return {}
    weights = {}
    for name, weight in fit.by_name.items():
        weights[name] = _DEFAULT_WEIGHT if weight is None else _round_to_significant_digits(weight)
    return weights


def _round_to_significant_digits(weight: float) -> float:
    """Round 0.33341 to 0.333, and 1234 to 1230. The built-in `round` counts decimal places instead."""
    return float(f"{weight:.{_WEIGHT_DIGITS}g}")


def batches_in(dump: Dump, scoring: Scoring) -> Iterator[tuple[list[SampleBatch], int]]:
    """Yield a dump's training samples a few batches at a time, with the number of bytes read so far."""
    bytes_read = 0
    for rows, size in dump.rows():
        bytes_read += size
        if bytes_read > MAX_DUMP_BYTES:
            raise UnreadableError(TOO_LARGE)
        yield [SampleBatch(alike, scoring) for alike in alike_training_rows(rows)], bytes_read


def samples_in(dump: Dump, scoring: Scoring) -> Iterator[tuple[list[Sample], int]]:
    """Yield what `batches_in` does, as whole samples."""
    for batches, bytes_read in batches_in(dump, scoring):
        yield [sample for batch in batches for sample in batch.samples()], bytes_read


def caveat(run: Run, step: int, dump: Dump) -> str:
    """Explain why a dump does not hold its step's training samples. Return an empty string if it does."""
    if dump.kind is DumpKind.PARQUET:
        return why_not_training(run, step)
    if dump.kind is DumpKind.LOGGED_BATCHES and is_only_evaluated(run, step):
        return "Only an evaluation was logged at this step, so these are its samples."
    return ""


def may_be_repeat(run: Run, step: int, dump: Dump) -> bool:
    """Tell whether a dump could be the previous batch written again.

    A trainer that dumps whenever it logs repeats its last batch if it generated nothing since. A reward
    logged at this step shows that the batch is new.
    """
    return dump.is_written_at_each_log and run.series(Role.REWARD).at(step) is None
