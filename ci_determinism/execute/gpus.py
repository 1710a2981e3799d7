"""The NVIDIA GPUs of this machine, through NVML."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pynvml

from ci_determinism.model.errors import CannotJudge
from ci_determinism.model.trace import Accelerator

_VISIBLE = "CUDA_VISIBLE_DEVICES"
HIDDEN = {_VISIBLE: "", "HIP_VISIBLE_DEVICES": ""}


@dataclass(frozen=True)
class Gpu:
    selector: str
    uuid: str
    model: str
    handle: Any = field(compare=False)

    @property
    def accelerator(self) -> Accelerator:
        return Accelerator(kind="cuda", model=self.model)


@dataclass(frozen=True)
class Inventory:
    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    problem: str | None = None


@functools.cache
def inventory() -> Inventory:
    try:
        pynvml.nvmlInit()
        gpus = tuple(gpu for index in range(pynvml.nvmlDeviceGetCount()) for gpu in _devices(index))
        return Inventory(gpus, pynvml.nvmlSystemGetDriverVersion())
    except pynvml.NVMLError as error:
        return Inventory(problem=str(error))


def visible(environment: Mapping[str, str]) -> list[Gpu]:
    """As in CUDA, the list ends at the first entry that names no GPU."""
    gpus = inventory().gpus
    if _VISIBLE not in environment:
        return list(gpus)
    chosen: list[Gpu] = []
    for entry in map(str.strip, environment[_VISIBLE].split(",")):
        by_uuid = entry.startswith(("GPU-", "MIG-"))
        gpu = next((gpu for gpu in gpus if entry == gpu.selector or (by_uuid and gpu.uuid.startswith(entry))), None)
        if gpu is None or gpu in chosen:
            break
        chosen.append(gpu)
    return chosen


def of_one_kind(count: int, environment: Mapping[str, str]) -> list[Gpu]:
    """The job's GPUs of the first model that it has enough of. Always the same, so that the platform is too."""
    available = visible(environment)
    for model in dict.fromkeys(gpu.model for gpu in available):
        if len(alike := [gpu for gpu in available if gpu.model == model]) >= count:
            return alike
    seen = f"this job sees {len(available)}{', of different kinds' * (len(available) >= count)}"
    reason = f"NVML says: {inventory().problem}" if inventory().problem else seen
    raise CannotJudge(f"The test asks for {count} GPU{'s' * (count > 1)}, but {reason}.")


def showing(chosen: Sequence[Gpu], environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that show a run just these of the job's GPUs."""
    if _VISIBLE in environment:
        entries = dict(zip(visible(environment), environment[_VISIBLE].split(","), strict=False))
        return {_VISIBLE: ",".join(entries[gpu].strip() for gpu in chosen)}
    # NVML counts in bus order, and CUDA only does when told to.
    return {_VISIBLE: ",".join(gpu.selector for gpu in chosen), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def in_use(gpus: list[Gpu], pids: set[int]) -> set[str]:
    """The UUIDs of the GPUs that these processes compute on."""
    users = {gpu.uuid: _compute_processes(gpu) for gpu in gpus}
    if ours := {uuid for uuid, processes in users.items() if processes & pids}:
        return ours
    # In a container NVML gives the host's process ids. Then a busy GPU is ours if we have CUDA open.
    unknown = {uuid for uuid, processes in users.items() if any(not Path(f"/proc/{pid}").exists() for pid in processes)}
    return unknown if unknown and _has_cuda_open(pids) else set()


def _devices(index: int) -> Iterator[Gpu]:
    """A GPU, or its MIG slices."""
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    if not _is_partitioned(handle):
        yield Gpu(str(index), pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle), handle)
        return
    for slot in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        with contextlib.suppress(pynvml.NVMLError):  # an empty slot
            part = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)
            uuid = pynvml.nvmlDeviceGetUUID(part)
            yield Gpu(uuid, uuid, pynvml.nvmlDeviceGetName(part), part)


def _is_partitioned(handle: Any) -> bool:
    try:
        return bool(pynvml.nvmlDeviceGetMigMode(handle)[0] == pynvml.NVML_DEVICE_MIG_ENABLE)
    except pynvml.NVMLError:
        return False


def _compute_processes(gpu: Gpu) -> set[int]:
    try:
        return {process.pid for process in pynvml.nvmlDeviceGetComputeRunningProcesses(gpu.handle)}
    except pynvml.NVMLError:
        return set()


def _has_cuda_open(pids: Iterable[int]) -> bool:
    for pid in pids:
        with contextlib.suppress(OSError):
            if any(os.readlink(link) == "/dev/nvidia-uvm" for link in Path(f"/proc/{pid}/fd").iterdir()):
                return True
    return False
