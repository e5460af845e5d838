"""Ways to ask which causes a made-up run gets."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from grpotop.analysis.health import examine
from grpotop.model.run import ConsoleWarning, Progress
from tests.analysis.health.synthetic import BASE, ONE, diagnosis_text
from tests.support import run_of

NO_CAUSE = "^$"
GAP = "sampling/sampling_logp_difference/mean"
TASK = "rewards/accuracy/mean"
ALL_FLAT = {"frac_reward_zero_std": ONE}


def sound_but(**changes):
    """Return the healthy run's metrics with some replaced. `__` in a name stands for `/`."""
    return {**BASE, **{name.replace("__", "/"): values for name, values in changes.items()}}


def warned(text, count):
    return (ConsoleWarning(text, count, Path("train.log"), line=1, offset=0),)


def health_of(metrics, *, every=1, settings=None, max_steps=None, muted=(), **facts):
    run = run_of(metrics, every=every, settings=settings)
    run = replace(run, progress=Progress(step=run.extent[1], max_steps=max_steps), **facts)
    health = examine(run, muted)
    assert health.errors == {}
    return health


def text_of(health):
    return "\n".join(map(diagnosis_text, health.diagnoses))


def assert_diagnosed(health, expected):
    """Check that there is at most one diagnosis, and that its text has a pattern."""
    assert len(health.diagnoses) <= 1, text_of(health)
    assert re.search(expected, text_of(health)), text_of(health)


def case(why, metrics, expected, **options):
    """Describe a run that needs one clause of a rule. `expected` is a pattern for its diagnosis."""
    return pytest.param(metrics, options, expected, id=why)
