"""How long a plan holds each case in sustained mode."""

from runner.model.job import Timing
from runner.model.plan import Plan


def holds_in_a_row(plan: Plan) -> int:
    """Return how many holds follow one another: the busiest device's, or all if they take turns."""
    counts = [
        sum(planned.reason is None for each in plans if not each.problem for planned in each.cases)
        for plans in plan.by_device.values()
    ]
    return max(counts, default=0) if plan.job.timing.concurrent else sum(counts)


def planned_timing(plan: Plan) -> Timing:
    """Return the job's timing, with a ``total_duration`` turned into the hold of each case.

    All devices get the same hold. They start each case together, so a longer hold on one would
    leave the others idle.
    """
    return plan.job.timing.shared_among(holds_in_a_row(plan))
