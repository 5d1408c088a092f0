"""Holds one verdict of ``fleet``, as JSON, against the truth of a simulated cluster."""

import re
from collections import Counter
from dataclasses import dataclass, field

from simulated_cluster import NIGHTLY, case_id, date_of, shape_of
from simulated_truth import ABSENCE, FAILURE, INTERMITTENT, SILENT, SLOWDOWN

#: The share of a fault's devices that findings must name, and of a finding's that must be faulty.
MOST = 0.75


@dataclass
class Score:
    #: Counts, by what is counted and by the kind of fault or of finding.
    counts: Counter = field(default_factory=Counter)
    #: Each mistake: what it is, the seed, the night and a text.
    mistakes: list = field(default_factory=list)

    def total(self, what):
        return sum(count for (counted, _), count in self.counts.items() if counted == what)


@dataclass
class Claim:
    """A finding, with the devices that it names."""

    finding: dict
    topic: str
    devices: set

    def names_case(self, case):
        named = re.search(rf"\b{shape_of(case)}\b", self.finding["text"])
        return bool(named) or self.finding["case_id"] == case_id(case)

    def is_dated_as(self, fault):
        return (self.finding["since"] or "")[:10] in map(date_of, fault.onsets)

    def may_be_of(self, fault):
        cases = fault.effect.cases
        if self.topic != fault.topic or not self.devices & fault.devices:
            return False
        if (self.finding["kind"] == "silent") != (fault.kind == SILENT):
            return False
        return cases is None or not self.finding["case_id"] or any(map(self.names_case, cases))


def topic_of(text):
    if re.search(r"\b(wrong|fail(s|ed)?)\b", text):
        return FAILURE
    return SLOWDOWN if re.search(r"slow|faster|behind|longer than", text) else ABSENCE


class Judge:
    """Scores one night. ``named`` has each node by every name that it has had."""

    def __init__(self, score, truth, named, summary, seed, night):
        self.score, self.truth, self.named, self.summary = score, truth, named, summary
        self.when = seed, night
        self.excusable = truth.excusable()
        self.claims = [self._claim(finding) for finding in summary["findings"]]

    def count(self):
        standing = self.truth.standing()
        for fault in standing:
            self._tally("standing", "missed", fault.kind, self._is_covered(fault), self._of(fault))
        for fault in self.truth.faults:
            if fault.kind == INTERMITTENT and fault.is_quiet and fault.ends > self.when[1]:
                self.score.counts["quiet", "all"] += bool(fault.devices)
                self.score.counts["quiet and reported", "all"] += self._is_covered(fault)
        if standing:
            self._tally("bad nights", "exit 0", "all", self.summary["exit_code"], "exit 0")
        for claim in self.claims:
            self._count_claim(claim)
        silent = {node for f in self.excusable if f.kind == SILENT for node, _ in f.devices}
        for gap in self.summary["gaps"]:
            nodes = self._nodes_in(gap)
            self._tally("reported", "false", "gap", nodes <= silent and bool(silent), gap)
        self._count_advice()
        self.score.counts.update(("remarks", each["kind"]) for each in self.summary["remarks"])
        self.score.counts["nights", "all"] += 1

    def _tally(self, counted, mistake, kind, is_right, text):
        self.score.counts[counted, kind] += 1
        if not is_right:
            self.score.counts[mistake, kind] += 1
            self.score.mistakes.append((mistake, *self.when, text))

    def _device(self, name):
        host, _, index = name.rpartition(":")
        # A GPU that has lost its index goes by its UUID, and is none of the host's visible ones.
        return self.named[host], int(index) if index.isdigit() else -1

    def _nodes_in(self, text):
        return {self.named[word] for word in re.findall(r"\w+", text) if word in self.named}

    def _claim(self, finding):
        """Return a finding's claim. One that names no host and no device is about all."""
        topic, host = topic_of(finding["text"]), finding["host"]
        devices = set(map(self._device, finding["devices"]))
        if not devices and host and finding["device"] is not None and topic != ABSENCE:
            devices = {(self.named[host], finding["device"])}
        if not devices:
            nodes = [self.named[host]] if host else self.truth.cluster.nodes
            devices = {(node, index) for node in nodes for index in range(len(node.cards))}
        return Claim(finding, topic, devices)

    def _is_covered(self, fault):
        devices = fault.due
        if fault.kind == SILENT:
            told = self._nodes_in(" ".join(self.summary["gaps"] + self.summary["silent"]))
            return fault.effect.nodes[0] in told
        claims = [c for c in self.claims if c.may_be_of(fault) and not self._is_anothers(c, fault)]
        if fault.topic == ABSENCE:
            return any(claim.finding["host"] for claim in claims)
        covered = devices & {device for claim in claims for device in claim.devices}
        return bool(covered) and len(covered) >= MOST * len(devices)

    def _is_anothers(self, claim, fault):
        """Return whether a slowdown's finding is one that a wide fault would give alone.

        "Everything is slower" does not report the one GPU that is slower still.
        """
        if fault.topic != SLOWDOWN:
            return False
        devices = fault.devices
        for other in self.excusable:
            if other is fault or not other.is_wide or not claim.may_be_of(other):
                continue
            theirs = other.devices
            shared = len(claim.devices & theirs)
            if shared < MOST * max(len(claim.devices), len(theirs)) or not devices & theirs:
                continue
            if len(devices) < MOST * len(theirs):
                return True
            ours, others = fault.effect.cases, other.effect.cases
            if ours != others and not claim.is_dated_as(fault):
                is_ours = claim.names_case(ours[0]) if ours else not claim.names_case(others[0])
                if not is_ours:
                    return True
        return False

    def _count_claim(self, claim):
        finding = claim.finding
        faults = [fault for fault in self.excusable if claim.may_be_of(fault)]
        faulty = claim.devices & {device for fault in faults for device in fault.devices}
        is_true = len(faulty) >= MOST * len(claim.devices)
        self._tally("reported", "false", finding["kind"], is_true, finding["text"])
        dated = [fault for fault in faults if fault.onsets]
        if is_true and dated and finding["job"] in (None, NIGHTLY):
            text = f"since {finding['since']}: {finding['text']} Truth: {self._of(dated[0])}"
            is_right = any(map(claim.is_dated_as, dated))
            self._tally("dated", "misdated", dated[0].kind, is_right, text)

    def _count_advice(self):
        faulty = {d for fault in self.excusable if fault.is_hardware for d in fault.devices}
        for name in self.summary["drain"]:
            device = self._device(name) if ":" in name else (self.named[name], 0)
            is_right = device in faulty and not device[0].drained
            self._tally("advised", "bad advice", "all", is_right, f"drain {name}")
        for node in self.truth.cluster.nodes:
            if node.drained:
                is_listed = node.name in self.summary.get("drained", ())
                self._tally("drained", "unlisted", "all", is_listed, f"{node.name} is drained")

    def _of(self, fault):
        names = sorted(f"{node.name}:{index}" for node, index in fault.due)
        cases = "all" if fault.effect.cases is None else list(map(shape_of, fault.effect.cases))
        where = f"{len(names)} devices ({', '.join(names[:2])})"
        return f"{fault.kind} on {where}, cases {cases}, since {list(map(date_of, fault.onsets))}"
