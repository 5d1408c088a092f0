"""The metrics of ``show`` and ``fleet``."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from runner.analysis.clocks import is_future
from runner.analysis.findings import KINDS, Finding, Gap, count_suspects, exit_code
from runner.analysis.fleet import Fleet
from runner.analysis.names import case_namer, model_name
from runner.errors import ExitCode
from runner.logs.runs import RunInfo, seconds_of
from runner.metrics.gauges import Gauges
from runner.model.outcomes import is_bad_result, is_checked, is_unchecked
from runner.model.result import STATUSES
from runner.model.rows import Row
from runner.slurm.drain import faults_by_host


def fleet_metrics(fleet: Fleet, file: Path | None) -> str:
    """Return the fleet's verdict, and the state of each host and device."""
    rows = [one.row for one in fleet.evidence.series]
    gauges = _verdict("fleet", fleet.exit_code, file, fleet.findings, fleet.gaps, rows)
    gauges.add("last_complete_run_timestamp_seconds", fleet.newest_complete or 0)
    devices = fleet.devices
    gauges.add("devices", len(devices))
    gauges.add("silent_hosts", len(fleet.silent))
    silent, faulty = set(fleet.silent), faults_by_host(fleet)
    for host in sorted({*silent, *faulty, *(row["host"] for row in devices if row["host"])}):
        gauges.add("host_silent", host in silent, host=host)
        gauges.add("host_drain", host in faulty, host=host)
    for row in devices:
        labels = _device_labels(row) | {"model": model_name(row)}
        gauges.add("device_measured_timestamp_seconds", seconds_of(row["measured"]), **labels)
        gauges.add("device_time_ratio", row["ratio"], **labels)
        gauges.add("device_drain", row["drain"], **labels)
        gauges.add("device_outlier", row["outlier"], **labels)
        gauges.add("device_results", row["cases"], **labels)
        gauges.add("device_wrong_results", row["wrong"], **labels)
        gauges.add("device_failed_results", row["failed"], **labels)
        gauges.add("device_unchecked_results", row["unchecked"], **labels)
    return gauges.text()


def show_metrics(
    rows: Sequence[Row],
    runs: Sequence[RunInfo],
    findings: Sequence[Finding],
    gaps: Sequence[Gap],
    limit: int | None,
    file: Path | None,
) -> str:
    """Return the verdict on all the rows, and the newest result of each case on each device.

    ``limit`` keeps the first so many of those results.
    """
    gauges = _verdict("show", exit_code(findings, gaps), file, findings, gaps, rows)
    ends = [run.ended for run in runs if run.complete and not is_future(run.ended)]
    gauges.add("last_complete_run_timestamp_seconds", max(ends, default=0))
    by_id = {run.run_id: run for run in runs}

    def series_of(row: Row) -> tuple[object, ...]:
        case = (row.get(key) for key in ("case_id", "backend", "variant"))
        return by_id[row["run_id"]].job, *_device_key(row), *case

    def rank(row: Row) -> tuple[bool, float, bool]:
        started = by_id[row["run_id"]].started
        return not is_future(started), started, is_bad_result(row)

    newest = {series_of(row): row for row in sorted(rows, key=rank)}
    shown = [row for row in rows if newest[series_of(row)] is row][:limit]
    name = case_namer(shown)
    for row in shown:
        labels = _device_labels(row) | {
            "job_name": by_id[row["run_id"]].job,  # Prometheus has a label "job" of its own.
            "case": name(row | {"variant": None}),
            "case_id": row.get("case_id"),
            "variant": row.get("variant"),
        }
        _add_result(gauges, row, labels)
    return gauges.text()


def _add_result(gauges: Gauges, row: Row, labels: Row) -> None:
    ran, failed = row["status"] == "ok", is_bad_result(row)
    gauges.add("result_ok", ran and not failed, **labels)
    gauges.add("result_failed", failed, **labels)
    gauges.add("result_checked", is_checked(row), **labels)
    gauges.add("result_timestamp_seconds", seconds_of(row["timestamp"]), **labels)
    if ran:
        gauges.add("result_time_seconds", row["time_us"] / 1e6, **labels)
        if row.get("tflops"):
            gauges.add("result_flops_per_second", round(row["tflops"] * 1e12), **labels)


def _verdict(
    command: str,
    code: ExitCode,
    file: Path | None,
    findings: Sequence[Finding],
    gaps: Sequence[Gap],
    rows: Sequence[Row],
) -> Gauges:
    """Return the gauges that sum up a reading of logs. A kind that was not found counts 0."""
    gauges = Gauges(command, code, file)
    kinds = _counts(KINDS, (each.kind for each in findings))
    for kind, count in kinds.items():
        gauges.add("findings", count, kind=kind, severity=KINDS[kind].severity.name.lower())
    gauges.add("gaps", len(gaps))
    gauges.add("suspects", count_suspects(findings))
    for status, count in _counts(STATUSES, (row["status"] for row in rows)).items():
        gauges.add("results", count, status=status)
    gauges.add("unchecked_results", sum(map(is_unchecked, rows)))
    return gauges


def _counts(known: Iterable[str], found: Iterable[str]) -> dict[str, int]:
    return dict.fromkeys(known, 0) | Counter(found)


def _device_key(row: Row) -> tuple[object, ...]:
    return tuple(_device_labels(row).values())


def _device_labels(row: Row) -> Row:
    return {"host": row.get("host"), "device": row.get("device"), "uuid": row.get("device_uuid")}
