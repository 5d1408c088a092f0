"""Runs the command in a fork of a process that has already imported it, which saves its start-up.

The fork has its own variables, folder and output, and starts fresh workers as the command always
does. It cannot show what the command imports, or how it starts: ``support.gemm_runner`` can.
"""

import contextlib
import functools
import gc
import multiprocessing
import multiprocessing.forkserver
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

from runner.cli.main import main

from support import COMMAND, ROOT

#: The packages that ``run``, ``tune`` and ``check`` need outside their workers.
PRELOADED = ("cli", "execution", "health", "jobs", "logs", "planning")


def read_at_start(env):
    """The variables that Python reads only as it starts. A fork cannot change them."""
    return {name: text for name, text in env.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


@functools.cache
def fork_server():
    """Starts the process that is forked. Returns its context, and the variables that it read."""
    modules = [
        module.name
        for name in PRELOADED
        for module in pkgutil.iter_modules([ROOT / "runner" / name], f"runner.{name}.")
    ]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "structlog", *modules])
    with contextlib.chdir(ROOT / "tests"):  # There it finds this module.
        multiprocessing.forkserver.ensure_running()
    return context, read_at_start(os.environ)


def run_command(arguments, env, cwd, timeout=120):
    """Returns the finished command, as ``subprocess.run`` does. ``env`` adds to the environment."""
    arguments, env = list(map(str, arguments)), os.environ | env
    context, fixed = fork_server()
    if read_at_start(env) != fixed:
        command = [*COMMAND, *arguments]
        return subprocess.run(
            command, env=env, cwd=cwd, capture_output=True, text=True, timeout=timeout, check=False
        )
    with tempfile.NamedTemporaryFile("w+") as out, tempfile.NamedTemporaryFile("w+") as err:
        fork = context.Process(
            target=be_the_command, args=(arguments, env, cwd, out.name, err.name)
        )
        fork.start()
        try:
            fork.join(timeout)
            if fork.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(arguments, fork.exitcode, out.read(), err.read())


def be_the_command(arguments, env, cwd, out, err):
    gc.freeze()  # A search for garbage would copy every page that the server shares with us.
    for descriptor, path in ((1, out), (2, err)):
        with Path(path).open("a") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv[1:] = arguments
    main()
