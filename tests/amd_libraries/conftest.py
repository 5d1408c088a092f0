"""These tests run on AMD's real rocBLAS and hipBLASLt. See ../real_rocm/README.md."""

import contextlib

import pytest

import real_rocm
from runs import RealRuns
from support import lacking


@pytest.fixture(scope="session", autouse=True)
def fetched():
    if not real_rocm.build.has_targets(real_rocm.TESTED_TARGETS):
        lacking("AMD's real libraries: run make real-rocm-for-tests (0.5 GB down, 4 GB on disk)")


@pytest.fixture
def real(tmp_path):
    with contextlib.closing(RealRuns(tmp_path)) as runs:
        yield runs


@pytest.fixture(scope="session")
def libraries_of(fetched):
    """Gives the libraries that Debian has built for a target, by their files."""

    def libraries_of(arch):
        folders = {name: real_rocm.build.kernel_folder(name) for name in real_rocm.build.LIBRARIES}
        return {name for name, folder in folders.items() if any(folder.glob(f"*lazy_{arch}.dat*"))}

    return libraries_of
