"""What launchers, libraries and schedulers print as a job stops, and what to do about each."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from grpotop.jobs.endings.tracebacks import TRAINING_WORD
from grpotop.model.ending import Cause


class ClueKind(Enum):
    """What a line says. That, and their order in the log, decides which is taken for the cause."""

    VERDICT = auto()
    """The scheduler gives its reason."""
    SPECIFIC = auto()
    """A known error. It may also have been caught."""
    STOP = auto()
    """Someone asked the job to stop, so errors that follow mean nothing."""
    CONSEQUENCE = auto()
    """What other processes report when one has failed."""
    WRAPPER = auto()
    """Only that something failed."""


@dataclass(frozen=True)
class Signature:
    pattern: str
    weight: ClueKind
    cause: Cause
    fatal: bool = False
    """Whether the job's launcher or scheduler prints it only when the job is over."""
    summary: str = ""
    advice: str = ""
    """These two replace the cause's own."""


_CANCELLED = r"(?:^|: )\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT"
EXIT_CODE = r"(?:failed \(exitcode: |exits with return code = )"
_SHELL = r"^\S+: line \d+: +\d+ "
# A scorer's shell reports the programs that it runs too, which lie in temporary folders.
_OF_PYTHON = rf"(?i:(?!.*/tmp/).*\b(?:python|torchrun|accelerate|deepspeed)|.*{TRAINING_WORD.pattern})"

# The first that matches a line is taken.
SIGNATURES = (
    Signature(
        r"Detected \d+ oom[_-]kill event|srun: error: .*: Out Of Memory",
        ClueKind.VERDICT,
        Cause.HOST_OOM,
        True,
    ),
    Signature(f"{_CANCELLED}.*DUE TO TIME LIMIT", ClueKind.VERDICT, Cause.TIME_LIMIT, True),
    Signature(f"{_CANCELLED}.*DUE TO PREEMPTION", ClueKind.VERDICT, Cause.PREEMPTED, True),
    Signature(
        f"{_CANCELLED}.*DUE TO NODE FAILURE|srun: error: Node failure on",
        ClueKind.VERDICT,
        Cause.NODE_FAILURE,
        True,
    ),
    Signature(f"{_CANCELLED}.*DUE TO JOB REQUEUE", ClueKind.VERDICT, Cause.PREEMPTED, True, "requeued"),
    Signature(f"{_CANCELLED}.*DUE (?:TO|to) TASK FAILURE", ClueKind.WRAPPER, Cause.UNKNOWN, True),
    Signature(_CANCELLED, ClueKind.STOP, Cause.CANCELLED, True),
    Signature(r"^KeyboardInterrupt\b|got signal: 2$", ClueKind.STOP, Cause.CANCELLED),
    Signature(r"Received (?:2|Signals\.SIGINT) death signal", ClueKind.STOP, Cause.CANCELLED, True),
    Signature(
        r"SignalException: Process \d+ got signal: 1$",
        ClueKind.STOP,
        Cause.SIGNAL,
        summary="its terminal closed",
        advice="nohup does not protect torchrun from SIGHUP. Start it in tmux, and resume with $RESUME.",
    ),
    Signature(r"SignalException: Process \d+ got signal", ClueKind.STOP, Cause.SIGNAL),
    Signature(r"Received \S+ death signal", ClueKind.STOP, Cause.SIGNAL, True),
    Signature(
        "No available memory for the cache blocks|KV cache is needed, which is larger than the available"
        "|larger than the maximum number of tokens that can be stored in KV cache",
        ClueKind.SPECIFIC,
        Cause.GPU_OOM,
        advice="vLLM has no room left for its cache. Raise $SAMPLER_MEMORY, or lower $LENGTH_CAP.",
    ),
    Signature(
        "Not enough memory.*increase --mem-fraction-static",
        ClueKind.SPECIFIC,
        Cause.GPU_OOM,
        advice="SGLang has no room left for its cache. Raise $SAMPLER_MEMORY.",
    ),
    Signature(
        "Free memory on device.*is less than desired GPU memory utilization",
        ClueKind.SPECIFIC,
        Cause.GPU_OOM,
        advice="vLLM wants more of the GPU than is free. Lower $SAMPLER_MEMORY, or clear other "
        "processes off it.",
    ),
    Signature(
        "out of memory at .*cumem_allocator",
        ClueKind.SPECIFIC,
        Cause.GPU_OOM,
        advice=(
            "vLLM could not take its memory back after a training step. Lower $SAMPLER_MEMORY, or use "
            "$OFFLOAD."
        ),
    ),
    Signature(
        r"(?:CUDA|HIP|NPU|XPU)(?: [Ee]rror:)? out of memory|CUBLAS_STATUS_ALLOC_FAILED"
        r"|Cuda failure.{0,5}'out of memory'|(?:cudaError|CUresult) error: 2 \(out of memory\)"
        r"|^torch\.(?:cuda\.)?OutOfMemoryError",
        ClueKind.SPECIFIC,
        Cause.GPU_OOM,
    ),
    Signature(
        r"killed due to (?:the node running low on memory|memory pressure)|exit type: NODE_OUT_OF_MEMORY"
        r"|DefaultCPUAllocator: (?:can't allocate|not enough) memory|\[Errno 12\] Cannot allocate memory"
        r"|^(?:[\w.]+\._Array)?MemoryError\b",
        ClueKind.SPECIFIC,
        Cause.HOST_OOM,
    ),
    Signature(
        "No space left on device|Disk quota exceeded|StorageFull|OutOfDiskError",
        ClueKind.SPECIFIC,
        Cause.DISK_FULL,
    ),
    Signature(
        "PytorchStreamWriter failed writing file",
        ClueKind.SPECIFIC,
        Cause.DISK_FULL,
        summary="disk full, probably",
    ),
    Signature(
        "probability tensor contains either",
        ClueKind.SPECIFIC,
        Cause.EXCEPTION,
        summary="NaN while sampling",
        advice="The weights went NaN a step or so before. Use $RESUME with an earlier checkpoint, in bf16 "
        "and with $LEARNING_RATE lower.",
    ),
    Signature(
        "watchdog thread terminated with exception: CUDA error",
        ClueKind.SPECIFIC,
        Cause.EXCEPTION,
        True,
        "CUDA error",
    ),
    Signature(
        r"^\S+\.py: error: (?:unrecognized arguments|the following arguments|argument )"
        r"|^Could not (?:override|append to config)\b|^Error parsing override",
        ClueKind.SPECIFIC,
        Cause.EXCEPTION,
        True,
        "bad option",
        "Correct the command line.",
    ),
    Signature(
        "Watchdog caught collective operation timeout", ClueKind.CONSEQUENCE, Cause.NCCL, True, "NCCL timeout"
    ),
    Signature(
        r"NCCL (?:error|communicator was aborted)|nccl(?:Remote|System|Internal|UnhandledCuda)Error"
        r"|DistBackendError: |/gloo/.*Connection (?:closed|reset) by peer",
        ClueKind.CONSEQUENCE,
        Cause.NCCL,
    ),
    Signature(
        r"^[\w.]*(?:Connection(?:Reset|Refused)?|BrokenPipe|DistNetwork|DistStore|ServerDisconnected"
        r"|ClientConnector)Error: ",
        ClueKind.CONSEQUENCE,
        Cause.EXCEPTION,
        advice="It lost a connection, and this log shows no earlier error. Look in the log of the "
        "other side, such as the sampling server.",
    ),
    Signature(
        f"{EXIT_CODE}-9|DataLoader worker.*killed by signal: Killed",
        ClueKind.CONSEQUENCE,
        Cause.HOST_OOM,
        True,
        "killed, probably out of RAM",
        "It got SIGKILL, and the log does not say from whom. Most often the kernel ran out of RAM, which "
        "dmesg would show. Offload less to the CPU, or ask for more memory.",
    ),
    Signature(
        rf"{_SHELL}Killed{_OF_PYTHON}|srun: error: .*: Killed$",
        ClueKind.CONSEQUENCE,
        Cause.SIGNAL,
        True,
        "killed by SIGKILL",
        "The log does not say by whom. If it was not you, see whether dmesg shows the kernel out of RAM.",
    ),
    Signature(
        rf"{EXIT_CODE}-\d|{_SHELL}(?:Segmentation fault|Aborted|Bus error|Terminated){_OF_PYTHON}"
        "|srun: error: .*: (?:Segmentation fault|Aborted|Bus error|Terminated)",
        ClueKind.CONSEQUENCE,
        Cause.SIGNAL,
        True,
    ),
    Signature(
        r"^Fatal Python error: (?:Segmentation fault|Aborted|Bus error|Illegal)|\*\*\* SIG(?:SEGV|BUS|ABRT"
        r"|FPE|ILL) received",
        ClueKind.CONSEQUENCE,
        Cause.SIGNAL,
    ),
    Signature(
        rf"{EXIT_CODE}\d|errors\.ChildFailedError|^Error executing job with overrides"
        r"|srun: error: .*Exited with exit code"
        r"|Job entrypoint command failed with exit code|^Job '\S+' failed",
        ClueKind.WRAPPER,
        Cause.UNKNOWN,
        True,
    ),
    # Ray's text for these names the OOM killer, SIGKILL and SIGSEGV, whatever happened.
    Signature(
        r"^ray\.exceptions\.(?:ActorDied|RayActor|WorkerCrashed|ActorUnavailable|NodeDied|OwnerDied)Error",
        ClueKind.WRAPPER,
        Cause.UNKNOWN,
        summary="a Ray worker died, cause unknown",
        advice="Look in that worker's own .err file, under Ray's session_latest/logs on its node.",
    ),
    Signature(
        r"Engine core initialization failed|EngineDeadError|Engine process failed to start"
        r"|WorkerProc initialization failed"
        r"|^subprocess\.CalledProcessError|Process(?:Raised|Exited)Exception|device-side assert triggered"
        r"|^(?:Base)?ExceptionGroup: ",
        ClueKind.WRAPPER,
        Cause.UNKNOWN,
    ),
)
_COMPILED = [(re.compile(signature.pattern), signature) for signature in SIGNATURES]
# Every signature has one of these words, so most lines need only this one search.
_ANY = re.compile(
    "rror|xception|CANCELLED|[Ss]ignal|SIG|Interrupt|[Mm]emory|oom.kill|[Kk]illed|NCCL|Watchdog|fail|exit"
    "|space left"
    r"|quota|Storage|KV cache|probability|line \d|ALLOC|gloo|assert|Could not"
)
LAUNCH = re.compile(
    r"Loading (?:checkpoint shards|weights|safetensors checkpoint)|Started a local Ray instance"
    r"|Connecting to existing Ray"
    r"|Setting OMP_NUM_THREADS|wandb: Tracking run|\*\*\* Running training|Initializing an? V?\d? ?LLM engine"
    r"|Setting ds_accelerator|Start time of running main"
)
"""Lines that only a job that is starting prints."""

ADVICE = {
    Cause.GPU_OOM: "Lower $MICRO_BATCH or $LENGTH_CAP.",
    Cause.HOST_OOM: (
        "The node's RAM ran out, not the GPU's. Offload less to the CPU, use fewer workers, or "
        "ask for more memory."
    ),
    Cause.NCCL: "The ranks lost touch, and this log shows no earlier error. Look in the other ranks' logs, "
    "and for a slow reward function or generation. Only then raise $COLLECTIVE_TIMEOUT.",
    Cause.TIME_LIMIT: (
        "Carry on with $RESUME. To lose less next time, lower $SAVE_INTERVAL or ask for more time."
    ),
    Cause.PREEMPTED: "Carry on with $RESUME. To lose less next time, lower $SAVE_INTERVAL.",
    Cause.NODE_FAILURE: "Carry on with $RESUME, on another node.",
    Cause.CANCELLED: "To carry on, use $RESUME.",
    Cause.DISK_FULL: "Free some space, and lower $KEPT_CHECKPOINTS. Distrust the newest checkpoint.",
    Cause.EXCEPTION: "Fix the error. To carry on from a checkpoint, use $RESUME.",
    Cause.SIGNAL: (
        "The log shows no error before the signal. For a crash in native code, run with PYTHONFAULTHANDLER=1."
    ),
    Cause.UNKNOWN: (
        "Nothing that grpotop can read says why. Look at the end of the job's output, and at "
        "dmesg on its node."
    ),
}


def signature_of(text: str) -> Signature | None:
    if text.startswith(("│", "┃", "  ")) or not _ANY.search(text):
        return None  # A table of completions, or a line of source code in a traceback.
    return next((signature for pattern, signature in _COMPILED if pattern.search(text)), None)
