"""What a worker keeps from case to case: its device, memory, libraries and inspector."""

import time
from collections.abc import Callable

from runner.backends.base import Backend
from runner.devices.base import Device, Launch
from runner.devices.gpu import Gpu
from runner.devices.sensors import sensors_of
from runner.errors import RunnerError
from runner.measure.arena import Arena
from runner.measure.host_inspector import HostInspector
from runner.measure.lead_in import Evictor, LeadIn
from runner.measure.matrix import Inspector
from runner.measure.wrong_result import WrongResultError
from runner.model.job import Measuring

# A sleep may overshoot by this much, so the end of a rest is spent spinning.
_SPIN_S = 0.002


class WorkerContext:
    """What all of a worker's cases share.

    ``backend`` returns an open backend by its name, and ``notify`` passes a warning to the user.
    """

    def __init__(
        self,
        device: Device,
        backend: Callable[[str], Backend],
        settings: Measuring,
        notify: Callable[[str], None],
    ) -> None:
        self.device, self.backend, self.settings = device, backend, settings
        self.arena = Arena(device, settings.seed)
        self.inspector: Inspector = HostInspector(device)
        #: The work before each sample. The CPU has none: emptying its cache would take longer
        #: than the cases.
        self.lead_in: LeadIn | None = None
        #: Whether our own kernels ran and gave wrong answers, which a faulty GPU may be behind.
        self.has_wrong_kernels = False
        #: The count that the last result gave, so that an error between two cases is new too.
        self.uncorrected_memory_errors = sensors_of(device.info).uncorrected_memory_errors()
        #: When the device will have rested enough for the next sample.
        self._rested_at = 0.0
        if isinstance(device, Gpu):
            self._set_up_gpu(device, notify)

    def rest(self) -> None:
        """Wait until the device has idled for as long as its work so far asks."""
        while (left := self._rested_at - time.perf_counter()) > 0:
            if left > _SPIN_S:
                time.sleep(left - _SPIN_S)

    def time_us(
        self,
        lead_in: Launch | None,
        work: Launch,
        load: float = 1.0,
        afterwards: Launch | None = None,
    ) -> float:
        """Return how long ``work`` takes. ``afterwards`` is queued behind it, and is not timed.

        The lead-in keeps the device busy while the work is queued, so no host time is counted.
        A GPU then owes a :meth:`rest` of the work's time multiplied by its ``load``, from 0 to 1.
        That keeps it under its power limit, so a heavy case does not lower the clock for the next.
        """
        started = time.perf_counter()
        if lead_in:
            lead_in()
        elapsed_us = self.device.time_us(work, afterwards)
        if isinstance(self.device, Gpu):
            now = time.perf_counter()
            still_owed_s = max(0.0, self._rested_at - started)
            self._rested_at = now + still_owed_s + load * min(elapsed_us / 1e6, now - started)
        return elapsed_us

    def _set_up_gpu(self, device: Gpu, notify: Callable[[str], None]) -> None:
        """Set up a GPU's lead-in, and its check kernels if they compile and prove right."""
        from runner.measure.inspector_proof import proven_inspector

        evictor: Evictor | None = None
        try:
            self.inspector = kernels = proven_inspector(device)
            evictor = kernels.evictor
        except RunnerError as error:
            self.has_wrong_kernels = isinstance(error, WrongResultError)
            notify(f"checks run on the host, which is slower. Their GPU kernels failed: {error}")
        self.lead_in = LeadIn(device, self.settings.cache_bytes, evictor)
