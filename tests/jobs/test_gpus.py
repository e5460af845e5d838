"""At the boundary of nvidia-ml-py, with its functions replaced."""

import os
from types import SimpleNamespace

import pynvml

from grpotop.jobs.gpus import Gpus
from grpotop.widgets.cells import width_of
from grpotop.widgets.gpu_strip import gpu_strip
from grpotop.widgets.theme.palette import Depth, palette_for
from tests.driver import driving


def refuse(*_):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


def install_gpus(monkeypatch, amount):
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: amount,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetUtilizationRates": lambda index: refuse() if index == 1 else SimpleNamespace(gpu=97),
        "nvmlDeviceGetMemoryInfo": lambda index, version=None: SimpleNamespace(
            used=(61 if version else 62) << 30, total=80 << 30
        ),
        "nvmlDeviceGetComputeRunningProcesses": lambda index: (
            [SimpleNamespace(pid=os.getpid())] * (index == 0)
        ),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)


def test_a_runs_gpu_is_marked_through_its_child_process(monkeypatch):
    install_gpus(monkeypatch, 8)
    gpus = Gpus()
    gpus.poll()
    for width in (160, 80):
        line = gpu_strip(gpus.result, frozenset({os.getppid()}), width, palette_for("dark", Depth.NONE))
        text = "".join(segment.text for segment in line).replace(" ", "")
        assert (width_of(line) <= width, "0*97%" in text, "1:n/a" in text, "7:97%" in text) == (True,) * 4


def test_a_divided_card_is_the_sum_of_its_parts(monkeypatch):
    install_gpus(monkeypatch, 1)
    answers = {
        "nvmlDeviceGetMaxMigDeviceCount": lambda card: 7,
        "nvmlDeviceGetMigDeviceHandleByIndex": lambda card, place: "part" if place < 2 else refuse(),
        "nvmlDeviceGetMemoryInfo": lambda device, version=None: (
            SimpleNamespace(used=3, total=10) if device == "part" else refuse()
        ),
        "nvmlDeviceGetComputeRunningProcesses": lambda device: (
            [SimpleNamespace(pid=os.getpid())] if device == "part" else refuse()
        ),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    gpus = Gpus()
    gpus.poll()
    [gpu] = gpus.result
    assert (gpu.memory_used, gpu.memory_total, os.getpid() in gpu.pids) == (6, 20, True)


def test_without_a_driver_there_are_none(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", refuse)
    gpus = Gpus()
    gpus.poll()
    assert gpus.result == ()


async def test_the_strip_appears(monkeypatch, samples):
    install_gpus(monkeypatch, 2)
    async with driving(samples / "icrm") as app:
        assert "97% 61/80G" in await app.until("GPU")
