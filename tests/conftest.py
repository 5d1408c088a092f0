import contextlib
import gc
import importlib.util
import os
import sys
import sysconfig
from pathlib import Path

import pytest

from forks.command import fork_server
from runs import Runs
from support import ROOT, lacking


def pytest_configure():
    """Sets up this process, before it loads NumPy, and all those that the tests start."""
    # Containers often turn the bytecode cache off. Each command would then compile the product.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # Tests run side by side, and a pool's idle threads spin on the cores of the others.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since some tests wait for Slurm or for a time limit."""
    return len(os.sched_getaffinity(0)) + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Lets one process start the browser, and puts the longest test first so that none waits."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("browser"))
    items.sort(key=lambda item: item.path.name != "test_pinned.py")


def pytest_collection_finish():
    """Spares every later search for garbage the thousands of collected tests."""
    gc.freeze()


@pytest.fixture(scope="session")
def samples():
    """The folder of real files from other tools, which is not part of the project."""
    folder = os.environ.get("GEMM_RUNNER_SAMPLES")
    if not folder:
        pytest.skip("set GEMM_RUNNER_SAMPLES to the folder of third-party sample files")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEMM_RUNNER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def server_started():
    """Starts the server before a test can change the variables that it keeps."""
    fork_server()


@pytest.fixture
def run(server_started, tmp_path):
    with contextlib.closing(Runs(tmp_path)) as runs:
        yield runs


@pytest.fixture
def small_l2(monkeypatch):
    """Gives a small case about ten copies, not 128. Before a hold, each is checked twice."""
    monkeypatch.setenv("STANDIN_L2", str(2**16))


@pytest.fixture(scope="session")
def real_hip():
    """A real HIP runtime and compiler, such as conda-forge's hip-runtime-amd."""
    folder = os.environ.get("GEMM_RUNNER_REAL_ROCM")
    if not folder:
        lacking("GEMM_RUNNER_REAL_ROCM, the prefix of a real HIP runtime")
    return Path(folder)


@pytest.fixture(scope="session")
def with_torch():
    """A job's ``env`` under which its workers find PyTorch. Nothing else imports it."""
    prefix = Path(os.environ.get("GEMM_RUNNER_TORCH", ROOT / "build/torch"))
    packages = prefix / f"lib/python{sysconfig.get_python_version()}/site-packages"
    if (packages / "torch").is_dir():
        folders = [os.environ.get("PYTHONPATH"), str(packages)]
        return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
    if not importlib.util.find_spec("torch"):
        lacking("PyTorch: run make torch-for-tests, or set GEMM_RUNNER_TORCH to a conda prefix")
    return {}
