"""Variants on AMD's real libraries, and their bug report on the real benches."""

import json
import os
import re
import subprocess

from support import call


def test_a_slower_kernel_is_confirmed_and_its_report_runs_on_the_bench(real, tmp_path):
    shape = {"m": 256, "n": 128, "k": 64, "precision": "fp16"}
    job = {"backends": "rocblas", "shapes": [shape]}
    tuned = real.command("tune", real.job(job), "-o", "t.json", arch="gfx90a")
    [row] = json.loads((tmp_path / "t.json").read_text())["tuned"]
    assert row["time_us"] < 0.95 * row["default_time_us"], tuned.out

    default = {"env": {"ROCBLAS_DEFAULT_ATOMICS_MODE": "0"}}
    ran = real(
        job | {"variants": {"tuned": {"tuning": "t.json"}, "default": default}}, arch="gfx90a"
    )
    assert ran.all_ok()[0]["algorithm"] == row["algorithm"]
    assert call("compare", ran.path, "--between=variant").code == 1

    report = call("export", ran.path, "--to=bug-report").out
    commands = re.findall(r"^.*rocblas-bench -f .*", report, re.MULTILINE)
    assert ["ATOMICS_MODE=0 " in command for command in commands] == [False, True]
    for command in commands:
        env = os.environ | real.environment(arch="gfx90a")
        script = ["bash", "-c", f"{command} --iters 1 --cold_iters 0"]
        done = subprocess.run(script, env=env, capture_output=True, text=True, check=True)
        assert "rocblas-Gflops" in done.stdout
