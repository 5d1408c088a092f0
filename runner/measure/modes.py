"""How each mode times a block's cases. ``Timing.mode`` says which mode a job has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from runner.measure.burst import burst_rotation, time_in_bursts
from runner.measure.context import WorkerContext
from runner.measure.hold import hold_rotation
from runner.measure.rotation import Rotation
from runner.measure.sustained import time_in_holds
from runner.measure.trial import Ready, Reporter
from runner.model.case import Case
from runner.model.table import Table


class Method(NamedTuple):
    """What a worker does for one mode."""

    #: Gives the copies that a case gets for its timed calls to be checked, where memory allows.
    checked_rotation: Callable[[Case, WorkerContext], Rotation]
    #: Times a block's cases, and reports a result for each.
    time_cases: Callable[[WorkerContext, Sequence[Ready], Reporter], None]


MODES = Table(
    "mode",
    {
        "burst": Method(burst_rotation, time_in_bursts),
        "sustained": Method(hold_rotation, time_in_holds),
    },
)
