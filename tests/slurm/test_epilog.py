"""The manual's script as an epilog of real Slurm, on nodes with stand-in GPUs."""

import re
import shlex
import subprocess
import sys

import pytest

from local_cluster import local_cluster, slurm, until
from runs import shapes
from support import COMMAND, ROOT

pytestmark = pytest.mark.xdist_group("slurm")

JOB = {"devices": "gpu", "timing": {"duration": "20ms"}, "shapes": shapes(32)}
#: The second node computes wrongly. The third has GPUs that the baseline does not know.
NODES = {"n1": "", "n2": "STANDIN_FAULT=wrong:device=1", "n3": "STANDIN_ARCH=gfx90a"}


def from_manual(language, changes):
    """The manual's block in this language, with this site's paths and counts."""
    page = (ROOT / "docs/node-health.md").read_text()
    [text] = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    for theirs, ours in changes.items():
        assert theirs in text
        text = text.replace(theirs, str(ours))
    return text


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def install_site(run, folder):
    """Write the epilog, and the programs that it finds first. Returns its line for slurm.conf."""
    run(JOB, log=folder / "good/log.jsonl", gpus=2, l2=2**16).all_ok()
    variables = run.environment(gpus=2, l2=2**16) | {"PYTHONPATH": ":".join(sys.path)}
    exports = shlex.join(f"{name}={value}" for name, value in variables.items())
    by_node = " ".join(f"{node}) {setting};;" for node, setting in NODES.items())
    check = shlex.join([*COMMAND, "check", str(run.job(JOB)), "--state"])
    write_program(
        folder / "gemm-runner",
        f"#!/bin/sh\nexport {exports}\ncase $SLURMD_NODENAME in {by_node} esac\n"
        f'shift\nexec {check} {folder}/$SLURMD_NODENAME "$@"\n',
    )
    write_program(folder / "logger", f'#!/bin/sh\necho "$4" >{folder}/$SLURMD_NODENAME.txt\n')
    site = {
        "/opt/gemm-runner/bin": folder,
        "--gpus 8": "--gpus 2",
        "/cluster/good": folder / "good",
    }
    write_program(folder / "gpu-check", from_manual("bash", site))
    return from_manual("ini", {"/etc/slurm": folder}).splitlines()[0]


@pytest.mark.parametrize(("verdict", "drains"), [("unfit: GPU 1 is wrong", 1), ("fit: all", 0)])
def test_a_warning_before_the_verdict_does_not_hide_it(tmp_path, verdict, drains):
    says = f"echo 'a warning' >&2; echo '{verdict}'; echo '  note: unfit: no'"
    for name, text in {"gemm-runner": says, "logger": "", "scontrol": 'echo "$4"'}.items():
        write_program(tmp_path / name, f"#!/bin/sh\n{text}\n")
    script = from_manual("bash", {"/opt/gemm-runner/bin": tmp_path})
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [f"Reason={verdict}"] * drains


def test_the_epilog_drains_the_faulty_node_and_no_other(run, tmp_path):
    with local_cluster(install_site(run, tmp_path)):
        slurm("srun", "--nodes=3", "--gres=gpu:2", "true")
        until(lambda: not slurm("squeue", "--noheader"), patience_s=120)
        nodes = slurm("sinfo", "--noheader", "--Node", "--format=%N|%T|%E").splitlines()
    assert nodes == [
        "n1|idle|none",
        "n2|drained|unfit: GPU 1 (0000:14:00.0) wrong results in fp32",
        "n3|idle|none",
    ]
    words = [(tmp_path / f"{node}.txt").read_text().partition(":")[0] for node in NODES]
    assert words == ["fit", "unfit", "unknown"]
