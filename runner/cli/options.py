"""The arguments that several commands share."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from runner.cli.terminal import warn
from runner.errors import InputError
from runner.jobs.device_choice import parse_devices
from runner.model.job import Job
from runner.model.job_request import JobRequest
from runner.words import quoted

_Command = TypeVar("_Command", bound=Callable[..., Any])

devices_option = click.option(
    "--devices",
    metavar="WHICH",
    help="Choose the devices: auto, cpu, gpu, amd, nvidia, or indices among the visible GPUs, such"
    " as 0,1.",
)


backends_option = click.option(
    "--backends",
    multiple=True,
    metavar="NAMES",
    help="Use these backends instead of the job's: auto, all, or names such as "
    "hipblaslt,rocblas,torch. FILE.py:NAME runs your own function.",
)
tuning_option = click.option(
    "--tuning",
    multiple=True,
    metavar="FILE",
    help="Use this tuning table instead of the job's. Repeat the flag for several.",
)
_JOB_FLAGS = (
    click.option(
        "--precision",
        "precisions",
        multiple=True,
        metavar="NAMES",
        help="Use these precisions instead of the job's, such as bf16 or bf16,fp8. "
        "A shape without one is fp32.",
    ),
    click.option(
        "--where",
        multiple=True,
        metavar="CONDITION",
        help="Keep only the job's cases that match, such as 'm>=4096', precision=bf16,fp8 or "
        "label~qkv (contains). If you repeat the flag, all conditions must hold.",
    ),
    click.option(
        "--env",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set an environment variable for the libraries. A run logs it. "
        "Repeat the flag for several.",
    ),
    click.option(
        "--tag",
        "tags",
        multiple=True,
        metavar="NAME=VALUE",
        help="Add a tag to the job, such as rocm=7.2. A run logs it, so that you can select the "
        "run later. Repeat the flag for several.",
    ),
)


def job_flags(command: _Command) -> _Command:
    """Add the flags of every command that takes a job. :func:`job_request` reads their values."""
    for decorate in reversed(_JOB_FLAGS):
        command = decorate(command)
    return command


def job_options(command: _Command) -> _Command:
    """Add JOB and the flags that change it. Pass those on to :func:`job_from_options`."""
    argument = click.argument(
        "source", metavar="JOB|SHAPE...", nargs=-1, required=True, type=click.Path()
    )
    return argument(job_flags(devices_option(backends_option(command))))


def job_request(source: str, flags: Mapping[str, Any]) -> JobRequest:
    """Return what a command's flags ask of the job at ``source``."""
    devices = flags.get("devices")
    return JobRequest(
        source,
        precisions=flags["precisions"],
        backends=flags.get("backends", ()),
        env=_pairs("--env", flags["env"], "ROCBLAS_USE_HIPBLASLT=1"),
        tags=_pairs("--tag", flags["tags"], "rocm=7.2"),
        where=flags["where"],
        devices=None if devices is None else parse_devices(devices),
    )


def _pairs(flag: str, texts: Sequence[str], example: str) -> dict[str, str]:
    """Return the values of a flag that takes NAME=VALUE, by name."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f"{flag}: {quoted(text)} is not NAME=VALUE, such as {example}.")
        if pairs.setdefault(name.strip(), value) != value:
            raise InputError(f"{flag}: {quoted(name)} is given two different values. Keep one.")
    return pairs


def one_source(arguments: Sequence[str]) -> str:
    """Return the one job that a command's arguments name. Several shapes make one job."""
    if len(arguments) == 1:
        return arguments[0]
    from runner.jobs.typed_shapes import sources_in

    first, *others = sources_in(arguments)
    if others:
        raise InputError(
            f"{quoted(others[0])} cannot follow {quoted(first)}. Give either one job, "
            "or one or more shapes such as 4096x4096x4096."
        )
    return first


def job_from_options(flags: Mapping[str, Any]) -> Job:
    """Return the job that a command's arguments name, changed as its flags say."""
    from runner.execution.requested_job import requested_job

    job = requested_job(job_request(one_source(flags["source"]), flags), warn)
    job = _with_duration(job, flags.get("duration"))
    if not flags.get("tuning"):
        return job
    if names := [each.name for each in job.variants if each.tuning is not None]:
        warn(f"--tuning does not replace a variant's own tuning: {', '.join(names)}")
    return replace(job, tuning=tuple(map(Path, flags["tuning"])))


def seconds_in(_context: object, _option: object, text: str | None) -> float | None:
    """Return a duration in seconds. It is the callback of each flag that takes one."""
    from runner.jobs.spelling import parse_duration

    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _parse_total_duration(_context: object, _option: object, text: str | None) -> float | None:
    if text is None:
        return None
    from runner.jobs.rules import job_rule

    read = ((job_rule().keys or {})["timing"].keys or {})["total_duration"].read
    assert read
    try:
        return float(read(text))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


duration_option = click.option(
    "--duration",
    metavar="TIME",
    callback=_parse_total_duration,
    help="Run the cases under sustained load for this long in total, such as 2min or 8h. This "
    "replaces the job's duration or total_duration.",
)


def _with_duration(job: Job, total_s: float | None) -> Job:
    """Return the job as ``--duration`` changes it."""
    if total_s is None:
        return job
    return replace(job, timing=replace(job.timing, duration_s=None, total_duration_s=total_s))


def parse_percentage(text: str, is_bare_percent: Callable[[float], bool]) -> float:
    """Return ``5%`` as 0.05, or NaN for text that is no number.

    ``is_bare_percent`` says whether a number with no % sign is a percentage, or else a fraction.
    Each flag has its own rule for that, which scripts depend on.
    """
    numeral = text.strip().removesuffix("%")
    try:
        number = float(numeral.replace(",", "."))
    except ValueError:
        return math.nan
    if numeral != text.strip() or is_bare_percent(number):
        return number / 100
    return number


def _parse_shard(_context: object, _option: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{quoted(text)} is not a shard. Write I/N, such as 2/8.")
    return int(match[1]), int(match[2])


shard_option = click.option(
    "--shard",
    metavar="I/N",
    callback=_parse_shard,
    help="Split the cases into N shards, and take only shard I, counting from 1.",
)
