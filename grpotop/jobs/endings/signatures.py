"""What launchers, libraries and schedulers print as a job stops. A line gets the first row that fits."""

import re

from grpotop.interpret.vocabulary import LAUNCHERS, names_a_training_program
from grpotop.jobs.endings.signature import ClueKind, Fatality, Signature
from grpotop.model.ending import Cause
from grpotop.trainers.recognition import PROGRAMS

LAUNCHER_EXIT = r"(?:failed \(exitcode: |exits with return code = )"
"""What torchrun and DeepSpeed print before the exit code of a process that failed."""
_SLURM_CANCELS = r"(?:.*: )?\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT"
_SHELL_REPORTS = r"\S+: line \d+: +\d+ "
_CRASH_SIGNALS = "(?:Segmentation fault|Aborted|Bus error|Terminated)"
_LAUNCH_PROGRAMS = f"(?:{'|'.join(('python[0-9.]*', 'uv', 'ray', *LAUNCHERS, *PROGRAMS))})"
_PYTHON_OR_LAUNCHER = re.compile(rf"\b(?:python|{'|'.join(LAUNCHERS)})", re.IGNORECASE)
_SIGKILL_ADVICE = (
    "The log does not say by whom. If it was not you, see whether dmesg shows the kernel out of RAM."
)


def _reports_the_job(line: str) -> bool:
    """Tell whether a shell's report of a killed command is about the training job itself.

    A reward function may run generated programs, which can be killed too. Those usually lie under `/tmp/`.
    """
    _script, _, command = line.partition(": line ")
    if names_a_training_program(command):
        return True
    return bool(_PYTHON_OR_LAUNCHER.search(command)) and "/tmp/" not in command


_FROM_THE_SCHEDULER = (
    Signature(
        example="slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.",
        contains=(r"Detected \d+ oom[_-]kill event", "srun: error: .*: Out Of Memory"),
        kind=ClueKind.VERDICT,
        cause=Cause.HOST_OOM,
        fatality=Fatality.CERTAIN,
    ),
    Signature(
        example="slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***",
        starts_with=(f"{_SLURM_CANCELS}.*DUE TO TIME LIMIT",),
        kind=ClueKind.VERDICT,
        cause=Cause.TIME_LIMIT,
        fatality=Fatality.CERTAIN,
    ),
    Signature(
        example="slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO PREEMPTION ***",
        starts_with=(f"{_SLURM_CANCELS}.*DUE TO PREEMPTION",),
        kind=ClueKind.VERDICT,
        cause=Cause.PREEMPTED,
        fatality=Fatality.CERTAIN,
    ),
    Signature(
        example="srun: error: Node failure on n1",
        contains=("srun: error: Node failure on",),
        starts_with=(f"{_SLURM_CANCELS}.*DUE TO NODE FAILURE",),
        kind=ClueKind.VERDICT,
        cause=Cause.NODE_FAILURE,
        fatality=Fatality.CERTAIN,
    ),
    Signature(
        example="slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO JOB REQUEUE ***",
        starts_with=(f"{_SLURM_CANCELS}.*DUE TO JOB REQUEUE",),
        kind=ClueKind.VERDICT,
        cause=Cause.PREEMPTED,
        fatality=Fatality.CERTAIN,
        summary="requeued",
    ),
    Signature(
        example="error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TASK FAILURE ***",
        starts_with=(f"{_SLURM_CANCELS}.*DUE (?:TO|to) TASK FAILURE",),
        kind=ClueKind.WRAPPER,
        cause=Cause.UNKNOWN,
        fatality=Fatality.CERTAIN,
    ),
)

_REQUESTS_TO_STOP = (
    Signature(
        example="slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***",
        starts_with=(_SLURM_CANCELS,),
        kind=ClueKind.STOP,
        cause=Cause.CANCELLED,
        fatality=Fatality.CERTAIN,
    ),
    Signature(
        example="KeyboardInterrupt",
        starts_with=(r"KeyboardInterrupt\b",),
        contains=(r"got signal: 2\b",),
        kind=ClueKind.STOP,
        cause=Cause.CANCELLED,
    ),
    Signature(
        example="W0101 00:00:00.000 1 api.py:719] Received 2 death signal, shutting down workers",
        contains=(r"Received (?:2|Signals\.SIGINT) death signal",),
        kind=ClueKind.STOP,
        cause=Cause.CANCELLED,
        fatality=Fatality.CERTAIN,
    ),
    Signature(
        example="torch.distributed.elastic.multiprocessing.api.SignalException: Process 5 got signal: 1",
        contains=(r"SignalException: Process \d+ got signal: 1\b",),
        kind=ClueKind.STOP,
        cause=Cause.SIGNAL,
        summary="its terminal closed",
        advice="nohup does not protect torchrun from SIGHUP. Start it in tmux.",
    ),
    Signature(
        example="torch.distributed.elastic.multiprocessing.api.SignalException: Process 5 got signal: 15",
        contains=(r"SignalException: Process \d+ got signal",),
        kind=ClueKind.STOP,
        cause=Cause.SIGNAL,
    ),
    Signature(
        example="W0101 00:00:00.000 1 api.py:719] Received 15 death signal, shutting down workers",
        contains=(r"Received \S+ death signal",),
        kind=ClueKind.STOP,
        cause=Cause.SIGNAL,
        fatality=Fatality.CERTAIN,
    ),
)

_KNOWN_ERRORS = (
    Signature(
        example="ValueError: No available memory for the cache blocks.",
        contains=(
            "No available memory for the cache blocks",
            "KV cache is needed, which is larger than the available",
            "larger than the maximum number of tokens that can be stored in KV cache",
        ),
        kind=ClueKind.ERROR,
        cause=Cause.GPU_OOM,
        advice="vLLM has no room left for its cache. Raise $SAMPLER_MEMORY, or lower $LENGTH_CAP.",
    ),
    Signature(
        example="RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.",
        contains=("Not enough memory.*increase --mem-fraction-static",),
        kind=ClueKind.ERROR,
        cause=Cause.GPU_OOM,
        advice="SGLang has no room left for its cache. Raise $SAMPLER_MEMORY.",
    ),
    Signature(
        example="ValueError: Free memory on device (9/80 GiB) is less than desired GPU memory utilization",
        contains=("Free memory on device.*is less than desired GPU memory utilization",),
        kind=ClueKind.ERROR,
        cause=Cause.GPU_OOM,
        advice="vLLM wants more of the GPU than is free. Lower $SAMPLER_MEMORY, or clear other processes "
        "off it.",
    ),
    Signature(
        example="RuntimeError: CUDA Error: out of memory at /workspace/csrc/cumem_allocator.cpp:62",
        contains=("out of memory at .*cumem_allocator",),
        kind=ClueKind.ERROR,
        cause=Cause.GPU_OOM,
        advice="vLLM could not take its memory back after a training step. Lower $SAMPLER_MEMORY, or use "
        "$OFFLOAD.",
    ),
    Signature(
        example="XlaRuntimeError: RESOURCE_EXHAUSTED: XLA:TPU compile permanent error. Ran out of memory in "
        "memory space hbm.",
        contains=(
            r"RESOURCE_EXHAUSTED: .*(?:\b(?:hbm|HBM|vmem)\b|XLA:TPU)",
            "Ran out of memory in memory space",
            "RESOURCE_EXHAUSTED: .*Attempting to (?:allocate|reserve)",
        ),
        kind=ClueKind.ERROR,
        cause=Cause.GPU_OOM,
        summary="TPU out of memory",
    ),
    Signature(
        example="torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        starts_with=(r"torch\.(?:cuda\.)?OutOfMemoryError",),
        contains=(
            "(?:CUDA|HIP|NPU|XPU)(?: [Ee]rror:)? out of memory",
            "CUBLAS_STATUS_ALLOC_FAILED",
            "RESOURCE_EXHAUSTED: Out of memory while trying to allocate",
            "Cuda failure.{0,5}'out of memory'",
            r"(?:cudaError|CUresult) error: 2 \(out of memory\)",
        ),
        kind=ClueKind.ERROR,
        cause=Cause.GPU_OOM,
    ),
    Signature(
        example="ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.",
        starts_with=(r"(?:[\w.]+\._Array)?MemoryError\b",),
        contains=(
            "killed due to (?:the node running low on memory|memory pressure)",
            "exit type: NODE_OUT_OF_MEMORY",
            "DefaultCPUAllocator: (?:can't allocate|not enough) memory",
            r"\[Errno 12\] Cannot allocate memory",
        ),
        kind=ClueKind.ERROR,
        cause=Cause.HOST_OOM,
    ),
    Signature(
        example="OSError: [Errno 28] No space left on device",
        contains=("No space left on device", "Disk quota exceeded", "StorageFull", "OutOfDiskError"),
        kind=ClueKind.ERROR,
        cause=Cause.DISK_FULL,
    ),
    Signature(
        example="RuntimeError: PytorchStreamWriter failed writing file data/1: file write failed",
        contains=("PytorchStreamWriter failed writing file",),
        kind=ClueKind.ERROR,
        cause=Cause.DISK_FULL,
        summary="disk full, probably",
    ),
    Signature(
        example="RuntimeError: probability tensor contains either `inf`, `nan` or element < 0",
        contains=("probability tensor contains either",),
        kind=ClueKind.ERROR,
        cause=Cause.EXCEPTION,
        summary="NaN while sampling",
        advice="The weights went NaN a step or so before. Go back to well before that, in bf16 "
        "and with $LEARNING_RATE lower.",
    ),
    Signature(
        example="Process group watchdog thread terminated with exception: CUDA error: misaligned address",
        contains=("watchdog thread terminated with exception: CUDA error",),
        kind=ClueKind.ERROR,
        cause=Cause.EXCEPTION,
        fatality=Fatality.CERTAIN,
        summary="CUDA error",
    ),
    Signature(
        example="train.py: error: unrecognized arguments: --beta 0.1",
        starts_with=(
            r"\S+\.py: error: (?:unrecognized arguments|the following arguments|argument )",
            r"Could not (?:override|append to config)\b",
            "Error parsing override",
        ),
        kind=ClueKind.ERROR,
        cause=Cause.EXCEPTION,
        fatality=Fatality.CERTAIN,
        summary="bad option",
        advice="Correct the command line.",
    ),
    Signature(
        example="job.sh: line 18: accelerate: command not found",
        contains=(
            rf"[ /]{_LAUNCH_PROGRAMS}: (?:(?:command )?not found|No such file or directory)$",
            rf"command not found: {_LAUNCH_PROGRAMS}$",
            r"python[\d.]*: (?:can't open file|No module named )",
        ),
        kind=ClueKind.ERROR,
        cause=Cause.EXCEPTION,
        fatality=Fatality.PROBABLE,
        summary="not launched",
        advice="The program or its script was not found. Check that the job activates its environment, and "
        "starts in the right folder.",
    ),
    # A device-side assert hides the real error, so it is only a wrapper. It must come before the NCCL
    # signatures, because NCCL's errors quote it.
    Signature(
        example="RuntimeError: CUDA error: device-side assert triggered",
        contains=("device-side assert triggered",),
        kind=ClueKind.WRAPPER,
        cause=Cause.EXCEPTION,
    ),
)

_CONSEQUENCES = (
    Signature(
        example="[E101 ProcessGroupNCCL.cpp:1] Watchdog caught collective operation timeout: WorkNCCL",
        contains=("Watchdog caught collective operation timeout",),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.NCCL,
        fatality=Fatality.CERTAIN_FROM_ANY_PROCESS,
        summary="NCCL timeout",
    ),
    Signature(
        example="ProcessGroupNCCL's watchdog got stuck for 480 seconds without making progress",
        contains=("ProcessGroupNCCL's watchdog got stuck", "Heartbeat monitor timed out"),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.NCCL,
        fatality=Fatality.CERTAIN_FROM_ANY_PROCESS,
        summary="NCCL hung",
        advice="A call to CUDA or NCCL never returned, and this log shows no earlier error. Look in the "
        "other ranks' logs, and at dmesg on the node for a fault of a GPU.",
    ),
    Signature(
        example="torch.distributed.DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:1",
        contains=(
            "NCCL (?:error|communicator was aborted)",
            "nccl(?:Remote|System|Internal|UnhandledCuda)Error",
            "DistBackendError: ",
            "/gloo/.*Connection (?:closed|reset) by peer",
        ),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.NCCL,
    ),
    Signature(
        example="requests.exceptions.ConnectionError: Connection aborted.",
        starts_with=(
            r"[\w.]*(?:Connection|ConnectionReset|ConnectionRefused|BrokenPipe)Error: ",
            r"[\w.]*(?:DistNetwork|DistStore|ServerDisconnected|ClientConnector)Error: ",
        ),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.EXCEPTION,
        advice="It lost a connection, and this log shows no earlier error. Look in the log of the "
        "other side, such as the sampling server.",
    ),
    Signature(
        example="E0101 00:00:00.000 1 api.py:874] failed (exitcode: -9) local_rank: 0 (pid: 5)",
        contains=(f"{LAUNCHER_EXIT}-9", "DataLoader worker.*killed by signal: Killed"),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.HOST_OOM,
        fatality=Fatality.CERTAIN,
        summary="killed, probably out of RAM",
        advice="It got SIGKILL, and the log does not say from whom. Most often the kernel ran out of RAM, "
        "which dmesg would show. Offload less to the CPU, or ask for more memory.",
    ),
    Signature(
        example="job.sh: line 4:   812 Killed                  python run.py",
        starts_with=(f"{_SHELL_REPORTS}Killed",),
        only_if=_reports_the_job,
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.SIGNAL,
        fatality=Fatality.CERTAIN,
        summary="killed by SIGKILL",
        advice=_SIGKILL_ADVICE,
    ),
    # A shell at its prompt does not say which command it means, so these two show nothing by themselves.
    Signature(
        example="Killed",
        starts_with=("Killed$",),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.SIGNAL,
        summary="killed by SIGKILL",
        advice=_SIGKILL_ADVICE,
    ),
    Signature(
        example="Segmentation fault (core dumped)",
        starts_with=(rf"{_CRASH_SIGNALS}(?: +\(core dumped\))?$",),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.SIGNAL,
    ),
    Signature(
        example="srun: error: n1: task 0: Killed",
        contains=(r"srun: error: .*: Killed\b",),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.SIGNAL,
        fatality=Fatality.CERTAIN,
        summary="killed by SIGKILL",
        advice=_SIGKILL_ADVICE,
    ),
    Signature(
        example="job.sh: line 4:   812 Segmentation fault      (core dumped) python run.py",
        starts_with=(f"{_SHELL_REPORTS}{_CRASH_SIGNALS}",),
        only_if=_reports_the_job,
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.SIGNAL,
        fatality=Fatality.CERTAIN,
    ),
    Signature(
        example="E0101 00:00:00.000 1 api.py:874] failed (exitcode: -11) local_rank: 0 (pid: 5)",
        contains=(rf"{LAUNCHER_EXIT}-\d", f"srun: error: .*: {_CRASH_SIGNALS}"),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.SIGNAL,
        fatality=Fatality.CERTAIN,
    ),
    Signature(
        example="Fatal Python error: Segmentation fault",
        starts_with=("Fatal Python error: (?:Segmentation fault|Aborted|Bus error|Illegal)",),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.SIGNAL,
        fatality=Fatality.PROBABLE,
    ),
    Signature(
        example="*** SIGSEGV received at time=1767225600 on cpu 2 ***",
        contains=(r"\*\*\* SIG(?:SEGV|BUS|ABRT|FPE|ILL) received",),
        kind=ClueKind.CONSEQUENCE,
        cause=Cause.SIGNAL,
    ),
)

_WRAPPERS = (
    Signature(
        example="E0101 00:00:00.000 1 api.py:874] failed (exitcode: 1) local_rank: 0 (pid: 5)",
        starts_with=("Error executing job with overrides", r"Job '\S+' failed"),
        contains=(
            rf"{LAUNCHER_EXIT}\d",
            r"errors\.ChildFailedError",
            "srun: error: .*Exited with exit code",
            "Job entrypoint command failed with exit code",
        ),
        kind=ClueKind.WRAPPER,
        cause=Cause.UNKNOWN,
        fatality=Fatality.CERTAIN,
    ),
    # Ray's message for these errors always lists the OOM killer, SIGKILL and SIGSEGV, so it shows no cause.
    Signature(
        example="ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task.",
        starts_with=(
            r"ray\.exceptions\.(?:ActorDied|RayActor|WorkerCrashed|ActorUnavailable|NodeDied|OwnerDied)Error",
        ),
        kind=ClueKind.WRAPPER,
        cause=Cause.UNKNOWN,
        summary="a Ray worker died, cause unknown",
        advice="Look in that worker's own .err file, under Ray's session_latest/logs on its node.",
    ),
    Signature(
        example="RuntimeError: Engine core initialization failed. See root cause above.",
        starts_with=(
            r"subprocess\.CalledProcessError",
            "(?:Base)?ExceptionGroup: ",
            r"\S+: Caught \S+ in (?:DataLoader worker|pin memory thread|replica)",
        ),
        contains=(
            "Engine core initialization failed",
            "EngineDeadError",
            "Engine process failed to start",
            "WorkerProc initialization failed",
            "Process(?:Raised|Exited)Exception",
        ),
        kind=ClueKind.WRAPPER,
        cause=Cause.UNKNOWN,
    ),
)

SIGNATURES = (*_FROM_THE_SCHEDULER, *_REQUESTS_TO_STOP, *_KNOWN_ERRORS, *_CONSEQUENCES, *_WRAPPERS)
