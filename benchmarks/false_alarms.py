"""How often ``run --baseline`` raises a false alarm, and how much it finds, on simulated nights.

Each of 1,000 cases has a noise of 0.3-2% within a run and 0.5-2% between runs. 2% of samples are
spikes. Twenty nights are written as logs and read by the product's own Baseline, whose repeats
draw the noise afresh. The rules for two single runs see the same nights.

    python benchmarks/false_alarms.py
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from runner.analysis.baseline import Baseline

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from made_logs import results, write_log

REVIEW = "run --baseline, 20 nights"
TWO_RUN_RULES = {f"two runs, {limit:.0%} threshold": 1 + limit for limit in (0.03, 0.05, 0.10)}


class Machine:
    """A simulated device, with a true time and a noise for each case."""

    def __init__(self, cases, heavy_tails, seed):
        self.random = np.random.default_rng(seed)
        self.heavy_tails = heavy_tails
        self.true_us = np.exp(self.random.uniform(np.log(50), np.log(5000), cases))
        self.within = self.random.uniform(0.003, 0.02, cases)
        self.between = self.random.uniform(0.005, 0.02, cases)

    def run(self, factors, cases=slice(None)):
        """Return the median of 25 samples for each of these cases."""
        random, count = self.random, len(self.true_us[cases])
        shift = (
            random.standard_t(4, count) / 2**0.5 if self.heavy_tails else random.normal(size=count)
        )
        samples = 1 + self.within[cases, None] * random.normal(size=(count, 25))
        samples += (random.random((count, 25)) < 0.02) * random.exponential(0.10, (count, 25))
        level = self.true_us[cases] * factors[cases] * np.exp(shift * self.between[cases])
        return level * np.median(samples, axis=1)


def flagged(machine, baseline, factors):
    """Return the cases that each rule calls slower tonight, and the number measured again."""
    tonight, last_night = machine.run(factors), machine.run(np.ones_like(factors))
    events = []

    def remeasure(device, indexes):
        return dict(zip(indexes, machine.run(factors, indexes).tolist(), strict=True))

    rows = results(tonight, host="n1", device_uuid="n1-gpu0")
    baseline.review(rows, remeasure, lambda event, **fields: events.append(fields))
    flags = {rule: np.flatnonzero(tonight / last_night > x) for rule, x in TWO_RUN_RULES.items()}
    flags[REVIEW] = [e["case_index"] for e in events if e.get("verdict") == "regression"]
    return flags, sum("verdict" in event for event in events)


def simulate(folder, *, cases, histories, nights, heavy_tails, seed):
    """Return each rule's false alarms a night, and its shares of 5% and 10% slowdowns found."""
    alarms, found, slowed, repeated = Counter(), Counter(), Counter(), 0
    for history in range(histories):
        machine = Machine(cases, heavy_tails, [seed, history])
        unchanged = np.ones(cases)
        for night in range(20):
            write_log(folder / f"{night}.jsonl", results(machine.run(unchanged)), night=night)
        baseline = Baseline([folder])
        for _ in range(nights):
            flags, again = flagged(machine, baseline, unchanged)
            alarms.update({rule: len(indexes) for rule, indexes in flags.items()})
            repeated += again
        for factor in (1.05, 1.10) * 15:
            chosen = machine.random.choice(cases, max(1, cases // 50), replace=False)
            factors = np.where(np.isin(np.arange(cases), chosen), factor, 1.0)
            slowed[factor] += len(chosen)
            for rule, indexes in flagged(machine, baseline, factors)[0].items():
                found[rule, factor] += int(np.isin(chosen, indexes).sum())
    figures = {
        rule: (alarms[rule] / (histories * nights), *(found[rule, f] / slowed[f] for f in slowed))
        for rule in (REVIEW, *TWO_RUN_RULES)
    }
    return figures, repeated / (histories * nights)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--histories", type=int, default=10, help="independent machines")
    parser.add_argument("--nights", type=int, default=30, help="unchanged nights on each")
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    for heavy_tails in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["GEMM_RUNNER_CACHE"] = f"{folder}/.cache"
            figures, repeated = simulate(Path(folder), heavy_tails=heavy_tails, **options)
        print(f"\n{'Heavy-tailed' if heavy_tails else 'Normal'} noise between runs")
        print(f"{'rule':28} {'false alarms a night':>20} {'finds 5%':>9} {'finds 10%':>10}")
        for rule, (alarms, five, ten) in figures.items():
            print(f"{rule:28} {alarms:20.3f} {five:9.1%} {ten:10.1%}")
        print(f"{repeated:.0f} of {options['cases']} cases were measured again each night.")


if __name__ == "__main__":
    main()
