"""``grouped_gemm`` on gfx90a: hipBLASLt's C++ class, and both libraries' loops and branches."""

import os
import shlex
import subprocess

from runs import BOTH

EXPERTS = {"op": "grouped_gemm", "m": 48, "k": 32, "trans": "TN"}
EXPERTS |= {"routing": {"counts": [7, 0, 24, 9]}}
OWN = {"backends": "hipblaslt", "precisions": "fp16"}


def test_fp16_selects_and_launches_one_kernel_for_all_groups(real):
    cases = [
        EXPERTS | {"beta": [0, 0.5]},
        EXPERTS | {"trans": "NT", "ragged": "k", "k": 40, "n": 24, "beta": 1, "out_type": "fp32"},
    ]
    ran = real(OWN | {"shapes": cases})
    for row in ran.all_ok():
        assert (row["grouping"], row["timer"], row["check"]) == ("grouped", "graph", "full")
        assert 0 < row["workspace_used_bytes"] < 4096
    products = [call for call in ran.calls if call.get("grouped")]
    launched = {(f"grouped:{call['solution']}", call["kernel"]) for call in products}
    assert launched == {(row["algorithm"], row["kernel"]) for row in ran.results}
    # An empty group has nothing to do, unless it is a stretch of k.
    launches = [call for call in ran.calls if call["lib"] == "kernel"]
    assert len(products) == sum(3 if "_Alik_" in call["function"] else 4 for call in launches)


def test_a_full_size_case_launches_where_nothing_is_computed(real):
    case = EXPERTS | {"m": 4096, "k": 2048}
    [row] = real(OWN | {"verify": "none", "shapes": [case]}, compute=0).all_ok()
    assert row["grouping"] == "grouped"


def test_a_fault_in_one_group_is_wrong(real):
    [row] = real(OWN | {"shapes": [EXPERTS]}, fault="wrong:n=7").results
    assert (row["status"], row["grouping"]) == ("wrong", "grouped")


def test_loops_and_branches_run_on_both_libraries_and_bf16_falls_back(real):
    cases = [EXPERTS, EXPERTS | {"algorithm": ["branches", "grouped"]}]
    rows = real({"backends": BOTH, "precisions": "bf16", "shapes": cases}).results
    for name in BOTH:
        outcomes = [(row["status"], row["grouping"]) for row in rows if row["backend"] == name]
        assert outcomes == [("ok", "loop"), ("ok", "branches"), ("unsupported", None)]
    assert {row["timer"] for row in rows if row["status"] == "ok"} == {"graph"}


def test_tune_searches_the_grouped_kernels_and_a_run_launches_the_winner(real):
    job = OWN | {"cache": "hot", "shapes": [EXPERTS]}
    arguments = real.job(job), "-o", "t.json", "--format=json"
    [found] = real.command("tune", *arguments).json
    assert found["candidates_listed"] > 100
    ran = real(job, "--tuning=t.json")
    assert ran.all_ok()[0]["algorithm"] == found["algorithm"]
    launched = {f"grouped:{call['solution']}" for call in ran.calls if call.get("grouped")}
    assert launched == {found["algorithm"]}


def test_an_override_file_gives_the_loop_and_no_crash(real, tmp_path):
    bench = shlex.split("hipblaslt-bench -m 64 -n 48 -k 32 -r f16_r --iters 1 --cold_iters 1")
    writing = real.environment() | {"HIPBLASLT_TUNING_FILE": str(tmp_path / "file")}
    subprocess.run(bench, env=os.environ | writing, capture_output=True, check=True)
    env = {"HIPBLASLT_TUNING_OVERRIDE_FILE": str(tmp_path / "file")}
    [row] = real(OWN | {"env": env, "shapes": [EXPERTS]}).all_ok()
    assert row["grouping"] == "loop"
