"""The CPU as a device: host memory and the host's clock."""

import contextlib
import ctypes
import math
import mmap
import os
import platform
import re
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from runner.devices.base import IS_MANAGED, Array, Launch, Replay, in_turn
from runner.errors import OutOfMemoryError, UnsupportedError
from runner.model.device import DeviceInfo

# A server's shared cache can be hundreds of MiB, of which one job gets a small part.
_CACHE_LIMIT_BYTES = 32 * 2**20


def host_bytes(address: int, nbytes: int) -> Array:
    """Return host memory as an array, without a copy."""
    return np.frombuffer(memoryview((ctypes.c_ubyte * nbytes).from_address(address)), np.uint8)


class Cpu:
    """The host's processor as a :class:`Device`. Opening it sets the number of BLAS threads."""

    def __init__(self) -> None:
        import threadpoolctl

        self.info = describe_cpu()
        threadpoolctl.threadpool_limits(self.info.units)
        self._buffers: dict[int, Array] = {}
        self._room_bytes = available_bytes()

    def free_bytes(self) -> int:
        # The system counts a buffer only once it is written. The checks need some room too.
        held = sum(buffer.nbytes for buffer in self._buffers.values())
        return max(0, int(min(0.8 * available_bytes(), 0.8 * self._room_bytes - held)))

    def allocate(self, nbytes: int, memory: str = "device") -> int:
        if IS_MANAGED[memory]:
            raise UnsupportedError("the CPU has no managed memory; use memory: device")
        try:
            if nbytes > self.free_bytes():
                raise MemoryError
            buffer = np.empty(nbytes + mmap.PAGESIZE, np.uint8)
        except MemoryError:
            raise OutOfMemoryError(f"no room for {nbytes} bytes") from None
        # The first address in the buffer at which a page starts.
        address: int = buffer.ctypes.data + -buffer.ctypes.data % mmap.PAGESIZE
        self._buffers[address] = buffer
        return address

    def release(self, address: int) -> None:
        del self._buffers[address]

    def write(self, address: int, values: Array) -> None:
        values = np.ascontiguousarray(values)
        ctypes.memmove(address, values.ctypes.data, values.nbytes)

    def read(self, address: int, nbytes: int) -> Array:
        return host_bytes(address, nbytes)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        ctypes.memmove(target, source, nbytes)

    def set(self, address: int, byte: int, nbytes: int) -> None:
        ctypes.memset(address, byte, nbytes)

    def wait(self) -> None:
        """Do nothing, since a call on the CPU has ended when it returns."""

    def record(self, launches: Sequence[Launch]) -> Replay:
        return Replay(in_turn(launches), "host")

    def time_us(self, work: Launch, afterwards: Launch | None = None) -> float:
        start = time.perf_counter_ns()
        work()
        elapsed_ns = time.perf_counter_ns() - start
        if afterwards:
            afterwards()
        return elapsed_ns / 1000


def describe_cpu() -> DeviceInfo:
    name = re.search(r"model name\s*: (.+)", _text("/proc/cpuinfo"))
    caches = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    sizes = [1024 * int(size[1]) for file in caches if (size := re.match(r"(\d+)K", _text(file)))]
    return DeviceInfo(
        kind="cpu",
        arch="cpu",
        name=name[1] if name else platform.machine(),
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE,
        units=_threads(),
        l2_bytes=min(max(sizes, default=_CACHE_LIMIT_BYTES), _CACHE_LIMIT_BYTES),
    )


def available_bytes() -> int:
    """Return what this process can take: the machine's free memory, or less under a scheduler."""
    found = re.search(r"MemAvailable:\s*(\d+)", _text("/proc/meminfo"))
    room = [1024 * int(found[1]) if found else os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE]
    for group in _control_groups():
        limit = _text(group / "memory.max").strip()
        used = re.search(r"^anon (\d+)", _text(group / "memory.stat"), re.MULTILINE)
        if limit.isdigit() and used:
            room.append(int(limit) - int(used[1]))
    return min(room)


def _threads() -> int:
    """Return the user's own thread count, or else the number of cores that this process may use."""
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
        if re.fullmatch(r"[1-9]\d{0,3}", os.environ.get(name, "")):
            return int(os.environ[name])
    cores = [len(os.sched_getaffinity(0))]
    for group in _control_groups():
        if quota := re.match(r"(\d+) (\d+)", _text(group / "cpu.max")):
            cores.append(math.ceil(int(quota[1]) / int(quota[2])))
    return min(cores)


def _control_groups() -> list[Path]:
    """Return the folders of this process's cgroup and of those above it."""
    own = re.search(r"^0::/(.*)", _text("/proc/self/cgroup"), re.MULTILINE)
    path = Path(own[1] if own else "")
    return [Path("/sys/fs/cgroup") / part for part in (path, *path.parents)]


def _text(path: str | Path) -> str:
    """Return a system file's text, or nothing if it cannot be read."""
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""
