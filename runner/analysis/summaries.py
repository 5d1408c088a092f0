"""Says what a comparison, a fleet or a trend comes to. The commands and the page share it."""

from collections.abc import Sequence
from statistics import median

from runner.analysis.names import (
    age_name,
    case_namer,
    device_name,
    model_name,
    natural,
    slower_by,
    time_name,
)
from runner.analysis.series import grouped, model_of
from runner.analysis.verdicts import REGRESSIONS
from runner.model.rows import Row
from runner.words import abbreviated, counted, percent


def comparison_lines(summary: Row) -> list[str]:
    """The verdict first."""
    lines = [f"INCOMPLETE: {gap}" for gap in summary["gaps"]]
    return lines + (
        _machine_lines(summary) if summary["mode"] == "problems" else _run_lines(summary)
    )


def _run_lines(summary: Row) -> list[str]:
    counts = summary["counts"]
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items() if count)
    slowed = any(shift["ratio"] > 1 for shift in summary["shifts"])
    if slowed or any(counts[verdict] for verdict in REGRESSIONS):
        verdict = "Regressions"
    elif summary["gaps"]:
        verdict = "No verdict"
    else:
        verdict = "Results under their floor" if summary["exit_code"] else "No regressions"
    lines = [f"{verdict}: {tally or 'no cases'}."]
    for shift in summary["shifts"]:
        how = f"{slower_by(shift['ratio'])} as a whole, over {counted(shift['cases'], 'case')}"
        lines.append("; ".join([f"{device_name(shift)} is {how}", *shift["changes"]]) + ".")
    if summary["pairs"]:
        lines.append(
            f"Median change in time {percent(summary['median_ratio'])} (ratio "
            f"{summary['median_ratio']:.4f}) over {counted(summary['pairs'], 'pair')}. "
            f"A typical case must change by {summary['detectable']:.1%} to count."
        )
    if summary["noise_known"]:
        lines.append(f"Run-to-run noise is from {counted(summary['base_nights'], 'base night')}.")
    elif summary["pairs"]:
        lines.append(
            "Run-to-run noise is unknown, so changes are only suspects. To confirm them, give "
            "three or more base runs, or use run --baseline."
        )
    return lines


def _machine_lines(summary: Row) -> list[str]:
    if not summary["pairs"]:
        return []
    base, new, counts = summary["base"], summary["new"], summary["counts"]
    return [
        f"{new} takes {summary['weighted_ratio']:.3g} times the time of {base}, weighted by calls: "
        f"{time_name(summary['new_total_us'])} against {time_name(summary['base_total_us'])}. "
        "This is GEMM time, not the speed of a model.",
        f"Geometric mean of the ratios {summary['geomean_ratio']:.3g}. {new} is faster on "
        f"{counts['faster']:,}, {base} on {counts['slower']:,}, "
        f"and {counts['same']:,} are within 3%.",
        f"Both sides ran {summary['pairs']:,} of {counted(sum(counts.values()), 'problem')}: "
        f"{summary['work_share']:.1%} of the work, in operations. "
        "A difference here is no regression.",
    ]


def age_line(summary: Row) -> str:
    if summary["newest_complete_run"] is None:
        return "No run is complete."
    return f"The newest complete run ended {age_name(summary['newest_complete_age_s'])} ago."


def fleet_lines(summary: Row) -> list[str]:
    lines = [f"INCOMPLETE: {gap}" for gap in summary["gaps"]]
    if summary["drain"]:
        lines.append(f"Drain: {abbreviated(summary['drain'], 64)}")
    elif not summary["findings"] and not summary["gaps"]:
        lines.append("Nothing stands out.")
    lines += [f"{found['kind'].capitalize()}: {found['text']}" for found in summary["findings"]]
    lines += [f"Remark: {remark['text']}" for remark in summary["remarks"]]
    if summary["night"]:
        lines.append(
            f"{counted(summary['devices'], 'device')} on {counted(summary['hosts'], 'host')}, from "
            f"{summary['night'][:16].replace('T', ' ')} UTC, with "
            f"{counted(summary['earlier_nights'], 'earlier night')}."
        )
    return [*lines, age_line(summary)]


def trend_events(summary: Row, changes: Sequence[Row]) -> list[Row]:
    """Changes as a person would tell them: one event for a whole device, or for all devices.

    Each has ``what``, ``where``, ``night``, ``kind``, ``ratio``, ``standing`` and ``changes``, and
    ``example``, one of the changes behind it. Newest first.
    """
    groups = grouped(summary["groups"], lambda g: (g["host"], g["device"], g["night"], g["kind"]))

    def told_by_group(change: Row) -> bool:
        names = ("all cases", f"{change['backend']} {change['precision']}")
        key = change["host"], change["device"], change["night"], change["kind"]
        return any(
            group["group"] in names and abs(change["ratio"] / group["ratio"] - 1) < 0.08
            for group in groups.get(key, ())
        )

    name = case_namer(changes)
    items = [(group["group"], group) for group in summary["groups"]]
    items += [(name(change), change) for change in changes if not told_by_group(change)]
    alike = grouped(
        items, lambda i: (i[0], model_of(i[1]), i[1]["night"], i[1]["kind"], i[1]["ratio"] > 1)
    )
    events = [_event(key[0], [row for _, row in members]) for key, members in alike.items()]
    return sorted(events, key=lambda event: (event["night"], event["ratio"]), reverse=True)


def _event(what: str, rows: list[Row]) -> Row:
    first = rows[0]
    places = sorted((device_name(row) for row in rows if row["host"]), key=natural)
    where = ", ".join(places) if len(places) < 3 else f"{len(places)} devices"
    return {
        "what": what,
        "where": where or model_name(first),
        "night": first["night"],
        "kind": first["kind"],
        "ratio": median(row["ratio"] for row in rows),
        "standing": any(row["standing"] for row in rows),
        "changes": [
            c for c in first["changes"] if 2 * sum(c in r["changes"] for r in rows) > len(rows)
        ],
        "example": first,
    }


def event_note(event: Row) -> str:
    undone = event["ratio"] > 1 and not event["standing"]
    return "; ".join(["since undone"] * undone + event["changes"])


def trend_lines(summary: Row, events: Sequence[Row]) -> list[str]:
    lines = [f"INCOMPLETE: {gap}" for gap in summary["gaps"]]
    standing = sum(event["standing"] for event in events)
    if events:
        lines.append(
            f"{counted(len(events), 'change')}; {counted(standing, 'slowdown')} still in effect."
        )
    elif summary["enough_nights"]:
        lines.append("No step and no drift. For the newest two nights, use compare.")
    else:
        lines.append("No verdict: a trend needs six nights of a case. Until then, use compare.")
    if summary["nights"]:
        lines.append(
            f"{counted(summary['results'], 'result')} in {counted(summary['nights'], 'night')}, "
            f"{summary['first_night'][:10]} to {summary['last_night'][:10]} (UTC)."
        )
    if summary["incomplete_earlier_runs"]:
        lines.append(f"Incomplete earlier runs: {summary['incomplete_earlier_runs']:,}.")
    return lines
