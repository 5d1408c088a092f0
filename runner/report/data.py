"""The figures that the page's script draws, as compact JSON of a bounded size."""

import math
import shlex
from collections.abc import Hashable
from typing import Any, NamedTuple

from runner.analysis.assessment import Assessment
from runner.analysis.by_problem import Totals, flops_of
from runner.analysis.comparison import Comparison
from runner.analysis.evidence import DeviceScore
from runner.analysis.names import case_namer, device_name, model_name, natural
from runner.analysis.series import Series, grouped, middle_of, model_of, peer_key, place_of
from runner.analysis.summaries import comparison_lines
from runner.analysis.trend import Trend
from runner.analysis.trend_events import TrendChange
from runner.logs.runs import timestamp_of
from runner.model.naming import problem_name
from runner.model.outcomes import is_bad_result, status_text
from runner.model.rows import Row

#: What is left out beyond these is the least remarkable, and the page says so.
MOST_RESULTS = 40_000
MOST_CASES = 5_000
MOST_TRENDS = 600
MOST_PROBLEMS = 1_000
_LONGEST_TEXT = 1000


class _Result(NamedTuple):
    """One result. It is sent as a list, and the script gives it these fields' names again."""

    #: Places in the data's ``devices``, ``cases`` and ``texts``.
    device_number: int
    case_number: int
    status_number: int
    time: float | None
    tflops: float | None
    gbps: float | None
    peak: float | None
    #: Its time over that of its peers, and over that of earlier nights.
    over_peers: float | None
    over_earlier: float | None
    #: Places in ``texts``.
    verdict_number: int
    log_number: int
    #: 1 unless it is ok or unsupported.
    failed: int
    calls_checked: int | None
    calls_wrong: int | None


class _Numbering(dict[Hashable, int]):
    """A number for each distinct value, so that the page holds the value once."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def _short(value: float | None) -> float | None:
    """Return the value to four digits, or None if JSON cannot hold it."""
    return None if value is None or not math.isfinite(value) else float(f"{value:.4g}")


def page_data(assessment: Assessment) -> Row:
    """Return what the script knows as ``data``."""
    return {
        **_results(assessment),
        "speeds": _speeds(assessment.latest),
        "trends": _trends(assessment.trend),
        "nights": [round(night.started) for night in assessment.trend.nights],
        "matches": [_match(match) for match in assessment.matches],
    }


def _results(assessment: Assessment) -> Row:
    """Return the newest night's devices, cases and results."""
    evidence, comparison = assessment.fleet.evidence, assessment.comparison
    verdicts = {case.series: case for case in comparison.verdicts} if comparison else {}
    over_earlier = {series: case.ratio for series, case in verdicts.items()}

    def interest(series: Series) -> tuple[bool, float]:
        ratios = evidence.ratios.get(series), over_earlier.get(series)
        return is_bad_result(series.row), max(abs(math.log(ratio or 1)) for ratio in ratios)

    ranked = sorted(evidence.series, key=interest, reverse=True)
    chosen = set(list(dict.fromkeys(series.row["case_id"] for series in ranked))[:MOST_CASES])
    kept = set([series for series in ranked if series.row["case_id"] in chosen][:MOST_RESULTS])
    devices = sorted(evidence.devices, key=lambda device: natural(device.name))
    device_numbers = {place_of(device.row): number for number, device in enumerate(devices)}
    name = case_namer(series.row for series in evidence.series)
    case_numbers, texts = _Numbering(), _Numbering()
    cases, results = {}, []
    for series in evidence.series:
        if series not in kept:
            continue
        row = series.row
        key = row["case_id"], row["backend"]
        if key not in cases:
            cases[key] = [name(row), shlex.quote(row["case_id"])]
        result = _Result(
            device_number=device_numbers[series.place],
            case_number=case_numbers[key],
            status_number=texts[status_text(row)[:_LONGEST_TEXT]],
            time=_short(row["time_us"]),
            tflops=_short(row["tflops"]),
            gbps=_short(row["gbps"]),
            peak=_short(row["peak_fraction"]),
            over_peers=_short(evidence.ratios.get(series)),
            over_earlier=_short(over_earlier.get(series)),
            verdict_number=texts[verdicts[series].verdict if series in verdicts else ""],
            log_number=texts[shlex.quote(series.log or "")],
            failed=int(row["status"] not in ("ok", "unsupported")),
            calls_checked=row["calls_checked"],
            calls_wrong=row["calls_wrong"],
        )
        results.append(result)
    return {
        "devices": [_device(device, device.name in assessment.fleet.drain) for device in devices],
        "cases": list(cases.values()),
        "texts": list(texts),
        "resultKeys": _Result._fields,
        "results": results,
        "resultCount": len(evidence.series),
    }


def _device(device: DeviceScore, drain: bool) -> Row:
    row = device.row
    return {
        "name": device.name,
        "model": model_name(row),
        "gpu": None if row["arch"] == "cpu" else row["device"],
        "ratio": _short(device.ratio),
        "clock": _short(device.clock_mhz),
        "power_limit": _short(device.power_limit_w),
        "held_by": ", ".join(f"{flag} in {n:,}" for flag, n in device.throttle_causes.items()),
        "cases": device.cases,
        "wrong": device.wrong,
        "failed": device.failed,
        "drain": drain,
        "driver": row["driver"],
        "device_uuid": row["device_uuid"],
    }


def _speeds(latest: list[Series]) -> list[Row]:
    """Return each model's peaks, and a point for each case from the model's middle device.

    A point is [name, precision, backend, operations, TFLOPS, GB/s].
    """
    timed = (series for series in latest if series.ok and (series.row["tflops"] or 0) > 0)
    models = grouped(timed, lambda series: model_of(series.row))
    speeds = []
    for members in models.values():
        middles = [middle_of(peers).row for peers in grouped(members, peer_key).values()]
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


def _trends(trend: Trend) -> list[Row]:
    """Return a line for each case that has several nights, those that changed most first."""
    peers = grouped(trend.series, peer_key)
    moved = grouped(trend.changes, lambda change: (model_of(change.row), change.row["case_id"]))
    name = case_namer(series.row for series in trend.medians)
    has_several_models = len({model_of(series.row) for series in trend.medians}) > 1

    def changes_of(series: Series) -> list[TrendChange]:
        return moved.get((model_of(series.row), series.row["case_id"]), [])

    def interest(series: Series) -> tuple[bool, float]:
        changes = changes_of(series)
        # Tonight's own change is no step yet, and counts too.
        *_, before_us, latest_us = series.times_us.values()
        ratios = [*(change.ratio for change in changes), latest_us / before_us]
        return any(c.standing for c in changes), sum(abs(math.log(each)) for each in ratios)

    lines = []
    medians = (series for series in trend.medians if len(series.times_us) > 1)
    for whole in sorted(medians, key=interest, reverse=True)[:MOST_TRENDS]:
        title = name(whole.row)
        if has_several_models:
            title += f" on {model_name(whole.row)}"
        lines.append({"name": title, **_line(whole, peers[peer_key(whole)], changes_of(whole))})
    return lines


def _line(whole: Series, members: list[Series], changes: list[TrendChange]) -> Row:
    """Return a case's median over the devices, with their range, and any one device that moved."""
    points = []
    for night, time_us in whole.times_us.items():
        times = [member.times_us[night] for member in members if night in member.times_us]
        points.append([night, _short(time_us), _short(min(times)), _short(max(times))])
    line: Row = {"devices": len(members), "points": points, "marks": _marks(changes)}
    if 0 < len(changes) < len(members) / 2:
        mover = next((each for each in members if each.place == place_of(changes[0].row)), None)
        if mover:
            points = [[night, _short(time_us)] for night, time_us in mover.times_us.items()]
            line["mover"] = {"name": device_name(mover.row), "points": points}
    return line


def _marks(changes: list[TrendChange]) -> list[list[Any]]:
    """Return [night, ratio, what else changed] for the steps that most devices took."""
    nights = grouped((c for c in changes if c.kind == "step"), lambda change: change.night)
    marks = []
    for night, steps in sorted(nights.items(), key=lambda item: -len(item[1]))[:4]:
        causes = "; ".join(map(str, steps[0].changes))
        marks.append([timestamp_of(night), _short(steps[len(steps) // 2].ratio), causes[:300]])
    return marks


def _match(match: Comparison) -> Row:
    """Return both sides' times. A problem is [name, calls, base us, new us, ratio, note]."""
    assert isinstance(match.overall, Totals)

    def total_us(case: Row) -> float:
        return float(case["calls"] * max(case["base_time_us"] or 0, case["new_time_us"] or 0))

    problems = []
    for case in sorted(match.cases, key=total_us, reverse=True)[:MOST_PROBLEMS]:
        name = problem_name(case)
        if case["label"]:
            name += f" ({case['label']})"
        figures = [_short(case[key]) for key in ("base_time_us", "new_time_us", "ratio")]
        note = case["reason"] or f"{case['base_backend']} / {case['new_backend']}"
        problems.append([name, case["calls"], *figures, note[:_LONGEST_TEXT]])
    return {
        "base": match.overall.base,
        "new": match.overall.new,
        "model": model_name(match.cases[0]),
        "lines": comparison_lines(match),
        "problems": problems,
        "count": len(match.cases),
    }
