"""The time by which a result is judged: its own, unless repeats showed that one to be chance."""

from collections.abc import Iterator
from statistics import median

from runner.logs.read import Log


def judged_times(log: Log) -> Iterator[float]:
    """Yield a time for each result, in order. It is 0 for one that is not ok."""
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
