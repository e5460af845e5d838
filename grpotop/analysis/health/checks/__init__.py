"""The checks, by subject. Each has its thresholds just above it, and is declared when it is imported here.

A threshold is our own choice unless its comment names a source. `tests/corpus/` has real runs that show what
many of them are for. A constant that ends in `_STEPS` goes through `Track.window` to become a number of rows.
"""

from grpotop.analysis.health.checks import (  # noqa: F401
    components,
    entropy,
    grad_spike,
    hacking,
    kl,
    learning_signal,
    lengths,
    non_finite,
    reward_collapse,
    reward_progress,
    sampler,
    speed,
    text,
    truncation,
    validation,
)
