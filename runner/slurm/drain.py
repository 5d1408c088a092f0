"""The ``scontrol`` lines that would drain a fleet's faulty nodes. Nothing here runs them."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Collection

from runner.analysis.findings import Finding, Topic, without_hint
from runner.analysis.fleet import Fleet
from runner.analysis.names import device_name, natural
from runner.slurm.hostlist import is_node_name
from runner.words import plain_text, quoted

_REASON_CHARACTERS = 120


def faults_by_host(fleet: Fleet) -> dict[str, list[Finding]]:
    """Return the faults of hardware on each host. Those that name no device count too."""
    drain = set(fleet.drain)
    hosts = {device_name(row): row["host"] for row in fleet.devices}
    faults = defaultdict(list)
    for fault in fleet.faults:
        if fault.topic is Topic.HARDWARE:
            blamed = {fault.host, *(hosts.get(name) for name in fault.devices if name in drain)}
            for host in filter(None, blamed):
                faults[host].append(fault)
    return {host: faults[host] for host in sorted(faults, key=natural)}


def drain_commands(fleet: Fleet, drained: Collection[str]) -> tuple[list[str], list[str]]:
    """Return a shell line for each faulty node, and a remark for each that gets none.

    The nodes in ``drained`` get none, since that would replace the reason that they have.
    """
    commands, remarks = [], []
    for host, faults in faults_by_host(fleet).items():
        if host in drained:
            remarks.append(f"{host} is drained already")
        elif not is_node_name(host):
            remarks.append(f"the host {quoted(host)} is not one node's name. Drain it by hand.")
        else:
            reason = shlex.quote(_reason(faults))
            commands.append(f"scontrol update NodeName={host} State=DRAIN Reason={reason}")
    return commands, remarks


def _reason(faults: list[Finding]) -> str:
    """Return the first fault in a short line of plain characters, and how many more there are."""
    more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
    text = plain_text(f"gemm-runner: {without_hint(faults[0].text)}")
    return textwrap.shorten(text, _REASON_CHARACTERS - len(more), placeholder="...") + more
