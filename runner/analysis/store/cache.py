"""A Parquet copy of the logs' results, which can be deleted at any time.

Each folder of logs has a folder in the cache, holding segments. A segment is a Parquet file and an
index that names the logs in it, with their sizes and times. Both are written once, under a random
name, the index last. So nothing is locked, and two processes at worst do the same work.
"""

import json
import multiprocessing
import os
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cache, lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any

import duckdb

import runner
from runner.analysis.series import SLACK_KEY
from runner.analysis.store.conditions import CONDITIONS_KEY, results_with_conditions
from runner.analysis.store.judged_times import judged_times, slack_of
from runner.analysis.store.parquet import (
    COLUMN_TYPES,
    connect,
    encoded,
    json_source,
    sql_string,
    write_lines,
)
from runner.errors import CannotRunError
from runner.files import cache_folder, publish
from runner.logs.cards import Card, cards_of
from runner.logs.read import NotALogError, decoded, read_runs
from runner.logs.runs import RunInfo, run_info
from runner.model.bulk import collector_paused
from runner.model.keys import (
    CASE_KEYS,
    KEY_TYPES,
    LATER_DEFAULTS,
    PROBLEM_KEYS,
    KeyType,
    keys_of_type,
)
from runner.model.rows import Row
from runner.model.settings import short_hash

_LIST_KEYS = keys_of_type(KeyType.TEXT_LIST, KeyType.NUMBER_LIST)
#: The keys that every run of a case repeats. They are stored as JSON, once in each segment, in the
#: first row that has them. JSON also keeps an algorithm's number a number.
SETTING_KEYS = tuple(
    key
    for key in (*PROBLEM_KEYS, *CASE_KEYS, "backend_requested", "algorithm_requested")
    if key not in _LIST_KEYS
)
#: Those of them that hold a list, which has to be a tuple to be looked up.
_SETTING_LISTS = [key for key in keys_of_type(KeyType.WHOLE_LIST) if key in SETTING_KEYS]
_IF_ABSENT = [LATER_DEFAULTS.get(key) for key in SETTING_KEYS]
#: Every other key but the samples has a column.
COLUMN_KEYS = tuple(
    key
    for key, kind in KEY_TYPES.items()
    if key not in SETTING_KEYS and kind is not KeyType.NUMBER_LIST
)
# The cache's own columns start with an underscore, which no key of a log does.
_TYPES = (
    {key: COLUMN_TYPES[key] for key in COLUMN_KEYS}
    | dict.fromkeys(("_part", "_settings_id", "_settings", CONDITIONS_KEY), "VARCHAR")
    # A result's place in its run's ``cards``, and the time by which it is judged.
    | {"_card": "INTEGER", "_time_us": "DOUBLE", SLACK_KEY: "FLOAT"}
)
#: The flags whose first night a finding gives. Each has a bit in ``_marks``.
LASTING_FLAGS = ("under_floor", "fallback")
_MARKS = " + ".join(
    f"{1 << bit} * coalesce(list_contains(flags, '{flag}'), false)::INT"
    for bit, flag in enumerate(LASTING_FLAGS)
)
_SETUP = f"library, driver, round(power_limit_w), {CONDITIONS_KEY}"
#: SQL for the number that one device's results of one series share, and for their software.
_DERIVED = (
    "hash(concat_ws('|', case_id, status, timer, variant)) AS _case, "
    f"(hash(concat_ws('|', {_SETUP})) % 2147483647)::INT AS _software, "
    f"({_MARKS})::UTINYINT AS _marks"
)
_PACKAGE = Path(runner.__file__).parent
#: The code that decides which records count and what is stored of them.
_READER_SOURCES = ("text.py", "logs/*.py", "analysis/store/*.py")
_SEGMENT_BYTES = 48 * 2**20
_WORTH_WORKERS_BYTES = 8 * 2**20
#: A segment whose logs have all changed is deleted once it is this old.
_STALE_S = 86400


@dataclass(frozen=True, slots=True)
class Part:
    """Where one run's results are."""

    segment: Path
    name: str


#: For each log, its runs. None for a file that is no log.
Entries = dict[Path, list[tuple[RunInfo, Part]] | None]
#: The logs of one segment, and the folder in which it is published.
_Batch = tuple[list[Path], Path]


def cached(files: Sequence[Path], scratch: Path) -> Entries:
    """Bring the cache up to date for these logs. What it cannot hold goes to ``scratch``."""
    folders: dict[Path | None, dict[Path, str]] = defaultdict(dict)
    real_folder = cache(Path.resolve)
    for file in files:
        real = file.resolve() if file.is_symlink() else real_folder(file.parent) / file.name
        folders[real.parent if file.is_file() else None][file] = real.name
    entries: Entries = {}
    fresh = []
    root = cache_folder("history") / _layout()
    for folder, members in folders.items():
        home = scratch  # A pipe has no folder, and can be read only once.
        if folder:
            home = root / short_hash(ascii(folder))
            entries |= _look_up(home, folder, members)
        fresh.append((home, [file for file in members if file not in entries]))
    total = sum(_weight(file) for _, members in fresh for file in members)
    workers = min(4, len(os.sched_getaffinity(0))) if total > _WORTH_WORKERS_BYTES else 1
    # A little under an equal share, so that logs of about one size get a worker each.
    limit = min(_SEGMENT_BYTES, 0.9 * total / workers) if workers > 1 else _SEGMENT_BYTES
    batches = [(batch, home) for home, own in fresh for batch in _batches(own, limit)]
    for built in _build_all(batches, scratch, min(workers, len(batches))):
        entries |= built
    return entries


def _layout() -> str:
    """Return a hash of all that shapes the cache. Each layout has a folder of its own."""
    sources = sorted(path for pattern in _READER_SOURCES for path in _PACKAGE.glob(pattern))
    facts = (
        COLUMN_TYPES,
        SETTING_KEYS,
        _IF_ABSENT,
        [each.name for each in fields(RunInfo)],
        [path.read_bytes() for path in sources],
        duckdb.__version__,
    )
    return short_hash(repr(facts))


def _signature(file: Path) -> str:
    """Return text that changes whenever the file does."""
    state = file.stat()
    return f"{state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}"


def _look_up(home: Path, folder: Path, names: dict[Path, str]) -> Entries:
    """Return the entries that the cache holds for these logs, given their real names."""
    wanted = {(name, _signature(file)): file for file, name in names.items()}
    entries: Entries = {}
    with suppress(OSError):
        for index_path in sorted(home.glob("*.json")):
            # An index that is damaged, or has just been removed, is as good as none.
            with suppress(OSError, ValueError, TypeError, KeyError):
                entries |= _read_index(index_path, folder, wanted)
    return entries


def _read_index(index_path: Path, folder: Path, wanted: dict[tuple[str, str], Path]) -> Entries:
    """Return one segment's entries for the wanted logs. Deletes a segment that is out of date."""
    index, segment = decoded(index_path.read_bytes()), index_path.with_suffix(".parquet")
    logs = {(log["name"], log["signature"]): log for log in index["logs"]}
    if not logs.keys() & wanted.keys():
        current = any((folder / n).exists() and _signature(folder / n) == s for n, s in logs)
        # Someone may still be reading a recent one.
        if not current and time.time() - index_path.stat().st_mtime > _STALE_S:
            index_path.unlink()
            segment.unlink()
        return {}
    if zlib.crc32(segment.read_bytes()) != index["crc32"]:
        return {}
    return {wanted[key]: _entry(logs[key], wanted[key], segment) for key in logs if key in wanted}


def _entry(log: Row, file: Path, segment: Path) -> list[tuple[RunInfo, Part]] | None:
    """Return an index entry's runs, under the path by which the log is known this time."""
    if log["runs"] is None:
        return None
    runs = []
    for name, stored in log["runs"].items():
        problems = [str(file) + each.removeprefix(stored["path"]) for each in stored["problems"]]
        cards = [Card(*each) for each in stored["cards"]]
        info = RunInfo(**stored | {"path": str(file), "problems": problems, "cards": cards})
        runs.append((info, Part(segment, name)))
    return runs


def _weight(file: Path) -> int:
    """Return about how many bytes of text the log holds."""
    return file.stat().st_size * (10 if file.suffix == ".gz" else 1)


def _batches(files: list[Path], limit_bytes: float) -> Iterator[list[Path]]:
    """Yield the files in groups, each of which ends with the file that passes the limit."""
    batch: list[Path] = []
    total = 0
    for file in files:
        batch.append(file)
        total += _weight(file)
        if total > limit_bytes or file is files[-1]:
            yield batch
            batch, total = [], 0


def _build_all(batches: list[_Batch], scratch: Path, workers: int) -> list[Entries]:
    if not batches:
        return []
    if workers < 2:
        return [_build_in_turn(batches, scratch)]
    # Other start methods would run the caller's script again in each worker.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        try:
            return list(pool.map(_build_in_turn, [[each] for each in batches], repeat(scratch)))
        except BrokenExecutor as error:
            raise CannotRunError(
                "a process that was reading logs was killed, perhaps for memory. "
                "Try again: what was read is kept."
            ) from error


@collector_paused()
def _build_in_turn(batches: list[_Batch], scratch: Path) -> Entries:
    """Build a segment for each batch. They share a database, which is slow to open."""
    entries: Entries = {}
    with connect(scratch / f"{os.getpid()}.spill", threads=1) as connection:
        for files, home in batches:
            entries |= _build(files, home, scratch, connection)
    return entries


def _build(
    files: list[Path], home: Path, scratch: Path, connection: duckdb.DuckDBPyConnection
) -> Entries:
    """Read these logs into one new segment, and publish it under ``home``."""
    name = os.urandom(8).hex()
    spool, segment = scratch / f"{name}.lines", scratch / f"{name}.parquet"
    logs: list[Row] = []
    write_lines(spool, _rows(files, name, logs))
    connection.execute(
        f"COPY (SELECT {_DERIVED}, * FROM {json_source([spool], _TYPES)}) "
        f"TO {sql_string(segment)} (FORMAT parquet, COMPRESSION zstd)"
    )
    spool.unlink()
    # Without a cache that can be written, this call still has the copy in scratch.
    with suppress(CannotRunError):
        content = segment.read_bytes()
        publish(home / segment.name, content)
        publish(home / f"{name}.json", json.dumps({"crc32": zlib.crc32(content), "logs": logs}))
    return {file: _entry(log, file, segment) for file, log in zip(files, logs, strict=True)}


def _rows(files: list[Path], prefix: str, logs: list[Row]) -> Iterator[Row]:
    """Yield the segment's rows. Adds each file's index entry to ``logs`` on the way."""
    stored = set()
    for number, file in enumerate(files):
        # Taken first: a log that grows while it is read is then read again next time.
        entry: Row = {"name": file.resolve().name, "signature": _signature(file), "runs": None}
        logs.append(entry)
        try:
            runs = {f"{prefix}-{number}-{i}": log for i, log in enumerate(read_runs(file))}
        except NotALogError:
            continue
        entry["runs"] = {}
        for part, log in runs.items():
            info = run_info(log)
            entry["runs"][part] = asdict(info)
            numbers = {card: place for place, card in enumerate(info.cards)}
            measured = zip(
                results_with_conditions(log), cards_of(log), judged_times(log), strict=True
            )
            for (result, conditions), card, time_us in measured:
                row = dict(zip(COLUMN_KEYS, map(result.get, COLUMN_KEYS), strict=True))
                for key in _SETTING_LISTS:
                    if result.get(key) is not None:
                        result[key] = tuple(result[key])
                settings_id, settings = _settings(tuple(map(result.get, SETTING_KEYS, _IF_ABSENT)))
                row["_part"], row["_settings_id"] = part, settings_id
                row[CONDITIONS_KEY], row["_card"] = conditions, numbers[card]
                row["_time_us"], row[SLACK_KEY] = time_us, slack_of(result)
                if settings_id not in stored:
                    stored.add(settings_id)
                    row["_settings"] = settings
                yield row


@lru_cache(maxsize=16384)
def _settings(values: tuple[Any, ...]) -> tuple[str, str]:
    """Return an id for these values of ``SETTING_KEYS``, and the values as JSON."""
    text = encoded(values).decode()
    return short_hash(text), text
