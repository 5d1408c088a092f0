"""The folder in which checks on one node take turns, and remember each GPU's memory errors."""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from runner.errors import CannotRunError
from runner.files import cache_folder, publish
from runner.model.device import DeviceInfo


@dataclass(frozen=True, slots=True)
class ErrorRecord:
    """What is known of one GPU's uncorrected memory errors since the node started."""

    #: The part of the driver's count that the operator has accepted.
    accepted: int = 0
    #: Errors that a check has reported and nobody has accepted. They outlast the driver's count.
    standing: int = 0


def default_folder() -> Path:
    """Return one folder for root, whatever its environment, and for others one in their cache."""
    return cache_folder("check") if os.geteuid() else Path("/var/lib/gemm-runner")


@contextlib.contextmanager
def taking_turns(folder: Path, gpus: Sequence[DeviceInfo]) -> Iterator[None]:
    """Wait until no other check has any of these GPUs.

    Where the folder cannot be written there is no waiting, and two checks find each other's GPUs
    in use.
    """
    with contextlib.ExitStack() as held:
        # All checks lock in one order, so no two can each hold what the other waits for.
        for path in sorted({_path(folder, gpu, "lock") for gpu in gpus}):
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                # Whoever can open the file can hold the lock, and so keep every check waiting.
                lock = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                held.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def read_record(folder: Path, gpu: DeviceInfo) -> ErrorRecord | None:
    """Return the GPU's record, or None if there is none from this boot.

    Raises CannotRunError for one that cannot be read, since it may hold standing errors.
    """
    path = _path(folder, gpu, "json")
    try:
        stored = json.loads(path.read_bytes())
        record = ErrorRecord(int(stored["accepted"]), int(stored["standing"]))
        return record if stored["boot_id"] == _boot_id() else None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise CannotRunError(f"cannot read {path}: {error}. Fix or remove it.") from error


def write_record(folder: Path, gpu: DeviceInfo, record: ErrorRecord) -> None:
    """Store the GPU's record. Raises CannotRunError if the folder cannot be written."""
    publish(_path(folder, gpu, "json"), json.dumps(asdict(record) | {"boot_id": _boot_id()}))


def _path(folder: Path, gpu: DeviceInfo, suffix: str) -> Path:
    # Slurm's name for the node is not set in the operator's shell, so the kernel's is used.
    name = f"{os.uname().nodename}-{gpu.bus_id}-{gpu.uuid}"
    return folder / f"{re.sub(r'[^A-Za-z0-9.-]', '_', name)}.{suffix}"


def _boot_id() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""
