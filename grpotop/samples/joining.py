"""Merges the summary of a run's samples into the run."""

from msgspec.structs import replace

from grpotop.model.run import Run
from grpotop.model.sample import PATTERN_PREFIX, SampleSummary


def with_samples(run: Run, summary: SampleSummary) -> Run:
    """Return the run with the summary, and its curves and pattern counts added as metrics.

    A curve takes a role, such as the reward, only if no metric in the run's log has that role.
    """
    metrics = {**run.metrics, **summary.curves}
    for pattern, matches in summary.counts.items():
        if len(matches.shares):
            metrics[PATTERN_PREFIX + pattern] = matches.shares
    roles = replace(
        run.roles,
        names={**summary.roles, **run.roles.names},
        components=run.roles.components or summary.components,
    )
    return replace(run, metrics=metrics, roles=roles, samples=summary)
