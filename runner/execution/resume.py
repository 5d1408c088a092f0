"""What is left of a run, worked out from its log alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

from runner.errors import CannotRunError, InputError
from runner.execution.job_record import difference
from runner.logs.provenance import host_name, variants_of
from runner.logs.read import Log
from runner.model.plan import DevicePlan, Plan, PlannedCase
from runner.model.rows import Row
from runner.model.settings import short_hash

#: A case that was alone on its device this often when the whole run vanished is given up.
MOST_STRIKES = 3

#: A device's index and a case's index, which together name one result of a run.
CaseKey = tuple[int, int]


def key_of(row: Row) -> CaseKey:
    return row["device"], row["case_index"]


def ranges_of(indexes: Iterable[int]) -> list[list[int]]:
    """Return sorted indexes as pairs of first and last: 0, 1, 2, 5 as [0, 2] and [5, 5]."""
    ranges: list[list[int]] = []
    for index in indexes:
        if ranges and ranges[-1][1] == index - 1:
            ranges[-1][1] = index
        else:
            ranges.append([index, index])
    return ranges


def in_order(plans: Iterable[DevicePlan]) -> list[PlannedCase]:
    """Return the cases of one device's plans, one for each variant, by index."""
    return sorted((case for each in plans for case in each.cases), key=attrgetter("index"))


def plan_hash(cases: Iterable[PlannedCase]) -> str:
    """Return a hash of one device's cases, in their order.

    A result is known by its index, and other libraries can put another case at that index.
    """
    return short_hash(" ".join(planned.case.id for planned in cases))


def require_same_job(log: Log, job: Row, shard: tuple[int, int] | None) -> None:
    """Raise InputError unless the log's run had this job record and this shard."""
    needed = ("planned", "plan_hashes")
    if not log.starts or not all(isinstance(log.starts[0].get(key), dict) for key in needed):
        raise InputError(f"{log.path} does not say what its run planned, so it cannot be resumed.")
    start = log.starts[0]
    then, now = (start.get("shard"), start.get("shards")), shard or (None, None)
    changed = difference(start.get("job") or {}, job)
    if then != now:
        texts = [f"{index}/{count}" if count else "not given" for index, count in (then, now)]
        changed = f"--shard was {texts[0]} and is now {texts[1]}"
    if changed:
        raise InputError(
            f"{log.path} was started with another job: {changed}. "
            "Undo that change, or start a new log."
        )


def as_first_planned(log: Log, whole: Plan) -> Plan:
    """Return the plan in which each device has the cases that the first attempt gave it.

    ``whole`` gives every device every case. Raises CannotRunError if they are other cases here.
    """
    start = log.starts[0]
    kinds = {device.get("index"): device.get("kind") for device in start.get("devices", [])}
    plans: list[DevicePlan] = []
    warnings = list(whole.warnings)
    for index, own in whole.by_device.items():
        device = own[0].device
        if str(index) not in start["planned"]:
            warnings.append(f"{device} was not part of this run, and stays idle")
            continue
        wanted = {i for first, last in start["planned"][str(index)] for i in range(first, last + 1)}
        kept = [
            replace(plan, cases=tuple(each for each in plan.cases if each.index in wanted))
            for plan in own
        ]
        same = start["plan_hashes"].get(str(index)) == plan_hash(in_order(kept))
        if kinds.get(index) != device.kind or not same:
            raise CannotRunError(
                f"{log.path} cannot be resumed here: on {device} the job has other cases than "
                "where it began. Resume on a machine with such devices and libraries, or start a "
                "new log."
            )
        plans += kept
    for gone in sorted(start["planned"].keys() - {str(plan.device.index) for plan in plans}):
        warnings.append(f"device {gone} is no longer here, so its remaining cases stay missing")
    return replace(whole, devices=tuple(plans), warnings=tuple(warnings))


def changes_since(start: Row, plans: Iterable[DevicePlan]) -> list[str]:
    """Return a line for each way in which this machine differs from that of a ``run_start``."""
    changes = []
    if start["host"] != host_name():
        changes.append(f"host: {start['host']} to {host_name()}")
    before = {device.get("index"): device for device in start.get("devices", [])}
    for plan in plans:
        device, old = plan.device, before.get(plan.device.index, {})
        for key in ("arch", "name", "uuid", "bus_id"):
            if old.get(key) != getattr(device, key):
                changes.append(
                    f"device {device.index} {key}: {old.get(key)} to {getattr(device, key)}"
                )
        old_libraries = variants_of(start).get(plan.variant or "", old).get("libraries", {})
        whose = f" of variant {plan.variant}" if plan.variant else ""
        for name in old_libraries | device.libraries:
            earlier, now = old_libraries.get(name, "absent"), device.libraries.get(name, "absent")
            if earlier != now:
                changes.append(f"{name}{whose}: {earlier} to {now}")
    return list(dict.fromkeys(changes))


def strikes(log: Log) -> dict[CaseKey, int]:
    """Return the cases that were running when an attempt vanished, each with its strikes.

    A case gets a strike each time that it was then alone in its block. An attempt that closed its
    log was stopped from outside, and counts against no case.
    """
    counts: Counter[CaseKey] = Counter()
    # For each device: whether its latest block held a single case, and the cases left of it.
    running: dict[int, tuple[bool, set[int]]] = {}
    # A run_start is added at the end, so that the last attempt is counted too.
    for record in [*log.records, {"event": "run_start"}]:
        event, device = record["event"], record.get("device", 0)
        if event == "block_start":
            running[device] = len(record["case_indexes"]) == 1, set(record["case_indexes"])
        elif event == "result" and device in running:
            running[device][1].discard(record["case_index"])
        elif event == "run_start":
            for device, (alone, indexes) in running.items():
                counts.update({(device, index): 1 if alone else 0 for index in indexes})
        if event in ("run_start", "run_end"):
            running = {}
    return dict(counts)


def lost_wrong_results(log: Log) -> list[Row]:
    """Return a result for each hold that had a wrong call and then vanished with its attempt.

    Each keeps its own host. Run again, or on another node, the case might pass.
    """
    done, lost = set(map(key_of, log.results)), {}
    for record in log.records:
        row = record.get("result") if record["event"] == "wrong_call" else None
        is_whole = isinstance(row, dict) and {"device", "case_index", "status"} <= row.keys()
        if row and is_whole and key_of(row) not in done:
            lost[key_of(row)] = row | {"host": record["host"]}
    return list(lost.values())
