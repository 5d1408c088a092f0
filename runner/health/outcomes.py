"""What one round's results say of each GPU, apart from its speed and its output bits."""

from collections.abc import Iterator, Sequence

from runner.analysis.check_kernels import wrong_check_kernels
from runner.health.one_round import Round
from runner.health.verdict import Observation
from runner.model.backends import BACKENDS, is_function
from runner.model.device import DeviceInfo
from runner.model.naming import case_name
from runner.model.outcomes import FAILURES, outcome_text
from runner.model.rows import Row
from runner.words import abbreviated, counted


def rows_of(done: Round, gpu: DeviceInfo) -> list[Row]:
    return [row for row in list(done.recorder.rows) if row["device"] == gpu.index]


def failures(done: Round, gpu: DeviceInfo) -> Iterator[Observation]:
    """Yield a GPU's wrong results, and its crash or hang, or else that it was in use.

    A neighbour can starve a worker of time or memory. It cannot make a product wrong.
    """
    rows = [row for row in rows_of(done, gpu) if not is_function(row["backend"])]
    for row in rows_of(done, gpu):
        if is_function(row["backend"]) and row["status"] in FAILURES:
            # The fault may be in the user's code, so the node is neither fit nor unfit.
            detail = f"{case_name(row)} {outcome_text(row)}"
            yield Observation(
                "cannot_run", f"has no verdict, since {row['backend']} failed", detail, gpu
            )
            break
    if wrong := [row for row in rows if row["status"] == "wrong"]:
        kinds = list(dict.fromkeys(row["precision"] for row in wrong))
        detail = f"in {case_name(wrong[0])}, {wrong[0]['reason']}"
        yield Observation("wrong", f"wrong results in {abbreviated(kinds, 3)}", detail, gpu)
    failed = [row for row in rows if row["status"] in FAILURES and row["status"] != "wrong"]
    if busy := done.busy.get(gpu.index):
        yield busy
    elif lost := done.losses.get(gpu.index):
        yield _crash_or_hang(gpu, lost.status, f"outside any case, {lost}")
    elif failed:
        detail = f"{case_name(failed[0])} {outcome_text(failed[0])}"
        yield _crash_or_hang(gpu, failed[0]["status"], detail)


def _crash_or_hang(gpu: DeviceInfo, status: str, detail: str) -> Observation:
    if status == "timed_out":
        return Observation("hang", "does not answer", detail, gpu)
    briefs = {"crashed": "crashed the benchmark process", "not_run": "cannot start work"}
    return Observation("crash", briefs.get(status, "failed a call"), detail, gpu)


def wrong_kernels(done: Round) -> Iterator[Observation]:
    """Yield the GPUs on which our own check kernels gave wrong answers."""
    gpus = {gpu.index: gpu for gpu in done.gpus}
    brief = "wrong answers in the checking kernels"
    for found in wrong_check_kernels(done.recorder.rows):
        gpu = gpus[found.row["device"]]
        if found.is_fault:
            yield Observation("check_kernels", brief, "they are right on the other GPUs", gpu)
        else:
            detail = "no other GPU of its model ran them correctly"
            yield Observation("unconfirmed", f"{brief}, which may be the compiler", detail, gpu)


def omissions(done: Round, gpu: DeviceInfo, good_rows: Sequence[Row]) -> Iterator[Observation]:
    """Yield the cases that a GPU did not run. ``good_rows`` show which cases its model can."""
    rows = rows_of(done, gpu)
    skipped = [row for row in rows if row["status"] == "unsupported"]
    possible = {(row["case_id"], row.get("device_name"), row.get("library")) for row in good_rows}
    lost = [r for r in skipped if (r["case_id"], r["device_name"], r["library"]) in possible]
    if len(skipped) == len(rows):
        yield Observation("cannot_run", "ran no case", _first_reason(skipped), gpu)
    elif lost:
        brief = f"did not run {counted(len(lost), 'case')} that its model supports"
        yield Observation("cannot_run", brief, _first_reason(lost), gpu)
    elif skipped:
        brief = f"{counted(len(skipped), 'case')} unsupported"
        yield Observation("not_judged", brief, _first_reason(skipped), gpu)
    for each in done.plan.devices if done.plan else ():
        if each.device.index == gpu.index:
            for name, reason in (each.device.missing | each.device.without_kernels).items():
                if BACKENDS[name].automatic:
                    yield Observation("not_judged", f"{name} not usable", reason)


def _first_reason(rows: Sequence[Row]) -> str:
    return f"{case_name(rows[0])} {outcome_text(rows[0])}" if rows else ""


def strain(done: Round, gpu: DeviceInfo) -> Iterator[Observation]:
    """Yield what held a GPU's clock down, other than its power cap."""
    rows = rows_of(done, gpu)
    causes = {"thermal_slowdown": "slowed by heat", "hardware_slowdown": "in hardware slowdown"}
    for key, brief in causes.items():
        if count := sum(bool(row[key]) for row in rows):
            yield Observation("strained", brief, f"in {counted(count, 'case')}", gpu)
