"""What ``check`` found, read back from its log. Its results alone can look clean."""

from collections.abc import Iterable, Iterator, Sequence

from runner.analysis.findings import Finding, Topic
from runner.analysis.grouping import grouped
from runner.analysis.names import device_name
from runner.analysis.series import Series
from runner.logs.runs import RunInfo
from runner.model.outcomes import FAILURES, MEMORY_FAULTS
from runner.model.rows import Row


def check_faults(run: RunInfo, results: Sequence[Row], told: Sequence[Finding]) -> list[Finding]:
    """Return the faults of a check that neither its ``results`` nor the findings ``told`` show."""
    told = [each for each in told if each.is_fault and each.topic is Topic.HARDWARE]
    found = []
    for fault in run.check_faults:
        kind, device = fault["kind"], fault["device"]
        own = (row for row in results if row.get("device") == device)
        if any(_shows(row, kind) for row in own):
            continue
        if not any(_tells(each, kind, run.host, device) for each in told):
            text = f"check on {run.host}: {fault['text']}"
            names = () if device is None else (device_name({"host": run.host, "device": device}),)
            found.append(Finding("unfit", text, run.host, device, log=run.path, devices=names))
    return found


def check_faults_among(series: Iterable[Series], told: Sequence[Finding]) -> Iterator[Finding]:
    """Yield the ``check_faults`` of each run that these results are from."""
    checked = (one for one in series if one.run and one.run.check_faults)
    for own in grouped(checked, lambda one: id(one.run)).values():
        assert own[0].run
        yield from check_faults(own[0].run, [one.row for one in own], told)


def _shows(row: Row, kind: str) -> bool:
    """Return whether a result shows a check's fault of this kind, so that readers list it."""
    flags = row.get("flags") or ()
    shown: dict[str, bool] = {
        "wrong": row["status"] == "wrong",
        "crash": row["status"] in FAILURES,
        "hang": row["status"] in FAILURES,
        "memory_errors": any(flag in flags for flag in MEMORY_FAULTS),
        "slow": "under_floor" in flags,
    }
    return shown.get(kind, False)


def _tells(finding: Finding, kind: str, host: str | None, device: int | None) -> bool:
    """Return whether a finding of hardware makes a check's fault on this device old news."""
    if kind == "bits" and finding.kind == "bits":
        # A check names both GPUs of a pair that disagrees. More peers may have cleared one.
        name = device_name({"host": host, "device": device})
        return finding.host == host or name in finding.disputed
    return (finding.host, finding.device) == (host, device)
