"""What is left of a run, worked out from its log alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from runner.errors import CannotRunError, InputError
from runner.execution.job_record import difference
from runner.logs.provenance import host_name
from runner.logs.read import Log
from runner.model.plan import DevicePlan, Plan, PlannedCase
from runner.model.rows import Row
from runner.model.settings import short_hash

#: A case that was alone on its device this often when the whole run vanished is given up.
MOST_STRIKES = 3

#: A device's index and a case's.
Key = tuple[int, int]


def key_of(row: Row) -> Key:
    return row["device"], row["case_index"]


def ranges_of(indexes: Iterable[int]) -> list[list[int]]:
    """Sorted indexes as pairs of first and last."""
    ranges: list[list[int]] = []
    for index in indexes:
        if ranges and ranges[-1][1] == index - 1:
            ranges[-1][1] = index
        else:
            ranges.append([index, index])
    return ranges


def plan_hash(cases: Iterable[PlannedCase]) -> str:
    """Results are known by their place, and other libraries can put other cases there."""
    return short_hash(" ".join(planned.case.id for planned in cases))


def require_same_job(log: Log, job: Row, shard: tuple[int, int] | None) -> None:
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
    """``whole`` gives every device every case. Each keeps what the first attempt gave it."""
    start = log.starts[0]
    kinds = {device.get("index"): device.get("kind") for device in start.get("devices", [])}
    plans, warnings = [], list(whole.warnings)
    for plan in whole.devices:
        slot = plan.device.index
        if str(slot) not in start["planned"]:
            warnings.append(f"{plan.device} was not part of this run, and stays idle")
            continue
        wanted = {i for first, last in start["planned"][str(slot)] for i in range(first, last + 1)}
        cases = tuple(planned for planned in plan.cases if planned.index in wanted)
        same = start["plan_hashes"].get(str(slot)) == plan_hash(cases)
        if kinds.get(slot) != plan.device.kind or not same:
            raise CannotRunError(
                f"{log.path} cannot go on here: on {plan.device} the job has other cases than "
                "where it began. Resume on a machine with such devices and libraries, or start a "
                "new log."
            )
        plans.append(replace(plan, cases=cases))
    for gone in sorted(start["planned"].keys() - {str(plan.device.index) for plan in plans}):
        warnings.append(f"device {gone} is no longer here, so its remaining cases stay missing")
    return replace(whole, devices=tuple(plans), warnings=tuple(warnings))


def changes_since(start: Row, plans: Iterable[DevicePlan]) -> list[str]:
    """How this machine differs from the last attempt's."""
    changes = [f"host: {start['host']} to {host_name()}"] * (start["host"] != host_name())
    before = {device.get("index"): device for device in start.get("devices", [])}
    for device in (plan.device for plan in plans):
        old = before.get(device.index, {})
        for key in ("arch", "name", "uuid", "bus_id"):
            if old.get(key) != getattr(device, key):
                changes.append(
                    f"device {device.index} {key}: {old.get(key)} to {getattr(device, key)}"
                )
        sides = old.get("libraries", {}), device.libraries
        for name in sides[0] | sides[1]:
            earlier, now = (side.get(name, "absent") for side in sides)
            changes += [f"{name}: {earlier} to {now}"] * (earlier != now)
    return list(dict.fromkeys(changes))


def strikes(log: Log) -> dict[Key, int]:
    """The cases in flight whenever the run vanished, each with how often it was then alone.

    An attempt that closed its log was stopped from outside, and counts against no case.
    """
    counts: Counter[Key] = Counter()
    flying: dict[int, tuple[bool, set[int]]] = {}
    for record in [*log.records, {"event": "run_start"}]:
        event, device = record["event"], record.get("device", 0)
        if event == "block_start":
            flying[device] = len(record["case_indexes"]) == 1, set(record["case_indexes"])
        elif event == "result" and device in flying:
            flying[device][1].discard(record["case_index"])
        elif event == "run_start":
            for device, (alone, indexes) in flying.items():
                counts.update({(device, index): int(alone) for index in indexes})
        if event in ("run_start", "run_end"):
            flying = {}
    return dict(counts)
