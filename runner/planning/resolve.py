"""Turns a job's cases into one device's: FP8 family, backend, and repeats joined."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from runner.model.backends import BACKENDS, libraries_of
from runner.model.bulk import replacer
from runner.model.case import Case, run_settings
from runner.model.device import DeviceInfo
from runner.model.precision import Precision
from runner.model.problem import Problem
from runner.planning.architectures import architecture_of, fp8_family
from runner.planning.caveats import Support
from runner.planning.support import signature, support_by_backend

_with_precision = replacer(Problem, "precision")
_with_target = replacer(Case, "problem", "backend")


class Resolved(NamedTuple):
    """A case with its FP8 family and backend named, and that backend's answer."""

    case: Case
    #: The problem as the job has it.
    given: Problem
    support: Support
    #: For ``auto``, the other backends that can run it, best first.
    others: tuple[Support, ...]


def resolve(cases: tuple[Case, ...], device: DeviceInfo) -> list[Resolved]:
    """In the job's order, without the cases for other vendors' backends."""
    own_precision = cache(partial(_own_precision, fp8_family(device)))
    answers: dict[tuple[object, ...], list[tuple[Support, tuple[Support, ...]]]] = {}
    places: dict[tuple[object, ...], int] = {}
    repeats: dict[int, list[Case]] = defaultdict(list)
    resolved: list[Resolved] = []
    for case in cases:
        precision = own_precision(case.problem.precision)
        problem = _with_precision(case.problem, precision) if precision else case.problem
        question = (case.backend, signature(case))
        if (rows := answers.get(question)) is None:
            rows = answers[question] = _answers(replace(case, problem=problem), device)
        for support, others in rows:
            place = places.setdefault((problem, support.backend, run_settings(case)), len(resolved))
            if place == len(resolved):
                own = _with_target(case, problem, support.backend)
                resolved.append(Resolved(own, case.problem, support, others))
                continue
            repeats[place].append(case)
            if case.backend != "auto":
                # A backend that the job has named anywhere is not to be changed.
                resolved[place] = resolved[place]._replace(support=support, others=())
    for place, later in repeats.items():
        resolved[place] = resolved[place]._replace(case=_joined([resolved[place].case, *later]))
    return resolved


def _own_precision(family: str | None, given: Precision) -> Precision | None:
    """With the device's FP8 family, or None where that changes nothing."""
    own = given.in_family(family) if family else given
    return None if own == given else own


def _answers(case: Case, device: DeviceInfo) -> list[tuple[Support, tuple[Support, ...]]]:
    """For each row that the case leaves: its backend's answer, and the others open to it."""
    if case.backend in BACKENDS and device.kind not in BACKENDS[case.backend].kinds:
        return []
    ranked = support_by_backend(case, device)
    by_name = {support.backend: support for support in ranked}
    if case.backend in BACKENDS:
        return [(by_name[case.backend], ())]
    libraries = libraries_of(device.kind)
    present = [name for name in libraries if name not in device.missing] or libraries
    if case.backend == "all":
        return [(by_name[name], ()) for name in present]
    able = [support for support in ranked if support.reason is None]
    if not able or able[0].backend == "skinny":
        built = architecture_of(device).libraries
        likeliest = min(present, key=lambda name: built.get(name) == "no")
        return [(Support(likeliest, _no_backend([by_name[name] for name in libraries])), ())]
    # A pinned algorithm means something else, or nothing, to another library.
    return [(able[0], tuple(able[1:]) if case.algorithm is None else ())]


def _no_backend(refusals: list[Support]) -> str:
    """Every library's reason, without the advice to use one that has refused too."""
    reasons = []
    for refusal in refusals:
        reason = refusal.reason or ""
        for other in refusals:
            reason = reason.removesuffix(f"; use {other.backend}")
            reason = reason.removesuffix(f", or use {other.backend}")
        reasons.append(reason)
    return "; ".join(dict.fromkeys(reasons))


def _joined(cases: list[Case]) -> Case:
    floors = [case.min_tflops for case in cases if case.min_tflops is not None]
    return replace(
        cases[0],
        label=", ".join(dict.fromkeys(case.label for case in cases if case.label)),
        calls=sum(case.calls for case in cases),
        min_tflops=max(floors, default=None),
    )
