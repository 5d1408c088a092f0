"""What the history keeps of a result's samples and repeats."""

import math
from collections.abc import Iterator
from statistics import median

from runner.logs.read import Log
from runner.model.rows import Row


def judged_times(log: Log) -> Iterator[float]:
    """Yield each result's time: its own, unless repeats showed that to be chance. 0 if not ok."""
    cleared = {}
    for record in log.records:
        if record["event"] == "remeasured" and record.get("verdict") == "cleared":
            repeats = record.get("repeats_us")
            repeats = repeats if isinstance(repeats, list) else []
            if times := [each for each in repeats if isinstance(each, float) and 0 < each < 3e12]:
                cleared[str(record.get("device")), str(record.get("case_index"))] = median(times)
    for row in log.results:
        time_us = row["time_us"] if row["status"] == "ok" else 0.0
        if cleared and time_us:
            time_us = cleared.get((str(row.get("device")), str(row.get("case_index"))), time_us)
        yield time_us


def slack_of(row: Row) -> float:
    """Return the logarithm of a result's time over its fastest sample.

    Some cases have two speeds, 8% apart on an H200, and most samples of a run may fall on the
    slower. Its ``spread`` is then small, and only the fastest sample shows that nothing changed.
    """
    fastest = min(row.get("samples_us") or (), default=0)
    if row["status"] != "ok" or not 0 < fastest < row["time_us"]:
        return 0.0
    return min(math.log(row["time_us"]) - math.log(fastest), 10)
