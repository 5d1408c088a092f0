"""``submit --nodes all`` and ``fleet --format slurm`` on real Slurm."""

import json
import subprocess
from pathlib import Path

import pytest
from made_logs import result, results, write_log

from local_cluster import local_cluster, slurm, until
from support import call

pytestmark = pytest.mark.xdist_group("slurm")

#: Beside n1 to n3, with two GPUs each. These two never start, and need not.
MORE = """
NodeName=cpu1 NodeAddr=127.0.0.1 Port=1 CPUs=4 State=DOWN
NodeName=big1 NodeAddr=127.0.0.1 Port=2 CPUs=4 State=DOWN Gres=gpu:mi300x:8
PartitionName=left Nodes=n1
PartitionName=right Nodes=n[2-3]
PartitionName=main Nodes=n[1-3] Default=YES
"""


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_cluster(MORE):
        yield


@pytest.fixture(autouse=True)
def own_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.yaml").write_text("name: nightly\ndevices: cpu\nshapes: [8x8x8]\nslurm: {nodes: all}")
    yield
    slurm("scancel", "--me")
    until(lambda: not slurm("squeue", "--noheader"))
    for node in slurm("sinfo", "-hN", "-pmain", "--states=drain", "-o%N").split():
        slurm("scontrol", "update", f"nodename={node}", "state=undrain")


def submit(*flags):
    """The outcome of a submission that never starts, and its tasks by name."""
    done = call("submit", "job.yaml", "--option=--hold", *flags)
    listed = Path(done.out.strip(), "submission.json")
    tasks = json.loads(listed.read_text())["tasks"] if done.out else []
    return done, {task["name"]: task for task in tasks}


def drain(node):
    slurm("scontrol", "update", f"nodename={node}", "state=drain", "reason=bad fan")


# The tests that need answering nodes come first: after a drain, a node is silent for some seconds.
def test_the_nodes_of_several_partitions_each_run_the_job_in_their_own():
    submit("--partition=left,right")
    assert sorted(slurm("squeue", "-ho%n:%P").split()) == ["n1:left", "n2:right", "n3:right"]
    slurm("scancel", "--me")
    done = call("submit", "job.yaml", "--partition=left,right", "--time=5", "--wait")
    # Not the exit code: the nodes share one busy processor, so one may be slower than its peers.
    assert "3 of 3 tasks complete, 3 ok" in done.err
    shown = call("show", done.out.strip(), "--format=json").json
    assert sorted(row["host"] for row in shown) == ["n1", "n2", "n3"]


def test_a_node_without_such_gpus_is_left_out_aloud_and_one_with_too_few_is_refused():
    done, tasks = submit("--partition=gpu", "--gpus=2")
    assert list(tasks) == ["big1", "n1", "n2", "n3"]
    assert "left out, since Slurm lists no GPU on them: cpu1" in done.err
    assert list(submit("--partition=gpu", "--option=--gres=gpu:mi300x:8")[1]) == ["big1"]
    slurm("scancel", "--me")
    done = call("submit", "job.yaml", "--gpus=4")  # Slurm lets a held job pass.
    assert (done.code, "Slurm refused" in done.err) == (3, True), done.err


def test_a_node_that_still_runs_a_job_counts_as_drained_too():
    slurm("sbatch", "--nodelist=n1", "--wrap=touch busy; while [ -e busy ]; do sleep 0.1; done")
    until(Path("busy").exists)
    drain("n1")
    done, tasks = submit()
    Path("busy").unlink()
    assert (done.code, tasks["n1"]["drained"]) == (0, True)
    assert "draining" in tasks["n1"]["not_queued"]


def test_all_is_the_default_partition_and_a_drained_node_is_listed_but_is_no_error():
    drain("n2")
    done, tasks = submit("--nodes=all")
    assert done.code == 0
    assert {name: task["drained"] for name, task in tasks.items()} == {
        "n1": False,
        "n2": True,
        "n3": False,
    }
    assert tasks["n2"]["not_queued"] == "the node is drained (bad fan)"
    assert sorted(slurm("squeue", "-ho%n").split()) == ["n1", "n3"]
    assert "--nodes=all" in done.err.splitlines()[-1]
    assert submit("--nodes=n[1-3]")[0].code == 3


def test_a_node_that_is_down_is_an_error_and_so_is_a_partition_that_is_all_drained():
    done, tasks = submit("--partition=gpu")
    assert (done.code, tasks["cpu1"]["drained"]) == (3, False)
    assert tasks["cpu1"]["not_queued"].startswith("the node is down")
    drain("n1")
    assert submit("--partition=left")[0].code == 3


@pytest.mark.parametrize(
    ("flags", "variable", "names"),
    [
        (["--partition=right"], "left", ["n2", "n3"]),
        (["--option=-p left"], "right", ["n1"]),
        ([], "right", ["n2", "n3"]),
        (["--nodes=ALL", "--partition=right,main", "--option=-x n3"], "left", ["n1", "n2"]),
    ],
)
def test_the_partition_is_the_one_that_sbatch_will_use(flags, variable, names, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", variable)
    done, tasks = submit(*flags)
    assert (done.code, list(tasks)) == (0, names)


@pytest.mark.parametrize(
    ("flag", "code", "words"),
    [
        ("--partition=main,typo", 3, "no node in partition 'typo'"),
        ("--gpus=h100:1", 3, "leaves no node of main"),
        ("--nodes=all,n1", 2, "cannot be combined with node names"),
    ],
)
def test_what_names_no_nodes_queues_nothing(flag, code, words):
    done, _ = submit(flag)
    assert (done.code, words in done.err) == (code, True)
    assert not slurm("squeue", "--noheader")
    assert not Path("results").exists()


def test_a_dry_run_names_the_nodes_if_it_can_and_needs_no_slurm(monkeypatch):
    assert "NODE`: n1 n2 n3\n" in call("submit", "job.yaml", "--dry-run").out
    with monkeypatch.context() as without_slurm:
        without_slurm.setenv("PATH", "")
        done = call("submit", "job.yaml", "--dry-run")
        assert (done.code, "NODE`: all\n" in done.out, "sinfo" in done.err) == (0, True, True)
        assert call("submit", "job.yaml").code == 3


def test_fleets_lines_drain_the_faulty_node_and_no_other():
    wrong = [result(0, status="wrong", reason='it\'s "odd"; $(touch hit)')]
    hosts = dict.fromkeys(("n1", "n3", "x1", "x2"), results([100]))
    for host, rows in (hosts | dict.fromkeys(("n2", "ALL", "n[1-3]"), wrong)).items():
        write_log(Path(f"logs/{host}.jsonl"), rows, host=host)
    lines = call("fleet", "logs", "--format=slurm").out
    assert not slurm("sinfo", "-hN", "--states=drain")
    subprocess.run(["sh"], input=lines, text=True, check=True)
    [drained] = slurm("sinfo", "-hN", "-pgpu", "--states=drain", "-o%N %E").splitlines()
    assert drained.startswith("n2 gemm-runner: n2:0 ")
    assert not Path("hit").exists()
