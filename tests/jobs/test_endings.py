"""How a job ended, from its log alone."""

import json
import random

import pytest

from grpotop.cli import main
from grpotop.jobs.endings.finder import find_ending
from grpotop.model.ending import Cause
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import State
from tests import writers
from tests.support import append, load, load_one, read, wait_for, watching, write

LIBRARY = "/venv/lib/python3.11/site-packages"
IN_TRAINER = [("/job/run.py", "<module>"), (f"{LIBRARY}/trl/trainer/grpo_trainer.py", "step")]
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
WATCHDOG = (
    "[rank0]:[E101 00:00:00.1 ProcessGroupNCCL.cpp:1] Watchdog caught collective operation timeout: Work\n"
)


def traceback(error, frames=IN_TRAINER, tag=""):
    lines = [f'  File "{path}", line 7, in {function}\n    call()' for path, function in frames]
    return "".join(
        f"{tag}{line}\n"
        for line in "\n".join(["Traceback (most recent call last):", *lines, error]).split("\n")
    )


def torchrun(code):
    error = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: "
    frames = [("/venv/bin/torchrun", "<module>"), (f"{LIBRARY}/torch/distributed/run.py", "run")]
    failed = f"E0101 00:00:00.1 1 api.py:1] failed (exitcode: {code}) local_rank: 0 (pid: 5)\n"
    return failed + traceback(error, frames)


def slurm(reason=""):
    return f"slurmstepd: error: *** JOB 9 ON node1 CANCELLED AT 2026-01-01T00:00:00 {reason}***\n"


def training(last=6, first=1, total=100):
    return writers.trl_console(writers.grpo_rows(last, first), total).removesuffix(b"\n")


def run_ending_in(folder, text):
    return load_one(write(folder / "train.log", training() + text.encode()))


SCORER = traceback("ValueError: no parse", [(f"{LIBRARY}/math_verify/grader.py", "compare")])
ENGINE = "(EngineCore_DP0 pid=7) ERROR 01-01 00:00:00 [core.py:1] "
ENDINGS = {
    "a lone traceback": (traceback(OOM), Cause.GPU_OOM, "CUDA out of memory"),
    "one rank, then the others time out": (
        traceback("KeyError: 'answer'", tag="[rank3]: ") + WATCHDOG + torchrun(-6),
        Cause.EXCEPTION,
        "KeyError",
    ),
    "a caught error, then a timeout": (SCORER + WATCHDOG + torchrun(-6), Cause.NCCL, "Watchdog"),
    "a skipped batch, then a real error": (
        "\nCUDA out of memory, skipping a batch\n" + traceback("IndexError: no"),
        Cause.EXCEPTION,
        "IndexError",
    ),
    "an error raised in handling another": (
        traceback("OSError: [Errno 122] Disk quota exceeded", IN_TRAINER[1:])
        + "\nDuring handling of the above exception, another exception occurred:\n\n"
        + traceback("RuntimeError: unexpected pos 1 vs 2"),
        Cause.DISK_FULL,
        "quota",
    ),
    "an engine's error, passed on": (
        "\n"
        + traceback("AssertionError: bad head size", [(f"{LIBRARY}/vllm/core.py", "run")], ENGINE)
        + traceback("RuntimeError: Engine core initialization failed. See root cause above."),
        Cause.EXCEPTION,
        "bad head size",
    ),
    "a dead Ray worker": (
        traceback("ray.exceptions.ActorDiedError: The actor died unexpectedly")
        + "Worker exit type: SYSTEM_ERROR The process is killed by SIGKILL by OOM killer, or SIGSEGV\n",
        Cause.UNKNOWN,
        "ActorDiedError",
    ),
    "only the launcher": (torchrun(1), Cause.UNKNOWN, "exitcode: 1"),
    "SIGKILL": (torchrun(-9), Cause.HOST_OOM, "exitcode: -9"),
    "a segfault": (
        "\nFatal Python error: Segmentation fault\n" + torchrun(-11),
        Cause.SIGNAL,
        "Segmentation",
    ),
    "the shell's word": ("\njob.sh: line 4:  812 Killed    python run.py\n", Cause.SIGNAL, "Killed"),
    "Ctrl+C": (traceback("KeyboardInterrupt"), Cause.CANCELLED, "KeyboardInterrupt"),
    "errors after scancel": (
        slurm() + traceback("BrokenPipeError: x") + torchrun(1),
        Cause.CANCELLED,
        "CANCELLED",
    ),
    "a time limit": (SCORER + slurm("DUE TO TIME LIMIT ") + torchrun(-15), Cause.TIME_LIMIT, "TIME LIMIT"),
    "a crash that hung until the limit": (
        traceback(OOM) + slurm("DUE TO TIME LIMIT "),
        Cause.GPU_OOM,
        "CUDA",
    ),
    "a node": (slurm("DUE TO NODE FAILURE, SEE SLURMCTLD LOG "), Cause.NODE_FAILURE, "NODE FAILURE"),
    "a second launch's own error": (
        traceback(OOM) + torchrun(1) + "Loading checkpoint shards: 1/2\n" + traceback("TypeError: x"),
        Cause.EXCEPTION,
        "TypeError",
    ),
    "a slower rank still loading": (
        traceback(OOM) + "Loading checkpoint shards: 1/2\n" + torchrun(1),
        Cause.GPU_OOM,
        "CUDA",
    ),
    "a closing bar one step on": (traceback(OOM) + writers.bar(7, 100) + "\n", Cause.GPU_OOM, "CUDA"),
    "megabytes from a server afterwards": (
        traceback(OOM) + "INFO: GET /health 200\n" * 99_000,
        Cause.GPU_OOM,
        "CUDA",
    ),
    "an engine's error, then a lost connection": (
        "\n"
        + traceback(OOM, [(f"{LIBRARY}/sglang/scheduler.py", "run")], "(Engine pid=5) ")
        + traceback("requests.exceptions.ConnectionError: aborted"),
        Cause.GPU_OOM,
        "CUDA",
    ),
    "only a lost connection": (
        traceback("ConnectionError: aborted") + torchrun(1),
        Cause.EXCEPTION,
        "aborted",
    ),
    "the batch script's next command": (
        torchrun(-9)
        + traceback("OSError: no model", [("/job/eval.py", "<module>"), (f"{LIBRARY}/torch/a.py", "load")]),
        Cause.HOST_OOM,
        "-9",
    ),
    "a relaunch that fails at once": (
        traceback(OOM) + torchrun(1) + traceback("TypeError: x") + torchrun(1),
        Cause.EXCEPTION,
        "TypeError",
    ),
    "a lost node, after the timeout that it caused": (
        WATCHDOG + slurm("DUE TO NODE FAILURE "),
        Cause.NODE_FAILURE,
        "NODE FAILURE",
    ),
    "an error caught in the trainer's own scorer": (
        "\n" + traceback("ValueError: x", [("/verl/utils/reward_score/math.py", "compute")]) + WATCHDOG,
        Cause.NCCL,
        "Watchdog",
    ),
    "a script that does not compile": (
        '\n  File "/job/train.py", line 2\n    def f(:\nSyntaxError: invalid syntax\n',
        Cause.EXCEPTION,
        "SyntaxError",
    ),
    "a group of exceptions": (
        "\n"
        + traceback("ExceptionGroup: in a TaskGroup", tag="  | ")
        + "  +-+---- 1 ----\n"
        + traceback("KeyError: 'a'", IN_TRAINER[1:], "    | "),
        Cause.EXCEPTION,
        "KeyError",
    ),
    "no line end": (traceback(OOM).rstrip(), Cause.GPU_OOM, "2.00 GiB"),
    "Windows line ends": (traceback(OOM).replace("\n", "\r\n"), Cause.GPU_OOM, "2.00 GiB"),
}
ACTOR = "(TaskRunner pid=4) "
NOT_ENDINGS = {
    "a caught traceback": SCORER,
    "a scored program's": traceback("MemoryError", [("/tmp/tmpa1/solution.py", "<module>")]) + "Killed\n",
    "one in a table of completions": "\n" + traceback(OOM, tag="│ "),
    "one in a printed sample": f"\n[prompt] fix\n[response] see\n{traceback(OOM)}{torchrun(1)}[ground_truth] "
    "4\n",
    "one in fenced code": f"\n```\n{traceback(OOM)}```\n",
    "a scored program's crash": '\nFatal Python error: Segmentation fault\n  File "/tmp/a/b.py", line 4 in '
    "f\n"
    "/bin/sh: line 1: 44 Killed python3 /tmp/a/b.py\n",
    "one that a worker printed": "\n" + traceback(OOM, tag=ACTOR),
    "one at clean-up": "\nException ignored in: <function __del__>\n" + traceback("RuntimeError: x"),
    "a scorer's child being stopped": f"\n{ACTOR}*** SIGTERM received at time=1 on cpu 2 ***\n",
    "a new launch starting": traceback(OOM) + torchrun(1) + "Loading checkpoint shards: 1/2\n",
    "rows again": traceback(OOM) + torchrun(1) + training(9, 5).decode(),
}


@pytest.mark.parametrize(("text", "cause", "evidence"), ENDINGS.values(), ids=ENDINGS)
def test_the_cause_and_its_line(tmp_path, text, cause, evidence):
    run = run_ending_in(tmp_path, text)
    line = (tmp_path / "train.log").read_bytes().split(b"\n")[run.ending.line - 1].decode()
    assert (run.ending.cause, evidence in run.ending.evidence, evidence in line) == (cause, True, True)
    assert run.progress.state is (State.ENDED if cause is Cause.CANCELLED else State.DIED)


@pytest.mark.parametrize("text", NOT_ENDINGS.values(), ids=NOT_ENDINGS)
def test_what_only_looks_fatal(tmp_path, text):
    run = run_ending_in(tmp_path, text)
    assert (run.ending, run.progress.state is State.DIED) == (None, False)


@pytest.mark.parametrize("name", ENDINGS)
def test_an_ending_is_the_same_wherever_the_file_is_cut(tmp_path, name):
    data = training() + ENDINGS[name][0].encode()
    cuts = sorted(random.Random(name).sample(range(len(data)), 40))
    assert find_ending(read(data, cuts).last_words, tmp_path) == find_ending(read(data).last_words, tmp_path)


def test_a_crash_after_the_last_step_is_no_ending(tmp_path):
    run = load_one(
        write(tmp_path / "train.log", training(8, total=8) + (traceback(OOM) + torchrun(1)).encode())
    )
    assert (run.progress.state, run.ending) == (State.FINISHED, None)


def test_an_exception_shows_the_users_innermost_frame(tmp_path):
    frames = [*IN_TRAINER, ("/job/rewards.py", "score"), (f"{LIBRARY}/sympy/core.py", "parse")]
    ending = run_ending_in(tmp_path, traceback("TypeError: x", frames, "[rank2]: ")).ending
    assert (ending.frame, ending.rank, ending.summary) == ("/job/rewards.py:7, in score", 2, "TypeError")


def test_a_job_that_dies_before_its_first_row_is_a_run_and_another_program_is_not(tmp_path):
    frames = [("/job/go.py", "<module>"), (f"{LIBRARY}/verl/workers/fsdp.py", "init")]
    write(tmp_path / "job.err", traceback(OOM, frames).encode())
    write(
        tmp_path / "demo.log",
        traceback(OOM, [("/job/demo.py", "<module>"), (f"{LIBRARY}/torch/nn.py", "f")]).encode(),
    )
    run = load_one(tmp_path)
    assert (run.name, run.progress.state, run.progress.step) == ("job", State.DIED, None)
    assert "ppo_micro_batch_size_per_gpu" in run.ending.advice


@pytest.mark.parametrize(
    ("out", "err"), [("a-1.out", "a-1.err"), ("a.o12", "a.e12"), ("stdout.log", "stderr.log")]
)
def test_the_cause_may_be_in_the_file_beside_the_rows(tmp_path, out, err):
    write(tmp_path / out, writers.verl_console(writers.grpo_rows(6)))
    write(tmp_path / err, slurm("DUE TO PREEMPTION ").encode())
    for run in (load_one(tmp_path), load_one(tmp_path / out)):
        assert (run.ending.cause, run.ending.source.name, run.progress.step) == (Cause.PREEMPTED, err, 6)


def test_a_later_launch_in_another_file_outdates_an_ending(tmp_path):
    rows = [{**row, "epoch": row["step"] / 100} for row in writers.grpo_rows(30)]
    write(
        tmp_path / "slurm-1.out", writers.trl_console(rows[:12], 100) + slurm("DUE TO TIME LIMIT ").encode()
    )
    write(tmp_path / "out/checkpoint-10/trainer_state.json", writers.trainer_state(rows[:10]))
    assert load_one(tmp_path).ending.cause is Cause.TIME_LIMIT
    write(tmp_path / "out/checkpoint-30/trainer_state.json", writers.trainer_state(rows))
    assert [(run.progress.step, run.ending) for run in load(tmp_path)] == [(30, None)]


def test_a_run_dies_and_lives_again_while_it_is_watched(tmp_path):
    path = write(tmp_path / "train.log", training())
    with watching(tmp_path) as monitor:
        append(path, traceback(OOM).encode())
        wait_for(lambda: monitor.snapshot.runs[0].progress.state is State.DIED)
        append(path, training(9, 5))
        assert wait_for(lambda: monitor.snapshot.runs[0].progress.state is State.LIVE)


@pytest.mark.parametrize(
    ("text", "severities", "code"),
    [
        (traceback(OOM), [Severity.CRITICAL], 1),
        (slurm("DUE TO TIME LIMIT "), [Severity.WARNING], 0),
        (slurm(), [], 0),
    ],
)
def test_the_finding_and_the_exit_code(tmp_path, text, severities, code):
    findings = run_ending_in(tmp_path, text).health.findings
    assert [one.severity for one in findings if one.kind is Kind.DIED] == severities
    assert main(["check", str(tmp_path)]) == code


def test_a_longer_cap_is_not_advised_after_running_out_of_memory(tmp_path, capfd):
    rows = [{**row, "completions/clipped_ratio": 0.9} for row in writers.grpo_rows(9)]
    write(tmp_path / "train.log", writers.trl_console(rows, 100) + traceback(OOM).encode())
    main(["check", str(tmp_path)])
    report = capfd.readouterr().out
    assert ("truncation_high" in report, "Raise max_completion_length" in report) == (True, False)


@pytest.mark.parametrize(
    "command", [["ls"], ["status"], ["check"], ["ls", "--json"], ["--once"], ["--once", "--view", "console"]]
)
def test_every_command_tells_the_cause_and_no_secret(tmp_path, capfd, command):
    run_ending_in(tmp_path, traceback(f"\x1b[31mKeyError\x1b[0m: \x1b]0;x\x07 hf_{'aB3' * 11}"))
    main([*command, str(tmp_path)])
    out = capfd.readouterr().out
    place = "train.log:" if "--json" not in command else json.loads(out)["runs"][0]["ending"]["source"]
    assert ("KeyError:  ***" in out, place in out, "aB3" in out, "x1b" in out or "\x1b" in out) == (
        True,
        True,
        False,
        False,
    )


@pytest.mark.parametrize(
    ("last_words", "cause", "evidence"),
    [
        ("\n" + WATCHDOG + traceback(OOM, tag="[rank2]: "), Cause.NCCL, "Watchdog caught"),
        ("\n" + traceback(OOM, tag="[rank2]: ") + WATCHDOG, Cause.GPU_OOM, "out of memory"),
        (
            "\n"
            + traceback("KeyError: Caught KeyError in DataLoader worker process 0.")
            + "Original "
            + traceback("KeyError: 'answer'", [("/job/data.py", "__getitem__")]),
            Cause.EXCEPTION,
            "KeyError: 'answer'",
        ),
        ("\n(Task pid=4) rate:0.5" + slurm(), Cause.CANCELLED, "CANCELLED"),
    ],
    ids=["timeout first", "error first", "in a data loader", "Slurm in the middle of a line"],
)
def test_the_earliest_failure_is_found_however_it_is_wrapped(tmp_path, last_words, cause, evidence):
    ending = load_one(write(tmp_path / "train.log", training() + last_words.encode())).ending
    assert ending.cause is cause and evidence in ending.evidence


def test_a_job_whose_launcher_was_not_found_is_listed(tmp_path):
    write(tmp_path / "slurm-7.out", b"/var/spool/slurm_script: line 18: torchrun: command not found\nDone\n")
    assert load_one(tmp_path).ending.summary == "not launched"


def test_a_crash_after_the_last_step_is_mentioned(tmp_path):
    crash = "\n" + traceback("OSError: the upload failed")
    run = load_one(write(tmp_path / "train.log", training(total=6) + crash.encode()))
    assert (run.progress.state, run.ending) == (State.FINISHED, None)
    assert "after its last step: OSError: the upload failed" in run.problems[0]
