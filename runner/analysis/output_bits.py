"""The rule that like devices, with the same library, kernel and data, give the same bits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from runner.analysis.grouping import grouped
from runner.analysis.series import Place, model_of, place_of
from runner.analysis.store.conditions import CONDITIONS_KEY
from runner.model.backends import is_function
from runner.model.rows import Row

#: With the model of device, these make two results one computation.
_COMPUTATION_KEYS = (
    *("case_id", "variant", "timer", "backend", "library", "algorithm", "kernel", "n_batch"),
    *("grouping", "scale_layout"),
    *("compute_partition", "memory_partition", "must_repeat", "input_digest", CONDITIONS_KEY),
)
#: So many calls without a changed bit show that a kernel does repeat on healthy devices.
_MANY_CALLS = 100
#: A device is blamed for varying if chance would single it out less often than this.
_BY_CHANCE = 0.001


class Pattern(Enum):
    """How the results of one computation disagree."""

    #: One device has bits of its own, and its peers agree.
    ODD = auto()
    #: One device's calls vary, and its peers' do not.
    VARIES = auto()
    #: The devices disagree, and nothing says which are right.
    SPLIT = auto()


@dataclass(frozen=True, slots=True)
class Disagreement:
    """Results of one computation that should have had the same bits."""

    pattern: Pattern
    #: The result of the device that stands out. Of a split, all outside the largest group.
    rows: list[Row]
    #: The results that those were compared with.
    peers: list[Row]
    #: False where a healthy kernel that does not repeat could explain it.
    is_fault: bool


def disagreements(rows: Iterable[Row], known_good: Iterable[Row] = ()) -> Iterator[Disagreement]:
    """Yield how these results disagree in their output bits, with each other or ``known_good``.

    Known-good results are never blamed, and one of them is enough to vouch for a digest. Rows from
    more than one run need their ``CONDITIONS_KEY``, or another seed would look like a fault.
    """
    trusted = computations(known_good)
    for key, own in computations(rows).items():
        yield from _among(own, trusted.get(key, []))


def computations(rows: Iterable[Row]) -> dict[tuple[object, ...], list[Row]]:
    """Return the results whose bits can be compared, grouped by what they computed."""
    return grouped(filter(_is_comparable, rows), _computation)


def differences(row: Row, other: Row, conditions: Mapping[str, Row]) -> list[str]:
    """Return the names of what makes two results of one case two computations.

    ``conditions`` says what their ``CONDITIONS_KEY`` stands for.
    """
    keys = [key for key in _COMPUTATION_KEYS if key != CONDITIONS_KEY]
    ours, theirs = (
        conditions.get(each[CONDITIONS_KEY], {}) | {key: each.get(key) for key in keys}
        for each in (row, other)
    )
    return [name for name in ours | theirs if str(ours.get(name)) != str(theirs.get(name))]


def _is_comparable(row: Row) -> bool:
    if is_function(row.get("backend")):  # It may choose another kernel on each device, unseen.
        return False
    if row.get("atomics") and not row.get("must_repeat"):
        return False
    return row["status"] == "ok" and bool(row.get("digest"))


def _computation(row: Row) -> tuple[object, ...]:
    # As text, since a solution index is a number in a log and text in the cache.
    values = (str(row.get(key)) for key in _COMPUTATION_KEYS)
    return model_of(row), *values


def _among(rows: list[Row], trusted: list[Row]) -> Iterator[Disagreement]:
    """Yield the disagreements within one computation."""
    if any(row.get("calls_varied") for row in trusted):
        return
    varying = [row for row in rows if row.get("calls_varied")]
    steady = [row for row in rows if not row.get("calls_varied")]
    if varying:
        found = list(_varying_devices(varying, steady + trusted))
        yield from found
        # The others' digests still count, if the variation is a device's and not the kernel's.
        if not any(each.is_fault for each in found):
            return
    yield from _other_digests(steady, trusted)


def _varying_devices(varying: list[Row], steady: list[Row]) -> Iterator[Disagreement]:
    """Yield the devices whose calls vary, unless enough do to show that the kernel is the cause."""
    if not steady:
        return
    own_calls, peer_calls = _total(varying, "calls_checked"), _total(steady, "calls_checked")
    # If the kernel varied alike everywhere, each varied call would fall on them by their share.
    share = own_calls / max(own_calls + peer_calls, 1)
    is_clear = peer_calls >= _MANY_CALLS and share ** _total(varying, "calls_varied") < _BY_CHANCE
    if len(_places(varying)) == 1:
        # Another process changes the order in which a kernel's blocks finish.
        is_shared = any(row.get("other_processes") for row in varying)
        yield Disagreement(Pattern.VARIES, varying[:1], steady, is_clear and not is_shared)
    elif is_clear and len(_places(steady)) >= 3 * len(_places(varying)):
        for row in varying:
            yield Disagreement(Pattern.VARIES, [row], steady, is_fault=False)


def _other_digests(rows: list[Row], trusted: list[Row]) -> Iterator[Disagreement]:
    """Yield the devices whose digests differ, among results that were not seen to vary."""
    vouched = {row["digest"] for row in trusted}
    if all(row["digest"] in vouched for row in rows):
        return
    groups = grouped([*trusted, *rows], lambda row: row["digest"])
    # Two faulty devices would hardly give the same wrong bits, so two that agree are not blamed.
    agreed = {
        digest: group
        for digest, group in groups.items()
        if digest in vouched or len(_places(group)) > 1
    }
    must_repeat = bool(rows[0].get("must_repeat"))
    sound = [row for group in agreed.values() for row in group]
    lone = [row for row in rows if row["digest"] not in agreed]
    # Without a promise, only a majority that also repeated from call to call shows a fault.
    is_majority = len(agreed) == 1 and len(sound) > len(lone)
    repeats = is_majority and _total(sound, "calls_checked") >= _MANY_CALLS
    if agreed:
        for row in lone:
            yield Disagreement(Pattern.ODD, [row], sound, is_fault=must_repeat or repeats)
    rivals = agreed or groups
    if len(rivals) > 1:
        largest, *others = sorted(
            rivals, key=lambda digest: (digest not in vouched, -len(rivals[digest]))
        )
        if unvouched := [
            row for digest in others if digest not in vouched for row in rivals[digest]
        ]:
            yield Disagreement(Pattern.SPLIT, unvouched, rivals[largest], is_fault=must_repeat)


def _places(rows: Sequence[Row]) -> set[Place]:
    return {place_of(row) for row in rows}


def _total(rows: Sequence[Row], key: str) -> int:
    return sum(max(row.get(key) or 0, 0) for row in rows)
