"""A private Slurm cluster of three nodes with two GPUs each, on loopback."""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import lacking

LOCAL_SLURM = Path(__file__).parent / "slurm/local-slurm"


def free_ports(count):
    """The first of ``count`` in a row, below the range that the kernel hands out."""
    while True:
        first = random.SystemRandom().randrange(20_000, 32_000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first


@contextlib.contextmanager
def local_cluster(settings=""):
    """Runs the cluster, with these further lines in its slurm.conf."""
    for program in ("sbatch", "slurmctld", "slurmd", "munged"):
        if not shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"):
            lacking(f"{program}, of the packages slurm-wlm and munge")
    # Not under pytest's own folder: munge needs a path that everyone may traverse.
    with (
        tempfile.TemporaryDirectory(prefix="slurm-") as folder,
        pytest.MonkeyPatch.context() as env,
    ):
        for name in [name for name in os.environ if name.startswith(("SLURM", "SBATCH_"))]:
            env.delenv(name)
        env.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        env.setenv("LOCAL_SLURM_PORT", str(free_ports(4)))
        env.setenv("LOCAL_SLURM_EXTRA", settings)
        try:
            subprocess.run(["bash", LOCAL_SLURM, "up", folder], check=True)
            yield
        finally:
            subprocess.run(["bash", LOCAL_SLURM, "down", folder], check=True)


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout


def until(condition, patience_s=60):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline, slurm("squeue", "--states=all")
        time.sleep(0.05)
