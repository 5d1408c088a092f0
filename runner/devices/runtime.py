"""Checked calls into HIP or CUDA, whose runtimes differ in little but their prefix."""

import ctypes
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from runner.errors import NativeError, OutOfMemoryError
from runner.model.device import DeviceInfo
from runner.model.result import Readings

_OUT_OF_MEMORY = 2
_NO_DEVICE = 100


class Runtime(ABC):
    """Creating one raises CannotRunError where the binding or the runtime is missing."""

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
        """Keep an error that was handled from being reported again by a library."""
        getattr(self.binding, self.prefix + "GetLastError")()

    def status_text(self, status: Any) -> str:
        meaning = as_text(getattr(self.binding, self.prefix + "GetErrorString")(status)[1])
        return f"{status.name} ({int(status)}: {meaning})"

    def constant(self, enum: str, member: str) -> Any:
        """The bindings refuse plain numbers for enums."""
        return getattr(getattr(self.binding, self.prefix + enum), self.prefix + member)

    def device_count(self) -> int:
        if getattr(self.binding, self.prefix + "GetDeviceCount")()[0] == _NO_DEVICE:
            return 0
        return int(self.call("GetDeviceCount"))

    def timing_event(self) -> Any:
        """A new event, which will serve only to measure time."""
        return self.call("EventCreate")

    def memory_info(self) -> tuple[int, int]:
        """Free and total bytes."""
        status, free, total = getattr(self.binding, self.prefix + "MemGetInfo")()
        if status != 0:
            raise NativeError(f"{self.prefix}MemGetInfo returned {self.status_text(status)}")
        return int(free), int(total)

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Of the ``runtime`` and, where known, the ``driver``."""

    @abstractmethod
    def describe(self, index: int) -> DeviceInfo: ...

    @abstractmethod
    def prefetch(self, address: int, nbytes: int, index: int, stream: Any) -> None: ...

    @abstractmethod
    def is_managed(self, address: int) -> bool: ...

    @abstractmethod
    def library(self, name: str) -> ctypes.CDLL:
        """A library of the same installation. Raises CannotRunError, saying how to mend it."""

    @abstractmethod
    def installation(self) -> Path:
        """A library file that shows which installation is in use."""

    @abstractmethod
    def sensors(self, info: DeviceInfo) -> Readings: ...


def as_text(value: Any) -> str:
    """The bindings give text as str, bytes or an object of their own, by version."""
    text = value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value)
    return text.partition("\0")[0].strip()
