"""Plants faults in a simulated cluster at random, and mends them."""

import math

from simulated_cluster import WRONG, Effect
from simulated_truth import ABSENCE, FAILURE, INTERMITTENT, LOST, SILENT, SLOWDOWN, Fault

SLOWER = 1.1
DURATIONS = (1, 1, 2, 3, 5, 10, 25, math.inf)
#: What only history can show is planted after this many nights at one level.
HISTORY_NIGHTS = 3
#: The chance of each kind on one night.
ON_ONE_HOST = {
    "wrong, lasting": 0.06,
    "wrong, once": 0.06,
    INTERMITTENT: 0.04,
    LOST: 0.08,
    SILENT: 0.06,
    "slow device": 0.1,
    "slow host": 0.05,
    "slow case on a device": 0.1,
}
WIDE = {"slow case everywhere": 0.03, "slow everywhere": 0.02, "slow half of the fleet": 0.02}


class Planter:
    def __init__(self, cluster, truth, random, rate):
        self.cluster, self.truth, self.random, self.rate = cluster, truth, random, rate
        #: The first night of the fleet's present level. A faster library moves it.
        self.level_since = 0

    def evening(self, night):
        """Mend and plant, and put the cluster in the state in which it runs tonight."""
        for fault in self.truth.faults:
            if fault.ends == night:
                self._mend(fault)
            elif fault.kind == INTERMITTENT and fault.ends > night:
                fault.is_on = self.random.random() < 0.4
        for kind, chance in (ON_ONE_HOST | WIDE).items():
            if self.random.random() < chance * self.rate:
                ends = night + (1 if kind == "wrong, once" else self.random.choice(DURATIONS))
                plant = self._wide if kind in WIDE else self._on_one_host
                if fault := plant(kind, night, ends):
                    self.truth.faults.append(fault)
        self.cluster.effects = [
            fault.effect for fault in self.truth.faults if fault.is_on and fault.topic != ABSENCE
        ]

    def _mend(self, fault):
        fault.is_on = False
        if fault.is_wide:
            return
        (node,), card = fault.effect.nodes, fault.effect.card
        if fault.kind == SILENT:
            node.silent = False
        if fault.kind == LOST:
            card.lost = False
        if card and fault.kind != "wrong, once" and self.random.random() < 0.4:
            self.replace(node, card)

    def replace(self, node, card):
        new = self.cluster.new_card(card.bus_id)
        new.name = card.name
        node.cards[node.cards.index(card)] = new

    def cards_with_faults(self):
        return {fault.effect.card for fault in self.truth.faults}

    def _on_one_host(self, kind, night, ends):
        """Return a new fault, or None if there is no room for it.

        A card has one fault of its own at most, and three hosts in four have none.
        """
        present = [f for f in self.truth.faults if not f.is_wide and f.ends > night]
        troubled = [fault.effect.nodes[0] for fault in present]
        # Half of them join another fault's host, since that is where they hide each other.
        is_full = len(set(troubled)) >= max(2, len(self.cluster.nodes) // 4)
        joins = troubled and (is_full or self.random.random() < 0.5)
        node = self.random.choice(troubled if joins else self.cluster.nodes)
        free = [card for card in node.visible if card not in self.cards_with_faults()]
        has_it = any(f.kind == kind and f.effect.nodes == [node] for f in present)
        if not node.runs or has_it or len(free) < 2:
            return None
        card, case = self.random.choice(free), self.random.choice(self.cluster.cases)
        if kind == SILENT:
            node.silent = True
            return Fault(kind, ABSENCE, Effect(nodes=[node]), ends)
        if kind == LOST:
            if not self.truth.last_runs[node]:  # No log has had the card.
                return None
            card.lost = True
            return Fault(kind, ABSENCE, Effect(nodes=[node], card=card), ends)
        if kind.startswith("wrong"):
            cases = self.random.sample(self.cluster.cases, self.random.choice((1, 1, 2, 6)))
            return Fault(kind, FAILURE, Effect(1.0, WRONG, [node], card, cases), ends)
        effect = Effect(SLOWER, {}, [node], None if kind == "slow host" else card)
        if kind == "slow case on a device":
            effect.cases = [case]
        return Fault(kind, SLOWDOWN, effect, ends)

    def _wide(self, kind, night, ends):
        """Return a new fault of much of the fleet, or None if the logs could not show it."""
        if any(fault.kind == kind and fault.ends >= night for fault in self.truth.faults):
            return None
        fault = Fault(kind, SLOWDOWN, Effect(SLOWER), ends, is_wide=True, is_hardware=False)
        if kind == "slow half of the fleet":
            nodes = self.cluster.nodes
            fault.effect.nodes = self.random.sample(nodes, len(nodes) // 2)
            fault.is_hardware = self.random.random() < 0.5
            if not fault.is_hardware:
                fault.effect.keys = {"power_limit_w": 600.0}
            return fault
        if night < self.level_since + HISTORY_NIGHTS:
            return None
        if kind == "slow case everywhere":
            fault.effect.cases = [self.random.choice(self.cluster.cases)]
        return fault
