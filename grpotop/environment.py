"""The environment variables that grpotop sets."""

import os
from collections.abc import Mapping

EVENT_VARIABLE = "GRPOTOP_EVENT"
"""It is set for the command that `watch` runs, so that this command is not taken for a training job."""
_THREADS_VARIABLE = "OPENBLAS_NUM_THREADS"
_USER_SET_THREADS = _THREADS_VARIABLE in os.environ


def limit_numpys_threads() -> None:
    """Keep numpy from starting a thread for each core of the node, which costs up to half a second.

    This works only if it is called before numpy is imported.
    """
    os.environ.setdefault(_THREADS_VARIABLE, "1")


def users_environment() -> Mapping[str, str]:
    """Return the environment without our limit on threads, which would slow a job that inherits it."""
    environment = dict(os.environ)
    if not _USER_SET_THREADS:
        environment.pop(_THREADS_VARIABLE, None)
    return environment
