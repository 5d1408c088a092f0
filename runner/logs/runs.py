"""Many logs at once: each run counted once, and what should be there but is not."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

from runner.logs.cards import Card, cards_of
from runner.logs.provenance import hides_devices, steering_variables, variables_of, variants_of
from runner.logs.read import Log, NotALogError, find_files, read_runs
from runner.logs.spans import missing_spans
from runner.logs.submissions import Submission, read_submission
from runner.model.floors import lacks_floor
from runner.model.outcomes import is_bad_result, is_hold
from runner.model.rows import TIMESTAMP_FORMAT, Row

_Kept = TypeVar("_Kept")

#: The verdicts of a ``remeasured`` event that are findings.
NOT_CLEARED = ("regression", "not_repeatable")
#: The verdict where the repeats were slower, but the baseline is too short or noisy to confirm it.
UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True, slots=True)
class RunInfo:
    """A run without its results. Every field is plain JSON, so that it can be cached."""

    path: str
    #: For a log with no readable record, its path.
    run_id: str
    host: str | None
    #: Seconds since 1970 of the first and the last record, by its host's clock. 0 without one.
    started: float
    ended: float
    complete: bool
    problems: list[str]
    records: int
    results: int
    #: Results that the run set out to write.
    expected: int | None
    #: For each device, the ``case_index`` ranges that have no result, as text.
    missing: dict[str, str]
    job: str | None
    #: The job file's absolute path. Older logs lack it.
    job_file: str | None
    seed: int | None
    distribute: str | None
    submission_id: str | None
    shard: int | None
    shards: int | None
    #: Whether its cases were held in sustained mode, and whether another tool measured them.
    is_sustained: bool
    is_imported: bool
    #: The devices that gave results, and the number of distinct cases among those.
    cards: list[Card]
    cases: int
    #: Whether it is known to have asked for every device that its host has.
    takes_all_devices: bool
    #: The memory bandwidth of each model of device, where known.
    peak_gbps: dict[str, float]
    libraries: dict[str, str]
    #: The variables that can change a time. None for an imported log.
    variables: dict[str, str] | None
    #: Each variant's own ``libraries`` and ``variables``.
    variants: dict[str, dict[str, dict[str, str]]]
    tags: dict[str, str]
    #: What ``run --baseline`` found, as the lines of ``run_end``.
    regressions: list[str]
    #: The last attempt's ``remeasured`` and ``baseline_review`` events that found a slowdown.
    confirmations: list[Row]
    #: Its ``remeasured`` events that could neither confirm a slowdown nor clear it.
    unconfirmed: list[Row]
    #: Whether it exited 1 though no result, repeat or observation in its log is bad.
    failed_unseen: bool
    #: Of a check: the ``kind``, ``device`` and ``text`` of each fault, and what it left unchecked.
    check_faults: list[Row]
    check_gaps: list[str]
    #: Of an imported log: sentences on the application's GEMMs that it lacks.
    omissions: list[str]

    @property
    def folder(self) -> Path:
        return Path(self.path).parent

    @property
    def planned_results(self) -> int:
        return max(self.expected or 0, self.results)

    def libraries_of(self, variant: str | None) -> dict[str, str]:
        return self.variants.get(variant or "", {}).get("libraries", self.libraries)

    def variables_of(self, variant: str | None) -> dict[str, str] | None:
        return self.variants.get(variant or "", {}).get("variables", self.variables)

    @property
    def shortfall(self) -> str | None:
        """Why the run is not complete, in a line. None if it is."""
        if self.complete:
            return None
        if not self.records:
            return f"{self.path} is incomplete: it holds no record"
        count = f"{self.results} of {self.expected}" if self.expected else self.results
        gaps = "; ".join(f"{spans} on device {device}" for device, spans in self.missing.items())
        state = "damaged and incomplete" if self.problems else "incomplete"
        detail = f" (none for case_index {gaps})" if gaps else ""
        origin = f" from {self.host}" if self.host else ""
        return f"{self.path} is {state}: it has {count} results{origin}{detail}"


@dataclass(frozen=True, slots=True)
class Gathered(Generic[_Kept]):
    """The runs and the submissions in some files and folders."""

    #: Oldest first, each with what the caller kept of its log.
    runs: list[tuple[RunInfo, _Kept]]
    submissions: list[Submission]
    #: Files passed over, and damage.
    warnings: list[str]

    @property
    def infos(self) -> list[RunInfo]:
        return [info for info, _ in self.runs]


def seconds_of(timestamp: str) -> float:
    moment = datetime.fromisoformat(timestamp)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def timestamp_of(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(TIMESTAMP_FORMAT)


def run_info(log: Log) -> RunInfo:
    """Return the facts of a run. One that its log gives in the wrong type counts as unknown."""
    start = log.starts[-1] if log.starts else {}
    last = log.records[-1] if log.records else {}
    job = start.get("job") or {}
    stamps = [seconds_of(record["timestamp"]) for record in log.records[:1] + log.records[-1:]]
    started, ended = stamps or (0.0, 0.0)
    environment = variables_of(start)
    is_imported = any("imported" in (row.get("flags") or ()) for row in log.results[:1])
    last_attempt = [record for record in log.records if record["seq"] > start.get("seq", -1)]
    return RunInfo(
        path=str(log.path),
        run_id=log.run_id or str(log.path),
        host=last.get("host"),
        started=started,
        ended=ended,
        complete=log.complete,
        problems=log.problems,
        records=len(log.records),
        results=len(log.results),
        expected=start.get("cases"),
        missing={} if log.complete else missing_spans(start, log.results),
        job=_if_kind(job.get("name"), str),
        job_file=_if_kind(start.get("job_file"), str),
        seed=_if_kind(job.get("seed"), int),
        distribute=_if_kind(job.get("distribute"), str),
        submission_id=start.get("submission_id"),
        shard=start.get("shard"),
        shards=start.get("shards"),
        is_sustained=any(map(is_hold, log.results)),
        is_imported=is_imported,
        cards=list(dict.fromkeys(cards_of(log))),
        cases=len({(row["case_id"], row.get("variant")) for row in log.results}),
        takes_all_devices=isinstance(job.get("devices"), str) and not hides_devices(environment),
        peak_gbps={
            str(device.get("name")): device["peak_gbps"]
            for device in start.get("devices") or ()
            if isinstance(device, dict)
            and 0 < (_if_kind(device.get("peak_gbps"), float) or 0) < 1e9
        },
        libraries=_texts(start.get("libraries")),
        variables=None if is_imported else steering_variables(environment),
        variants={
            name: {
                "libraries": _texts(own.get("libraries")),
                "variables": steering_variables(variables_of(start, name)),
            }
            for name, own in variants_of(start).items()
        },
        tags=_texts(start.get("tags")),
        regressions=[str(line) for line in _if_kind(last.get("regressions"), list) or ()],
        confirmations=list(filter(_confirms_slowdown, last_attempt)),
        unconfirmed=[
            record
            for record in last_attempt
            if record["event"] == "remeasured" and record.get("verdict") == UNCONFIRMED
        ],
        failed_unseen=last.get("exit_code") == 1
        and not (last.get("regressions") or last.get("observations"))
        and not any(is_bad_result(row) or lacks_floor(row) for row in log.results),
        check_faults=_observations(last, "fault"),
        check_gaps=[each["text"] for each in _observations(last, "gap")],
        omissions=[str(text) for text in _if_kind(start.get("omissions"), list) or ()],
    )


def _texts(mapping: Any) -> dict[str, str]:
    return {name: str(text) for name, text in (_if_kind(mapping, dict) or {}).items()}


def _observations(end: Row, weight: str) -> list[Row]:
    """Return the observations of this weight in a check's ``run_end``."""
    return [
        {
            "kind": str(each.get("kind")),
            "device": _if_kind(each.get("device"), int),
            "text": str(each.get("text")),
        }
        for each in _if_kind(end.get("observations"), list) or ()
        if isinstance(each, dict) and each.get("weight") == weight
    ]


def _confirms_slowdown(record: Row) -> bool:
    if record["event"] == "remeasured":
        return record.get("verdict") in NOT_CLEARED
    return record["event"] == "baseline_review" and record.get("machine_wide") is True


def _if_kind(value: Any, kind: type) -> Any:
    return value if isinstance(value, kind) else None


def gather(paths: Sequence[str | Path], keep: Callable[[Log], _Kept]) -> Gathered[_Kept]:
    """Read logs one at a time, holding on to ``keep(log)`` only."""
    files, lists = find_files(paths)
    named = set(map(Path, paths))
    runs, warnings = [], []
    for file in files:
        try:
            runs += [(run_info(log), keep(log)) for log in read_runs(file)]
        except NotALogError:
            if file in named:
                raise
            warnings.append(f"{file} is not a gemm-runner log, and was skipped")
    return assemble(runs, lists, warnings)


def assemble(
    runs: Iterable[tuple[RunInfo, _Kept]], lists: Sequence[Path], warnings: Sequence[str]
) -> Gathered[_Kept]:
    """Return the runs and the submissions in ``lists``. Of copies, the fullest counts."""
    best: dict[str, tuple[RunInfo, _Kept]] = {}
    for info, kept in sorted(runs, key=lambda run: (not run[0].complete, -run[0].records)):
        best.setdefault(info.run_id, (info, kept))
    chosen = sorted(best.values(), key=lambda run: (run[0].started, run[0].path))
    notes = [*warnings, *(problem for info, _ in chosen for problem in info.problems)]
    submissions = []
    for path in lists:
        try:
            submissions.append(read_submission(path))
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            notes.append(f"{path} cannot be read, so it is not known whether every task reported")
    return Gathered(chosen, submissions, notes)


def silent_tasks(submission: Submission, runs: Iterable[RunInfo]) -> list[str]:
    """Return the tasks that were due and left no record. A log may have been compressed since."""
    seen = {
        Path(run.path).name.removesuffix(".gz")
        for run in runs
        if run.records
        and (run.submission_id == submission.submission_id or run.folder == submission.path.parent)
    }
    due = (name for name in submission.tasks if name not in submission.drained)
    return [name for name in due if submission.tasks[name].name not in seen]


def lost_shards(runs: Iterable[RunInfo]) -> list[str]:
    """Return ``shard-2`` and so on, for each shard that these runs' siblings lack."""
    seen = defaultdict(set)
    for run in runs:
        if run.shards:
            seen[run.submission_id, run.job, min(run.shards, 100_000)].add(run.shard)
    return [
        f"shard-{shard}"
        for (_, _, shards), present in seen.items()
        for shard in range(1, shards + 1)
        if shard not in present
    ]
