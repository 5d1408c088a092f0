"""The names of the gauges, and a set of their samples that becomes one file."""

import time
from collections import defaultdict
from pathlib import Path

from runner.errors import ExitCode
from runner.model.table import Table

PREFIX = "gemm_runner_"
#: node_exporter's textfile collector reads the files with this ending, and no others.
SUFFIX = ".prom"

#: Each gauge's name after ``PREFIX``, and its help text. Alert rules depend on these names.
GAUGES = Table(
    "gauge",
    {
        # From every command.
        "exit_code": "0 if nothing is wrong, 1 for findings, 2 for bad input, 3 if incomplete.",
        "written_timestamp_seconds": "When these metrics were written.",
        "findings": "Findings of each kind. Those of severity fault need action.",
        "gaps": "Expected logs or results that are missing or incomplete.",
        # From show and fleet.
        "last_complete_run_timestamp_seconds": "When the newest complete run ended. 0 if none did.",
        "suspects": "Unconfirmed findings, which may be faults or chance.",
        "results": "Results of each status.",
        "unchecked_results": "Results that are ok, but whose output was not checked.",
        # From show.
        "result_ok": "1 if the case ran, and had no failure or fault. It may be unchecked.",
        "result_failed": "1 if the result is wrong, failed, below min_tflops or had memory errors.",
        "result_checked": "1 if the result's output was checked.",
        "result_time_seconds": "The median time of one call.",
        "result_flops_per_second": "Arithmetic operations per second.",
        "result_timestamp_seconds": "When the result was logged.",
        # From fleet.
        "devices": "Devices that were judged, or that the check was to test.",
        "silent_hosts": "Hosts and tasks that should have reported.",
        "host_silent": "1 if the host or task should have reported, and did not.",
        "host_drain": "1 if the host has a hardware fault.",
        "device_measured_timestamp_seconds": "When the night of the device's newest result began.",
        "device_time_ratio": (
            "The device's median time divided by that of other devices of its model."
        ),
        "device_drain": "1 if the device has a hardware fault.",
        "device_outlier": "1 if the device is slower than its peers as a whole.",
        "device_results": "The device's results.",
        "device_wrong_results": "The device's wrong results.",
        "device_failed_results": "The device's results that failed, crashed, hung or never ran.",
        "device_unchecked_results": "The device's results that are ok, but were not checked.",
        # From check.
        "check_verdict": "1 for the check's verdict, and 0 for the other two.",
        "check_device_fit": "1 if the check passed the GPU. 0 if it did not, or could not tell.",
        "check_device_faults": "Faults that the check found in the GPU.",
    },
)

_Labels = tuple[tuple[str, str], ...]


class Gauges:
    """One command's samples. It starts with the exit code and the time.

    Every sample is labelled with the ``command``, and with the name of the ``file`` if there is
    one. The collector joins all the files in its folder, and drops a series that two of them have.
    """

    def __init__(self, command: str, exit_code: ExitCode, file: Path | None) -> None:
        self._shared = {"command": command, "file": file.name if file else None}
        self._samples: dict[str, dict[_Labels, float]] = defaultdict(dict)
        self.add("exit_code", exit_code)
        self.add("written_timestamp_seconds", round(time.time(), 3))

    def add(self, name: str, value: float | None, /, **labels: object) -> None:
        """Add a sample, unless its value is None. Of two with the same labels, the larger stays."""
        GAUGES[name]  # Raises for an unknown name.
        if value is None:
            return
        pairs = (self._shared | labels).items()
        key = tuple((label, _text(text)) for label, text in pairs if text not in (None, ""))
        samples = self._samples[name]
        samples[key] = max(value, samples.get(key, value))

    def text(self) -> str:
        """Return the text format, without the timestamps that the collector would refuse."""
        from prometheus_client import CollectorRegistry, generate_latest
        from prometheus_client.core import GaugeMetricFamily, Metric
        from prometheus_client.registry import Collector

        families: list[Metric] = []
        for name, samples in self._samples.items():
            families.append(GaugeMetricFamily(PREFIX + name, GAUGES[name]))
            for labels, value in samples.items():
                families[-1].add_sample(PREFIX + name, dict(labels), float(value))

        class Ours(Collector):
            def collect(self) -> list[Metric]:
                return families

        registry = CollectorRegistry()
        registry.register(Ours())
        return generate_latest(registry).decode()


def _text(value: object) -> str:
    """Return a label's value with all that is not printable spelt out.

    That includes the bytes of a name that is not UTF-8, for which a whole file would be refused.
    """
    text = str(value)
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
