"""Misses and false findings of ``fleet`` on a simulated cluster, night after night.

Each seed runs 64 nodes of 8 GPUs for 60 nights, with faults and ordinary mess in random
combinations. After each night the real command reads the real files: in the morning, or in the
afternoon if something ran at noon. Nobody ever gives ``--accept``.

A fault is missed on each night on which it stands and no finding covers it; a gap covers a silent
host. A finding or a gap is false if no fault explains it. What no log could show is never planted:
a slowdown of everything with under three nights before it, or one that a faster library cancels.
Cleaning spares the nights around a standing fault's beginning, and each node's last five. An
intermittent fault stands for three good nights, and its later nights are counted apart.

It exits 1 for any miss, or for 0.05 or more false findings a night.

    python benchmarks/fleet_simulation.py [--seeds 20] [--jobs 2] [--show 10]
"""

import argparse
import contextlib
import io
import json
import os
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random
from unittest import mock

from simulated_cluster import HOUR, MORNING, NIGHTLY, NOON, Cluster, Noise, seconds_at
from simulated_faults import ON_ONE_HOST, WIDE, Planter
from simulated_mess import Mess
from simulated_score import Judge, Score
from simulated_truth import BEHIND, Truth

from runner.analysis.findings import KINDS, Severity
from runner.cli.main import dispatch

FALSE_A_NIGHT = 0.05


def fleet_summary(folder, now):
    out = io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(io.StringIO()),
        mock.patch("time.time", return_value=now),
    ):
        dispatch(["fleet", str(folder), "--format", "json"])
    return json.loads(out.getvalue())["summary"]


def simulate(seed, nodes=64, gpus=8, nights=60, noise=None, rate=1.0, keep=None):
    """Return one seed's score. Its files are removed, unless ``keep`` is a folder for them."""
    score = Score()
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, GEMM_RUNNER_CACHE=f"{scratch}/cache"),
    ):
        cluster = Cluster(
            Path(keep or scratch, f"seed-{seed}"), nodes, gpus, noise or Noise(), seed
        )
        truth = Truth(cluster)
        planter = Planter(cluster, truth, Random(seed), rate)
        mess = Mess(planter)
        for night in range(nights):
            mess.evening(night)
            planter.evening(night)
            mess.folders.append((night, cluster.run(night)))
            truth.observe(night, NIGHTLY, cluster.nodes)
            now = seconds_at(night, NOON + 2 * HOUR if mess.day(night) else MORNING)
            Judge(score, truth, mess.named, fleet_summary(cluster.folder, now), seed, night).count()
    score.counts.update(("planted", fault.kind) for fault in truth.faults if fault.onsets)
    score.counts.update({("mess", kind): count for kind, count in mess.counts.items()})
    return score


def print_score(score):
    counts, total = score.counts, score.total
    nights = total("nights")

    def listed(what):
        kinds = sorted((kind, n) for (counted, kind), n in counts.items() if counted == what)
        return ", ".join(f"{kind} {count}" for kind, count in kinds) or "none"

    columns = ("planted", "standing", "missed", "dated", "misdated")
    print(f"{'':24}{'planted':>9}{'nights':>9}{'missed':>9}{'findings':>9}{'misdated':>9}")
    for kind in [*ON_ONE_HOST, *WIDE, BEHIND]:
        print(f"{kind:24}" + "".join(f"{counts[column, kind]:9}" for column in columns))
    print(f"{'all':24}" + "".join(f"{total(column):9}" for column in columns))
    suspects = sum(
        count
        for (what, kind), count in counts.items()
        if what == "remarks" and KINDS[kind].severity is Severity.SUSPECT
    )
    print(
        f"\nFalse findings and gaps: {total('false') / nights:.3f} a night over {nights} nights "
        f"({listed('false')}).\n"
        f"Exit 0 on {total('exit 0')} of {total('bad nights')} bad nights.\n"
        f"Wrong advice: {total('bad advice')} of the {total('advised')} devices in `drain`.\n"
        f"Drained nodes not listed: {total('unlisted')} of {total('drained')}.\n"
        f"Intermittent faults after three good nights: reported on "
        f"{total('quiet and reported')} of {total('quiet')} nights.\n"
        f"Suspects: {suspects / nights:.2f} a night. All remarks: {listed('remarks')}.\n"
        f"Mess: {listed('mess')}."
    )


def print_mistakes(score, most):
    """Print the first few of each sort. Those that differ only in figures are printed once."""
    firsts = {}
    for sort, seed, night, text in score.mistakes:
        key = seed, re.sub(r"[\d.]+%|(?<=:)\d+", "", text)
        firsts.setdefault(sort, {}).setdefault(key, f"seed {seed}, night {night}: {text}")
    for sort, lines in firsts.items():
        print(f"\n{sort}:", *list(lines.values())[:most], sep="\n  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--seeds", type=int, default=20)
    add("--first-seed", type=int, default=0)
    add("--nodes", type=int, default=64)
    add("--gpus", type=int, default=8)
    add("--nights", type=int, default=60)
    add("--rate", type=float, default=1.0, help="multiplies the chance of each fault and mess")
    add("--noise", type=float, nargs=2, default=(0.2, 1), help="least and most %% between runs")
    add("--chips", type=float, default=1.0, help="%% between chips")
    add("--heavy-tails", action="store_true", help="draw that noise from Student's t")
    add("--jobs", type=int, default=1, help="seeds that run at once")
    add("--show", type=int, default=0, metavar="N", help="print N mistakes of each sort")
    add("--keep", type=Path, help="keep the logs in this new folder")
    options = parser.parse_args()
    runs = tuple(percent / 100 for percent in options.noise)
    noise = Noise(runs, options.chips / 100, heavy_tails=options.heavy_tails)
    keys = {key: getattr(options, key) for key in ("nodes", "gpus", "nights", "rate", "keep")}
    seeds, score = range(options.first_seed, options.first_seed + options.seeds), Score()
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        scores = pool.map(partial(simulate, noise=noise, **keys), seeds)
        for seed, each in zip(seeds, scores, strict=True):
            missed, false = each.total("missed"), each.total("false")
            print(f"seed {seed}: {missed} missed, {false} false", file=sys.stderr, flush=True)
            score.counts.update(each.counts)
            score.mistakes += each.mistakes
    print_score(score)
    if options.show:
        print_mistakes(score, options.show)
    is_met = not score.total("missed") and score.total("false") < FALSE_A_NIGHT * score.total(
        "nights"
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
