"""Floors by device: a ``min_tflops`` that maps names of devices to figures."""

from collections.abc import Iterable, Mapping

#: Pairs of a device's name and its floor, sorted by name.
DeviceFloors = tuple[tuple[str, float], ...]

#: How the note starts on a case whose floors do not name its device.
NO_FLOOR = "no floor applies"


def lacks_floor(row: Mapping[str, object]) -> bool:
    """Return whether a plan's or a result's case has floors, but none for its device."""
    notes = row.get("notes")
    return isinstance(notes, list) and has_no_floor_note(notes)


def has_no_floor_note(notes: Iterable[object]) -> bool:
    """Return whether one of these notes says that no floor applies."""
    return any(str(note).startswith(NO_FLOOR) for note in notes)
