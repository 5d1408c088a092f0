"""What measuring needs from a device. Memory is named by plain addresses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from runner.model.device import DeviceInfo
from runner.model.table import Table

Array = NDArray[Any]
Launch = Callable[[], None]

#: For each ``memory`` setting, whether the driver moves its pages between host and device.
IS_MANAGED = Table("memory", {"device": False, "managed": True})


@dataclass(frozen=True, slots=True)
class Replay:
    """A sequence of launches that can be started again and again."""

    start: Launch
    #: ``graph``, ``stream`` or ``host``.
    timer: str
    close: Callable[[], None] = lambda: None
    #: Must follow ``start`` before the outputs are read. It is never timed.
    finish: Launch = lambda: None


class Device(Protocol):
    """A CPU or a GPU that is open for work.

    Work runs in the order in which it was asked for. Only ``read``, ``write``, ``wait`` and
    ``time_us`` wait for it.
    """

    info: DeviceInfo

    def free_bytes(self) -> int:
        """Return how much may still be allocated."""

    def allocate(self, nbytes: int, memory: str = "device") -> int:
        """Return the address of new memory. Raises OutOfMemoryError for more than is free."""

    def release(self, address: int) -> None: ...

    def write(self, address: int, values: Array) -> None: ...

    def read(self, address: int, nbytes: int) -> Array:
        """Return the bytes. They may be the device's own, so use them before the next call."""

    def copy(self, target: int, source: int, nbytes: int) -> None: ...

    def set(self, address: int, byte: int, nbytes: int) -> None:
        """Fill memory with one byte."""

    def wait(self) -> None: ...

    def record(self, launches: Sequence[Launch]) -> Replay:
        """Return these launches in the form that starts with the least work for the host."""

    def time_us(self, work: Launch, afterwards: Launch | None = None) -> float:
        """Run the work, and return how long the device took.

        ``afterwards`` runs behind the work and is not timed. A GPU queues it while the work runs.
        """


def in_turn(launches: Sequence[Launch]) -> Launch:
    """Return one launch that makes all of these, in order."""

    def launch_all() -> None:
        for launch in launches:
            launch()

    return launch_all
