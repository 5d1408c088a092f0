"""Turns ``nodes: all`` into the nodes that the job's partitions have now."""

import re
from collections.abc import Callable

from runner.analysis.names import natural
from runner.errors import CannotRunError
from runner.model.job import Slurm
from runner.slurm import client
from runner.slurm.client import Member
from runner.slurm.hostlist import expand_nodes, means_all
from runner.slurm.options import partitions_asked, task_options
from runner.words import abbreviated, quoted

_GPU_OPTIONS = ("--gpus", "--gpus-per-node", "--gpus-per-task", "--gpus-per-socket")


def nodes_meant(slurm: Slurm, dry_run: bool, warn: Callable[[str], None]) -> list[str] | None:
    """Return the nodes that ``all`` stands for, or None if the block does not say ``all``.

    A dry run needs no Slurm, so there a failure is a warning, and gives None too.
    """
    if slurm.shards or not means_all(slurm.nodes):
        return None
    try:
        if not dry_run:
            client.require_slurm()
        return _partition_nodes(slurm, warn)
    except CannotRunError as error:
        if not dry_run:
            raise
        warn(f"the script says all in place of the nodes' names. {error}")
        return None


def _partition_nodes(slurm: Slurm, warn: Callable[[str], None]) -> list[str]:
    """Return the nodes of the job's partitions, whatever their state.

    Left out are those in ``--exclude``, and those with no GPU of the type that the job asks for.
    A node with too few stays in, so that Slurm's refusal is seen: it may have lost one. Raises
    CannotRunError if Slurm cannot be asked, or if no node is left.
    """
    options = task_options(slurm)
    try:
        members = client.partition_members()
    except CannotRunError as error:
        raise CannotRunError(f"nodes: all needs Slurm's list of nodes: {error}") from error
    partitions = _partitions(partitions_asked(options), members)
    excluded = set(expand_nodes([options.get("--exclude") or ""]))
    members = [
        each for each in members if each.partition in partitions and each.node not in excluded
    ]
    types = _gpu_types_asked(options)
    suitable = {each.node for each in members if all(_has_gpu(each, one) for one in types)}
    if others := sorted({each.node for each in members} - suitable, key=natural):
        kind = " ".join([*filter(None, types), "GPU"])
        warn(
            f"these nodes were left out, since Slurm lists no {kind} on them: "
            f"{abbreviated(others, 64)}"
        )
    if not suitable:
        raise CannotRunError(
            f"nodes: all leaves no node of {','.join(partitions)} for this job. "
            "Choose another partition, or other gpus."
        )
    return expand_nodes(sorted(suitable, key=natural))


def _partitions(asked: list[str], members: list[Member]) -> list[str]:
    """Return the partitions that sbatch will use."""
    known = list(dict.fromkeys(each.partition for each in members))
    names = asked or [each.partition for each in members if each.is_default]
    advice = f"Give --partition one of {abbreviated(known, 64) or 'those that sinfo lists'}."
    if not names:
        raise CannotRunError(f"nodes: all found no default partition with nodes. {advice}")
    for name in names:
        if name not in known:
            raise CannotRunError(f"nodes: all found no node in partition {quoted(name)}. {advice}")
    return list(dict.fromkeys(names))


def _gpu_types_asked(options: dict[str, str | None]) -> list[str]:
    """Return the types of the GPUs that the tasks ask for. Empty text stands for any type."""
    resources = (options.get("--gres") or "").split(",")
    resources += [f"gpu:{options[name]}" for name in _GPU_OPTIONS if options.get(name)]
    return _gpu_types(resources)


def _has_gpu(member: Member, gpu_type: str) -> bool:
    # What stands in brackets, as in gpu:mi300x:8(S:0,1), says where the GPUs are.
    types = _gpu_types(re.sub(r"\([^)]*\)", "", member.resources).split(","))
    return gpu_type in types if gpu_type else bool(types)


def _gpu_types(resources: list[str]) -> list[str]:
    """Return the type in each of ``gpu``, ``gpu:8``, ``gpu:mi300x`` and ``gpu:mi300x:8``."""
    types = []
    for resource in resources:
        name, *rest = resource.lower().split(":")
        count = rest.pop() if rest and rest[-1].isdigit() else "1"
        if name == "gpu" and int(count):
            types.append(rest[0] if rest else "")
    return list(dict.fromkeys(types))
