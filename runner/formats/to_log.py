"""Writes other tools' results as a log. What a file does not say is null, never a default."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from runner import __version__
from runner.formats.base import Entry
from runner.formats.log_devices import Devices, data_sheet
from runner.formats.reading import Source
from runner.formats.result_csv import timestamp_text
from runner.formats.speed_checks import peak_for, why_impossible
from runner.formats.windows import ADDED, added, window_key
from runner.logs.write import LogWriter
from runner.model.backends import BACKEND_WORDS
from runner.model.device import DeviceInfo
from runner.model.keys import IDENTITY_KEYS
from runner.model.plan import Choice, DevicePlan, PlannedCase
from runner.model.result import Result
from runner.model.rows import Row, result_row
from runner.model.settings import short_hash
from runner.planning.architectures import canonical_arch, kind_of
from runner.planning.peaks import peak_tflops
from runner.words import counted, quoted

#: What a reader may know of a time. A failed result has none of it.
_TIME_KEYS = ("time_us", "samples_us", "spread", "peak_fraction", "roofline_fraction")
# A card may boost beyond the clock of its data sheet.
_MOST_OF_SHEET = 1.1
_UNKNOWN_HOST = "imported"
_IMPOSSIBLE = (
    "its speed is above the device's peak, which is impossible, so its status is failed; "
    "if a type was assumed, give --precision"
)
#: The keys that ``result_row`` makes up for an imported result, beside the case's default settings.
_MADE_UP = ("memory_bytes", "samples_us", "spread", "arch", "device_name", "tuning")


def gather_results(sources: Sequence[Source], host: str | None, date: str | None) -> list[Row]:
    """Return a result for each entry of the files.

    One that has no timestamp gets ``date``, or else the time at which its file last changed.
    """
    rows: list[Row] = []
    windows: dict[tuple[object, ...], tuple[Row, Entry]] = {}
    placed: Counter[object] = Counter()
    devices = Devices()
    for source in sources:
        unbounded: Counter[str] = Counter()
        for line, entry, _ in source.entries():
            assert entry.case and entry.measured is not None
            changed = datetime.fromtimestamp(max(0, source.path.stat().st_mtime), UTC)
            row: Row = {"timestamp": date or timestamp_text(changed), "host": host or _UNKNOWN_HOST}
            row |= _result(entry)
            if row["status"] == "failed" and entry.measured.get("status", "ok") == "ok":
                source.remarks.change(line, _IMPOSSIBLE)
            origin = f"imported from {source.path.name}:{line}"
            if entry.is_window and row["status"] == "ok":
                key = window_key(entry)
                if key in windows:
                    windows[key] = _with_window(*windows[key], entry, origin)
                    if ADDED not in source.remarks.warnings:
                        source.remarks.warnings.append(ADDED)
                    continue
                windows[key] = row, entry
            if row["time_us"] and peak_for(entry.case.problem, row["arch"]) is None:
                unbounded[_why_no_peak(row)] += 1
            if row["peak_fraction"] and (sheet := data_sheet(row["arch"], row["device_name"])):
                source.remarks.state(
                    f"shares of the peak are by the data sheet of a whole {sheet.device.name}"
                )
                if row["peak_fraction"] > _MOST_OF_SHEET:
                    source.remarks.change(
                        line, f"its speed is above the peak of {sheet.device.name}; check it"
                    )
            devices.place(row, entry.measured, source, line)
            row["case_index"] = placed[row["device"]]
            placed[row["device"]] += 1
            row["notes"] = [origin, *entry.notes]
            rows.append(row)
        for why, count in unbounded.items():
            source.remarks.state(
                f"{counted(count, 'time')} not checked against the device's peak, since {why}"
            )
    return rows


def _with_window(row: Row, earlier: Entry, entry: Entry, origin: str) -> tuple[Row, Entry]:
    """Add a later window to the row of the earlier ones. Return the row and their sum."""
    total = added(earlier, entry)
    row |= _result(total) | {"case_index": row["case_index"], "notes": [*row["notes"], origin]}
    return row, total


def _why_no_peak(row: Row) -> str:
    if row["arch"]:
        return f"none is known for {row['arch']}"
    if row["device_name"]:
        return f"the architecture of {quoted(row['device_name'])} is not known; give --arch"
    return "the device is not named; give --arch"


def _result(entry: Entry) -> Row:
    """Return every key of a result, with null for what the entry does not say."""
    assert entry.case and entry.measured is not None
    known = dict(entry.measured)
    case = entry.case
    if case.backend == "auto":
        case = replace(case, backend=known["backend"])
    choice = Choice(known["backend"], case.algorithm)
    time_us, units = known.get("time_us"), known.get("units") or 0
    if time_us and (reason := why_impossible(case.problem, time_us, known.get("arch"), units)):
        known = {key: value for key, value in known.items() if key not in _TIME_KEYS}
        known |= {"status": "failed", "reason": reason}
    result = Result(
        known.get("status", "ok"), flags=("imported",), samples_us=(time_us,) if time_us else ()
    )
    planned, plan = PlannedCase(0, case, choice), DevicePlan(DeviceInfo("", ""), ())
    sheet = data_sheet(known.get("arch"), known.get("device_name"))
    if sheet and case.problem.scalars[0]:
        planned = replace(planned, peak_tflops=peak_tflops(sheet.device, case.problem.precision))
        plan = replace(plan, peak_gbps=sheet.gbps)
    row = result_row(planned, plan, result)
    row |= dict.fromkeys((*IDENTITY_KEYS, *_MADE_UP)) | known
    if row["arch"]:
        row["arch"] = canonical_arch(row["arch"])
    if row["status"] != "ok":
        row["reason"] = row["reason"] or f"the imported file says {row['status']}"
    if row["backend"] in BACKEND_WORDS:
        row["backend"] = None
    return row


def write_log(
    path: Path, rows: Sequence[Row], names: Sequence[str], omissions: Sequence[str] = ()
) -> None:
    """Write the results as one finished run. ``names`` are those of the imported files.

    ``omissions`` say which of their calls have no result.
    """
    stamps = sorted(row["timestamp"] for row in rows)
    counts = Counter(row["status"] for row in rows)
    per_device = Counter(str(row["device"]) for row in rows)
    last_on_device = {row["device"]: row for row in rows}
    libraries = {
        row["backend"]: row["library"] for row in rows if row["backend"] and row["library"]
    }
    with LogWriter.create(path) as log:
        log.write(
            "run_start",
            timestamp=stamps[0],
            host=rows[0]["host"],
            attempt=1,
            version=__version__,
            job={"name": path.stem, "verify": "none"},
            job_hash=short_hash(" ".join(sorted({row["case_id"] for row in rows}))),
            imported_from=list(names),
            cases=len(rows),
            planned={device: [[0, count - 1]] for device, count in per_device.items()},
            devices=list(map(_device, last_on_device.values())),
            libraries=libraries,
            environment={},
            tags={},
            changes=[],
            **dict.fromkeys(("scheduler", "submission_id", "shard", "shards")),
            **({"omissions": list(omissions)} if omissions else {}),
        )
        for row in rows:
            log.write("result", **{key: row[key] for key in row if key != "units"})
        log.write(
            "run_end",
            timestamp=stamps[-1],
            host=rows[0]["host"],
            attempt=1,
            counts=dict(counts),
            ended="finished",
            complete=True,
            missing=0,
            exit_code=0,
            **dict.fromkeys(("signal", "regressions", "elapsed_s")),
        )


def _device(row: Row) -> Row:
    """Return a result's device as ``run_start`` lists it."""
    info = DeviceInfo("", "", row["device"], row["device_name"] or "", row["device_uuid"])
    info = replace(info, units=row.get("units") or 0)
    return asdict(info) | {"kind": kind_of(row["arch"] or ""), "arch": row["arch"]}
