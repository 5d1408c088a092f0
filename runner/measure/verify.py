"""The checks that a job's ``verify`` setting stands for, in the order that they run."""

from collections.abc import Sequence

from runner.backends.base import Algorithm
from runner.devices.base import Launch
from runner.errors import UnknownNameError, UnsupportedError
from runner.measure.checksum import can_be_exact, launch_exact, verify_exact
from runner.measure.prepared_case import PreparedCase
from runner.measure.reference import REFERENCES
from runner.measure.sampled import needs_probe, probe_precision, verify_sampled
from runner.measure.sampler import Sampler
from runner.measure.wrong_result import WrongResultError


def check_level(prepared: PreparedCase) -> str:
    """Return ``full``, ``sampled`` or ``none``: what the job asks, as far as the problem allows."""
    match wanted := prepared.context.settings.verify:
        case "full":
            return "full" if can_be_exact(prepared.problem) else "sampled"
        case "sampled" | "none":
            return wanted
    raise UnknownNameError(f"there is no level of checking called {wanted!r}")


def check_kernel(prepared: PreparedCase, algorithm: Algorithm) -> list[str]:
    """Run the checks on made-up operands, and return their flags. Raises WrongResultError."""
    level, reference = check_level(prepared), REFERENCES[prepared.problem.op]
    unknown = [role for role in prepared.outputs if role not in reference.outputs]
    if unknown and level != "none":
        raise UnsupportedError(
            f"there is no reference for the output {unknown[0]} to be checked by"
        )
    if level == "full":
        launch_exact(prepared, algorithm)
        verify_exact(prepared)
    if level != "none" and needs_probe(prepared):
        return probe_precision(prepared, algorithm)
    return []


def check_replay(
    sampler: Sampler, other_calls: Sequence[Launch] = ()
) -> tuple[float | None, str | None]:
    """Warm up, and check what the very replay that will be timed has computed.

    ``other_calls`` run behind the warm-up, and must write into other memory.
    Returns the error ratio and the output's digest, or raises WrongResultError.
    """
    prepared = sampler.prepared
    if check_level(prepared) == "none":
        sampler.warm_up(other_calls)
        return None, None
    prepared.reset_output(sampler.outputs)
    before = {role: prepared.surroundings(role) for role in prepared.outputs}
    sampler.warm_up(other_calls)
    outcome = verify_sampled(prepared)
    for role, digest in before.items():
        if prepared.surroundings(role) != digest:
            where = "the other triangle, its padding" if prepared.problem.uplo else "its padding"
            raise WrongResultError(
                f"the call wrote outside {role.upper()}: into {where}, or past its end"
            )
    return outcome


def check_kernel_again(prepared: PreparedCase, algorithm: Algorithm) -> None:
    """Run the exact check after the timing. It overwrites the job's data.

    It finds a fault that began before the expected outputs were made, and so is in those too.
    """
    if check_level(prepared) != "full":
        return
    launch_exact(prepared, algorithm)
    try:
        verify_exact(prepared)
    except WrongResultError as error:
        raise WrongResultError(f"after the timing, {error}", error.ratio) from None
