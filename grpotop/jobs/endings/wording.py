"""The default summary and advice for each cause of an ending. A signature can override either.

Advice names settings with placeholders such as `$LENGTH_CAP`, which are later replaced by the trainer's own
names. `analysis/job_findings.py` adds whether there is a checkpoint to resume from.
"""

from msgspec import Struct

from grpotop.model.ending import Cause, Ending


class CauseWording(Struct, frozen=True):
    summary: str
    advice: str


WORDING = {
    Cause.GPU_OOM: CauseWording("GPU out of memory", "Lower $MICRO_BATCH or $LENGTH_CAP."),
    Cause.HOST_OOM: CauseWording(
        "out of RAM",
        "The node's RAM ran out, not the GPU's. Offload less to the CPU, use fewer workers, or ask for more "
        "memory.",
    ),
    Cause.NCCL: CauseWording(
        "NCCL error",
        "The ranks lost touch, and this log shows no earlier error. Look in the other ranks' logs, and for a "
        "slow reward function or generation. Only then raise $COLLECTIVE_TIMEOUT.",
    ),
    Cause.TIME_LIMIT: CauseWording(
        "time limit",
        "To lose less next time, lower $SAVE_INTERVAL or ask for more time.",
    ),
    Cause.PREEMPTED: CauseWording("preempted", "To lose less next time, lower $SAVE_INTERVAL."),
    Cause.NODE_FAILURE: CauseWording("node failure", "Use another node."),
    Cause.CANCELLED: CauseWording("cancelled", "Somebody stopped it."),
    Cause.DISK_FULL: CauseWording(
        "disk full", "Free some space, and lower $KEPT_CHECKPOINTS. Distrust the newest checkpoint."
    ),
    Cause.EXCEPTION: CauseWording("exception", "Fix the error."),
    Cause.SIGNAL: CauseWording(
        "stopped by a signal",
        "The log shows no error before the signal. For a crash in native code, run with "
        "PYTHONFAULTHANDLER=1.",
    ),
    Cause.UNKNOWN: CauseWording(
        "cause unknown",
        "Nothing that grpotop can read says why. Look at the end of the job's output, and at dmesg on its "
        "node.",
    ),
}


def plain_ending(cause: Cause, evidence: str) -> Ending:
    """Make an ending that no log shows, such as one that only Slurm knows of."""
    wording = WORDING[cause]
    return Ending(cause, wording.summary, evidence, wording.advice)
