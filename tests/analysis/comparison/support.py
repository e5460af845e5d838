"""Makes the runs of a sweep."""

from msgspec.structs import replace

from grpotop.model.run import Progress, State
from tests.support import run_of


def seed(name, reward=1.0, steps=60, state=State.FINISHED, limit=60, metrics=None, **settings):
    run = run_of({"reward": [reward] * steps, **(metrics or {})}, settings=settings)
    return replace(run, key=name, name=name, progress=Progress(state, steps, limit))
