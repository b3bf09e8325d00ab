"""Where objects live, and the order of their work with that of PyTorch and CuPy."""

import ctypes
import functools
import operator
import re
import sys
from typing import Any

from ._c import DeviceInfo, Handle, lib
from ._comm import SERIAL, Comm, comm_of

# The legacy default stream has two names. DLPack allows only the second.
NULL_STREAM, LEGACY_STREAM = 0, 1


class Device:
    """The host or one GPU. Collective.

    Most calls also take just the name: "cpu", "cuda", "cuda:1", or "auto" for a GPU if every rank
    has one. With "cuda" the ranks of a node take its GPUs in turn.

    Args:
        comm: an mpi4py communicator; by default one rank.
        stream: a stream of PyTorch or CuPy, or a `cudaStream_t`, on which to queue all work. It must
            outlive all objects on the device, and their maps.
        threads: the host threads of this rank; by default its share of the cores.
        scratch_bytes: the limit on the scratch memory of one call.

    Attributes:
        gpu: the GPU's number, or None for the host.
        stream: the `cudaStream_t` that work is queued on.
        threads: the number of host threads.
    """

    def __init__(
        self,
        name: object = "cpu",
        *,
        comm: Any = None,
        stream: Any = None,
        threads: int | None = None,
        scratch_bytes: int | None = None,
    ) -> None:
        self._comm, self._given_stream = comm_of(comm), stream
        with self._comm.together():
            self._handle = Handle("device", *self._opening(str(name), stream))
            if threads is not None:
                lib.device_set_threads(self._handle, operator.index(threads))
            if scratch_bytes is not None:
                lib.device_set_scratch(self._handle, operator.index(scratch_bytes))
        info = DeviceInfo()
        lib.device_describe(self._handle, ctypes.byref(info))
        self.gpu: int | None = None if info.gpu < 0 else info.gpu
        self.threads: int = info.threads
        self.stream: int = info.stream or NULL_STREAM
        # The streams that need no event. The library's own is ordered with the legacy one.
        is_legacy = stream is None or self.stream in (NULL_STREAM, LEGACY_STREAM)
        self._ordered = {self.stream, NULL_STREAM, LEGACY_STREAM} if is_legacy else {self.stream}

    def _opening(self, name: str, stream: Any) -> tuple[Any, ...]:
        """The function that opens the device, and its arguments."""
        gpu = re.fullmatch(r"cuda(?::(\d{1,6}))?", name)
        if stream is not None:
            if not gpu or not gpu[1]:
                raise ValueError(f'a stream needs the number of its GPU, as in "cuda:0", not "{name}"')
            address = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
            return lib.device_on_stream, self._comm.handle, int(gpu[1]), operator.index(address)
        if gpu:
            return lib.device_cuda, self._comm.handle, int(gpu[1] or -1)
        if name not in ("cpu", "host", "auto"):
            raise ValueError(f'there is no device "{name}"; there are "cpu", "cuda", "cuda:N" and "auto"')
        return lib.device_auto if name == "auto" else lib.device_host, self._comm.handle

    def __str__(self) -> str:
        return name_of(self.gpu)

    def __repr__(self) -> str:
        return f'Device("{self}")'

    def synchronize(self) -> None:
        """Waits for all queued work."""
        lib.device_synchronize(self._handle)

    def memory_use(self) -> tuple[int, int]:
        """The bytes that sparsemble holds on the GPU, and the most since the call before."""
        now, peak = ctypes.c_int64(), ctypes.c_int64()
        lib.device_memory_use(self._handle, ctypes.byref(now), ctypes.byref(peak))
        return now.value, peak.value

    def _follow_callers(self) -> list[int]:
        """Makes later work wait for the current streams of PyTorch and CuPy. Returns those that needed it."""
        streams = []
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        if torch and torch.cuda.is_initialized():
            # The public torch.cuda.current_stream takes a quarter of a whole call's time.
            streams.append(torch._C._cuda_getCurrentRawStream(self.gpu))
        if cupy:
            streams.append(cupy.cuda.get_current_stream(self.gpu).ptr)
        streams = [stream for stream in streams if stream not in self._ordered]
        for stream in streams:
            lib.device_follow(self._handle, stream)
        return streams

    def _hold(self, handle: Handle) -> Handle:
        """Keeps an object's memory from being reused while the caller's stream still reads a view of it."""
        if self.gpu is not None:
            is_finalizing = sys.is_finalizing
            handle.before_destroy = lambda: is_finalizing() or self._follow_callers()
        return handle


def name_of(gpu: int | None) -> str:
    return "cpu" if gpu is None else f"cuda:{gpu}"


@functools.cache
def serial_device(name: str) -> Device:
    return Device(name)


def device_of(device: object, comm: Comm) -> Device:
    """`device`, or the one that it names. Collective."""
    if isinstance(device, Device):
        return device
    return serial_device(str(device)) if comm is SERIAL else Device(device, comm=comm)
