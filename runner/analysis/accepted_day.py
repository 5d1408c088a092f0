"""Reads the date of ``--accept``."""

import time
from datetime import UTC, date, datetime

from runner.words import quoted


def end_of_accepted_day(text: str) -> float:
    """Return the end of a day in UTC, in seconds since 1970. Raises ValueError."""
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a date. Write one such as 2025-03-08.") from None
    start_s = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
    if start_s > time.time():
        raise ValueError(
            f"{day} has not begun in UTC, and would accept faults that are still to come. "
            "Give the date in the finding."
        )
    return start_s + 86400
