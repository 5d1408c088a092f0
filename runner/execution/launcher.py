"""Starts a job's workers, in the job's environment."""

from runner.execution.messages import OpenDevice
from runner.execution.process import WorkerProcess, worker_environment
from runner.execution.stop import Stop
from runner.model.backends import BACKENDS
from runner.model.device import DeviceInfo
from runner.model.job import Job


class WorkerLauncher:
    """The source of all the workers of one job.

    It keeps one worker, the scout, for questions about devices and libraries. The scout then goes
    on to measure on the device that it has open, which saves starting a process.
    """

    def __init__(self, job: Job, stop: Stop, early: WorkerProcess | None = None) -> None:
        """Take ``early``, a worker started while the job was read, if its variables are right."""
        self.job, self.stop = job, stop
        self.environment = worker_environment(job)
        self._scout = early if early and early.environment == self.environment else None
        #: The kind and index of the device that the scout has open.
        self._scout_device: tuple[str, int] | None = None

    def scout(self) -> WorkerProcess:
        """Return the scout, or a new one if it has died."""
        if not (self._scout and self._scout.alive):
            self._scout, self._scout_device = WorkerProcess(self.environment, self.stop), None
        return self._scout

    def scout_on(self, device: DeviceInfo) -> WorkerProcess:
        """Return the scout with this device open. A scout that has another open is replaced."""
        if self._scout_device not in (None, (device.kind, device.index)):
            self.close()
        worker = self.scout()
        if self._scout_device is None:
            _open(worker, device)
            self._scout_device = device.kind, device.index
        return worker

    def start_worker(self, device: DeviceInfo) -> WorkerProcess:
        """Return a worker with this device open. The caller closes it."""
        if self._scout and self._scout.alive and self._scout_device == (device.kind, device.index):
            worker, self._scout, self._scout_device = self._scout, None, None
            return worker
        worker = WorkerProcess(self.environment, self.stop)
        _open(worker, device)
        return worker

    def close(self) -> None:
        """End the scout. Workers that are asked for later are fresh processes."""
        if self._scout:
            self._scout.close()
        self._scout = self._scout_device = None


def _open(worker: WorkerProcess, device: DeviceInfo) -> None:
    worker.ask(OpenDevice(device, tuple(BACKENDS.values())))
