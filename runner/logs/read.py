"""Reads logs, whatever happened to them. A cut or damaged log is never called complete."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import orjson

from runner.errors import InputError
from runner.logs.record_faults import fault_in
from runner.model.rows import LOG_FORMAT, Row
from runner.text import DamagedGzipError, open_damaged_text

SUFFIXES = (".jsonl", ".jsonl.gz")
SUBMISSION_FILE = "submission.json"
#: The longest record is a ``run_start``, which holds the job. This is far above the largest job.
MAX_LINE_CHARACTERS = 256 * 2**20
#: A file that starts with this many lines and no record is something else.
_PATIENCE_LINES = 1000
_MAX_PROBLEMS = 10
_BLANK = " \t\r\n\x1a\ufeff"
# The damage that a crash leaves. A file with nothing else in it is a log with no records.
_TORN = "the last line is cut short"
_ZEROS = "the line is zero bytes, as after a crash of the machine"
_CUT_GZIP = "the compressed data is cut short or damaged"


class NotALogError(InputError):
    """The file holds something else. In a folder of logs it is passed over, with a warning."""


@dataclass(frozen=True, slots=True)
class Log:
    """One run, as far as its file can be read. ``runner.read_log`` also makes one of a folder."""

    path: Path
    #: None if no record can be read.
    run_id: str | None
    #: Every readable record, in order.
    records: list[Row]
    results: list[Row]
    #: The ``run_start`` of each attempt.
    starts: list[Row]
    #: Whether the last record is a ``run_end`` with ``complete: true``, and nothing was damaged
    #: since the last attempt began. Only the final newline may be missing.
    complete: bool
    #: Damage, each as ``path:line: what``.
    problems: list[str]

    def __repr__(self) -> str:
        counts = f"results={len(self.results)}, problems={len(self.problems)}"
        return f"Log(path={str(self.path)!r}, complete={self.complete}, {counts})"


def find_files(paths: Iterable[str | Path]) -> tuple[list[Path], list[Path]]:
    """Return the logs and the submission lists among these paths, at any depth, each once."""
    logs: dict[Path, Path] = {}
    lists: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Give a log, or a folder of logs.")
        found = sorted(_walk(path)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: this folder holds no logs (*.jsonl or *.jsonl.gz).")
        for file in found:
            same_kind = lists if file.name == SUBMISSION_FILE else logs
            same_kind.setdefault(file.resolve(), file)
    return list(logs.values()), list(lists.values())


def find_logs(paths: Iterable[str | Path]) -> list[Path]:
    """Return the logs in these files and folders. Raises InputError for a path that holds none."""
    return find_files(paths)[0]


def _walk(top: Path) -> Iterator[Path]:
    """Yield the logs and submission lists below a folder. Hidden names are passed over."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}.")

    seen = set()
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:  # A link has led back here.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        for name in names:
            if name[0] != "." and (name.lower().endswith(SUFFIXES) or name == SUBMISSION_FILE):
                yield Path(folder, name)


def read_log(path: str | Path) -> Log:
    """Return a file's one run. Raises InputError if it is no log, or has a newer format."""
    first, *others = read_runs(path)
    if others:
        raise InputError(
            f"{path} holds {len(others) + 1} runs, as after joining files. Give one run's own log."
        )
    return first


def read_runs(path: str | Path) -> list[Log]:
    """Return every run in a file: one, unless logs were joined with ``cat``."""
    path = Path(path)
    runs: dict[str, _Run] = {}
    # Damage counts against the run of the record before it, or else against the first run.
    run = _Run()
    other_text = False
    for number, line in enumerate(_lines(path), 1):
        record, fault = _parse(path, number, line)
        if record is not None:
            run = runs.setdefault(record["run_id"], _Run() if runs else run)
            run.add(number, record)
        elif fault:
            run.faults.append((number, fault))
            other_text |= fault not in (_TORN, _ZEROS, _CUT_GZIP)
            if not runs and number > _PATIENCE_LINES:
                break
    if runs:
        return [run.close(path, run_id) for run_id, run in runs.items()]
    if other_text:
        raise not_a_log(path)
    return [run.close(path, None)]


def not_a_log(path: Path) -> NotALogError:
    return NotALogError(
        f"{path} is not a gemm-runner log, which has one JSON record a line. "
        f"To read another tool's results: gemm-runner import {path} -o results.jsonl"
    )


def decoded(text: str | bytes) -> Any:
    """Return the JSON value. orjson is several times as fast, but refuses some whole logs.

    The writer stores a path or a variable that is not UTF-8 with lone surrogates, and tools that
    rewrite logs put in NaN and Infinity. Those two are read as null.
    """
    try:
        return orjson.loads(text)
    except ValueError:
        return json.loads(text, parse_constant=lambda _: None)


def _lines(path: Path) -> Iterator[str | None]:
    """Yield the file's lines with their endings, and then None if its gzip data is damaged."""
    try:
        with open_damaged_text(path) as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                yield line
                if len(line) == MAX_LINE_CHARACTERS:
                    raise NotALogError(f"{path} is not a log: it has a line of over 256 MiB.")
    except DamagedGzipError:
        yield None


def _parse(path: Path, number: int, line: str | None) -> tuple[Row | None, str | None]:
    """Return the line's record, or else what is wrong with it. A blank line has neither."""
    if line is None:
        return None, _CUT_GZIP
    text = line.strip(_BLANK)
    if not text:
        return None, None
    try:
        record = decoded(text)
    except (ValueError, RecursionError):
        if not text.strip("\0"):
            return None, _ZEROS
        torn = not line.endswith("\n") and text[0] in "{\ufffd"
        return None, _TORN if torn else "the line is not valid JSON"
    if not isinstance(record, dict):
        return None, "the line is not a record"
    version = record.get("format")
    if isinstance(version, int | float) and version >= LOG_FORMAT + 1 and "run_id" in record:
        raise InputError(
            f"{path}:{number}: this log has format {version}, and this gemm-runner reads format "
            f"{LOG_FORMAT}. Upgrade gemm-runner to read it."
        )
    fault = fault_in(record)
    return (None, fault) if fault else (record, None)


class _Run:
    """One run's records and damage, gathered line by line."""

    def __init__(self) -> None:
        #: Each record with its line number, by ``seq``.
        self.lines: dict[int, tuple[int, Row]] = {}
        #: Each damaged line's number, and what is wrong.
        self.faults: list[tuple[int, str]] = []

    def add(self, number: int, record: Row) -> None:
        """Keep a record. An exact repeat, as in a file joined with its own copy, counts once."""
        _, earlier = self.lines.setdefault(record["seq"], (number, record))
        if earlier is not record and earlier != record:
            self.faults.append((number, f"a second, different record with seq {record['seq']}"))

    def close(self, path: Path, run_id: str | None) -> Log:
        """Look for what is missing, and return the run."""
        records = [self.lines[seq][1] for seq in sorted(self.lines)]
        results = [record for record in records if record["event"] == "result"]
        starts = [record for record in records if record["event"] == "run_start"]
        self._note_gaps()
        complete = False
        if starts and records[-1]["event"] == "run_end" and records[-1].get("complete"):
            end, due = records[-1], starts[-1].get("cases") or 0
            if len(results) < due and not self.faults:
                lacks = f"the run had {due} results, and {len(results)} are left"
                self.faults.append((self.lines[end["seq"]][0], lacks))
            is_whole = not self.faults or self._mended(starts, len(results))
            complete = is_whole and end["complete"] is True
        return Log(path, run_id, records, results, starts, complete, self._problems(path))

    def _note_gaps(self) -> None:
        """Add a fault for each gap in ``seq`` that no damaged line just before it explains."""
        damaged = {number for number, _ in self.faults}
        for before, seq in pairwise([-1, *sorted(self.lines)]):
            number = self.lines[seq][0]
            if seq > before + 1 and number - 1 not in damaged:
                lost = f"seq {before + 1}"
                if seq > before + 2:
                    lost += f" to {seq - 1}"
                self.faults.append((number, f"records are missing before this line ({lost})"))

    def _problems(self, path: Path) -> list[str]:
        problems = [f"{path}:{number}: {fault}" for number, fault in sorted(self.faults)]
        if len(problems) > _MAX_PROBLEMS:
            more = len(problems) - _MAX_PROBLEMS
            problems[_MAX_PROBLEMS:] = [f"{path}: and {more} more damaged places"]
        return problems

    def _mended(self, starts: list[Row], results: int) -> bool:
        """Return whether a later attempt measured again all that the damage took."""
        last = starts[-1]
        began = self.lines[last["seq"]][0]
        return (
            len(starts) > 1
            and all(number <= began for number, _ in self.faults)
            and results == last.get("cases")
        )
