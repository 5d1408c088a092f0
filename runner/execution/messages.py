"""What the supervisor and a worker say to each other.

The supervisor sends one ``Request``. The worker replies with any number of ``Message`` values, and
then with ``Done`` or ``Failed``. A search's messages are in ``measure/messages.py``.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from runner.measure.messages import Message
from runner.model.backends import BackendSpec
from runner.model.case import Case
from runner.model.device import DeviceInfo, DeviceSearch
from runner.model.job import Measuring
from runner.model.plan import PlannedCase
from runner.model.problem import Problem
from runner.model.result import Readings, Result
from runner.model.tuning import Advice, Search, TunedRow

Answer = TypeVar("Answer")


class UnexpectedMessageError(TypeError):
    """A request or a message reached code that has no case for it. That is a fault of ours."""

    def __init__(self, message: object) -> None:
        super().__init__(f"{type(message).__name__} was not expected here")


@dataclass(frozen=True)
class Done(Generic[Answer]):
    """The end of a request that succeeded."""

    answer: Answer


@dataclass(frozen=True)
class Failed:
    """The end of a request that failed. The worker is then replaced."""

    reason: str


@dataclass(frozen=True)
class Heartbeat(Message):
    """The worker is still making progress."""


@dataclass(frozen=True)
class CaseResult(Message):
    """The result of one case of a block."""

    case_index: int
    result: Result


@dataclass(frozen=True)
class WrongSoFar(Message):
    """The result of a case whose hold has had a wrong call, should it get no further."""

    case_index: int
    result: Result


class Request(Generic[Answer]):
    """Something that a worker is asked to do. ``Answer`` is the type of what it gives back."""

    def done(self, answer: Answer) -> Done[Answer]:
        """Return the reply. Making it here has the type checker hold the worker to ``Answer``."""
        return Done(answer)


@dataclass(frozen=True)
class Discover(Request[DeviceSearch]):
    """Look for the devices of one kind."""

    kind: str


@dataclass(frozen=True)
class LocateRuntime(Request[Path]):
    """Give the library file from which this kind of device's runtime was loaded."""

    kind: str


@dataclass(frozen=True)
class HasRuntime(Request[bool]):
    """Say whether this kind of device's runtime and its binding can be loaded."""

    kind: str


@dataclass(frozen=True)
class ReadIdle(Request[Readings]):
    """Read the sensors of a device that this worker has not opened."""

    device: DeviceInfo


@dataclass(frozen=True)
class ReadMemory(Request[tuple[int, int] | None]):
    """Give a GPU's free and total bytes, or None if another process keeps this one off it."""

    device: DeviceInfo


@dataclass(frozen=True)
class OpenDevice(Request[None]):
    """Open the one device that the worker will serve. Every request below needs it."""

    device: DeviceInfo
    #: The backends that later requests may name.
    backends: tuple[BackendSpec, ...]


@dataclass(frozen=True)
class MissingLibrary:
    """Why a backend's library cannot be loaded."""

    reason: str


@dataclass(frozen=True)
class LoadLibrary(Request[str | MissingLibrary]):
    """Load a backend's library, and give its version."""

    backend: str


@dataclass(frozen=True)
class LoadKernels(Request[None]):
    """Make a backend's library read its kernel files. If it has none, the worker is lost."""

    backend: str


@dataclass(frozen=True)
class StartMeasuring(Request[None]):
    """Set up memory and the check kernels. Every request below needs it. May send ``Notice``."""

    settings: Measuring


@dataclass(frozen=True)
class Measure(Request[None]):
    """Check and time a block of cases. Sends a ``CaseResult`` for each."""

    block: tuple[PlannedCase, ...]


@dataclass(frozen=True)
class ReleaseMemory(Request[None]):
    """Free the operands' memory, so that another worker can have the device."""


@dataclass(frozen=True)
class Tune(Request[TunedRow]):
    """Take one turn of a search. Sends the messages of ``measure/messages.py``."""

    search: Search


@dataclass(frozen=True)
class MeasurePadding(Request[Advice]):
    """Measure what padding the case's problem to ``padded`` would win."""

    case: Case
    padded: Problem
