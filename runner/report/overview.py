"""The words at the top of the page: the headline, and a card for each topic."""

from dataclasses import dataclass

from runner.analysis.assessment import Assessment
from runner.analysis.comparison import Sensitivity
from runner.analysis.findings import Severity, Topic, count_suspects
from runner.analysis.summaries import none_confirmed
from runner.words import abbreviated, counted

TITLES = {
    Topic.HARDWARE: "Hardware",
    Topic.SOFTWARE: "Slowdowns and failures",
    Topic.ABSENT: "Did not run",
}


@dataclass(frozen=True, slots=True)
class Card:
    """One topic at a glance."""

    title: str
    #: Its class in the style sheet: ``good``, ``bad``, ``suspect`` or ``unjudged``.
    tone: str
    mark: str
    text: str
    #: The listing that it leads to, if any.
    anchor: str | None = None


def headline(assessment: Assessment) -> str:
    """Return the night in a line. It is good news only if there is no fault, gap or suspect."""
    fleet, parts = assessment.fleet, []
    if fleet.drain:
        parts.append(f"Drain {abbreviated(fleet.drain, 3)}")
    elif hardware := assessment.faults(Topic.HARDWARE):
        parts.append(counted(len(hardware), "hardware finding"))
    if software := assessment.faults(Topic.SOFTWARE):
        parts.append(counted(len(software), "slowdown or failure", "slowdowns or failures"))
    if fleet.silent:
        parts.append(f"{abbreviated(fleet.silent, 3)} did not report")
    elif assessment.gaps or assessment.faults(Topic.ABSENT):
        parts.append("Results are missing")
    if parts:
        return " · ".join(parts)
    if suspects := count_suspects(assessment.findings):
        return f"Findings: {none_confirmed(suspects)}"
    if assessment.is_judged(Topic.SOFTWARE):
        return "No regressions, and everything ran"
    return f"{counted(len(fleet.evidence.timed), 'result')}, none wrong or failed"


def cards(assessment: Assessment) -> list[Card]:
    return [_card(assessment, topic) for topic in Topic]


def _card(assessment: Assessment, topic: Topic) -> Card:
    """Return a topic's card. What is suspected, or was not judged, is never called fine."""
    title = TITLES[topic]
    faults = [each.text for each in assessment.faults(topic)]
    if topic is Topic.ABSENT:
        faults = [gap.text for gap in assessment.gaps] + faults
    if faults:
        return Card(title, "bad", f"▲ {counted(len(faults), 'finding')}", faults[0], topic.value)
    own = (each for each in assessment.findings if each.topic is topic)
    if suspects := [each for each in own if each.severity is Severity.SUSPECT]:
        mark = f"? {none_confirmed(count_suspects(suspects)).capitalize()}"
        return Card(title, "suspect", mark, suspects[0].text, "remark")
    if assessment.is_told_elsewhere(topic):
        return Card(title, "unjudged", "– No others", "Those found are listed under other topics.")
    if assessment.is_judged(topic):
        return Card(title, "good", "✓ None", _all_clear(assessment, topic))
    why_not = {
        Topic.HARDWARE: "Judging speed takes three like devices.",
        Topic.SOFTWARE: "Nothing failed. There is no earlier run to compare speed with.",
    }
    return Card(title, "unjudged", "– Not judged", why_not[topic])


def _all_clear(assessment: Assessment, topic: Topic) -> str:
    """Return what can be said of a topic that was judged and has no finding."""
    software = "No case is slower than on earlier nights"
    overall = assessment.comparison and assessment.comparison.overall
    if isinstance(overall, Sensitivity) and not overall.noise_known:
        software += ", but run-to-run noise is not yet known"
    absent = "Every planned case has an outcome"
    statuses = [series.row["status"] for series in assessment.fleet.evidence.series]
    if unsupported := statuses.count("unsupported"):
        absent += f"; {unsupported:,} unsupported"
    texts = {Topic.HARDWARE: "No device stands out", Topic.SOFTWARE: software, Topic.ABSENT: absent}
    return f"{texts[topic]}."
