"""The logs of ``--baseline``: times and output bits of healthy GPUs, and this host's GPUs."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from runner.analysis.store.conditions import (
    CONDITIONS_KEY,
    conditions_by_hash,
    results_with_conditions,
)
from runner.errors import InputError
from runner.health.verdict import Observation
from runner.logs.provenance import host_name
from runner.logs.read import Log, find_logs, read_runs
from runner.model.job import Job
from runner.model.rows import Row
from runner.words import abbreviated, counted

#: A large folder must not make the check slow. So only this many of the newest logs are read, and
#: as many again of those that have this host in their name.
_MOST_LOGS = 100
#: The fields of ``Timing`` that decide how hot a GPU gets, and so how fast it is.
_LOAD = ("duration_s", "total_duration_s", "concurrent")


@dataclass(slots=True)
class KnownGood:
    """What the logs that ended with exit code 0 hold. It is empty without ``--baseline``."""

    #: Results that are ok and were timed as this job's will be, the oldest first.
    timed: list[Row] = field(default_factory=list)
    #: All results that are ok, each with the conditions that decide its output bits.
    outputs: list[Row] = field(default_factory=list)
    #: What the hashes of those conditions stand for.
    conditions: dict[str, Row] = field(default_factory=dict)
    #: The PCI addresses in the log of this host that has the most GPUs.
    addresses: list[str] = field(default_factory=list)
    #: Whether there is a usable baseline, so that a GPU of which it knows nothing is a gap.
    is_given: bool = False
    #: What could not be used.
    observations: list[Observation] = field(default_factory=list)


def read_known_good(paths: Sequence[Path], job: Job, patience_s: float) -> KnownGood:
    """Return what the logs hold. Any trouble with them is an observation, so the check goes on."""
    if not paths:
        return KnownGood()
    outcome: Future[KnownGood] = Future()

    def read() -> None:
        try:
            outcome.set_result(_read(paths, job))
        except Exception as error:
            outcome.set_exception(error)

    # A read from a share that hangs cannot be interrupted, so its thread is left behind.
    threading.Thread(target=read, daemon=True).start()
    try:
        return outcome.result(patience_s)
    except TimeoutError:
        return _unusable(f"it was not read within {patience_s:.3g} s")
    except Exception as error:
        return _unusable(f"reading it failed: {error!r}")


def _unusable(why: str) -> KnownGood:
    return KnownGood(observations=[Observation("no_reference", "no usable baseline", why)])


def _read(paths: Sequence[Path], job: Job) -> KnownGood:
    known = KnownGood()
    files, troubles, passed_over = [], [], 0
    for path in paths:
        try:
            files += find_logs([path])
        except (InputError, OSError) as error:
            troubles.append(str(error))
    for file in _newest(files):
        try:
            logs = read_runs(file)
        except (InputError, OSError) as error:
            troubles.append(str(error))
            continue
        good = [log for log in logs if log.complete and not log.records[-1].get("exit_code")]
        passed_over += not good
        for log in good:
            known.is_given = True
            _add(known, log, job)
    if not known.is_given:
        return _unusable(abbreviated(troubles, 3) or "it holds no run that exited 0")
    if troubles:
        brief = "part of the baseline not read"
        known.observations.append(Observation("not_judged", brief, abbreviated(troubles, 3)))
    if passed_over:
        text = f"{counted(passed_over, 'file')} of the baseline skipped"
        known.observations.append(Observation("note", text, "only runs that exited 0 are used"))
    return known


def _newest(files: Sequence[Path]) -> list[Path]:
    """Return the files that are to be read, the oldest first."""
    files = sorted(dict.fromkeys(files), key=_written)
    own = [file for file in files if f"-{host_name()}-" in file.name]
    chosen = {*files[-_MOST_LOGS:], *own[-_MOST_LOGS:]}
    return [file for file in files if file in chosen]


def _written(file: Path) -> float:
    """Return when a file was last written, or 0 for one that has gone."""
    try:
        return file.stat().st_mtime
    except OSError:
        return 0.0


def _add(known: KnownGood, log: Log, job: Job) -> None:
    start = log.starts[-1]
    timing = (start.get("job") or {}).get("timing")
    rows = [
        row | {CONDITIONS_KEY: conditions}
        for row, conditions in results_with_conditions(log)
        if row["status"] == "ok"
    ]
    known.outputs += rows
    for attempt in log.starts:
        known.conditions |= conditions_by_hash(attempt)
    if isinstance(timing, dict) and all(timing.get(k) == getattr(job.timing, k) for k in _LOAD):
        known.timed += [row for row in rows if not row.get("other_processes")]
    if start.get("host") != host_name():
        return
    devices = [each for each in start.get("devices") or () if isinstance(each, dict)]
    addresses = [str(each.get("bus_id") or "") for each in devices if each.get("kind") != "cpu"]
    if len(addresses) >= len(known.addresses):
        known.addresses = addresses
