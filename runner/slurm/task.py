"""The process that a batch script ends in. It starts the run, and requeues it near the time limit.

A task that requeues itself gets SIGTERM at once, so the run has to close its log first. That takes
a process that outlives the run. This one imports little, to have its handlers in place early.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import FrameType

from runner.errors import CannotRunError, ExitCode
from runner.logs.layout import INPUTS_FILE, checksum

#: How long after a SIGTERM it is passed on to a run that is still there. Slurm sends one to the run
#: too, and a second would end the run before it has closed its log.
_PASS_ON_AFTER_S = 6.0
_POLL_S = 0.1
_REQUEUE_TRIES = 3
_REQUEUE_TIMEOUT_S = 15.0


class _Signals:
    """Catches Slurm's signals, and keeps whether it warned and when it first said to stop."""

    def __init__(self) -> None:
        self.warned = False
        self.stopped_at: float | None = None
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._note)

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGUSR1:
            self.warned = True
        elif self.stopped_at is None:
            self.stopped_at = time.monotonic()


def main() -> int:
    signals = _Signals()
    parser = argparse.ArgumentParser(prog="runner.slurm.task", description=__doc__)
    parser.add_argument("--requeues", type=int, required=True)
    parser.add_argument("--scontrol", default="")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    try:
        code = _run([*arguments.command, *_checked_inputs(arguments.folder)], signals)
        if code == ExitCode.CANNOT_RUN and signals.warned and signals.stopped_at is None:
            _requeue(arguments.scontrol or "scontrol", arguments.requeues, signals)
    except (CannotRunError, OSError) as error:
        _say(f"error: {error}")
        return ExitCode.CANNOT_RUN
    return code


def _checked_inputs(folder: Path) -> list[str]:
    """Return the run's ``--baseline`` flags. Raises CannotRunError if the frozen job changed."""
    try:
        inputs = json.loads((folder / INPUTS_FILE).read_bytes())
        changed = [
            name for name, kept in inputs["checksums"].items() if checksum(folder / name) != kept
        ]
        baseline = [Path(path) for path in inputs["baseline"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CannotRunError(f"cannot check the frozen job: {error}. Submit it again.") from error
    if changed:
        raise CannotRunError(
            f"{folder / changed[0]} has changed since it was submitted. Submit the job again."
        )
    # Old nights may have been cleared away while this one was queued.
    present = [path for path in baseline if path.exists()]
    if len(present) < len(baseline):
        _say(f"warning: {len(baseline) - len(present)} of the baseline's paths no longer exist")
    return [f"--baseline={path}" for path in present]


def _run(command: list[str], signals: _Signals) -> int:
    """Start the run, pass signals on to it, and return its exit code: 3 if a signal killed it."""
    if signals.stopped_at is not None:
        return ExitCode.CANNOT_RUN
    told = False
    with subprocess.Popen(command) as run:
        while run.poll() is None:
            if signals.stopped_at is not None:
                if time.monotonic() - signals.stopped_at > _PASS_ON_AFTER_S:
                    run.terminate()
                    run.wait()
            elif signals.warned and not told:
                run.send_signal(signal.SIGUSR1)
                told = True
            time.sleep(_POLL_S)
    if run.returncode < 0:
        _say(f"error: the run was ended by a signal: {signal.strsignal(-run.returncode)}")
        return ExitCode.CANNOT_RUN
    return run.returncode


def _requeue(scontrol: str, limit: int, signals: _Signals) -> None:
    """Put this task back in the queue. Raises CannotRunError once ``limit`` requeues are used."""
    restarts = int(os.environ.get("SLURM_RESTART_COUNT") or 0)
    if restarts >= limit:
        raise CannotRunError(
            f"out of time, with {restarts} of {limit} requeues used. "
            "Raise time or requeues, or use more shards."
        )
    _say(f"near the time limit: requeue {restarts + 1} of {limit}")
    for _ in range(_REQUEUE_TRIES):
        try:
            command = [scontrol, "requeue", _own_id()]
            failed = subprocess.run(command, timeout=_REQUEUE_TIMEOUT_S, check=False).returncode
        except subprocess.TimeoutExpired:
            continue
        # The SIGTERM that follows a requeue may end scontrol before it has reported success.
        if not failed or signals.stopped_at is not None:
            return
        time.sleep(0.5)
    raise CannotRunError("Slurm did not requeue the task. Its log can be resumed by hand.")


def _own_id() -> str:
    """Return the id that names this task alone."""
    # One task of an array has the array's own id as SLURM_JOB_ID, and that id means all its tasks.
    if "SLURM_ARRAY_TASK_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ.get("SLURM_JOB_ID", "")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
