"""A request or a message that nobody has a case for is an error, and is never passed over."""

import contextlib

import pytest

from runner.execution.device_finder import DeviceFinder
from runner.execution.launcher import WorkerLauncher
from runner.execution.messages import (
    CaseResult,
    Measure,
    Request,
    StartMeasuring,
    UnexpectedMessageError,
)
from runner.execution.process import WorkerLostError
from runner.execution.search import Turn
from runner.execution.stop import Stop
from runner.measure.messages import Notice
from runner.model.case import Case
from runner.model.job import Job, Measuring
from runner.model.plan import Choice, PlannedCase
from runner.model.precision import Precision
from runner.model.problem import make_problem
from runner.model.result import Result
from runner.model.tuning import Search

CASE = Case(make_problem(precision=Precision.of("fp32"), m=8, n=8, k=8), "numpy", cache="hot")


@pytest.fixture
def worker():
    with contextlib.closing(Stop()) as stop:
        launcher = WorkerLauncher(Job("test", (CASE,), devices="cpu"), stop)
        [cpu] = DeviceFinder(launcher).select()
        with launcher.start_worker(cpu) as worker:
            yield worker


@pytest.mark.parametrize("unknown", [Request(), ("measure", [])])
def test_a_worker_fails_on_a_request_that_it_does_not_know(worker, unknown):
    with pytest.raises(WorkerLostError, match=f"{type(unknown).__name__} was not expected"):
        worker.ask(unknown)
    assert not worker.alive


def test_a_message_needs_someone_who_listens_for_it(worker):
    request, heard = Measure((PlannedCase(7, CASE, Choice("numpy")),)), []
    worker.ask(StartMeasuring(Measuring()))
    worker.ask(request, on_message=heard.append)
    assert [(each.case_index, each.result.status) for each in heard] == [(7, "ok")]
    with pytest.raises(UnexpectedMessageError, match="CaseResult"):
        worker.ask(request)


def test_a_search_does_not_take_an_unknown_message_for_a_warning():
    notices = []
    turn = Turn(None, Search(CASE, ("numpy",), 1, 0.01, {}), None, None, notices.append)
    turn._hear(Notice("a warning"))
    with pytest.raises(UnexpectedMessageError, match="CaseResult"):
        turn._hear(CaseResult(0, Result("ok")))
    assert notices == ["a warning"]
