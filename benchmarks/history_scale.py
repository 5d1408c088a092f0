"""Time and memory of compare, trend, fleet and report on large made-up logs.

The logs have 50 hosts, 40 nights and 500 cases (about 1.7 GB). One host is 10% slow, and one case
steps by 10% on every host on night 25; both must be found. DuckDB reading the same logs directly,
with no checks and no cache, stands beside it.

    python benchmarks/history_scale.py [--keep FOLDER]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from made_logs import result, results, stamp, write_log

COMMAND = [sys.executable, "-P", "-m", "runner"]
PEER = (
    "import duckdb, sys; duckdb.execute('SELECT host, case_id, list(time_us) FROM read_json(?, "
    "columns = {host: VARCHAR, case_id: VARCHAR, time_us: DOUBLE}) GROUP BY ALL', "
    "[sys.argv[1] + '/*/*.jsonl']).fetchall()"
)
SLOW_HOST, STEPPED_CASE = 3, 7


def write_history(folder, hosts, nights, cases):
    random = np.random.default_rng(0)
    noise = random.uniform(0.005, 0.02, cases)
    usual_us = 5 + np.arange(1, cases + 1) * 0.05
    for night in range(nights):
        stepped = night >= nights * 5 // 8
        for host in range(hosts):
            times = usual_us * np.exp(noise * random.normal(size=cases))
            times *= 1.1 if host == SLOW_HOST else 1
            times[STEPPED_CASE] *= 1.1 if stepped else 1
            library = "1.1.0" if stepped else "1.0.0"
            rows = [result(i, round(t, 4), library=library) for i, t in enumerate(times.tolist())]
            keys = {"host": f"node{host:02}", "night": night, "submission_id": f"night-{night}"}
            write_log(folder / f"night-{night}" / f"node{host:02}.jsonl", rows, **keys)


def resident_mb(pid):
    """Return the memory of a process and its children, with shared pages counted once."""
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return int(rollup.split("Pss:")[1].split()[0]) / 1024 + sum(map(resident_mb, children))
    except (OSError, IndexError):
        return 0


def measure(title, *command):
    """Run a command, print its time and its peak memory, and return its output."""
    with tempfile.TemporaryFile() as output:
        started, cpu, peak_mb = time.perf_counter(), sum(os.times()[2:4]), 0
        process = subprocess.Popen(list(map(str, command)), stdout=output)
        while process.poll() is None:
            peak_mb = max(peak_mb, resident_mb(process.pid))
            time.sleep(0.05)
        seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - cpu
        print(f"{title:34} {seconds:6.1f} s {cpu:6.1f} s of CPU {peak_mb:6.0f} MB", flush=True)
        output.seek(0)
        return output.read()


def run(folder, hosts, nights, cases):
    shutil.rmtree(folder / "cache", ignore_errors=True)
    os.environ["GEMM_RUNNER_CACHE"] = str(folder / "cache")
    logs, page, as_json = folder / "logs", folder / "report.html", ("--format", "json")
    pair = [write_log(folder / f"{n}.jsonl", results([10 + n] * 10_000), night=n) for n in (0, 1)]
    times = []
    for _ in range(7):  # Its memory is not watched: that would take one of the two readers' cores.
        started = time.perf_counter()
        done = subprocess.run([*COMMAND, "compare", *pair, *as_json], capture_output=True)
        times.append(time.perf_counter() - started)
        assert json.loads(done.stdout)["summary"]["pairs"] == 10_000
        shutil.rmtree(folder / "cache")
    print("compare, two logs of 10,000 cases:", *(f"{each:.1f}" for each in sorted(times)), "s")

    if not logs.exists():
        write_history(logs, hosts, nights, cases)
    print(f"{hosts * nights * cases:,} results:")
    measure("DuckDB alone, on the logs", sys.executable, "-c", PEER, logs)
    measure("trend, the first time", *COMMAND, "trend", logs, *as_json)
    changes = json.loads(measure("trend, afterwards", *COMMAND, "trend", logs, *as_json))["changes"]
    devices = json.loads(measure("fleet", *COMMAND, "fleet", logs, *as_json))["devices"]
    measure("report", *COMMAND, "report", logs, "-o", page)

    real = [change for change in changes if change["m"] == 64 * (STEPPED_CASE + 1)]
    dated = sum(change["since"] == stamp(nights * 5 // 8) for change in real)
    print(
        f"The step: dated on {dated} of {hosts} hosts. Other changes: {len(changes) - len(real)}."
    )
    print(f"Outliers: {[d['host'] for d in devices if d['outlier']]}, of node{SLOW_HOST:02} due.")
    errors = console_errors(page)
    print(f"The page: {page.stat().st_size / 1e6:.1f} MB. Console errors: {errors}.")


def console_errors(page_path):
    from playwright.sync_api import sync_playwright

    errors = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(page_path.resolve().as_uri())
        page.wait_for_selector("body[data-ready]")
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--hosts", type=int, default=50)
    parser.add_argument("--nights", type=int, default=40)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="keep the logs here, and use them again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run(options.keep or Path(folder), options.hosts, options.nights, options.cases)


if __name__ == "__main__":
    main()
