"""Adds what a run's samples show to the run."""

from dataclasses import replace

from grpotop.model.run import Run
from grpotop.model.sample import PATTERN_PREFIX, SampleSummary


def with_samples(run: Run, summary: SampleSummary) -> Run:
    """Add the derived curves to a run's metrics. They fill only the roles that its log leaves empty."""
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
