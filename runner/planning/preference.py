"""Ranks the backends that can run a case, and so decides which of them does.

``resolve`` has already named one of them, and that name is hashed into ``case_id``. Stored logs and
half-done runs depend on it, so what is learnt about the libraries changes the choice made here,
as a tuning table does, and never that name.
"""

from typing import NamedTuple

from runner.model.backends import BACKENDS
from runner.model.device import DeviceInfo
from runner.planning.answers import Support


class Preference(NamedTuple):
    """The order in which the backends are asked, for all cases that get the same answers."""

    #: Why no backend is left. The other fields count only where this is None.
    reason: str | None
    #: The backends that are open to the case, the best first.
    backends: tuple[str, ...]
    #: The libraries after the first.
    fallbacks: tuple[str, ...]
    #: Those of the backends that are known to have only a handful of kernels.
    few_kernels: tuple[str, ...]
    #: Whether the backend that suits the case best has no kernel files.
    is_second_choice: bool
    #: By backend, the plan's notes for a case that it runs.
    notes: dict[str, tuple[str, ...]]


def preference(device: DeviceInfo, named: Support, others: tuple[Support, ...]) -> Preference:
    """Return the order of a case's backends. ``named`` is the answer of the one in its id."""

    def is_library(each: Support) -> bool:
        return BACKENDS[each.backend].automatic

    ranked = sorted(
        (each for each in (named, *others) if not each.refusal),
        key=lambda each: (not is_library(each), each.doubtful, each.few_kernels),
    )
    usable = [each for each in ranked if each.backend not in device.without_kernels]
    # Our own kernel runs where a job or a table asks for it, and never in a library's place.
    if not usable or (is_library(named) and not is_library(usable[0])):
        reason = str(named.refusal or device.without_kernels[named.backend])
        return Preference(reason, (), (), (), False, {})
    notes = {each.backend: each.notes for each in usable}
    if (first := usable[0].backend) != named.backend:
        notes[first] = (f"auto takes {first}, since {_shortcoming(named, device)}", *notes[first])
    return Preference(
        reason=None,
        backends=tuple(each.backend for each in usable),
        fallbacks=tuple(each.backend for each in usable[1:] if is_library(each)),
        few_kernels=tuple(each.backend for each in usable if each.few_kernels),
        is_second_choice=ranked[0].backend in device.without_kernels,
        notes=notes,
    )


def _shortcoming(named: Support, device: DeviceInfo) -> str:
    """Return why ``auto`` passes over the backend that is in the case's id."""
    if named.backend in device.without_kernels:
        return f"{named.backend} has no kernel files here"
    return f"{named.backend} has only a handful of kernels here"
