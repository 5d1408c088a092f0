"""The words at the top of the page: the headline, and a card for each topic."""

from dataclasses import dataclass

from runner.analysis.assessment import Assessment
from runner.analysis.comparison import Sensitivity
from runner.analysis.findings import Severity, Topic, count_suspects
from runner.analysis.names import age_name, natural
from runner.analysis.summaries import none_confirmed, reservation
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
    """Return the night in a line. It is good news only if there is no fault, gap or doubt."""
    fleet, verdict = assessment.fleet, _bad_news(assessment) or _other_news(assessment)
    if fleet.is_old and fleet.age_s is not None:
        return f"These logs are {age_name(fleet.age_s)} old · {verdict}"
    return verdict


def _bad_news(assessment: Assessment) -> str:
    fleet, parts = assessment.fleet, []
    hardware, absent = assessment.faults(Topic.HARDWARE), assessment.faults(Topic.ABSENT)
    if fleet.drain:
        parts.append(f"Drain {abbreviated(fleet.drain, 3)}")
    drain = set(fleet.drain)
    if others := [each for each in hardware if drain.isdisjoint(each.devices)]:
        hosts = sorted({each.host for each in others if each.host}, key=natural)
        where = f" on {abbreviated(hosts, 3)}" if hosts else ""
        parts.append(counted(len(others), "hardware finding") + where)
    if software := assessment.faults(Topic.SOFTWARE):
        parts.append(counted(len(software), "slowdown or failure", "slowdowns or failures"))
    stopped = [str(each.job) for each in absent if each.kind == "stopped_job"]
    if stopped:
        parts.append(f"{abbreviated(stopped, 3)} did not run")
    if fleet.silent:
        parts.append(f"{abbreviated(fleet.silent, 3)} did not report")
    elif assessment.gaps or len(absent) > len(stopped):
        parts.append("Results are missing")
    return " · ".join(parts)


def _other_news(assessment: Assessment) -> str:
    """Return the headline of a night with no fault and no gap."""
    fleet, comparison = assessment.fleet, assessment.comparison
    if doubt := reservation(
        assessment.findings, comparison.counts["incomparable"] if comparison else 0
    ):
        return doubt
    results = counted(sum(one.ok for one in fleet.evidence.current), "result")
    if unchecked := sum(device.unchecked for device in fleet.scores):
        return f"{results}, {unchecked:,} of them unchecked"
    if not assessment.is_judged(Topic.SOFTWARE):
        return f"{results}, none wrong or failed"
    if fleet.drained:
        return f"No regressions · {abbreviated(fleet.drained, 3)} drained"
    if unsupported := _unsupported(assessment):
        return f"No regressions · {counted(unsupported, 'result')} unsupported"
    return "No regressions, and everything ran"


def _unsupported(assessment: Assessment) -> int:
    return sum(one.row["status"] == "unsupported" for one in assessment.fleet.evidence.current)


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
    evidence = assessment.fleet.evidence
    if topic is not Topic.ABSENT and not evidence.timed:
        return Card(title, "unjudged", "– Not judged", "No case ran.")
    if topic is not Topic.ABSENT and (unchecked := sum(d.unchecked for d in evidence.devices)):
        text = f"{counted(unchecked, 'result')} went unchecked, so a wrong answer would not show."
        return Card(title, "unjudged", "– Unchecked", text, "remark")
    if assessment.is_judged(topic):
        return Card(title, "good", "✓ None", _all_clear(assessment, topic))
    why_not = {
        Topic.HARDWARE: "Comparing speed takes three devices of one model.",
        Topic.SOFTWARE: "Nothing failed. There is no earlier run to compare speed with.",
    }
    return Card(title, "unjudged", "– Not judged", why_not[topic])


def _all_clear(assessment: Assessment, topic: Topic) -> str:
    """Return what can be said of a topic that was judged and has no finding."""
    software = "No case is slower than on earlier nights"
    overall = assessment.comparison and assessment.comparison.overall
    if isinstance(overall, Sensitivity) and not overall.noise_known:
        software += ", but run-to-run noise is not yet known"
    absent = "Every planned case has a result"
    if unsupported := _unsupported(assessment):
        absent += f"; {unsupported:,} unsupported"
    if drained := assessment.fleet.drained:
        absent += f"; not run on the drained {abbreviated(drained, 3)}"
    texts = {Topic.HARDWARE: "No device stands out", Topic.SOFTWARE: software, Topic.ABSENT: absent}
    return f"{texts[topic]}."
