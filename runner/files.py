"""Publishes files so that readers, on any host, see the old content or the new, never a part."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from runner.errors import CannotRunError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a new name beside ``path`` to write to, then flush that file and rename it to ``path``.

    This needs no lock, even on a shared disk. If the block raises, ``path`` stays as it was.
    An OSError becomes a CannotRunError.
    """
    draft = path.absolute().with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error


def publish(path: Path, content: str | bytes) -> None:
    """Replace the file at ``path`` with this content, in one step."""
    with replacing(path) as draft, draft.open("xb") as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the sole right to change ``path``. The lock is a hidden file beside it.

    It cannot be on ``path`` itself, which ``publish`` replaces.
    """
    lock_path = path.with_name(f".{path.name}.lock")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = os.open(lock_path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except OSError as error:
        raise _cannot_write(lock_path if os.path.lexists(lock_path) else path, error) from error
    with os.fdopen(lock, "wb"):
        # Whoever may replace the file must be able to lock it. Only the owner can see to that.
        with contextlib.suppress(OSError):
            os.fchmod(lock, 0o666)
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _cannot_write(path: Path, error: OSError) -> CannotRunError:
    return CannotRunError(
        f"cannot write {path}: {error.strerror}. Choose another path, or free some space."
    )


def cache_folder(name: str) -> Path:
    """Return a folder for files that can be rebuilt. It may be absent or read-only."""
    if chosen := os.environ.get("GEMM_RUNNER_CACHE"):
        return Path(chosen) / name
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home) / "gemm-runner" / name
