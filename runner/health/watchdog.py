"""Runs a check in a child process, so that it ends on time whatever the child is stuck in.

The child reads files and waits for workers. This process does neither. It keeps the child's
latest account of how things stand, and gives that as the verdict if no other comes.
"""

import contextlib
import ctypes
import os
import select
import signal
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from runner.errors import InputError
from runner.execution.stop import STOP_SIGNALS, Stop, stop_on_signals
from runner.health.verdict import Observation, Verdict

#: Sends the verdict that holds if the check gets no further.
Tell = Callable[[Verdict], None]

_PR_SET_PDEATHSIG = 1
# The end of the time limit is kept for killing the child and its workers.
_KILL_S = 0.5


def within(deadline: float, check: Callable[[Tell], None]) -> Verdict:
    """Return the last verdict that ``check`` tells before ``time.monotonic()`` is ``deadline``.

    Raises the InputError that it raises.
    """
    ours, theirs = Pipe(duplex=False)
    parent = os.getpid()
    with stop_on_signals() as stop, ours:
        with theirs:
            child = os.fork()
            if not child:
                _be_the_child(parent, theirs, check)
        with contextlib.suppress(OSError):  # The child does the same. Either may come first.
            os.setpgid(child, child)
        try:
            return _last_told(ours, deadline - _KILL_S, stop)
        finally:
            _end_group(child)


def _last_told(pipe: Connection, deadline: float, stop: Stop) -> Verdict:
    verdict = Verdict((Observation("unfinished", "not finished (still starting)"),))
    watch = select.poll()
    for descriptor in (pipe.fileno(), stop.descriptor):
        watch.register(descriptor, select.POLLIN)
    while watch.poll(1000 * max(0.0, deadline - time.monotonic())) and not stop.requested:
        try:
            told = pipe.recv()
        except (EOFError, OSError):
            break
        if isinstance(told, InputError):
            raise told
        if isinstance(told, Observation):
            told = replace(verdict, observations=(told, *verdict.observations))
        verdict = told
    if stop.requested:
        interrupted = Observation("unfinished", f"interrupted by {stop.signal}")
        return replace(verdict, observations=(interrupted, *verdict.observations))
    return verdict


def _be_the_child(parent: int, pipe: Connection, check: Callable[[Tell], None]) -> NoReturn:
    """Run the check, in a process group that its workers will share."""
    try:
        os.setpgid(0, 0)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        # A shell's $(...) waits for every process that holds its pipe, even one that cannot die.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        if os.getppid() == parent:
            check(pipe.send)
    except InputError as error:
        pipe.send(InputError(str(error)))
    except BaseException:
        pipe.send(
            Observation("unfinished", "internal error in gemm-runner", traceback.format_exc())
        )
    finally:
        os._exit(0)


def _end_group(child: int) -> None:
    """Kill the child and its workers, and wait a moment for them to go."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)
        give_up_at = time.monotonic() + 0.8 * _KILL_S
        while time.monotonic() < give_up_at:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(child, os.WNOHANG)
            os.killpg(child, 0)  # Raises once the group is empty.
            time.sleep(0.005)
