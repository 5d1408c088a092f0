"""The one assessment of a folder of logs. Every command that judges a folder presents this."""

import time
from dataclasses import dataclass
from functools import cached_property

from runner.analysis.check_logs import check_faults_among
from runner.analysis.detectors import among_peers, over_nights
from runner.analysis.detectors.from_runs import confirmed_by_repeats, unexplained_exits
from runner.analysis.evidence import DeviceScore, Evidence, gather_evidence
from runner.analysis.findings import Finding, Gap, Topic, closing_keys, exit_code
from runner.analysis.names import age_name, device_name, natural
from runner.analysis.series import MODEL_KEYS, PLACE_KEYS, Series, place_of
from runner.analysis.state import Question
from runner.analysis.store.history import History
from runner.errors import ExitCode
from runner.logs.runs import timestamp_of
from runner.model.outcomes import THROTTLE_CAUSES
from runner.model.rows import Row

#: Logs are called old past this age, or past two of their job's intervals if that is more.
_OLD_S = 48 * 3600


@dataclass(frozen=True)
class Fleet:
    """What the detectors found in the fleet's state."""

    evidence: Evidence
    findings: list[Finding]
    gaps: list[Gap]
    warnings: list[str]
    #: When the newest night began, in seconds since 1970. None if the logs hold no night.
    started: float | None
    #: When the newest complete run ended, reruns apart, and how long ago that is. None for none.
    newest_complete: float | None
    age_s: int | None

    @property
    def exit_code(self) -> ExitCode:
        return exit_code(self.findings, self.gaps)

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_fault]

    @property
    def remarks(self) -> list[Finding]:
        """The findings that are no faults."""
        return [finding for finding in self.findings if not finding.is_fault]

    @property
    def is_old(self) -> bool:
        """Whether a newer night should long have run."""
        intervals = [each.interval_s or 0 for each in self.evidence.state.schedules.values()]
        return (self.age_s or 0) > max(_OLD_S, 2 * min(intervals, default=0))

    @cached_property
    def scores(self) -> list[DeviceScore]:
        """The devices that reported when they were due, and the others that have a fault."""
        named = {each.devices[0] for each in self.faults if len(each.devices) == 1}
        devices, shown = self.evidence.devices, self.evidence.state.shown
        if shown is not None:
            places = {one.place for one in shown}
            devices = [each for each in devices if place_of(each.row) in places]
        return [each for each in devices if not each.is_stale or each.name in named]

    @property
    def hosts(self) -> int:
        return len({device.row["host"] for device in self.scores})

    @cached_property
    def drain(self) -> list[str]:
        """The devices with a fault of hardware on nodes still in service, the slowest first."""
        hardware = (each for each in self.faults if each.topic is Topic.HARDWARE)
        blamed = {name for each in hardware for name in each.devices}
        drained = set(self.drained)
        in_service = (each.name for each in self.scores if each.row["host"] not in drained)
        return list(dict.fromkeys(name for name in in_service if name in blamed))

    @property
    def drained(self) -> list[str]:
        """The nodes that ``submit`` left out because an admin had drained them."""
        return self.evidence.state.drained

    @cached_property
    def disputed(self) -> set[str]:
        """The names of the devices on either side of a fault that blames neither."""
        return {name for each in self.faults for name in each.disputed}

    @cached_property
    def silent(self) -> list[str]:
        """The tasks, shards and hosts that should have reported."""
        hosts = (each.host for each in self.findings if each.kind == "silent" and each.host)
        tasks = (name for own in self.evidence.state.schedules.values() for name in own.silent())
        return sorted({*tasks, *hosts}, key=natural)

    @property
    def devices(self) -> list[Row]:
        """The ``devices`` of ``fleet --format json``."""
        drain = set(self.drain)
        return [_device_row(each, each.name in drain) for each in self.scores]

    @property
    def summary(self) -> Row:
        """The ``summary`` of ``fleet --format json``."""
        newest = self.newest_complete
        return {
            "night": None if self.started is None else timestamp_of(self.started),
            "earlier_nights": len(self.evidence.earlier),
            "hosts": self.hosts,
            "devices": len(self.scores),
            "outliers": sum(device.outlier for device in self.scores),
            "drain": self.drain,
            "drained": self.drained,
            "silent": self.silent,
            "newest_complete_run": None if newest is None else timestamp_of(newest),
            "newest_complete_age_s": self.age_s,
            **closing_keys(self.findings, self.gaps, self.warnings),
        }


def assess_fleet(history: History, question: Question | None = None) -> Fleet:
    """Run every detector on the fleet's state."""
    question = question or Question()
    evidence = gather_evidence(history, question)
    detectors = (*among_peers.DETECTORS, *over_nights.DETECTORS)
    findings = [finding for detect in detectors for finding in detect(evidence)]
    findings += confirmed_by_repeats(evidence, list(findings))
    findings += check_faults_among(evidence.series, tuple(findings))
    findings += unexplained_exits(evidence, [each for each in findings if each.is_fault])
    if evidence.state.shown is not None:
        findings = _concerning(evidence.state.shown, findings)
    nights = [night for night in evidence.state.nights if not night.is_rerun]
    ends = (job.ended for night in nights for job in night.jobs)
    newest = max(filter(None, ends), default=None)
    age_s = None if newest is None else max(0.0, time.time() - newest)
    gaps = _gaps(evidence, bool(question.where))
    if question.max_age_s is not None and age_s is not None and age_s > question.max_age_s:
        gaps.append(
            Gap(
                f"the newest complete run ended {age_name(age_s)} ago, which is more than --max-age"
            )
        )
    return Fleet(
        evidence,
        findings,
        gaps,
        history.warnings,
        started=nights[-1].started or None if nights else None,
        newest_complete=newest,
        age_s=None if age_s is None else round(age_s),
    )


def _concerning(shown: set[Series], findings: list[Finding]) -> list[Finding]:
    """Return the findings that concern any of these results, their hosts, or no place at all."""
    names, hosts = (
        {device_name(one.row) for one in shown},
        {None, *(one.row["host"] for one in shown)},
    )
    return [
        each
        for each in findings
        if (not names.isdisjoint(each.devices) if each.devices else each.host in hosts)
    ]


def _gaps(evidence: Evidence, is_filtered: bool) -> list[Gap]:
    """Return what the jobs' newest nights lack."""
    schedules = evidence.state.schedules.values()
    gaps = [gap for schedule in schedules for gap in schedule.gaps()]
    for schedule in schedules:
        tonight = schedule.nights[schedule.tonight]
        if tonight.drained and not tonight.runs and not tonight.silent:
            gaps.append(Gap(f"{schedule.job} did not run, since all its nodes are drained"))
    if gaps:
        return list({gap.text: gap for gap in gaps}.values())
    if not evidence.current:
        return [Gap("no result matches" if is_filtered else "these logs hold no result")]
    if not is_filtered and all(one.row["status"] == "unsupported" for one in evidence.current):
        return [Gap("every case is unsupported; gemm-runner show gives the reasons")]
    return []


def _device_row(device: DeviceScore, drain: bool) -> Row:
    return {
        **{key: device.row[key] for key in (*PLACE_KEYS, *MODEL_KEYS)},
        "ratio": device.ratio,
        "outlier": device.outlier,
        "drain": drain,
        "peers": device.peers,
        "cases": device.cases,
        "compared": device.compared,
        "wrong": device.wrong,
        "failed": device.failed,
        "throttled": device.throttled,
        "clock_mhz": device.clock_mhz,
        "driver": device.row["driver"],
        "log": device.log,
        **{cause: device.throttle_causes.get(cause, 0) for cause in THROTTLE_CAUSES},
        "power_limit_w": device.power_limit_w,
        "unchecked": device.unchecked,
        "measured": timestamp_of(device.measured),
    }
