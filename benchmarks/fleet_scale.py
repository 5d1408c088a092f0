"""Time and memory of fleet and report on 1,000 and 4,000 GPUs, a quarter of them slow.

There are 8 GPUs to a host, 10 nights and 6 cases. The slow GPUs are drawn at random, and are 10%
to 30% slower from the sixth night. Exactly those must be found. It exits 1 if they are not, or
if four times the GPUs take over five times as long.

    python benchmarks/fleet_scale.py [--gpus 1000]
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from history_scale import COMMAND, measure
from simulated_cluster import Cluster, Noise

GPUS_A_HOST, NIGHTS, FIRST_SLOW_NIGHT = 8, 10, 5
LARGER, MOST_RATIO = 4, 5


def write_fleet(folder, gpus):
    """Write the logs, and return the names of the slow devices."""
    cluster = Cluster(folder, gpus // GPUS_A_HOST, GPUS_A_HOST, Noise())
    cards = {f"{n.name}:{i}": card for n in cluster.nodes for i, card in enumerate(n.cards)}
    slow = cluster.random.choice(list(cards), len(cards) // 4, replace=False).tolist()
    for night in range(NIGHTS):
        if night == FIRST_SLOW_NIGHT:
            for name in slow:
                cards[name].factor *= cluster.random.uniform(1.1, 1.3)
        cluster.run(night)
    return set(slow)


def run(folder, gpus):
    """Return the seconds that each command took, and whether exactly the slow GPUs were found."""
    logs, page = folder / "logs", folder / "report.html"
    slow = write_fleet(logs, gpus)
    print(f"{gpus:,} GPUs:")
    seconds, outputs = {}, {}
    for command, *flags in (("fleet", "--format", "json"), ("report", "-o", page)):
        os.environ["GEMM_RUNNER_CACHE"] = str(folder / f"cache-{command}")
        for title in (f"{command}, the first time", f"{command}, afterwards"):
            started = time.perf_counter()
            outputs[command] = measure(title, *COMMAND, command, logs, *flags)
            seconds[title] = time.perf_counter() - started
    found = set(json.loads(outputs["fleet"])["summary"]["drain"])
    print(f"To drain: {len(found & slow)} of {len(slow)} slow, and {len(found - slow)} others.")
    print(f"The page: {page.stat().st_size / 1e6:.1f} MB.")
    return seconds, found == slow


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--gpus", type=int, default=1000, help="in the smaller fleet")
    options = parser.parse_args()
    outcomes = []
    for gpus in (options.gpus, LARGER * options.gpus):
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(run(Path(folder), gpus))
    (small, small_is_right), (large, large_is_right) = outcomes
    ratios = {title: large[title] / small[title] for title in small}
    for title, ratio in ratios.items():
        print(f"{title:34} {ratio:6.1f} times as long")
    return 0 if small_is_right and large_is_right and max(ratios.values()) <= MOST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
