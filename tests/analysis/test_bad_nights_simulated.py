"""The fleet simulation in small, and that its score can fail."""

import fleet_simulation
import pytest

SMALL = {"seed": 3, "nodes": 8, "gpus": 4, "nights": 14, "rate": 2.0}
NOTHING = {"findings": [], "remarks": [], "gaps": [], "drain": [], "silent": [], "exit_code": 0}


def test_the_fleet_simulation_in_small():
    score = fleet_simulation.simulate(**SMALL)
    assert score.total("planted") >= 8 and score.total("mess") >= 15
    assert score.mistakes == []


def score_of(monkeypatch, summary):
    monkeypatch.setattr(fleet_simulation, "fleet_summary", lambda *_: summary)
    return fleet_simulation.simulate(**SMALL)


def test_saying_nothing_misses_every_fault_on_every_night(monkeypatch):
    score = score_of(monkeypatch, NOTHING)
    assert score.total("missed") == score.total("standing") > 30
    assert score.total("exit 0") == score.total("bad nights") and score.total("false") == 0


@pytest.mark.parametrize("text", ["All is slower", "All is wrong", "All is lost"])
def test_blaming_everything_is_false(monkeypatch, text):
    finding = dict.fromkeys(("host", "device", "case_id", "job", "since"))
    finding |= {"kind": "hardware", "text": text, "devices": []}
    drain = [f"n{node}:0" for node in range(8)]
    score = score_of(monkeypatch, NOTHING | {"findings": [finding], "drain": drain})
    # On some nights all really is slower.
    assert score.total("false") >= 5 and score.total("bad advice") > 50
