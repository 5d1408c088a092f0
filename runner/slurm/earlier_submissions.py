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
    """The same logs, named so that none which is later written in ``folder`` is among them.

    A path that holds ``folder`` is replaced by its other entries. It may hold no log yet, as on
    the first night. Any other path without a log raises InputError.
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
    """The logs, and the folders with logs, along the way from ``top`` down to ``folder``."""
    found = []
    for parent in folder.parents:
        if parent.is_relative_to(top) and parent.is_dir():
            entries = (Path(os.path.realpath(x)) for x in parent.iterdir() if x.name[0] != ".")
            found += [x for x in entries if not folder.is_relative_to(x) and _holds_logs(x)]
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
    """:func:`earlier_baseline`, read once here so that it cannot end every task in the night.

    The job's own history may hold no timed result, as after a first night that failed. Refusing
    that would stop every later night too, so the submission goes without.
    """
    from runner.analysis.baseline import Baseline

    chosen = earlier_baseline(paths, folder)
    own_history = any(folder.is_relative_to(os.path.realpath(path)) for path in paths)
    try:
        Baseline(chosen)
    except InputError as error:
        if not own_history:
            raise
        cause = textwrap.shorten(str(error), 400) if chosen else "it holds no logs yet"
        warn(f"the baseline is of no use, so this submission runs without one: {cause}")
        return []
    return chosen


def earlier_folders(request: Request) -> list[Path]:
    """This job's other submissions in the same place, newest first."""
    folders = request.folder.parent.glob(f"{glob.escape(request.slug)}-{ID_GLOB}")
    return sorted(set(folders) - {request.folder}, reverse=True)


def newest_complete(folders: Sequence[Path]) -> float | None:
    """When the newest of these submissions with a complete run had it, in seconds since 1970."""
    for folder in folders[:NIGHTS_SEARCHED]:
        for path in folder.glob("*.jsonl*"):
            try:
                log = read_log(path)
            except InputError:
                continue
            if log.complete:
                return seconds_of(log.records[-1]["timestamp"])
    return None
