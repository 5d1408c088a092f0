"""What an analysis can find, how much each kind matters, and the exit code that follows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from runner.errors import ExitCode
from runner.logs.runs import RunInfo
from runner.model.floors import lacks_floor
from runner.model.naming import case_name
from runner.model.outcomes import is_bad_result, status_text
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
        "silent": Kind(Topic.ABSENT, Severity.FAULT),
        "slow_case": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "retried": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "digest": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "sensors": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "check_kernels": Kind(Topic.HARDWARE, Severity.SUSPECT),
        "unjudged": Kind(Topic.HARDWARE, Severity.CAVEAT),
        # From a comparison. The first four are verdicts.
        "broken": Kind(Topic.SOFTWARE, Severity.FAULT),
        "missing": Kind(Topic.ABSENT, Severity.FAULT),
        "slower": Kind(Topic.SOFTWARE, Severity.FAULT),
        "incomparable": Kind(Topic.SOFTWARE, Severity.REMARK),
        "slower_unconfirmed": Kind(Topic.SOFTWARE, Severity.SUSPECT),
        "slower_as_a_whole": Kind(Topic.SOFTWARE, Severity.FAULT),
        # From a trend.
        "standing_slowdown": Kind(Topic.SOFTWARE, Severity.FAULT),
        "harmless_change": Kind(Topic.SOFTWARE, Severity.REMARK),
    },
)


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that was found. A kind that is not in ``KINDS`` raises UnknownNameError."""

    kind: str
    #: A sentence for people. No code reads it.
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


@dataclass(frozen=True, slots=True)
class Gap:
    """Evidence that should be there and is not. Any gap makes a command exit 3."""

    text: str
    #: The run that is incomplete, if that is the gap.
    run: RunInfo | None = None


def exit_code(findings: Iterable[Finding], gaps: Sequence[Gap]) -> ExitCode:
    """Return the exit code of a command that judges logs. A gap outranks every finding."""
    if gaps:
        return ExitCode.CANNOT_RUN
    if any(finding.is_fault for finding in findings):
        return ExitCode.FINDINGS
    return ExitCode.OK


def closing_keys(findings: Iterable[Finding], gaps: Sequence[Gap], warnings: list[str]) -> Row:
    """Return the keys with which the JSON summary of compare, fleet and trend ends."""
    return {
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
            f"{case_name(row)}: {status_text(row)}",
            row.get("host"),
            row.get("device"),
            row.get("case_id"),
        )
        for row in rows
        if is_bad_result(row) or lacks_floor(row)
    ]


def count_suspects(findings: Iterable[Finding]) -> int:
    """Return the number of suspects. Several findings on one case and device are one suspect."""
    suspects = (each for each in findings if each.severity is Severity.SUSPECT)
    return len({(each.host, each.device, each.case_id) for each in suspects})
