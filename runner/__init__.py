"""Checked, repeatable GEMM benchmarks. The names in ``__all__`` are public; all else is private."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runner.api import compare, load_job, plan, read_log, run
    from runner.errors import CannotRunError, InputError, RunnerError

__version__ = "1.0.0"
__all__ = [
    "CannotRunError",
    "InputError",
    "RunnerError",
    "compare",
    "load_job",
    "plan",
    "read_log",
    "run",
]


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that the command and its workers start quickly."""
    import importlib

    if name not in __all__:
        raise AttributeError(f"module 'runner' has no attribute {name!r}")
    module = "errors" if name.endswith("Error") else "api"
    return getattr(importlib.import_module(f"runner.{module}"), name)
