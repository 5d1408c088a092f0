"""The findings as the page lists them, under the title of their topic."""

from dataclasses import dataclass

from runner.analysis.assessment import Assessment
from runner.analysis.findings import Finding, Severity, Topic
from runner.report.commands import fleet_command, rerun_command, resume_command
from runner.report.overview import TITLES

#: The page lists no more findings than this under one title.
MOST_FINDINGS = 200


@dataclass(frozen=True, slots=True)
class Listing:
    """The findings under one title."""

    anchor: str
    title: str
    #: How many there are, listed or not.
    count: int
    #: Each one's text, and a command that shows it again.
    entries: list[tuple[str, str | None]]


def listings(assessment: Assessment, logs: list[str]) -> list[Listing]:
    """Return the faults of each topic that has any, and then the remarks."""
    ask_fleet = fleet_command(logs)

    def entries(findings: list[Finding]) -> list[tuple[str, str | None]]:
        return [
            (each.text, rerun_command(each, assessment.fleet.evidence) or ask_fleet)
            for each in findings[:MOST_FINDINGS]
        ]

    found = []
    for topic in Topic:
        gaps = assessment.gaps if topic is Topic.ABSENT else []
        faults = assessment.faults(topic)
        listed = [*((gap.text, resume_command(gap) or ask_fleet) for gap in gaps), *entries(faults)]
        found.append(Listing(topic.value, TITLES[topic], len(gaps) + len(faults), listed))
    remarks = [
        each for each in assessment.findings if each.severity in (Severity.SUSPECT, Severity.REMARK)
    ]
    listed = [*entries(remarks), *((text, None) for text in assessment.warnings)]
    found.append(Listing("remark", "Remarks", len(remarks) + len(assessment.warnings), listed))
    return [listing for listing in found if listing.count]
