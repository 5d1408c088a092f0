"""``fleet --format slurm``: lines for a shell, whatever the logs hold."""

import subprocess
from pathlib import Path

import pytest
from made_logs import result, results, write_log

from runner.analysis.fleet import assess_fleet
from runner.analysis.store.history import open_history
from runner.slurm.drain import drain_commands

from support import call

GOOD = results([100, 200]) + results([100, 200], device=1)


def wrong(reason="1 element"):
    return [*GOOD[:3], result(1, device=1, status="wrong", reason=reason)]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_night(night, rows_by_host):
    for number, (host, rows) in enumerate(rows_by_host.items()):
        write_log(Path(f"logs/{night}-{number}.jsonl"), rows, host=host, night=night)


def arguments_in(script):
    """The arguments of each scontrol command, as a shell reads them."""
    shell = 'scontrol() { printf "%s\\t" "$@"; echo; }\n' + script
    done = subprocess.run(["sh"], input=shell, capture_output=True, text=True, check=True)
    assert not done.stderr
    return [line.split("\t")[:-1] for line in done.stdout.splitlines()]


def test_each_faulty_node_gets_one_line_and_a_lost_gpu_counts():
    hosts = dict.fromkeys((f"n{number}" for number in range(1, 11)), GOOD)
    write_night(0, hosts)
    assert call("fleet", "logs", "--format=slurm").out == ""
    slow = results([150, 300]) + results([150, 300], device=1)
    del hosts["n4"]
    write_night(1, hosts | {"n10": slow, "n2": wrong(), "n3": GOOD[:2]})
    done = call("fleet", "logs", "--format=slurm")
    commands = arguments_in(done.out)
    assert [words[:3] for words in commands] == [
        ["update", f"NodeName={host}", "State=DRAIN"] for host in ("n2", "n3", "n10")
    ]
    assert "n2:1" in commands[0][3]
    assert "50.0% slower" in commands[2][3]
    assert done.code == call("fleet", "logs").code == 1
    assert "n4" in done.err


def test_a_node_that_is_drained_already_keeps_its_reason():
    write_night(0, {"n1": wrong(), "n2": wrong(), "n3": GOOD})
    with open_history([Path("logs")]) as history:
        [command], remarks = drain_commands(assess_fleet(history), drained=["n1"])
    assert ("NodeName=n2 " in command, remarks) == (True, ["n1 is drained already"])


def test_a_fault_of_software_drains_nothing():
    everywhere = [result(0, status="wrong", reason="1 element")]
    write_night(0, dict.fromkeys(("n1", "n2", "n3"), everywhere))
    done = call("fleet", "logs", "--format=slurm")
    assert (done.code, done.out) == (1, "")


@pytest.mark.parametrize("host", ["ALL", "all", "n[1-9]", "n1,n2", "n1 n2", "$(touch hit)", "a\nb"])
def test_a_host_that_is_not_one_nodes_name_gets_no_line_and_a_reason_stays_text(host):
    reason = "'; touch hit #\n`touch hit` $(touch hit) \"|" + " long" * 100
    write_night(0, {"n1": wrong(reason), "n2": GOOD, "n3": GOOD, host: wrong()})
    done = call("fleet", "logs", "--format=slurm")
    [[_, node, _, given]] = arguments_in(done.out)
    assert node == "NodeName=n1"
    assert len(given) < 130
    assert f"the host {host!r} is not one node's name" in done.err
    assert not Path("hit").exists()
