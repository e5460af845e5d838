import copy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np

from grpotop import GrpotopCallback
from tests.support import append, load_one, points, write


def train(folder, steps, *, main_process=True):
    callback = GrpotopCallback()
    args = SimpleNamespace(output_dir=str(folder), hub_token="hf_secret", beta=0.04, logging_steps=1, mine=3)
    state = SimpleNamespace(is_world_process_zero=main_process, max_steps=9, global_step=0)
    callback.on_train_begin(
        args, state, None, model=SimpleNamespace(config=SimpleNamespace(_name_or_path="qwen"))
    )
    for state.global_step in steps:
        assert callback.on_step_end(args, state, None) is None
        callback.on_log(args, state, None, logs={"loss": np.float32(steps[0]), "text": object()})
    callback.on_train_end(args, state, None)


def test_a_killed_and_resumed_job_is_one_line(tmp_path):
    train(tmp_path, [1, 2, 3])
    append(tmp_path / "grpotop.jsonl", b'{"loss": 0.')
    train(tmp_path, [3, 4])
    run = load_one(tmp_path)
    assert points(run.metrics["loss"]) == [(1, 1), (2, 1), (3, 3), (4, 3)]
    assert (run.restarts, run.progress.max_steps, run.settings["beta"], len(run.clock)) == ((3,), 9, 0.04, 4)
    assert (run.settings["_name_or_path"], run.settings["mine"]) == ("qwen", 3)
    assert b"hf_secret" not in (tmp_path / "grpotop.jsonl").read_bytes()


def test_only_the_main_process_writes(tmp_path):
    train(tmp_path, [1], main_process=False)
    assert list(tmp_path.iterdir()) == []


def test_a_failure_warns_once_and_never_raises(tmp_path, caplog):
    train(write(tmp_path / "a file", b""), [1, 2])
    assert len(caplog.records) == 1


def test_importing_it_loads_only_the_standard_library():
    code = "import sys; old = set(sys.modules); import grpotop.callback; print(*sys.modules.keys() - old)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"grpotop"}


def test_it_can_be_copied_while_its_file_is_open(tmp_path):
    callback = GrpotopCallback()
    args = SimpleNamespace(output_dir=str(tmp_path))
    state = SimpleNamespace(is_world_process_zero=True, max_steps=9, global_step=1)
    callback.on_train_begin(args, state)
    for one in (copy.deepcopy(callback), callback):
        one.on_log(args, state, logs={"loss": 1})
        one.on_train_end()
    assert (tmp_path / "grpotop.jsonl").read_text().count("loss") == 2
