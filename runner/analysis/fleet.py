"""``fleet``: which devices stand out tonight, whether it is hardware or software, who is silent."""

import time
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from runner.analysis.check_logs import check_faults_among
from runner.analysis.detectors import among_peers, over_nights
from runner.analysis.evidence import DeviceScore, Evidence, gather_evidence
from runner.analysis.findings import Finding, Gap, Topic, closing_keys, exit_code
from runner.analysis.names import age_name, natural
from runner.analysis.nights import night_gaps
from runner.analysis.series import MODEL_KEYS, PLACE_KEYS
from runner.analysis.store.history import History
from runner.errors import ExitCode
from runner.logs.runs import timestamp_of
from runner.model.outcomes import THROTTLE_CAUSES
from runner.model.rows import Row


@dataclass(frozen=True)
class Fleet:
    """What the detectors found on the newest night."""

    evidence: Evidence
    findings: list[Finding]
    gaps: list[Gap]
    warnings: list[str]
    #: When the night began, in seconds since 1970. None if the logs hold no night.
    started: float | None
    #: When the newest complete run ended, and how long ago that is. None if there is none.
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
    def hosts(self) -> int:
        return len({device.row["host"] for device in self.evidence.devices})

    @cached_property
    def drain(self) -> list[str]:
        """The names of the devices that have a fault of hardware, the slowest first."""
        blamed = {(each.host, each.device) for each in self.faults if each.topic is Topic.HARDWARE}
        devices = self.evidence.devices
        return [each.name for each in devices if (each.row["host"], each.row["device"]) in blamed]

    @cached_property
    def disputed(self) -> set[str]:
        """The names of the devices on either side of a fault that blames neither."""
        return {name for each in self.faults for name in each.disputed}

    @cached_property
    def silent(self) -> list[str]:
        """The tasks, shards and hosts that should have reported."""
        hosts = (each.host for each in self.findings if each.kind == "silent" and each.host)
        return sorted({*self.evidence.tonight.silent, *hosts}, key=natural)

    @property
    def devices(self) -> list[Row]:
        """The ``devices`` of ``fleet --format json``."""
        return [_device_row(each, each.name in self.drain) for each in self.evidence.devices]

    @property
    def summary(self) -> Row:
        """The ``summary`` of ``fleet --format json``."""
        newest = self.newest_complete
        return {
            "night": None if self.started is None else timestamp_of(self.started),
            "earlier_nights": len(self.evidence.earlier),
            "hosts": self.hosts,
            "devices": len(self.evidence.devices),
            "outliers": sum(device.outlier for device in self.evidence.devices),
            "drain": self.drain,
            "silent": self.silent,
            "findings": [_finding_row(finding) for finding in self.faults],
            "remarks": [_finding_row(finding) for finding in self.remarks],
            "newest_complete_run": None if newest is None else timestamp_of(newest),
            "newest_complete_age_s": self.age_s,
            **closing_keys(self.findings, self.gaps, self.warnings),
        }


def assess_fleet(history: History, max_age_s: float | None = None) -> Fleet:
    """Run every detector on the newest night. A night older than ``max_age_s`` is a gap."""
    evidence = gather_evidence(history)
    detectors = (*among_peers.DETECTORS, *over_nights.DETECTORS)
    findings = [finding for detect in detectors for finding in detect(evidence)]
    findings += check_faults_among(evidence.series, tuple(findings))
    gaps = night_gaps(evidence.tonight)
    if not gaps and not evidence.series:
        gaps.append(Gap("these logs hold no result"))
    newest = max((run.ended for run in history.runs if run.complete), default=None)
    age_s = None if newest is None else max(0.0, time.time() - newest)
    if max_age_s is not None and age_s is not None and age_s > max_age_s:
        gaps.append(Gap(f"the newest complete run ended {age_name(age_s)} ago, past --max-age"))
    return Fleet(
        evidence,
        findings,
        gaps,
        history.warnings,
        started=evidence.tonight.started if history.nights else None,
        newest_complete=newest,
        age_s=None if age_s is None else round(age_s),
    )


def _finding_row(finding: Finding) -> Row:
    if finding.kind == "regression":
        # The JSON has always given a regression's host and log alone.
        finding = replace(finding, device=None, case_id=None)
    return {key: value for key, value in asdict(finding).items() if key != "disputed"}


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
    }
