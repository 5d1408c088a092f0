"""What earlier submissions left: tonight's baseline, and the newest run that was complete."""

import glob
import os
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from runner.errors import InputError
from runner.logs.read import SUFFIXES, find_logs, read_log, read_runs
from runner.logs.runs import seconds_of
from runner.slurm.request import ID_GLOB, Request

#: How many earlier submissions are searched for a complete run.
NIGHTS_SEARCHED = 30


def earlier_baseline(paths: Sequence[Path], folder: Path) -> list[Path]:
    """Return paths for the baseline's logs that exclude all that is later written in ``folder``.

    A path that holds ``folder`` is replaced by its other entries. It may hold no log yet, as on the
    first night. Any other path without a log raises InputError.
    """
    chosen: list[Path] = []
    for path in paths:
        real = Path(os.path.realpath(path))
        if folder.is_relative_to(real):
            chosen += _beside(real, folder)
        elif find_logs([path]):
            chosen.append(real)
        else:
            raise InputError(f"--baseline {path}: this holds no logs (*.jsonl or *.jsonl.gz).")
    return list(dict.fromkeys(chosen))


def _beside(top: Path, folder: Path) -> list[Path]:
    """Return the logs, and the folders with logs, on the way from ``top`` down to ``folder``."""
    found = []
    for parent in folder.parents:
        if not (parent.is_relative_to(top) and parent.is_dir()):
            continue
        for entry in parent.iterdir():
            real = Path(os.path.realpath(entry))
            if entry.name[0] != "." and not folder.is_relative_to(real) and _holds_logs(real):
                found.append(real)
    return sorted(found)


def _holds_logs(path: Path) -> bool:
    try:
        if path.is_dir():
            return bool(find_logs([path]))
        # Another tool's file is passed over inside a folder, but refused once it is named.
        return path.is_file() and path.name.lower().endswith(SUFFIXES) and bool(read_runs(path))
    except InputError:
        return False


def usable_baseline(paths: Sequence[Path], folder: Path, warn: Callable[[str], None]) -> list[Path]:
    """Return :func:`earlier_baseline`'s paths, after checking that they make a baseline.

    A bad baseline raises InputError here, and does not end every task in the night. But the job's
    own history may hold no timed result, as after a first night that failed. Refusing that would
    stop every later night too, so it gives a warning and no paths.
    """
    from runner.analysis.baseline import Baseline

    chosen = earlier_baseline(paths, folder)
    own_history = any(folder.is_relative_to(os.path.realpath(path)) for path in paths)
    try:
        Baseline(chosen)
    except InputError as error:
        if not own_history:
            raise
        if chosen:
            cause = textwrap.shorten(str(error), 400)
            warn(f"the baseline cannot be used, so this submission runs without one: {cause}")
        else:
            warn("there are no earlier logs yet, so this submission runs without a baseline")
        return []
    return chosen


def earlier_folders(request: Request) -> list[Path]:
    """Return the folders of this job's other submissions in the same place, newest first."""
    folders = request.folder.parent.glob(f"{glob.escape(request.slug)}-{ID_GLOB}")
    return sorted(set(folders) - {request.folder}, reverse=True)


def newest_complete(folders: Sequence[Path]) -> float | None:
    """Return when a complete run ended, in seconds since 1970, in the first folder that has one."""
    for folder in folders[:NIGHTS_SEARCHED]:
        for path in folder.glob("*.jsonl*"):
            try:
                log = read_log(path)
            except InputError:
                continue
            if log.complete:
                return seconds_of(log.records[-1]["timestamp"])
    return None
