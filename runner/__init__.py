"""Checked, repeatable GEMM benchmarks. The names in ``__all__`` are public; all else is private."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runner.api.jobs import load_job, plan, run
    from runner.api.logs import compare, fleet, read_log, trend
    from runner.errors import CannotRunError, InputError, RunnerError

__version__ = "1.0.0"
__all__ = [
    "CannotRunError",
    "InputError",
    "RunnerError",
    "compare",
    "fleet",
    "load_job",
    "plan",
    "read_log",
    "run",
    "trend",
]


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that the command and its workers start quickly."""
    import importlib

    if name not in __all__:
        raise AttributeError(f"module 'runner' has no attribute {name!r}")
    module = "api.jobs" if name in ("load_job", "plan", "run") else "api.logs"
    if name.endswith("Error"):
        module = "errors"
    return getattr(importlib.import_module(f"runner.{module}"), name)


def __dir__() -> list[str]:
    """List the public names before their first use, so that a notebook can complete them."""
    return sorted({*globals(), *__all__})
