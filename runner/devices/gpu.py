"""A GPU's memory, stream, graphs and event timing, written once for both vendors."""

import contextlib
import copy
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from runner.devices.base import IS_MANAGED, Array, Launch, Replay, in_turn
from runner.devices.rtc import Compiler
from runner.devices.runtime import Runtime
from runner.errors import NativeError, OutOfMemoryError, UnsupportedError

_NON_BLOCKING = 1
_ATTACH_GLOBAL = 1
_EVENT_DISABLE_TIMING = 2
# Left free for the libraries, which load kernels and allocate on their own, or exit if they can't.
_HEADROOM_BYTES = 256 * 2**20


class Gpu:
    """One GPU as a :class:`Device`. All its work goes through one stream and its branches."""

    def __init__(self, runtime: Runtime, index: int) -> None:
        self.runtime = runtime
        self._call = runtime.call
        self._call("SetDevice", index)
        self.info = runtime.describe(index)
        self._stream = self._call("StreamCreateWithFlags", _NON_BLOCKING)
        self._start, self._stop = runtime.timing_event(), runtime.timing_event()
        self._directions = {
            name: runtime.constant("MemcpyKind", f"Memcpy{name}")
            for name in ("HostToDevice", "DeviceToHost", "DeviceToDevice")
        }
        self._branches: list[Gpu] = []

    @property
    def stream(self) -> int:
        return int(self._stream)

    @cached_property
    def compiler(self) -> Compiler:
        """The compiler of our own kernels. Raises CannotRunError where the machine has none."""
        return Compiler(self.runtime, self.info, self.stream)

    def branch(self, index: int) -> "Gpu":
        """Return this GPU with another stream, for work that :meth:`in_parallel` starts."""
        while len(self._branches) <= index:
            branch = copy.copy(self)
            vars(branch).pop("compiler", None)
            vars(branch).pop("_reached", None)
            branch._stream = self._call("StreamCreateWithFlags", _NON_BLOCKING)
            self._branches.append(branch)
        return self._branches[index]

    def in_parallel(self, launches: Sequence[Launch]) -> Launch:
        """Return one launch that makes these side by side. Each was bound on its own branch.

        They start after this stream's earlier work, and its later work waits for them all.
        """
        branches = [self.branch(index) for index in range(len(launches))]
        fork = [self._marking(), *(branch._waiting_for(self) for branch in branches)]
        join = [*(branch._marking() for branch in branches), *map(self._waiting_for, branches)]
        return in_turn([*fork, *launches, *join])

    @cached_property
    def _reached(self) -> object:
        """The event that marks a point in this stream, for another to wait for."""
        return self._call("EventCreateWithFlags", _EVENT_DISABLE_TIMING)

    def _waiting_for(self, other: "Gpu") -> Launch:
        return partial(self._call, "StreamWaitEvent", self._stream, other._reached, 0)

    def _marking(self) -> Launch:
        return partial(self._call, "EventRecord", self._reached, self._stream)

    def free_bytes(self) -> int:
        free, total = self.runtime.memory_info()
        return max(0, free - min(_HEADROOM_BYTES, total // 32))

    def allocate(self, nbytes: int, memory: str = "device") -> int:
        # Managed memory would be granted past this point, and can then hang the device.
        if nbytes > self.free_bytes():
            raise OutOfMemoryError(f"no room for {nbytes} bytes")
        if not IS_MANAGED[memory]:
            return int(self._call("Malloc", nbytes))
        address = int(self._call("MallocManaged", nbytes, _ATTACH_GLOBAL))
        if not self.runtime.is_managed(address):
            self.release(address)
            raise UnsupportedError("this device has no managed memory; use memory: device")
        self.runtime.prefetch(address, nbytes, self.info.index, self._stream)
        self.wait()
        return address

    def release(self, address: int) -> None:
        self.wait()
        self._call("Free", address)

    def write(self, address: int, values: Array) -> None:
        values = np.ascontiguousarray(values)
        self.start_write(address, values)
        self.wait()

    def start_write(self, address: int, values: Array) -> None:
        """Queue a write of a contiguous array, which the caller keeps unchanged until a wait."""
        self._transfer(address, values.ctypes.data, values.nbytes, "HostToDevice")

    def read(self, address: int, nbytes: int) -> Array:
        values = np.empty(nbytes, np.uint8)
        self._transfer(values.ctypes.data, address, nbytes, "DeviceToHost")
        self.wait()
        return values

    def copy(self, target: int, source: int, nbytes: int) -> None:
        self._transfer(target, source, nbytes, "DeviceToDevice")

    def set(self, address: int, byte: int, nbytes: int) -> None:
        self._call("MemsetAsync", address, byte, nbytes, self._stream)

    def wait(self) -> None:
        self._call("StreamSynchronize", self._stream)

    def record(self, launches: Sequence[Launch]) -> Replay:
        """Return the launches as a graph, or as plain launches where capture fails.

        Launch the same call once beforehand: a library cannot load or allocate during capture.
        """
        try:
            graph = self._capture(launches)
            try:
                runnable = self._call("GraphInstantiateWithFlags", graph, 0)
            finally:
                self._call("GraphDestroy", graph)
        except (NativeError, UnsupportedError):
            # In most ROCm releases a spoilt capture holds the stream until another has ended.
            with contextlib.suppress(NativeError):
                self._call("GraphDestroy", self._capture([]))
            return Replay(in_turn(launches), "stream")
        return Replay(
            partial(self._launch_graph, runnable, launches),
            "graph",
            partial(self._call, "GraphExecDestroy", runnable),
        )

    def time_us(self, work: Launch, afterwards: Launch | None = None) -> float:
        self._call("EventRecord", self._start, self._stream)
        work()
        self._call("EventRecord", self._stop, self._stream)
        if afterwards:
            afterwards()
        self._call("EventSynchronize", self._stop)
        milliseconds: float = self._call("EventElapsedTime", self._start, self._stop)
        return 1000 * milliseconds

    def _launch_graph(self, runnable: object, launches: Sequence[Launch]) -> None:
        """Start a graph. It holds its launches, since a backend may free what dropped ones use."""
        self._call("GraphLaunch", runnable, self._stream)

    def _transfer(self, target: int, source: int, nbytes: int, direction: str) -> None:
        self._call("MemcpyAsync", target, source, nbytes, self._directions[direction], self._stream)

    def _capture(self, launches: Sequence[Launch]) -> object:
        mode = self.runtime.constant("StreamCaptureMode", "StreamCaptureModeThreadLocal")
        self._call("StreamBeginCapture", self._stream, mode)
        try:
            for launch in launches:
                launch()
        finally:
            graph = self._call("StreamEndCapture", self._stream)
        return graph
