"""The figures that the page's script draws, as compact JSON of a bounded size."""

import math
import shlex
from collections.abc import Hashable
from typing import Any

from runner.analysis.by_problem import flops_of
from runner.analysis.compare import Comparison
from runner.analysis.detectors import peer_key
from runner.analysis.names import case_namer, device_name, model_name, natural
from runner.analysis.series import Series, grouped, model_of, place_of
from runner.analysis.summaries import comparison_lines
from runner.model.naming import problem_name
from runner.model.outcomes import is_finding, status_text
from runner.model.rows import Row
from runner.report.study import Study

#: What is left out beyond these is the least remarkable, and the page says so.
MOST_RESULTS = 40_000
MOST_CASES = 5_000
MOST_TRENDS = 600
MOST_PROBLEMS = 1_000


class _Numbering(dict[Hashable, int]):
    """Gives each distinct value a number, so that the page holds it once."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def _short(value: float | None, digits: int = 4) -> float | None:
    return None if value is None or not math.isfinite(value) else float(f"{value:.{digits}g}")


def page_data(study: Study) -> Row:
    return {
        **_results(study),
        "speeds": _speeds(study),
        "trends": _trends(study),
        "nights": [round(night.started) for night in study.trend.nights],
        "matches": [_match(match) for match in study.matches],
    }


def _results(study: Study) -> Row:
    """The newest night. A result is [device, case, status, us, TFLOPS, GB/s, share of the peak,
    time over its peers', time over earlier nights', verdict, log]."""
    fleet = study.fleet
    cases = study.comparison.cases if study.comparison else []
    judged = dict(zip(fleet.series, cases, strict=False))

    def remarkable(series: Series) -> float:
        ratios = fleet.ratios.get(series), judged.get(series, {}).get("ratio")
        return 100 * is_finding(series.row) + max(abs(math.log(ratio or 1)) for ratio in ratios)

    ranked = sorted(fleet.series, key=remarkable, reverse=True)
    chosen = set(list(dict.fromkeys(series.row["case_id"] for series in ranked))[:MOST_CASES])
    kept = set([series for series in ranked if series.row["case_id"] in chosen][:MOST_RESULTS])
    devices = sorted(fleet.devices, key=lambda device: natural(device_name(device)))
    place = {place_of(device): number for number, device in enumerate(devices)}
    name = case_namer(series.row for series in fleet.series)
    numbers, texts = _Numbering(), _Numbering()
    names, rows = {}, []
    for series in (series for series in fleet.series if series in kept):
        row, verdict = series.row, judged.get(series, {})
        key = row["case_id"], row["backend"]
        if key not in names:
            names[key] = [name(row), shlex.quote(row["case_id"])]
        figures = (row[key] for key in ("time_us", "tflops", "gbps", "peak_fraction"))
        rows.append(
            [
                *(place[place_of(row)], numbers[key], texts[status_text(row)[:1000]]),
                *map(_short, (*figures, fleet.ratios.get(series), verdict.get("ratio"))),
                texts[verdict.get("verdict") or ""],
                texts[shlex.quote(series.run.path if series.run else "")],
            ]
        )
    return {
        "devices": [_device(device) for device in devices],
        "cases": list(names.values()),
        "texts": list(texts),
        "results": rows,
        "resultCount": len(fleet.series),
    }


def _device(device: Row) -> Row:
    keys = ("cases", "wrong", "failed", "drain", "driver", "device_uuid")
    return {
        "name": device_name(device),
        "model": model_name(device),
        "gpu": None if device["arch"] == "cpu" else device["device"],
        "ratio": _short(device["ratio"]),
        "clock": _short(device["clock_mhz"]),
        **{key: device[key] for key in keys},
    }


def _speeds(study: Study) -> list[Row]:
    """For each model, a point for each case, from its middle device: [name, precision, backend,
    operations, TFLOPS, GB/s]."""
    timed = (s for s in study.latest if s.ok and (s.row["tflops"] or 0) > 0)
    models = grouped(timed, lambda series: model_of(series.row))
    speeds = []
    for members in models.values():
        middles = [
            sorted(peers, key=lambda peer: peer.row["time_us"])[len(peers) // 2].row
            for peers in grouped(members, peer_key).values()
        ]
        middles = middles[:: math.ceil(len(middles) * len(models) / MOST_CASES)]
        name, first = case_namer(middles), members[0]
        peaks: dict[str, float | None] = {}
        for row in middles:
            if (row["peak_fraction"] or 0) > 0:
                peak = _short(row["tflops"] / row["peak_fraction"])
                peaks[row["precision"]] = max(peak or 0, peaks.get(row["precision"]) or 0)
        points = [
            [name(row), row["precision"], row["backend"]]
            + [_short(value) for value in (flops_of(row), row["tflops"], row["gbps"])]
            for row in middles
        ]
        bandwidth = first.run.peak_gbps.get(first.row["device_name"]) if first.run else None
        speeds.append(
            {"model": model_name(first.row), "peaks": peaks, "gbps": bandwidth, "points": points}
        )
    return speeds


def _trends(study: Study) -> list[Row]:
    """Each case's median over the devices, with their range, and any one device that moved."""
    trend = study.trend
    peers = grouped(trend.series, peer_key)
    moved = grouped(trend.changes, lambda change: (model_of(change), change["case_id"]))
    name = case_namer(series.row for series in trend.medians)
    several = len({model_of(series.row) for series in trend.medians}) > 1

    def changes_of(series: Series) -> list[Row]:
        return moved.get((model_of(series.row), series.row["case_id"]), [])

    def weight(series: Series) -> tuple[bool, float]:
        """Standing slowdowns first. Tonight's own change is no step yet, and counts too."""
        changes = changes_of(series)
        *_, before_us, latest_us = series.times_us.values()
        ratios = [*(change["ratio"] for change in changes), latest_us / before_us]
        return any(c["standing"] for c in changes), sum(abs(math.log(each)) for each in ratios)

    lines = []
    medians = (series for series in trend.medians if len(series.times_us) > 1)
    for whole in sorted(medians, key=weight, reverse=True)[:MOST_TRENDS]:
        members, changes = peers[peer_key(whole)], changes_of(whole)
        spans = [
            [member.times_us[night] for member in members if night in member.times_us]
            for night in whole.times_us
        ]
        line: Row = {
            "name": name(whole.row) + f" on {model_name(whole.row)}" * several,
            "devices": len(members),
            "points": [
                [night, *map(_short, (time_us, min(span), max(span)))]
                for (night, time_us), span in zip(whole.times_us.items(), spans, strict=True)
            ],
            "marks": _marks(changes),
        }
        movers = [m for m in members if any(place_of(c) == place_of(m.row) for c in changes[:1])]
        if movers and 2 * len(changes) < len(members):
            points = [[night, _short(time_us)] for night, time_us in movers[0].times_us.items()]
            line["mover"] = {"name": device_name(movers[0].row), "points": points}
        lines.append(line)
    return lines


def _marks(changes: list[Row]) -> list[list[Any]]:
    """[night, ratio, what else changed] for the steps that most devices took."""
    nights = grouped((c for c in changes if c["kind"] == "step"), lambda change: change["night"])
    return [
        [night, _short(members[len(members) // 2]["ratio"]), "; ".join(members[0]["changes"])[:300]]
        for night, members in sorted(nights.items(), key=lambda item: -len(item[1]))[:4]
    ]


def _match(match: Comparison) -> Row:
    """A problem is [name, calls, base us, new us, ratio, note]. The heaviest come first."""

    def heaviest(case: Row) -> float:
        return float(-case["calls"] * max(case["base_time_us"] or 0, case["new_time_us"] or 0))

    problems = [
        [
            problem_name(case) + (f" ({case['label']})" if case["label"] else ""),
            case["calls"],
            *(_short(case[key]) for key in ("base_time_us", "new_time_us", "ratio")),
            (case["reason"] or f"{case['base_backend']} / {case['new_backend']}")[:1000],
        ]
        for case in sorted(match.cases, key=heaviest)[:MOST_PROBLEMS]
    ]
    summary = match.summary
    return {
        **{key: summary[key] for key in ("base", "new")},
        "model": model_name(match.cases[0]),
        "lines": comparison_lines(summary),
        "problems": problems,
        "count": len(match.cases),
    }
