"""The figures of the charts of speed, and of one model or backend against another."""

import math

from runner.analysis.by_problem import Totals, flops_of
from runner.analysis.comparison import Comparison
from runner.analysis.grouping import grouped
from runner.analysis.names import case_namer, model_name
from runner.analysis.series import Series, middle_of, model_of, peer_key
from runner.analysis.summaries import comparison_lines
from runner.model.naming import problem_name
from runner.model.rows import Row
from runner.report.packing import LONGEST_TEXT, short

MOST_POINTS = 5_000
MOST_PROBLEMS = 1_000


def speed_data(latest: list[Series]) -> list[Row]:
    """Return each model's peaks, and a point for each case from the model's middle device.

    A point is [name, precision, backend and variant, operations, TFLOPS, GB/s].
    """
    timed = (series for series in latest if series.ok and (series.row["tflops"] or 0) > 0)
    models = grouped(timed, lambda series: model_of(series.row))
    speeds = []
    for members in models.values():
        middles = [middle_of(peers).row for peers in grouped(members, peer_key).values()]
        middles = middles[:: math.ceil(len(middles) * len(models) / MOST_POINTS)]
        name, first = case_namer(middles), members[0]
        peaks: dict[str, float | None] = {}
        for row in middles:
            if (row["peak_fraction"] or 0) > 0:
                peak = short(row["tflops"] / row["peak_fraction"])
                peaks[row["precision"]] = max(peak or 0, peaks.get(row["precision"]) or 0)
        points = [
            [name(row), row["precision"], _series_name(row)]
            + [short(value) for value in (flops_of(row), row["tflops"], row["gbps"])]
            for row in middles
        ]
        bandwidth = first.run.peak_gbps.get(first.row["device_name"]) if first.run else None
        speeds.append(
            {"model": model_name(first.row), "peaks": peaks, "gbps": bandwidth, "points": points}
        )
    return speeds


def _series_name(row: Row) -> str:
    return " ".join(filter(None, (row["backend"], row.get("variant"))))


def match_data(match: Comparison) -> Row:
    """Return both sides' times. A problem is [name, calls, base us, new us, ratio, note]."""
    assert isinstance(match.overall, Totals)

    def total_us(case: Row) -> float:
        return float(case["calls"] * max(case["base_time_us"] or 0, case["new_time_us"] or 0))

    problems = []
    for case in sorted(match.cases, key=total_us, reverse=True)[:MOST_PROBLEMS]:
        name = problem_name(case)
        if case["label"]:
            name += f" ({case['label']})"
        figures = [short(case[key]) for key in ("base_time_us", "new_time_us", "ratio")]
        note = case["reason"] or f"{case['base_backend']} / {case['new_backend']}"
        problems.append([name, case["calls"], *figures, note[:LONGEST_TEXT]])
    return {
        "base": match.overall.base,
        "new": match.overall.new,
        "model": model_name(match.cases[0]),
        "lines": comparison_lines(match),
        "problems": problems,
        "count": len(match.cases),
    }
