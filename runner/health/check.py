"""A check from start to end: the job, the GPUs, the rounds, the verdict and the log."""

import contextlib
import threading
import time
from dataclasses import replace
from pathlib import Path

from runner.errors import CannotRunError, InputError, RunnerError
from runner.execution.launcher import WorkerLauncher
from runner.execution.requested_job import requested_job
from runner.execution.stop import Stop, StoppedError
from runner.health import inventory
from runner.health.control import starting_trouble
from runner.health.examination import Examination
from runner.health.known_good import read_known_good
from runner.health.log import new_log_path, write_log
from runner.health.options import CheckOptions
from runner.health.state import taking_turns
from runner.health.verdict import Observation, Verdict
from runner.health.watchdog import Tell
from runner.model.device import GPU_KINDS, DeviceInfo
from runner.model.job import Job

#: A GPU hangs if it gives no answer for this share of ``--timeout``. A short limit must not make
#: a healthy GPU seem to hang, so it gets at least these seconds.
_PATIENCE_SHARE, _LEAST_PATIENCE_S = 0.4, 15.0
#: The share of ``--timeout`` after which the GPUs are checked without the baseline.
_BASELINE_SHARE = 0.3
#: The end of the time limit, which is kept for ending the workers and writing the log.
_WIND_UP_S, _WIND_UP_SHARE = 2.0, 0.25


class Check:
    """One check. At each step it tells the verdict that holds if it gets no further."""

    def __init__(self, options: CheckOptions, deadline: float, tell: Tell) -> None:
        self._options, self._deadline, self._tell = options, deadline, tell
        self._stop = Stop()
        self._found: list[Observation] = []
        self._gpus: list[DeviceInfo] = []
        self._launcher: WorkerLauncher | None = None
        self._examination: Examination | None = None
        self._step = ""
        self._lock = threading.Lock()

    def run(self) -> None:
        """Check the node, and tell the verdict. Raises InputError for a bad job or flag."""
        options, began = self._options, time.monotonic()
        wind_up_s = min(_WIND_UP_S, _WIND_UP_SHARE * options.timeout_s)
        alarm = threading.Timer(self._deadline - wind_up_s - began, self._time_is_up)
        alarm.start()
        self._begin("reading the job")
        patience_s = max(_LEAST_PATIENCE_S, _PATIENCE_SHARE * options.timeout_s)
        job = self._job(patience_s)
        path = new_log_path(job, options.output) if options.output else None
        launcher = self._launcher = WorkerLauncher(job, self._stop)
        launcher.start_timeout_s = patience_s
        launcher.leave_out_call_logs()
        inventory.show_whole_node(launcher.environment)
        with contextlib.closing(launcher):
            try:
                self._examine(launcher)
            except StoppedError:
                if not any(each.kind == "unfinished" for each in self._found):
                    raise
            except CannotRunError as error:
                self._found.append(Observation("cannot_run", f"cannot run: {error}"))
            alarm.cancel()
            alarm.join()
            self._finish(launcher, path, time.monotonic() - began)

    def _job(self, patience_s: float) -> Job:
        """Return the job, changed so that every GPU runs all of it, checked, and in time."""
        job = requested_job(
            self._options.job, lambda note: self._found.append(Observation("note", note))
        )
        if job.variants:
            raise InputError(
                f"{job.name} has variants, and check judges a node with one installation. "
                "Give it a job without variants, or use run."
            )
        holds_s = job.timing.total_duration_s or job.timing.mode.hold_s * len(job.cases)
        if holds_s >= self._options.timeout_s:
            raise InputError(
                f"{job.name} runs its cases for {holds_s:g} s, and --timeout is "
                f"{self._options.timeout_s:g} s. Give a longer --timeout, or use run."
            )
        return replace(
            job,
            devices=job.devices if self._options.devices is None else self._options.devices,
            distribute="each",
            verify="full",
            timeout_s=min(job.timeout_s, patience_s),
        )

    def _examine(self, launcher: WorkerLauncher) -> None:
        options, job = self._options, launcher.job
        indexes = inventory.wanted_indexes(job.devices)
        launcher.scout()  # It starts up while the baseline is read.
        self._begin("reading the baseline")
        known = read_known_good(options.baseline, job, _BASELINE_SHARE * options.timeout_s)
        self._found += known.observations

        self._begin("starting a worker")
        if trouble := starting_trouble(launcher):
            self._found.append(trouble)
            return

        self._begin("waiting for the driver to list the GPUs")
        kinds = [kind for kind in GPU_KINDS if kind == job.devices] or list(GPU_KINDS)
        visible, troubles = inventory.find_gpus(launcher, kinds)
        self._found += troubles
        if visible or not troubles:
            self._found += inventory.missing_gpus(
                visible, kinds, launcher.environment, options.gpus, known.addresses
            )
        self._gpus = [gpu for gpu in visible if indexes is None or gpu.index in indexes]
        for index in indexes or ():
            if index >= len(visible):
                self._found.append(Observation("unseen", f"there is no GPU {index}"))
        if indexes == ():
            self._found.append(Observation("not_judged", "the job has no GPUs"))
        if not self._gpus:
            return

        self._begin("waiting for another check to end")
        with taking_turns(options.state, self._gpus):
            self._stop.check()
            self._examination = Examination(launcher, self._gpus, known, options)
            self._begin("measuring")
            self._examination.run()

    def _finish(self, launcher: WorkerLauncher, path: Path | None, elapsed_s: float) -> None:
        """Tell the verdict, and write the log if one is wanted."""
        first = self._examination.rounds[0] if self._examination else None
        if path and first and first.plan and first.plan.devices:
            self._tell(self._verdict(Observation("not_saved", "log not written in time")))
            try:
                verdict = self._verdict()
                write_log(
                    path, first.plan, first.recorder, launcher.environment, verdict, elapsed_s
                )
            except RunnerError as error:
                self._found.append(Observation("not_saved", "log not written", str(error)))
            else:
                self._tell(replace(verdict, log=str(path)))
                return
        self._tell(self._verdict())

    def _begin(self, step: str) -> None:
        with self._lock:
            self._step = step
            self._tell(self._verdict(self._unfinished()))

    def _unfinished(self) -> Observation:
        detail = f"--timeout is {self._options.timeout_s:g} s"
        return Observation("unfinished", f"not finished (still {self._step})", detail)

    def _time_is_up(self) -> None:
        """Note who has not answered, report the verdict so far, and stop all waiting."""
        with self._lock:
            late = self._unfinished()
            for gpu in self._gpus:
                if self._launcher and self._launcher.is_waiting_for(gpu):
                    brief = "still running at the timeout"
                    self._found.append(replace(late, brief=brief, gpu=gpu))
            self._found.append(late)
            self._tell(self._verdict())
            self._stop.request()

    def _verdict(self, *more: Observation) -> Verdict:
        measured = self._examination.observations if self._examination else []
        return Verdict((*self._found, *measured, *more), tuple(self._gpus))
