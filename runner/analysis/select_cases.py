"""Selects a job's cases by the conditions of ``--where``, before any device is known."""

from collections.abc import Sequence
from dataclasses import replace

from runner.analysis.select import Condition, parse_condition
from runner.errors import InputError
from runner.model.backends import BACKEND_WORDS
from runner.model.case import Case
from runner.model.job import Job
from runner.model.job_name import name_with_change
from runner.model.keys import CASE_KEYS, PROBLEM_KEYS
from runner.model.problem import Problem
from runner.model.rows import Row, problem_row
from runner.model.workloads import STEP_SETTINGS, step_settings
from runner.words import abbreviated, counted, quoted

_BACKEND_KEYS = ("backend", "backend_requested")
_KEYS = (*PROBLEM_KEYS, *CASE_KEYS, *STEP_SETTINGS, *_BACKEND_KEYS, "algorithm", "n_batch")
#: What to do in place of a condition on a key that only results have.
_INSTEAD = {
    "case_id": "Use problem_id, or make a job of one case with `export LOG --case ID --to job`.",
    "device": "To choose devices, use --devices.",
    "variant": "A run measures every variant. To try one by itself, give its variables by --env.",
}


def select_cases(job: Job, texts: Sequence[str]) -> Job:
    """Return the job with the cases that meet every condition. Raises InputError if none does.

    If any case is left out, the job's name says so.
    """
    conditions = [_condition(text, job) for text in texts]
    kept = [(case, _row(case)) for case in job.cases]
    for text, condition in zip(texts, conditions, strict=True):
        rows = [row for _, row in kept]
        kept = [(case, row) for case, row in kept if condition.holds(row)]
        if not kept:
            raise InputError(_no_match(text, condition.key, rows, job))
    if len(kept) == len(job.cases):
        return job
    name = name_with_change(job.name, "where", [text.strip() for text in texts])
    return replace(job, name=name, cases=_with_parts_marked([case for case, _ in kept], job))


def _with_parts_marked(kept: Sequence[Case], job: Job) -> tuple[Case, ...]:
    """Rename each workload that has lost a GEMM, so that no total passes for the whole one's."""

    def gemms(cases: Sequence[Case]) -> set[tuple[str, str, Problem]]:
        return {(case.workload, case.label, case.problem) for case in cases if case.workload}

    cut = {workload for workload, _, _ in gemms(job.cases) - gemms(kept)}
    return tuple(
        replace(case, workload=f"{case.workload} (part)") if case.workload in cut else case
        for case in kept
    )


def _condition(text: str, job: Job) -> Condition:
    """Return the condition. Raises InputError if a job's cases cannot answer it."""
    try:
        condition = parse_condition(text)
    except InputError as error:
        raise InputError(f"--where: {error}") from None
    if condition.key not in _KEYS:
        advice = "Select by a case setting such as m, precision or label, or use `show --where`."
        raise InputError(
            f"--where {quoted(text)}: {condition.key} is a key of results, and not of a job's "
            f"cases. {_INSTEAD.get(condition.key, advice)}"
        )
    if condition.key in _BACKEND_KEYS:
        left_open = {case.backend for case in job.cases}.intersection(BACKEND_WORDS)
        if unnamed := sorted(left_open.difference(condition.values)):
            raise InputError(
                f"--where {quoted(text)}: this job has `backends: {unnamed[0]}`, so its backends "
                "depend on the device. To choose them, use --backends."
            )
    return condition


def _row(case: Case) -> Row:
    """Return a case under the keys that its result will have."""
    return {
        **problem_row(case.problem),
        **{key: getattr(case, key) for key in CASE_KEYS},
        **dict.fromkeys(_BACKEND_KEYS, case.backend),
        "algorithm": case.algorithm,
        "n_batch": case.n_batch or case.problem.n,
    }


def _no_match(text: str, key: str, rows: Sequence[Row], job: Job) -> str:
    """Return the message for a condition that none of these rows meets, with what they do have."""
    values = ((step_settings(row["workload"]) | row).get(key) for row in rows)
    present = list(dict.fromkeys(str(value) for value in values if value not in (None, "")))
    cases = counted(len(rows), "case")
    if len(rows) < len(job.cases):
        cases += " that the earlier conditions left"
    found = f"The values of {key} are {abbreviated(present)}." if present else f"None has a {key}."
    return f"--where {quoted(text)} matches nothing among the {cases} in {job.name}. {found}"
