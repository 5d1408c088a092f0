"""Which of the backends that can run a case does run it.

``resolve`` has already named one of them, and that name is hashed into ``case_id``. Stored logs and
half-done runs depend on it, so what is learnt about the libraries changes the choice made here,
as a tuning table does, and never that name.
"""

from runner.model.device import DeviceInfo
from runner.planning.resolve import Resolved
from runner.planning.verdict import Verdict


def preferred(resolved: Resolved, device: DeviceInfo) -> list[Verdict]:
    """The backends that are open to a supported case, best first. Empty if no library is left."""
    usable = [
        verdict
        for verdict in (resolved.verdict, *resolved.others)
        if verdict.backend not in device.without_kernels
    ]
    usable.sort(key=_rank)
    # Our own kernel runs where a job or a table asks for it, and never in a library's place.
    if usable and usable[0].backend == "skinny" and resolved.verdict.backend != "skinny":
        return []
    return usable


def is_second_choice(resolved: Resolved, device: DeviceInfo) -> bool:
    """Whether the backend that suits the case best has no kernel files."""
    best = min((resolved.verdict, *resolved.others), key=_rank)
    return best.backend in device.without_kernels


def _rank(verdict: Verdict) -> tuple[bool, ...]:
    return verdict.backend == "skinny", verdict.doubtful, verdict.few_kernels


def why_not_first(resolved: Resolved, backend: str, device: DeviceInfo) -> tuple[str, ...]:
    """A note for a case that ``auto`` gives to another library than the one in its id."""
    usual = resolved.verdict.backend
    if backend == usual:
        return ()
    has = "no kernel files" if usual in device.without_kernels else "only a handful of kernels"
    return (f"auto takes {backend}, since {usual} has {has} here",)
