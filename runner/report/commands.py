"""The commands on the page, each of which shows a finding again or closes a gap."""

import shlex

from runner.analysis.evidence import Evidence
from runner.analysis.findings import Finding, Gap

#: Findings that one more run of one case on one device would not show: it would read as ``ok``.
_NOT_BY_RERUN = ("bits", "digest", "sensors", "unfit")


def fleet_command(logs: list[str]) -> str:
    return shlex.join(["gemm-runner", "fleet", *logs])


def resume_command(gap: Gap) -> str | None:
    """Return the command that finishes an incomplete run. None for any other gap."""
    if not gap.run:
        return None
    command = f"gemm-runner run JOB --resume -o {shlex.quote(gap.run.path)}"
    if gap.run.shards:
        command += f" --shard {gap.run.shard}/{gap.run.shards}"
    return command


def rerun_command(finding: Finding, evidence: Evidence) -> str | None:
    """Return the command that runs the finding's case again. None if that would show nothing.

    For a whole device or host, that is the case on which it lags most.
    """
    if finding.kind in _NOT_BY_RERUN:
        return None
    case_id, log = finding.case_id, finding.log
    if not case_id:
        own = [
            series
            for series in evidence.timed
            if finding.host in (None, series.row["host"])
            and finding.device in (None, series.row["device"])
        ]
        if own:
            worst = max(own, key=lambda series: evidence.ratios.get(series, 0))
            case_id, log = worst.row["case_id"], worst.log
    if not (case_id and log):
        return None
    job = f"case-{case_id[:8]}.yaml"
    export = ["gemm-runner", "export", log, "--case", case_id, "--to", "job", "--force", "-o", job]
    run = ["gemm-runner", "run", job]
    on_gpus = evidence.series and evidence.series[0].row["arch"] != "cpu"
    if on_gpus and finding.device is not None:
        run += ["--devices", str(finding.device)]
    return f"{shlex.join(export)} && {shlex.join(run)}"
