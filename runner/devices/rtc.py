"""Compiles kernels at run time with hiprtc or NVRTC, caches them, and launches them."""

import contextlib
import ctypes
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from runner.devices.base import Launch
from runner.devices.native import Library
from runner.devices.runtime import Runtime
from runner.errors import CannotRunError, NativeError, UnsupportedError
from runner.files import cache_folder, publish
from runner.model.device import DeviceInfo
from runner.model.table import Table


@dataclass(frozen=True, slots=True)
class _Dialect:
    """One vendor's names for the libraries and functions that compile and launch a kernel."""

    compiler: str
    code: str
    target_option: str
    driver: str
    prefix: str
    launch: str
    occupancy: str


_DIALECTS = Table(
    "kind of GPU",
    {
        "amd": _Dialect(
            compiler="hiprtc",
            code="Code",
            target_option="--offload-arch=",
            driver="amdhip64",
            prefix="hip",
            launch="hipModuleLaunchKernel",
            occupancy="hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
        ),
        "nvidia": _Dialect(
            compiler="nvrtc",
            code="CUBIN",
            target_option="--gpu-architecture=",
            driver="cuda",
            prefix="cu",
            launch="cuLaunchKernel",
            occupancy="cuOccupancyMaxActiveBlocksPerMultiprocessor",
        ),
    },
)
# Both vendors number these alike.
_COMPILER_STATUSES = {1: "out of memory", 5: "invalid option", 6: "compilation failed"}
_DRIVER_STATUSES = {
    1: "invalid value",
    2: "out of memory",
    200: "invalid image",
    209: "no binary for this GPU",
    500: "not found",
    700: "illegal address",
    701: "launch out of resources",
    719: "launch failure",
}
#: Resident blocks on each unit, where the occupancy query fails.
_FALLBACK_BLOCKS = 10


@cache
def kernel_source(name: str) -> str:
    """Return the text of ``kernels/NAME.cu``."""
    return (Path(__file__).parent / "kernels" / f"{name}.cu").read_text()


def compile_kernels(
    library: ctypes.CDLL, kind: str, arch: str, source: str, defines: Mapping[str, Any]
) -> bytes:
    """Return the code object that the source compiles to. This needs no GPU."""
    dialect, compiler = _DIALECTS[kind], Library(library, _COMPILER_STATUSES)
    rtc = dialect.compiler

    def output(what: str) -> bytes:
        size = ctypes.c_size_t()
        compiler.call(f"{rtc}Get{what}Size", "pp", program, ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value + 1)
        compiler.call(f"{rtc}Get{what}", "pp", program, data)
        return data.raw[: size.value]

    options = [dialect.target_option + arch.replace("sm", "sm_"), "-std=c++17"]
    # Not as -D options, which would also reach the headers that the compiler includes first.
    source = "".join(f"#define {name} {value}\n" for name, value in defines.items()) + source
    texts = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    program = compiler.create(
        f"{rtc}CreateProgram", "ppipp", source.encode(), b"kernels.cu", 0, None, None
    )
    try:
        if compiler.status(f"{rtc}CompileProgram", "pip", program, len(options), texts):
            log = output("ProgramLog").decode(errors="replace").strip("\0\n")
            raise UnsupportedError(f"{rtc} cannot compile for {arch}: {log[:400]}")
        return output(dialect.code)
    finally:
        compiler.call(f"{rtc}DestroyProgram", "p", ctypes.byref(ctypes.c_void_p(program)))


@dataclass(frozen=True, slots=True)
class Kernel:
    """A compiled kernel that is loaded on a GPU."""

    _compiler: "Compiler"
    _function: int
    threads: int
    #: As many blocks as the device holds at once. Kernels loop over any further work.
    resident_blocks: int

    def bind(self, blocks: int, *arguments: Any) -> Launch:
        """Return a launch. ``arguments`` are ctypes values of the kernel's own parameter types."""
        pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        pointers.values = arguments  # type: ignore[attr-defined]  # Keeps them alive.
        grid = (max(1, min(blocks, self.resident_blocks)), 1, 1, self.threads, 1, 1)
        owner = self._compiler
        return owner.driver.bind(
            owner.dialect.launch,
            "puuuuuuuppp",
            *(self._function, *grid, 0, owner.stream, pointers, None),
        )


class Compiler:
    """Compiles and loads kernels for one GPU. Compiled code is cached on disk."""

    def __init__(self, runtime: Runtime, info: DeviceInfo, stream: int) -> None:
        self.dialect = _DIALECTS[runtime.kind]
        self.stream = stream
        self.driver = Library(runtime.library(self.dialect.driver), _DRIVER_STATUSES)
        self._runtime, self._info = runtime, info
        self._versions = runtime.versions()
        self._modules: dict[str, tuple[int, bytes]] = {}

    def kernel(self, file: str, name: str, threads: int, **defines: Any) -> Kernel:
        """Return a kernel of ``kernels/FILE.cu``, compiled with these macros.

        Raises CannotRunError if it is not in the cache and there is no compiler.
        """
        function = self.driver.create(
            f"{self.dialect.prefix}ModuleGetFunction",
            "pp",
            *(self._module(kernel_source(file), defines), name.encode()),
        )
        blocks = ctypes.c_int()
        with contextlib.suppress(NativeError, UnsupportedError):
            occupancy = (ctypes.byref(blocks), function, threads, 0)
            self.driver.call(self.dialect.occupancy, "ppiz", *occupancy)
        return Kernel(
            self, function, threads, (blocks.value or _FALLBACK_BLOCKS) * self._info.units
        )

    def _module(self, source: str, defines: Mapping[str, Any]) -> int:
        """Return the handle of the loaded module, which is compiled only if it is not cached."""
        info = self._info
        identity = (source, defines, info.name, info.arch, info.arch_features, self._versions)
        key = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        if key not in self._modules:
            path = cache_folder("kernels") / key
            code = _cached(path)
            if code is None:
                library = self._runtime.library(self.dialect.compiler)
                code = compile_kernels(library, info.kind, info.arch, source, defines)
                with contextlib.suppress(CannotRunError):  # A read-only home only costs time.
                    publish(path, hashlib.sha256(code).digest() + code)
            module = self.driver.create(f"{self.dialect.prefix}ModuleLoadData", "p", code)
            self._modules[key] = module, code  # HIP may go on reading the image.
        return self._modules[key][0]


def _cached(path: Path) -> bytes | None:
    """Return cached code, or None if it is absent or does not match the hash before it."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return data[32:] if hashlib.sha256(data[32:]).digest() == data[:32] else None


def compiler_library(kind: str) -> str:
    """Return the name of the library that compiles for this kind of GPU."""
    return _DIALECTS[kind].compiler
