"""Knows each device again from run to run, whatever it and its host are called."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.grouping import commonest, grouped
from runner.analysis.nights import Night
from runner.analysis.series import product_name
from runner.logs.cards import Card


@dataclass(slots=True, eq=False)
class Device:
    """One GPU, or one partition, over all nights."""

    #: As the newest run saw it, but with the name that its model goes by now. It has no
    #: index if another device has had that one since.
    card: Card
    first_night: int
    last_night: int
    #: The night that its host and index are from, or -1 if only reruns have seen it.
    named_on: int
    #: Whether a newer device has taken its slot.
    is_replaced: bool = False


class Roster:
    """The devices and hosts of some nights.

    A device is its UUID. Partitions that share one are told apart by bus address, or else by index,
    and virtual machines that share one by host.
    """

    def __init__(self, nights: Sequence[Night]) -> None:
        seen: dict[Card, list[int]] = defaultdict(list)
        #: For each UUID that several devices of one run have, whether their addresses differ.
        self._partitioned: dict[str, bool] = {}
        self._shared_addresses: set[str | None] = set()
        # Each job's night counts as one here, since a card may be changed between two of them.
        turns = [job for night in nights for job in night.jobs]
        for number, night in enumerate(turns):
            for run in night.runs:
                self._note_partitions(run.cards)
                for card in run.cards:
                    seen[card].append(number)
        self._cloned = _uuids_on_several_hosts(seen)
        self._devices: dict[Card, Device] = {}
        # A rerun may be shown only some devices, which then have other indexes. So it comes first.
        reruns = {number for number, night in enumerate(turns) if night.is_rerun}
        named = {card: max(set(seen[card]) - reruns, default=-1) for card in seen}
        oldest_first = sorted(seen, key=lambda card: (named[card], seen[card][-1]))
        histories = list(grouped(oldest_first, self._identity).values())
        names = _present_names(histories)
        for cards in histories:
            known = [name for card in cards if (name := product_name(card.name))]
            name = names.get((cards[-1].arch, cards[-1].units, known[-1] if known else None))
            card = cards[-1]._replace(name=name or cards[-1].name)
            first, last = min(seen[c][0] for c in cards), max(seen[c][-1] for c in cards)
            device = Device(card, first, last, named[cards[-1]])
            self._devices |= dict.fromkeys(cards, device)
        self.devices = list(dict.fromkeys(self._devices.values()))
        self._hosts = self._renamed_hosts(seen, reruns)
        self._settle()

    def device_of(self, card: Card) -> Device:
        return self._devices[card]

    def host_of(self, name: str | None) -> str | None:
        """Return what a host is called now."""
        return self._hosts.get(name, name)

    def _note_partitions(self, cards: Sequence[Card]) -> None:
        if len({card.bus_id for card in cards}) < len(cards):
            addresses = grouped(cards, lambda card: (card.host, card.bus_id))
            self._shared_addresses.update(bus for (_, bus), own in addresses.items() if own[1:])
        if len({card.uuid for card in cards}) == len(cards):
            return
        for (_, uuid), own in grouped(cards, lambda card: (card.host, card.uuid)).items():
            indexes = {card.device for card in own}
            if uuid and len(indexes) > 1:
                has_addresses = len({card.bus_id for card in own} - {None}) >= len(indexes)
                self._partitioned[uuid] = has_addresses and self._partitioned.get(uuid, True)

    def _identity(self, card: Card) -> tuple[object, ...]:
        if not card.uuid:
            return card.host, card.bus_id or card.device, card.arch, card.units, card.name
        host = card.host if card.uuid in self._cloned else None
        partition = None
        if card.uuid in self._partitioned:
            partition = card.bus_id if self._partitioned[card.uuid] else card.device
        return host, card.uuid, partition, card.arch, card.units

    def _renamed_hosts(
        self, seen: dict[Card, list[int]], reruns: set[int]
    ) -> dict[str | None, str | None]:
        """Return the new name of each host, whose devices went on under a new one."""
        nights = {
            host: {night for card in cards for night in seen[card]} - reruns
            for host, cards in grouped(seen, lambda card: card.host).items()
        }
        renamed = {}
        for host, cards in grouped(seen, lambda card: card.host).items():
            last_night = max(nights[host], default=-1)
            last = [card for card in cards if last_night in seen[card]] or cards
            homes = [self._devices[card].card.host for card in last]
            home = commonest([each for each in homes if each != host] or homes)
            # A card that moves to another host makes no new name for the one that it left.
            if nights[host].isdisjoint(nights[home]) and 2 * homes.count(home) >= len(homes):
                renamed[host] = home
        return renamed

    def _settle(self) -> None:
        """Give each device its host's present name, and see whose slot or index another has."""
        for device in self.devices:
            device.card = device.card._replace(host=self.host_of(device.card.host))
        hosted = (device for device in self.devices if device.card.host)
        slots = grouped(hosted, lambda d: (d.card.host, d.card.bus_id or d.card.device))
        for (_, slot), own in slots.items():
            newest = max(own, key=lambda device: (device.named_on, device.first_night))
            is_own_address = isinstance(slot, str) and slot not in self._shared_addresses
            for device in own:
                # An index, unlike an address, also passes to the next GPU when one is lost.
                has_followed = is_own_address or newest.first_night >= device.last_night
                device.is_replaced = has_followed and newest.named_on > device.named_on
        # When a GPU is lost, those after it move up. Its faults must not be laid on them.
        for own in grouped(self.devices, lambda d: (d.card.host, d.card.device)).values():
            named_on = max(device.named_on for device in own)
            for device in own:
                if device.named_on < named_on and device.card.uuid and not device.is_replaced:
                    device.card = device.card._replace(device=None)


def _uuids_on_several_hosts(seen: dict[Card, list[int]]) -> set[str | None]:
    """Return the UUIDs that two hosts reported on one night."""
    cloned = set()
    for uuid, cards in grouped(seen, lambda card: card.uuid).items():
        if len({card.host for card in cards}) > 1:
            sightings = {(night, card.host) for card in cards for night in seen[card]}
            if len({night for night, _ in sightings}) < len(sightings):
                cloned.add(uuid)
    return cloned


def _present_names(histories: Sequence[Sequence[Card]]) -> dict[tuple[object, ...], str]:
    """Return the name that each architecture, number of units and name goes by now.

    Two names that one device has had are one model. A device that never had a name takes that of
    the only model with its architecture and units.
    """
    names: dict[tuple[object, ...], str] = {}
    for cards in histories:
        kind = cards[-1].arch, cards[-1].units
        own = [name for card in cards if (name := product_name(card.name))]
        if not own:
            continue
        present = names.get((*kind, own[-1]), own[-1])
        former = {names.get((*kind, name), name) for name in own}
        same = [key for key, name in names.items() if key[:2] == kind and name in former]
        names |= dict.fromkeys([*same, *((*kind, name) for name in own)], present)
    for (arch, units), keys in grouped(list(names), lambda key: key[:2]).items():
        if arch and len(models := {names[key] for key in keys}) == 1:
            names[arch, units, None] = models.pop()
    return names
