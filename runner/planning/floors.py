"""Picks a device's own floor from floors by device, and says where there is none."""

import re
from collections.abc import Iterable
from dataclasses import replace

from runner.errors import InputError
from runner.model.case import CaseWithFloors
from runner.model.device import DeviceInfo
from runner.model.floors import NO_FLOOR, DeviceFloors
from runner.model.job import Job
from runner.model.plan import PlannedCase
from runner.planning.architectures import canonical_arch, device_for, product_words
from runner.words import abbreviated, closest, counted, quoted

#: The compute units of the whole card, for AMD's products that can be partitioned. A partition
#: reports the card's name, and at most half of these.
_WHOLE_UNITS = {"mi300a": 228, "mi300x": 304, "mi325x": 304, "mi350x": 256, "mi355x": 256}


def floor_for(device: DeviceInfo, floors: DeviceFloors) -> float | None:
    """Return the figure of the most specific name that fits the device, or None if none fits.

    Raises InputError if several names are as specific, and their figures differ.
    """
    fitting = {name: _meaning(name, device) for name, _ in floors if _fits(name, device)}
    best = {
        name: floor
        for name, floor in floors
        if name in fitting and not any(fitting[name] < other for other in fitting.values())
    }
    if len(set(best.values())) > 1:
        entries = " and ".join(f"{quoted(name)} ({floor:g})" for name, floor in best.items())
        raise InputError(
            f"min_tflops: {entries} fit {_description(device)} equally well. "
            "Remove one, or add a name that has the words of each."
        )
    return next(iter(best.values()), None)


def no_floor_note(device: DeviceInfo) -> str:
    """Return the note for a case whose floors do not name this device."""
    return f"{NO_FLOOR}: min_tflops does not name {_description(device)}"


def floor_warnings(job: Job, device: DeviceInfo, cases: Iterable[PlannedCase]) -> list[str]:
    """Return a warning if some of these cases lack a floor, and one for each likely misspelling."""
    all_floors = {case.floors for case in job.cases if isinstance(case, CaseWithFloors)}
    if not all_floors:
        return []
    warnings, note = [], no_floor_note(device)
    if count := sum(note in planned.notes for planned in cases):
        names = sorted({name for floors in all_floors for name, _ in floors})
        warnings.append(
            f"{counted(count, 'case has', 'cases have')} no min_tflops for {_description(device)}, "
            f"so a run cannot pass there. min_tflops names {abbreviated(names)}; " + _advice(device)
        )
    for floors in sorted(all_floors):
        warnings += _misspellings(device, floors)
    return warnings


def device_to_plan_for(job: Job, name: str) -> DeviceInfo:
    """Return the device of ``plan --arch``. It keeps the name where floors are chosen by it."""
    device = device_for(name)
    if any(isinstance(case, CaseWithFloors) for case in job.cases):
        return replace(device, name=name.partition(":")[0].strip())
    return device


def _words(name: str) -> frozenset[str]:
    """Return a name's words. ``sm_90`` and ``38 CU`` are one word each."""
    text = re.sub(r"\bsm[_-](?=[0-9])", "sm", name.lower())
    return frozenset(product_words(re.sub(r"(?<=[0-9]) ?cus?\b", "cu", text)))


def _general_words(device: DeviceInfo) -> frozenset[str]:
    """Return the words for the device's vendor and architecture."""
    return frozenset({device.kind, canonical_arch(device.arch)})


def _partition_word(device: DeviceInfo) -> str | None:
    """Return ``mig`` or a word such as ``38cu`` for a part of a card, and None for a whole one."""
    for word in sorted(_words(device.name)):
        if re.fullmatch(r"mig|[0-9]+cu", word):
            return word
        if 0 < 2 * device.units <= _WHOLE_UNITS.get(word, 0):
            return f"{device.units}cu"
    return None


def _fits(name: str, device: DeviceInfo) -> bool:
    """Return whether each word of the name is the device's. A partition must be named as one."""
    own = _words(device.name) | _general_words(device)
    if partition := _partition_word(device):
        return partition in _words(name) and _words(name) <= own | {partition}
    return _words(name) <= own


def _meaning(name: str, device: DeviceInfo) -> frozenset[str]:
    """Return a fitting name's words with those it implies, so that more words are more specific."""
    words = _words(name)
    return words if words == {device.kind} else words | _general_words(device)


def _description(device: DeviceInfo) -> str:
    if _words(device.name) <= _general_words(device):
        return device.arch
    part = ", a partition" if _partition_word(device) else ""
    return f"{device.name} ({device.arch}{part})"


def _advice(device: DeviceInfo) -> str:
    if partition := _partition_word(device):
        return f"for this partition, add a name with the word {partition.upper()} in it"
    if device.kind != "cpu" and _words(device.name) <= _general_words(device):
        return f"add {device.arch}, or give plan's --arch a product"
    return "add this device, with 0 if any speed will do"


def _misspellings(device: DeviceInfo, floors: DeviceFloors) -> list[str]:
    """Return a warning for each name that is nearly the device's, unless one is its own."""
    general = _general_words(device)
    if any(_fits(name, device) and _words(name) - general for name, _ in floors):
        return []
    own, warnings = _words(device.name) | general, []
    for name, _ in floors:
        for word in sorted(_words(name) - own):
            is_known = canonical_arch(word) != word or re.fullmatch(r"(gfx|sm)[0-9]+a?", word)
            guess = closest(word, own, 0.75)
            # A known name is another device's, unless it only lacks an X, as MI300 does.
            if guess and (not is_known or guess.removesuffix("x") == word):
                warnings.append(
                    f"min_tflops: {quoted(name)} does not fit {_description(device)}; "
                    f"did you mean {guess.upper()}?"
                )
    return warnings
