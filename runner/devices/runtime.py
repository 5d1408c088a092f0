"""Checked calls into HIP or CUDA, whose runtimes differ in little but their prefix."""

import ctypes
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from runner.errors import NativeError, OutOfMemoryError
from runner.model.device import DeviceInfo

_OUT_OF_MEMORY = 2
_NO_DEVICE = 100


class Runtime(ABC):
    """A vendor's runtime. Creating one raises CannotRunError if it or its binding is missing."""

    kind: ClassVar[str]
    prefix: ClassVar[str]
    #: The host's time to queue a timed graph, with a wide margin, and its time for each call in it.
    graph_launch_us: ClassVar[float]
    graph_node_us: ClassVar[float]
    #: The vendor's Python binding, whose functions return the status and then their outputs.
    binding: Any

    def call(self, name: str, *arguments: Any) -> Any:
        """Call ``hip<name>`` or ``cuda<name>``. Returns its one output, if it has one."""
        try:
            status, *outputs = getattr(self.binding, self.prefix + name)(*arguments)
        except (RuntimeError, ValueError) as error:  # No such symbol; an unknown status.
            raise NativeError(f"{self.prefix}{name} failed: {error}") from error
        if status == 0:
            return outputs[0] if outputs else None
        self.clear_error()
        kind = OutOfMemoryError if status == _OUT_OF_MEMORY else NativeError
        raise kind(f"{self.prefix}{name} returned {self.status_text(status)}")

    def clear_error(self) -> None:
        """Clear the runtime's last error, so that a library does not report a handled one again."""
        getattr(self.binding, self.prefix + "GetLastError")()

    def status_text(self, status: Any) -> str:
        meaning = as_text(getattr(self.binding, self.prefix + "GetErrorString")(status)[1])
        return f"{status.name} ({int(status)}: {meaning})"

    def constant(self, enum: str, member: str) -> Any:
        """Return a member of an enum, named without the prefix. The bindings refuse numbers."""
        return getattr(getattr(self.binding, self.prefix + enum), self.prefix + member)

    def device_count(self) -> int:
        if getattr(self.binding, self.prefix + "GetDeviceCount")()[0] == _NO_DEVICE:
            return 0
        return int(self.call("GetDeviceCount"))

    def make_context(self, index: int) -> None:
        """Start this process's context on a GPU. It is slow, and any thread may do it."""
        self.call("SetDevice", index)

    def timing_event(self) -> Any:
        """Return a new event, which will serve only to measure time."""
        return self.call("EventCreate")

    def memory_info(self) -> tuple[int, int]:
        """Return the free and the total bytes."""
        status, free, total = getattr(self.binding, self.prefix + "MemGetInfo")()
        if status != 0:
            raise NativeError(f"{self.prefix}MemGetInfo returned {self.status_text(status)}")
        return int(free), int(total)

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Return the versions of the ``runtime`` and, where it is known, the ``driver``."""

    @abstractmethod
    def describe(self, index: int) -> DeviceInfo: ...

    @abstractmethod
    def prefetch(self, address: int, nbytes: int, index: int, stream: Any) -> None:
        """Start moving managed memory to the GPU with this index."""

    @abstractmethod
    def is_managed(self, address: int) -> bool:
        """Return whether this memory really is managed, and can move to the GPU."""

    @abstractmethod
    def library(self, name: str) -> ctypes.CDLL:
        """Load a library of the same installation. Raises CannotRunError, with the fix."""

    @abstractmethod
    def installation(self) -> Path:
        """Return a library's path that shows which installation is in use."""


def as_text(value: Any) -> str:
    """Return a binding's text, which by version is str, bytes or an object of its own."""
    text = value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value)
    return text.partition("\0")[0].strip()
