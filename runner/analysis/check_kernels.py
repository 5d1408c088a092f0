"""Whether it is a device's fault that our own check kernels gave wrong answers on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from runner.analysis.grouping import grouped
from runner.analysis.series import model_of, place_of
from runner.analysis.store.conditions import CONDITIONS_KEY
from runner.model.rows import Row

_FLAG = "check_kernels_wrong"


@dataclass(frozen=True, slots=True)
class WrongKernels:
    """A device on which the check kernels gave wrong answers."""

    #: One of its results that say so.
    row: Row
    #: False where nothing rules out the compiler, which builds the kernels on each host.
    is_fault: bool


def wrong_check_kernels(rows: Iterable[Row]) -> Iterator[WrongKernels]:
    """Yield each device that has the flag. It is at fault if like neighbours do not.

    A device with no like neighbour is compared with other hosts with the same software, and then
    most devices must be free of the flag.
    """
    # The results of a case that no worker finished cannot show that the kernels were right.
    telling = (row for row in rows if _is_flagged(row) or row["status"] in ("ok", "wrong"))
    devices = [max(own, key=_is_flagged) for own in grouped(telling, place_of).values()]
    for row in filter(_is_flagged, devices):
        like = [each for each in devices if each is not row and model_of(each) == model_of(row)]
        if neighbours := [each for each in like if each.get("host") == row.get("host")]:
            yield WrongKernels(row, not all(map(_is_flagged, neighbours)))
            continue
        peers = [each for each in like if each.get(CONDITIONS_KEY) == row.get(CONDITIONS_KEY)]
        flagged = 1 + sum(map(_is_flagged, peers))
        yield WrongKernels(row, 2 * flagged < 1 + len(peers))


def _is_flagged(row: Row) -> bool:
    return _FLAG in (row.get("flags") or ())
