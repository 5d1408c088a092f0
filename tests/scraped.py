"""Reads metrics as Prometheus does, and runs its ``promtool``."""

import os
import shutil
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from support import ROOT, lacking


class Scraped:
    """The samples in some text. Like node_exporter, it refuses timestamps and repeated series."""

    def __init__(self, text):
        found = [one for each in text_string_to_metric_families(text) for one in each.samples]
        assert not any(one.timestamp for one in found)
        assert len({(one.name, *sorted(one.labels.items())) for one in found}) == len(found)
        self.samples = [(one.name, one.labels, one.value) for one in found]

    def _matching(self, name, wanted):
        return [
            (labels, value)
            for own, labels, value in self.samples
            if own == f"gemm_runner_{name}" and wanted.items() <= labels.items()
        ]

    def one(self, name, **labels):
        [(_, value)] = self._matching(name, labels)
        return value

    def by(self, label, name, **labels):
        return {own[label]: value for own, value in self._matching(name, labels)}

    def nonzero(self, label, name):
        return {key: value for key, value in self.by(label, name).items() if value}


def promtool(*arguments, text=""):
    """What it prints. It must succeed."""
    program = shutil.which("promtool", path=f"{os.environ['PATH']}:{ROOT}/build/promtool/usr/bin")
    if not program:
        lacking("promtool, which `make promtool` fetches")
    done = subprocess.run(
        [program, *map(str, arguments)], input=text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
