"""Writes a log: structlog records as strict JSON lines, appended by a single writer."""

import errno
import fcntl
import json
import math
import os
import threading
from collections.abc import MutableMapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from runner.errors import CannotRunError, InputError
from runner.logs.provenance import host_name
from runner.model.rows import LOG_FORMAT, TIMESTAMP_FORMAT
from runner.text import is_gzip

_OPENING = b'{"event":"run_start"'
_BLOCK_BYTES = 2**16


class LogWriter:
    """An open, locked log. Threads may share it. After one write has failed, all later ones do."""

    def __init__(self, path: Path, flags: int) -> None:
        self.path = path
        self.run_id = os.urandom(8).hex()
        self._seq = 0
        self._host = host_name()
        self._lock = threading.Lock()
        self._failure: CannotRunError | None = None
        self._file = _open_locked(path, flags)

    @cached_property
    def _logger(self) -> Any:
        import structlog

        return structlog.wrap_logger(
            structlog.ReturnLogger(),
            processors=[
                self._envelope,
                structlog.processors.JSONRenderer(allow_nan=False, separators=(",", ":")),
            ],
            wrapper_class=structlog.BoundLogger,
            context_class=dict,
        ).bind()

    @classmethod
    def create(cls, path: Path) -> Self:
        """Start a log. An existing file is refused."""
        return cls(path, os.O_CREAT | os.O_EXCL)

    @classmethod
    def reopen(cls, path: Path) -> Self:
        """Lock a log, starting it if there is none. Read it, then call :meth:`continue_run`."""
        return cls(path, os.O_CREAT)

    def continue_run(self, run_id: str | None, next_seq: int) -> None:
        """Prepare to append to the run that the file holds. ``run_id`` is None if it holds none.

        Raises InputError, and changes nothing, for a file that appending would spoil.
        """
        self.run_id, self._seq = run_id or self.run_id, next_seq
        opening = os.pread(self._file, len(_OPENING), 0).strip(b"\0 \r\n")
        if not run_id and not _OPENING.startswith(opening):
            raise InputError(f"{self.path} is not a log, and was left alone. Choose another name.")
        if run_id and not self._is_plain_text():
            raise InputError(
                f"{self.path} is compressed or is not UTF-8, so nothing can be added to it. "
                "It was left alone. Unpack it, or save it as UTF-8, and then resume."
            )
        self._mend_last_line()

    def write(self, event: str, **fields: Any) -> dict[str, Any]:
        """Append one record, and return its fields. Nothing is buffered in this process."""
        with self._lock:
            self._append(f"{self._logger.msg(event, **fields)}\n".encode())
            self._seq += 1
        return fields

    def sync(self) -> None:
        """Flush the log to disk, so that it survives a crash of the machine."""
        try:
            os.fsync(self._file)
        except OSError as error:
            if error.errno != errno.EINVAL:  # A file system that cannot sync.
                raise self._failed(error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.sync()
        finally:
            try:
                os.close(self._file)  # NFS may report a failed write only here.
            except OSError as error:
                raise self._failed(error) from error

    def _is_plain_text(self) -> bool:
        """Return whether the file holds this run as UTF-8. The reader takes other forms too."""
        start = os.pread(self._file, 2**20, 0)
        return not is_gzip(start) and self.run_id.encode() in start

    def _mend_last_line(self) -> None:
        """Remove a torn last line, or add the newline to one that lacks only that."""
        size = os.fstat(self._file).st_size
        start = self._after_last_newline(size)
        try:
            json.loads(os.pread(self._file, size - start, start))
        except ValueError:
            os.ftruncate(self._file, start)
        else:
            self._append(b"\n")

    def _after_last_newline(self, size: int) -> int:
        for end in range(size, 0, -_BLOCK_BYTES):
            start = max(0, end - _BLOCK_BYTES)
            newline = os.pread(self._file, end - start, start).rfind(b"\n")
            if newline >= 0:
                return start + newline + 1
        return 0

    def _envelope(self, _logger: Any, _method: str, fields: MutableMapping[str, Any]) -> Any:
        return {
            "event": fields["event"],
            "format": LOG_FORMAT,
            "run_id": self.run_id,
            "seq": self._seq,
            "timestamp": datetime.now(UTC).strftime(TIMESTAMP_FORMAT),
            "host": self._host,
            **_strict(fields),
        }

    def _append(self, data: bytes) -> None:
        if self._failure:
            raise self._failure
        try:
            while data:  # A short write means a full disk. The next one brings the error.
                data = data[os.write(self._file, data) :]
        except OSError as error:
            raise self._failed(error) from error

    def _failed(self, error: OSError) -> CannotRunError:
        """Return the error to raise, and keep it for every later write."""
        self._failure = CannotRunError(
            f"cannot write {self.path}: {error.strerror}. The results so far are safe. Free some "
            f"space, then continue with --resume -o {self.path}"
        )
        return self._failure


def _open_locked(path: Path, flags: int) -> int:
    """Return a descriptor for appending, with a lock that keeps any second run out."""
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        file = os.open(path, os.O_RDWR | os.O_APPEND | flags, 0o666)
    except FileExistsError:
        raise InputError(
            f"{path} exists, and a log is never overwritten. "
            "Choose another name, or continue that run by adding --resume."
        ) from None
    except OSError as error:
        raise CannotRunError(
            f"cannot write {path}: {error.strerror}. Choose another place with -o."
        ) from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(file)
        raise CannotRunError(
            f"another run is writing {path}. Wait for it to end, or choose another log."
        ) from None
    except OSError:
        pass  # Some network file systems have no locks. Each run still has a file of its own.
    return file


def _strict(value: Any) -> Any:
    """Return the value as strict JSON: NaN as null, NumPy's types as Python's, all else as text.

    No value may cost a run its log. orjson would raise for the lone surrogates in a path that is
    not UTF-8, and would write other bytes for the same numbers.
    """
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return _strict(value.tolist()) if hasattr(value, "tolist") else str(value)
