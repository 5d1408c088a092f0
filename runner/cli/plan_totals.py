"""The roofline's least time for each workload of a plan."""

from collections.abc import Iterator, Sequence

from runner.analysis.total_lines import several_n_text, total_text
from runner.analysis.totals import workload_totals
from runner.analysis.workload_rows import has_several_n, use_rows
from runner.cli.columns import count_column, key_column, print_findings, share_column, varies
from runner.cli.render import Column, print_json
from runner.cli.terminal import say
from runner.model.plan import DevicePlan, Plan
from runner.model.rows import Row, plan_row
from runner.model.workloads import SAVING_KINDS
from runner.planning.roofline import Roofline, roofline_by_name, roofline_of
from runner.words import counted

_MOST_LINES = 24
_MEANING = (
    "The roofline is the shortest time that a GPU's peak compute and memory bandwidth allow. With "
    "--arch, the peaks come from its data sheet. Real kernels take longer, and small ones several "
    "times longer."
)
#: The keys of a measured total that a plan has no use for.
_MEASURED_KEYS = (
    *("total_us", "roofline_fraction", "lost_us", "wins_most", "advice", "mode", "untimed"),
    *(f"{kind}_saves_us" for kind in SAVING_KINDS),
)


def roofline_rows(plan: Plan, archs: Sequence[str], keys: Sequence[str]) -> list[Row]:
    """Return the rows of ``plan --by``. ``archs`` are the names that ``--arch`` gave, if any."""
    rows = []
    models = {
        plans[0].device.model if not archs else index: plans
        for index, plans in plan.by_device.items()
    }
    for plans in models.values():
        device = plans[0].device
        name = archs[device.index].strip() if archs else ""
        roofline = roofline_by_name(device, name) if archs else roofline_of(device)
        # Like devices may share the cases among them.
        alike = [each for each in plan.devices if each.device.model == device.model]
        own = plans[:1] if archs and not plan.job.is_spread else alike
        results = [
            row
            for each in own
            if each.variant == plans[0].variant
            for row in _at_roofline(each, roofline, name)
        ]
        for workload in workload_totals(use_rows(results, plan.job.name), keys, lambda row: []):
            for total in workload.parts:
                row = {
                    key: value for key, value in total.as_row().items() if key not in _MEASURED_KEYS
                }
                row["unsupported"] = sum(not cost.row["is_supported"] for cost in total.costs)
                row["mixes_n"] = has_several_n([cost.row for cost in workload.whole.costs])
                rows.append(row)
    return rows


def _at_roofline(plan: DevicePlan, roofline: Roofline | None, name: str) -> Iterator[Row]:
    """Yield each case as the result of a kernel that reaches the roofline."""
    for planned in plan.cases:
        row = plan_row(planned, plan) | {"is_supported": planned.reason is None, "variant": None}
        if roofline:
            row["device_name"] = roofline.device.name
        elif name:
            row["device_name"] = name
        if least := roofline and roofline.least_us(planned.case.problem):
            time_us, limit = least
            row |= {"status": "ok", "time_us": time_us, "roofline_fraction": 1.0}
            row["peak_fraction"] = float(limit == "compute")
        yield row


def _least_text(row: Row) -> str:
    if row["roofline_us"] is None:
        return "unknown"
    return total_text(row["roofline_us"], row["complete"])


def print_rooflines(rows: Sequence[Row], keys: Sequence[str], output_format: str) -> None:
    """Print the rows of ``plan --by``."""
    if output_format == "json":
        print_json(list(rows))
        return

    def unsupported(row: Row) -> str:
        return f"{row['unsupported']} of {row['cases']} unsupported" if row["unsupported"] else ""

    columns = [key_column(key, key) for key in dict.fromkeys(("workload", "device_name", *keys))]
    columns += [count_column("calls", "calls"), Column("roofline", _least_text, right=True)]
    if varies(rows, "share") and list(keys) != ["workload"]:
        columns.append(share_column("share", "share"))
    columns += [key_column("limit", "limit"), Column("remarks", unsupported, optional=True)]
    print_findings(list(_notes(rows)), rows, columns, output_format)


def say_rooflines(rows: Sequence[Row]) -> None:
    """Say each workload's least time, below a plan's table of cases."""
    known = [row for row in rows if row["roofline_us"] is not None]
    for row in known[:_MOST_LINES]:
        text = f"{row['workload']} on {row['device_name']}: the roofline is {_least_text(row)}"
        text += f", mostly limited by {row['limit']}"
        if row["unsupported"]:
            text += f"; {row['unsupported']} of its {counted(row['cases'], 'case')} cannot run"
        say(text)
    if len(known) > _MOST_LINES:
        say(f"plan --by workload lists all {len(known):,} workloads.")
    for line in _notes(rows):
        say(line)


def _notes(rows: Sequence[Row]) -> Iterator[str]:
    if lacking := sorted({row["device_name"] for row in rows if not row["complete"]}):
        yield (
            f"For {', '.join(lacking)}, the peak speed of some of these precisions is not known, "
            "so the roofline leaves those cases out."
        )
    if mixed := next((row["workload"] for row in rows if row["mixes_n"]), None):
        yield several_n_text(mixed)
    if any(row["roofline_us"] for row in rows):
        yield _MEANING
