"""The node's NVIDIA GPUs, through NVML."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from grpotop.model.snapshot import Gpu


class Gpus:
    """A source whose result is the node's GPUs. Without NVIDIA's driver there are none."""

    path = Path("NVML")

    def __init__(self) -> None:
        self.result: tuple[Gpu, ...] = ()
        self._nvml: _Nvml | None = None
        self._has_tried_nvml = False
        self._pids_with_ancestors: dict[int, frozenset[int]] = {}

    def poll(self) -> bool:
        """Read every GPU once. No more work is ever waiting."""
        if not self._has_tried_nvml:
            self._has_tried_nvml = True
            self._nvml = _start_nvml()
        if self._nvml is None:
            return False
        gpus = tuple(self._read(self._nvml, index) for index in range(self._nvml.card_count()))
        if gpus != self.result:
            self.result = gpus
        return False

    def _read(self, nvml: "_Nvml", index: int) -> Gpu:
        """Read one GPU. Under MIG, its memory and processes are those of all its partitions together."""
        card = nvml.card(index)
        if card is None:
            return Gpu(index, utilisation=None, memory_used=None, memory_total=None, pids=frozenset())

        memories = []
        pids: set[int] = set()
        for device in nvml.devices_of(card):
            memory = nvml.memory(device)
            if memory:
                memories.append(memory)
            for pid in nvml.pids(device):
                pids.update(self._with_ancestors(pid))
        return Gpu(
            index=index,
            utilisation=nvml.utilisation(card),
            memory_used=sum(memory.used for memory in memories) if memories else None,
            memory_total=sum(memory.total for memory in memories) if memories else None,
            pids=frozenset(pids),
        )

    def _with_ancestors(self, pid: int) -> frozenset[int]:
        """Return a pid with those of its ancestors, since a run's known process may be only the launcher."""
        if pid not in self._pids_with_ancestors:
            try:
                ancestors = [parent.pid for parent in psutil.Process(pid).parents()]
            except psutil.Error:
                ancestors = []
            self._pids_with_ancestors[pid] = frozenset({pid, *ancestors})
        return self._pids_with_ancestors[pid]


class _Nvml:
    """Wraps the NVML queries. Any one can fail under MIG or in a container while the others still work."""

    def __init__(self, pynvml: Any) -> None:
        self._pynvml = pynvml

    def card_count(self) -> int:
        return self._query_or_none(self._pynvml.nvmlDeviceGetCount) or 0

    def card(self, index: int) -> Any:
        return self._query_or_none(self._pynvml.nvmlDeviceGetHandleByIndex, index)

    def devices_of(self, card: object) -> list[object]:
        """List the devices to query for a card's memory and processes: the card, or its MIG partitions."""
        if self.memory(card) is not None:
            return [card]
        mig_devices = []
        for slot in range(self._query_or_none(self._pynvml.nvmlDeviceGetMaxMigDeviceCount, card) or 0):
            mig_device = self._query_or_none(self._pynvml.nvmlDeviceGetMigDeviceHandleByIndex, card, slot)
            if mig_device is not None:
                mig_devices.append(mig_device)
        return mig_devices or [card]

    def memory(self, device: object) -> Any:
        """Query a device's memory.

        Version 2 of the query is tried first. Like nvidia-smi, it leaves out the memory that the driver
        reserves.
        """
        query = self._pynvml.nvmlDeviceGetMemoryInfo
        return self._query_or_none(query, device, self._pynvml.nvmlMemory_v2) or self._query_or_none(
            query, device
        )

    def pids(self, device: object) -> list[int]:
        processes = self._query_or_none(self._pynvml.nvmlDeviceGetComputeRunningProcesses, device) or []
        return [process.pid for process in processes]

    def utilisation(self, card: object) -> float | None:
        rates = self._query_or_none(self._pynvml.nvmlDeviceGetUtilizationRates, card)
        return rates.gpu / 100 if rates else None

    def _query_or_none(self, query: Callable[..., Any], *arguments: object) -> Any:
        """Make a query, and return None if it is refused."""
        try:
            return query(*arguments)
        except self._pynvml.NVMLError:
            return None


def _start_nvml() -> _Nvml | None:
    import pynvml  # Loaded here, off the UI thread and after the first screen.

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    return _Nvml(pynvml)
