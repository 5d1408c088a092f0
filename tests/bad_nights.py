"""Runs a made-up cluster night after night, and reads the verdict through the commands alone."""

import re
import shutil
from collections import Counter
from dataclasses import dataclass
from unittest import mock
from xml.etree import ElementTree

import pytest
from page_text import report
from simulated_cluster import HOUR, MORNING, WRONG, Cluster, Effect, Noise, date_of, seconds_at

from support import call

QUIET = Noise(runs=(0.003, 0.003), chips=0.002, host=0.0, fleet=0.0)
#: Runs a test on submissions, and again on runs that were started by hand.
both_ways = pytest.mark.parametrize("submitted", [True, False], ids=["submitted", "by hand"])


def names(text, word):
    """Return whether the text has this word, and not as a part of a longer name."""
    return bool(re.search(rf"(?<![\w.]){re.escape(word)}(?!\w)", text))


def devices_of(*hosts):
    return {f"n{host}:{gpu}" for host in hosts for gpu in range(2)}


@dataclass
class Verdict:
    code: int
    summary: dict

    def __getattr__(self, key):
        return self.summary[key]

    def only(self, since=None):
        """Return the one finding, having checked the exit code and the night that it began."""
        assert self.code == 1 and len(self.findings) == 1, self.summary
        if since is not None:
            assert began(self.findings[0]) == date_of(since), self.findings
        return self.findings[0]

    def about(self, device):
        return [finding for finding in self.findings if device in finding["devices"]]

    def assert_clear(self):
        assert (self.code, self.findings, self.gaps, self.drain) == (0, [], [], [])

    def distrusts_clock_of(self, host):
        texts = [remark["text"] for remark in self.remarks]
        return any("clock" in text and names(text, host) for text in texts)


def began(finding):
    return (finding["since"] or "")[:10]


def advice(finding):
    """Return the ``--accept DATE`` that a finding's text offers."""
    offered = re.search(r"--accept \d{4}-\d\d-\d\d", finding["text"])
    assert offered, finding["text"]
    return offered[0].split()


class Site(Cluster):
    """Six hosts of two GPUs with six cases. Commands run on the morning after the last run."""

    def __init__(self, tmp_path, submitted=True, hosts=6, gpus=2, noise=QUIET):
        super().__init__(tmp_path / "results", hosts, gpus, noise)
        self.submitted, self.page_path = submitted, tmp_path / "page.html"
        #: The number of the next night, and the time at which commands run.
        self.night, self.now = 0, 0.0

    def nights(self, count=1, **keys):
        """Run some nights, and return the last one's folder.

        Each folder costs the cache 40 ms, so the logs of all but the last are gathered into one.
        """
        folder = None
        for later in reversed(range(count)):
            folder = self.run(self.night, submitted=self.submitted, **keys)
            if later and self.submitted and all(node.runs for node in self.nodes):
                for log in folder.glob("*.jsonl"):
                    log.rename(self.folder / f"{folder.name}-{log.name}")
                shutil.rmtree(folder)
            self.skip(1)
        return folder

    def skip(self, nights):
        self.night += nights
        self.now = seconds_at(self.night - 1, MORNING)

    def rerun(self, hours, hosts, submitted=False, **keys):
        """Run some hosts again, so many hours after the last night began."""
        nodes = [self.nodes[host] for host in hosts]
        self.now = max(self.now, seconds_at(self.night - 1, (hours + 1) * HOUR))
        return self.run(self.night - 1, hours * HOUR, submitted=submitted, nodes=nodes, **keys)

    def plant(self, factor=1.0, *, hosts=None, gpu=None, cases=None, **keys):
        """Change the results from the next run on: their times, or their ``keys``."""
        nodes = None if hosts is None else [self.nodes[host] for host in hosts]
        card = None if gpu is None else nodes[0].cards[gpu]
        self.effects.append(Effect(factor, keys, nodes, card, cases))

    def wrong_tonight(self):
        """Run a night on which one case turns wrong on n3:1."""
        self.plant(hosts=[3], gpu=1, cases=[2], **WRONG)
        self.nights()

    def mend(self):
        self.effects.clear()

    def replace_card(self, host, gpu):
        cards = self.nodes[host].cards
        cards[gpu] = self.new_card(cards[gpu].bus_id)

    def call(self, command, *flags):
        with mock.patch("time.time", return_value=self.now):
            return call(command, self.folder, *flags)

    def verdict(self, *flags, command="fleet"):
        outcome = self.call(command, *flags, "--format", "json")
        assert outcome.code != 2, outcome.err
        return Verdict(outcome.code, outcome.json["summary"])

    def page(self):
        with mock.patch("time.time", return_value=self.now):
            return report(self.folder, self.page_path)

    def agreed(self, *flags):
        """Return the verdict of ``fleet``, having checked that every command gives it."""
        fleet = self.verdict(*flags)
        texts = Counter(finding["text"] for finding in fleet.findings)
        assert set(texts.values()) <= {1}, texts
        for command in ("compare", "trend"):
            other = self.verdict(*flags, command=command)
            assert other.code == fleet.code, command
            assert (other.findings, other.remarks) == (fleet.findings, fleet.remarks), command
        assert self.call("report", *flags, "-o", self.page_path).code == fleet.code
        junit = self.call("compare", *flags, "--format", "junit")
        totals = ElementTree.fromstring(junit.out).attrib
        assert junit.code == fleet.code
        assert (totals["failures"] != "0" or totals["errors"] != "0") == (fleet.code != 0), totals
        return fleet
