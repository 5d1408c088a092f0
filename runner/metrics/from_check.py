"""The metrics of ``check``, and a way to write them that ends on time."""

import contextlib
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from runner.errors import ExitCode, RunnerError
from runner.files import publish
from runner.health.verdict import KINDS, Observation, Verdict, Weight
from runner.health.watchdog import Tell, within
from runner.metrics.gauges import Gauges


def check_metrics(verdict: Verdict, code: ExitCode, file: Path | None) -> str:
    """Return the verdict as metrics, after its line as a comment."""
    gauges = Gauges("check", code, file)
    said = verdict.as_row()["verdict"]
    for word in ("fit", "unfit", "unknown"):
        gauges.add("check_verdict", word == said, verdict=word)
    found = verdict.ranked
    kinds = Counter(each.kind for each in found)
    for kind, weight in KINDS.items():
        gauges.add("findings", kinds[kind], kind=kind, severity=weight.value)
    gauges.add("gaps", sum(each.weight is Weight.GAP for each in found))
    gauges.add("devices", len(verdict.gpus))
    for gpu in verdict.gpus:
        labels = {"device": gpu.index, "bus_id": gpu.bus_id, "uuid": gpu.uuid, "model": gpu.name}
        own = [each.weight for each in found if each.gpu and each.gpu.index == gpu.index]
        # What is said of no GPU in particular may be about this one.
        doubts = {*own, *(each.weight for each in found if not each.gpu)}
        gauges.add("check_device_fit", not doubts & {Weight.FAULT, Weight.GAP}, **labels)
        gauges.add("check_device_faults", own.count(Weight.FAULT), **labels)
    return f"# {verdict.line}\n{gauges.text()}"


def save_metrics(verdict: Verdict, code: ExitCode, file: Path, within_s: float) -> Verdict:
    """Replace ``file`` with the metrics, and return the verdict with a caveat if that failed.

    A child process writes, since the disk may hang. If it cannot, it removes the last verdict.
    """

    def write(tell: Tell) -> None:
        try:
            publish(file, check_metrics(verdict, code, file))
        except RunnerError as error:
            with contextlib.suppress(OSError):
                file.unlink()
            tell(Verdict((Observation("not_saved", "metrics not written", str(error)),)))
        else:
            tell(Verdict(()))

    # Whatever stopped the writing, it says nothing about the node.
    troubles = [
        Observation("not_saved", "metrics not written", each.detail or f"{file} took too long")
        for each in within(time.monotonic() + within_s, write).observations
    ]
    return replace(verdict, observations=(*verdict.observations, *troubles))
