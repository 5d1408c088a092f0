"""The ordinary life of a simulated cluster. Only a node left on a slower library is a fault."""

import math
import os
import shutil
from collections import Counter

from simulated_cluster import DAY, HOUR, NIGHTLY, NOON, YEAR, Effect
from simulated_faults import DURATIONS
from simulated_truth import BEHIND, FAILURE, SLOWDOWN, Fault

FASTER = 1 / 1.1
SKEWS_S = (3 * HOUR, 13 * HOUR, 2 * DAY, 30 * DAY, 3 * YEAR)
SECOND_JOB, SECOND_CASES = "training", (6, 7)


class Mess:
    def __init__(self, planter):
        self.planter, self.cluster, self.truth = planter, planter.cluster, planter.truth
        self.random, nodes = planter.random, planter.cluster.nodes
        self.counts = Counter()
        #: Each node, by every name that it has had.
        self.named = {node.name: node for node in nodes}
        #: The night and the folder of each nightly submission that still has its logs.
        self.folders = []
        self._undo = []
        self._upgrade = None
        self._second_nodes = self.random.sample(nodes, max(3, len(nodes) // 4))
        self._second_every = self.random.choice((2, 3, 7))
        self._second_from = self.random.randrange(10)

    def evening(self, night):
        for ends, node, key, value in self._undo:
            if ends == night:
                setattr(node, key, value)
        self._by_chance(
            night,
            {
                self.skewed_clock: 0.15,
                self.drained_node: 0.12,
                self.upgrade: 0.08,
                self.renamed_host: 0.05,
                self.renamed_cards: 0.03,
                self.replaced_card: 0.08,
            },
        )
        self._roll_on(night)

    def day(self, night):
        """Do what people do after a night. Return whether anything ran at noon."""
        self._by_chance(night, {self.cleaned_folders: 0.08, self.copied_folder: 0.08})
        ran = self._by_chance(night, {self.rerun: 0.3})
        if night >= self._second_from and (night - self._second_from) % self._second_every == 0:
            self.counts["second job"] += 1
            nodes = self._second_nodes
            self.cluster.run(night, NOON - HOUR, job=SECOND_JOB, nodes=nodes, cases=SECOND_CASES)
            self.truth.observe(night, SECOND_JOB, nodes)
            return True
        return ran

    def _by_chance(self, night, chances):
        """Let each event happen by its chance. One that finds it cannot returns False."""
        happened = [
            event.__name__.replace("_", " ")
            for event, chance in chances.items()
            if self.random.random() < chance * self.planter.rate and event(night) is not False
        ]
        self.counts.update(happened)
        return bool(happened)

    def _a_node(self, troubled=0.0):
        """Return a node that runs. With the chance ``troubled``, it is one with a fault."""
        running = [node for node in self.cluster.nodes if node.runs]
        faulty = [f.effect.nodes[0] for f in self.truth.standing() if not f.is_wide]
        faulty = [node for node in faulty if node in running]
        return self.random.choice(faulty if faulty and self.random.random() < troubled else running)

    def _for_a_while(self, night, node, key, value):
        self._undo.append((night + self.random.choice(DURATIONS), node, key, getattr(node, key)))
        setattr(node, key, value)

    def skewed_clock(self, night):
        node = self._a_node(troubled=0.4)
        if node.clock_s:
            return False
        skew_s = self.random.choice(SKEWS_S) * self.random.choice((-1, 1))
        return self._for_a_while(night, node, "clock_s", skew_s)

    def drained_node(self, night):
        nodes = self.cluster.nodes
        if sum(node.drained for node in nodes) >= len(nodes) / 8:
            return False
        silent = [node for node in nodes if node.silent and not node.drained]
        node = silent[0] if silent and self.random.random() < 0.5 else self._a_node(troubled=0.5)
        return self._for_a_while(night, node, "drained", True)

    def upgrade(self, night):
        """Begin to upgrade the library or the driver, on all nodes or on a quarter each night.

        A faster library would cancel a slowdown that only history shows, so it waits for the mend.
        """
        if self._upgrade or not night:
            return False
        nodes = self.random.sample(self.cluster.nodes, len(self.cluster.nodes))
        key = self.random.choice(("library", "library", "driver"))
        is_slowed = any(fault.is_wide and fault.ends >= night for fault in self.truth.faults)
        is_faster = key == "library" and not is_slowed and self.random.random() < 0.6
        each_night = self.random.choice((len(nodes), math.ceil(len(nodes) / 4)))
        behind = None
        if is_faster:
            self.counts["faster upgrade"] += 1
            behind = Fault(BEHIND, SLOWDOWN, Effect(nodes=nodes), math.inf, True, False)
            # Until a node runs again, its newest evidence is from the older library.
            for job, of_job in ((NIGHTLY, nodes), (SECOND_JOB, self._second_nodes)):
                behind.shown |= {(job, node): range(len(node.cards)) for node in of_job}
            self.truth.faults.append(behind)
        self._upgrade = key, f"{7 if key == 'driver' else 1}.{night}.0", nodes, each_night, behind
        return True

    def _roll_on(self, night):
        """Upgrade tonight's share of the nodes. The last few are sometimes forgotten for days."""
        if not self._upgrade:
            return
        key, version, left, each_night, behind = self._upgrade
        if behind:
            self.planter.level_since = night
        if len(left) <= each_night < len(self.cluster.nodes) and self.random.random() < 0.7:
            return
        for node in left[:each_night]:
            setattr(node, key, version)
            node.factor *= FASTER if behind else 1
        del left[:each_night]
        if behind:
            behind.onsets.append(night)
        if not left:
            self._upgrade = None
            if behind:
                behind.is_on, behind.ends = False, night

    def renamed_host(self, night):
        node = self._a_node(troubled=0.4)
        node.name = f"rack{night}{node.name[node.name.rindex('n') :]}"
        self.named[node.name] = node

    def renamed_cards(self, night):
        nodes = self.cluster.nodes
        name = self.random.choice(("AMD Radeon Graphics", "Model A OAM", ""))
        for node in self.random.sample(nodes, self.random.choice((1, len(nodes) // 2, len(nodes)))):
            for card in node.cards:
                card.name = name

    def replaced_card(self, night):
        node = self._a_node()
        card = self.random.choice(node.cards)
        return card not in self.planter.cards_with_faults() and self.planter.replace(node, card)

    def rerun(self, night):
        """Run one case or one host again. Only a lasting wrong result is wrong again."""
        keys = {"nodes": [self._a_node(troubled=0.6)], "submitted": self.random.random() < 0.4}
        if self.random.random() < 0.7:
            keys["cases"] = [self.random.choice(self.cluster.cases)]
            if keys["submitted"] and self.random.random() < 0.3:
                keys["nodes"] = [node for node in self.cluster.nodes if not node.silent]
            elif self.random.random() < 0.5:
                keys["indexes"] = [self.random.randrange(len(keys["nodes"][0].visible))]
        faults = self.truth.faults
        passing = [f.effect for f in faults if f.topic == FAILURE and f.kind != "wrong, lasting"]
        self.cluster.effects = [each for each in self.cluster.effects if each not in passing]
        self.cluster.run(night, NOON, job=NIGHTLY, **keys)

    def cleaned_folders(self, night):
        """Remove the logs of old nights, but for those that a standing fault is known by."""
        needed, keeps_list = self.truth.needed_nights(), self.random.random() < 0.5
        before = night - self.random.choice((7, 14, 30))
        old = [each for each in self.folders if each[0] < before and each[0] not in needed]
        for each in old:
            self.folders.remove(each)
            for log in each[1].glob("*.jsonl"):
                log.unlink()
            if not keeps_list:
                shutil.rmtree(each[1])
        return bool(old)

    def copied_folder(self, night):
        """Copy a night's folder beside itself, and give all task lists new file times."""
        ran, folder = self.random.choice(self.folders)
        copy = folder.with_name(f"copy-{night}-of-{folder.name}")
        shutil.copytree(folder, copy, copy_function=shutil.copy)
        self.folders.append((ran, copy))
        for path in self.cluster.folder.glob("*/submission.json"):
            os.utime(path)
