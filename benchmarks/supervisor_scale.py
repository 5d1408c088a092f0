"""Measures the supervisor's time and memory, and its worker's time, for 1,000 to 10,000 cases."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(count):
    """Run so many tiny cases, and print what they cost.

    This process is the supervisor, so its own usage and its children's are the two figures.
    """
    from runner.cli.main import dispatch

    with tempfile.TemporaryDirectory() as folder:
        shapes = [{"m": {"from": 1, "to": 100, "step": 1}, "n": list(range(1, count // 100 + 1))}]
        timing = {"samples": 1, "max_samples": 1, "sample_time": "1us"}
        job = {"devices": "cpu", "k": 8, "cache": "hot", "timing": timing, "shapes": shapes}
        Path(folder, "job.yaml").write_text(json.dumps(job))
        started = time.perf_counter()
        assert dispatch(["run", f"{folder}/job.yaml", "-o", folder]) == 0
        seconds = time.perf_counter() - started
    own, worker = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    own_ms, worker_ms = (1000 * (each.ru_utime + each.ru_stime) / count for each in (own, worker))
    print(
        f"{count:6} cases: {seconds:5.1f} s; supervisor {own_ms:.2f} ms a case and "
        f"{own.ru_maxrss / 1024:.0f} MB; worker {worker_ms:.2f} ms a case"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        for count in ("1000", "3000", "10000"):
            done = subprocess.run(
                [sys.executable, __file__, count], capture_output=True, text=True, check=True
            )
            print(done.stdout.splitlines()[-1])
