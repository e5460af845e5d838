"""The node's NVIDIA GPUs, through NVML."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from grpotop.model.snapshot import Gpu


class Gpus:
    path = Path("NVML")

    def __init__(self) -> None:
        self.result: tuple[Gpu, ...] = ()
        self._started = self._absent = False
        self._families: dict[int, frozenset[int]] = {}

    def poll(self) -> bool:
        if self._absent:
            return False
        import pynvml  # Loaded here, off the UI thread and after the first screen.

        try:
            if not self._started:
                pynvml.nvmlInit()
                self._started = True
            gpus = tuple(self._read(pynvml, index) for index in range(pynvml.nvmlDeviceGetCount()))
        except pynvml.NVMLError:
            self._absent, gpus = not self._started, ()
        if gpus != self.result:
            self.result = gpus
        return False

    def _read(self, nvml: Any, index: int) -> Gpu:
        def ask(query: Callable[..., Any], *arguments: object) -> Any:
            """MIG devices and containers refuse some queries, and still answer the others."""
            try:
                return query(*arguments)
            except nvml.NVMLError:
                return None

        def memory_of(device: object) -> Any:
            """The older query counts the driver's reserve as used, which nvidia-smi does not."""
            query = nvml.nvmlDeviceGetMemoryInfo
            return ask(query, device, nvml.nvmlMemory_v2) or ask(query, device)

        device = ask(nvml.nvmlDeviceGetHandleByIndex, index)
        if device is None:
            return Gpu(index, utilisation=None, memory_used=None, memory_total=None, pids=frozenset())
        parts = [device]
        if memory_of(device) is None:  # A card that MIG has divided answers only for each of its parts.
            places = range(ask(nvml.nvmlDeviceGetMaxMigDeviceCount, device) or 0)
            found = (ask(nvml.nvmlDeviceGetMigDeviceHandleByIndex, device, place) for place in places)
            parts = [part for part in found if part is not None] or parts
        memories = [memory for memory in map(memory_of, parts) if memory]
        processes = [
            one for part in parts for one in ask(nvml.nvmlDeviceGetComputeRunningProcesses, part) or ()
        ]
        rates = ask(nvml.nvmlDeviceGetUtilizationRates, device)
        return Gpu(
            index=index,
            utilisation=rates.gpu / 100 if rates else None,
            memory_used=sum(memory.used for memory in memories) if memories else None,
            memory_total=sum(memory.total for memory in memories) if memories else None,
            pids=frozenset().union(*(self._with_ancestors(process.pid) for process in processes)),
        )

    def _with_ancestors(self, pid: int) -> frozenset[int]:
        if pid not in self._families:
            try:
                self._families[pid] = frozenset(
                    {pid, *(parent.pid for parent in psutil.Process(pid).parents())}
                )
            except psutil.Error:
                self._families[pid] = frozenset({pid})
        return self._families[pid]
