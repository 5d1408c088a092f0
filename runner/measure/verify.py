"""The checks that a job's ``verify`` setting stands for, in the order that they run."""

from runner.backends.base import Algorithm
from runner.measure.checksum import can_be_exact, launch_exact, verify_exact
from runner.measure.prepared_case import PreparedCase
from runner.measure.sampled import needs_probe, probe_precision, verify_sampled
from runner.measure.sampler import Sampler
from runner.measure.wrong_result import WrongResultError


def check_level(prepared: PreparedCase) -> str:
    """``full``, ``sampled`` or ``none``: what the job asks, as far as the problem allows."""
    wanted = prepared.context.settings.verify
    return "sampled" if wanted == "full" and not can_be_exact(prepared.problem) else wanted


def check_kernel(prepared: PreparedCase, algorithm: Algorithm) -> list[str]:
    """The checks on made-up operands. Gives flags, or raises WrongResultError."""
    level = check_level(prepared)
    if level == "full":
        launch_exact(prepared, algorithm)
        verify_exact(prepared)
    return probe_precision(prepared, algorithm) if level != "none" and needs_probe(prepared) else []


def check_replay(sampler: Sampler) -> tuple[float | None, str | None]:
    """Warm up, and check what the very replay that will be timed has computed.

    Gives the error ratio and the output's digest, or raises WrongResultError.
    """
    prepared = sampler.prepared
    if check_level(prepared) == "none":
        sampler.warm_up()
        return None, None
    prepared.reset_output()
    before = prepared.surroundings()
    sampler.warm_up()
    outcome = verify_sampled(prepared)
    if prepared.surroundings() != before:
        where = "the other triangle, its padding" if prepared.problem.uplo else "its padding"
        raise WrongResultError(f"the call wrote outside D: into {where}, or past its end")
    return outcome
