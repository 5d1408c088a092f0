"""The backends. Each also has a module in backends/, and its limits in planning/limits.py."""

from dataclasses import dataclass

from runner.model.table import Table

#: What a job may say in place of a backend's name. The planner resolves both.
BACKEND_WORDS = ("auto", "all")


@dataclass(frozen=True, slots=True, kw_only=True)
class BackendSpec:
    """What planning and supervising need to know of a backend, without importing it."""

    name: str
    #: The kinds of device that it runs on.
    kinds: tuple[str, ...]
    #: The module whose ``BACKEND`` runs it. Only a worker imports that.
    module: str
    #: Whether it is one of the device's own libraries, from which ``auto`` and ``all`` choose.
    automatic: bool = False
    #: Whether it competes when ``tune`` searches an ``auto`` case, and so may run one that it won.
    competes: bool = False
    #: Whether a search should try it with n split into batches.
    splits: bool = False
    #: Whether a tuning row should name its default algorithm, because that changes with the sizes.
    pins_default: bool = False
    #: Whether its kernels lie in files beside the library, which an installation may lack.
    kernels_in_files: bool = False


def _library(name: str, kind: str, kernels_in_files: bool = False) -> BackendSpec:
    return BackendSpec(
        name=name,
        kinds=(kind,),
        module=f"runner.backends.{name}",
        automatic=True,
        competes=True,
        splits=True,
        kernels_in_files=kernels_in_files,
    )


# For each kind of device, ``auto`` prefers the earlier ones.
_SPECS = (
    _library("hipblaslt", "amd", kernels_in_files=True),
    _library("rocblas", "amd", kernels_in_files=True),
    _library("cublaslt", "nvidia"),
    _library("cublas", "nvidia"),
    _library("numpy", "cpu"),
    BackendSpec(
        name="skinny",
        kinds=("amd", "nvidia"),
        module="runner.backends.skinny",
        competes=True,
        pins_default=True,
    ),
)
BACKENDS = Table("backend", {spec.name: spec for spec in _SPECS})


def backends_of(kind: str) -> list[str]:
    """Return every backend that runs on this kind of device."""
    return [name for name, spec in BACKENDS.items() if kind in spec.kinds]


def libraries_of(kind: str) -> list[str]:
    """Return the backends from which ``auto`` chooses on this kind of device, the best first."""
    return [name for name in backends_of(kind) if BACKENDS[name].automatic]


def runs_on(backend: str, kind: str) -> bool:
    """Return whether a job's ``backends`` entry leaves a case on this kind of device."""
    return backend in BACKEND_WORDS or kind in BACKENDS[backend].kinds
