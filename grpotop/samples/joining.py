"""A run with what its samples add."""

from dataclasses import replace

from grpotop.model.run import Run
from grpotop.model.sample import PATTERN_PREFIX, SampleSummary


def with_samples(run: Run, summary: SampleSummary) -> Run:
    """Derived curves fill only the roles that the log leaves empty."""
    roles, counts = run.roles, summary.counts
    names = {**summary.roles, **roles.names}
    matches = {PATTERN_PREFIX + pattern: one.shares for pattern, one in counts.items() if len(one.shares)}
    return replace(
        run,
        metrics={**run.metrics, **summary.curves, **matches},
        roles=replace(roles, names=names, components=roles.components or summary.components),
        samples=summary,
    )
