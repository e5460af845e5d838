"""Reads a run's dumps as samples, in the light of its log. The pages and the study both use this."""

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
from grpotop.samples.reading.dump import Dump, DumpKind
from grpotop.samples.reading.row_batches import TOO_LARGE
from grpotop.samples.reading.rows import Scoring, as_sample, training_rows
from grpotop.trainers.record import Knob

# A fitted weight moves a little with each new step, and any change has all the dumps read again.
_WEIGHT_DIGITS = 3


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
    """Return the weights with which the logged components add up to the reward, if there are such."""
    fit = reward_weights(run)
    if fit is None or not fit.sums_to_reward:
        return {}
    weights = {}
    for name, weight in fit.by_name.items():
        weights[name] = 1.0 if weight is None else float(f"{weight:.{_WEIGHT_DIGITS}g}")
    return weights


def samples_in(dump: Dump, scoring: Scoring) -> Iterator[tuple[list[Sample], int]]:
    """Yield a dump's training samples in batches, each with the number of bytes read so far."""
    bytes_read = 0
    for rows, size in dump.rows():
        bytes_read += size
        if bytes_read > MAX_DUMP_BYTES:
            raise UnreadableError(TOO_LARGE)
        yield [as_sample(row, scoring) for row in training_rows(rows)], bytes_read


def caveat(run: Run, step: int, dump: Dump) -> str:
    """Say why a step's dump does not hold that step's training samples. Return an empty text if it does."""
    if dump.kind is DumpKind.PARQUET:
        return why_not_training(run, step)
    if dump.kind is DumpKind.LOGGED_BATCHES and is_only_evaluated(run, step):
        return "Only an evaluation was logged at this step, so these are its samples."
    return ""


def may_be_repeat(run: Run, step: int, dump: Dump) -> bool:
    """Tell whether a dump that equals the one before is that batch again. A logged reward shows a new one."""
    return dump.is_written_at_each_log and run.series(Role.REWARD).at(step) is None
