"""Reads logs, whatever happened to them. A cut or damaged log is never called complete."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import orjson

from runner.errors import InputError
from runner.logs.record_faults import fault_in
from runner.model.rows import LOG_FORMAT, Row

SUFFIXES = (".jsonl", ".jsonl.gz")
SUBMISSION_FILE = "submission.json"
#: The longest record is a ``run_start``, which holds the job. This is far above the largest job.
MAX_LINE_CHARACTERS = 256 * 2**20
#: A file that starts with this many lines and no record is something else.
_PATIENCE_LINES = 1000
_MAX_PROBLEMS = 10
_BLANK = " \t\r\n\x1a\ufeff"


class NotALogError(InputError):
    """The file holds something else. In a folder of logs it is passed over, with a warning."""


@dataclass(frozen=True, slots=True)
class Log:
    """One run."""

    path: Path
    #: None if no record can be read.
    run_id: str | None
    #: Every readable record, in order.
    records: list[Row]
    results: list[Row]
    #: The ``run_start`` of each attempt.
    starts: list[Row]
    #: It ends with a ``run_end`` that says so, and nothing was damaged since the last attempt
    #: began. Only the final newline may be missing.
    complete: bool
    #: Damage, each as ``path:line: what``.
    problems: list[str]


def find_files(paths: Iterable[str | Path]) -> tuple[list[Path], list[Path]]:
    """The logs and the submission lists in these files and folders, at any depth, each once."""
    logs: dict[Path, Path] = {}
    lists: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Give a log, or a folder of logs.")
        found = sorted(_walk(path)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: this folder holds no logs (*.jsonl or *.jsonl.gz).")
        for file in found:
            (lists if file.name == SUBMISSION_FILE else logs).setdefault(file.resolve(), file)
    return list(logs.values()), list(lists.values())


def find_logs(paths: Iterable[str | Path]) -> list[Path]:
    """The logs in these files and folders. Raises InputError for a path that holds none."""
    return find_files(paths)[0]


def _walk(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}.")

    seen = set()
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = sorted(name for name in folders if name[0] != "." and real not in seen)
        if real in seen:
            continue
        seen.add(real)
        for name in names:
            if name[0] != "." and (name.lower().endswith(SUFFIXES) or name == SUBMISSION_FILE):
                yield Path(folder, name)


def read_log(path: str | Path) -> Log:
    """The one run in a file. Raises InputError for a file that is no log, or of a newer format."""
    first, *others = read_runs(path)
    if others:
        raise InputError(
            f"{path} holds {len(others) + 1} runs, as after joining files. Give one run's own log."
        )
    return first


def read_runs(path: str | Path) -> list[Log]:
    """Every run in a file: one, unless logs were joined with ``cat``."""
    path = Path(path)
    runs: dict[str, _Run] = {}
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
    if not runs and other_text:
        raise not_a_log(path)
    return [run.close(path, run_id) for run_id, run in runs.items()] or [run.close(path, None)]


def not_a_log(path: Path) -> NotALogError:
    return NotALogError(
        f"{path} is not a gemm-runner log, which has one JSON record a line. "
        f"To read another tool's results: gemm-runner import {path} -o results.jsonl"
    )


_TORN = "the last line is cut short"
_ZEROS = "the line is zero bytes, as after a crash of the machine"
_CUT_GZIP = "the compressed data is cut short or damaged"


def _decode(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:  # NaN and Infinity are not JSON, but tools that rewrite logs produce them.
        return json.loads(text, parse_constant=lambda _: None)


def _lines(path: Path) -> Iterator[str | None]:
    """The file's lines, then None if it could not be read to its end."""
    try:
        with path.open("rb") as file:
            zipped = file.peek(1)[:1] == b"\x1f"
            data: Any = gzip.GzipFile(fileobj=file) if zipped else file
            wide = data.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text: IO[str] = io.TextIOWrapper(data, "utf-16" if wide else "utf-8", "replace")
            with text:
                while line := text.readline(MAX_LINE_CHARACTERS):
                    yield line
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise NotALogError(f"{path} is not a log: it has a line of over 256 MiB.")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        yield None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error


def _parse(path: Path, number: int, line: str | None) -> tuple[Row | None, str | None]:
    """A record, or what is wrong with the line, or neither for a blank line."""
    if line is None:
        return None, _CUT_GZIP
    text = line.strip(_BLANK)
    if not text:
        return None, None
    try:
        record = _decode(text)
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
    """Gathers one run's records by sequence number."""

    def __init__(self) -> None:
        self.lines: dict[int, tuple[int, Row]] = {}
        self.faults: list[tuple[int, str]] = []

    def add(self, number: int, record: Row) -> None:
        _, earlier = self.lines.setdefault(record["seq"], (number, record))
        if earlier is not record and earlier != record:
            self.faults.append((number, f"a second, different record with seq {record['seq']}"))

    def close(self, path: Path, run_id: str | None) -> Log:
        order = sorted(self.lines)
        explained = {number for number, _ in self.faults}
        for before, seq in pairwise([-1, *order]):
            number = self.lines[seq][0]
            if seq > before + 1 and number - 1 not in explained:
                lost = f"seq {before + 1}" + (f" to {seq - 1}" if seq > before + 2 else "")
                self.faults.append((number, f"records are missing before this line ({lost})"))
        records = [self.lines[seq][1] for seq in order]
        results = [record for record in records if record["event"] == "result"]
        starts = [record for record in records if record["event"] == "run_start"]
        end = records[-1] if records and records[-1]["event"] == "run_end" else {}
        due = starts[-1].get("cases") or 0 if starts and end.get("complete") else 0
        if len(results) < due and not self.faults:
            lacks = f"the run had {due} results, and {len(results)} are left"
            self.faults.append((self.lines[end["seq"]][0], lacks))
        problems = [f"{path}:{number}: {fault}" for number, fault in sorted(self.faults)]
        if len(problems) > _MAX_PROBLEMS:
            more = len(problems) - _MAX_PROBLEMS
            problems[_MAX_PROBLEMS:] = [f"{path}: and {more} more damaged places"]
        closed = bool(starts) and (
            records[-1]["event"] == "run_end" and records[-1].get("complete") is True
        )
        complete = closed and (not self.faults or self._mended(starts, len(results)))
        return Log(path, run_id, records, results, starts, complete, problems)

    def _mended(self, starts: list[Row], results: int) -> bool:
        """Whether a later attempt measured again all that the damage took."""
        last = starts[-1]
        began = self.lines[last["seq"]][0]
        return (
            len(starts) > 1
            and all(number <= began for number, _ in self.faults)
            and results == last.get("cases")
        )
