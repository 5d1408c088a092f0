"""Which of the backends that can run a case does run it.

``resolve`` has already named one of them, and that name is hashed into ``case_id``. Stored logs and
half-done runs depend on it, so what is learnt about the libraries changes the choice made here,
as a tuning table does, and never that name.
"""

from typing import NamedTuple

from runner.model.device import DeviceInfo
from runner.planning.caveats import Support


class Preference(NamedTuple):
    """The order in which ``auto`` asks the backends, for all cases with the same verdicts."""

    #: The backends that are open to the case, best first. Empty if no library is left.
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
    """``named`` is the verdict of the backend in the case's id."""
    ranked = sorted(
        (named, *others),
        key=lambda each: (each.backend == "skinny", each.doubtful, each.few_kernels),
    )
    usable = [each for each in ranked if each.backend not in device.without_kernels]
    # Our own kernel runs where a job or a table asks for it, and never in a library's place.
    if usable and usable[0].backend == "skinny" and named.backend != "skinny":
        usable = []
    notes = {each.backend: each.notes for each in usable}
    if usable and (first := usable[0].backend) != named.backend:
        lacks_files = named.backend in device.without_kernels
        has = "no kernel files" if lacks_files else "only a handful of kernels"
        notes[first] = (f"auto takes {first}, since {named.backend} has {has} here", *notes[first])
    return Preference(
        backends=tuple(each.backend for each in usable),
        fallbacks=tuple(each.backend for each in usable[1:] if each.backend != "skinny"),
        few_kernels=tuple(each.backend for each in usable if each.few_kernels),
        is_second_choice=ranked[0].backend in device.without_kernels,
        notes=notes,
    )
