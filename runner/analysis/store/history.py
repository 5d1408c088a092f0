"""Any number of logs as series, queried with DuckDB over the cache."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import orjson

from runner.analysis.nights import Night, nights_of
from runner.analysis.series import Series, grouped
from runner.analysis.store.cache import COLUMN_KEYS, SETTING_KEYS, Entries, Part, cached
from runner.analysis.store.conditions import CONDITIONS_KEY
from runner.analysis.store.parquet import connect, sql_file_list, sql_string
from runner.errors import CannotRunError
from runner.logs.read import find_files, not_a_log
from runner.logs.runs import Gathered, RunInfo, assemble
from runner.model.rows import Row


@contextmanager
def open_history(paths: Sequence[str | Path]) -> Iterator["History"]:
    """Yield the history of these files and folders. Nothing is written beside them.

    Raises InputError for a path that holds no log.
    """
    with open_histories(paths) as (history,):
        yield history


@contextmanager
def open_histories(*sides: Sequence[str | Path]) -> Iterator[list["History"]]:
    """Yield a history for each list of paths. Their logs are read side by side."""
    found = [find_files(paths) for paths in sides]
    named = {Path(path) for paths in sides for path in paths}
    try:
        with tempfile.TemporaryDirectory(prefix="gemm-runner-") as scratch:
            every = dict.fromkeys(file for files, _ in found for file in files)
            entries = cached(list(every), Path(scratch))
            for file in every:
                if file in named and entries[file] is None:
                    raise not_a_log(file)
            with connect(Path(scratch, "spill")) as connection:
                yield [History(_gathered(*each, entries), connection) for each in found]
    except duckdb.Error as error:
        raise CannotRunError(
            f"cannot query the logs: {error}\nCheck that TMPDIR has free space, and try again."
        ) from error


def _gathered(files: list[Path], lists: list[Path], entries: Entries) -> Gathered[Part]:
    foreign = [file for file in files if entries[file] is None]
    warnings = [f"{file} is not a gemm-runner log; passed over" for file in foreign]
    return assemble([run for file in files for run in entries[file] or ()], lists, warnings)


class History:
    """The runs and nights of some logs, and queries for their results.

    Nights are numbered by their place in the list that a query is given.
    """

    def __init__(self, gathered: Gathered[Part], connection: duckdb.DuckDBPyConnection) -> None:
        self.warnings = gathered.warnings
        self.runs = gathered.infos
        self.nights = nights_of(self.runs, gathered.submissions)
        self._parts = {info.run_id: part for info, part in gathered.runs}
        self._runs = {part.name: info for info, part in gathered.runs}
        self._connection = connection

    def series(self, nights: Sequence[Night]) -> list[Series]:
        """Return these nights' series, in the order of the logs' own rows."""
        if not any(night.runs for night in nights):
            return []
        query = (
            "SELECT _series, list(_night), "
            "list(coalesce(CASE status WHEN 'ok' THEN time_us END, 0)) "
            f"FROM {self._results(nights)} GROUP BY _series"
        )
        times = {key: _by_night(numbers, values) for key, numbers, values in self._fetch(query)}
        newest = self.results_at(nights, ((key, next(reversed(t))) for key, t in times.items()))
        return [Series(row, run, times[key], key) for (key, _), (row, run) in newest.items()]

    def results_at(
        self, nights: Sequence[Night], wanted: Iterable[tuple[int, int]]
    ) -> dict[tuple[int, int], tuple[Row, RunInfo]]:
        """Return the result and its run for each pair of a series' key and a night."""
        pairs = set(wanted)
        if not pairs:
            return {}
        needed = {night for _, night in pairs}
        keys, numbers = zip(*pairs, strict=True)
        names = (*COLUMN_KEYS, CONDITIONS_KEY)
        columns = ", ".join(f'"{name}"' for name in names)
        query = (
            f"SELECT _series, _night, _part, _settings_id, {columns} "
            f"FROM {self._results(nights, needed)} "
            f"JOIN (SELECT {_column(keys)}::UBIGINT AS _series, {_column(numbers)}::INT AS _night) "
            "USING (_series, _night) ORDER BY _position, file_row_number"
        )
        settings = self._settings
        found = {}
        for key, night, part, settings_id, *values in self._fetch(query):
            row = settings[settings_id].copy()
            row.update(zip(names, values, strict=True))
            found[key, night] = row, self._runs[part]
        return found

    @cached_property
    def _settings(self) -> dict[str, Row]:
        """The ``SETTING_KEYS`` of every case, by their id."""
        source = _parquet(part.segment for part in self._parts.values())
        query = f"SELECT DISTINCT _settings_id, _settings FROM {source} WHERE _settings IS NOT NULL"
        return {
            settings_id: dict(zip(SETTING_KEYS, orjson.loads(text), strict=True))
            for settings_id, text in self._fetch(query)
        }

    def _results(self, nights: Sequence[Night], only: set[int] | None = None) -> str:
        """Return SQL for these nights' results, each with its night and its run's position."""
        chosen = [
            (self._parts[run.run_id], number)
            for number, night in enumerate(nights)
            for run in night.runs
            if only is None or number in only
        ]
        runs = (
            f"SELECT {_column(part.name for part, _ in chosen)} AS _part, "
            f"{_column(number for _, number in chosen)}::INT AS _night, "
            f"unnest(range({len(chosen)})) AS _position"
        )
        return f"{_parquet(part.segment for part, _ in chosen)} JOIN ({runs}) USING (_part)"

    def _fetch(self, query: str) -> Iterator[tuple[Any, ...]]:
        cursor = self._connection.execute(query)
        while rows := cursor.fetchmany(2048):
            yield from rows


def _parquet(segments: Iterable[Path]) -> str:
    files = sql_file_list(dict.fromkeys(segments))
    return f"read_parquet({files}, hive_partitioning = false, file_row_number = true)"


def _column(values: Iterable[object]) -> str:
    """Return SQL for a column. One string is parsed far more quickly than a list of values."""
    return f"unnest(string_split({sql_string(','.join(map(str, values)))}, ','))"


def _by_night(nights: list[int], times_us: list[float]) -> dict[int, float]:
    """Return each night's time, in order. A night with several has their median."""
    pairs = sorted(zip(nights, times_us, strict=True))
    times = dict(pairs)
    if len(times) == len(pairs):
        return times
    repeats = grouped(pairs, lambda pair: pair[0])
    return {night: median(time for _, time in group) for night, group in repeats.items()}
