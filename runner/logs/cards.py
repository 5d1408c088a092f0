"""The device behind each result. Its bus address and its units are logged only in ``run_start``."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from runner.logs.read import Log
from runner.model.rows import Row


class Card(NamedTuple):
    """A device, or a partition of one, as a single run saw it. What is unknown is None."""

    host: str | None
    device: int | None
    uuid: str | None
    bus_id: str | None
    arch: str | None
    name: str | None
    #: None for a CPU, whose units are the threads that a run was given.
    units: int | None


def results_with_starts(log: Log) -> Iterator[tuple[Row, Row]]:
    """Yield each result with the ``run_start`` of its attempt, which is empty if that is lost."""
    later, start = list(log.starts), {}
    for result in log.results:
        while later and later[0]["seq"] < result["seq"]:
            start = later.pop(0)
        yield result, start


def cards_of(log: Log) -> Iterator[Card]:
    """Yield the card of each result, in order."""
    known: dict[tuple[Any, ...], Card] = {}
    for result, start in results_with_starts(log):
        named = tuple(map(result.get, ("host", "device", "device_uuid", "arch", "device_name")))
        key = start.get("seq"), named
        if key not in known:
            known[key] = _card(result, start)
        yield known[key]


def _card(result: Row, start: Row) -> Card:
    listed = (each for each in start.get("devices") or () if isinstance(each, dict))
    own = next((each for each in listed if each.get("index") == result.get("device")), {})
    bus_id, units = own.get("bus_id"), own.get("units")
    has_units = isinstance(units, int) and units > 0 and result.get("arch") != "cpu"
    return Card(
        result.get("host"),
        result.get("device"),
        result.get("device_uuid") or None,
        bus_id if bus_id and isinstance(bus_id, str) else None,
        result.get("arch") or None,
        result.get("device_name") or None,
        units if has_units else None,
    )
