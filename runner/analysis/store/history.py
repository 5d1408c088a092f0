"""Any number of logs as series, queried with DuckDB over the cache."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import orjson

from runner.analysis.arrays import as_dicts
from runner.analysis.grouping import grouped
from runner.analysis.job_names import job_names
from runner.analysis.nights import Night, nights_of
from runner.analysis.roster import Device, Roster
from runner.analysis.series import BUS_KEY, SLACK_KEY, UNITS_KEY, Series
from runner.analysis.store.cache import COLUMN_KEYS, SETTING_KEYS, Entries, Part, cached
from runner.analysis.store.conditions import CONDITIONS_KEY
from runner.analysis.store.parquet import connect, sql_file_list, sql_string
from runner.analysis.store.table import Table
from runner.analysis.trials import easier_passes
from runner.errors import CannotRunError
from runner.logs.read import find_files, not_a_log
from runner.logs.runs import Gathered, RunInfo, assemble
from runner.model.bulk import collector_paused
from runner.model.rows import Row

#: SQL for a series' key: its case, variant, status and timer, and its job and device.
_KEY = "hash(_case, _owner)"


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
        with tempfile.TemporaryDirectory(prefix="gemm-runner-") as scratch, collector_paused():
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
    warnings = [f"{file} is not a gemm-runner log, and was skipped" for file in foreign]
    return assemble([run for file in files for run in entries[file] or ()], lists, warnings)


class History:
    """The runs, nights and devices of some logs, and queries for their results.

    Nights are numbered by their place in the list that a query is given. Each result names its
    device as the newest run does.
    """

    def __init__(self, gathered: Gathered[Part], connection: duckdb.DuckDBPyConnection) -> None:
        self.warnings = gathered.warnings
        self.runs = gathered.infos
        self._parts = {info.run_id: part for info, part in gathered.runs}
        self._runs = {part.name: info for info, part in gathered.runs}
        self._connection = connection
        self.names = job_names(self.runs, self._cases_in)
        self.nights = nights_of(self.runs, gathered.submissions, self.names)
        self.roster = Roster(self.nights)
        #: A number for each pair of a job and a device, and those pairs in order.
        self._owner_numbers: dict[tuple[str, Device], int] = {}
        self._owners: list[tuple[str, Device]] = []

    def series(self, nights: Sequence[Night]) -> list[Series]:
        """Return these nights' series, in the order of the logs' own rows."""
        return self.table(nights).series

    def table(self, nights: Sequence[Night]) -> Table:
        """Return these nights' series, with all that is kept of each of their nights.

        A rerun's result is left out if it passed on easier terms than the one that it follows.
        """
        flat = self._measurements(nights)
        table = self._table_of(flat, nights)
        left_out = easier_passes(table.series, nights, partial(self.results_at, nights))
        if not left_out:
            return table
        keeps = np.ones(len(flat["key"]), bool)
        for night, cells in grouped(left_out, lambda cell: cell[1]).items():
            keys = np.array([key for key, _ in cells], np.uint64)
            places = np.flatnonzero(flat["night"] == night)
            keeps[places] = ~np.isin(flat["key"][places], keys)
        return self._table_of({name: column[keeps] for name, column in flat.items()}, nights)

    def _table_of(self, flat: dict[str, Any], nights: Sequence[Night]) -> Table:
        keys, places = np.unique(flat["key"], return_inverse=True)
        last_nights = np.zeros(len(keys), np.int32)
        np.maximum.at(last_nights, places, flat["night"])
        newest = list(self._rows(nights, zip(keys.tolist(), last_nights.tolist(), strict=True)))
        newest = list({found[0]: found for found in newest}.values())
        order = np.searchsorted(keys, np.array([found[0] for found in newest], np.uint64))
        cells = np.argsort(order)[places], flat["night"]

        def by_night(name: str, kind: type, empty: float) -> Any:
            array: Any = np.full((len(keys), len(nights)), empty, kind)
            array[cells] = flat[name]
            return array

        times_us = by_night("time_us", np.float64, np.nan)
        series = []
        for (key, _, owner, row, run), times in zip(newest, as_dicts(times_us), strict=True):
            job = self._owners[owner][0]
            series.append(Series(row, run, times, key, job=job, has_rival=job in self.names.rivals))
        return Table(
            series,
            times_us,
            by_night("spread", np.float32, 0),
            by_night("slack", np.float32, 0),
            by_night("software", np.int32, 0),
            by_night("marks", np.uint8, 0),
            by_night("errors", np.int32, -1),
        )

    def results_at(
        self, nights: Sequence[Night], wanted: Iterable[tuple[int, int]]
    ) -> dict[tuple[int, int], tuple[Row, RunInfo]]:
        """Return the result and its run for each pair of a series' key and a night."""
        return {(key, night): (row, run) for key, night, _, row, run in self._rows(nights, wanted)}

    def with_odd_bits(self, nights: Sequence[Night], numbers: set[int]) -> list[tuple[int, int]]:
        """Return the key and night of results whose peers mostly, but not all, share a digest."""
        if not any(run.results for number in numbers for run in nights[number].runs):
            return []
        query = (
            f"SELECT unnest(list({_KEY})), _night FROM {self._results(nights, numbers)} "
            "WHERE status = 'ok' GROUP BY _night, _case, _software, arch, kernel "
            "HAVING count(DISTINCT digest) BETWEEN 2 AND (count(*) + 1) / 2 "
            "OR count_if(calls_varied > 0) = 1"
        )
        return list(self._fetch(query))

    def _measurements(self, nights: Sequence[Night]) -> dict[str, Any]:
        """Return a column for each of a ``Table``'s arrays, and each result's key and night."""
        columns = {
            "key": _KEY,
            "night": "_night",
            "time_us": "_time_us",
            "spread": "least(coalesce(spread, 0), 100)::FLOAT",
            "slack": SLACK_KEY,
            "software": "_software",
            "marks": "_marks",
            "errors": "least(greatest(coalesce(uncorrected_memory_errors, -1), -1), 2e9)::INT",
        }
        if not any(run.results for night in nights for run in night.runs):
            return {name: np.zeros(0, np.int32) for name in columns}
        listed = ", ".join(f'{sql} AS "{name}"' for name, sql in columns.items())
        query = f"SELECT {listed} FROM {self._results(nights)}"
        return self._connection.execute(query).fetchnumpy()

    def _rows(
        self, nights: Sequence[Night], wanted: Iterable[tuple[int, int]]
    ) -> Iterator[tuple[int, int, int, Row, RunInfo]]:
        """Yield the key, night, owner, result and run of each wanted pair, in the logs' order."""
        pairs = set(wanted)
        if not pairs:
            return
        keys, numbers = zip(*pairs, strict=True)
        names = (*COLUMN_KEYS, CONDITIONS_KEY, SLACK_KEY)
        columns = ", ".join(f'"{name}"' for name in names)
        query = (
            f"SELECT _key, _night, _owner, _part, _settings_id, {columns} "
            f"FROM (SELECT {_KEY} AS _key, * FROM {self._results(nights, set(numbers))}) "
            f"JOIN (SELECT {_column(keys)}::UBIGINT AS _key, {_column(numbers)}::INT AS _night) "
            "USING (_key, _night) ORDER BY _position, file_row_number"
        )
        settings = self._settings
        for key, night, owner, part, settings_id, *values in self._fetch(query):
            row, card = settings[settings_id].copy(), self._owners[owner][1].card
            row.update(zip(names, values, strict=True))
            row["host"], row["device"], row["device_name"] = card.host, card.device, card.name
            row[BUS_KEY], row[UNITS_KEY] = card.bus_id, card.units
            yield key, night, owner, row, self._runs[part]

    @cached_property
    def _settings(self) -> dict[str, Row]:
        """The ``SETTING_KEYS`` of every case, by their id."""
        source = _parquet(part.segment for part in self._parts.values())
        query = f"SELECT DISTINCT _settings_id, _settings FROM {source} WHERE _settings IS NOT NULL"
        return {
            settings_id: dict(zip(SETTING_KEYS, orjson.loads(text), strict=True))
            for settings_id, text in self._fetch(query)
        }

    def _cases_in(self, runs: Sequence[RunInfo]) -> set[str]:
        parts = [self._parts[run.run_id] for run in runs]
        query = (
            f"SELECT DISTINCT case_id FROM {_parquet(part.segment for part in parts)} "
            f"JOIN (SELECT {_column(part.name for part in parts)} AS _part) USING (_part)"
        )
        return {case_id for (case_id,) in self._fetch(query)}

    def _results(self, nights: Sequence[Night], only: set[int] | None = None) -> str:
        """Return SQL for these nights' results, each with its night, owner and run's position."""
        chosen = [
            (self._parts[run.run_id], run, job.job, number)
            for number, night in enumerate(nights)
            if only is None or number in only
            for job in night.jobs
            for run in job.runs
        ]
        cards = [
            (part.name, place, number, position, self._owner(job, self.roster.device_of(card)))
            for position, (part, run, job, number) in enumerate(chosen)
            for place, card in enumerate(run.cards)
        ]
        parts, *numbers = zip(*cards, strict=True)
        named = zip(numbers, ("_card", "_night", "_position", "_owner"), strict=True)
        columns = ", ".join(f"{_column(values)}::INT AS {name}" for values, name in named)
        source = _parquet(part.segment for part, *_ in chosen)
        return f"{source} JOIN (SELECT {_column(parts)} AS _part, {columns}) USING (_part, _card)"

    def _owner(self, job: str, device: Device) -> int:
        number = self._owner_numbers.setdefault((job, device), len(self._owners))
        if number == len(self._owners):
            self._owners.append((job, device))
        return number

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
