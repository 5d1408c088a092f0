"""Waits until each job of a submission has ended, or can never start."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Sequence

from runner.errors import CannotRunError, InputError
from runner.logs.read import read_log
from runner.slurm import client
from runner.slurm.client import Queued
from runner.slurm.folder import Receipt
from runner.slurm.queue_rules import ACCOUNTING_REASONS, shares_output, why_stranded
from runner.slurm.request import Request

#: A task is given up once it has been stranded for this long.
STRANDED_PATIENCE_S = 30.0
#: The controller, or its accounting database, may be silent for this long, as during a restart.
SILENCE_PATIENCE_S = 15 * 60.0
#: The shortest and the longest pause between polls. It grows with the time waited.
_PAUSE_S = (0.5, 30.0)


def wait_for(request: Request, receipt: Receipt, say: Callable[[str], None]) -> dict[str, str]:
    """Wait, and return the last that Slurm said of each job id: a state, or why it was given up.

    That only explains a missing log. A job that Slurm calls COMPLETED may have done nothing.
    """
    ours = {*receipt.job_ids.values(), *filter(None, [receipt.after_job_id])}
    watch = _StrandedWatch(request, say)
    states: dict[str, str] = {}
    began = answered = time.monotonic()
    shown = ""
    while True:
        try:
            listed = client.queue([request.task_job_name, request.after_job_name])
        except CannotRunError as error:
            silent = time.monotonic() - answered > SILENCE_PATIENCE_S
            if silent or _all_complete(request, receipt):
                say(f"Slurm does not answer, so the logs are judged as they are now: {error}")
                return dict.fromkeys(ours, "Slurm does not answer") | watch.given_up
            progress = f"Slurm does not answer; still trying: {error}"
        else:
            answered = time.monotonic()
            states |= {each.job_id: each.state for each in listed if each.job_id in ours}
            active = watch.without_stranded([each for each in listed if not each.ended])
            counts = Counter(each.state.lower() for each in active if each.job_id in ours)
            if not counts:
                return states | watch.given_up
            progress = "waiting: " + ", ".join(f"{counts[key]} {key}" for key in sorted(counts))
        if progress != shown:
            say(progress)
            shown = progress
        shortest_s, longest_s = _PAUSE_S
        time.sleep(min(longest_s, max(shortest_s, (time.monotonic() - began) / 20)))


class _StrandedWatch:
    """Cancels the tasks that stay stranded. That includes earlier nights', which ours wait for."""

    def __init__(self, request: Request, say: Callable[[str], None]) -> None:
        #: Why each cancelled job was given up, by its id.
        self.given_up: dict[str, str] = {}
        self._request, self._say = request, say
        #: When each stranded job was first seen so.
        self._since: dict[str, float] = {}

    def without_stranded(self, active: Sequence[Queued]) -> list[Queued]:
        """Cancel the jobs that have been stranded for too long, and return the others."""
        active = [each for each in active if each.job_id not in self.given_up]
        ours = [each for each in active if shares_output(each, self._request)]
        idle = [each for each in ours if each.state != "RUNNING"]
        nodes = client.nodes() if idle else {}
        reasons = {each.job_id: reason for each in idle if (reason := why_stranded(each, nodes))}
        now = time.monotonic()
        self._since = {job_id: self._since.get(job_id, now) for job_id in reasons}
        due = [
            each.job_id
            for each in idle
            if each.job_id in reasons and now - self._since[each.job_id] >= _patience_s(each)
        ]
        # If this fails the wait still ends, and the next submission clears them away.
        with contextlib.suppress(CannotRunError):
            client.cancel_pending(due)
        for job_id in due:
            self._say(f"gave up on Slurm job {job_id}: {reasons[job_id]}")
            self.given_up[job_id] = reasons[job_id]
        return [each for each in active if each.job_id not in due]


def _patience_s(stranded: Queued) -> float:
    return SILENCE_PATIENCE_S if stranded.reason in ACCOUNTING_REASONS else STRANDED_PATIENCE_S


def _all_complete(request: Request, receipt: Receipt) -> bool:
    """Return whether every queued task has left a complete log."""
    logs = (request.folder / task.log for task in request.tasks if task.name in receipt.job_ids)
    try:
        return all(read_log(log).complete for log in logs)
    except InputError:
        return False
