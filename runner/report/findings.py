"""The page's verdict: the findings by topic, each with a command that shows it again."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from runner.analysis.names import case_namer, device_name, natural, slower_by
from runner.analysis.series import grouped
from runner.analysis.summaries import event_note, trend_events
from runner.analysis.verdicts import REGRESSIONS
from runner.errors import ExitCode
from runner.model.rows import Row
from runner.report.study import Study
from runner.words import abbreviated, counted

_TOPICS = {"hardware": "hardware", "silent": "absent"}
_HARDWARE_SUSPECTS = ("slow_case", "retried", "digest")
#: From this many devices on, one case slow on one of them is expected by chance most nights.
_MANY_DEVICES = 3


@dataclass(frozen=True, slots=True)
class Finding:
    #: ``hardware``, ``software``, ``absent``, or ``remark`` for what needs no action.
    topic: str
    text: str
    command: str
    #: For a remark that may be a fault, the topic that it would then have, and what is suspected.
    suspect_in: str | None = None
    subject: tuple[object, ...] = ()


def findings_of(study: Study, logs: list[str]) -> list[Finding]:
    summary = study.fleet.summary
    ask_fleet = shlex.join(["gemm-runner", "fleet", *logs])
    found = [Finding("absent", gap, _resume(study, gap) or ask_fleet) for gap in summary["gaps"]]
    for row in summary["findings"]:
        topic = _TOPICS.get(row["kind"], "software")
        found.append(Finding(topic, row["text"], _command(study, row) or ask_fleet))
    found += _against_earlier_nights(study)
    for event in trend_events(study.trend.summary, study.trend.changes):
        since = f"{'since' if event['kind'] == 'step' else 'drifting from'} {event['night'][:10]}"
        text = f"{event['what']} on {event['where']}: {slower_by(event['ratio'])} {since}"
        topic = "software" if event["standing"] else "remark"
        command = _command(study, event["example"]) or ask_fleet
        found.append(Finding(topic, "; ".join(filter(None, [text, event_note(event)])), command))
    for row in summary["remarks"]:
        if row["kind"] != "unjudged":
            suspect_in = "hardware" if row["kind"] in _HARDWARE_SUSPECTS else None
            command = _command(study, row) or ask_fleet
            found.append(Finding("remark", row["text"], command, suspect_in, _subject(row)))
    warnings = study.comparison.summary["warnings"] if study.comparison else []
    return found + [Finding("remark", text, "") for text in summary["warnings"] + warnings]


def _against_earlier_nights(study: Study) -> Iterator[Finding]:
    """What the fleet's view lacks: single devices against their own past, and cases that left."""
    if not study.comparison:
        return
    fleet, summary = study.fleet.summary, study.comparison.summary
    told = {row["case_id"] for row in fleet["findings"]}
    whole = any(
        row["kind"] in ("software", "slowdown") and not row["log"] for row in fleet["findings"]
    )
    slowed = {device_name(shift): shift for shift in summary["shifts"] if shift["ratio"] > 1}
    for place, shift in slowed.items():
        if place not in fleet["drain"] and not whole:
            text = f"{place} as a whole is {slower_by(shift['ratio'])} than on earlier nights"
            yield Finding("software", "; ".join([text, *shift["changes"]]), _command(study, shift))
    cases = [
        case
        for case in study.comparison.cases
        if case["verdict"] in (*REGRESSIONS, "incomparable")
        and (case["case_id"] not in told or case["verdict"] == "missing")
        and case["host"] not in fleet["silent"]
        and device_name(case) not in (*fleet["drain"], *slowed)
    ]
    name = case_namer(cases)
    for (verdict, _), members in grouped(cases, lambda c: (c["verdict"], c["case_id"])).items():
        first = members[0]
        what, suspect_in = verdict, None
        topic = {"missing": "absent", "incomparable": "remark"}.get(verdict, "software")
        if verdict == "slower":
            what = f"{slower_by(first['ratio'])} than on earlier nights"
            if fleet["devices"] >= _MANY_DEVICES:
                topic, what = "remark", f"{what}, not confirmed by a repeat"
                suspect_in = "software"
        places = abbreviated(sorted(map(device_name, members), key=natural), 3)
        parts = [f"{name(first)} on {places}: {what}", first["reason"], *first["changes"]]
        text = "; ".join(filter(None, parts))
        yield Finding(topic, text, _command(study, first), suspect_in, _subject(first))


def _subject(row: Row) -> tuple[object, ...]:
    return row["host"], row["device"], row["case_id"]


def unconfirmed(suspects: list[Finding]) -> str:
    """Return ``none confirmed; 1 suspect``. Two remarks on one case and device count once."""
    return f"none confirmed; {counted(len({each.subject for each in suspects}), 'suspect')}"


def _resume(study: Study, gap: str) -> str | None:
    for run in study.tonight.runs:
        if run.shortfall == gap:
            shard = f" --shard {run.shard}/{run.shards}" if run.shards else ""
            return f"gemm-runner run JOB --resume -o {shlex.quote(run.path)}{shard}"
    return None


def _command(study: Study, row: Row) -> str:
    """Runs the finding's case again or, for a whole device, the case on which it lags most."""
    case_id, log = row.get("case_id"), row.get("log")
    if not case_id and row.get("kind") != "silent":
        own = [
            series
            for series in study.fleet.series
            if series.ok and all(row.get(k) in (None, series.row[k]) for k in ("host", "device"))
        ]
        worst = max(own, key=lambda series: study.fleet.ratios.get(series, 0), default=None)
        if worst and worst.run:
            case_id, log = worst.row["case_id"], worst.run.path
    if not (case_id and log):
        return ""
    on_gpu = row.get("device") is not None and any(
        series.row["arch"] != "cpu" for series in study.fleet.series[:1]
    )
    return rerun_command(log, case_id) + (f" --devices {row['device']}" if on_gpu else "")


def rerun_command(log: str, case_id: str) -> str:
    job = f"case-{case_id[:8]}.yaml"
    export = ["gemm-runner", "export", log, "--case", case_id, "--to", "job", "--force", "-o", job]
    return f"{shlex.join(export)} && {shlex.join(['gemm-runner', 'run', job])}"


def exit_code_of(study: Study, findings: list[Finding]) -> ExitCode:
    if study.fleet.summary["gaps"]:
        return ExitCode.CANNOT_RUN
    return ExitCode.FINDINGS if any(f.topic != "remark" for f in findings) else ExitCode.OK


def headline(study: Study, findings: list[Finding]) -> str:
    summary = study.fleet.summary
    topics = grouped(findings, lambda finding: finding.topic)
    parts = []
    if summary["drain"]:
        parts.append(f"Drain {abbreviated(summary['drain'], 3)}")
    elif "hardware" in topics:
        parts.append(counted(len(topics["hardware"]), "hardware finding"))
    if "software" in topics:
        parts.append(
            counted(len(topics["software"]), "slowdown or failure", "slowdowns or failures")
        )
    if summary["silent"]:
        parts.append(f"{abbreviated(summary['silent'], 3)} did not report")
    elif "absent" in topics:
        parts.append("Results are missing")
    if parts:
        return " · ".join(parts)
    if suspects := [finding for finding in findings if finding.suspect_in]:
        return f"Findings: {unconfirmed(suspects)}"
    if study.comparison and study.comparison.summary["pairs"]:
        return "No regressions, and everything ran"
    timed = sum(series.ok for series in study.fleet.series)
    return f"{counted(timed, 'result')}, none wrong or failed"
