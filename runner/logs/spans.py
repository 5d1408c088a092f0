"""Which of a run's planned cases have no result, as ranges of ``case_index``."""

from collections import defaultdict
from collections.abc import Iterable

from runner.model.rows import Row


def missing_spans(start: Row, results: list[Row]) -> dict[str, str]:
    """Return ``RunInfo.missing``, or nothing if the run's plan cannot be read."""
    done = defaultdict(list)
    for row in results:
        done[str(row.get("device"))].append(row.get("case_index") or 0)
    try:
        planned = (start.get("planned") or {}).items()
        gaps = {device: _gaps(spans, sorted(done[device])) for device, spans in planned}
    except (TypeError, ValueError):
        return {}
    return {device: _spans_text(spans) for device, spans in gaps.items() if spans}


def _gaps(spans: Iterable[list[int]], done: list[int]) -> list[tuple[int, int]]:
    """Return the parts of the inclusive ``spans`` that the sorted ``done`` leaves."""
    gaps, place = [], 0
    for first, last in sorted(spans):
        while place < len(done) and done[place] <= last:
            if done[place] > first:
                gaps.append((first, done[place] - 1))
            first, place = max(first, done[place] + 1), place + 1
        if first <= last:
            gaps.append((first, last))
    return gaps


def _spans_text(spans: list[tuple[int, int]], most: int = 8) -> str:
    words = [str(first) if first == last else f"{first}-{last}" for first, last in spans[:most]]
    if len(spans) > most:
        words.append("...")
    return ", ".join(words)
