"""``fleet``: which devices stand out tonight, whether it is hardware or software, who is silent."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from runner import stats
from runner.analysis import detectors
from runner.analysis.names import age_name, device_name, model_name, natural
from runner.analysis.nights import Night, night_gaps, recent, split_newest
from runner.analysis.series import Place, Series, grouped, model_of, place_of
from runner.analysis.store.history import History
from runner.errors import ExitCode
from runner.logs.runs import timestamp_of
from runner.model.outcomes import FAILURES
from runner.model.rows import Row
from runner.words import counted

#: With fewer like devices than this, nothing says which of them is the odd one.
FEWEST_DEVICES = 3


@dataclass(frozen=True, slots=True)
class Fleet:
    summary: Row
    devices: list[Row]
    exit_code: ExitCode
    #: The newest night's results and, for those that have peers, their time over the median's.
    series: list[Series]
    ratios: dict[Series, float]
    #: The earlier nights' results.
    past: list[Series]


def assess_fleet(history: History, max_age_s: float | None = None) -> Fleet:
    """Judge the newest night. The earlier ones say what is usual, and who should be there."""
    earlier, tonight = split_newest(history.nights) if history.nights else ([], Night((), (), 0))
    earlier = recent(earlier)
    series = history.series([tonight])
    past = history.series(earlier)
    ratios = _ratios(series)
    devices = _devices(series, ratios)
    findings = [
        *detectors.slow_devices(devices),
        *detectors.failures(series),
        *detectors.no_longer_supported(past, series),
        *detectors.new_fallbacks(past, series),
        *detectors.slow_everywhere(past, series),
        *detectors.confirmed_regressions(tonight),
        *detectors.silent_hosts(earlier, tonight),
    ]
    blamed = {(f["host"], f["device"]) for f in findings if f["kind"] == "hardware"}
    for device in devices:
        device["drain"] = (device["host"], device["device"]) in blamed
    remarks = [
        *detectors.slow_cases(ratios, devices),
        *detectors.passing_crashes(series),
        *detectors.odd_digests(series),
        *detectors.other_libraries(series),
        *_unjudged(devices),
    ]
    gaps = night_gaps(tonight) or ["these logs hold no result"] * (not series)
    newest = max((run.ended for run in history.runs if run.complete), default=None)
    age_s = None if newest is None else max(0.0, time.time() - newest)
    if max_age_s is not None and age_s is not None and age_s > max_age_s:
        gaps.append(f"the newest complete run ended {age_name(age_s)} ago, past --max-age")
    code = ExitCode.CANNOT_RUN if gaps else ExitCode.FINDINGS if findings else ExitCode.OK
    summary = {
        "night": timestamp_of(tonight.started) if history.nights else None,
        "earlier_nights": len(earlier),
        "hosts": len({device["host"] for device in devices}),
        "devices": len(devices),
        "outliers": sum(device["outlier"] for device in devices),
        "drain": [device_name(device) for device in devices if device["drain"]],
        "silent": sorted(
            {*tonight.silent, *(f["host"] for f in findings if f["kind"] == "silent")}, key=natural
        ),
        "findings": findings,
        "remarks": remarks,
        "newest_complete_run": None if newest is None else timestamp_of(newest),
        "newest_complete_age_s": None if age_s is None else round(age_s),
        "complete": not gaps,
        "gaps": gaps,
        "warnings": history.warnings,
        "exit_code": int(code),
    }
    return Fleet(summary, devices, code, series, ratios, past)


def _ratios(series: Sequence[Series]) -> dict[Series, float]:
    ratios: dict[Series, float] = {}
    timed = (one for one in series if one.ok)
    # Another library's time says nothing about the hardware.
    for peers in grouped(timed, lambda s: (detectors.peer_key(s), s.row["backend"])).values():
        if len(peers) > 1:
            usual = median(math.log(peer.times_us[0]) for peer in peers)
            ratios |= {peer: peer.times_us[0] / math.exp(usual) for peer in peers}
    return ratios


def _devices(series: Sequence[Series], ratios: dict[Series, float]) -> list[Row]:
    """Slowest first."""
    places: dict[Place, list[Series]] = grouped(series, lambda one: place_of(one.row))
    devices = [_device(members, ratios) for members in places.values()]
    scored = (device for device in devices if device["ratio"] is not None)
    for peers in grouped(scored, model_of).values():
        scores = [math.log(device["ratio"]) for device in peers]
        centre, limit = median(scores), stats.outlier_limit(scores)
        for device, score in zip(peers, scores, strict=True):
            device["ratio"] = math.exp(score - centre)
            device["peers"] = len(peers)
            device["outlier"] = len(peers) >= FEWEST_DEVICES and score - centre > limit
    return sorted(devices, key=lambda d: (-(d["ratio"] or 0), natural(device_name(d))))


def _device(members: list[Series], ratios: dict[Series, float]) -> Row:
    own = [math.log(ratios[series]) for series in members if series in ratios]
    statuses = Counter(series.row["status"] for series in members)
    clocks = [series.row["clock_mhz"] for series in members if series.row["clock_mhz"]]
    first = members[0]
    return {
        **{key: first.row[key] for key in ("host", "device", "device_uuid", "arch", "device_name")},
        "ratio": math.exp(median(own)) if own else None,
        "outlier": False,
        "drain": False,
        "peers": 1,
        "cases": len(members),
        "compared": len(own),
        "wrong": statuses["wrong"],
        "failed": sum(statuses[status] for status in FAILURES) - statuses["wrong"],
        "throttled": sum("throttled" in (series.row["flags"] or ()) for series in members),
        "clock_mhz": median(clocks) if clocks else None,
        "driver": first.row["driver"],
        "log": first.run.path if first.run else None,
    }


def _unjudged(devices: list[Row]) -> list[Row]:
    lonely = grouped((d for d in devices if d["peers"] < FEWEST_DEVICES), model_name)
    return [
        detectors.finding(
            "unjudged",
            f"{counted(len(members), 'device')} of model {model} not judged on speed: "
            f"that takes {FEWEST_DEVICES} like devices running the same cases",
        )
        for model, members in lonely.items()
    ]
