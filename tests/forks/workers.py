"""Makes a forked command fork its workers too. They are still its own child processes."""

import functools
import gc
import os
import signal
import subprocess
import sys
import traceback

from runner.execution import worker

from forks.start_up import OF_LIBRARIES, OF_PYTHON, starts_alike, take_on

#: The server imports this module as it starts.
STARTED_WITH = dict(os.environ)


class ForkingPopen(subprocess.Popen):
    """Starts a program as usual, but a worker's process never gets as far as its ``exec``."""

    def __init__(self, command, **options):
        env = options.get("env")
        if worker.__name__ in command and starts_alike(env, STARTED_WITH, OF_PYTHON + OF_LIBRARIES):
            arguments = command[command.index(worker.__name__) + 1 :]
            [pipe] = options["pass_fds"]
            options["preexec_fn"] = functools.partial(be_the_worker, arguments, env, pipe)
        super().__init__(command, **options)


def be_the_worker(arguments, env, pipe):
    """Leaves this process as ``exec`` and a new Python would, and serves the supervisor."""
    try:
        gc.freeze()  # The supervisor's objects must not close what reuses their descriptors.
        gc.enable()
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        # Another thread may have held the old streams' locks.
        sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace")
        take_on(env, arguments)
        # Last, since Popen returns once these are closed.
        os.closerange(3, pipe)
        os.closerange(pipe + 1, os.sysconf("SC_OPEN_MAX"))
        worker.main()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
