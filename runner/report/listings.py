"""The findings as the page lists them, under the title of their topic."""

from collections import Counter
from dataclasses import dataclass

from runner.analysis.assessment import Assessment
from runner.analysis.findings import Finding, Gap, Severity, Topic
from runner.model.settings import short_hash
from runner.report import commands
from runner.report.commands import Command
from runner.report.overview import TITLES
from runner.report.run_files import JobFiles, task_output
from runner.report.standings import Subject, Subjects

#: The page lists no more findings than this under one title.
MOST_FINDINGS = 200
#: Findings that one more run of one case on one device would not show: it would read as ``ok``.
_NOT_BY_RERUN = ("bits", "digest", "sensors", "unfit", "retried")
_NO_SUBJECT = Subject((), [])


@dataclass(frozen=True, slots=True)
class Entry:
    """One finding, gap or warning."""

    #: Names it in a link. A finding that persists keeps its id on the next night's page.
    id: str
    text: str
    command: Command | None
    subject: Subject


@dataclass(frozen=True, slots=True)
class Listing:
    """The findings under one title."""

    anchor: str
    title: str
    #: How many there are, listed or not.
    count: int
    entries: list[Entry]


def listings(
    assessment: Assessment, subjects: Subjects, files: JobFiles, verdict: Command
) -> list[Listing]:
    """Return the faults of each topic that has any, and then the remarks.

    ``verdict`` is the command for whatever no other command shows.
    """
    seen: Counter[str] = Counter()
    folders = {run.folder for run in assessment.fleet.evidence.tonight.runs if run.submission_id}

    def unique_id(*parts: object) -> str:
        name = f"f-{short_hash(ascii(parts))[:8]}"
        seen[name] += 1
        return name if seen[name] == 1 else f"{name}-{seen[name]}"

    def command_of(finding: Finding, subject: Subject) -> Command:
        host, example = finding.host, next(iter(subject.examples), None)
        if host and finding.kind in ("clock", "undated"):
            return commands.clock_command(host)
        if host and subjects.is_down(host):
            outputs = filter(None, (task_output(folder, host) for folder in sorted(folders)))
            if output := next(outputs, None):
                return commands.output_command(output)
            return commands.devices_command(host, is_down=True)
        if finding.log and (finding.kind == "unfit" or (finding.kind == "failure" and not example)):
            return commands.show_command(finding.log)
        can_rerun = finding.kind not in _NOT_BY_RERUN and finding.topic is not Topic.ABSENT
        if can_rerun and example and subjects.is_current(example):
            return commands.rerun_command(example, files)
        is_of_host = not example or finding.kind == "sensors"
        if host and is_of_host and finding.topic is not Topic.SOFTWARE:
            return commands.devices_command(host)
        return verdict

    def entry(item: Finding | Gap | str) -> Entry:
        if isinstance(item, str):
            return Entry(unique_id(item), item, None, _NO_SUBJECT)
        if isinstance(item, Gap):
            command = commands.incomplete_command(item.run) if item.run else verdict
            return Entry(unique_id(item.text), item.text, command, _NO_SUBJECT)
        subject = subjects.of(item)
        name = unique_id(item.kind, item.host, item.device, item.case_id, item.variant, item.job)
        return Entry(name, item.text, command_of(item, subject), subject)

    def listing(anchor: str, title: str, items: list[Finding | Gap | str]) -> Listing:
        return Listing(anchor, title, len(items), list(map(entry, items[:MOST_FINDINGS])))

    found = []
    for topic in Topic:
        gaps = assessment.gaps if topic is Topic.ABSENT else []
        found.append(listing(topic.value, TITLES[topic], [*gaps, *assessment.faults(topic)]))
    remarks = [
        each for each in assessment.findings if each.severity in (Severity.SUSPECT, Severity.REMARK)
    ]
    found.append(listing("remark", "Remarks", [*remarks, *assessment.warnings]))
    return [each for each in found if each.count]
