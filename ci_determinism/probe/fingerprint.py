"""Order-sensitive 64-bit fingerprints of tensors and of the global generators."""

from __future__ import annotations

import array
import ctypes
import hashlib
import sys
import zlib
from collections.abc import Iterable
from typing import Any

import torch

from . import device_hash, readback, tensors


class Fingerprint:
    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._digest = hashlib.blake2b(digest_size=8)
        self._readings: list[readback.Reading] = []
        self.empty = True
        self.add(values)

    def add(self, values: Iterable[Any]) -> None:
        """Take in tensors as they are now. None stands for an absent gradient."""
        on_device: dict[Any, list[Any]] = {}
        for value in values:
            self._digest.update(b";")
            for tensor in () if value is None else tensors.plain(value):
                self.empty = False
                self._digest.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
                if device_hash.applies_to(tensor):
                    on_device.setdefault(tensor.device, []).append(tensor)
                else:
                    self._digest.update(_crc32(tensor).to_bytes(4, "little"))
        for device, group in on_device.items():
            self._readings.append(readback.Reading(device_hash.weighted_sum(map(_contiguous, group), device)))

    def ready(self) -> bool:
        return all(reading.ready() for reading in self._readings)

    def value(self) -> str | None:
        digest = self._digest.copy()
        for reading in self._readings:
            digest.update(reading.value().to_bytes(8, "little", signed=True))
        return None if self.empty else digest.hexdigest()


def generators() -> dict[str, str]:
    states = {"torch": _crc32(torch.default_generator.get_state())}
    if torch.cuda.is_initialized():
        states["cuda"] = _crc32(torch.cuda.default_generators[torch.cuda.current_device()].get_state())
    if "random" in sys.modules:
        states["python"] = zlib.crc32(array.array("Q", sys.modules["random"].getstate()[1]))
    if "numpy.random" in sys.modules:
        state = sys.modules["numpy.random"].get_state(legacy=False)["state"]
        if "key" in state:
            states["numpy"] = zlib.crc32(state["key"].tobytes(), state["pos"])
    return {name: f"{state:016x}" for name, state in states.items()}


def _contiguous(tensor: Any) -> Any:
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def _crc32(tensor: Any) -> int:
    host = _contiguous(tensor).cpu()
    size = host.numel() * host.element_size()
    # Not through numpy(), which makes the storage non-resizable and so breaks FSDP.
    return zlib.crc32((ctypes.c_char * size).from_address(host.data_ptr())) if size else 0
