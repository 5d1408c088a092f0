"""What is really wrong with a simulated cluster, as far as its logs have shown it.

Nothing here comes from the product. A device is a node and an index.
"""

from dataclasses import dataclass, field

from simulated_cluster import NIGHTLY, Effect

#: What a fault is about.
FAILURE, ABSENCE, SLOWDOWN = "failure", "absence", "slowdown"
#: A wrong result stands until its card has passed on this many later nights.
PASSES = 3
BEHIND, INTERMITTENT = "behind on a library", "wrong, at times"
LOST, SILENT = "lost GPU", "silent host"


@dataclass(eq=False)
class Fault:
    kind: str
    topic: str
    #: Where it is, and what it does to results.
    effect: Effect
    #: The first night on which it is mended.
    ends: float
    #: Whether it concerns much of the fleet, and not one host.
    is_wide: bool = False
    #: Whether draining its devices is sound advice.
    is_hardware: bool = True
    #: Whether it is there tonight. An intermittent fault comes and goes.
    is_on: bool = True
    #: The nights that a finding may give as its beginning: the first that showed it, and each on
    #: which it came back.
    onsets: list = field(default_factory=list)
    #: Of a wrong result: the nights on which its card has passed since.
    passes: int = 0
    #: The indexes on which the newest evidence shows it, by job and node.
    shown: dict = field(default_factory=dict)
    #: The devices on which any job shows it, and those on which it must be reported.
    devices: set = field(default_factory=set)
    due: set = field(default_factory=set)

    def gather_devices(self):
        """Work those two out again. A wide fault is due only on the nodes that still run."""
        self.devices, self.due = set(), set()
        for (job, node), indexes in self.shown.items():
            devices = {(node, index) for index in indexes}
            self.devices |= devices
            if job == NIGHTLY and (node.runs or not self.is_wide):
                self.due |= devices

    @property
    def is_quiet(self):
        """Whether this is a wrong result that enough good nights have followed."""
        return self.topic == FAILURE and self.passes >= PASSES


class Truth:
    """The planted faults. One *stands* if it must be reported, and is *excusable* if it may be."""

    def __init__(self, cluster):
        self.cluster, self.faults = cluster, []
        #: The nights on which each node last ran the nightly job.
        self.last_runs = {node: [] for node in cluster.nodes}

    def observe(self, night, job, nodes):
        """Note what a whole run of a job on these nodes has shown."""
        for node in nodes:
            if job == NIGHTLY and node.runs:
                self.last_runs[node].append(night)
        for fault in self.faults:
            was_due = bool(fault.due)
            for node in nodes:
                indexes = self._shown_on(fault, job, node)
                if indexes is not None:
                    fault.shown[job, node] = indexes
                if fault.topic == FAILURE and indexes:
                    self._count_pass(fault, night)
            fault.gather_devices()
            if fault.due and not was_due:
                fault.onsets.append(night)

    def _shown_on(self, fault, job, node):
        """Return the indexes on which a run shows a fault, or None if it tells nothing new."""
        effect = fault.effect
        is_its_node = effect.nodes is None or node in effect.nodes
        if fault.kind == SILENT:
            is_missed = is_its_node and fault.is_on and not node.drained
            return set(range(len(node.cards))) if is_missed else set()
        if not node.runs:
            return None
        if fault.kind == LOST:
            return set(range(len(node.cards))) if is_its_node and fault.is_on else set()
        if job != NIGHTLY and effect.cases is not None:
            return set()
        # A wrong result outlasts its cause, and so follows its card for as long as that is there.
        if fault.is_on or (fault.topic == FAILURE and fault.onsets):
            return {i for i, card in enumerate(node.visible) if effect.reaches(node, card)}
        return set()

    @staticmethod
    def _count_pass(fault, night):
        if fault.is_on and fault.passes:
            fault.onsets.append(night)
        fault.passes = 0 if fault.is_on else fault.passes + 1

    def excusable(self):
        """Return the faults that some job's newest evidence shows.

        A wrong result that has come back may be held for longer, and no limit is set on that.
        """
        return [
            fault
            for fault in self.faults
            if fault.devices and (not fault.is_quiet or len(fault.onsets) > 1)
        ]

    def standing(self):
        """Return the faults that the verdict must cover.

        A wide one counts while it lasts, and being behind once most nodes have been upgraded.
        """
        half = len(self.cluster.nodes) / 2
        return [
            fault
            for fault in self.faults
            if fault.due
            and not fault.is_quiet
            and (fault.is_on or not fault.is_wide)
            and (fault.kind != BEHIND or len(fault.effect.nodes) < half)
        ]

    def needed_nights(self):
        """Return the nights without whose logs a fault, or its beginning, could not be known."""
        nights = {night for runs in self.last_runs.values() for night in runs[-5:]}
        for fault in self.excusable():
            nights.update(fault.onsets)
            runs = [self.last_runs[node] for node in {node for node, _ in fault.devices}]
            for onset in fault.onsets[:1]:
                for of_node in runs:
                    nights.update([night for night in of_node if night < onset][-4:])
                    nights.update([night for night in of_node if night > onset][:2])
        return nights
