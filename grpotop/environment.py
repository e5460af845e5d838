"""How the `grpotop` command sets up its own process. `grpotop.load()` does none of this."""

import ctypes
import os
from collections.abc import Mapping
from contextlib import suppress

EVENT_VARIABLE = "GRPOTOP_EVENT"
"""It is set for the command that `watch` runs, so that this command is not taken for a training job."""
_THREADS_VARIABLE = "OPENBLAS_NUM_THREADS"
_USER_SET_THREADS = _THREADS_VARIABLE in os.environ

# The numbers of some options of glibc's `mallopt`.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
# This is more than the buffers for one step's samples usually take.
_LARGEST_REUSED_BUFFER_BYTES = 16 << 20


def limit_numpys_threads() -> None:
    """Keep numpy from starting a thread for each core of the node, which costs up to half a second.

    This works only if it is called before numpy is imported.
    """
    os.environ.setdefault(_THREADS_VARIABLE, "1")


def reuse_freed_memory() -> None:
    """Have all threads share one heap, which keeps large freed buffers instead of returning them at once.

    Reading a log or a dump frees a few megabytes at a time, and getting them back from the kernel can cost a
    quarter of the CPU time.
    """
    _set_allocator_option(_M_ARENA_MAX, 1)
    _set_allocator_option(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BUFFER_BYTES)
    _set_allocator_option(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED_BUFFER_BYTES)


def _set_allocator_option(option: int, value: int) -> None:
    with suppress(AttributeError):  # Only glibc has these options.
        ctypes.CDLL(None).mallopt(option, value)


def users_environment() -> Mapping[str, str]:
    """Return the environment without our limit on threads, which would slow a job that inherits it."""
    environment = dict(os.environ)
    if not _USER_SET_THREADS:
        environment.pop(_THREADS_VARIABLE, None)
    return environment
