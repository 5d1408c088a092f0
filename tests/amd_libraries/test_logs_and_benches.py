"""Seeded random cases, held against the libraries' own logs and run again by their own benches."""

import os
import random
import re
import shlex
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from random_cases import random_cases

from runner.formats.registry import CASE_WRITERS
from runner.jobs.load import load_job
from runner.model.rows import problem_from_row

from runs import BOTH, Ran, RealRuns
from support import call

COUNT = 300
#: rocblas-bench loads all its kernels first, which on gfx90a takes seconds.
BENCH_RUNS = {("rocblas", "gfx90a"): 3, ("hipblaslt", "gfx90a"): 15, ("rocblas", "gfx1100"): 25}
USUAL_BENCH_RUNS = 60


@dataclass
class Logged:
    arch: str
    runs: RealRuns
    ran: Ran
    #: By backend.
    commands: dict[str, str]
    profiles: dict[str, str]

    def passed(self, backend):
        return [r for r in self.ran.results if r["status"] == "ok" and r["backend"] == backend]


def cases_for(seed):
    """The shared random cases, some with a D that is laid out unlike C."""
    draw, cases = random.Random(seed), random_cases(COUNT, seed, 130, BOTH)
    for case in cases:
        if case["op"] == "gemm" and draw.random() < 0.2:
            case["ldd"] = case["ldc"] + 16
    return cases


def logging_to(folder):
    return {
        "ROCBLAS_LAYER": "6",
        "ROCBLAS_LOG_BENCH_PATH": str(folder / "rocblas.log"),
        "ROCBLAS_LOG_PROFILE_PATH": str(folder / "rocblas.profile"),
        "HIPBLASLT_LOG_MASK": "96",
        "HIPBLASLT_LOG_FILE": str(folder / "hipblaslt.log"),
    }


def logged_lines(folder, backend, start):
    lines = (line for path in folder.glob(f"{backend}.*") for line in path.read_text().splitlines())
    return "\n".join(line for line in lines if line.removeprefix("./").startswith(start))


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((arch, seed), id=arch, marks=pytest.mark.xdist_group(f"logged-{arch}"))
        for seed, arch in enumerate(["gfx90a", "gfx1100", "gfx1201"])
    ],
)
def logged(request, tmp_path_factory):
    arch, seed = request.param
    runs = RealRuns(tmp_path_factory.mktemp(arch))
    timing = {"samples": 1, "max_samples": 1, "sample_time": "100us"}
    job = {"timing": timing, "env": logging_to(runs.folder), "shapes": cases_for(seed)}
    ran = runs(job, arch=arch)
    commands = {name: logged_lines(runs.folder, name, f"{name}-bench") for name in BOTH}
    profiles = {name: logged_lines(runs.folder, name, "- {") for name in BOTH}
    return Logged(arch, runs, ran, commands, profiles)


def imported(text, folder):
    """The problems that ``import`` reads in a text, none of whose calls may be skipped."""
    Path(folder, "input").write_text(text + "\n")
    done = call("import", folder / "input", "-o", folder / "imported.yaml", "--force")
    assert done.code == 0 and "skipped" not in done.err and "not a known" not in done.err, done.err
    return [case.problem for case in load_job(str(folder / "imported.yaml")).cases]


# Each difference that these three functions allow for is in docs/importing.md.


def calls_of(row):
    """What reaches the library: a split is two calls, and an unread C is passed as D."""
    whole = problem_from_row(row)
    if whole.op == "gemm" and not whole.reads_c:
        whole = replace(whole, ldc=whole.ldd, stride_c=whole.stride_d)
    if row["n_batch"] >= whole.n:
        return [whole]
    count, left = divmod(whole.n, row["n_batch"])
    step_b = whole.ldb if whole.trans[1] == "N" else 1
    steps = {"stride_a": 0, "stride_b": step_b, "stride_c": whole.ldc, "stride_d": whole.ldd}
    strides = {key: step * row["n_batch"] for key, step in steps.items()}
    parts = [replace(whole, n=row["n_batch"], batch=count, **strides)]
    parts += [replace(whole, n=left)] if left else []
    return [canonical(part) for part in parts]


def in_a_command(problem, backend):
    """rocBLAS logs no TF32, and scalars as the compute type holds them, to six digits."""
    types = problem.precision
    if backend == "rocblas" and types.compute_type == "tf32":
        return replace(problem, precision=replace(types, compute_type="fp32"))
    if types.compute_type == "fp16":
        return replace(problem, alpha=float(f"{float(np.float16(problem.alpha)):.6g}"))
    return problem


def in_a_profile(problem, backend):
    """rocBLAS's profile keeps only the kind of each scalar, and for syrk and geam not even that."""
    if backend == "hipblaslt":
        return problem
    alpha, beta = (value.real if value in (0, 1, -1) else 2.0 for value in problem.scalars)
    if problem.op != "gemm":
        alpha, beta = 1.0, 0.0
    problem = in_a_command(problem, backend)
    return replace(problem, alpha=alpha, beta=beta, alpha_imag=0.0, beta_imag=0.0)


def canonical(problem):
    """With the strides that a single batch does not have made packed."""
    if problem.batch > 1:
        return problem
    packed = {f"stride_{x}": problem.layout(x).ld * problem.layout(x).cols for x in "abcd"}
    return replace(problem, **packed)


def test_no_case_fails_and_the_plan_warned_of_each_refusal(logged, libraries_of):
    assert {row["status"] for row in logged.ran.results} == {"ok", "unsupported"}
    lacks_a_named_library = len(libraries_of(logged.arch)) < len(BOTH)
    assert (logged.ran.code, len(logged.ran.results)) == (int(lacks_a_named_library), COUNT)
    for backend in libraries_of(logged.arch):
        assert len(logged.passed(backend)) > 50
    surprises = [
        row
        for row in logged.ran.results
        if "has no kernel for" in (row["reason"] or "")
        and not any("library decides" in note for note in row["notes"])
    ]
    assert surprises == []


@pytest.mark.parametrize("form", ["commands", "profiles"])
def test_the_libraries_own_logs_read_back_as_the_cases(logged, libraries_of, form, tmp_path):
    as_logged = in_a_command if form == "commands" else in_a_profile
    for backend in libraries_of(logged.arch):
        found = {problem.id for problem in imported(getattr(logged, form)[backend], tmp_path)}
        calls = [each for row in logged.passed(backend) for each in calls_of(row)]
        assert [each for each in calls if as_logged(each, backend).id not in found] == []


def run_bench(logged, exported, folder):
    """What the bench prints, and the commands that its library logs."""
    backend = exported.text.partition("-")[0]
    env = os.environ | logged.runs.environment(arch=logged.arch) | logging_to(folder)
    command = [*shlex.split(exported.text), "--iters", "1", "--cold_iters", "0"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    return done.stdout, logged_lines(folder, backend, f"{backend}-bench")


def one_of_each_kind_first(rows):
    kinds = {(r["op"], r["precision"], r["out_type"], r["batch"] > 1): r for r in rows}
    return list({row["case_id"]: row for row in [*kinds.values(), *rows]}.values())


def test_the_benches_run_what_export_prints_as_the_same_problem(logged, libraries_of, tmp_path):
    for backend in libraries_of(logged.arch):
        rows = one_of_each_kind_first(logged.passed(backend))
        for row in rows[: BENCH_RUNS.get((backend, logged.arch), USUAL_BENCH_RUNS)]:
            exported = CASE_WRITERS[f"{backend}-bench"](row)
            expected = problem_from_row(row)
            if advice := re.search(r"run it with --stride_c (\d+)", " ".join(exported.notes)):
                text = re.sub(r"--stride_c \d+", f"--stride_c {advice[1]}", exported.text)
                exported = replace(exported, text=text)
                expected = replace(expected, stride_c=expected.stride_d)
            output, commands = run_bench(logged, exported, tmp_path)
            assert commands, (exported.text, output)
            called = {problem.id for problem in imported(commands, tmp_path)}
            assert in_a_command(expected, backend).id in called, (exported.text, commands)
            assert ("--scaleD" in commands) == row["out_type"].startswith("fp8")
            if "--solution_index" in exported.text:
                assert f"--solution_index {row['algorithm']} " in commands

            # rocblas-bench prints no types, so its output needs its command above it.
            Path(tmp_path, "output").write_text(exported.text + output)
            log = tmp_path / f"{row['case_id']}.jsonl"
            assert call("import", tmp_path / "output", "-o", log).code == 0
            [result] = call("show", log, "--format=json").json
            assert result["problem_id"] == in_a_command(expected, backend).id, output
            assert result["arch"] == logged.arch
            assert result["library"] == row["library"] or "version" not in output
