"""The detector of devices on which our own check kernels gave wrong answers."""

from collections.abc import Iterator

from runner.analysis.check_kernels import wrong_check_kernels
from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding
from runner.analysis.names import device_name


def wrong_kernels(evidence: Evidence) -> Iterator[Finding]:
    """Yield a fault where like devices ran the kernels rightly, and otherwise a suspect."""
    series = {id(one.row): one for one in evidence.series}
    for found in wrong_check_kernels(one.row for one in evidence.series):
        one = series[id(found.row)]
        text = f"{device_name(one.row)} gave wrong answers in gemm-runner's checking kernels"
        if found.is_fault:
            yield one.finding("hardware", f"{text}, where other devices of its model did not")
        else:
            yield one.finding("check_kernels", f"{text}. That may be the device, or the compiler")
