"""What an analysis can find, how much each kind matters, and the exit code that follows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from runner.analysis.names import day_name
from runner.errors import ExitCode
from runner.logs.runs import RunInfo, timestamp_of
from runner.model.floors import lacks_floor
from runner.model.naming import case_name
from runner.model.outcomes import is_bad_result, outcome_text
from runner.model.rows import Row
from runner.model.table import Table


class Topic(Enum):
    """What a finding is about."""

    HARDWARE = "hardware"
    #: Slowdowns and failures that are not known to be one device's fault.
    SOFTWARE = "software"
    #: What should have run and did not.
    ABSENT = "absent"


class Severity(Enum):
    """How much a finding matters."""

    #: It needs action, and the command exits 1. A fault of hardware drains its device.
    FAULT = auto()
    #: It may be a fault, and may be chance. It is a remark, but rules out an all-clear.
    SUSPECT = auto()
    #: It is worth knowing, and needs no action.
    REMARK = auto()
    #: It says what ``fleet`` could not judge. The page's topics say that in their own way.
    CAVEAT = auto()


@dataclass(frozen=True, slots=True)
class Kind:
    """What all findings of one kind share."""

    topic: Topic
    severity: Severity


KINDS = Table(
    "kind of finding",
    {
        # From the detectors. These names are in fleet's JSON.
        "hardware": Kind(Topic.HARDWARE, Severity.FAULT),
        "bits": Kind(Topic.HARDWARE, Severity.FAULT),
        "unfit": Kind(Topic.HARDWARE, Severity.FAULT),
        "software": Kind(Topic.SOFTWARE, Severity.FAULT),
        "failure": Kind(Topic.SOFTWARE, Severity.FAULT),
        "slowdown": Kind(Topic.SOFTWARE, Severity.FAULT),
        "regression": Kind(Topic.SOFTWARE, Severity.FAULT),
        "slower_as_a_whole": Kind(Topic.SOFTWARE, Severity.FAULT),
        "groups": Kind(Topic.SOFTWARE, Severity.FAULT),
        "timer": Kind(Topic.SOFTWARE, Severity.FAULT),
        "silent": Kind(Topic.ABSENT, Severity.FAULT),
        "stopped_job": Kind(Topic.ABSENT, Severity.FAULT),
        "slower_unconfirmed": Kind(Topic.SOFTWARE, Severity.SUSPECT),
        "too_noisy": Kind(Topic.SOFTWARE, Severity.SUSPECT),
        "undated": Kind(Topic.ABSENT, Severity.SUSPECT),
        "few_devices": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "slow_case": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "retried": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "digest": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "sensors": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "check_kernels": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "few_faster": Kind(Topic.SOFTWARE, Severity.REMARK),
        "unchecked": Kind(Topic.SOFTWARE, Severity.REMARK),
        "unrelated": Kind(Topic.SOFTWARE, Severity.REMARK),
        "clock": Kind(Topic.ABSENT, Severity.REMARK),
        "drained": Kind(Topic.ABSENT, Severity.REMARK),
        "old_results": Kind(Topic.ABSENT, Severity.REMARK),
        "unjudged": Kind(Topic.HARDWARE, Severity.CAVEAT),
        # The verdicts of a comparison.
        "broken": Kind(Topic.SOFTWARE, Severity.FAULT),
        "missing": Kind(Topic.ABSENT, Severity.FAULT),
        "slower": Kind(Topic.SOFTWARE, Severity.FAULT),
        "incomparable": Kind(Topic.SOFTWARE, Severity.REMARK),
        # From ``trend --baseline``.
        "standing_slowdown": Kind(Topic.SOFTWARE, Severity.FAULT),
    },
)


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that was found. A kind that is not in ``KINDS`` raises UnknownNameError."""

    kind: str
    #: A sentence for people. Code reads only the phrases that ``regressions`` defines.
    text: str
    #: The device that it concerns. None if it concerns many, or if that is not known.
    host: str | None = None
    device: int | None = None
    #: A case that shows it, and a log that holds that case.
    case_id: str | None = None
    log: str | None = None
    #: The names of devices that disagree, where nothing says which of them is at fault.
    disputed: tuple[str, ...] = ()
    #: The variant of that case, and the job in which it was seen.
    variant: str | None = None
    job: str | None = None
    #: The start of the night on which it began, in seconds since 1970.
    since: float | None = None
    #: The names of all the devices that it concerns.
    devices: tuple[str, ...] = ()
    #: All the cases that it concerns, where ``case_id`` is not the only one.
    case_ids: tuple[str, ...] = ()
    #: Whether results took too long. The kind ``software`` covers failures too.
    is_slowdown: bool = False

    def __post_init__(self) -> None:
        KINDS[self.kind]  # Raises for an unknown kind.

    @property
    def topic(self) -> Topic:
        return KINDS[self.kind].topic

    @property
    def severity(self) -> Severity:
        return KINDS[self.kind].severity

    @property
    def is_fault(self) -> bool:
        return self.severity is Severity.FAULT

    def as_row(self) -> Row:
        """Return its entry in the ``findings`` or the ``remarks`` of a JSON summary."""
        # The JSON has always given a regression's host and log alone.
        is_regression = self.kind == "regression"
        return {
            "kind": self.kind,
            "text": self.text,
            "host": self.host,
            "device": None if is_regression else self.device,
            "case_id": None if is_regression else self.case_id,
            "log": self.log,
            "variant": self.variant,
            "job": self.job,
            "since": None if self.since is None else timestamp_of(self.since),
            "devices": list(self.devices),
            "case_ids": list(self.case_ids or filter(None, [self.case_id])),
        }


@dataclass(frozen=True, slots=True)
class Gap:
    """Evidence that should be there and is not. Any gap makes a command exit 3."""

    text: str
    #: The run that is incomplete, if that is the gap.
    run: RunInfo | None = None


def accept_hint(seconds: float) -> str:
    """Return the words that tell which date accepts a finding."""
    return f" (if this is expected, add --accept {day_name(seconds)})"


def without_hint(text: str) -> str:
    """Return a finding's text without its ``accept_hint``, for where there is little room."""
    return re.sub(r" \(if this is expected, add --accept [0-9-]+\)", "", text)


def exit_code(findings: Iterable[Finding], gaps: Sequence[Gap]) -> ExitCode:
    """Return the exit code of a command that judges logs. A gap outranks every finding."""
    if gaps:
        return ExitCode.CANNOT_RUN
    if any(finding.is_fault for finding in findings):
        return ExitCode.FINDINGS
    return ExitCode.OK


def closing_keys(findings: Sequence[Finding], gaps: Sequence[Gap], warnings: list[str]) -> Row:
    """Return the keys with which the JSON summary of compare, fleet and trend ends."""
    return {
        "findings": [finding.as_row() for finding in findings if finding.is_fault],
        "remarks": [finding.as_row() for finding in findings if not finding.is_fault],
        "complete": not gaps,
        "gaps": [gap.text for gap in gaps],
        "warnings": warnings,
        "exit_code": int(exit_code(findings, gaps)),
    }


def failed_results(rows: Iterable[Row]) -> list[Finding]:
    """Return a finding for each result that is bad, or whose floors leave out its device."""
    return [
        Finding(
            "failure",
            f"{case_name(row)} {outcome_text(row)}",
            row.get("host"),
            row.get("device"),
            row.get("case_id"),
        )
        for row in rows
        if is_bad_result(row) or lacks_floor(row)
    ]


def covered_by(faults: Iterable[Finding]) -> set[tuple[str, str | None]]:
    """Return each device's name and case that these faults concern. None stands for all cases."""
    return {
        (name, case_id)
        for each in faults
        for name in each.devices
        for case_id in each.case_ids or (each.case_id,)
    }


def is_covered(name: str, case_id: str | None, covered: set[tuple[str, str | None]]) -> bool:
    return (name, case_id) in covered or (name, None) in covered


def count_suspects(findings: Iterable[Finding]) -> int:
    """Return the number of suspects. Several findings on one case and device are one suspect."""
    suspects = (each for each in findings if each.severity is Severity.SUSPECT)
    return len({(each.host, each.device, each.case_id) for each in suspects})
