"""Starts the server, and runs the command in a fork of it."""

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
from unittest import mock

from runner.cli.main import main

import standin
from forks.start_up import OF_PYTHON, starts_alike, take_on
from support import COMMAND, ROOT

#: What ``run``, ``tune``, ``check`` and their workers import: our packages, and other modules.
PACKAGES = ("backends", "cli", "devices", "execution", "health", "logs", "measure", "planning")
MODULES = (__name__, "forks.workers", "hip", "ml_dtypes", "numpy.random", "structlog")


@functools.cache
def fork_server():
    """Starts the process that is forked. Returns its context, and the variables of this moment."""
    modules = [
        module.name
        for name in PACKAGES
        for module in pkgutil.iter_modules([ROOT / "runner" / name], f"runner.{name}.")
    ]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*MODULES, *modules])
    # There it finds this module. Its forks can load the stand-ins that most tests use.
    with contextlib.chdir(ROOT / "tests"), mock.patch.dict(os.environ, standin.environment()):
        multiprocessing.forkserver.ensure_running()
    return context, dict(os.environ)


def run_command(arguments, env, cwd, timeout=600, python=sys.executable):
    """Returns the finished command, as ``subprocess.run`` does. ``env`` adds to the environment.

    With another ``python``, every worker starts afresh in that.
    """
    arguments, env = list(map(str, arguments)), os.environ | env
    context, started_with = fork_server()
    if not starts_alike(env, started_with, OF_PYTHON):
        command = [python, *COMMAND[1:], *arguments]
        return subprocess.run(
            command, env=env, cwd=cwd, capture_output=True, text=True, timeout=timeout, check=False
        )
    with tempfile.NamedTemporaryFile("w+") as out, tempfile.NamedTemporaryFile("w+") as err:
        fork = context.Process(
            target=be_the_command, args=(python, arguments, env, cwd, out.name, err.name)
        )
        fork.start()
        try:
            fork.join(timeout)
            if fork.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(arguments, fork.exitcode, out.read(), err.read())


def be_the_command(python, arguments, env, cwd, out, err):
    from forks.workers import ForkingPopen

    if python == sys.executable:
        subprocess.Popen = ForkingPopen
    sys.executable = python
    gc.freeze()  # A search for garbage would copy every page that the server shares with us.
    for descriptor, path in ((1, out), (2, err)):
        with Path(path).open("a") as file:
            os.dup2(file.fileno(), descriptor)
    take_on(env, arguments)
    os.chdir(cwd)
    main()
