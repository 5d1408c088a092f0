"""A request to stop, by a signal or after an error, that every waiting thread notices at once."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

from runner.errors import CannotRunError, ExitCode

_ALWAYS_TAKEN = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)
# At a time limit Flux sends SIGALRM, and LSF SIGUSR2. These three are left alone if they are
# ignored, as SIGHUP is under nohup, or if a program that calls us has a use for them.
_TAKEN_IF_FREE = (signal.SIGHUP, signal.SIGALRM, signal.SIGUSR2)
STOP_SIGNALS = (*_ALWAYS_TAKEN, *_TAKEN_IF_FREE)
# A scheduler may send one request as several signals. Only a later one means "at once".
_SAME_REQUEST_S = 0.5


class StoppedError(CannotRunError):
    """A stop was requested. It is raised in place of whatever was being waited for."""


class Stop:
    """A flag that is set once, and that threads can wait for beside their own pipes."""

    def __init__(self) -> None:
        #: Readable once a stop is requested.
        self.descriptor, self._wake = os.pipe()
        #: The name of the signal that requested it, if one did.
        self.signal: str | None = None
        self._requested_at: float | None = None

    @property
    def requested(self) -> bool:
        return self._requested_at is not None

    def request(self) -> None:
        if self._requested_at is None:
            self._requested_at = time.monotonic()
            os.write(self._wake, b"!")

    def check(self) -> None:
        """Raise StoppedError if a stop has been requested."""
        if self.requested:
            raise StoppedError(f"interrupted by {self.signal}" if self.signal else "stopped")

    def on_signal(self, number: int, _frame: object) -> None:
        """Request a stop. At a second signal, exit at once."""
        if self._requested_at and time.monotonic() - self._requested_at > _SAME_REQUEST_S:
            os._exit(ExitCode.CANNOT_RUN)
        self.signal = self.signal or signal.Signals(number).name
        self.request()

    def close(self) -> None:
        os.close(self.descriptor)
        os.close(self._wake)


@contextlib.contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Yield a Stop that the stop signals request, and afterwards restore their handlers.

    Python lets only the main thread take signals. In another thread they are left as they are.
    """
    with contextlib.closing(Stop()) as stop, contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            free = [each for each in _TAKEN_IF_FREE if signal.getsignal(each) == signal.SIG_DFL]
            for number in (*_ALWAYS_TAKEN, *free):
                restore.callback(signal.signal, number, signal.signal(number, stop.on_signal))
        yield stop
