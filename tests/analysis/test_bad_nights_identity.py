"""A device is known by its UUID and bus address, and its model includes its units."""

import pytest
from bad_nights import Site, both_ways
from simulated_cluster import WRONG

from support import call


@both_ways
def test_a_renamed_host_is_known_by_its_gpus(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(9)
    site.nodes[2].name = "gpu-b2"
    site.nights()
    verdict = site.verdict()
    verdict.assert_clear()
    assert (verdict.silent, verdict.devices) == ([], 12)


def test_a_fault_follows_its_card_to_a_new_name_and_a_new_index(tmp_path):
    site = Site(tmp_path)
    site.nights(4)
    site.plant(hosts=[2], gpu=1, **WRONG)
    site.nights()
    site.mend()
    site.nodes[2].name = "b2"
    site.nodes[2].cards.reverse()
    site.nights()
    assert site.verdict().only(since=4)["devices"] == ["b2:0"]


def test_a_gpu_lost_as_its_host_is_renamed_is_still_lost(tmp_path):
    site = Site(tmp_path)
    site.nights(4)
    site.nodes[2].name, site.nodes[2].cards[0].lost = "b2", True
    site.nights(2)
    assert site.verdict().only(since=4)["host"] == "b2"


def test_a_regression_is_seen_through_new_names_for_all_hosts_and_cards(tmp_path):
    site = Site(tmp_path)
    site.nights(5)
    for node in site.nodes:
        node.name = f"new-{node.name}"
        for card in node.cards:
            card.name = "AMD Radeon Graphics"
    site.nights()
    site.verdict().assert_clear()
    site.plant(1.2)
    site.nights()
    site.verdict().only(since=6)


@pytest.mark.parametrize("name", ["AMD Radeon Graphics", ""])
def test_a_card_that_slows_as_its_name_changes_is_a_regression(tmp_path, name):
    site = Site(tmp_path, hosts=1, gpus=1)
    before = site.nights(4)
    site.nodes[0].cards[0].name = name
    site.plant(2)
    after = site.nights()
    site.verdict().only(since=4)
    assert call("compare", before / "n0.jsonl", after / "n0.jsonl").code == 1


def partitioned(tmp_path):
    """Return a host of four cards in eight partitions each, which report their card's UUID."""
    site = Site(tmp_path, hosts=1, gpus=32)
    for index, part in enumerate(site.nodes[0].cards):
        card, function = divmod(index, 8)
        part.uuid, part.bus_id, part.units = f"GPU-{card}", f"0000:0{card}:00.{function}", 38
    return site


def test_a_slow_partition_is_found_among_those_that_share_its_uuid(tmp_path):
    site = partitioned(tmp_path)
    before = site.nights()
    site.plant(2, hosts=[0], gpu=11)
    after = site.nights()
    verdict = site.verdict()
    assert (verdict.code, verdict.devices, verdict.drain) == (1, 32, ["n0:11"])
    pair = call("compare", before / "n0.jsonl", after / "n0.jsonl", "--format", "json")
    assert (pair.code, pair.json["summary"]["counts"]["slower"]) == (1, 6)


def test_a_lost_partition_is_found_though_its_uuid_still_reports(tmp_path):
    site = partitioned(tmp_path)
    site.nights(2)
    site.nodes[0].cards[11].lost = True
    site.nights(2)
    assert site.verdict().only(since=2)["host"] == "n0"


def test_half_size_partitions_are_not_held_against_whole_cards(tmp_path):
    site = Site(tmp_path, hosts=5)
    for card in site.nodes[3].cards + site.nodes[4].cards:
        card.units, card.factor = 152, 2.0
    site.nights(3)
    site.verdict().assert_clear()
    site.plant(1.3, hosts=[4], gpu=0)
    site.nights()
    assert site.verdict().drain == ["n4:0"]
